"""Bedrock Converse and ConverseStream, serving Claude."""

import base64
import itertools
import json
import struct
import zlib
from typing import ClassVar

from tests.providers.anthropic import CONTEXT_LIMIT
from tests.providers.base import require
from tests.providers.claude import ClaudeServer
from tests.providers.claude_blocks import Block
from tests.providers.content import text_of
from tests.providers.wire import json_response

TEXT_FORMATS = ("txt", "md", "csv", "html")


class BedrockServer(ClaudeServer):
    UNANSWERED_CALL = "Expected toolResult blocks for the following Ids: {}"
    ORPHAN_RESULT = "The number of toolResult blocks exceeds the number of toolUse blocks of previous turn: {}"
    OVERFLOWS: ClassVar = {"too long": "Input is too long for requested model.", "context limit": CONTEXT_LIMIT}
    CALL_RUNS_ARE_ONE_POSITION = False

    def blocks(self, request):
        body, blocks = request.body, []
        sections = [("tools", body.get("toolConfig", {}).get("tools", ())), ("system", body.get("system", ()))]
        sections += [(message["role"], message["content"]) for message in body["messages"]]
        for number, (role, content) in enumerate(sections, -2):
            path = role if number < 0 else f"messages.{number}.content"
            for index, data in enumerate(content):
                if "cachePoint" in data:
                    require(blocks, "breakpoints", "There is nothing available to cache.")
                    blocks[-1].markers.append(data["cachePoint"].get("ttl", "5m"))
                else:
                    blocks.append(Block(role, f"{path}.{index}", _from_converse(data)))
        return blocks

    def settings(self, request):
        fields = request.body.get("additionalModelRequestFields", {})
        choice = request.body.get("toolConfig", {}).get("toolChoice", {})
        return fields | {
            "model": request.path.split("/")[2],
            "betas": fields.get("anthropic_beta", ()),
            "tool_choice": None if "auto" in choice else choice,
            "max_tokens": request.body.get("inferenceConfig", {}).get("maxTokens", 0),
        }

    def check(self, request):
        roles = [message["role"] for message in request.body["messages"]]
        alternates = all(first != second for first, second in itertools.pairwise(roles))
        require(alternates, "roles", "A conversation must alternate between user and assistant roles.")
        no_config = "The toolConfig field must be defined when using toolUse and toolResult content blocks."
        require(request.tools or not request.texts("tool"), "tool_config", no_config)
        super().check(request)

    def render(self, request, content, stop_reason):
        billed = request.billed
        writes = {"1h": billed.long_cache_writes, "5m": billed.cache_writes - billed.long_cache_writes}
        usage = {
            "inputTokens": billed.uncached,
            "outputTokens": billed.output_tokens,
            "totalTokens": billed.input_tokens + billed.output_tokens,
            "cacheReadInputTokens": billed.cache_reads,
            "cacheWriteInputTokens": billed.cache_writes,
            "cacheDetails": [{"ttl": ttl, "inputTokens": tokens} for ttl, tokens in writes.items() if tokens],
        }
        metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
        message = {"role": "assistant", "content": [_to_converse(block) for block in content]}
        if not request.path.endswith("converse-stream"):
            return json_response({"output": {"message": message}, "stopReason": stop_reason, **metadata})
        events = [*_events(message), ("messageStop", {"stopReason": stop_reason}), ("metadata", metadata)]
        return 200, {"Content-Type": "application/vnd.amazon.eventstream"}, b"".join(_frame(*event) for event in events)

    def refuse(self, request, refusal):
        status, headers, payload = super().refuse(request, refusal)
        return status, {**headers, "x-amzn-ErrorType": "ValidationException"}, payload

    def error_body(self, refusal):
        return {"message": str(refusal)}


def _from_converse(data):
    match data:
        case {"toolSpec": spec}:
            return spec
        case {"text": text}:
            return {"type": "text", "text": text}
        case {"json": value}:
            return {"type": "text", "text": json.dumps(value)}
        case {"toolUse": call}:
            return {"type": "tool_use", "id": call["toolUseId"], "name": call["name"], "input": call["input"]}
        case {"toolResult": result}:
            fields = {"tool_use_id": result["toolUseId"], "is_error": result.get("status") == "error"}
            return {"type": "tool_result", **fields, "content": [_from_converse(part) for part in result["content"]]}
        case {"reasoningContent": {"reasoningText": reasoning}}:
            return {"type": "thinking", "thinking": reasoning["text"], "signature": reasoning.get("signature")}
        case {"image": image}:
            return {"type": "image", "source": image["source"]}
        case {"document": document}:
            return {"type": "document", "title": document["name"], "source": _source_of(document)}
        case {"citationsContent": cited}:
            citations = [_citation(citation) for citation in cited.get("citations", ())]
            return {"type": "text", "text": text_of(cited["content"]), "citations": citations}
    return data


def _source_of(document):
    source = document["source"]
    if "text" in source:
        return {"type": "text", "data": source["text"]}
    if "bytes" in source and document.get("format") in TEXT_FORMATS:
        return {"type": "text", "data": base64.b64decode(source["bytes"]).decode(errors="replace")}
    return {"type": "base64", "data": source}


def _citation(citation):
    [(kind, location)] = citation["location"].items()
    return {
        "type": "char_location" if kind == "documentChar" else kind,
        "document_index": location.get("documentIndex"),
        "cited_text": text_of(citation.get("sourceContent")),
    }


def _to_converse(block):
    if block["type"] == "thinking":
        return {"reasoningContent": {"reasoningText": {"text": block["thinking"], "signature": block["signature"]}}}
    if block["type"] == "tool_use":
        return {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}
    return {"text": block["text"]}


def _events(message):
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(message["content"]):
        at, deltas = {"contentBlockIndex": index}, [block]
        if call := block.get("toolUse"):
            yield "contentBlockStart", {**at, "start": {"toolUse": {key: call[key] for key in ("toolUseId", "name")}}}
            deltas = [{"toolUse": {"input": json.dumps(call["input"])}}]
        elif reasoning := block.get("reasoningContent"):
            deltas = [{"reasoningContent": {key: value}} for key, value in reasoning["reasoningText"].items()]
        for delta in deltas:
            yield "contentBlockDelta", {**at, "delta": delta}
        yield "contentBlockStop", at


def _frame(name, event):
    """One message of AWS's binary event stream, which botocore can read but not write."""
    string_type = 7
    headers = b"".join(
        bytes([len(key)]) + key + struct.pack(">BH", string_type, len(value)) + value
        for key, value in {b":message-type": b"event", b":event-type": name.encode()}.items()
    )
    payload = json.dumps(event).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    return _checksummed(_checksummed(prelude) + headers + payload)


def _checksummed(data):
    return data + struct.pack(">I", zlib.crc32(data))
