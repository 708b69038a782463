"""The ledger's line for each old call: what was asked, how it ended, and whether that still holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jevgc_core.conversation.history import Item, Step
from jevgc_core.messages import ProviderBlock, Text
from jevgc_core.messages.calls import GAP, clip, describe
from jevgc_core.planning.call_worth import COMMAND, CallValues, CallWorths
from jevgc_core.planning.exchanges import Exchange, exchanges_of
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.words import SAID_ONCE
from jevgc_core.planning.worth import Detail
from jevgc_core.tokens import size_words

_LEAST_REPLACED_CHARS = 4
_MOST_CHANGES = 60  # after so many changes to a file, no earlier line of it is vouched for
_LONG_ANSWER_CHARS = 30
_LONG_PATH = re.compile(r"(?<![\w./-])[\w./-]{20,300}(/[\w.-]+/[\w.-]+)")


class ToldCall(NamedTuple):
    line: Detail
    exchange: Exchange
    worths: CallWorths
    is_newest: bool
    """Whether the same call has not been made again."""
    replaced: frozenset[str] | None
    """The lines of its file that later calls took out, or None if there is no telling which still hold."""


def told_calls(situation: Situation, steps: Sequence[Step], least: float) -> list[ToldCall]:
    """Tell the steps' calls, newest first."""
    wanted = {step.number for step in steps}
    # The calls that stay in view can outdate an old one too.
    first = min(wanted, default=len(situation.history.steps))
    later = [step for step in situation.layout.live if step.number > first]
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
        self._values = CallValues(situation, least)
        self._later_changes: dict[str, list[tuple[int, Exchange]]] = defaultdict(list)
        self._next_tries: dict[tuple[str, str], Item] = {}
        self._lines: dict[Item, Detail] = {}
        self._paths: set[str] = set()
        self._acknowledged: dict[tuple[str, str], Detail] = {}

    def pass_by(self, result: Item, exchange: Exchange) -> None:
        self._values.pass_by(result, exchange)
        if not exchange.may_have_failed:
            self._next_tries[exchange.subject] = result
        if exchange.changes_files:
            for name in exchange.files:
                if len(self._later_changes[name]) < _MOST_CHANGES:
                    self._later_changes[name].append((result.step, exchange))

    def tell(self, result: Item, exchange: Exchange) -> ToldCall:
        newest = self._situation.history.newest_answer(result)
        if newest is result and exchange.may_have_failed and not exchange.reads_file:
            replacement = self._next_tries.get(exchange.subject, result)
        else:
            replacement = newest
        changes = [change for name in exchange.files for change in self._later_changes.get(name, ())]
        if not (exchange.reads_file or exchange.changes_files):
            changes = []

        outcome = _outcome(result, exchange, max((step for step, _ in changes), default=0), newest, replacement)
        is_acknowledgement = exchange.changes_files and exchange.is_short and newest is result
        same = self._acknowledged.get((result.source, outcome)) if is_acknowledgement else None
        call = _LONG_PATH.sub(lambda path: GAP + path[1] if path[0] in self._paths else path[0], exchange.line)
        text = f"{call} -> answered as in step {same.item.step}" if same else f"{call} -> {outcome}"
        tokens = self._situation.history.count(text) + 2
        worths = self._values.of(result, exchange, tokens)
        line = self._lines[result] = Detail("call", result, worths.line, tokens, text, under=same)
        if replacement.ref != result.ref:
            line.under = self._lines.get(replacement)  # no answer is shown without the one that replaced it

        if line.worth >= self._least:
            self._paths.update(path[0] for path in _LONG_PATH.finditer(call))
            is_only_call = len(self._situation.history.steps[result.step].results) == 1
            if is_acknowledgement and is_only_call and len(outcome) > _LONG_ANSWER_CHARS:
                self._acknowledged.setdefault((result.source, outcome), line)
        return ToldCall(line, exchange, worths, newest is result, _taken_out([later for _, later in changes]))


def _taken_out(changes: Sequence[Exchange]) -> frozenset[str] | None:
    if len(changes) >= _MOST_CHANGES or not all(exchange.change for exchange in changes):
        return None
    removed = (text for exchange in changes if exchange.change for text in exchange.change.removed)
    return frozenset(text for text in removed if len(text) >= _LEAST_REPLACED_CHARS)


def _outcome(result: Item, exchange: Exchange, changed_in: int, newest: Item, replacement: Item) -> str:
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
    if newest.ref != result.ref:
        return f"{outcome} (step {newest.step} got another answer)"
    if replacement is not newest:
        return f"{outcome} (tried again in step {replacement.step})"
    earlier = result.earlier_answer
    if earlier and newest is result and exchange.is_short:
        return f"{outcome} (also called in step {earlier.step})"
    return outcome
