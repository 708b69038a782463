"""Prompt-cache markers. A provider takes only four, so one that the caller has removed must not come back."""

from collections.abc import Iterator
from typing import Any

_KEYS = ("cache_control", "providerOptions")


def with_markers_of(shown: Any, original: Any) -> Any:
    """The content `original`, marked if the content `shown` is."""
    marker = next(_markers(shown), None)
    if bool(marker) == any(_markers(original)):
        return original
    if marker is None:
        return _unmarked(original)
    blocks = [{"type": "text", "text": original}] if isinstance(original, str) else original
    return [*blocks, marker] if "cachePoint" in marker else [*blocks[:-1], {**blocks[-1], **marker}]


def _own(block: Any) -> dict[str, Any]:
    """AI SDK keeps its marker among other options, such as a signature."""
    keys = (*_KEYS, "cachePoint") if isinstance(block, dict) else ()
    return {key: block[key] for key in keys if block.get(key) and (key != _KEYS[1] or "'cache" in str(block[key]))}


def _markers(content: Any) -> Iterator[dict[str, Any]]:
    for block in content if isinstance(content, list) else ():
        if marker := _own(block):
            yield marker
        elif isinstance(block, dict):
            yield from _markers(block.get("content"))


def _unmarked(content: Any) -> Any:
    if isinstance(content, list):
        return [_unmarked(block) for block in content if "cachePoint" not in _own(block)]
    if isinstance(content, dict):
        marker = _own(content)
        return {
            key: _unmarked(item) if key == "content" else item for key, item in content.items() if key not in marker
        }
    return content
