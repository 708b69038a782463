"""The most recently used threads, up to a bound on memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

from cachetools import LRUCache

from jevgc_core.archive.store import Store
from jevgc_core.conversation.opening import is_shared
from jevgc_core.conversation.thread import Thread
from jevgc_core.errors import StoreError
from jevgc_core.forks import after_fork, notice_fork

MAX_HELD_BYTES = 125_000_000
"""The most memory for histories and records. A thread that is let go is read again in full on its next call."""
MAX_DERIVED_BYTES = 30_000_000
"""The most memory for what collections and searches derive from the histories."""


class _ByWeight(LRUCache[Thread, int]):
    """Keeps the most recently used threads whose bytes add up to no more than a bound."""

    def __init__(self, most_bytes: int) -> None:
        super().__init__(max(most_bytes, 1), getsizeof=int)
        self._evicted: list[Thread] = []

    def popitem(self) -> tuple[Thread, int]:
        thread, weight = super().popitem()
        self._evicted.append(thread)
        return thread, weight

    def weigh(self, thread: Thread, weight: int) -> list[Thread]:
        """Note a thread's weight, and give the threads that must go for it.

        One that is too large stays only until another is used, so even an empty one weighs something.
        """
        self.pop(thread, None)
        self[thread] = min(max(weight, 1), int(self.maxsize))
        evicted, self._evicted = self._evicted, []
        return evicted


class ThreadCache:
    """Hands out the one `Thread` of each name, and lets the least recently used go."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._start()
        after_fork(self._start)  # a lock may have been held at the fork

    def _start(self) -> None:
        self._lock = threading.Lock()
        self._by_name: WeakValueDictionary[str, Thread] = WeakValueDictionary()
        """A thread is here for as long as it is held or in use, so that there is never a second of its name."""
        self._held, self._derived = _ByWeight(MAX_HELD_BYTES), _ByWeight(MAX_DERIVED_BYTES)

    @contextmanager
    def use(self, name: str) -> Iterator[Thread]:
        """Give a thread, locked."""
        notice_fork()
        with self._lock:
            thread = self._by_name.get(name)
            if thread is None:
                thread = self._by_name[name] = Thread(name, self._store, is_shared=is_shared(name))
        held = derived = 0
        try:
            with thread.lock:
                try:
                    yield thread
                finally:
                    held, derived = thread.held_bytes(), thread.derived_bytes()
        finally:
            self._weigh(thread, held, derived)

    def flush(self) -> None:
        """Write all that is still unsaved."""
        with self._lock:
            threads = list(self._by_name.values())
        for thread in threads:
            with thread.lock:
                thread.save(with_calls=bool(thread.records))

    def _weigh(self, thread: Thread, held: int, derived: int) -> None:
        with self._lock:
            leaving = self._held.weigh(thread, held)
            for oldest in leaving:
                self._derived.pop(oldest, None)
            shedding = self._derived.weigh(thread, derived)
        for oldest in leaving + shedding:
            if oldest.lock.acquire(blocking=False):  # one that is in use is weighed again afterwards
                try:
                    oldest.shed()
                    with suppress(StoreError):  # its own call has counted the failure
                        oldest.save(with_calls=oldest in leaving and bool(oldest.records))
                finally:
                    oldest.lock.release()
