"""One body for sync and async: a generator says what to call, and a driver calls it."""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from typing import Any, TypeVar

T = TypeVar("T")

Action = tuple[Callable[[Any], Any], Callable[[Any], Awaitable[Any]], Any]
"""A function, its async twin and their argument."""
Steps = Generator[Action, Any, T]
"""It is sent the result of each action, or thrown its error."""


def in_thread(function: Callable[[Any], Any], argument: Any) -> Action:
    """For local work that would stall an event loop. A wait on the network needs a real twin."""
    return function, lambda given: asyncio.to_thread(function, given), argument


def run(steps: Steps[T]) -> T:
    resume: Callable[[Any], Any] = steps.send
    outcome = None
    while True:
        try:
            function, _, argument = resume(outcome)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        try:
            resume, outcome = steps.send, function(argument)
        except Exception as error:
            resume, outcome = steps.throw, error


async def arun(steps: Steps[T]) -> T:
    resume: Callable[[Any], Any] = steps.send
    outcome = None
    while True:
        try:
            _, function, argument = resume(outcome)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
        try:
            resume, outcome = steps.send, await function(argument)
        except Exception as error:
            resume, outcome = steps.throw, error
