"""Prompt-cache markers. A provider takes only a few, so one that the caller has removed must not come back."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from jevgc_core.messages.raw import dig, replaced, type_of

MarkerKind = Literal["cache_control", "cachePoint", "prompt_cache_breakpoint"]

_MARKER_KEYS = ("cache_control", "prompt_cache_breakpoint", "cachePoint")
_SETTINGS = {
    "cache_control": {"type": "ephemeral"},
    "cachePoint": {"type": "default"},
    "prompt_cache_breakpoint": {"mode": "explicit"},
}
_RESULT_TYPES = ("tool_result", "toolResult")
_CLAUDE_TYPES = {
    "cache_control": ("image", "document", "file", "tool_reference"),
    "cachePoint": ("image",),  # Bedrock refuses a point right after most documents
}


class Marker(NamedTuple):
    kind: MarkerKind
    ttl: str = ""
    """Such as `1h`. It is empty for the provider's usual life."""

    @property
    def value(self) -> dict[str, str]:
        """What stands under the key `kind`."""
        return {**_SETTINGS[self.kind], "ttl": self.ttl} if self.ttl else dict(_SETTINGS[self.kind])


def with_marker(content: Any, marker: Marker, text_type: str = "text") -> list[Any] | None:
    """Give a message's content with a marker at its end, or None if no block of it takes one.

    Words that follow results stay outside, since they are often a note that is gone on the next call.
    """
    blocks = [{"type": text_type, "text": content}] if isinstance(content, str) else content
    if not isinstance(blocks, list):
        return None
    places = [at for at, block in enumerate(blocks) if isinstance(block, dict) and _takes_marker(block, marker.kind)]
    places = [at for at in places if type_of(blocks[at]) in _RESULT_TYPES] or places
    if not places:
        return None
    at, fields = places[-1], {marker.kind: marker.value}
    marked = [blocks[at], fields] if marker.kind == "cachePoint" else [blocks[at] | fields]
    return [*blocks[:at], *marked, *blocks[at + 1 :]]


def without_marker(content: Any, as_text: bool) -> Any:
    """Undo `with_marker`. `as_text` says that the content was a string."""
    blocks = _without_markers(content)
    if as_text and len(blocks) == 1 and (text := dig(blocks[0], "text")):
        return text
    return blocks


def marker_lifetimes_in(blocks: Any) -> list[str]:
    """Give the `ttl` of each marker in a list of blocks or of tools. It is empty where the marker names none."""
    return [dig(next(iter(marker.values())), "ttl") or "" for marker in _markers(blocks)]


def _takes_marker(block: dict[str, Any], kind: MarkerKind) -> bool:
    name = type_of(block)
    if name in ("text", "input_text"):
        return bool(str(block.get("text") or "").strip())
    if kind == "prompt_cache_breakpoint":
        return False
    return name in _RESULT_TYPES or name in _CLAUDE_TYPES[kind] or dig(block, "document", "format") == "pdf"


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
    if "providerOptions" in block and "'cache" in str(block["providerOptions"]):
        marker["providerOptions"] = block["providerOptions"]
    return marker


def _markers(content: Any) -> Iterator[dict[str, Any]]:
    if not isinstance(content, list):
        return
    for block in content:
        if marker := marker_of(block):
            yield marker
        elif isinstance(block, dict) and isinstance(block.get("content"), list):
            yield from _markers(block["content"])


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
