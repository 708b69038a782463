"""Read the system prompt and the tools in the shapes that callers give them."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jevgc_core.errors import InputError
from jevgc_core.messages import PLAIN
from jevgc_core.messages.raw import given_fields, has_fields
from jevgc_core.search.catalog import schema_of


def system_text(system: str | Sequence[Any] | None) -> str:
    """Read a system prompt that is given as text or as blocks."""
    if isinstance(system, str):
        return system
    return PLAIN.read({"role": "system", "content": system}).text if system else ""


def schemas_of(tools: Sequence[Any] | Mapping[str, Any] | None) -> list[Any]:
    if isinstance(tools, Mapping):
        return [_named(key, _as_data(tool)) for key, tool in tools.items()]
    if tools and not isinstance(tools, Iterable):
        raise InputError(f"tools must be a list, or a dict by name, not {type(tools).__name__}")
    return list(map(_as_data, tools or ()))


def _named(name: str, tool: Any) -> dict[str, Any]:
    if not has_fields(tool):
        kind = type(tool).__name__
        raise InputError(f"tool {name!r} must be a schema, a function, or a LangChain or Strands tool, not {kind}")
    return {"name": name, **given_fields(tool)}


def _as_data(tool: Any) -> Any:
    """A function, or a LangChain or Strands tool, counts as the schema that it is sent as."""
    if isinstance(tool, dict):
        return tool
    runs = inspect.isroutine(tool) or hasattr(tool, "tool_spec") or hasattr(tool, "tool_call_schema")
    return schema_of(tool) if runs else tool
