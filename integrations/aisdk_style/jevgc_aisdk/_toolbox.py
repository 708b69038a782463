"""The caller's tools beside ours: schemas for the core, and objects in the caller's own shape for the model."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jevgc import InputError
from jevgc.adapters import label_of, read_items, schema_of

Schema = Mapping[str, Any]


class Toolbox:
    """`tools` is a list, or a dict by name as in the AI SDK. A tool of the caller's replaces ours of that name."""

    def __init__(self, tools: Iterable[Any] | Mapping[str, Any], extras: Sequence[Schema]) -> None:
        if isinstance(tools, str | bytes) or not isinstance(tools, Iterable):
            raise InputError(f"tools must be a list, a dict by name or a JevSearch, not {type(tools).__name__}")
        self._keyed = isinstance(tools, Mapping)
        pairs = tools.items() if isinstance(tools, Mapping) else ((None, tool) for tool in tools)
        entries = [(_schema(tool, name), tool) for name, tool in pairs]
        named = [(schema, tool) for schema, tool in entries if label_of(schema)[0] or "type" not in schema]
        taken = {item.name for item in read_items(schema for schema, _ in named)}
        example = next((tool for schema, tool in named if label_of(schema)[1]), None)
        extras = [extra for extra in extras if extra["name"] not in taken]
        entries += [(extra, _shaped_like(example, extra, self._keyed)) for extra in extras]

        self.ours = frozenset(extra["name"] for extra in extras)
        self._names = taken | self.ours
        self.schemas = [schema for schema, _ in entries]
        self._objects = {id(schema): tool for schema, tool in entries}

    def known(self, names: Iterable[str], argument: str) -> list[str]:
        names = [names] if isinstance(names, str) else list(names)
        if unknown := [name for name in names if name not in self._names]:
            raise InputError(f"{argument}: there is no tool named {unknown[0]!r}")
        return names

    def names(self, schemas: Sequence[Schema]) -> list[str]:
        return [name for schema in schemas if (name := label_of(schema)[0])]

    def objects(self, schemas: Sequence[Schema]) -> Any:
        if self._keyed:
            return {schema["name"]: self._objects[id(schema)] for schema in schemas}
        return [self._objects[id(schema)] for schema in schemas]


def _is_vercel(tool: Any) -> bool:
    return type(tool).__module__.partition(".")[0] == "ai"


def _schema(tool: Any, name: str | None) -> Schema:
    if isinstance(tool, Mapping):
        schema = dict(tool)
    elif _is_vercel(tool):
        tool = getattr(tool, "tool", tool)
        schema = {"name": tool.name, **(dict(tool.spec) if tool.spec else {"type": tool.kind})}
    else:
        schema = schema_of(tool)
    return schema if name is None else {**schema, "name": name}


def _shaped_like(example: Any, spec: Schema, keyed: bool) -> Any:
    """Where the caller's tools show no shape, that of OpenAI's chat API, which most libraries take."""
    name, description, parameters = spec["name"], spec["description"], spec["parameters"]
    if _is_vercel(example):
        from ai.types.tools import Tool, ToolSpec

        return Tool(kind="function", name=name, spec=ToolSpec(description=description, params=parameters))
    if not isinstance(example, Mapping) or "function" in example:
        return {"type": "function", "function": dict(spec)}
    if "toolSpec" in example:
        return {"toolSpec": _shaped_like(example["toolSpec"], spec, keyed)}
    key = next((key for key in ("input_schema", "inputSchema", "params") if key in example), "parameters")
    wrapped = isinstance(example.get(key), Mapping) and set(example[key]) == {"json"}
    return {
        **({"type": "function"} if example.get("type") == "function" else {}),
        **({} if keyed else {"name": name}),
        "description": description,
        key: {"json": parameters} if wrapped else parameters,
    }
