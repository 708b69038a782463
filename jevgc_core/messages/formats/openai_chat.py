"""OpenAI's chat messages, with what gateways add to them."""

from typing import Any, ClassVar

from jevgc_core.messages.content import content_slots, program_of
from jevgc_core.messages.format import ROLES, BlockType, BlockTypes, Format, Slot
from jevgc_core.messages.formats.anthropic import ANTHROPIC_TYPES, AnthropicMessages
from jevgc_core.messages.model import Call, ProviderBlock, Result
from jevgc_core.messages.raw import Fields, dig, fields_of, first, to_json
from jevgc_core.messages.reasoning import GATEWAY_KEYS, gateway_slots
from jevgc_core.messages.results import read_result, with_result_content

_OWN_KEYS = ("tool_calls", "tool_call_id", "function_call", "refusal", "audio", *GATEWAY_KEYS)


def _read_call(block: Any) -> Call:
    call = fields_of(block)
    function = fields_of(call.get("function") or call.get("custom") or call)
    arguments: Any = ""
    for key in ("arguments", "args", "input"):
        if key in function:
            arguments = function[key]
            break
    text = arguments if isinstance(arguments, str) else to_json(arguments)
    return Call(str(call.get("call_id") or call.get("id") or ""), str(function["name"]), text, program_of(call))


def _read_result(fields: Fields) -> Result:
    return read_result(fields.get("tool_call_id") or "", fields.get("content"), fields.get("status") == "error")


CALL = BlockType(Call, _read_call)
_RESULT = BlockType(Result, _read_result, with_result_content)
# It has no fingerprint, because stored views were hashed without it.
_REFUSAL = BlockType(ProviderBlock, lambda text: ProviderBlock("refusal", str(text), ""))


class OpenAIChat(Format):
    name = "OpenAI chat"
    other_edited_keys: tuple[str, ...] = GATEWAY_KEYS
    marker_kinds = AnthropicMessages.marker_kinds  # gateways take Claude's markers in this format
    block_types: ClassVar[BlockTypes] = {**ANTHROPIC_TYPES, "tool_call": CALL, "function_call": CALL}

    def claims(self, fields: Fields) -> bool:
        role = fields.get("role")
        if role not in ROLES or fields.get("parts"):
            return False
        content = fields.get("content", ())
        if content is None or isinstance(content, str) or role == "function" or len(fields) == 1:
            return True
        return any(map(fields.get, _OWN_KEYS)) or _is_result(fields)

    def slots(self, fields: Fields) -> list[Slot]:
        if _is_result(fields):
            return [Slot(_RESULT, (), fields)]
        slots = content_slots(fields, self.block_types)
        if fields["role"] != "assistant" and "tool_calls" not in fields:
            return slots
        calls = [Slot(CALL, ("tool_calls", at), call) for at, call in enumerate(fields.get("tool_calls") or ())]
        if function := fields.get("function_call"):
            calls.append(Slot(CALL, ("function_call",), function))
        if refusal := fields.get("refusal"):
            slots.append(Slot(_REFUSAL, ("refusal",), refusal))
        if calls and not isinstance(fields.get("content") or "", str):
            slots, calls = _without_repeats(slots, calls)
        return [*gateway_slots(fields), *slots, *calls]


def _is_result(fields: Fields) -> bool:
    return fields["role"] == "function" or (fields["role"] == "tool" and "tool_call_id" in fields)


def _without_repeats(slots: list[Slot], calls: list[Slot]) -> tuple[list[Slot], list[Slot]]:
    """Move the content's calls among `calls`. One that is there already only adds its caller."""
    places = {dig(call.block, "id"): at for at, call in enumerate(calls)}
    calls = list(calls)
    for slot in slots:
        if slot.type.part is not Call:
            continue
        block = fields_of(slot.block)
        at = places.get(first(block, "call_id", "id", "toolCallId") or dig(block, "toolUse", "toolUseId"))
        if at is None:
            calls.append(slot)
        elif caller := block.get("caller") or dig(block, "extras", "caller"):
            calls[at] = calls[at]._replace(block={**fields_of(calls[at].block), "caller": caller})
    return [slot for slot in slots if slot.type.part is not Call], calls
