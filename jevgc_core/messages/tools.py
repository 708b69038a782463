"""What a request's list of tools offers the model, and what of it takes room."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jevgc_core.messages.raw import dig, replaced, to_json

_WRAPPER_KEYS = ("function", "custom", "toolSpec", "tool_spec")
_GROUP_KEYS = ("functionDeclarations", "function_declarations", "tools")  # Gemini's tool, and OpenAI's namespace


class OfferedTools(NamedTuple):
    names: frozenset[str]
    """The tools that the model sees from the start."""
    text: str
    """Their schemas as JSON. It is empty if there are none."""
    deferred: Mapping[str, Any]
    """The schemas of the other tools, by name. One takes room only once a result has loaded it."""


def offered_tools(schemas: Iterable[Any]) -> OfferedTools:
    """Read tool schemas in any provider's shape."""
    names: set[str] = set()
    deferred: dict[str, Any] = {}
    visible = _visible(schemas, names, deferred)
    return OfferedTools(frozenset(names), to_json(visible) if visible else "", deferred)


def _visible(schemas: Iterable[Any], names: set[str], deferred: dict[str, Any]) -> list[Any]:
    """Give the schemas that are not deferred, and note each tool in `names` or in `deferred`."""
    visible = []
    for schema in schemas:
        tool = next((inner for key in _WRAPPER_KEYS if isinstance(inner := dig(schema, key), Mapping)), schema)
        name = dig(tool, "name") or dig(tool, "__name__")
        group = next((key for key in _GROUP_KEYS if isinstance(dig(schema, key), (list, tuple))), None)
        if _is_deferred(schema) or _is_deferred(tool):
            deferred[str(name or dig(tool, "server_label"))] = schema
        elif group:
            visible.append(replaced(schema, {group: _visible(dig(schema, group), names, deferred)}))
        else:
            visible.append(schema)
            if isinstance(name, str):
                names.add(name)
    return visible


def _is_deferred(tool: Any) -> bool:
    """Read the flag as the providers, LangChain or the AI SDK spell it."""
    options = [dig(tool, "providerOptions", provider, "deferLoading") for provider in ("anthropic", "openai")]
    return any([dig(tool, "defer_loading"), dig(tool, "extras", "defer_loading"), *options])
