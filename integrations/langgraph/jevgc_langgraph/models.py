"""What the collector needs to know of a LangChain model, its tools and its answers."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import SystemMessage
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from jevgc.adapters import (
    MarkerKind,
    Marking,
    ModelCall,
    Prepared,
    Recent,
    class_names,
    marker_lifetimes_in,
    seconds_of,
)
from jevgc_langgraph.codec import CODEC

_REMEMBERED_SCHEMAS = 20_000
_OPTIONS = ("thinking", "cache_control", "prompt_cache_options", "prompt_cache_retention")


class Schemas:
    """Tools as JSON data. Converting one takes milliseconds, so each is converted once."""

    def __init__(self) -> None:
        # Each entry holds the object whose id is in its key, so that the id is not reused.
        self._known: Recent[tuple[Any, list[Any]]] = Recent(_REMEMBERED_SCHEMAS)
        self._last: tuple[list[int], list[Any], list[Any]] = ([], [], [])

    def of_tools(self, tools: Sequence[Any]) -> list[Any]:
        identities, last = list(map(id, tools)), self._last
        if identities != last[0]:
            self._last = last = (identities, list(tools), [schema for tool in tools for schema in self._of_tool(tool)])
        return last[2]

    def _of_tool(self, tool: Any) -> list[Any]:
        if not isinstance(tool, BaseTool):
            return [tool if isinstance(tool, Mapping) else convert_to_openai_tool(tool)]
        # Not by the tool's own identity: prompt caching copies the last tool on every call, to mark it.
        key = (tool.name, tool.description, type(tool), id(tool.args_schema))
        return (self._known.get(key) or self._known.put(key, (tool.args_schema, [convert_to_openai_tool(tool)])))[1]

    def of_output(self, response_format: Any) -> list[Any]:
        schema = getattr(response_format, "schema", response_format)
        schema = response_format if isinstance(response_format, type) else schema
        if known := self._known.get(id(schema)):
            return known[1]
        return self._known.put(id(schema), (schema, [s.json_schema for s in ToolStrategy(schema).schema_specs]))[1]


def model_call(
    messages: Sequence[Any], thread: str | None, model: Any, settings: Mapping[str, Any], tools: Sequence[Any]
) -> ModelCall:
    """Start a call with what the model says of itself."""
    while isinstance(model, RunnableBinding):
        model, settings = model.bound, {**model.kwargs, **settings}
    fields = getattr(model, "__dict__", {})
    places = (settings, fields, fields.get("additional_model_request_fields"), fields.get("model_kwargs"))
    options = {key: place[key] for place in reversed(places) if place for key in _OPTIONS if place.get(key)}
    name = settings.get("model") or fields.get("model") or fields.get("model_name") or fields.get("model_id")
    profile, thinking = fields.get("profile") or {}, options.get("thinking")
    call = ModelCall(
        messages,
        thread,
        tools=tools,
        model=name if isinstance(name, str) else None,
        window=profile.get("max_input_tokens"),
        keep_thinking=isinstance(thinking, dict) and thinking.get("type") == "enabled",
        codec=CODEC,
        keeps_originals=True,
    )
    if call.model:
        classes = class_names(model)
        _describe_cache(call, classes, profile, options)
        if profile.get("mid_conversation_tools"):
            call.tools_message = next((make for client, make in _TOOLS_MESSAGES.items() if client in classes), None)
    return call


def _describe_cache(call: ModelCall, classes: set[str], profile: Mapping[str, Any], options: Mapping[str, Any]) -> None:
    policy = profile.get("cache")
    explicit, implicit = (_section(policy, name) for name in ("explicit", "implicit"))
    call.cache_minimum = explicit.get("min_tokens") or implicit.get("min_tokens")
    asked = options.get("prompt_cache_options", {}).get("ttl") or options.get("prompt_cache_retention")
    call.cache_seconds = seconds_of(asked) or min(filter(None, map(seconds_of, explicit.get("ttl", ()))), default=None)

    lifetimes = marker_lifetimes_in([*(getattr(tool, "extras", None) for tool in call.tools), dict(options)])
    if policy is False:
        call.marking = None
    elif "ChatAnthropic" in classes:
        call.marking = Marking(slots=2, other_lifetimes=lifetimes, claude_kind="cache_control", by_field=True)
    else:
        kind: MarkerKind = "cachePoint" if "ChatBedrockConverse" in classes else "cache_control"
        call.marking = Marking(other_lifetimes=lifetimes, claude_kind=kind)


def _section(policy: object, name: str) -> Mapping[str, Any]:
    section = policy.get(name) if isinstance(policy, Mapping) else None
    return section if isinstance(section, Mapping) else {}


def _claude_tools_message(schemas: Sequence[Mapping[str, Any]]) -> SystemMessage:
    tools = [{"name": s["name"], "description": s["description"], "input_schema": s["parameters"]} for s in schemas]
    definitions = [{"type": "tool_definition", "definition": tool} for tool in tools]
    return SystemMessage([{"type": "tool_addition", "tool": definition} for definition in definitions])


def _openai_tools_message(schemas: Sequence[Mapping[str, Any]]) -> SystemMessage:
    tools = [{"type": "function", **schema} for schema in schemas]
    return SystemMessage([{"type": "additional_tools", "role": "developer", "tools": tools}])


_TOOLS_MESSAGES = {"ChatAnthropic": _claude_tools_message, "BaseChatOpenAI": _openai_tools_message}


def marker_settings(prepared: Prepared) -> dict[str, Any]:
    """Give the settings by which the model marks the end of the prompt."""
    marker = prepared.view.end_marker
    return {marker.kind: marker.value} if marker else {}


def summarizer_of(model: Any) -> Any:
    """Make a chat model a summarizer. It gets no callbacks, so nothing of it reaches the user's stream."""
    if not isinstance(model, Runnable):
        return model

    def summarize(prompt: str) -> str:
        reply = model.invoke(prompt, {"callbacks": [], "tags": ["nostream"]})
        return str(getattr(reply, "text", reply))

    return summarize


def forced_tools(choice: Any) -> list[str]:
    """Every name in a `tool_choice`, whichever provider's shape it has."""
    if isinstance(choice, str):
        return [choice]
    parts = choice.values() if isinstance(choice, Mapping) else choice if isinstance(choice, list) else ()
    return [name for part in parts for name in forced_tools(part)]
