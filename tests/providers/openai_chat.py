"""OpenAI Chat Completions. Reasoning is counted as output, but is not returned."""

import json
from typing import ClassVar

from tests.providers.base import Call, Message, call_text, require
from tests.providers.content import text_of
from tests.providers.openai_base import MODEL_MAXIMUM, Entry, OpenAIServer
from tests.providers.wire import event_response, json_response

_REDUCE = "messages resulted in {tokens} tokens. Please reduce the length of the messages."


class OpenAIChatServer(OpenAIServer):
    PARAM = "messages"
    UNANSWERED_CALL = (
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
        "'tool_call_id'. The following tool_call_ids did not have response messages: {}"
    )
    ORPHAN_RESULT = "Messages with role 'tool' must be a response to a preceding message with 'tool_calls': {}"
    OVERFLOWS: ClassVar = {
        "too long": "This model's maximum context length is {window} tokens. However, your " + _REDUCE,
        "configured limit": "Input tokens exceed the configured limit of {window} tokens. Your " + _REDUCE,
        "available context": "request ({tokens} tokens) exceeds the available context size ({window} tokens)",
        "model maximum": MODEL_MAXIMUM,
    }

    def read(self, request):
        request.tools = {tool["function"]["name"]: tool for tool in request.body.get("tools", ())}
        for message in request.body["messages"]:
            calls = [
                Call(call["function"]["name"], json.loads(call["function"]["arguments"]), call["id"])
                for call in message.get("tool_calls") or ()
            ]
            role = message["role"].replace("developer", "system")
            request.messages.append(
                Message(role, text_of(message.get("content")), calls, message.get("tool_call_id", ""))
            )

    def check(self, request):
        require(request.messages, "empty", "Invalid 'messages': empty array.")
        for index, message in enumerate(request.body["messages"]):
            has_content = message.get("content") not in (None, [])
            require(has_content or message.get("tool_calls"), "empty", f"Invalid 'messages[{index}].content'.")
            require(message.get("tool_calls") != [], "empty", f"Invalid 'messages[{index}].tool_calls': empty array.")

    def entries(self, request):
        yield Entry("tools", [(self.segment(tool, json.dumps(tool)), None) for tool in request.tools.values()])
        for sent, message in zip(request.body["messages"], request.messages, strict=True):
            calls = [(self.segment([call.id, call_text(call)], call_text(call)), None) for call in message.calls]
            yield Entry(message.role, self.parts([message.role, message.call_id], sent.get("content")) + calls)

    def answer(self, request, reply):
        message = {"role": "assistant", "content": reply.text or None}
        if reply.calls:
            message["tool_calls"] = [
                {
                    "index": index,
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": json.dumps(call.args)},
                }
                for index, call in enumerate(reply.calls)
            ]
        head = {"id": self.new_id("chatcmpl"), "created": 1, "model": request.body["model"]}
        end = {"index": 0, "finish_reason": "tool_calls" if reply.calls else "stop"}
        billed = request.billed
        usage = {
            "prompt_tokens": billed.input_tokens,
            "prompt_tokens_details": {"cached_tokens": billed.cache_reads, "cache_write_tokens": billed.cache_writes},
            "completion_tokens": billed.output_tokens,
            "completion_tokens_details": {"reasoning_tokens": billed.thinking_tokens},
            "total_tokens": billed.input_tokens + billed.output_tokens,
        }
        if not request.body.get("stream"):
            choices = [{**end, "message": message}]
            return json_response({**head, "object": "chat.completion", "choices": choices, "usage": usage})
        chunks = [{"choices": [{"index": 0, "delta": message}]}, {"choices": [{**end, "delta": {}}]}]
        if request.body.get("stream_options", {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        return event_response([{**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks])
