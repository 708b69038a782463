"""The AI SDK's model messages."""

from typing import Any

from jevgc_core.messages.content import COMMON_TYPES, content_slots
from jevgc_core.messages.format import ROLES, BlockType, BlockTypes, Format, Slot
from jevgc_core.messages.model import Call, ProviderBlock, Result
from jevgc_core.messages.raw import Fields, blocks_of, dig, fields_of, first, replaced, to_json
from jevgc_core.messages.results import read_result, with_result_text


def read_call(block: Any) -> Call:
    call = fields_of(block)
    call_id = str(call.get("toolCallId") or "")
    options = first(call, "providerOptions", "callProviderMetadata")
    program = str(dig(options, "anthropic", "caller", "toolId") or "")
    tie = call_id if call.get("providerExecuted") else ""
    return Call(call_id, str(call["toolName"]), to_json(call.get("input", {})), program, tie)


def _read_result(block: Any) -> Result:
    result = fields_of(block)
    kind, value = result["output"]["type"], result["output"].get("value")
    if kind == "execution-denied":
        value = result["output"].get("reason")
    return read_result(result["toolCallId"], to_json(value) if kind.endswith("json") else value, "error" in kind)


def _with_result(block: Any, text: str, kept: int) -> Any:
    output = dig(block, "output")
    if output["type"] == "content":
        changes = {"value": with_result_text(output["value"], text, kept)}
    elif output["type"] == "execution-denied":
        changes = {"reason": text}
    else:
        changes = {"type": "error-text" if "error" in output["type"] else "text", "value": text}
    return replaced(block, {"output": {**output, **changes}})


AISDK_TYPES: BlockTypes = {
    **COMMON_TYPES,
    "tool-call": BlockType(Call, read_call),
    "tool-result": BlockType(Result, _read_result, _with_result),
}
_COMPACTION = BlockType(ProviderBlock, lambda block: ProviderBlock("compaction", "", "", lasting=True))


def compaction_slots(slots: list[Slot], options_key: str) -> list[Slot]:
    """The SDK spells Claude's compaction as a text with an option, so a second part says that it has to last."""
    marked = [slot for slot in slots if dig(slot.block, options_key, "anthropic", "type") == "compaction"]
    return [slot._replace(type=_COMPACTION) for slot in marked]


class AISDKMessages(Format):
    name = "AI SDK model messages"

    def claims(self, fields: Fields) -> bool:
        if fields.get("role") not in ROLES:
            return False
        for block in blocks_of(fields.get("content")):
            if isinstance(block, dict) and ("toolCallId" in block or "providerOptions" in block):
                return True
        return False

    def slots(self, fields: Fields) -> list[Slot]:
        slots = content_slots(fields, AISDK_TYPES)
        return slots + compaction_slots(slots, "providerOptions") if fields["role"] == "assistant" else slots
