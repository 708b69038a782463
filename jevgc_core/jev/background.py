"""Work that a caller must be able to walk away from when its deadline passes."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from jevgc_core.forks import after_fork, notice_fork

T = TypeVar("T")


class _SharedLoop:
    """An event loop on a thread of its own, which each process starts on first use."""

    def __init__(self) -> None:
        self._loops: list[asyncio.AbstractEventLoop] = []
        """The last is this process's. A child keeps its parent's, since closing it would disturb the parent."""
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self._lock, self._running = threading.Lock(), False

    def get(self) -> asyncio.AbstractEventLoop:
        notice_fork()
        with self._lock:
            if not self._running:
                self._loops.append(asyncio.new_event_loop())
                threading.Thread(target=self._loops[-1].run_forever, name="jevgc-jev", daemon=True).start()
                self._running = True
            return self._loops[-1]


_shared_loop = _SharedLoop()


def on_shared_loop(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Run on the one event loop that outlives the callers' own, and so can hold pooled connections."""
    return asyncio.run_coroutine_threadsafe(coroutine, _shared_loop.get())


async def on_own_thread(function: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a call that hangs neither fills a pool nor keeps the process from exiting."""
    outcome: Future[T] = Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function())
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[work], name="jevgc-ask", daemon=True).start()
    return await asyncio.wrap_future(outcome)
