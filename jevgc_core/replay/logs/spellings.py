"""Messages as frameworks and tracers write them down, turned into ones that the codecs read."""

from collections.abc import Iterator
from typing import Any

from jevgc_core.messages import to_json
from jevgc_core.messages.format import ROLES
from jevgc_core.messages.raw import blocks_of, dig, first
from jevgc_core.replay.logs.fields import opened, pick, pick_text

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function"}
_OTHER_ROLES = {**_LANGCHAIN_ROLES, "model": "assistant", "chatbot": "assistant"}
_GENAI_PARTS = ("tool_call", "tool_call_response", "blob", "uri")


def plain_messages(logged: Any) -> list[Any]:
    """Respell a message or a list of them. What needs no change, or is no message at all, is left as it is."""
    return [message for one in blocks_of(logged) for message in _respelt(one)]


def langchain_fields(logged: Any) -> dict[str, Any] | None:
    """Give the fields of a LangChain message from `dumpd`, `messages_to_dict` or `model_dump`, or None."""
    match logged:
        case {"lc": _, "id": [*_, str(class_name)], "kwargs": dict(fields)} if "Message" in class_name:
            return {**fields, "type": _langchain_type(class_name)}
        case {"type": str(kind), "data": {"content": _} as fields} if "role" not in logged:
            return {**fields, "type": _langchain_type(kind)}
        case {"type": str(kind), "content": _} if "role" not in logged or kind == "chat":
            kind = _langchain_type(kind)
            return {**logged, "type": kind} if kind in (*_LANGCHAIN_ROLES, "chat", "remove") else None
    return None


def _langchain_type(name: str) -> str:
    return name.removesuffix("Chunk").removesuffix("Message").lower()


def _respelt(logged: Any) -> Iterator[Any]:
    if fields := langchain_fields(logged):
        role = fields.get("role") or _LANGCHAIN_ROLES.get(fields["type"], fields["type"])
        yield _from_langchain(fields, role)
        return
    match logged:
        case [str(role), content] if role in ROLES or role in _OTHER_ROLES:
            yield {"role": _OTHER_ROLES.get(role, role), "content": content}
        case {"role": str(role), "parts": [*parts]} if any(map(_is_genai_part, parts)):
            yield from _from_genai(_OTHER_ROLES.get(role, role), parts)
        case {"role": str(role), "additional_kwargs": _}:
            yield _from_langchain(logged, role)
        case {"role": "tool", "id": call_id, "content": str()} if "tool_call_id" not in logged:
            yield {**logged, "tool_call_id": call_id}
        case {"role": str(role), "content": _} if role in _OTHER_ROLES and role not in ROLES:
            yield {**logged, "role": _OTHER_ROLES[role]}
        case _:
            yield logged


def _from_langchain(fields: dict[str, Any], role: str) -> dict[str, Any]:
    """Give OpenAI's outline around any provider's blocks, with the usage and the model of a reply."""
    role = _OTHER_ROLES.get(role, role)
    message = {"role": role if role in ROLES else "user", "content": fields.get("content"), "id": fields.get("id")}
    if role == "tool" or fields.get("tool_call_id"):
        call_id = fields.get("tool_call_id") or ""
        return message | {"role": "tool", "tool_call_id": call_id, "status": fields.get("status")}
    if role != "assistant":
        return message
    calls = [*blocks_of(fields.get("tool_calls")), *blocks_of(fields.get("invalid_tool_calls"))]
    return message | {
        "tool_calls": calls or pick(fields, "additional_kwargs.tool_calls"),
        "function_call": None if calls else pick(fields, "additional_kwargs.function_call"),
        "reasoning_content": pick_text(fields, "additional_kwargs.reasoning_content"),
        "usage": pick(fields, "usage_metadata", "response_metadata.token_usage", "response_metadata.usage"),
        "model": pick_text(fields.get("response_metadata"), "model_name", "model", "model_id"),
    }


def _is_genai_part(part: Any) -> bool:
    """Tell a part of OpenTelemetry's GenAI conventions from one of Gemini or the AI SDK, which say `text`."""
    return isinstance(part, dict) and "type" in part and ("content" in part or part["type"] in _GENAI_PARTS)


def _from_genai(role: str, parts: list[Any]) -> Iterator[dict[str, Any]]:
    blocks, calls = [], []
    for part in parts:
        match dig(part, "type"):
            case "text":
                blocks.append({"type": "text", "text": _as_text(first(part, "content", "text"))})
            case "reasoning" | "thinking":
                blocks.append({"type": "thinking", "thinking": _as_text(part.get("content"))})
            case "tool_call":
                calls.append({"id": part.get("id"), "name": part["name"], "arguments": part.get("arguments") or {}})
            case "tool_call_response":
                result = _result_content(first(part, "response", "result"))
                yield {"role": "tool", "tool_call_id": part.get("id") or "", "content": result}
            case "blob" | "binary" | "uri":
                media_type = first(part, "mime_type", "media_type")
                blocks.append({"type": "file", "media_type": media_type, "data": first(part, "content", "uri")})
            case _:
                blocks.append(part)
    if calls:
        yield {"role": "assistant", "content": blocks, "tool_calls": calls}
    elif blocks:
        yield {"role": role, "content": blocks}


def _result_content(result: Any) -> Any:
    """Keep a list of text blocks, and write any other data as JSON."""
    is_blocks = isinstance(result, list) and all(_is_text_block(block) for block in result)
    return result if is_blocks and result else _as_text(result)


def _is_text_block(block: Any) -> bool:
    return isinstance(block, dict) and block.keys() <= {"type", "text"} and isinstance(block.get("text"), str)


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else to_json(value)


def system_messages(instructions: Any) -> list[Any]:
    """Give a system prompt as messages, whether it is a text, a list of blocks or parts, or Gemini's content."""
    if not instructions:
        return []
    if not isinstance(parts := pick(instructions, "parts") or opened(instructions), list):
        return [{"role": "system", "content": _as_text(instructions)}]
    if any(map(_is_genai_part, parts)):
        return list(_from_genai("system", parts))
    return [{"role": "system", "content": parts}]
