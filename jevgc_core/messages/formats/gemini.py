"""Gemini's contents: dicts in camel case or in snake case, and the objects of the google-genai SDK."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from jevgc_core.messages.attachments import ATTACHMENT, read_attachment
from jevgc_core.messages.content import with_text
from jevgc_core.messages.format import BlockType, Format, Slot
from jevgc_core.messages.model import Call, ProviderBlock, Reasoning, Result, Role, Text
from jevgc_core.messages.provider_blocks import read_provider_block
from jevgc_core.messages.raw import Fields, blocks_of, dig, fields_of, first, given_fields, replaced, to_json

_ROLES: dict[Any, Role] = {"user": "user", None: "user", "model": "assistant", "function": "tool", "tool": "tool"}
_CALL_KEYS = ("functionCall", "function_call")
_RESPONSE_KEYS = ("functionResponse", "function_response")
_FILE_KEYS = ("inlineData", "inline_data", "fileData", "file_data")
_TEXT_KEYS = frozenset({"output", "result", "content", "error"})
_CONTINUED = "jevgc_continued"
"""In an item that `unpack` made, the content itself and how many calls or responses of each name precede it."""


def _read_call(numbered: tuple[str, Any]) -> Call:
    call_id, call = numbered
    return Call(call_id, str(dig(call, "name")), to_json(dig(call, "args") or {}))


def _read_response(numbered: tuple[str, Any]) -> Result:
    call_id, answer = numbered
    response = dig(answer, "response") or {}
    key = _text_key(response)
    value = response[key] if key else response
    text = value if isinstance(value, str) else to_json(value)
    attachments = tuple(map(read_attachment, dig(answer, "parts") or ()))
    fingerprint = "".join(attachment.fingerprint for attachment in attachments)
    return Result(call_id, text, bool(response.get("error")), attachments, fingerprint)


def _with_response(answer: Any, text: str, kept: int) -> Any:
    response = dig(answer, "response") or {}
    key = "error" if response.get("error") else _text_key(response)
    changes: dict[str, Any] = {"response": {key or "output": text}}
    if files := dig(answer, "parts"):
        changes["parts"] = files[:kept]
    return replaced(answer, changes)


def _text_key(response: Fields) -> str | None:
    """Give the one key of a response that only wraps what the tool gave, since a response must be an object."""
    if len(response) != 1:
        return None
    (key,) = response
    return key if key in _TEXT_KEYS and (key != "error" or response[key]) else None


_CALL = BlockType(Call, _read_call)
_RESPONSE = BlockType(Result, _read_response, _with_response)
_TEXT = BlockType(Text, Text, with_text)
_THOUGHT = BlockType(Reasoning, Reasoning)


class GeminiContents(Format):
    name = "Gemini contents"
    content_key = "parts"

    def claims(self, fields: Fields) -> bool:
        if "parts" not in fields or "content" in fields:
            return False
        return fields["role"] in _ROLES if "role" in fields else fields.keys() <= {"parts", _CONTINUED}

    def role(self, fields: Fields) -> Role:
        return _ROLES[fields.get("role")]

    def slots(self, fields: Fields) -> list[Slot]:
        counts = dict(dig(fields, _CONTINUED, "counts") or {})
        return [_slot(part, at, counts) for at, part in enumerate(_parts(fields))]

    def text_block(self, text: str, beside: Any) -> Any:
        return type(beside)(text=text) if hasattr(beside, "model_dump") else {"text": text}

    def rejoin(self, original: Any, shown: Any) -> Any:
        """Give the original, since Gemini has no cache markers."""
        return original

    def dump(self, raw: Any) -> Any:
        """Spell out the role, which the SDK's `ModelContent` only has as a default."""
        return raw if isinstance(raw, dict) else {"role": raw.role, **given_fields(raw)}

    def unpack(self, raws: Sequence[Any]) -> Sequence[Any]:
        """A streamed answer is kept as a content for each chunk. Make the numbering of its calls run on."""
        items = list(raws)
        counts: Counter[str] = Counter()
        roles = [dig(raw, "role") for raw in raws]
        for at in range(1, len(raws)):
            if roles[at] != roles[at - 1]:
                counts.clear()
                continue
            counts.update(_function_names(raws[at - 1]))
            if counts and any(name in counts for name in _function_names(raws[at])):
                continued = {"content": raws[at], "counts": dict(counts)}
                items[at] = {"role": roles[at], "parts": dig(raws[at], "parts"), _CONTINUED: continued}
        return items

    def pack(self, items: list[Any]) -> list[Any]:
        return list(map(_packed, items))


def _parts(fields: Fields) -> Sequence[Any]:
    parts = fields["parts"] or ()
    if not isinstance(parts, (list, tuple)):
        raise TypeError(f"expected a list of parts, found {type(parts).__name__}")
    return parts


def _slot(part: Any, at: int, counts: dict[str, int]) -> Slot:
    if isinstance(part, str):
        return Slot(_TEXT, ("parts", at), part)
    fields = {key: value for key, value in fields_of(part).items() if value is not None}
    for key in (*_CALL_KEYS, *_RESPONSE_KEYS):
        if key in fields:
            name = str(fields_of(fields[key])["name"])
            counts[name] = counts.get(name, 0) + 1
            call_id = str(dig(fields[key], "id") or f"{name}#{counts[name]}")  # without ids, they pair by order
            return Slot(_CALL if key in _CALL_KEYS else _RESPONSE, ("parts", at, key), (call_id, fields[key]))
    if "text" in fields:
        if not isinstance(fields["text"], str):
            raise TypeError("a part's text is not a string")
        return Slot(_THOUGHT if fields.get("thought") else _TEXT, ("parts", at), fields["text"])
    if first(fields, *_FILE_KEYS):
        return Slot(ATTACHMENT, ("parts", at), part)
    kind = next(iter(fields), "")
    return Slot(BlockType(ProviderBlock, partial(read_provider_block, kind=kind)), ("parts", at), part)


def _function_names(content: Any) -> list[str]:
    names = [dig(part, key, "name") for part in blocks_of(dig(content, "parts")) for key in _CALL_KEYS + _RESPONSE_KEYS]
    return [str(name) for name in names if name]


def _packed(item: Any) -> Any:
    if not isinstance(item, dict) or _CONTINUED not in item:
        return item
    content = item[_CONTINUED]["content"]
    return content if item["parts"] == dig(content, "parts") else replaced(content, {"parts": item["parts"]})
