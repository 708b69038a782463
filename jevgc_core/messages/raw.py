"""Look into raw messages and change copies of them, whether they are dicts or an SDK's objects."""

import json
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from hashlib import sha256
from typing import Any

from jevgc_core.messages.refs import encode

Fields = Mapping[str, Any]
Path = tuple[str | int, ...]
"""The keys and indexes that lead from a message to a value in it."""

REMOVED: Any = object()
"""Given to `updated` in place of a new value, it takes the value out."""

_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
_MOST_NAMED_KEYS = 12
_LONGEST_NAME = 30
_UNTYPED_KEYS = ("text", "toolUse", "toolResult", "reasoningContent", "json", "cachePoint", "image", "document")


def _jsonable(value: Any) -> Any:
    if isinstance(value, (bytes, bytearray)):
        return sha256(value).hexdigest()
    return value.model_dump(exclude_unset=True) if hasattr(value, "model_dump") else str(value)


to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=_jsonable).encode


def has_fields(value: Any) -> bool:
    return isinstance(value, (dict, Mapping)) or hasattr(value, "model_dump")


def fields_of(value: Any) -> Fields:
    if isinstance(value, (dict, Mapping)):
        return value
    if hasattr(value, "model_dump"):
        return dict(value)
    raise TypeError(f"expected a dict, found {type(value).__name__}")


def given_fields(value: Any) -> Fields:
    """Give a dict as it is, and an SDK's object as the dict that it was made from."""
    return value if isinstance(value, (dict, Mapping)) else value.model_dump(exclude_unset=True)


def shape_of(value: Any) -> str:
    """Describe a message for an error, without its content."""
    if not has_fields(value):
        return f"expected a dict, found {type(value).__name__}"
    fields = fields_of(value)
    keys = [str(key)[:_LONGEST_NAME] for key in fields][:_MOST_NAMED_KEYS]
    role, kind = (repr(fields.get(key))[:_LONGEST_NAME] for key in ("role", "type"))
    return f"a {type(value).__name__} with the role {role}, the type {kind} and the keys {keys}"


def dig(value: Any, *keys: str) -> Any:
    """Follow keys or attributes inwards, and give None if one is missing."""
    for key in keys:
        if value is None:
            break
        value = value.get(key) if isinstance(value, (dict, Mapping)) else getattr(value, key, None)
    return value


def first(fields: Fields, *keys: str) -> Any:
    """Give the value of the first key that has one."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def blocks_of(content: Any) -> Sequence[Any]:
    if isinstance(content, (list, tuple)):
        return content
    return () if content is None else (content,)


def type_of(block: Any) -> str:
    """Give a block's `type`. Bedrock's blocks have none, and go by their key."""
    if isinstance(block, str):
        return "text"
    fields = fields_of(block)
    if isinstance(name := fields.get("type"), str):
        return name
    for key in _UNTYPED_KEYS:
        if key in fields:
            return key
    return str(next(iter(fields))) if len(fields) == 1 else ""


def unmarked(block: Any) -> dict[str, Any]:
    """Give a block as a dict without its cache marker, which moves from call to call."""
    return {key: value for key, value in given_fields(block).items() if key != "cache_control"}


def fingerprint(block: Any) -> str:
    """Hash a block. Stored refs and views depend on this, so it must not change."""
    return sha256(encode(to_json(unmarked(block)))).hexdigest()[:16]


def replaced(value: Any, changes: Fields) -> Any:
    """Give a shallow copy with some fields changed."""
    if isinstance(value, (dict, Mapping)):
        return {**value, **changes}
    if hasattr(value, "model_copy"):
        return value.model_copy(update=changes)
    changed = copy(value)
    vars(changed).update(changes)
    return changed


def updated(value: Any, path: Path, change: Callable[[Any], Any]) -> Any:
    """Give a copy in which `change` has been applied to what lies at `path`. All else is shared."""
    if not path:
        return change(value)
    key = path[0]
    if isinstance(key, int):
        new = updated(value[key], path[1:], change)
        middle = [] if new is REMOVED else [new]
        return [*value[:key], *middle, *value[key + 1 :]]
    new = updated(dig(value, key), path[1:], change)
    if new is not REMOVED:
        return replaced(value, {key: new})
    if isinstance(value, Mapping):
        return {name: item for name, item in value.items() if name != key}
    return replaced(value, {key: None})


def snapshot(value: Any) -> Any:
    """Give a copy that shares strings, so that it is small, and comparing it with its source is quick."""
    if isinstance(value, dict):
        return {key: item if type(item) in _SCALARS else snapshot(item) for key, item in value.items()}
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    if type(value) is tuple:
        return tuple(map(snapshot, value))
    return value.model_copy(deep=True) if hasattr(value, "model_copy") else value
