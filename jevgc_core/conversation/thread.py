"""One thread's records and branches in memory, kept in step with the store."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any

from jevgc_core.archive.index import Index
from jevgc_core.archive.store import Original, Store, StoredRecord, ThreadForgottenError
from jevgc_core.conversation.history import Anchor, History
from jevgc_core.conversation.layout import Layout
from jevgc_core.conversation.memo import Memo
from jevgc_core.conversation.records import (
    Admission,
    CallEntry,
    CallLog,
    Collection,
    Pin,
    Record,
    Rehydration,
    RetiredRewrite,
    Rewrite,
    Tier,
    dump_record,
    load_record,
)
from jevgc_core.conversation.retired import extend_format_1_links, made_for
from jevgc_core.errors import StoreError
from jevgc_core.messages import Codec, TokenCounter

MAX_BRANCHES = 16
MAX_WRITE_TRIES = 20


class SaveOutcome(Enum):
    SAVED = auto()
    OVERTAKEN = auto()
    """Another process wrote to the thread, or forgot it, before this one could write."""


class Thread:
    """What is known of one thread. The store and the next history can make it all again. Hold `lock` to use it."""

    def __init__(self, name: str, store: Store, *, is_shared: bool = False) -> None:
        self.name, self.store = name, store
        self.is_shared = is_shared
        """Whether its branches may be the conversations of strangers."""
        self.lock = threading.RLock()
        self.warned_over_budget = False
        self.clear()

    def clear(self) -> None:
        self.records: dict[str, Record] = {}
        self.views: dict[bytes, Rewrite] = {}
        """The rewrites whose views can be restored, each under the hash of its view."""
        self.retired: list[RetiredRewrite] = []
        self.pins: set[str] = set()
        """The refs that are pinned in every branch."""
        self.rehydrations: list[str] = []
        """The refs that were rehydrated in any branch, oldest first."""
        self.hidden: dict[str, Tier] = {}
        self.calls: dict[Anchor, CallEntry] = {}
        """The last model call that was made with each history."""
        self.has_thinking = False
        """Whether a provider has reported thinking tokens."""
        self.calls_saved_at = float("-inf")
        """When the newest call that the store knows of was made."""
        self.branches: list[Layout] = []
        """The layout of each history that the thread was used with, the most recently used first."""
        self.unpacked: dict[str, Any] = {}
        """What `restore` has unpacked, by record."""
        self._children: dict[str, list[Admission | Collection]] = defaultdict(list)
        self._anchored_pins: list[Pin] = []
        self._rehydration_anchors: list[Anchor] = []
        self._newest = (0, "")
        self._unsaved: dict[str, Record] = {}
        self._unsaved_originals: dict[str, Original] = {}
        self._unsaved_calls: dict[tuple[Anchor, float], CallEntry] = {}
        self._held_since = 0.0
        self._record_bytes = 0
        self.shed()

    def shed(self) -> None:
        """Drop what is derived from the texts, and needed only by a collection or a search."""
        self.index = Index()
        self.keywords: dict[str, list[str]] = {}
        self.memo = Memo()

    def sync(self) -> None:
        """Take in what other processes have written."""
        if self._unsaved and self.store.forgotten_since(self.name, self._held_since):
            self.clear()
        if self.store.newest(self.name) == self._newest:
            return
        number, known = self._newest
        news = self.store.records(self.name, max(number, 1))
        if number and (not news or news.pop(0).id != known):  # the thread was forgotten
            self.clear()
            number, news = 0, self.store.records(self.name)
        if not news:
            return
        records = read_records(news, self.store)
        self._newest = (number + len(news), news[-1].id)
        if self._unsaved:
            self.branches = [Layout(layout.history) for layout in self.branches]
        for record in records:
            self._learn(record)
            self._unsaved.pop(record.id, None)
        for parent in {record.parent for record in self._unsaved.values() if isinstance(record, Rewrite)}:
            # Of two decisions from the same point, the stored one holds.
            self._children[parent].sort(key=lambda child: child.id in self._unsaved)

    def add(self, record: Record, originals: Iterable[Original] = ()) -> None:
        """Hold a record, and the originals that it hides, until `save`.

        In a shared thread, a pin or a rehydration is only for the branch that was used last.
        """
        if record.id in self.records:
            return
        if self.is_shared and self.branches and isinstance(record, Pin | Rehydration):
            history = self.branches[0].history
            record = replace(record, anchor=history.anchor(len(history)))
        self._hold()
        self._learn(record)
        self._unsaved[record.id] = record
        self._unsaved_originals.update((original.ref, original) for original in originals)

    def add_call(self, entry: CallEntry) -> None:
        """Hold a model call's entry, to go with the next write."""
        self._hold()
        self._learn_call(entry)
        self._unsaved_calls[entry.anchor, entry.at] = entry

    def _hold(self) -> None:
        if not (self._unsaved or self._unsaved_calls):
            self._held_since = time.time()

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def save(self, *, with_calls: bool = False) -> SaveOutcome:
        """Write what is held. On failure it stays held."""
        if self._unsaved_calls and (with_calls or self._unsaved):
            self.add(CallLog(calls=tuple(self._unsaved_calls.values())))
            self._unsaved_calls.clear()
        for tries in range(MAX_WRITE_TRIES):
            try:
                if not self._unsaved or self._append():
                    self._unsaved_originals.clear()
                    return SaveOutcome.OVERTAKEN if tries else SaveOutcome.SAVED
            except ThreadForgottenError:
                self.clear()
                return SaveOutcome.OVERTAKEN
            self.sync()
        raise StoreError(f"Thread {self.name} is written by too many processes at once")

    def _append(self) -> bool:
        new = [StoredRecord(record.id, record.created, dump_record(record)) for record in self._unsaved.values()]
        originals = self._unsaved_originals.values()
        if not self.store.append(self.name, self._newest, new, originals, held_since=self._held_since):
            return False
        self._newest = (self._newest[0] + len(new), new[-1].id)
        self._unsaved.clear()
        return True

    def originals(self, refs: Iterable[str], *, touch: bool = False) -> dict[str, Original]:
        wanted = set(refs)
        held = {ref: self._unsaved_originals[ref] for ref in wanted & self._unsaved_originals.keys()}
        missing = wanted - held.keys()
        return held | (self.store.originals(self.name, missing, touch=touch) if missing else {})

    def _learn(self, record: Record) -> None:
        if self.records.setdefault(record.id, record) is not record:
            return
        self._record_bytes += 1000
        match record:
            case Pin() if record.anchor.length:
                self._anchored_pins.append(record)
            case Pin():
                self.pins.add(record.ref)
            case Rehydration():
                self.rehydrations.append(record.ref)
                self._rehydration_anchors.append(record.anchor)
            case CallLog():
                for entry in record.calls:
                    self._learn_call(entry)
                    self.calls_saved_at = max(self.calls_saved_at, entry.at)
                self._record_bytes += 500 * len(record.calls)
            case RetiredRewrite():
                self.retired.append(record)
                if record.reason:  # a collection has honoured them
                    self.rehydrations.clear()
                    self._rehydration_anchors.clear()
                self._learn_rewrite(record)
            case Admission() | Collection():
                self._children[record.parent].append(record)
                if record.view:
                    self.views[bytes.fromhex(record.view.hash)] = record
                self._learn_rewrite(record)

    def _learn_call(self, entry: CallEntry) -> None:
        if entry.at >= self.calls.get(entry.anchor, entry).at:
            self.calls[entry.anchor] = entry
        self.has_thinking |= bool(entry.thinking_tokens)

    def _learn_rewrite(self, record: Rewrite) -> None:
        for move in record.moves:
            if move.after == Tier.HOT:
                self.hidden.pop(move.ref, None)
            else:
                self.hidden[move.ref] = Tier(move.after)
        pages = record.pages if isinstance(record, Collection) else ()
        self._record_bytes += 300 * len(record.moves) + sum(200 + 2 * len(each.text) for each in record.changes + pages)

    def branch(self, raws: Sequence[Any], codec: Codec, counter: TokenCounter) -> tuple[Layout, int]:
        """Give the branch for this history, and the tokens that have gone from its end since it was last used.

        Only messages that no branch has seen are read.
        """
        states, dropped = codec.states(raws), 0
        nearest, most = None, 0
        recent = next((layout.history for layout in self.branches if layout.history.codec is codec), None)
        for layout in self.branches:
            history = layout.history
            if history.codec is not codec:
                continue
            shared = history.shared_length(raws, states)
            if shared >= most and (shared == len(history) or history.ends_in_user_words(shared)):
                self.branches.remove(layout)
                dropped = history.drop_user_words(shared)
                break
            if shared > most:
                nearest, most = history, shared
        else:
            layout = Layout(nearest.fork(most) if nearest else History(codec, counter))
        layout.admitted = min(layout.admitted, len(layout.history))
        layout.history.extend(raws, states, recent)
        if self.retired:
            extend_format_1_links(layout.history, raws, self.pins)
        if dropped and not layout.history.starts_with(layout.anchor):
            layout = Layout(layout.history)
        self.branches = [layout, *self.branches[: MAX_BRANCHES - 1]]
        return layout, dropped

    def catch_up(self, layout: Layout) -> None:
        """Apply the records that were made for this history, and no other."""
        while children := self._children.get(layout.head):
            record = next((child for child in children if layout.history.starts_with(child.anchor)), None)
            if record is None:
                return
            layout.apply(record)

    def pins_in(self, history: History) -> set[str]:
        if not self._anchored_pins:
            return self.pins
        return self.pins | {pin.ref for pin in self._anchored_pins if history.starts_with(pin.anchor)}

    def rehydrations_in(self, history: History) -> list[str]:
        if not (self.is_shared and self.rehydrations):
            return self.rehydrations
        anchored = zip(self.rehydrations, self._rehydration_anchors, strict=True)
        return [ref for ref, anchor in anchored if history.starts_with(anchor)]

    def was_shown_by_format_1(self, layout: Layout) -> bool:
        return not layout.collection.reason and bool(made_for(layout.history, self.retired))

    def held_bytes(self) -> int:
        """Estimate the memory of the histories and records."""
        return 5000 + self._record_bytes + sum([layout.history.bytes for layout in self.branches])

    def derived_bytes(self) -> int:
        """Estimate the memory that `shed` would free."""
        return self.memo.bytes + 100 * self.index.entries + 600 * len(self.keywords)


def read_records(stored: Iterable[StoredRecord], store: Store) -> list[Record]:
    try:
        return [load_record(record.body) for record in stored]
    except ValueError as error:
        raise StoreError(f"The store {store.database.name} holds a damaged record") from error
