"""How one history is shown: the sum of the records that apply to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jevgc_core.chat import Edit, ref_of
from jevgc_core.excerpts import dense
from jevgc_core.history import TEXT, History, Item, Step
from jevgc_core.records import How, Record, Tier

HIDING: frozenset[How] = frozenset({"paged", "digest", "ledger"})


def tier_of(how: How) -> Tier:
    """Of an item whose step is not folded."""
    return Tier.WARM if how in ("paged", "digest") else Tier.HOT


@dataclass(slots=True)
class Shown:
    how: How
    text: str | None
    tokens: int | None = None


class Layout:
    def __init__(self, history: History) -> None:
        self.history = history
        self.applied: list[Record] = []
        self.collection = Record("collection")
        """The newest one, which holds what carries over to the next."""
        self.hosts: list[int] = []
        """The folded steps that stay, each to carry a page of the ledger. 0 is the first user message."""
        self.merged_at = 0
        """The number of steps when the ledger was last written as one page."""
        self.settled = 0
        """Messages before this index have been admitted."""
        self.gone: set[int] = set()
        self.bare: set[int] = set()
        self.hidden: dict[str, Item] = {}
        self.indexes: dict[str, str] = {}
        self.verdicts: dict[str, float] = {}
        self.last_call: dict[str, float] = {}
        """What the previous call added to the statistics."""
        self.budget = 0
        self.preamble: int | None = None
        self._live: list[Step] = []
        self._steps_seen = 0
        self._closed = (0, 0)
        """How many of the live steps have been summed, and their tokens."""
        self._shown: dict[int, dict[int, Shown]] = {}
        self._written: dict[int, tuple[Any, Any, Any]] = {}
        self._sizes: dict[int, tuple[int, int]] = {}

    @property
    def head(self) -> str:
        return self.applied[-1].id if self.applied else ""

    @property
    def live(self) -> list[Step]:
        """The steps that are in the message list."""
        if self._steps_seen < len(self.history.steps):
            self._live += self.history.steps[self._steps_seen :]
            self._steps_seen = len(self.history.steps)
        return self._live

    def apply(self, record: Record) -> None:
        steps, entries = self.history.steps, self.history.entries
        self._closed = (0, 0)
        if record.gone or record.back:
            self.gone.update(record.gone)
            self.gone.difference_update(record.back)
            live = [step for step in self.live if step.number not in self.gone] + [steps[n] for n in record.back]
            self._live = sorted(live, key=lambda step: step.number)
        for step in (steps[number] for number in record.gone):
            self.hidden.update((item.ref, item) for item in (*step.results, *step.texts))
            for index in range(step.start, step.end):
                self._shown.pop(index, None)
        for index, slot, how, text in record.changes:
            slots = self._shown.setdefault(index, {})
            if how == "whole":
                slots.pop(slot, None)
            else:
                slots[slot] = Shown(how, None if how == "dense" else text)
            item = next(item for item in entries[index].items if item.slot == slot)
            self._sizes.pop(item.step, None)
            self._written.pop(index, None)
            if how in HIDING and (slot != TEXT or not text.startswith(item.text)):
                self.hidden[item.ref] = item
        if record.kind == "collection":
            self.collection = record
            hosts = {number for number in (*self.hosts, record.host) if number and number not in self.gone}
            self.hosts = sorted(number for number in hosts if self.how(steps[number].results[0]) == "ledger")
            self.hosts = self.hosts or [0][: record.host == 0]
            if len(self.hosts) == 1 and record.gone:
                self.merged_at = entries[record.length - 1].step
            self.bare.update(record.bare)
            self.verdicts.update(record.verdicts)
            self._sizes.clear()
            self._written.clear()
            if record.index:
                self.indexes[ref_of(record.index)] = record.index
        self.settled = max(self.settled, record.length)
        self.applied.append(record)

    def how(self, item: Item) -> How:
        slots = self._shown.get(item.index)
        return slots[item.slot].how if slots and item.slot in slots else "whole"

    def tier(self, item: Item) -> Tier:
        if item.step in self.gone or (item.role == "tool" and self.how(item) == "ledger"):
            return Tier.COLD
        return tier_of(self.how(item))

    def text(self, item: Item) -> str:
        shown = self._shown.get(item.index, {}).get(item.slot)
        if shown is None:
            return item.text
        if shown.text is None:
            shown.text = dense(item.text)
        return shown.text

    def tokens(self, item: Item) -> int:
        shown = self._shown.get(item.index, {}).get(item.slot)
        if shown is None:
            return item.tokens
        if shown.tokens is None:
            shown.tokens = self.history.count(self.text(item))
        return shown.tokens

    def prime(self, item: Item, text: str, tokens: int) -> None:
        """Hand over a dense spelling that admission has just made, to save making it again."""
        self._shown[item.index][item.slot] = Shown("dense", text, tokens)

    def frame(self, step: Step) -> int:
        """Tokens of the step as it is shown, without its results."""
        if not step.spoken:
            return step.frame
        return step.frame + sum(self.tokens(item) - item.tokens for item in step.texts if item.role == "user")

    def size(self, step: Step) -> int:
        end, size = self._sizes.get(step.number, (-1, 0))
        if end != step.end:
            size = self.frame(step) + sum(map(self.tokens, step.results))
            self._sizes[step.number] = step.end, size
        return size

    def total(self) -> int:
        counted, tokens = self._closed
        live = self.live
        for step in live[counted:-1]:
            tokens += self.size(step)
        self._closed = (len(live) - 1, tokens)
        return tokens + self.size(live[-1])

    def visible_texts(self, steps: Sequence[Step]) -> Iterator[str]:
        for step in steps:
            for entry in self.history.entries[step.start : step.end]:
                if entry.message.role == "assistant":
                    yield entry.message.text
                    yield from (call.arguments for call in entry.message.calls)
                else:
                    yield from map(self.text, entry.items)

    def sources(self) -> list[int]:
        """For each message of the view, its index in the history."""
        indexes = [index for step in self.live for index in range(step.start, step.end)]
        if self.history.systems:  # a system message outlasts its step
            return sorted({*indexes, *self.history.systems})
        return indexes

    def render(self, raws: Sequence[Any], sources: Sequence[int]) -> list[Any]:
        shown, bare = self._shown, self.bare
        return [self._edited(raws[at], at) if shown.get(at) or at in bare else raws[at] for at in sources]

    def _edited(self, raw: Any, index: int) -> Any:
        if (known := self._written.get(index)) and known[0] is raw and known[1] is self.history.state(index):
            return known[2]
        edit, slots = Edit(drop_reasoning=index in self.bare), self._shown.get(index, ())
        for item in self.history.entries[index].items:
            if item.slot == TEXT and TEXT in slots:
                edit.text = self.text(item)
            elif item.slot in slots:
                edit.results[item.slot] = self.text(item)
        written = self.history.format.write(raw, edit)
        if self.history.format.shares_messages:
            self._written[index] = (raw, self.history.state(index), written)
        return written

    def first_edit(self, record: Record) -> int:
        """The index of the first message that `record` touches: the cache holds up to there."""
        steps = self.history.steps
        starts = (steps[number].start for number in (*record.gone, *record.back))
        return min((*starts, *(change.message for change in record.changes), *record.bare), default=record.length)
