"""The content of a message in each format. Their block types do not clash, so one reader serves them all."""

import json
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from jevgc_core.chat import Call, Edit, Media, Message, Result, Role, encode
from jevgc_core.errors import InputError
from jevgc_core.tokens import estimate_tokens

Fields = Mapping[str, Any]

ROLES: dict[Any, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
MEDIA_TOKENS = 1600  # about the most that providers charge for an image, or for a page of a file
_TEXT = frozenset({"text", "input_text", "output_text"})
_CALLS = frozenset({"tool_use", "tool-call", "toolUse"})
_RESULTS = frozenset({"tool_result", "tool-result", "toolResult"})
_REASONING = frozenset({"thinking", "redacted_thinking", "reasoning", "reasoningContent", "reasoning_content"})
_CALL_ECHOES = frozenset({"function_call", "tool_call"})  # LangChain repeats its calls in the content
_BINARY = ("image", "audio", "video", "file", "document", "media")
_STRANDS_KEYS = ("text", "toolUse", "toolResult", "reasoningContent", "json", "cachePoint", "image", "document")
_STAYING = frozenset({"tool_reference", "cachePoint"})  # instructions to the provider, and not a result's content
_TEXT_FILES = ("txt", "md", "csv", "html")


def _plain(value: Any) -> Any:
    if isinstance(value, (bytes, bytearray)):
        return sha256(value).hexdigest()
    return value.model_dump(exclude_unset=True) if hasattr(value, "model_dump") else str(value)


to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=_plain).encode


def fields_of(value: Any) -> Fields:
    if isinstance(value, (dict, Mapping)):
        return value
    if hasattr(value, "model_dump"):
        return dict(value)
    raise TypeError(f"expected a dict, found {type(value).__name__}")


def replaced(value: Any, changes: Fields) -> Any:
    return {**value, **changes} if isinstance(value, (dict, Mapping)) else value.model_copy(update=changes)


def _kind(block: Any) -> str:
    if isinstance(block, str):
        return "text"
    fields = fields_of(block)
    kind = fields.get("type")
    return kind if isinstance(kind, str) else next((key for key in _STRANDS_KEYS if key in fields), "")


def _blocks(content: Any) -> Iterable[Any]:
    if isinstance(content, (list, tuple)):
        return content
    return () if content is None else (content,)


def _is_bare_result(fields: Fields) -> bool:
    """OpenAI and LangChain give each result a message; the others give it a block."""
    return fields["role"] == "function" or (fields["role"] == "tool" and "tool_call_id" in fields)


def role_of(fields: Fields) -> Role | None:
    role, content = ROLES.get(fields.get("role")), fields.get("content")
    if role == "user" and isinstance(content, list) and content and _RESULTS.issuperset(map(_kind, content)):
        return "tool"
    return role


def read_fields(fields: Fields) -> Message:
    role = ROLES.get(fields.get("role"))
    if role is None:
        raise InputError(f"a message has the role {fields.get('role')!r}; known roles are {', '.join(ROLES)}")
    content = fields.get("content")
    if _is_bare_result(fields):
        result = _result(fields.get("tool_call_id") or "", content, fields.get("status") == "error")
        return Message("tool", results=(result,))

    calls = [_openai_call(fields_of(call)) for call in fields.get("tool_calls") or ()]
    if function := fields.get("function_call"):
        calls.append(_openai_call(fields_of(function)))
    beside = fields.get("reasoning_content") or fields.get("reasoning")  # as DeepSeek and vLLM give it
    thoughts = [beside] if isinstance(beside, str) else []
    if content is None or isinstance(content, str):
        return Message(role, content or "", tuple(calls), reasoning="".join(thoughts))

    results, rest, bound = [], [], False
    for block in _blocks(content):
        kind = _kind(block)
        if kind in _CALLS:
            call = _block_call(fields_of(block))
            calls += [call] if all(call.id != known.id for known in calls) else []
        elif kind in _RESULTS and role != "assistant":  # there, the provider ran the tool and signs the result
            results.append(_block_result(fields_of(block)))
        elif kind in _REASONING:
            thought, signed = _reasoning(fields_of(block))
            thoughts.append(thought)
            bound |= signed
        elif kind not in _CALL_ECHOES:
            rest.append(block)
    text, media = _text_and_media(rest)
    if results and not text:
        role = "tool"
    bound = bound and bool(text or calls)  # without its reasoning it would be empty
    return Message(role, text, tuple(calls), tuple(results), media, "\n".join(thoughts), bound)


def _openai_call(call: Fields) -> Call:
    function = fields_of(call.get("function") or call.get("custom") or call)
    arguments = next((function[key] for key in ("arguments", "args", "input") if key in function), "")
    text = arguments if isinstance(arguments, str) else to_json(arguments)
    return Call(str(call.get("id") or ""), str(function["name"]), text)


def _block_call(block: Fields) -> Call:
    use = block.get("toolUse", block)
    call_id = use.get("id") or use.get("toolUseId") or use.get("toolCallId") or ""
    return Call(str(call_id), str(use.get("toolName") or use["name"]), to_json(use.get("input", {})))


def _block_result(block: Fields) -> Result:
    if "toolResult" in block:
        result = block["toolResult"]
        return _result(result["toolUseId"], result.get("content"), result.get("status") == "error")
    if "output" in block:
        kind, value = block["output"]["type"], block["output"].get("value")
        return _result(block["toolCallId"], to_json(value) if kind.endswith("json") else value, "error" in kind)
    return _result(block["tool_use_id"], block.get("content"), bool(block.get("is_error")))


