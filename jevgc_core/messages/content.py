"""A message's list of blocks, and the blocks that formats have in common."""

from typing import Any

from jevgc_core.messages.attachments import ATTACHMENT, ATTACHMENT_TYPES
from jevgc_core.messages.format import BlockType, BlockTypes, Slot
from jevgc_core.messages.model import Result, Text
from jevgc_core.messages.provider_blocks import PROVIDER_BLOCK
from jevgc_core.messages.raw import Fields, dig, fields_of, replaced, to_json, type_of
from jevgc_core.messages.reasoning import REASONING_TYPES

TEXT_TYPES = frozenset({"text", "input_text", "output_text"})
_CLAUDE_CITATION_KEYS = frozenset({"document_index", "search_result_index", "encrypted_index"})


def text_of(block: Any) -> str | None:
    """Give the text of a string, a text block or a JSON block, and None for any other."""
    if isinstance(block, str):
        return block
    name, fields = type_of(block), fields_of(block)
    if name == "json" and "json" in fields:
        return to_json(fields["json"])
    if name not in TEXT_TYPES:
        return None
    if not isinstance(text := fields["text"], str):
        raise TypeError("a text block's text is not a string")
    return text


def with_text(block: Any, text: str, kept: int = 0) -> Any:
    """Give a string, a text block or a JSON block with new text."""
    if isinstance(block, str):
        return text
    if type_of(block) != "json":
        return replaced(block, {"text": text})
    rest = {key: value for key, value in block.items() if key != "json"}
    return {**rest, "type": "text", "text": text} if "type" in rest else {**rest, "text": text}


def _read_text(block: Any) -> Text:
    if isinstance(block, str):
        return Text(block)
    fields = fields_of(block)
    cites = bool(fields.get("citations") or dig(fields, "providerOptions", "anthropic", "citations"))
    for note in fields.get("annotations") or ():  # LangChain's standard form
        cites = cites or not _CLAUDE_CITATION_KEYS.isdisjoint(dig(note, "extras") or ())
    return Text(text_of(block) or "", cites)


TEXT = BlockType(Text, _read_text, with_text)
COMMON_TYPES: BlockTypes = {
    **dict.fromkeys((*TEXT_TYPES, "json"), TEXT),
    **dict.fromkeys(ATTACHMENT_TYPES, ATTACHMENT),
    **REASONING_TYPES,
}


def content_slots(fields: Fields, types: BlockTypes, key: str = "content") -> list[Slot]:
    """Give a slot for each block. One whose type is not in `types` is the provider's own."""
    content = fields.get(key)
    if isinstance(content, str):
        return [Slot(TEXT, (key,), content)] if content else []
    if content is None:
        return []
    if not isinstance(content, (list, tuple)):
        return [Slot(types.get(type_of(content), PROVIDER_BLOCK), (key,), content)]
    slots = []
    for at, block in enumerate(content):
        name = type_of(block)
        if name == "cachePoint":
            continue
        block_type = types.get(name, PROVIDER_BLOCK)
        ran_by_provider = block_type.part is Result and fields["role"] == "assistant"
        if ran_by_provider or (name == "json" and text_of(block) is None):
            block_type = PROVIDER_BLOCK
        slots.append(Slot(block_type, (key, at), block))
    return slots


def program_of(call: Fields) -> str:
    """Give the id of the model's own program that made a call, or nothing if the model made it directly."""
    if (caller := call.get("caller")) is None:
        return ""
    return str(dig(caller, "tool_id") or dig(caller, "caller_id") or "")
