"""Read and rewrite messages: OpenAI chat, Anthropic Messages, AI SDK and Strands (Bedrock Converse).

Their block types do not clash, so one reader serves them all. A rewrite copies what it changes and
shares the rest, so unknown fields carry over and the caller's objects stay as they were.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from importlib.metadata import entry_points
from typing import Any

from jevgc_core.errors import InputError
from jevgc_core.messages import Call, Edit, Media, Message, Result, Role, encode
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
SMALL_BLOCK_TOKENS = 200  # a tool reference or the like, which stays when its result's text is replaced
_TEXT = frozenset({"text", "input_text", "output_text"})
_CALLS = frozenset({"tool_use", "tool-call", "toolUse"})
_RESULTS = frozenset({"tool_result", "tool-result", "toolResult"})
_REASONING = frozenset({"thinking", "redacted_thinking", "reasoning", "reasoningContent", "reasoning_content"})
_CALL_ECHOES = frozenset({"function_call", "tool_call"})  # LangChain repeats its calls in the content
_BINARY = ("image", "audio", "video", "file", "document", "media")
_STRANDS_KEYS = ("text", "toolUse", "toolResult", "reasoningContent", "json", "cachePoint", "image", "document")
_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})


class Format:
    """Messages as dicts, or as an SDK's pydantic objects of the same shape. Adapters subclass it."""

    def fields(self, raw: Any) -> Fields:
        """The message as a dict in one of the known shapes."""
        return _fields(raw)

    def replace(self, raw: Any, changes: Fields) -> Any:
        """A copy with some of those fields changed."""
        return _replace(raw, changes)

    def states(self, raws: Sequence[Any]) -> Sequence[Any]:
        """Per message, a value that is quick to compare and differs whenever the message does."""
        return raws

    def dump(self, raw: Any) -> Any:
        """Plain data from which `load` makes the message again."""
        return raw

    def load(self, data: Any) -> Any:
        return data

    def unfold(self, raws: Sequence[Any]) -> Sequence[Any]:
        """The original history, where the messages carry it themselves."""
        return raws

    def is_system(self, raw: Any) -> bool:
        role = raw.get("role") if isinstance(raw, dict) else getattr(raw, "role", None) or getattr(raw, "type", None)
        return role in ("system", "developer")

    def read(self, raw: Any) -> Message:
        try:
            return _read(self.fields(raw))
        except (AttributeError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"not a chat message of a known format ({type(error).__name__}: {error})") from error

    def write(self, raw: Any, edit: Edit) -> Any:
        fields = self.fields(raw)
        content = fields.get("content")
        if _is_bare_result(fields):
            return self.replace(raw, {"content": _with_text(content, edit.results[0], drop_media=True)})
        if edit.results:
            places = [at for at, block in enumerate(content or ()) if _kind(block) in _RESULTS]
            content = list(content or ())
            for slot, text in edit.results.items():
                content[places[slot]] = _result_with_text(content[places[slot]], text)
        if edit.text is not None:
            content = _with_text(content, edit.text, drop_media=False)
        if edit.drop_reasoning:
            content = [block for block in content or () if _kind(block) not in _REASONING]
        return self.replace(raw, {"content": content})


PLAIN = Format()
_FORMATS: dict[str, Format] = {"builtins": PLAIN}


def register(package: str, format: Format) -> Format:
    """Use `format` for message classes that `package` defines."""
    _FORMATS[package] = format
    return format


def format_of(raws: Sequence[Any]) -> Format:
    if not isinstance(raws, (list, tuple)):
        raise InputError(f"messages must be a list, not {type(raws).__name__}")
    package = type(raws[-1]).__module__.partition(".")[0] if raws else "builtins"
    if package not in _FORMATS:
        owners = {base.__module__.partition(".")[0] for base in type(raws[-1]).__mro__}
        found = (point.load() for point in entry_points(group="jevgc.formats") if point.name in owners)
        _FORMATS[package] = next(found, PLAIN)
    return _FORMATS[package]


def read_messages(raws: Sequence[Any]) -> list[Message]:
    return list(map(format_of(raws).read, raws))


def snapshot(value: Any) -> Any:
    """A copy that shares strings, so that it is small, and comparing it with its source is quick."""
    if isinstance(value, dict):
        return {key: item if type(item) in _SCALARS else snapshot(item) for key, item in value.items()}
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    if type(value) is tuple:
        return tuple(map(snapshot, value))
    return value.model_copy(deep=True) if hasattr(value, "model_copy") else value


def _plain(value: Any) -> Any:
    if isinstance(value, (bytes, bytearray)):
        return sha256(value).hexdigest()
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


to_json = json.JSONEncoder(ensure_ascii=False, default=_plain).encode


def _fields(value: Any) -> Fields:
    if isinstance(value, (dict, Mapping)):
        return value
    if hasattr(value, "model_dump"):
        return dict(value)
    raise TypeError(f"expected a dict, found {type(value).__name__}")


