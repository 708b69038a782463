"""Messages as store format 1 read them. Its records know a view by the hash of that reading, so it must not change."""

from collections.abc import Iterable, Iterator
from typing import Any

from jevgc_core.messages import PLAIN, Call, Codec, Message, Part, ProviderBlock, Result, Text, to_json
from jevgc_core.messages.content import text_of
from jevgc_core.messages.format import MALFORMED, ROLES, Format
from jevgc_core.messages.raw import Fields, blocks_of, fields_of, fingerprint, first
from jevgc_core.messages.results import read_result

_UNTYPED_KEYS = ("text", "toolUse", "toolResult", "reasoningContent", "json", "cachePoint")
_CALLS = frozenset({"tool_use", "tool-call", "toolUse"})
_RESULTS = frozenset({"tool_result", "tool-result", "toolResult"})
_NOT_HASHED = frozenset(
    {"thinking", "redacted_thinking", "reasoning", "reasoningContent", "reasoning_content"}
    | {"function_call", "tool_call", "cachePoint"}
)


def read_as_format_1(codec: Codec, raw: Any) -> Message:
    """Read as much of a message as was hashed. One that could not be read then is in no view, and reads as empty."""
    try:
        if codec is PLAIN:
            return _read(fields_of(raw))
        if isinstance(codec, Format) and codec.content_key == "content":
            return _read(codec.fields(raw))
    except MALFORMED:
        return Message("system")
    message = codec.read(raw)
    return Message(message.role, _with_new_calls([], message.parts))


def _read(fields: Fields) -> Message:
    role, content = ROLES[fields["role"]], fields.get("content")
    if fields["role"] == "function" or (role == "tool" and "tool_call_id" in fields):
        result = read_result(fields.get("tool_call_id") or "", content, fields.get("status") == "error")
        return Message("tool", (result,))
    listed = [*(fields.get("tool_calls") or ()), fields.get("function_call")]
    calls: list[Part] = [_listed_call(fields_of(call)) for call in listed if call]
    message = Message(role, _with_new_calls(calls, _content_parts(content, role)))
    return Message("tool", message.parts) if message.results and not message.text else message


def _with_new_calls(parts: list[Part], more: Iterable[Part]) -> tuple[Part, ...]:
    """Add more parts, but for calls whose id is there already."""
    for part in more:
        is_repeat = isinstance(part, Call) and any(isinstance(known, Call) and known.id == part.id for known in parts)
        if not is_repeat:
            parts.append(part)
    return tuple(parts)


def _content_parts(content: Any, role: str) -> Iterator[Part]:
    for block in blocks_of(content):
        kind = _kind(block)
        if kind in _CALLS:
            yield _block_call(fields_of(block))
        elif kind in _RESULTS and role != "assistant":
            yield _block_result(fields_of(block))
        elif (text := text_of(block)) is not None:
            yield Text(text)
        elif kind not in _NOT_HASHED:
            yield ProviderBlock(kind, "", fingerprint(block))


def _kind(block: Any) -> str:
    if isinstance(block, str):
        return "text"
    fields = fields_of(block)
    if isinstance(kind := fields.get("type"), str):
        return kind
    return next((key for key in _UNTYPED_KEYS if key in fields), "")


def _listed_call(call: Fields) -> Call:
    function = fields_of(call.get("function") or call.get("custom") or call)
    arguments = next((function[key] for key in ("arguments", "args", "input") if key in function), "")
    text = arguments if isinstance(arguments, str) else to_json(arguments)
    return Call(str(call.get("id") or ""), str(function["name"]), text)


def _block_call(block: Fields) -> Call:
    use = block.get("toolUse", block)
    call_id = first(use, "id", "toolUseId", "toolCallId") or ""
    return Call(str(call_id), str(use.get("toolName") or use["name"]), to_json(use.get("input", {})))


def _block_result(block: Fields) -> Result:
    if result := block.get("toolResult"):
        return read_result(result["toolUseId"], result.get("content"), result.get("status") == "error")
    if output := block.get("output"):
        kind, value = output["type"], output.get("value")
        return read_result(block["toolCallId"], to_json(value) if kind.endswith("json") else value, "error" in kind)
    return read_result(block["tool_use_id"], block.get("content"), bool(block.get("is_error")))
