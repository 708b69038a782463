"""The messages of Strands, which are those of Bedrock's Converse API."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from jevgc_core.messages.content import COMMON_TYPES, content_slots
from jevgc_core.messages.format import ROLES, BlockType, BlockTypes, Format, Slot
from jevgc_core.messages.model import Call, NamedCall, Result
from jevgc_core.messages.raw import Fields, blocks_of, to_json, updated
from jevgc_core.messages.results import read_result, with_result_text


def _read_call(block: Fields) -> Call:
    use = block["toolUse"]
    return Call(str(use.get("toolUseId") or ""), str(use["name"]), to_json(use.get("input", {})))


def _read_result(block: Fields) -> Result:
    result = block["toolResult"]
    return read_result(result["toolUseId"], result.get("content"), result.get("status") == "error")


def _with_result(block: Fields, text: str, kept: int) -> Any:
    return updated(block, ("toolResult", "content"), lambda old: with_result_text(old or [], text, kept, None))


STRANDS_TYPES: BlockTypes = {
    **COMMON_TYPES,
    "toolUse": BlockType(Call, _read_call),
    "toolResult": BlockType(Result, _read_result, _with_result),
}


class StrandsMessages(Format):
    name = "Strands (Bedrock Converse)"
    marker_kinds: ClassVar = {"cache_control": "cachePoint", "cachePoint": "cachePoint"}

    def claims(self, fields: Fields) -> bool:
        blocks = blocks_of(fields.get("content"))
        if fields.get("role") not in ROLES or not blocks:
            return False
        return all(isinstance(block, dict) and "type" not in block for block in blocks)

    def slots(self, fields: Fields) -> list[Slot]:
        return content_slots(fields, STRANDS_TYPES)

    def text_block(self, text: str, beside: Any) -> Any:
        return {"text": text}

    def with_calls(self, raws: Sequence[Any], change: Callable[[NamedCall], NamedCall]) -> list[Any]:
        def changed(block: Any) -> Any:
            if (use := block.get("toolUse")) is None:
                return block
            name, arguments = change(NamedCall(use["name"], use.get("input")))
            return block if name == use["name"] else block | {"toolUse": use | {"name": name, "input": arguments}}

        return [raw | {"content": list(map(changed, raw["content"]))} for raw in raws]
