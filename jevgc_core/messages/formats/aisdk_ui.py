"""The AI SDK's UI messages.

One assistant message holds a whole turn: `step-start` parts divide it, and a tool part holds both a call and its
output. `unpack` gives each step an item with its calls, followed by an item of the role `tool` with its outputs.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from jevgc_core.messages.content import COMMON_TYPES, content_slots
from jevgc_core.messages.format import ROLES, BlockType, Format, Slot
from jevgc_core.messages.formats.aisdk import compaction_slots, read_call
from jevgc_core.messages.model import Call, Result
from jevgc_core.messages.raw import Fields, dig, to_json

_DENIED = "Tool call execution denied."  # what the SDK tells the model if no reason was given
_ANSWERED = ("output-available", "output-error", "output-denied")
_ANSWER_KEYS = ("output", "errorText", "approval", "preliminary", "resultProviderMetadata")


def _read_call(part: Fields) -> Call:
    name = part["toolName"] if part["type"] == "dynamic-tool" else part["type"].removeprefix("tool-")
    return read_call({"input": part.get("rawInput"), **part, "toolName": name})


def _read_result(part: Fields) -> Result:
    call_id = str(part["toolCallId"])
    if part["state"] == "output-error":
        return Result(call_id, str(part["errorText"]), failed=True)
    if part["state"] == "output-denied":
        return Result(call_id, dig(part, "approval", "reason") or _DENIED, failed=True)
    output = part.get("output")
    return Result(call_id, output if isinstance(output, str) else to_json(output))


def _with_result(part: Fields, text: str, kept: int) -> Any:
    if part["state"] == "output-denied":
        return {**part, "approval": {**part.get("approval", {}), "reason": text}}
    return {**part, "errorText" if part["state"] == "output-error" else "output": text}


_CALL = BlockType(Call, _read_call)
_RESULT = BlockType(Result, _read_result, _with_result)


class _Piece(dict[str, Any]):
    """An item cut from a message. One that has been edited or stored is a plain dict."""

    __slots__ = ("source",)
    source: Fields


class AISDKUIMessages(Format):
    name = "AI SDK UI messages"
    content_key = "parts"
    other_edited_keys = ("content",)  # the SDK had it until version 5, and our first release edited it

    def claims(self, fields: Fields) -> bool:
        if "parts" not in fields or fields.get("role") not in ROLES or not isinstance(fields["parts"], list):
            return False
        return all(isinstance(part, dict) and "type" in part for part in fields["parts"])

    def slots(self, fields: Fields) -> list[Slot]:
        slots = []
        for slot in content_slots(fields, COMMON_TYPES, "parts"):
            if _is_call(slot.block):
                if fields["role"] != "tool":
                    slots.append(slot._replace(type=_CALL))
                if slot.block.get("state") in _ANSWERED:
                    slots.append(slot._replace(type=_RESULT))
            elif slot.block["type"] != "step-start":
                slots.append(slot)
        return slots + compaction_slots(slots, "providerMetadata")

    def unpack(self, raws: Sequence[Any]) -> Sequence[Any]:
        items: list[Any] = []
        for raw in raws:
            items += _pieces(raw) if self._is_answer(raw) else [raw]
        return items

    def pack(self, items: list[Any]) -> list[Any]:
        groups: list[list[Any]] = []
        for item in items:
            if groups and _continues(groups[-1], item):
                groups[-1].append(item)
            else:
                groups.append([item])
        return list(map(_joined, groups))

    def _is_answer(self, raw: Any) -> bool:
        return isinstance(raw, dict) and raw.get("role") == "assistant" and self.claims(raw)


def _is_call(part: Fields) -> bool:
    """Tell whether a part is a call of the application's tools. One that the provider ran is its own block."""
    return "toolCallId" in part and not part.get("providerExecuted")


def _pieces(message: Fields) -> Iterator[_Piece]:
    steps: list[list[Fields]] = [[]]
    for part in message["parts"]:
        if part["type"] == "step-start" and steps[-1]:
            steps.append([])
        steps[-1].append(part)
    for parts in steps:
        yield _piece(message, "assistant", [_call_only(part) if _is_answered(part) else part for part in parts])
        if answered := list(filter(_is_answered, parts)):
            yield _piece(message, "tool", answered)


def _piece(message: Fields, role: str, parts: list[Fields]) -> _Piece:
    piece = _Piece(message, role=role, parts=parts)
    piece.source = message
    return piece


def _is_answered(part: Fields) -> bool:
    return part.get("state") in _ANSWERED and _is_call(part)


def _call_only(part: Fields) -> Fields:
    call = {key: value for key, value in part.items() if key not in _ANSWER_KEYS}
    return {**call, "state": "input-available"}


def _continues(group: list[Any], item: Any) -> bool:
    """Tell whether an item is of the same message as the group before it."""
    if dig(group[0], "role") != "assistant" or dig(group[0], "parts") is None or dig(item, "parts") is None:
        return False
    if item["role"] != "assistant":
        return bool(item["role"] == "tool")
    if isinstance(item, _Piece) and (source := _source(group)) is not None:
        return item.source is source
    return bool(item.get("id") == group[0].get("id"))


def _source(group: list[Any]) -> Fields | None:
    return next((item.source for item in reversed(group) if isinstance(item, _Piece)), None)


def _joined(group: list[Any]) -> Any:
    if len(group) == 1 and not isinstance(group[0], _Piece):
        return group[0]
    parts: list[Fields] = []
    places: dict[str, list[int]] = {}
    for item in group:
        if item["role"] == "tool":
            for part in item["parts"]:
                parts[places[part["toolCallId"]].pop(0)] = part
            continue
        places = {}
        for part in item["parts"]:
            if _is_call(part):
                places.setdefault(part["toolCallId"], []).append(len(parts))
            parts.append(part)
    source = _source(group)
    if source is not None and source["parts"] == parts:
        return source
    return {**(source or group[0]), "parts": parts}
