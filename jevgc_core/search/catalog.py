"""Read tools and skills, however their framework spells them."""

import inspect
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jevgc_core.errors import InputError

MAX_ITEMS = 20_000
MAX_CATALOG_BYTES = 64 * 2**20
_MAX_SCHEMA_NODES = 300  # also ends the walk of a schema that contains itself
_WRAPPERS = ("function", "custom", "toolSpec", "tool_spec")
_SCHEMA_KEYS = ("tool_call_schema", "parameters", "params", "input_schema", "inputSchema")


@dataclass(frozen=True)
class CatalogItem:
    """A tool or a skill."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    """Its JSON Schema; empty if it has none."""
    original: Any = field(compare=False, repr=False)
    """The caller's own object."""


def read_items(specs: Iterable[Any]) -> tuple[CatalogItem, ...]:
    if isinstance(specs, str | bytes | Mapping) or not isinstance(specs, Iterable):
        raise InputError(f"a catalog must be a list of tools or skills, not {type(specs).__name__}")
    items: dict[str, CatalogItem] = {}
    for number, spec in enumerate(specs, 1):
        if number > MAX_ITEMS:
            raise InputError(f"a catalog may hold at most {MAX_ITEMS:,} items")
        name, description = label_of(spec)
        if not name:
            raise InputError(f"catalog item {number} ({type(spec).__name__}) has no name")
        if name in items:
            raise InputError(f"catalog item {number} repeats the name {name!r}")
        items[name] = CatalogItem(
            name, description, _schema(spec, name), spec.original if isinstance(spec, CatalogItem) else spec
        )
    return tuple(items.values())


def schema_of(tool: Any) -> dict[str, Any]:
    """A function or a framework's tool object as JSON data."""
    (item,) = read_items([tool])
    return {"name": item.name, "description": item.description, "parameters": item.parameters}


def label_of(spec: Any) -> tuple[str, str]:
    """The name and description, which are cheap to read. Either is empty if it is missing."""
    if inspect.isroutine(spec):
        return spec.__name__, inspect.getdoc(spec) or ""
    spec = _unwrap(spec)
    name, description = _get(spec, "name"), _get(spec, "description")
    return name if isinstance(name, str) and name.strip() else "", description if isinstance(description, str) else ""


def load_catalog(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """The items of a file that holds a JSON array, or an MCP `tools/list` result."""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_CATALOG_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    return parse_catalog(content, str(path))


def parse_catalog(content: str | bytes, source: str) -> list[dict[str, Any]]:
    """`source` names it in errors."""
    try:
        if len(content) > MAX_CATALOG_BYTES:
            raise InputError(f"it is larger than {MAX_CATALOG_BYTES // 2**20} MiB")
        data = json.loads(content)
        specs = data.get("tools") if isinstance(data, dict) else data
        if not isinstance(specs, list):
            raise InputError('it must hold a JSON array, like [{"name": "...", "description": "..."}]')
        read_items(specs)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not JSON in UTF-8 or UTF-16: {error}") from error
    return specs


def parameter_texts(item: CatalogItem) -> tuple[list[str], list[str]]:
    """A "name: description" for each parameter, nested ones too, and the values that enums allow."""
    labels: list[str] = []
    values: list[str] = []
    nodes: list[tuple[Any, Any]] = [("", item.parameters)]
    for name, node in nodes:
        schema = node if isinstance(node, Mapping) else {"description": node}
        if name:
            description = schema.get("description")
            labels.append(f"{name}: {description}" if isinstance(description, str) else str(name))
        values += [value for value in _members(schema.get("enum")) if isinstance(value, str)]
        for key in ("properties", "$defs", "definitions"):
            nodes += schema[key].items() if isinstance(schema.get(key), Mapping) else ()
        for key in ("items", "anyOf", "oneOf", "allOf"):
            nodes += [("", part) for part in _members(schema.get(key))]
        del nodes[_MAX_SCHEMA_NODES:]
    return labels, values


def _members(value: Any) -> Iterable[Any]:
    return value if isinstance(value, list | tuple) else [value] if value else ()


def _get(spec: Any, key: str) -> Any:
    return spec.get(key) if isinstance(spec, (dict, Mapping)) else getattr(spec, key, None)


def _unwrap(spec: Any) -> Any:
    return next((inner for key in _WRAPPERS if (inner := _get(spec, key)) and isinstance(inner, Mapping)), spec)


def _schema(spec: Any, name: str) -> Mapping[str, Any]:
    if inspect.isroutine(spec):
        return {"type": "object", "properties": {key: {} for key in inspect.signature(spec).parameters}}
    spec = _unwrap(spec)
    schema: Any = next((found for key in _SCHEMA_KEYS if (found := _get(spec, key))), {})
    if hasattr(schema, "model_json_schema"):
        schema = schema.model_json_schema()
    if isinstance(schema, list | tuple):
        schema = {str(label_of(entry)[0] or entry): label_of(entry)[1] for entry in schema}
    if not isinstance(schema, Mapping):
        raise InputError(f"the parameters of {name!r} must be a JSON Schema or a list of names")
    schema = schema["json"] if set(schema) == {"json"} and isinstance(schema["json"], Mapping) else schema
    if (
        not schema
        or schema.get("type") == "object"
        or any(key in ("properties", "anyOf", "oneOf", "allOf") or str(key).startswith("$") for key in schema)
    ):
        return dict(schema)
    # The short form: {"city": "The city's name"}.
    properties = {
        key: value if isinstance(value, Mapping) else {"description": str(value)} for key, value in schema.items()
    }
    return {"type": "object", "properties": properties}
