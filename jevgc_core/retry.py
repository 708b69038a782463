"""What to do when the provider refuses a view, and counting what it billed. Every adapter follows this."""

from collections.abc import Iterator
from dataclasses import replace

from jevgc_core.collector import Request, View
from jevgc_core.stats import Tally

MAX_OVERFLOW_RETRIES = 4  # each takes 30% off, so the last try is about a quarter of the first
_OVERFLOW_TYPES = frozenset({"ContextOverflowError", "ContextWindowOverflowException"})
_OVERFLOW_WORDS = (
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    "prompt is too long",
    "input is too long",
    "exceeds the maximum number of tokens",
)
_STALE_THINKING = "bound to a different conversation"
_MAX_CAUSES = 5


class Retries:
    """The tries of one model call.

    On an error, `after` gives the request to collect again. If there is none, or the new view has not `helped`,
    the error is the caller's. The collector remembers both remedies, so later calls do not fail the same way.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        self._overflows = 0
        self._stripped = False

    def after(self, error: BaseException) -> Request | None:
        if is_overflow(error) and self._overflows < MAX_OVERFLOW_RETRIES:
            self._overflows += 1
            return replace(self._request, overflowed=True)
        if is_stale_thinking(error) and not self._stripped:
            self._stripped = True
            return replace(self._request, cache_lost=True, keep_thinking=False, repeats=True)
        return None

    @staticmethod
    def helped(refused: View, view: View) -> bool:
        """Whether `view` is worth sending. One that the collector failed to make has no tokens."""
        return view.tokens > 0 and view.messages != refused.messages


def is_overflow(error: BaseException) -> bool:
    """The frameworks' own exception types miss some providers, so their wording counts too."""
    return any(
        _OVERFLOW_TYPES.intersection(kind.__name__ for kind in type(cause).__mro__)
        or any(words in f"{getattr(cause, 'code', '')} {cause}".lower() for words in _OVERFLOW_WORDS)
        for cause in _causes(error)
    )


def is_stale_thinking(error: BaseException) -> bool:
    return any(_STALE_THINKING in str(cause) for cause in _causes(error))


def count_usage(tally: Tally, input_tokens: int | None, cache_read: int | None, cache_write: int | None) -> None:
    """Add what the provider billed for one call. `input_tokens` includes the cached ones."""
    tally.add(
        provider_input_tokens=input_tokens or 0,
        provider_cache_read_tokens=cache_read or 0,
        provider_cache_write_tokens=cache_write or 0,
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MAX_CAUSES):
        if error is not None:
            yield error
            error = error.__cause__
