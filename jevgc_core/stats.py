"""Counts of what one instance has done, and the one place where a failure is logged."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from jevgc_core.errors import StoreError

T = TypeVar("T")

logger = logging.getLogger("jevgc")


class _ByKey:
    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]


@dataclass(frozen=True)
class Stats(_ByKey):
    """Since this instance was made. A bill is in input tokens at the plain price."""

    calls: int = 0
    collections: int = 0
    recalls: int = 0
    """By the model: each is a regret."""
    auto_recalls: int = 0
    over_budget: int = 0
    failures: int = 0
    tokens_original: int = 0
    tokens_sent: int = 0
    tokens_saved_estimate: int = 0
    bill_estimate: float = 0.0
    bill_without_estimate: float = 0.0
    cache_read_estimate: int = 0
    cache_write_estimate: int = 0
    provider_input_tokens: int = 0
    """As the provider billed them, cached ones included."""
    provider_cache_read_tokens: int = 0
    provider_cache_write_tokens: int = 0
    usd: float | None = None
    """What the input has cost, by reported usage where there is any. None where the model's prices are unknown."""
    usd_without: float | None = None
    """What it would have cost to send the whole history each time, with the cache in use."""
    summaries: int = 0
    spans: int = 0
    spans_dropped: int = 0
    """Lost to a full queue."""
    jev_requests: int = 0
    jev_failures: int = 0
    jev_cost_usd: float = 0.0


@dataclass(frozen=True)
class ArchiveStats(_ByKey):
    """Of the whole store."""

    retained_bytes: int
    original_count: int
    released_count: int


class Warnings:
    """The first of each kind is a warning. Repeats are for debugging."""

    def __init__(self) -> None:
        self._firsts: dict[object, object] = {}

    def once(self, kind: object, message: str, *values: object, exc_info: bool = False) -> None:
        this = object()
        first = self._firsts.setdefault(kind, this) is this
        logger.log(logging.WARNING if first else logging.DEBUG, message, *values, exc_info=exc_info)


class Tally:
    """`listener` hears of each addition."""

    def __init__(self, listener: Callable[[Mapping[str, float]], None] | None = None) -> None:
        self.counts: dict[str, Any] = Counter()
        self._listener = listener
        self._lock = threading.Lock()
        self._warnings = Warnings()

    def add(self, **amounts: float) -> None:
        with self._lock:
            for name, amount in amounts.items():
                self.counts[name] += amount
        if self._listener:
            try:
                self._listener(amounts)
            except Exception as error:  # counting this failure would only call the listener again
                self._warnings.once("listener", "jev-gc failed to report a metric, and carries on: %s", error)

    def warn_once(self, message: str) -> None:
        self._warnings.once(message, message)

    def sparing(self, doing: str) -> AbstractContextManager[None]:
        """Spare the agent whatever fails inside."""
        return _Sparing(self, doing)

    def guard_store(self, action: Callable[[], T]) -> T | None:
        """Use the store, and go on from memory if it fails."""
        try:
            return action()
        except StoreError as error:
            self.failed("to use its store", error, expected=True)
            return None

    def failed(self, doing: str, error: Exception, *, expected: bool = False) -> None:
        """Count a failure that the agent is spared, and log the first of its kind."""
        self.add(failures=1)
        message = "jev-gc failed %s, and carries on: %s"
        self._warnings.once((doing, type(error)), message, doing, error, exc_info=not expected)


class _Sparing:
    """Written out, since every model call passes through several, and `contextmanager` takes four times as long."""

    def __init__(self, tally: Tally, doing: str) -> None:
        self._tally, self._doing = tally, doing

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Exception):
            self._tally.failed(self._doing, error)
        return isinstance(error, Exception)
