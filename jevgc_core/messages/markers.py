"""Prompt-cache markers. A provider takes only a few, so one that the caller has removed must not come back."""

from collections.abc import Iterator
from typing import Any

from jevgc_core.messages.raw import replaced

_MARKER_KEYS = ("cache_control", "prompt_cache_breakpoint", "cachePoint")


def with_markers_of(shown: Any, original: Any, text_type: str = "text") -> Any:
    """Give the content `original`, marked if the content `shown` is."""
    marker = next(_markers(shown), None)
    if bool(marker) == any(_markers(original)):
        return original
    if marker is None:
        return _without_markers(original)
    blocks = [original] if isinstance(original, str) else original
    blocks = [{"type": text_type, "text": block} if isinstance(block, str) else block for block in blocks]
    if "cachePoint" in marker:
        return [*blocks, marker]
    return [*blocks[:-1], replaced(blocks[-1], marker)] if blocks else original


def marker_of(block: Any) -> dict[str, Any]:
    """Give the fields that mark this block itself."""
    if not isinstance(block, dict):
        return {}
    marker = {key: block[key] for key in _MARKER_KEYS if block.get(key)}
    # The AI SDK keeps its marker among other options, such as a signature.
    if "'cache" in str(block.get("providerOptions")):
        marker["providerOptions"] = block["providerOptions"]
    return marker


def _markers(content: Any) -> Iterator[dict[str, Any]]:
    for block in content if isinstance(content, list) else ():
        if marker := marker_of(block):
            yield marker
        elif isinstance(block, dict):
            yield from _markers(block.get("content"))


def _without_markers(content: Any) -> Any:
    if isinstance(content, list):
        return [_without_markers(block) for block in content if "cachePoint" not in marker_of(block)]
    if not isinstance(content, dict):
        return content
    marker = marker_of(content)
    block = {key: value for key, value in content.items() if key not in marker}
    if "content" in block:
        block["content"] = _without_markers(block["content"])
    return block
