"""What Jev has cost, how it has failed, and whether it is worth calling."""

import math
import threading
import time
from dataclasses import dataclass, replace

from jevgc_core.jev.protocol import ErrorKind, JevError
from jevgc_core.jev.settings import JevSettings
from jevgc_core.stats import Warnings

_FATAL = ("authentication", "billing")
# These say something about one request, and nothing about the server.
_ABOUT_CONTENT = ("too_large", "firewall")


@dataclass(frozen=True)
class RequestRecord:
    """One request with its retries. It holds no content. Times are nanoseconds since the epoch."""

    start_time_ns: int
    end_time_ns: int
    questions: int
    input_tokens: int
    cost_usd: float
    model: str
    error: ErrorKind | None


@dataclass(frozen=True)
class JevStats:
    """Totals since the judge was made."""

    requests: int = 0
    failures: int = 0
    input_tokens: int = 0
    cost_usd: float = 0.0
    latency_seconds: float = 0.0
    """Summed over all requests."""
    last_error: str | None = None


class Health:
    """Counts requests, reports each kind of failure once, and rests a server that keeps failing."""

    def __init__(self, settings: JevSettings) -> None:
        self.stats = JevStats()
        self._settings = settings
        self._lock = threading.Lock()
        self._failures_in_a_row = 0
        self._resting_until = -math.inf
        self.warnings = Warnings()

    @property
    def resting(self) -> bool:
        return time.monotonic() < self._resting_until

    def count(self, record: RequestRecord, error: JevError | None) -> None:
        with self._lock:
            self.stats = replace(
                self.stats,
                requests=self.stats.requests + 1,
                failures=self.stats.failures + (error is not None),
                input_tokens=self.stats.input_tokens + record.input_tokens,
                cost_usd=self.stats.cost_usd + record.cost_usd,
                latency_seconds=self.stats.latency_seconds + (record.end_time_ns - record.start_time_ns) / 1e9,
                last_error=f"{error.kind}: {error}" if error else self.stats.last_error,
            )
            if error is None:
                self._failures_in_a_row = 0
            elif error.kind not in _ABOUT_CONTENT:
                self._failures_in_a_row += 1
                self._resting_until = max(self._resting_until, time.monotonic() + self._rest_after(error))
        if error:
            outcome = "It will not be called again" if error.kind in _FATAL else "Local ranking fills any gap"
            self.warnings.once(error.kind, f"Jev failed ({error.kind}). {error}. {outcome}.")

    def _rest_after(self, error: JevError) -> float:
        if error.kind in _FATAL:
            return math.inf
        if self._failures_in_a_row >= self._settings.rest_after_failures:
            return self._settings.rest_seconds
        return min(error.retry_after or 0, self._settings.rest_seconds)