def _replace(value: Any, changes: Fields) -> Any:
    return {**value, **changes} if isinstance(value, (dict, Mapping)) else value.model_copy(update=changes)


def _kind(block: Any) -> str:
    if isinstance(block, str):
        return "text"
    fields = _fields(block)
    kind = fields.get("type")
    return kind if isinstance(kind, str) else next((key for key in _STRANDS_KEYS if key in fields), "")


def _blocks(content: Any) -> Iterable[Any]:
    if isinstance(content, (list, tuple)):
        return content
    return () if content is None else (content,)


def _is_bare_result(fields: Fields) -> bool:
    """OpenAI and LangChain give each result a message; the others give it a block."""
    return "tool_call_id" in fields or fields["role"] == "function"


def _read(fields: Fields) -> Message:
    role = ROLES.get(fields.get("role"))
    if role is None:
        raise InputError(f"a message has the role {fields.get('role')!r}; known roles are {', '.join(ROLES)}")
    content = fields.get("content")
    if _is_bare_result(fields):
        result = _result(fields.get("tool_call_id", ""), content, fields.get("status") == "error")
        return Message("tool", results=(result,))

    calls = [_openai_call(_fields(call)) for call in fields.get("tool_calls") or ()]
    if content is None or isinstance(content, str):
        return Message(role, content or "", tuple(calls))

    results, thoughts, rest, bound = [], [], [], False
    for block in _blocks(content):
        kind = _kind(block)
        if kind in _CALLS:
            call = _block_call(_fields(block))
            calls += [call] if all(call.id != known.id for known in calls) else []
        elif kind in _RESULTS and role != "assistant":  # there, the provider ran the tool and signs the result
            results.append(_block_result(_fields(block)))
        elif kind in _REASONING:
            thought, signed = _reasoning(_fields(block))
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
    function = _fields(call.get("function") or call.get("custom") or call)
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
    text, media = (content, Media()) if isinstance(content, str) else _text_and_media(_blocks(content))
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
    kind, fields = _kind(block), _fields(block)
    if kind == "json" and "json" in fields:
        return to_json(fields["json"])
    if kind in _TEXT and not isinstance(fields["text"], str):
        raise TypeError("a text block's text is not a string")
    return str(fields["text"]) if kind in _TEXT else None


def _block_tokens(block: Any, written: str) -> int:
    kind = _kind(block) or "".join(_fields(block))
    inline_text = '"text": "' in written or '"type": "text"' in written
    return MEDIA_TOKENS if any(word in kind for word in _BINARY) and not inline_text else estimate_tokens(written)


def _text_and_media(blocks: Iterable[Any]) -> tuple[str, Media]:
    texts, tokens, fingerprint = [], 0, ""
    for block in blocks:
        text = _block_text(block)
        if text is not None:
            texts.append(text)
        elif _kind(block) != "cachePoint":
            written = to_json({key: value for key, value in _fields(block).items() if key != "cache_control"})
            tokens += _block_tokens(block, written)
            fingerprint += sha256(encode(written)).hexdigest()[:16]
    return "\n".join(texts), Media(tokens, fingerprint)


def _with_text(content: Any, text: str, *, drop_media: bool, typed: bool = True) -> Any:
    """`content` with one text in the place of its last, which is where a cache marker sits."""
    if content is None or isinstance(content, str):
        return text
    kept: list[Any] = []
    place, merged = 0, {}
    for block in _blocks(content):
        if _block_text(block) is not None:
            place, typed = len(kept), isinstance(block, str) or "type" in _fields(block)
            merged.update({} if isinstance(block, str) else _fields(block))
        elif drop_media and _block_tokens(block, to_json(block)) > SMALL_BLOCK_TOKENS:
            merged.update({key: value for key, value in _fields(block).items() if key == "cache_control"})
        else:
            kept.append(block)
            typed = "type" in _fields(block)
    if merged.pop("json", merged) is not merged:
        merged.pop("type", None)
    kept.insert(place, {**({"type": "text"} if typed else {}), **merged, "text": text})
    return kept


def _result_with_text(block: Any, text: str) -> Any:
    fields = _fields(block)
    if "toolResult" in fields:
        result = fields["toolResult"]
        content = _with_text(result.get("content") or [], text, drop_media=True, typed=False)
        return _replace(block, {"toolResult": {**result, "content": content}})
    if "output" in fields:
        output = fields["output"]
        if output["type"] == "content":
            changes = {"value": _with_text(output["value"], text, drop_media=True)}
        else:
            changes = {"type": "error-text" if "error" in output["type"] else "text", "value": text}
        return _replace(block, {"output": {**output, **changes}})
    return _replace(block, {"content": _with_text(fields.get("content"), text, drop_media=True)})
