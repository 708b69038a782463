"""Blocks that only their provider understands: its own tools' calls and output, compactions, and all that is new."""

import re
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from jevgc_core.messages.attachments import ATTACHMENT_TYPES, read_attachment
from jevgc_core.messages.format import BlockType
from jevgc_core.messages.model import ProviderBlock
from jevgc_core.messages.raw import Fields, fields_of, fingerprint, first, has_fields, type_of
from jevgc_core.messages.sizes import binary_tokens, sealed_tokens

_LASTING = frozenset(
    {"compaction", "summary", "configuration_update", "additional_tools", "tool_addition", "tool_removal"}
    | {"tool_search_output", "tool_search_tool_result", "mcp_list_tools", "mcp_tool_listing"}
)
_CITABLE = frozenset({"document", "search_result", "searchResult", "web_search_result"})

_TIE_KEYS = ("tool_use_id", "tool_call_id", "toolCallId", "call_id", "approval_request_id")
_TIED_BY_OWN_ID = ("tool_use", "tool_call", "approval_request")
_NOT_READ = frozenset(
    {"type", "id", "role", "index", "caller", "cache_control", *_TIE_KEYS}
    | {"signature", "thoughtSignature", "thought_signature", "fingerprint"}
)
"""A block's own bookkeeping. Deeper down, the same keys may be a tool's data."""
_PROSE_KEYS = frozenset({"", "text", "content", "value"})
_BINARY_KEYS = frozenset({"data", "base64", "bytes", "blob", "result", "url", "image_url"})
_BASE64 = re.compile(r"(data:[^,]*,)?[\w+/-]{200}", re.ASCII)


@dataclass
class _Contents:
    """What a walk through a block has found."""

    lines: list[str] = field(default_factory=list)
    tokens: int = 0
    types: set[str] = field(default_factory=set)

    def add(self, key: str, value: Any) -> None:
        if isinstance(value, (list, tuple)):
            for item in value:
                self.add(key, item)
        elif isinstance(value, Enum):
            self.add(key, value.value)
        elif has_fields(value):
            self._add_block(value)
        elif value is None or value == "":
            return
        elif key.startswith("encrypted") and isinstance(value, (str, bytes)):
            self.tokens += sealed_tokens(value)
        elif _is_binary(key, value):
            self.tokens += binary_tokens(value)
        else:
            self.lines.append(str(value) if key in _PROSE_KEYS else f"{key}: {value}")

    def _add_block(self, block: Any) -> None:
        name, fields = type_of(block), fields_of(block)
        self.types.add(name)
        if name in ATTACHMENT_TYPES and has_fields(fields.get("source")):
            attachment = read_attachment(block)
            self.add("title", fields.get("title"))
            self.add("text", attachment.text)
            self.tokens += attachment.tokens
            return
        for key, value in fields.items():
            if (key, value) != ("type", "text") and key not in ("cache_control", "signature"):
                self.add(str(key), value)


def _is_binary(key: str, value: Any) -> bool:
    if isinstance(value, str):
        return key in _BINARY_KEYS and bool(_BASE64.match(value))
    return isinstance(value, (bytes, bytearray))


def read_provider_block(block: Any, kind: str = "") -> ProviderBlock:
    """Read a block of any shape. `kind` names one that does not name itself."""
    fields = fields_of(block)
    if fields.get("type") == "non_standard":  # LangChain's wrapper around a block that it does not know
        fields = fields_of(fields["value"])
    kind = kind or type_of(fields) or "unknown"
    contents = _Contents(types={kind})
    contents.add("", {key: value for key, value in fields.items() if key not in _NOT_READ})
    return ProviderBlock(
        kind,
        "\n".join(contents.lines) or kind,
        fingerprint(block),
        contents.tokens,
        tie=_tie(kind, fields),
        lasting=kind in _LASTING or "tool_reference" in contents.types,
        citable=not _CITABLE.isdisjoint(contents.types),
        cites=kind == "citationsContent",
    )


def _tie(kind: str, fields: Fields) -> str:
    """Give the id of the call that the block makes or answers."""
    own_id = fields.get("id") if kind.endswith(_TIED_BY_OWN_ID) else None
    return str(first(fields, *_TIE_KEYS) or own_id or "")


PROVIDER_BLOCK = BlockType(ProviderBlock, read_provider_block)
