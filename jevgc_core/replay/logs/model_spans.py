"""The span of a model call, in each convention that instrumentations follow."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jevgc_core.billing import Usage
from jevgc_core.messages.raw import blocks_of, dig, first
from jevgc_core.replay.logs.bodies import PROMPT_KEYS, request_of
from jevgc_core.replay.logs.fields import opened, pick, usage_in
from jevgc_core.replay.logs.kind import LoggedRequest
from jevgc_core.replay.logs.langfuse import langfuse_usage

Attributes = dict[str, Any]

_MODELS = (
    *("gen_ai.response.model", "gen_ai.request.model", "llm.model_name"),
    *("ai.model.id", "langfuse.observation.model.name"),
)
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_CACHE_READS = (
    *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
    *("gen_ai.usage.details.cache_read_tokens", "llm.token_count.prompt_details.cache_read"),
    "ai.usage.cachedInputTokens",
)
_CACHE_WRITES = (
    *("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_creation_input_tokens"),
    *("gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_write_input_tokens"),
    *("gen_ai.usage.details.cache_write_tokens", "llm.token_count.prompt_details.cache_write"),
)
_BODIES = {
    "langfuse.observation.input": "langfuse.observation.output",
    "gcp.vertex.agent.llm_request": "gcp.vertex.agent.llm_response",
    "gen_ai.prompt": "gen_ai.completion",
}
"""The attributes that hold a whole request, each with that of its response."""


class LoggedSpan(NamedTuple):
    attributes: Attributes
    events: list[Attributes]
    """The attributes of each event, with its name as `event.name`."""
    at: float | None


def is_model_call(attributes: Attributes) -> bool:
    if kind := first(attributes, "openinference.span.kind", "langfuse.observation.type"):
        return kind in ("LLM", "generation")
    if operation := first(attributes, "gen_ai.operation.name", "llm.request.type"):
        return operation in ("chat", "text_completion", "completion", "generate_content")
    return (
        first(attributes, "ai.prompt.messages", "gen_ai.prompt.0.role", "gen_ai.input.messages", *_BODIES) is not None
    )


def request_in(span: LoggedSpan) -> LoggedRequest | None:
    """Read a model call, or give None if its prompt was not captured."""
    attributes = dict(span.attributes)
    for event in span.events:  # the attributes that hold content may be on events
        attributes.update((key, value) for key, value in event.items() if key.startswith("gen_ai."))
    span = span._replace(attributes=attributes)
    request = next(filter(None, (read(span) for read in _CONVENTIONS)), None)
    if request:
        request.model = str(first(attributes, *_MODELS) or "") or request.model
        request.usage = _usage(attributes) or request.usage
        request.at = span.at
    return request


def _usage(attributes: Attributes) -> Usage | None:
    names = {"input_tokens": _INPUT_TOKENS, "cache_read_tokens": _CACHE_READS, "cache_write_tokens": _CACHE_WRITES}
    counts = {name: int(first(attributes, *keys) or 0) for name, keys in names.items()}
    return usage_in(counts) or langfuse_usage(attributes.get("langfuse.observation.usage_details"))


def _from_messages(span: LoggedSpan) -> LoggedRequest | None:
    """Read the current GenAI conventions."""
    attributes = span.attributes
    if not (messages := attributes.get("gen_ai.input.messages")):
        return None
    return request_of(messages, attributes.get("gen_ai.output.messages"), _parameters(attributes))


def _from_events(span: LoggedSpan) -> LoggedRequest | None:
    """Read the GenAI conventions that had an event for each message."""
    prompt, reply = [], None
    for event in span.events or blocks_of(opened(span.attributes.get("events"))):
        match str(event.get("event.name")).split("."):
            case ["gen_ai", "choice"]:
                reply = opened(event.get("message"))
            case ["gen_ai", role, "message"]:
                prompt.append({"role": role, **event})
    return request_of(prompt, reply, _parameters(span.attributes)) if prompt else None


def _parameters(attributes: Attributes) -> dict[str, Any]:
    tools = attributes.get("gen_ai.tool.definitions") or _listed(attributes, "llm.request.functions")
    return {"system": attributes.get("gen_ai.system_instructions"), "tools": tools}


def _from_numbered(span: LoggedSpan) -> LoggedRequest | None:
    """Read OpenLLMetry's attributes, such as `gen_ai.prompt.2.tool_calls.0.name`."""
    if not (prompt := _listed(span.attributes, "gen_ai.prompt")):
        return None
    return request_of(prompt, _listed(span.attributes, "gen_ai.completion"), _parameters(span.attributes))


def _from_openinference(span: LoggedSpan) -> LoggedRequest | None:
    """The whole request goes before the numbered messages, since an SDK keeps only so many attributes."""
    attributes = span.attributes
    reply = list(map(_openinference_message, _listed(attributes, "llm.output_messages")))
    parameters = {"tools": [dig(tool, "tool", "json_schema") for tool in _listed(attributes, "llm.tools")]}
    body = opened(attributes.get("input.value"))
    match pick(body, *PROMPT_KEYS):
        case [dict(), *_] | [[dict(), *_]]:
            return request_of(body, reply or attributes.get("output.value"), parameters)
    prompt = list(map(_openinference_message, _listed(attributes, "llm.input_messages")))
    return request_of(prompt, reply, parameters) if prompt else None


def _openinference_message(entry: Attributes) -> Attributes:
    message = entry["message"]
    texts = [dig(content, "message_content", "text") for content in blocks_of(message.get("contents"))]
    return {
        **message,
        "content": message.get("content") or "\n".join(filter(None, texts)),
        "tool_calls": [call["tool_call"] for call in blocks_of(message.get("tool_calls"))],
    }


def _from_ai_sdk(span: LoggedSpan) -> LoggedRequest | None:
    attributes = span.attributes
    if not (messages := attributes.get("ai.prompt.messages")):
        return None
    blocks = [{"type": "text", "text": attributes.get("ai.response.text") or ""}]
    blocks += [{**call, "type": "tool-call"} for call in blocks_of(opened(attributes.get("ai.response.toolCalls")))]
    return request_of(messages, {"role": "assistant", "content": blocks}, {"tools": attributes.get("ai.prompt.tools")})


def _from_bodies(span: LoggedSpan) -> LoggedRequest | None:
    for request_key, response_key in _BODIES.items():
        if body := opened(span.attributes.get(request_key)):
            return request_of(body, span.attributes.get(response_key))
    return None


_CONVENTIONS: list[Callable[[LoggedSpan], LoggedRequest | None]] = [
    _from_messages,
    _from_events,
    _from_numbered,
    _from_openinference,
    _from_ai_sdk,
    _from_bodies,
]


def _listed(attributes: Attributes, prefix: str) -> list[Any]:
    """Give the list that is spelt out in attributes such as `prefix.0.role`."""
    tree: dict[str, Any] = {}
    for key, value in attributes.items():
        if key.startswith(f"{prefix}."):
            *path, last = key.removeprefix(f"{prefix}.").split(".")
            branch = tree
            for name in path:
                branch = branch.setdefault(name, {})
            branch[last] = value
    return list(_with_lists({key: value for key, value in tree.items() if key.isdecimal()}))


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(map(str.isdecimal, tree)):
        return [_with_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _with_lists(value) for key, value in tree.items()}
