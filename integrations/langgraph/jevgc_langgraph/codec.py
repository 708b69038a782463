"""The codec for LangChain's message objects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolMessage,
    convert_to_messages,
    message_to_dict,
    messages_from_dict,
)

from jevgc_core.errors import InputError
from jevgc_core.messages import NamedCall, Reasoning, register, to_json
from jevgc_core.messages.format import BlockTypes, Slot
from jevgc_core.messages.formats.aisdk import AISDK_TYPES
from jevgc_core.messages.formats.openai_chat import OpenAIChat
from jevgc_core.messages.formats.strands import STRANDS_TYPES
from jevgc_core.messages.raw import Fields, dig, replaced, shape_of
from jevgc_core.messages.reasoning import ALREADY_READ, GATEWAY_KEYS, REASONING_TYPES, gateway_slots
from jevgc_langgraph import carried

_ROLES = {"human": "user", "HumanMessageChunk": "user", "SystemMessageChunk": "system"}
_RAW_CALL_KEYS = ("tool_calls", "function_call")


class LangChainCodec(OpenAIChat):
    """A message has the outline of OpenAI's, and holds LangChain's standard blocks or any provider's own."""

    name = "LangChain"
    shares_messages = True
    other_edited_keys = ()
    marker_kinds: ClassVar = {**OpenAIChat.marker_kinds, "cachePoint": "cachePoint"}
    block_types: ClassVar[BlockTypes] = {**AISDK_TYPES, **STRANDS_TYPES, **OpenAIChat.block_types}

    def fields(self, raw: Any) -> Fields:
        if isinstance(raw, ToolMessage):
            return {"role": "tool", "content": raw.content, "tool_call_id": raw.tool_call_id, "status": raw.status}
        if isinstance(raw, AIMessage):
            calls = [*raw.tool_calls, *raw.invalid_tool_calls]
            return {"role": "assistant", "content": raw.content, "tool_calls": calls, "message": raw}
        if isinstance(raw, BaseMessage):
            return {"role": _role(raw), "content": raw.content}
        return self.fields(_as_message(raw))

    def slots(self, fields: Fields) -> list[Slot]:
        slots = super().slots(fields)
        if (message := fields.get("message")) is None:
            return slots
        slots = gateway_slots(message.additional_kwargs, ("additional_kwargs",)) + list(map(_unwrapped, slots))
        # Gemini's thinking blocks look like Claude's, but are not tied to what came before.
        if str(message.response_metadata.get("model_provider")).startswith("google"):
            return list(map(_unsigned, slots))
        return slots

    def rejoin(self, original: Any, shown: Any) -> Any:
        joined = super().rejoin(original, shown)
        thinking = {key: value for key, value in original.additional_kwargs.items() if key in GATEWAY_KEYS}
        return replaced(joined, {"additional_kwargs": {**shown.additional_kwargs, **thinking}}) if thinking else joined

    def with_calls(self, raws: Sequence[Any], change: Callable[[NamedCall], NamedCall]) -> list[Any]:
        messages: list[Any] = []
        changed: dict[str | None, NamedCall] = {}
        for raw in raws:
            if isinstance(raw, AIMessage):
                calls = ((call, change(NamedCall(call["name"], call["args"]))) for call in raw.tool_calls)
                changed = {call["id"]: new for call, new in calls if new.name != call["name"]}
                raw = _with_calls(raw, changed) if changed else raw
            elif isinstance(raw, ToolMessage) and raw.tool_call_id in changed:  # Gemini pairs by name
                raw = raw.model_copy(update={"name": changed[raw.tool_call_id].name})
            messages.append(raw)
        return messages

    def is_system(self, raw: Any) -> bool:
        return _role(raw) in ("system", "developer")

    def unpack(self, raws: Sequence[Any]) -> Sequence[BaseMessage]:
        return carried.unfold(as_messages(raws))

    def states(self, raws: Sequence[BaseMessage]) -> Sequence[Any]:
        return [
            (held["content"], held["type"], held.get("tool_calls"), held.get("tool_call_id"), held["additional_kwargs"])
            for held in map(vars, raws)
        ]

    def dump(self, raw: BaseMessage) -> Any:
        return message_to_dict(raw)

    def load(self, data: Any) -> BaseMessage:
        return messages_from_dict([data])[0]


def as_messages(raws: Sequence[Any]) -> Sequence[BaseMessage]:
    """Convert the dicts, pairs and strings that LangChain also takes for messages, in any mix."""
    if all(issubclass(kind, BaseMessage) for kind in set(map(type, raws))):
        return raws
    return list(map(_as_message, raws))


def _as_message(raw: Any) -> BaseMessage:
    try:
        return convert_to_messages([raw])[0]
    except (ValueError, KeyError, NotImplementedError) as error:
        raise InputError(f"not a message that LangChain can read: {shape_of(raw)}") from error


def _with_calls(message: AIMessage, changed: Mapping[str | None, NamedCall]) -> AIMessage:
    """A provider's own blocks repeat the calls, and some clients send those."""

    def respelt(block: Any) -> Any:
        call = changed.get(block.get("call_id") or block.get("id")) if isinstance(block, dict) else None
        if call is None or "name" not in block:
            return block
        as_text = to_json(call.arguments)
        spellings = {"args": call.arguments, "input": call.arguments, "arguments": as_text, "partial_json": as_text}
        return block | {"name": call.name} | {key: value for key, value in spellings.items() if key in block}

    content = message.content if isinstance(message.content, str) else list(map(respelt, message.content))
    # Older clients keep a raw copy of the calls there, and `tool_calls` wins over it.
    beside = {key: value for key, value in message.additional_kwargs.items() if key not in _RAW_CALL_KEYS}
    calls = list(map(respelt, message.tool_calls))
    return message.model_copy(update={"content": content, "tool_calls": calls, "additional_kwargs": beside})


def _role(message: BaseMessage) -> str:
    return vars(message).get("role") or _ROLES.get(message.type, message.type)


def _unwrapped(slot: Slot) -> Slot:
    """LangChain has no standard block for redacted thinking, and wraps it."""
    if dig(slot.block, "type") == "non_standard" and dig(slot.block, "value", "type") == "redacted_thinking":
        return Slot(REASONING_TYPES["redacted_thinking"], slot.path, slot.block["value"])
    return slot


def _unsigned(slot: Slot) -> Slot:
    if slot.type.part is Reasoning and isinstance(part := slot.read(), Reasoning):
        return Slot(ALREADY_READ, slot.path, replace(part, signed=False))
    return slot


CODEC = register("langchain_core", LangChainCodec())
