"""The Anthropic Messages API. Consecutive messages of one role count as one."""

import json
from typing import ClassVar

from tests.providers.claude import BINDING_BETA, ClaudeServer
from tests.providers.claude_blocks import SERVER_CALLS, Block
from tests.providers.content import unmarked
from tests.providers.wire import event_response, json_response

CONTEXT_LIMIT = (
    "input length and `max_tokens` exceed context limit: {tokens} + {reserved} > {window}, "
    "decrease input length or `max_tokens` and try again"
)


class AnthropicServer(ClaudeServer):
    UNANSWERED_CALL = "`tool_use` ids were found without `tool_result` blocks immediately after: {}."
    ORPHAN_RESULT = "unexpected `tool_use_id` found in `tool_result` blocks: {}."
    OVERFLOWS: ClassVar = {
        "too long": "prompt is too long: {tokens} tokens > {window} maximum",
        "context limit": CONTEXT_LIMIT,
    }

    def blocks(self, request):
        body = request.body
        blocks = [block for name in ("tools", "system") for block in _blocks(name, name, body.get(name))]
        last_user = max((at for at, message in enumerate(body["messages"]) if message["role"] == "user"), default=0)
        for at, message in enumerate(body["messages"]):
            for block in _blocks(message["role"], f"messages.{at}.content", message.get("content")):
                block.passing = message.get("clear_at") == "next_user_message"
                block.cleared = block.passing and at < last_user
                blocks.append(block)
        if markable := [block for block in blocks if block.takes_marker]:
            markable[-1].markers += _markers([body])
        return blocks

    def settings(self, request):
        return request.body | {"betas": request.headers.get("anthropic-beta", "")}

    def render(self, request, content, stop_reason):
        billed = request.billed
        message = {
            "id": self.new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": stop_reason,
            "usage": {
                "input_tokens": billed.uncached,
                "output_tokens": billed.output_tokens,
                "output_tokens_details": {"thinking_tokens": billed.thinking_tokens},
                "cache_read_input_tokens": billed.cache_reads,
                "cache_creation_input_tokens": billed.cache_writes,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": billed.cache_writes - billed.long_cache_writes,
                    "ephemeral_1h_input_tokens": billed.long_cache_writes,
                },
            },
        }
        if BINDING_BETA in self.settings(request)["betas"]:
            dropped = {"type": "thinking_dropped", "reason": "prefix_binding_mismatch"}
            message["input_transformations"] = [{**dropped, "path": path} for path in request.dropped_thinking]
        return event_response(list(_events(message))) if request.body.get("stream") else json_response(message)

    def error_body(self, refusal):
        kind = "request_too_large" if refusal.rule == "too_large" else "invalid_request_error"
        return {"type": "error", "error": {"type": kind, "message": str(refusal)}}


def _as_list(content):
    if not content:
        return []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _markers(holders):
    return [holder["cache_control"].get("ttl", "5m") for holder in holders if holder.get("cache_control")]


def _blocks(role, path, content):
    for index, data in enumerate(_as_list(content)):
        block = Block(role, f"{path}.{index}", unmarked(data), _markers([data]))
        if block.kind == "tool_result":
            parts = _as_list(data.get("content"))
            block.data["content"] = [unmarked(part) for part in parts]
            block.markers[:0] = _markers(parts)
        yield block


def _events(message):
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        unfilled, deltas = _in_deltas(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | unfilled}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    usage = {key: value for key, value in message["usage"].items() if key != "cache_creation"}  # only at the start
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


def _in_deltas(block):
    """The fields that are empty at a block's start, and the deltas that fill them. A server's result comes whole."""
    if block["type"] in ("tool_use", *SERVER_CALLS):
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    if block["type"] == "compaction":
        return {"content": None}, [{"type": "compaction_delta", "content": block["content"]}]
    unfilled = {key: "" for key in ("text", "thinking", "signature") if key in block}
    deltas = [{"type": f"{key}_delta", key: block[key]} for key in unfilled]
    if block.get("citations"):
        unfilled["citations"] = []
        deltas += [{"type": "citations_delta", "citation": citation} for citation in block["citations"]]
    return unfilled, deltas
