"""The System One wire format: request bodies, replies and error bodies."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field, TypeAdapter, ValidationError

from jevgc_core.jev.protocol import (
    Answer,
    Ask,
    Choice,
    ChoiceAnswer,
    ErrorKind,
    JevError,
    Noul,
    NoulAnswer,
    Question,
    Reply,
    Score,
    ScoreAnswer,
    is_answer_to,
)
from jevgc_core.jev.routes import Route
from jevgc_core.jev.settings import Limits
from jevgc_core.jev.sizing import to_body

_ANSWERS: dict[str, TypeAdapter[Any]] = {
    "noul": TypeAdapter(NoulAnswer),
    "choice": TypeAdapter(ChoiceAnswer),
    "score": TypeAdapter(ScoreAnswer),
}

# Servers echo the request in their errors, so these stand in for their words.
_EXPLANATIONS: dict[ErrorKind, str] = {
    "authentication": "the key was refused",
    "billing": "the account has no credit",
    "configuration": "check jev.model and jev.base_url",
    "invalid_request": "the request was refused as invalid",
    "firewall": "a firewall refused the content",
    "too_large": "the request is too large",
    "overloaded": "the server is busy or failing",
}


class _Body(BaseModel):
    answers: dict[str, Any]
    model: str | None = None
    input_tokens: int | None = Field(default=None, ge=0, validation_alias=AliasPath("usage", "input_tokens"))
    cost: float | None = Field(
        default=None,
        ge=0,
        allow_inf_nan=False,
        validation_alias=AliasChoices(AliasPath("usage", "cost"), AliasPath("provider_metadata", "gateway", "cost")),
    )


def encode_request(ask: Ask, route: Route) -> bytes:
    """The request body. Raises what the server would, without the round trip."""
    if not ask.questions:
        raise JevError("There is no question to ask", "invalid_request")
    questions = {name: _encode_question(name, question, route.limits) for name, question in ask.questions.items()}
    try:
        body = to_body({"model": route.model, "state": ask.state, "questions": questions})
    except (TypeError, ValueError, RecursionError) as error:
        raise JevError(f"The request is not JSON data: {error}", "invalid_request") from error
    if len(body) > route.limits.max_body_bytes or len(questions) > route.limits.max_questions:
        raise JevError("The request is past jev.limits.max_body_bytes or max_questions", "too_large")
    return body


def _encode_question(name: str, question: Question, limits: Limits) -> dict[str, object]:
    match question:
        case Noul(instructions, criteria) if not instructions and not criteria:
            fault = "needs instructions or criteria"
        case Choice(_, options) if not 1 <= len(options) <= limits.max_options:
            fault = f"needs 1 to {limits.max_options} options"
        case Score(_, levels) if not 1 <= len(levels) <= limits.max_levels or any(x is None for x in levels):
            fault = f"needs 1 to {limits.max_levels} levels, each with a description"
        case _:
            return {"type": question.type} | {key: value for key, value in vars(question).items() if value is not None}
    raise JevError(f"The {question.type} question {name!r} {fault}", "invalid_request")


def decode_reply(body: bytes, ask: Ask, route: Route) -> Reply:
    """The reply in a 200 body. Unknown fields and answers that nobody asked for are ignored."""
    try:
        parsed = _Body.model_validate_json(body)
    except ValidationError:
        raise JevError("The reply is not a System One reply: check jev.base_url", "bad_reply") from None
    answers = {name: _decode_answer(parsed.answers.get(name), question) for name, question in ask.questions.items()}
    tokens = parsed.input_tokens or 0
    cost = tokens * route.usd_per_million_tokens / 1e6 if parsed.cost is None else parsed.cost
    return Reply(answers, cost, tokens, parsed.model or route.model)


def _decode_answer(raw: object, question: Question) -> Answer:
    answer: Answer | None = None
    if isinstance(raw, dict) and raw.get("type") == question.type:
        with suppress(ValidationError):
            answer = _ANSWERS[question.type].validate_python(raw)
    if answer is None or not is_answer_to(question, answer):
        raise JevError(f"The reply lacks a valid answer to a {question.type} question", "bad_reply")
    return answer


def decode_error(status: int, headers: Mapping[str, str], body: bytes) -> JevError:
    """What a status other than 200 means."""
    kind = _error_kind(status, body)
    return JevError(f"HTTP {status}: {_EXPLANATIONS[kind]}", kind, _retry_after(headers))


def _error_kind(status: int, body: bytes) -> ErrorKind:
    # Gateways wrap Jev's body in their own, so its signs are looked for anywhere.
    if status in (408, 429) or status >= 500:
        return "overloaded"
    if status == 413 or (status == 400 and b"max_tokens_exceeded" in body):
        return "too_large"
    if status == 401 or (status == 403 and b"authentication_error" in body):
        return "authentication"
    if status == 402:
        return "billing"
    if status == 403:
        return "firewall"
    if status == 422 or (status == 400 and b"api_usage_error" not in body):
        return "invalid_request"
    return "configuration"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The pause that the server asks for, in seconds."""
    readers: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for read in readers:
        with suppress(KeyError, ValueError):
            return max(0.0, read())
    return None
