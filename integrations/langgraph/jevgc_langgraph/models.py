"""What the collector needs to know of a LangChain model, its tools and its answers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from jevgc_core.recent import Recent
from jevgc_core.retry import count_usage
from jevgc_core.stats import Tally

_REMEMBERED_SCHEMAS = 20_000
_CACHE_WRITES = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")


class Schemas:
    """Tools as JSON data. Converting one takes milliseconds, so each is converted once."""

    def __init__(self) -> None:
        # Each entry holds the object whose id is in its key, so that the id is not reused.
        self._known: Recent[tuple[Any, list[Any]]] = Recent(_REMEMBERED_SCHEMAS)
        self._last: tuple[list[int], list[Any], list[Any]] = ([], [], [])

    def of(self, tools: Sequence[Any], response_format: Any = None) -> list[Any]:
        sources = [*tools, response_format] if response_format else list(tools)
        identities, last = list(map(id, sources)), self._last
        if identities != last[0]:
            schemas = [schema for tool in tools for schema in self._of_tool(tool)]
            schemas += self._of_output(response_format) if response_format else ()
            self._last = last = (identities, sources, schemas)
        return last[2]

    def _of_tool(self, tool: Any) -> list[Any]:
        if not isinstance(tool, BaseTool):
            return [tool if isinstance(tool, Mapping) else convert_to_openai_tool(tool)]
        # Not by the tool's own identity: prompt caching copies the last tool on every call, to mark it.
        key = (tool.name, tool.description, type(tool), id(tool.args_schema))
        return (self._known.get(key) or self._known.put(key, (tool.args_schema, [convert_to_openai_tool(tool)])))[1]

    def _of_output(self, response_format: Any) -> list[Any]:
        schema = getattr(response_format, "schema", response_format)
        schema = response_format if isinstance(response_format, type) else schema
        if known := self._known.get(id(schema)):
            return known[1]
        return self._known.put(id(schema), (schema, [s.json_schema for s in ToolStrategy(schema).schema_specs]))[1]


def traits(model: Any, settings: Mapping[str, Any]) -> tuple[int | None, bool]:
    """The model's window, and whether it is Claude with a manual thinking budget, which needs its thinking kept."""
    while isinstance(model, RunnableBinding):
        model, settings = model.bound, {**model.kwargs, **settings}
    fields = getattr(model, "__dict__", {})
    places = (settings, fields, fields.get("additional_model_request_fields"), fields.get("model_kwargs"))
    thinking = next((place["thinking"] for place in places if place and place.get("thinking")), None)
    manual = isinstance(thinking, dict) and thinking.get("type") == "enabled"
    return (fields.get("profile") or {}).get("max_input_tokens"), manual


def forced_tools(choice: Any) -> list[str]:
    """Every name in a `tool_choice`, whichever provider's shape it has."""
    if isinstance(choice, str):
        return [choice]
    parts = choice.values() if isinstance(choice, Mapping) else choice if isinstance(choice, list) else ()
    return [name for part in parts for name in forced_tools(part)]


def count_billed(tally: Tally, replies: Iterable[BaseMessage]) -> None:
    for reply in replies:
        if isinstance(reply, AIMessage) and (usage := reply.usage_metadata):
            details: Mapping[str, Any] = usage.get("input_token_details") or {}
            # OpenAI puts the service tier before each name. Anthropic splits writes by lifetime.
            read = sum(tokens or 0 for name, tokens in details.items() if name.endswith("cache_read"))
            written = sum(tokens or 0 for name, tokens in details.items() if name.endswith(_CACHE_WRITES))
            count_usage(tally, usage["input_tokens"], read, written)
