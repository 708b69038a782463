"""How one history is shown now: the sum of the records that apply to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from jevgc_core.conversation.history import EMPTY_START, History, Item, Step
from jevgc_core.conversation.records import Admission, Change, Collection, Form, Page, Rewrite, Tier, tier_of
from jevgc_core.digest import dense
from jevgc_core.messages import Edit, Reasoning

_NO_COLLECTION = Collection(parent="", anchor=EMPTY_START, history_length=0, reason="")
_OWN_RESULT = "\n\n[This call's own result:]\n"


def dense_text(item: Item) -> str:
    if item.dense is None:
        item.dense = dense(item.text)
    return item.dense


class Layout:
    """Which steps of a history are sent, in what form each item is, and where the ledger's pages stand."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.head = ""
        """The id of the last record that was applied."""
        self.anchor = EMPTY_START
        """The longest start of the history that the applied records rest on."""
        self.collection = _NO_COLLECTION
        """The newest collection, which holds what carries over to the next."""
        self.last_folding = self.last_major = _NO_COLLECTION
        self.admitted = 0
        """The messages before this index have been admitted."""
        self.folded: dict[int, str] = {}
        """The steps that only the ledger tells, each with the ref of the listing that names it."""
        self.listings: dict[str, int] = {}
        """The ref of each listing, with its first step."""
        self.pages: list[Page] = []
        self.recalled: list[Page] = []
        """Passages that were brought back for the user's questions."""
        self.told: list[int] = []
        """The folded steps that the next ledger may tell of, however old they are."""
        self.stripped: set[int] = set()
        self.hidden: dict[str, Item] = {}
        """Every item that has been out of view, by ref."""
        self.verdicts: dict[str, float] = {}
        self.cut_under: dict[str, int] = {}
        """The budget under which each item was cut down to excerpts, by ref."""
        self.thinking_noted = 1
        """The steps before this one have had their reported thinking noted."""
        self.budget = 0
        """The budget of the newest model call, in estimated tokens."""
        self.model = ""
        """The name of the newest call's model, if it is known."""
        self._changes: dict[int, dict[int, Change]] = {}
        self._carried: dict[int, dict[int, str]] = {}
        self._unseen_thinking: dict[int, int] = {}
        self._live: list[Step] = []
        self._steps_seen = 0
        self._forget_sizes()

    def _forget_sizes(self) -> None:
        self._tokens: dict[tuple[int, int], int] = {}
        self._sizes: dict[int, tuple[bytes, int]] = {}
        self._written: dict[int, tuple[Any, Any, Any]] = {}
        self._summed_steps = self._summed_tokens = 0

    @property
    def live(self) -> list[Step]:
        """The steps that are in the message list."""
        if self._steps_seen < len(self.history.steps):
            self._live += self.history.steps[self._steps_seen :]
            self._steps_seen = len(self.history.steps)
        return self._live

    def apply(self, record: Admission | Collection) -> None:
        entries = self.history.entries
        for change in record.changes:
            self._show(self.item_at(change.message, change.place), change, record.budget)
        if isinstance(record, Collection):
            self._collect(record)
        elif record.changes and entries[record.changes[0].message].step < len(self.history.steps) - 1:
            self._summed_steps = self._summed_tokens = 0
        self.admitted = max(self.admitted, record.anchor.length)
        self.head, self.anchor = record.id, max(self.anchor, record.anchor)

    def _show(self, item: Item, change: Change, budget: int) -> None:
        changes = self._changes.setdefault(item.message, {})
        if change.form == "whole":
            changes.pop(item.place, None)
        else:
            changes[item.place] = change
        if change.form == "excerpts":
            self.hidden[item.ref] = item
            self.cut_under[item.ref] = budget
        self._tokens.pop((item.message, item.place), None)
        self._sizes.pop(item.step, None)
        self._written.pop(item.message, None)

    def _collect(self, record: Collection) -> None:
        steps, entries = self.history.steps, self.history.entries
        self.pages = [*self.before_step(record.start, self.pages), *record.pages]
        self.recalled = [*self.before_step(record.start, self.recalled), *filter(None, [record.recalled])]
        self.told = [*(number for number in self.told if number < record.start), *record.told]
        self._carried = {}
        for page in self.pages + self.recalled:
            carried = self._carried.setdefault(page.message, {})
            carried[page.place] = "\n\n".join(filter(None, [carried.get(page.place), page.text]))

        for number in record.folded:
            self.folded[number] = record.listing
            self.hidden.update((item.ref, item) for item in steps[number].items() if not item.is_brief)
        for number in record.unfolded:
            del self.folded[number]
        carriers = {entries[page.message].step for page in self.pages}
        listed = {step.number for step in self.live}.union(record.unfolded, carriers)
        self._live = [steps[number] for number in sorted(listed) if number not in self.folded or number in carriers]

        if record.listing:
            self.listings[record.listing] = min(record.folded)
        self.stripped.update(record.stripped)
        self.verdicts.update(record.verdicts)
        self.collection = record
        if record.folded:
            self.last_folding = record
        if record.start == 0:
            self.last_major = record
        self._forget_sizes()

    def moved_by(self, record: Rewrite) -> list[Item]:
        """Match each move with an item that the record touched. Equal items are matched in order."""
        steps = (*record.folded, *record.unfolded) if isinstance(record, Collection) else ()
        touched = [item for number in steps for item in self.history.steps[number].items()]
        touched += [self.item_at(change.message, change.place) for change in record.changes]
        by_ref: dict[str, list[Item]] = defaultdict(list)
        for item in reversed(touched):
            by_ref[item.ref].append(item)
        return [by_ref[move.ref].pop() if by_ref[move.ref] else self.history.items[move.ref] for move in record.moves]

    def before_step(self, number: int, pages: Sequence[Page]) -> list[Page]:
        return [page for page in pages if self.history.entries[page.message].step < number]

    def item_at(self, message: int, place: int) -> Item:
        return next(item for item in self.history.entries[message].items if item.place == place)

    def change(self, item: Item) -> Change | None:
        changes = self._changes.get(item.message)
        return changes.get(item.place) if changes else None

    def form(self, item: Item) -> Form:
        change = self.change(item)
        return change.form if change else "whole"

    def tier(self, item: Item) -> Tier:
        return Tier.COLD if item.step in self.folded else tier_of(self.form(item))

    def text(self, item: Item) -> str:
        """Give what stands for the item, without any page that it carries."""
        change = self.change(item)
        if change is None:
            return item.text
        return dense_text(item) if change.form == "dense" else change.text

    def tokens(self, item: Item) -> int:
        change = self.change(item)
        if change is None:
            return item.tokens
        if (item.message, item.place) not in self._tokens:
            count = self.history.count
            attached = sum(attachment.size(count) for attachment in item.attachments[: change.attachments])
            self._tokens[item.message, item.place] = count(self.text(item)) + attached
        return self._tokens[item.message, item.place]

    def note_thinking(self, index: int, tokens: int) -> None:
        """Take in the reported size of a reply's thinking, which often comes back empty and is billed all the same."""
        parts = self.history.entries[index].message.parts
        if thoughts := [part for part in parts if isinstance(part, Reasoning)]:
            visible = sum(thought.size(self.history.count) for thought in thoughts)
            self._unseen_thinking[index] = max(tokens - visible, 0)
            self._sizes.pop(self.history.entries[index].step, None)
            self._summed_steps = self._summed_tokens = 0

    @property
    def unseen_thinking(self) -> int:
        """The tokens of thinking that the whole history would take beyond its text."""
        return sum(self._unseen_thinking.values())

    def signed_thinking(self, step: Step) -> dict[int, int]:
        """Give the tokens of the signed thinking that is still sent, by message."""
        entries = self.history.entries
        return {
            index: entries[index].signed_tokens + self._unseen_thinking.get(index, 0)
            for index in range(step.start, step.end)
            if index not in self.stripped and _is_signed(entries[index].message.parts)
        }

    def frame(self, step: Step) -> int:
        """Count the step as it is shown, without its results, the user's parts and any page."""
        tokens = step.tokens - sum([item.tokens for item in step.results + step.user])
        if self.stripped or self._unseen_thinking:
            for index in range(step.start, step.end):
                if index in self.stripped:
                    tokens -= self.history.entries[index].signed_tokens
                else:
                    tokens += self._unseen_thinking.get(index, 0)
        return tokens

    def size(self, step: Step) -> int:
        """Count the step as it is shown."""
        link = self.history.link(step.end)
        known_link, size = self._sizes.get(step.number, (None, 0))
        if known_link != link:
            size = self.frame(step) + sum(map(self._tokens_with_page, step.results + step.user))
            self._sizes[step.number] = link, size
        return size

    def _tokens_with_page(self, item: Item) -> int:
        page = self._carried.get(item.message, {}).get(item.place)
        if page is None:
            return self.tokens(item)
        is_alone = item.role == "tool" and not self.text(item)
        return self.tokens(item) + self.history.count(page if is_alone else page + _OWN_RESULT)

    def total(self) -> int:
        live = self.live
        for step in live[self._summed_steps : -1]:
            self._summed_tokens += self.size(step)
        self._summed_steps = len(live) - 1
        return self._summed_tokens + self.size(live[-1])

    def tokens_before(self, index: int) -> int:
        """Count the steps in the list that end before a message."""
        return sum(self.size(step) for step in self.live if step.end <= index)

    def visible_texts(self, steps: Sequence[Step]) -> Iterator[str]:
        for step in steps:
            yield from map(self.text, step.items())
            for index in range(step.start, step.end):
                yield from self._carried.get(index, {}).values()

    def sources(self) -> list[int]:
        """Give the index in the history of each message of the view."""
        indexes = [index for step in self.live for index in range(step.start, step.end)]
        if systems := self.history.live_systems():  # a system message outlasts its step
            return sorted({*indexes, *systems})
        return indexes

    def render(self, raws: Sequence[Any], sources: Sequence[int]) -> list[Any]:
        changes, carried, stripped = self._changes, self._carried, self.stripped
        return [
            self._edited(raws[at], at) if changes.get(at) or at in carried or at in stripped else raws[at]
            for at in sources
        ]

    def _edited(self, raw: Any, index: int) -> Any:
        history = self.history
        if (known := self._written.get(index)) and known[0] is raw and known[1] is history.state(index):
            return known[2]
        written = history.codec.write(raw, self._edit(index))
        if history.codec.shares_messages:
            self._written[index] = (raw, history.state(index), written)
        return written

    def _edit(self, index: int) -> Edit:
        texts, attachments, appended = {}, {}, ""
        carried = self._carried.get(index, {})
        for item in self.history.entries[index].items:
            if change := self.change(item):
                texts[item.place], attachments[item.place] = self.text(item), change.attachments
            if item.place not in carried:
                continue
            if item.role == "user":
                appended = f"\n{carried[item.place]}"
            else:
                own = self.text(item)
                texts[item.place] = carried[item.place] + (_OWN_RESULT + own if own else "")
                attachments.setdefault(item.place, len(item.attachments))
        return Edit(texts, attachments, appended, drop_signed_reasoning=index in self.stripped)


def _is_signed(parts: Sequence[object]) -> bool:
    return any(isinstance(part, Reasoning) and part.signed for part in parts)
