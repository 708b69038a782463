"""Work that a caller must be able to walk away from when its deadline passes."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

# By process id: a forked child has no copy of the thread. It must not close its parent's loop, so that is kept.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def on_shared_loop(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Run on the one event loop that outlives the callers' own, and so can hold pooled connections."""
    pid = os.getpid()
    if pid not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(pid, loop) is loop:
            threading.Thread(target=loop.run_forever, name="jevgc-jev", daemon=True).start()
        else:
            loop.close()
    return asyncio.run_coroutine_threadsafe(coroutine, _loops[pid])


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
