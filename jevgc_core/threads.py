"""A conversation's records and branches in memory, kept in step with the store."""

import os
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from jevgc_core.archive.index import Index
from jevgc_core.archive.store import Original, Store
from jevgc_core.errors import StoreError
from jevgc_core.formats import Format
from jevgc_core.history import Counter, History
from jevgc_core.layout import Layout
from jevgc_core.records import Record, Tier

MAX_BRANCHES = 16
MAX_WRITE_TRIES = 20
_OUTLINED_CHARS = 500_000  # about the most that the ledger and the digests keep outlines of
MAX_HELD_BYTES = 125_000_000
"""For histories and records. A thread that is let go is read again in full on its next call."""
MAX_DERIVED_BYTES = 30_000_000
"""For outlines and search indexes, which are larger, and needed only by a collection or a search."""


class Thread:
    """All of it can be made again from the store and the next history. Hold `lock` while using it."""

    def __init__(self, name: str, store: Store) -> None:
        self.name, self.store = name, store
        self.lock = threading.RLock()
        self.users = 0
        self.warned_over_budget = False
        self.clear()

    def clear(self) -> None:
        self.records: dict[str, Record] = {}
        self.views: dict[bytes, Record] = {}
        """By the hash of what they had the model sent."""
        self.pins: set[str] = set()
        self.rehydrations: list[str] = []
        self.hidden: dict[str, Tier] = {}
        self.branches: list[Layout] = []
        self.index = Index()
        self.keywords: dict[str, list[str]] = {}
        self.replaced: dict[str, Any] = {}
        """What `restore` has unpacked, by record."""
        self._children: dict[str, list[Record]] = defaultdict(list)
        self._newest = (0, "")
        self._unsaved: dict[str, Record] = {}
        self._unsaved_texts: dict[str, Original] = {}
        self._record_bytes = self._outlined_chars = 0

    def sync(self) -> None:
        """Take in what other processes have written."""
        if self.store.newest(self.name) == self._newest:
            return
        number, known = self._newest
        news = self.store.records(self.name, max(number, 1))
        if number and (not news or news.pop(0).id != known):  # the thread was forgotten
            self.clear()
            number, news = 0, self.store.records(self.name)
        if not news:
            return
        self._newest = (number + len(news), news[-1].id)
        if self._unsaved:
            self.branches = [Layout(layout.history) for layout in self.branches]
        for record in news:
            self._learn(record)
            self._unsaved.pop(record.id, None)
        for parent in {record.parent for record in self._unsaved.values()}:
            # Of two decisions from the same point, the stored one holds.
            self._children[parent].sort(key=lambda child: child.id in self._unsaved)

    def add(self, record: Record, texts: Iterable[Original] = ()) -> None:
        """Hold a record, and the originals that it hides, until `save`."""
        if record.id not in self.records:
            self._learn(record)
            self._unsaved[record.id] = record
            for text in texts:
                self._unsaved_texts[text.ref] = text
                if record.kind == "collection" or text.ref in self.hidden:
                    self._outlined_chars += min(len(text.text), _OUTLINED_CHARS) if text.kind == "text" else 0

    def save(self) -> bool:
        """Write what is held, and say whether another process got in between. On failure it stays held."""
        for tries in range(MAX_WRITE_TRIES):
            if self._unsaved:
                new = list(self._unsaved.values())
                if not self.store.append(self.name, self._newest, new, self._unsaved_texts.values()):
                    self.sync()
                    continue
                self._newest = (self._newest[0] + len(new), new[-1].id)
                self._unsaved.clear()
            self._unsaved_texts.clear()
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
            if move.after == "hot":
                self.hidden.pop(move.ref, None)
            else:
                self.hidden[move.ref] = Tier(move.after)
        self._record_bytes += 1500 + len(record.index) + 300 * len(record.moves)
        for change in record.changes:
            self._record_bytes += 200 + 2 * len(change.text)

    def branch(self, raws: Sequence[Any], format: Format, counter: Counter) -> Layout:
        """The branch for this history. Only messages that no branch has seen are read."""
        states, branches = format.states(raws), self.branches
        nearest, most = None, 0
        for place, layout in enumerate(branches):
            history = layout.history
            if history.format is not format:
                continue
            shared = history.shared_length(raws, states)
            if shared == len(history.entries) >= most:
                if place:
                    branches.insert(0, branches.pop(place))
                break
            if shared > most:
                nearest, most = history, shared
        else:
            layout = Layout(nearest.fork(most) if nearest else History(format, counter))
            self.branches = [layout, *branches[: MAX_BRANCHES - 1]]
        layout.history.extend(raws, states)
        return layout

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

    def estimated_bytes(self) -> tuple[int, int]:
        """What is held, and what is derived from it and can be shed. The factors are measured."""
        held = 5000 + self._record_bytes
        for layout in self.branches:
            held += layout.history.chars * 3 // 2 + 1800 * len(layout.history.entries)
        outlined = min(self._outlined_chars, _OUTLINED_CHARS)
        return held, 24 * outlined + 100 * self.index.entries + 600 * len(self.keywords)

    def shed(self) -> None:
        self.index, self.keywords, self._outlined_chars = Index(), {}, 0
        for layout in self.branches:
            for step in layout.history.steps:
                step.told.clear()
                for item in (*step.results, *step.texts):
                    item.outline = None


