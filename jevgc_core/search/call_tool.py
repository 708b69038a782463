"""The `call_tool` tool. It runs a tool that is described in the prompt, so that the declared list need not change."""

import json
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from typing import Any

from jevgc_core.messages import NamedCall
from jevgc_core.search.find_tools import FIND_TOOLS

CALL_TOOL = "call_tool"
CALL_TOOL_SPEC: dict[str, Any] = {
    "name": CALL_TOOL,
    "description": "Run a tool whose schema is given in the conversation, and not in your list of tools.",
    "parameters": {
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "The tool's exact name."},
            "arguments": {"type": "object", "additionalProperties": True, "description": "As its schema asks."},
        },
        "required": ["name", "arguments"],
    },
}


def describe_tools(schemas: Iterable[Mapping[str, Any]]) -> str:
    """Give each schema as one line of JSON, so that no description can pass for anything else."""
    lines = [json.dumps(schema, ensure_ascii=False, separators=(",", ":"), default=str) for schema in schemas]
    return "\n".join([f"[More tools, which you can run with {CALL_TOOL} if you need them:]", *lines])


def wrapped(call: NamedCall, hidden: Container[str]) -> NamedCall:
    """Give a call of a tool that is not declared as a call of `call_tool`."""
    return NamedCall(CALL_TOOL, {"name": call.name, "arguments": call.arguments}) if call.name in hidden else call


def unwrapped(call: NamedCall, offered: Container[str]) -> NamedCall:
    """Give the call that a call of `call_tool` stands for. One that names no tool on offer stays as it is."""
    if call.name != CALL_TOOL or not isinstance(call.arguments, Mapping):
        return call
    name, arguments = call.arguments.get("name"), _as_object(call.arguments.get("arguments"))
    is_known = isinstance(name, str) and name in offered and name != CALL_TOOL
    return NamedCall(str(name), arguments) if is_known and arguments is not None else call


def explain_failure(given: Mapping[str, Any]) -> str:
    """Answer a call that `unwrapped` has left as it is."""
    if _as_object(given.get("arguments")) is None:
        return "Nothing was run: `arguments` must be an object."
    return f"Nothing was run: there is no tool named {str(given.get('name'))[:80]!r}. Search with {FIND_TOOLS}."


def _as_object(arguments: object) -> dict[str, Any] | None:
    """Some models write the object as JSON text."""
    if isinstance(arguments, str) and arguments:
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    arguments = arguments or {}
    return arguments if isinstance(arguments, dict) else None
