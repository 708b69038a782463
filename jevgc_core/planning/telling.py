"""The ledger's line for each old call, and what it is worth.

It is for a colleague who takes over. What was done outlasts what was only read, and the newest call of each kind
outlasts the rest, so a call that happened once stays known long after a hundred reads have become a count.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from jevgc_core.conversation.history import Item, Step
from jevgc_core.messages import ProviderBlock, Text
from jevgc_core.messages.calls import GAP, clip, describe
from jevgc_core.planning.exchanges import Exchange, exchanges_of
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.words import SAID_ONCE
from jevgc_core.planning.worth import Detail
from jevgc_core.tokens import size_words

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
_LEAST_REPLACED_CHARS = 4
_USUAL_LINE_TOKENS = 35
_LONG_ANSWER_CHARS = 30
_GLANCE_TOKENS = 200
_LONG_PATH = re.compile(r"(?<![\w./-])[\w./-]{20,300}(/[\w.-]+/[\w.-]+)")


class ToldCall(NamedTuple):
    line: Detail
    exchange: Exchange
    result_worth: float
    argument_worth: float
    """What it is worth to quote from its result, and from its long arguments."""
    is_newest: bool
    """Whether the same call has not been made again."""
    replaced: frozenset[str] | None
    """The lines of its file that later calls took out, or None if there is no telling which still hold."""


def told_calls(situation: Situation, steps: Sequence[Step], least: float) -> list[ToldCall]:
    """Tell the steps' calls, newest first."""
    wanted = {step.number for step in steps}
    # The calls that stay in view can outdate an old one too.
    later = [step for step in situation.layout.live if step.number > min(wanted, default=step.number)]
    exchanges = exchanges_of(situation, sorted({*steps, *later}, key=lambda step: step.number))
    teller, told = _Teller(situation, least), []
    for result, exchange in reversed(exchanges.items()):
        if result.step in wanted:
            told.append(teller.tell(result, exchange))
        teller.pass_by(result, exchange)
    return told


def other_lines(steps: Sequence[Step]) -> Iterator[Detail]:
    """Give a line for each attachment and provider's block, and for each call that has no result of its own."""
    for step in steps:
        answered = [result.call for result in step.results]
        for item in step.reply + step.user:
            if isinstance(item.part, Text) or (item.call and item.call in answered):
                continue
            if item.call:
                line = describe(item.call)
            else:
                what = item.part.kind if isinstance(item.part, ProviderBlock) else getattr(item.part, "media_type", "")
                who = "The user attached" if item.role == "user" else "From the provider"
                line = f"{who}: {clip(what or 'a file', 60)}, {size_words(item.tokens)}, {item.ref}"
            yield Detail("call", item, SAID_ONCE if item.role == "user" else COMMAND, len(line) / 2.5, line)


