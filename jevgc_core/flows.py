"""One body for sync and async: a generator says what it waits for, and one of two drivers does the waiting."""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from contextlib import closing
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")

Flow = Generator["Wait", Any, T]
"""A generator that yields each `Wait`, and is sent its result or thrown its error."""


class Wait(NamedTuple):
    """Something outside to wait for, such as Jev, a summarizer or the agent's model, in both ways of calling it."""

    call: Callable[[], Any]
    acall: Callable[[], Awaitable[Any]]


class _Finished(Generic[T]):
    def __init__(self, value: T) -> None:
        self.value = value


def run(flow: Flow[T]) -> T:
    with closing(flow):
        step = _resume(flow.send, None)
        while not isinstance(step, _Finished):
            try:
                result = step.call()
            except Exception as error:
                step = _resume(flow.throw, error)
            else:
                step = _resume(flow.send, result)
    return step.value  # type: ignore[no-any-return]


async def arun(flow: Flow[T]) -> T:
    """Run the flow's own code in a worker thread, so that it cannot stall the event loop. No wait holds a thread."""
    resume: Callable[[Any], Any] = flow.send
    outcome: Any = None
    while True:
        working = asyncio.ensure_future(asyncio.to_thread(_resume, resume, outcome))
        try:
            step = await asyncio.shield(working)
        except asyncio.CancelledError:
            # A generator cannot be closed while a thread is inside it.
            working.add_done_callback(lambda task: None if task.cancelled() else flow.close())
            raise
        if isinstance(step, _Finished):
            return step.value  # type: ignore[no-any-return]
        try:
            resume, outcome = flow.send, await step.acall()
        except Exception as error:
            resume, outcome = flow.throw, error
        except BaseException:
            flow.close()
            raise


def _resume(resume: Callable[[Any], Wait], outcome: Any) -> Wait | _Finished[Any]:
    try:
        return resume(outcome)
    except StopIteration as stop:
        return _Finished(stop.value)
