"""One body for sync and async: a generator says what to call, and a driver calls it."""

from collections.abc import Awaitable, Callable, Generator
from typing import Any, TypeVar

T = TypeVar("T")

Steps = Generator[tuple[Callable[[Any], Any], Callable[[Any], Awaitable[Any]], Any], Any, T]
"""Yields a function, its async twin and their argument. It is sent the result, or thrown the error."""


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
