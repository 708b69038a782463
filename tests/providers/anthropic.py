"""The Anthropic Messages API. Consecutive messages of one role count as one."""

import json

from tests.providers.base import event_response, json_response
from tests.providers.claude import BINDING_BETA, Block, ClaudeServer


class AnthropicServer(ClaudeServer):
    UNANSWERED_CALL = "`tool_use` ids were found without `tool_result` blocks immediately after: {}."
    ORPHAN_RESULT = "unexpected `tool_use_id` found in `tool_result` blocks: {}."
    OVERFLOW = "prompt is too long: {tokens} tokens > {window} maximum"

    def blocks(self, request):
        body = request.body
        sections = [(name, name, body.get(name)) for name in ("tools", "system")]
        sections += [(m["role"], f"messages.{i}.content", m["content"]) for i, m in enumerate(body["messages"])]
        blocks = [
            _block(role, f"{path}.{index}", data)
            for role, path, content in sections
            for index, data in enumerate(_as_blocks(content))
        ]
        if body.get("cache_control") and blocks:
            blocks[-1].marked = True
        return blocks

    def settings(self, request):
        return request.body.get("thinking", {}), request.headers.get("anthropic-beta", "")

    def render(self, request, content, stop_reason, uncached):
        message = {
            "id": self.new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": stop_reason,
            "usage": {
                "input_tokens": uncached,
                "output_tokens": 1,
                "cache_read_input_tokens": request.cache_read,
                "cache_creation_input_tokens": request.cache_write,
            },
        }
        if BINDING_BETA in self.settings(request)[1]:
            dropped = {"type": "thinking_dropped", "reason": "prefix_binding_mismatch"}
            message["input_transformations"] = [{**dropped, "path": path} for path in request.dropped_thinking]
        return event_response(list(_events(message))) if request.body.get("stream") else json_response(message)

    def error_body(self, refusal):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": str(refusal)}}


def _as_blocks(content):
    if not content:
        return []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _unmarked(data):
    return {key: value for key, value in data.items() if key != "cache_control"}


def _block(role, path, data):
    block = Block(role, path, _unmarked(data), bool(data.get("cache_control")))
    if block.kind == "tool_result":
        parts = _as_blocks(data.get("content"))
        block.data["content"] = [_unmarked(part) for part in parts]
        block.marked |= any(part.get("cache_control") for part in parts)
    return block


def _events(message):
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            unfilled, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            unfilled = {key: "" for key in block if key != "type"}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in unfilled]
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **unfilled}}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}
