"""Telling why a provider refused a prompt, where collecting again can help."""

from collections.abc import Iterator

from jevgc.adapters.classes import class_names

_OVERFLOW_TYPES = frozenset({"ContextOverflowError", "ContextWindowOverflowException"})
_OVERFLOW_WORDS = (
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    "prompt is too long",
    "input is too long",
    "exceeds the maximum number of tokens",
    "exceed context limit",
    "exceed the configured limit",
    "exceeds the available context",
    "exceed model maximum",
    "too much media",
    "request_too_large",
)
_TOO_LARGE = 413
_STALE_THINKING = "bound to a different conversation"
_MARKER_WORDS = ("cache_control", "cachepoint", "cache point", "prompt_cache_breakpoint", "prompt caching")
_MAX_CAUSES = 5


def is_overflow(error: BaseException) -> bool:
    """The frameworks' own exception types miss some providers, so their wording counts too."""
    return any(
        _OVERFLOW_TYPES & class_names(cause)
        or getattr(cause, "status_code", None) == _TOO_LARGE
        or any(words in f"{getattr(cause, 'code', '')} {cause}".lower() for words in _OVERFLOW_WORDS)
        for cause in _causes(error)
    )


def is_stale_thinking(error: BaseException) -> bool:
    return any(_STALE_THINKING in str(cause) for cause in _causes(error))


def is_about_markers(error: BaseException) -> bool:
    return any(words in str(cause).lower() for cause in _causes(error) for words in _MARKER_WORDS)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MAX_CAUSES):
        if error is not None:
            yield error
            error = error.__cause__
