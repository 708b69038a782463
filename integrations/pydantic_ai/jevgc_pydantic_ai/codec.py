"""The codec for Pydantic AI's messages.

A request's `instructions` are no part of it here. Only the newest are sent, so they count as the system prompt.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ModelMessagesTypeAdapter,
    TextContent,
    ToolReturnPart,
    ToolSearchReturnPart,
    UploadedFile,
    UserPromptPart,
)
from pydantic_core import to_jsonable_python

from jevgc_core.messages import Attachment, Call, Marker, ProviderBlock, Reasoning, Result, Text, register, to_json
from jevgc_core.messages.attachments import ATTACHMENT, read_attachment
from jevgc_core.messages.format import BlockType, Format, Slot
from jevgc_core.messages.provider_blocks import read_provider_block
from jevgc_core.messages.raw import Fields, replaced
from jevgc_core.messages.reasoning import thought

_LASTING = ("system-prompt", "capability", "tool-return", "-delta", "-baseline")
"""Endings of the kinds of part that set up the rest of the conversation."""
_NOT_SENT = frozenset({"part_kind", "timestamp", "metadata", "provider_name", "provider_details", "scope", "outcome"})


def _file_block(file: Any) -> Fields:
    if isinstance(file, BinaryContent):
        return {"type": "file", "data": file.data, "media_type": file.media_type}
    if isinstance(file, UploadedFile):
        return {"type": "file", "file_id": file.file_id}
    return {"type": file.kind, "url": file.url}


def _read_file(file: Any) -> Attachment:
    return read_attachment(_file_block(file))


def _with_file_text(file: Any, text: str, kept: int) -> Any:
    block = ATTACHMENT.rewrite(_file_block(file), text, kept)
    return text if block is None else BinaryContent(block["data"], media_type=file.media_type)


def _read_call(part: Any) -> Call:
    arguments = part.args if isinstance(part.args, str) else to_json(part.args or {})
    return Call(part.tool_call_id, part.tool_name, arguments)


def _read_return(part: Any) -> Result:
    files = tuple(map(_read_file, part.files))
    text, failed = part.model_response_str(wrap_if_error=False), part.outcome in ("failed", "retried")
    fingerprint = "".join(file.fingerprint for file in files)
    return Result(part.tool_call_id, text, failed, files, fingerprint, loads_tools=_found_tools(part))


def _found_tools(part: Any) -> tuple[str, ...]:
    return tuple(tool["name"] for tool in part.discovered_tools) if isinstance(part, ToolSearchReturnPart) else ()


def _with_return(part: Any, text: str, kept: int) -> Any:
    if _found_tools(part):
        return part
    files = part.files[:kept]
    content = [text, *files] if files else text
    if part.tool_kind is None:
        return replaced(part, {"content": content})
    # The framework parses the content of a typed return, so one with other content has to be an ordinary return.
    return ToolReturnPart(part.tool_name, content, part.tool_call_id, outcome=part.outcome, timestamp=part.timestamp)


def _read_retry(part: Any) -> Result:
    return Result(part.tool_call_id, part.content if isinstance(part.content, str) else part.model_response(), True)


def _with_content(part: Any, text: str, kept: int) -> Any:
    return replaced(part, {"content": text})


def _read_thinking(part: Any) -> Reasoning:
    is_claude = part.provider_name in ("anthropic", "bedrock")
    return thought(part.content, part.signature, signed=is_claude and bool(part.signature))


def _read_other(part: Any) -> ProviderBlock:
    sent = {key: value for key, value in vars(part).items() if key not in _NOT_SENT and not key.startswith("_")}
    block = read_provider_block(to_jsonable_python(sent, bytes_mode="base64", fallback=str), part.part_kind)
    if part.part_kind.startswith("builtin-"):
        is_result = part.part_kind == "builtin-tool-return"
        return replace(block, lasting=is_result and part.tool_kind == "tool-search", citable=is_result)
    return replace(block, lasting=block.lasting or (part.part_kind.endswith(_LASTING) and not _is_passing(part)))


def _is_passing(part: Any) -> bool:
    """Tell whether the model sees a part in one request only."""
    return getattr(part, "scope", None) == "request"


_WORDS = BlockType(Text, Text, lambda old, text, kept: text)
_FILE = BlockType(Attachment, _read_file, _with_file_text)
_OTHER = BlockType(ProviderBlock, _read_other)
_TEXT = BlockType(Text, lambda part: Text(part.content, bool(getattr(part, "citations", None))), _with_content)
_RETRY = BlockType(Result, _read_retry, _with_content)
_PART_TYPES = {
    "text": _TEXT,
    "thinking": BlockType(Reasoning, _read_thinking),
    "tool-call": BlockType(Call, _read_call),
    "tool-return": BlockType(Result, _read_return, _with_return),
}


class PydanticAICodec(Format):
    name = "Pydantic AI"
    content_key = "parts"

    def fields(self, raw: Any) -> Fields:
        if raw.kind == "response":
            return {"role": "assistant", "parts": raw.parts}
        if self.is_system(raw):
            passing = all(map(_is_passing, raw.parts))
            return {"role": "system", "parts": raw.parts, "clear_at": "next_user_message" if passing else None}
        spoken = any(part.part_kind in ("user-prompt", "speech") for part in raw.parts)
        return {"role": "user" if spoken else "tool", "parts": raw.parts}

    def slots(self, fields: Fields) -> list[Slot]:
        slots = []
        for at, part in enumerate(fields["parts"]):
            if part.part_kind == "user-prompt":
                slots += _prompt_slots(part, at)
            else:
                slots.append(Slot(_TEXT if fields["role"] == "system" else _type_of(part), ("parts", at), part))
        return slots

    def appended(self, raw: Any, text: str) -> Any:
        """Give the new part the time of the one before it, so that the same edit always makes the same message."""
        times = [part.timestamp for part in raw.parts if hasattr(part, "timestamp")]
        added = UserPromptPart(text, timestamp=times[-1]) if times else UserPromptPart(text)
        return replaced(raw, {"parts": [*raw.parts, added]})

    def marked(self, raw: Any, marker: Marker, among: Sequence[Any]) -> Any | None:
        """Add a `CachePoint` after the results, or else after the user's words. Only Claude's models take it there."""
        kinds = [part.part_kind for part in raw.parts]
        last = next((kind for kind in ("tool-return", "user-prompt") if kind in kinds), None)
        if marker.kind == "prompt_cache_breakpoint" or last is None:
            return None
        end = len(kinds) - kinds[::-1].index(last)
        point = UserPromptPart(
            [CachePoint(ttl="1h" if marker.ttl == "1h" else "5m")], timestamp=raw.parts[end - 1].timestamp
        )
        return replaced(raw, {"parts": [*raw.parts[:end], point, *raw.parts[end:]]})

    def unmarked(self, raw: Any, as_text: bool) -> Any:
        return replaced(raw, {"parts": [part for part in raw.parts if not _is_marker(part)]})

    def marker_lifetimes(self, raw: Any) -> list[str]:
        contents = [part.content for part in raw.parts if part.part_kind == "user-prompt"]
        items = [item for content in contents if not isinstance(content, str) for item in content]
        return [item.ttl for item in items if isinstance(item, CachePoint)]

    def is_system(self, raw: Any) -> bool:
        return bool(raw.parts) and all(part.part_kind == "system-prompt" for part in raw.parts)

    def states(self, raws: Sequence[Any]) -> Sequence[Any]:
        return [list(map(vars, raw.parts)) for raw in raws]

    def dump(self, raw: Any) -> Any:
        return ModelMessagesTypeAdapter.dump_python([raw], mode="json")[0]

    def load(self, data: Any) -> Any:
        return ModelMessagesTypeAdapter.validate_python([data])[0]


def _is_marker(part: Any) -> bool:
    return part.part_kind == "user-prompt" and [type(item) for item in part.content[:2]] == [CachePoint]


def _type_of(part: Any) -> BlockType:
    if part.part_kind == "retry-prompt" and part.tool_name:
        return _RETRY
    if part.part_kind == "tool-return" and part.tool_kind == "capability-load":
        return _OTHER
    return _PART_TYPES.get(part.part_kind, _OTHER)


def _prompt_slots(part: Any, at: int) -> list[Slot]:
    if isinstance(part.content, str):
        return [Slot(_WORDS, ("parts", at, "content"), part.content)]
    slots = []
    for place, item in enumerate(part.content):
        path = ("parts", at, "content", place)
        if isinstance(item, (str, TextContent)):
            slots.append(Slot(_WORDS, path, item if isinstance(item, str) else item.content))
        elif not isinstance(item, CachePoint):
            slots.append(Slot(_FILE, path, item))
    return slots


CODEC = register("pydantic_ai", PydanticAICodec())