class _Weights(OrderedDict[Thread, int]):
    """Bytes by thread, the least recently used first."""

    total = 0

    def weigh(self, thread: Thread, weight: int) -> None:
        self.total += weight - self.pop(thread, 0)
        if weight:
            self[thread] = weight

    def excess(self, limit: int, spared: Thread) -> Thread | None:
        """The next thread to take off, which is never one in use."""
        if self.total <= limit:
            return None
        return next((thread for thread in self if not thread.users and thread is not spared), None)


class Threads:
    """The most recently used threads, up to a bound on memory."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._start()

    def _start(self) -> None:
        self._lock = threading.Lock()
        self._threads: dict[str, Thread] = {}
        self._held, self._derived = _Weights(), _Weights()
        self._pid = os.getpid()

    def use(self, name: str) -> "_Use":
        """For `with`: the thread, locked."""
        return _Use(self, name)

    def flush(self) -> None:
        """Write what a failing store has left unsaved."""
        for name in list(self._threads):
            with self.use(name) as thread:
                thread.save()

    def _take(self, name: str) -> Thread:
        if self._pid != os.getpid():  # a lock may have been held at the fork
            self._start()
        with self._lock:
            thread = self._threads.get(name)
            if thread is None:
                thread = self._threads[name] = Thread(name, self._store)
            thread.users += 1
        return thread

    def _give_back(self, thread: Thread, held: int, derived: int) -> None:
        leaving = []
        with self._lock:
            thread.users -= 1
            self._held.weigh(thread, held)
            self._derived.weigh(thread, derived)
            while oldest := self._held.excess(MAX_HELD_BYTES, thread):
                self._held.weigh(oldest, 0)
                self._derived.weigh(oldest, 0)
                leaving.append(self._threads.pop(oldest.name))
            while oldest := self._derived.excess(MAX_DERIVED_BYTES, thread):
                self._derived.weigh(oldest, 0)
                oldest.shed()
        for oldest in leaving:
            with suppress(StoreError):  # its own call has counted the failure
                oldest.save()


class _Use:
    """A class, since a generator would add a few microseconds to every model call."""

    __slots__ = ("_name", "_thread", "_threads")

    def __init__(self, threads: Threads, name: str) -> None:
        self._threads, self._name = threads, name

    def __enter__(self) -> Thread:
        self._thread = self._threads._take(self._name)
        self._thread.lock.acquire()
        return self._thread

    def __exit__(self, *_: object) -> None:
        thread = self._thread
        try:
            held, derived = thread.estimated_bytes()
        finally:
            thread.lock.release()
        self._threads._give_back(thread, held, derived)
