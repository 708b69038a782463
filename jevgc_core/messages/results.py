"""The content of a tool's result: a string, or a list of blocks."""

from typing import Any

from jevgc_core.messages.attachments import ATTACHMENT_TYPES, read_attachment
from jevgc_core.messages.content import text_of, with_text
from jevgc_core.messages.markers import marker_of
from jevgc_core.messages.model import Attachment, Result
from jevgc_core.messages.provider_blocks import read_provider_block
from jevgc_core.messages.raw import blocks_of, dig, fields_of, fingerprint, replaced, to_json, type_of, unmarked

_ATTACHMENT_WORDS = ("image", "audio", "video", "file", "document", "media")
_CITABLE_DATA = frozenset({"document", "search_result", "searchResult"})


def read_result(call_id: Any, content: Any, failed: bool = False) -> Result:
    """Read a result. Search results, text documents and bare data are read as JSON, to be digested and recalled."""
    if isinstance(content, str):
        return Result(str(call_id), content, failed)
    texts, attachments, fingerprints, tools = [], [], [], []
    structured = citable = False
    for block in blocks_of(content):
        if (text := text_of(block)) is not None:
            texts.append(text)
            continue
        name = type_of(block)
        if tool := _loaded_tool(block):
            tools.append(tool)
        if dig(block, "type") == "tool_reference":
            fingerprints.append(fingerprint(block))
        elif _is_attachment(block):
            attachments.append(_read_any_attachment(block))
            fingerprints.append(attachments[-1].fingerprint)
            citable = citable or attachments[-1].citable
        elif name != "cachePoint":
            texts.append(to_json(unmarked(block)))
            structured, citable = True, citable or name in _CITABLE_DATA
    text, others = "\n".join(texts), "".join(fingerprints)
    return Result(str(call_id), text, failed, tuple(attachments), others, structured, tuple(tools), citable=citable)


def with_result_text(content: Any, text: str, kept: int, text_type: str | None = "text") -> Any:
    """Give a result's content with one text, and its first `kept` attachments.

    The text takes the place of the last one, and the cache marker of any block that goes.
    """
    if content is None or isinstance(content, str):
        return text
    blocks = blocks_of(content)
    if blocks and all(map(_loaded_tool, blocks)):
        return content
    staying: list[Any] = []
    marker: dict[str, Any] = {}
    new: Any = {"type": text_type, "text": text} if text_type else {"text": text}
    place = 0
    for block in blocks:
        if text_of(block) is not None:
            place = len(staying)
            new = new if isinstance(block, str) else with_text(block, text)
            marker.update(marker_of(block))
        elif _loaded_tool(block) or type_of(block) == "cachePoint":
            staying.append(block)
        elif kept and _is_attachment(block):
            staying.append(block)
            kept -= 1
        else:
            marker.update(marker_of(block))
    staying.insert(place, replaced(new, marker))
    return staying


def with_result_content(block: Any, text: str, kept: int) -> Any:
    """Rewrite a block or a message that has the result as its `content`."""
    return replaced(block, {"content": with_result_text(dig(block, "content"), text, kept)})


def _loaded_tool(block: Any) -> str | None:
    """Give the name of the deferred tool that a block loads, as Anthropic or the AI SDK spells it."""
    name = dig(block, "type")
    if name == "tool_reference":
        return str(dig(block, "tool_name"))
    options = dig(block, "providerOptions", "anthropic") if name == "custom" else None
    return str(dig(options, "toolName")) if dig(options, "type") == "tool-reference" else None


def _is_attachment(block: Any) -> bool:
    """Tell an attachment from data. A result's ref depends on the answer, so the rule must not change."""
    name = type_of(block)
    if name == "document" and "type" in fields_of(block):
        return dig(block, "source", "type") not in ("text", "content")
    return any(word in name for word in _ATTACHMENT_WORDS)


def _read_any_attachment(block: Any) -> Attachment:
    if type_of(block) in ATTACHMENT_TYPES:
        return read_attachment(block)
    unknown = read_provider_block(block)
    return Attachment("text/plain", unknown.fingerprint, unknown.text, unknown.tokens)