class _Teller:
    """Goes through the calls from the newest back, so that it knows what came after each."""

    def __init__(self, situation: Situation, least: float) -> None:
        self._situation, self._least = situation, least
        self._later_of_kind: Counter[Hashable] = Counter()
        self._later_of_tool: Counter[Hashable] = Counter()
        self._later_changes: dict[str, list[tuple[int, Exchange]]] = defaultdict(list)
        self._lines: dict[Item, Detail] = {}
        self._paths: set[str] = set()
        self._tools_with_lists: set[str] = set()
        self._acknowledged: dict[tuple[str, str], Detail] = {}

    def pass_by(self, result: Item, exchange: Exchange) -> None:
        self._later_of_kind[exchange.kind, exchange.ending] += 1
        self._later_of_tool[result.source, exchange.ending] += 1
        self._tools_with_lists.update([result.source] if exchange.sets_list else [])
        for name in exchange.files if exchange.changes_files else ():
            self._later_changes[name].append((result.step, exchange))

    def tell(self, result: Item, exchange: Exchange) -> ToldCall:
        newest = self._situation.history.newest_answer(result)
        changes = [change for name in exchange.files for change in self._later_changes.get(name, ())]
        if not (exchange.reads_file or exchange.changes_files):
            changes = []
        worth, result_worth, argument_worth = self._worths(result, exchange, newest)

        call = _LONG_PATH.sub(lambda path: GAP + path[1] if path[0] in self._paths else path[0], exchange.line)
        outcome = _outcome(result, exchange, max((step for step, _ in changes), default=0), newest)
        is_acknowledgement = exchange.changes_files and exchange.is_short and newest is result
        same = self._acknowledged.get((result.source, outcome)) if is_acknowledgement else None
        text = f"{call} -> as in step {same.item.step}" if same else f"{call} -> {outcome}"
        tokens = self._situation.history.count(text) + 2
        if not exchange.asks_user:
            worth *= (_USUAL_LINE_TOKENS / tokens) ** 0.5
        line = self._lines[result] = Detail("call", result, worth, tokens, text, under=same)
        if newest.ref != result.ref:
            line.under = self._lines.get(newest)  # no answer is shown without the one that replaced it
        if worth >= self._least:
            self._paths.update(path[0] for path in _LONG_PATH.finditer(call))
            is_only_call = len(self._situation.history.steps[result.step].results) == 1
            if is_acknowledgement and is_only_call and len(outcome) > _LONG_ANSWER_CHARS:
                self._acknowledged.setdefault((result.source, outcome), line)

        replaced = None
        if all(later.change for _, later in changes):
            taken_out = (text for _, later in changes if later.change for text in later.change.removed)
            replaced = frozenset(text for text in taken_out if len(text) >= _LEAST_REPLACED_CHARS)
        return ToldCall(line, exchange, result_worth, argument_worth, newest is result, replaced)

    def _worths(self, result: Item, exchange: Exchange, newest: Item) -> tuple[float, float, float]:
        """Give the worth of the call's line, of its result and of its long arguments."""
        if exchange.asks_user:
            return SAID_ONCE, SAID_ONCE, SENT
        situation, rank = self._situation, 1 + self._later_of_kind[exchange.kind, exchange.ending]
        rarity = (rank * (1 + self._later_of_tool[result.source, exchange.ending] / 60)) ** -0.7
        if situation.summary and result.step <= situation.summary.last_step:
            rarity *= _SUMMARISED
        fading = situation.fading(result.step)
        # What a seldom used tool did stays known, however long ago it was.
        lasting = rarity * max(fading, 1 / (1 + self._later_of_tool[result.source, exchange.ending]))
        passing = rarity * fading
        if exchange.sets_list:
            is_latest = result.source not in self._tools_with_lists
            return PLAN if is_latest else ACTION * lasting / rank, PRINTED * passing, PLAN if is_latest else 0
        if exchange.reads_file:
            glanced = GLANCED * fading / (1 + (result.tokens / _GLANCE_TOKENS) ** 2)
            return (COMMAND if exchange.failure else READ) * passing, glanced if newest is result else 0, 0
        if exchange.changes_files:
            return ACTION * lasting / rank, PRINTED * passing, WRITTEN * fading / rank**0.3
        if newest.ref == result.ref and newest is not result:  # a later call tells the very same
            return COMMAND * passing / rank, 0, 0
        if exchange.may_have_failed:
            return ACTION * lasting, ERROR * lasting, SENT * passing / rank
        is_action = exchange.is_short and newest is result
        if rank == 1 and not is_action:
            return LATEST * fading, LATEST * fading, SENT * lasting
        return ACTION * lasting if is_action else COMMAND * passing, PRINTED * passing, SENT * lasting / rank**2


def _outcome(result: Item, exchange: Exchange, changed_in: int, newest: Item) -> str:
    """Say how a call ended, in the tool's own words or by its size and ref, and whether that still holds."""
    is_outdated = changed_in and exchange.reads_file
    parts = [exchange.failure] if exchange.failure else []
    if exchange.is_short and not is_outdated:
        said = "\\n".join(exchange.body.strip().splitlines())  # on one line, it cannot pose as an entry
        parts = [] if exchange.failure.lower() in said.lower() else parts
        parts += [said or "(no output)"] if said or not result.attachments else []
    else:
        parts.append(f"{size_words(result.tokens)}, {result.ref}")
    kinds = Counter(attachment.media_type or "file" for attachment in result.attachments)
    parts += [f"{count} attached {kind}, {result.ref}" for kind, count in kinds.items()]
    outcome = "; ".join(parts)
    if is_outdated:
        return f"{outcome} (the file may have changed since, in step {changed_in})"
    return outcome if newest.ref == result.ref else f"{outcome} (step {newest.step} got another answer)"