def _result(call_id: Any, content: Any, failed: bool) -> Result:
    if isinstance(content, str):
        return Result(str(call_id), content, failed)
    # Search results, text documents and bare data are read as JSON, so that they can be digested and recalled.
    blocks = [to_json(_unmarked(block)) if _is_data(block) else block for block in _blocks(content)]
    text, media = _text_and_media(blocks)
    if not media.tokens and any(map(_is_data, _blocks(content))):
        media = Media(1)  # as an attachment it is not spelt densely, which would cost it its citations
    return Result(str(call_id), text, failed, media)


def _reasoning(block: Fields) -> tuple[str, bool]:
    """A block's text, and whether Anthropic signed it. OpenAI's and Gemini's must stay with their calls."""
    if "reasoningContent" in block:
        content = block["reasoningContent"]
        thought = content.get("reasoningText", {})
        signed = bool(thought.get("signature") or content.get("redactedContent"))
        return thought.get("text", ""), signed and content.get("providerData", {}).get(
            "provider", "anthropic"
        ) == "anthropic"
    text = next((block[key] for key in ("thinking", "text", "reasoning") if isinstance(block.get(key), str)), "")
    signed = bool({"anthropic", "bedrock"} & set(block.get("providerOptions") or ()))
    return text, signed or block["type"] != "reasoning" or "signature" in block.get("extras", ())


def _block_text(block: Any) -> str | None:
    if isinstance(block, str):
        return block
    kind, fields = _kind(block), fields_of(block)
    if kind == "json" and "json" in fields:
        return to_json(fields["json"])
    if kind in _TEXT and not isinstance(fields["text"], str):
        raise TypeError("a text block's text is not a string")
    return str(fields["text"]) if kind in _TEXT else None


def _is_binary(block: Any) -> bool:
    kind, fields = _kind(block), fields_of(block)
    if kind == "document" and "type" in fields:
        return fields_of(fields.get("source") or {}).get("type") not in ("text", "content")
    named = kind if "type" in fields or len(fields) > 1 else "".join(fields)
    return any(word in named for word in _BINARY)


def _is_data(block: Any) -> bool:
    return _block_text(block) is None and _kind(block) not in _STAYING and not _is_binary(block)


def _unmarked(block: Any) -> Fields:
    fields = fields_of(block) if isinstance(block, Mapping) else _plain(block)
    return {key: value for key, value in fields.items() if key != "cache_control"}


def _block_tokens(block: Any, written: str) -> int:
    document = fields_of(block).get("document")
    if isinstance(document, dict) and document.get("format") in _TEXT_FILES and "bytes" in document["source"]:
        return estimate_tokens(written + bytes(document["source"]["bytes"]).decode(errors="replace"))
    return MEDIA_TOKENS if _is_binary(block) else estimate_tokens(written)


def _text_and_media(blocks: Iterable[Any]) -> tuple[str, Media]:
    texts, tokens, fingerprint = [], 0, ""
    for block in blocks:
        text = _block_text(block)
        if text is not None:
            texts.append(text)
        elif _kind(block) != "cachePoint":
            written = to_json(_unmarked(block))
            tokens += _block_tokens(block, written)
            fingerprint += sha256(encode(written)).hexdigest()[:16]
    return "\n".join(texts), Media(tokens, fingerprint)


def _with_text(content: Any, text: str, *, drop_media: bool, typed: bool = True) -> Any:
    """`content` with one text in the place of its last, which is where a cache marker sits."""
    if content is None or isinstance(content, str):
        return text
    kept: list[Any] = []
    merged: dict[str, Any] = {}
    place = 0
    for block in _blocks(content):
        if _block_text(block) is not None:
            place, typed = len(kept), isinstance(block, str) or "type" in fields_of(block)
            merged.update({} if isinstance(block, str) else fields_of(block))
        elif drop_media and _kind(block) not in _STAYING:
            merged.update({key: value for key, value in fields_of(block).items() if key == "cache_control"})
        else:
            kept.append(block)
            typed = "type" in fields_of(block)
    if merged.pop("json", merged) is not merged:
        merged.pop("type", None)
    kept.insert(place, {**({"type": "text"} if typed else {}), **merged, "text": text})
    return kept


def _result_with_text(block: Any, text: str) -> Any:
    fields = fields_of(block)
    if "toolResult" in fields:
        result = fields["toolResult"]
        content = _with_text(result.get("content") or [], text, drop_media=True, typed=False)
        return replaced(block, {"toolResult": {**result, "content": content}})
    if "output" in fields:
        output = fields["output"]
        if output["type"] == "content":
            changes = {"value": _with_text(output["value"], text, drop_media=True)}
        else:
            changes = {"type": "error-text" if "error" in output["type"] else "text", "value": text}
        return replaced(block, {"output": {**output, **changes}})
    return replaced(block, {"content": _with_text(fields.get("content"), text, drop_media=True)})


def edited_content(fields: Fields, edit: Edit) -> Any:
    content = fields.get("content")
    if _is_bare_result(fields):
        return _with_text(content, edit.results[0], drop_media=True)
    if edit.results:
        places = [at for at, block in enumerate(content or ()) if _kind(block) in _RESULTS]
        content = list(content or ())
        for slot, text in edit.results.items():
            content[places[slot]] = _result_with_text(content[places[slot]], text)
    if edit.text is not None:
        content = _with_text(content, edit.text, drop_media=False)
    if edit.drop_reasoning:
        content = [block for block in content or () if _kind(block) not in _REASONING]
    return content
