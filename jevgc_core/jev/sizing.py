"""Cutting an ask into requests that fit a route's limits."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from jevgc_core.jev.protocol import Ask, Question
from jevgc_core.jev.settings import Limits

_REQUEST_TOKENS = 300
_REQUEST_BYTES = 256
_ENTRY_TOKENS = 8  # for each question, option and level
_SHORTEST_TEXT = 80

# Words cost about a token for four letters. Digits, capitals, signs and other scripts cost one each,
# which is what keeps hex, UUIDs, base64 and Chinese from overflowing.
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,4}| {2,4}|[^ ]")


class _Size(NamedTuple):
    tokens: int
    bytes: int


def to_body(value: object) -> bytes:
    """Compact JSON in valid UTF-8: a lone surrogate, which Jev refuses, becomes a question mark."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)
    return text.encode(errors="replace")


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def jev_tokens(text: str) -> int:
    """A high estimate of Jev's tokens in `text`. Its tokenizer is not public."""
    return _TOKEN.subn("", text)[1]


def clip(text: str, length: int) -> str:
    """At most `length` characters: the start and the end of `text`."""
    if len(text) <= length:
        return text
    tail = length // 4
    return f"{text[: length - tail - 3]} … {text[-tail:]}"


def rewrite(ask: Ask, change: Callable[[Any], Any]) -> Ask:
    """Change the state, the instructions and each criterion. Ids and option names stay: answers use them."""

    def rewritten(question: Question) -> Question:
        criteria: Any = question.criteria
        if isinstance(criteria, Mapping):
            criteria = {name: change(criterion) for name, criterion in criteria.items()}
        elif criteria is not None:
            criteria = [change(level) for level in criteria]
        return replace(question, instructions=change(question.instructions), criteria=criteria)

    return Ask(change(ask.state), {name: rewritten(question) for name, question in ask.questions.items()})


def fit(ask: Ask, limits: Limits) -> list[Ask]:
    """Share the questions out over requests that each repeat the state. Text is cut only if one question cannot fit."""
    state, sizes = _measure(ask)
    room = _Size(limits.max_request_tokens - state.tokens, limits.max_body_bytes - state.bytes)
    longest = min(room.tokens, limits.max_tokens - state.tokens)
    if any(size.tokens > longest or size.bytes > room.bytes for size in sizes.values()):
        # With nothing left to cut, the server decides: the estimate is high.
        return fit(shorter, limits) if (shorter := _shorten(ask)) else [ask]
    batches: list[dict[str, Question]] = []
    used = _Size(0, 0)
    for name, size in sizes.items():
        used = _Size(used.tokens + size.tokens, used.bytes + size.bytes)
        if (
            not batches
            or len(batches[-1]) >= limits.max_questions
            or used.tokens > room.tokens
            or used.bytes > room.bytes
        ):
            batches.append({})
            used = size
        batches[-1][name] = ask.questions[name]
    return [Ask(ask.state, batch) for batch in batches]


def shrink(ask: Ask) -> list[Ask]:
    """Smaller requests in place of one that the server found too large; none if it cannot be made smaller."""
    state, sizes = _measure(ask)
    questions = list(ask.questions.items())
    half = len(questions) // 2
    mostly_questions = sum(size.tokens for size in sizes.values()) > state.tokens - _REQUEST_TOKENS
    if not (half and mostly_questions) and (shorter := _shorten(ask)):
        return [shorter]
    return [Ask(ask.state, dict(questions[:half])), Ask(ask.state, dict(questions[half:]))] if half else []


def _measure(ask: Ask) -> tuple[_Size, dict[str, _Size]]:
    def size(value: object, tokens: int, extra_bytes: int) -> _Size:
        body = to_body(value)
        return _Size(jev_tokens(body.decode()) + tokens, len(body) + extra_bytes)

    return size(ask.state, _REQUEST_TOKENS, _REQUEST_BYTES), {
        name: size(vars(question), _ENTRY_TOKENS * (1 + len(question.criteria or ())), len(to_body(name)) + 20)
        for name, question in ask.questions.items()
    }


def _shorten(ask: Ask) -> Ask | None:
    """Cut every text to half the length of the longest; None once all are short."""
    lengths = [0]
    rewrite(ask, lambda content: _map_text(content, lambda text: lengths.append(len(text))))
    if max(lengths) <= _SHORTEST_TEXT:
        return None
    length = max(_SHORTEST_TEXT, max(lengths) // 2)
    return rewrite(ask, lambda content: _map_text(content, lambda text: clip(text, length)))


def _map_text(content: object, change: Callable[[str], object]) -> object:
    if isinstance(content, str):
        return change(content)
    if isinstance(content, Mapping):
        return {key: _map_text(value, change) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_map_text(value, change) for value in content]
    return content
