"""Read a tool or retrieval span in the GenAI conventions, old and new, or in OpenInference."""

import json
import re
from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import StatusCode

from jevgc_core.errors import InputError
from jevgc_core.messages import PLAIN
from jevgc_core.spans.record import SpanRecord, as_text

Attributes = Mapping[str, Any]

# Strands writes `content` and `message` in these events or, if asked to, on the span itself.
_EVENTS = ("gen_ai.tool.message", "gen_ai.choice", "gen_ai.client.inference.operation.details", "exception")
_INPUTS = ("gen_ai.tool.call.arguments", "gen_ai.retrieval.query.text", "input.value", "content")
# `output.value` goes before the documents' own attributes, of which the SDK keeps 128 at most.
_OUTPUTS = ("gen_ai.tool.call.result", "gen_ai.retrieval.documents", "output.value", "message")
_DOCUMENT = re.compile(r"retrieval\.documents\.(\d+)\.document\.(\w+)")
_BLOCK_KEYS = frozenset({"text", "json", "image", "document"})


def is_item(attributes: Attributes) -> bool:
    operation, kind = attributes.get("gen_ai.operation.name"), attributes.get("openinference.span.kind")
    if operation in ("execute_tool", "retrieval") or kind in ("TOOL", "RETRIEVER"):
        return True
    if kind == "AGENT":  # so OpenInference calls a LangChain tool with "agent" in its name
        return "tool.name" in attributes
    return operation is None and "gen_ai.tool.name" in attributes


def conversation_of(attributes: Attributes) -> str | None:
    for key in ("gen_ai.conversation.id", "session.id"):
        if (found := attributes.get(key)) not in (None, ""):
            return str(found)
    return None


def read_span(span: ReadableSpan, thread: str | None) -> SpanRecord:
    """Its output is None if the instrumentation recorded none."""
    attributes = dict(span.attributes or {})
    for event in span.events:
        if event.name in _EVENTS:
            attributes.update(event.attributes or {})
    name = attributes.get("gen_ai.tool.name") or attributes.get("tool.name") or span.name.removeprefix("execute_tool ")
    given = next((attributes[key] for key in _INPUTS if key in attributes), None)
    output = _output(attributes)
    failed = attributes.get("gen_ai.tool.status") == "error"
    match _parsed(output):
        case {"type": "tool", "data": {"content": content, "tool_call_id": _, **message}} | {
            "type": "tool",
            "content": content,
            "tool_call_id": _,
            **message,
        }:  # a LangChain ToolMessage
            output, failed = _content_text(content), failed or message.get("status") == "error"
        case [*blocks] if blocks and all(map(_is_block, blocks)):
            output = _content_text(blocks)
    error = None
    if failed or span.status.status_code is StatusCode.ERROR or "error.type" in attributes:
        told = span.status.description or attributes.get("exception.message")
        error = as_text(told or output or attributes.get("error.type") or "failed")
    return SpanRecord(str(name).strip() or "tool", output, given, error, thread)


def _output(attributes: Attributes) -> Any:
    for key in _OUTPUTS:
        if key in attributes:
            return attributes[key]
    match _parsed(attributes.get("gen_ai.output.messages")):
        case [{"parts": [{"type": "tool_call_response", "response": response}]}]:
            return as_text(response)
    documents: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if found := _DOCUMENT.fullmatch(key):
            documents.setdefault(int(found[1]), {})[found[2]] = value
    return [documents[place] for place in sorted(documents)] or None


def _parsed(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) and value.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _is_block(block: Any) -> bool:
    """Strands wraps a result in blocks of one key each. A tool's own rows have more."""
    return isinstance(block, dict) and len(block) == 1 and block.keys() <= _BLOCK_KEYS


def _content_text(content: Any) -> str:
    """The text of content blocks, or all of them as JSON if that would leave something out."""
    try:
        result = PLAIN.read({"role": "tool", "tool_call_id": "", "content": content}).results[0]
    except InputError:
        return as_text(content)
    return as_text(content) if result.fingerprint or result.structured else result.text
