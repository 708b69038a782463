"""What an old call is worth to a colleague who takes over.

What was done outlasts what was only read, and the newest call of each kind outlasts the rest. So a call that happened
once stays known long after a hundred reads have become a count.
"""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from jevgc_core.conversation.history import Item
from jevgc_core.planning.exchanges import Exchange
from jevgc_core.planning.liveness import MOST_GAIN
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.words import SAID_ONCE

# The worth of the newest of each kind. Older ones are worth less.
ACTION = 20.0
"""The line of a call that got a short answer or failed, as those that change something do."""
COMMAND = 4.0
"""The line of a call that printed more."""
READ = 0.7
"""The line of a call that read a file."""
PRINTED = 2.0
"""The end of what a command printed, or the start of a longer answer."""
LATEST = 4.0
"""The same for the last call of its kind, which tells how things stand."""
ERROR = 7.0
"""The same for a call that seems to have failed."""
WRITTEN = 4.0
"""The outermost lines of what a call wrote into a file."""
SENT = 13.0
"""The start of any other long argument, such as a message."""
PLAN = 40.0
"""The latest list that a tool was given, which is quoted whole."""
GLANCED = 1.3
"""A few lines of a file, which the agent went to look at."""

_SUMMARISED = 0.15  # a factor, for a call that a summary covers
_USUAL_LINE_TOKENS = 35
_GLANCE_TOKENS = 200
_RARE_TOOL_CALLS = 8
_BATCH_CALLS = 60
_REPEATS = 3
_NEVER_FADED = 0.3  # a factor, for the newest action of each kind


class CallWorths(NamedTuple):
    line: float
    result: float = 0
    """Of the most telling lines of its result."""
    argument: float = 0
    """The same for its long arguments."""
    ids: float = 0
    """Of the lines of its result that name what it made."""


class CallValues:
    """Weighs calls from the newest back, since each is worth less the more like it have followed."""

    def __init__(self, situation: Situation, least: float) -> None:
        self._situation, self._least = situation, least
        self._later: Counter[Hashable] = Counter()

    def pass_by(self, result: Item, exchange: Exchange) -> None:
        self._later.update([(exchange.kind, exchange.ending), (result.source, exchange.ending), exchange.line])
        if exchange.sets_list:
            self._later[result.source, exchange.files] += 1

    def of(self, result: Item, exchange: Exchange, line_tokens: int) -> CallWorths:
        if exchange.asks_user:
            return CallWorths(SAID_ONCE, SAID_ONCE, SENT)
        worths = self._by_kind(result, exchange)
        line = worths.line * (_USUAL_LINE_TOKENS / line_tokens) ** 0.5
        if self._is_in_batch(result, exchange):
            line = max(line, self._least + 2 * MOST_GAIN + line / ACTION)
        return worths._replace(line=line)

    def _by_kind(self, result: Item, exchange: Exchange) -> CallWorths:
        situation, newest = self._situation, self._situation.history.newest_answer(result)
        rank, later_of_tool = (
            1 + self._later[exchange.kind, exchange.ending],
            self._later[result.source, exchange.ending],
        )
        rarity = (rank * (1 + later_of_tool / 60)) ** -0.7
        if situation.summary and result.step <= situation.summary.last_step:
            rarity *= _SUMMARISED
        fading = situation.fading(result.step)
        # What a seldom used tool did stays known, however long ago it was.
        lasting, passing = rarity * max(fading, 1 / (1 + later_of_tool)), rarity * fading

        if exchange.sets_list:
            is_latest = not self._later[result.source, exchange.files]
            return CallWorths(PLAN, PRINTED * passing, PLAN) if is_latest else CallWorths(ACTION * lasting / rank)
        if exchange.reads_file:
            glanced = GLANCED * fading / (1 + (result.tokens / _GLANCE_TOKENS) ** 2)
            return CallWorths((COMMAND if exchange.failure else READ) * passing, glanced if newest is result else 0)
        if exchange.changes_files:
            return CallWorths(ACTION * lasting / rank, PRINTED * passing, WRITTEN * fading / rank**0.3)
        if newest.ref == result.ref and newest is not result:  # a later call tells the very same
            return CallWorths(COMMAND * passing / rank)
        if exchange.may_have_failed:
            return CallWorths(ACTION * lasting, ERROR * lasting, SENT * passing / rank)
        if exchange.is_short and newest is result:
            action = ACTION * max(lasting, rarity * _NEVER_FADED / rank)
            return CallWorths(action, argument=SENT * lasting / rank**2)
        if len(situation.history.by_tool.get(result.source, ())) <= _RARE_TOOL_CALLS and len(exchange.kind) == 1:
            action = ACTION * rarity * max(fading, _NEVER_FADED)
            return CallWorths(action, LATEST * passing, SENT * lasting / rank**2, ids=action)
        if rank == 1:
            return CallWorths(LATEST * fading, LATEST * fading, SENT * lasting)
        return CallWorths(COMMAND * passing, PRINTED * passing, SENT * lasting / rank**2)

    def _is_in_batch(self, result: Item, exchange: Exchange) -> bool:
        """Tell whether it is one of some calls of a tool that only acknowledges, which all come before any read."""
        later = self._later[result.source, exchange.ending]
        is_plain = exchange.is_short and not (exchange.reads_file or exchange.changes_files or exchange.sets_list)
        only_acknowledges = self._later[result.source, (False, False)] == 0 and len(exchange.kind) == 1
        return is_plain and only_acknowledges and later < _BATCH_CALLS and self._later[exchange.line] < _REPEATS
