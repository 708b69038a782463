"""The codec for the messages of Vercel's Python `ai`. Each part is read as the AI SDK for TypeScript spells it."""

import json
from collections.abc import Sequence
from typing import Any

from ai.types.messages import ContentOutput, Message, TextPart

from jevgc_core.messages import Result, register, to_json
from jevgc_core.messages.format import BlockType, Format, Slot
from jevgc_core.messages.formats.aisdk import AISDK_TYPES
from jevgc_core.messages.provider_blocks import PROVIDER_BLOCK
from jevgc_core.messages.raw import Fields
from jevgc_core.messages.results import read_result


def _block(part: Any) -> Fields:
    match part.kind:
        case "text":
            return {"type": "text", "text": part.text}
        case "reasoning":
            return {"type": "reasoning", "text": part.text, "providerOptions": part.provider_metadata}
        case "tool_call":
            return {"toolCallId": part.tool_call_id, "toolName": part.tool_name, "input": _arguments(part.tool_args)}
    return {"type": part.kind, **part.model_dump(exclude={"id", "kind"})}


def _arguments(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _read_result(part: Any) -> Result:
    value = part.get_model_input()
    if isinstance(value, ContentOutput):
        return read_result(part.tool_call_id, list(map(_block, value.value)))
    return Result(part.tool_call_id, value if isinstance(value, str) else to_json(value), part.is_error)


def _with_result(part: Any, text: str, kept: int) -> Any:
    """Change what the model is sent. `result` is for code, and stays as it is."""
    value = part.get_model_input()
    files = [item for item in value.value if item.kind == "file"] if isinstance(value, ContentOutput) else []
    if not files[:kept]:
        return part.model_copy(update={"model_input": text, "model_input_kind": "json"})
    content = ContentOutput(value=[TextPart(id=part.id, text=text), *files[:kept]])
    return part.model_copy(update={"model_input": content, "model_input_kind": "special"})


def _translated(block_type: BlockType) -> BlockType:
    return block_type._replace(read=lambda part: block_type.read(_block(part)))


_PART_TYPES = {
    "text": _translated(AISDK_TYPES["text"]),
    "reasoning": _translated(AISDK_TYPES["reasoning"]),
    "file": _translated(AISDK_TYPES["file"]),
    "tool_call": _translated(AISDK_TYPES["tool-call"]),
    "tool_result": BlockType(Result, _read_result, _with_result),
}
_OTHER_PART = _translated(PROVIDER_BLOCK)


class VercelCodec(Format):
    name = "Vercel ai"
    content_key = "parts"

    def fields(self, raw: Any) -> Fields:
        if raw.role == "internal":
            return {"role": "system", "parts": []}
        if raw.role == "system":  # its texts are sent as one
            return {"role": "system", "parts": [TextPart(id=raw.id, text=raw.text)]}
        return {"role": raw.role, "parts": raw.parts}

    def slots(self, fields: Fields) -> list[Slot]:
        sent = [(at, part) for at, part in enumerate(fields["parts"]) if part.kind != "hook"]
        return [Slot(_PART_TYPES.get(part.kind, _OTHER_PART), ("parts", at), part) for at, part in sent]

    def text_block(self, text: str, beside: Any) -> Any:
        """Give the part a fixed id, so that the same edit always makes the same message."""
        return TextPart(id=f"{beside.id}_text" if beside else "part_text", text=text)

    def is_system(self, raw: Any) -> bool:
        """An internal message is the application's own and is never sent, so it stays where it is."""
        return raw.role in ("system", "internal")

    def states(self, raws: Sequence[Any]) -> Sequence[Any]:
        return [(raw.role, list(map(_state, raw.parts))) for raw in raws]

    def dump(self, raw: Any) -> Any:
        return raw.model_dump()

    def load(self, data: Any) -> Any:
        return Message.model_validate(data)


def _state(part: Any) -> Any:
    return (part.tool_call_id, part.is_error, part.get_model_input()) if part.kind == "tool_result" else vars(part)


CODEC = register("ai", VercelCodec())
