"""A conversation's records and branches in memory, kept in step with the store."""

import os
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jevgc_core.archive.database import ConflictError
from jevgc_core.archive.index import Index
from jevgc_core.archive.store import Original, Store
from jevgc_core.errors import StoreError
from jevgc_core.formats import Format
from jevgc_core.history import Counter, History
from jevgc_core.layout import Layout
from jevgc_core.records import Move, Record, Tier

MAX_BRANCHES = 16
MAX_CACHED_BYTES = 100_000_000
MAX_WRITE_TRIES = 20


class Thread:
    """All of it can be made again from the store and the next history. Hold `lock` while using it."""

    def __init__(self, name: str, store: Store) -> None:
        self.name, self.store = name, store
        self.lock = threading.RLock()
        self.users = self.weight = 0
        self.warned_over_budget = False
        self.clear()

    def clear(self) -> None:
        self.records: dict[str, Record] = {}
        self.views: dict[bytes, Record] = {}
        """By the hash of what they had the model sent."""
        self.pins: set[str] = set()
        self.rehydrations: list[str] = []
        self.places: dict[str, Move] = {}
        """The latest move of each ref."""
        self.hidden: dict[str, Tier] = {}
        self.branches: list[Layout] = []
        self.index = Index()
        self.keywords: dict[str, list[str]] = {}
        self.replaced: dict[str, Any] = {}
        """What `restore` has unpacked, by record."""
        self._children: dict[str, list[Record]] = defaultdict(list)
        self._newest = (0, "")
        self._unsaved: list[Record] = []
        self._unsaved_texts: dict[str, Original] = {}
        self._record_bytes = 0

    def sync(self) -> None:
        """Take in what other processes have written."""
        if self.store.newest(self.name) == self._newest:
            return
        number, known = self._newest
        news = self.store.records(self.name, max(number, 1))
        if number and (not news or news.pop(0).id != known):  # the thread was forgotten
            self.clear()
            number, news = 0, self.store.records(self.name)
        for record in news:
            self._learn(record)
            # Of two decisions from the same point, the stored one holds.
            self._children[record.parent].sort(key=lambda child: child.id in {r.id for r in self._unsaved})
        if news:
            self._newest = (number + len(news), news[-1].id)
            stored = {record.id for record in news}
            if self._unsaved:
                self._unsaved = [record for record in self._unsaved if record.id not in stored]
                self.branches = [Layout(layout.history) for layout in self.branches]

    def add(self, record: Record, texts: Iterable[Original] = ()) -> None:
        """Hold a record, and the originals that it hides, until `save`."""
        if record.id not in self.records:
            self._learn(record)
            self._unsaved.append(record)
            self._unsaved_texts.update((text.ref, text) for text in texts)

    def save(self) -> bool:
        """Write what is held, and say whether another process got in between. On failure it stays held."""
        for tries in range(MAX_WRITE_TRIES):
            if not self._unsaved:
                self._unsaved_texts.clear()
                return tries > 0
            try:
                self.store.append(self.name, self._newest[0] + 1, self._unsaved, self._unsaved_texts.values())
            except ConflictError:
                self.sync()
            else:
                self._newest = (self._newest[0] + len(self._unsaved), self._unsaved[-1].id)
                self._unsaved, self._unsaved_texts = [], {}
                return tries > 0
        raise StoreError(f"Thread {self.name} is written by too many processes at once")

    def originals(self, refs: Iterable[str], *, touch: bool = False) -> dict[str, Original]:
        wanted = set(refs)
        held = {ref: self._unsaved_texts[ref] for ref in wanted & self._unsaved_texts.keys()}
        missing = wanted - held.keys()
        return held | (self.store.originals(self.name, missing, touch=touch) if missing else {})

    def _learn(self, record: Record) -> None:
        if self.records.setdefault(record.id, record) is not record:
            return
        if record.kind == "pin":
            self.pins.add(record.ref)
        elif record.kind == "rehydrate":
            self.rehydrations.append(record.ref)
        elif record.kind in ("admission", "collection"):
            self._children[record.parent].append(record)
        if record.view:
            self.views[bytes.fromhex(record.view)] = record
        for move in record.moves:
            self.places[move.ref] = move
            if move.after == Tier.HOT:
                self.hidden.pop(move.ref, None)
            else:
                self.hidden[move.ref] = Tier(move.after)
        texts = sum(len(change.text) for change in record.changes) + len(record.index)
        self._record_bytes += 1500 + texts + 400 * len(record.moves)

    def branch(self, raws: Sequence[Any], format: Format, counter: Counter) -> Layout:
        """The branch for this history. Only messages that no branch has seen are read."""
        states = format.states(raws)
        best, shared = None, 0
        for layout in self.branches:
            length = layout.history.shared_length(raws, states) if layout.history.format is format else -1
            if length > shared or length == len(layout.history) >= shared:
                best, shared = layout, length
            if best and shared == len(best.history):
                self.branches.remove(best)
                break
        else:
            best = Layout(best.history.fork(shared) if best else History(format, counter))
        self.branches = [best, *self.branches[: MAX_BRANCHES - 1]]
        best.history.extend(raws, states)
        return best

    def catch_up(self, layout: Layout) -> None:
        """Apply the records that were made for this history, and no other."""
        history = layout.history
        while True:
            for record in self._children.get(layout.head, ()):
                if record.length <= len(history) and history.link(record.length).hex() == record.prefix:
                    layout.apply(record)
                    break
            else:
                return

    def estimated_bytes(self) -> int:
        histories = sum(
            min(20 * h.chars, 2 * h.chars + 3_000_000) + 1500 * len(h) for h in (b.history for b in self.branches)
        )
        return 5000 + histories + self._record_bytes + 60 * self.index.entries


class Threads:
    """The most recently used threads, up to a bound on memory."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._start()

    def _start(self) -> None:
        self._pid, self._lock = os.getpid(), threading.Lock()
        self._threads: OrderedDict[str, Thread] = OrderedDict()
        self._weight = 0

    @contextmanager
    def use(self, name: str) -> Iterator[Thread]:
        if self._pid != os.getpid():  # a lock may have been held at the fork
            self._start()
        with self._lock:
            thread = self._threads.get(name) or self._threads.setdefault(name, Thread(name, self._store))
            self._threads.move_to_end(name)
            thread.users += 1
        weight = thread.weight
        try:
            with thread.lock:
                yield thread
                weight = thread.estimated_bytes()
        finally:
            with self._lock:
                thread.users -= 1
                self._weight += weight - thread.weight
                thread.weight = weight
                while self._weight > MAX_CACHED_BYTES:
                    oldest = next(iter(self._threads.values()))
                    if oldest.users or oldest is thread:
                        break
                    self._weight -= self._threads.pop(oldest.name).weight
