"""OpenAI Chat Completions. It returns no reasoning, so `thinking` changes nothing."""

import json

from tests.providers.base import Call, Message, Server, event_response, json_response, require, text_of


class OpenAIChatServer(Server):
    UNANSWERED_CALL = (
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
        "'tool_call_id'. The following tool_call_ids did not have response messages: {}"
    )
    ORPHAN_RESULT = "Messages with role 'tool' must be a response to a preceding message with 'tool_calls': {}"
    OVERFLOW = (
        "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens. "
        "Please reduce the length of the messages."
    )

    def read(self, request):
        request.tools = {tool["function"]["name"]: tool for tool in request.body.get("tools", ())}
        for message in request.body["messages"]:
            calls = [
                Call(call["function"]["name"], json.loads(call["function"]["arguments"]), call["id"])
                for call in message.get("tool_calls", ())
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
        head = {"id": self.new_id("chatcmpl"), "created": 0, "model": request.body["model"]}
        end = {"index": 0, "finish_reason": "tool_calls" if reply.calls else "stop"}
        usage = {"prompt_tokens": request.tokens, "completion_tokens": 1, "total_tokens": request.tokens + 1}
        if not request.body.get("stream"):
            choices = [{**end, "message": message}]
            return json_response({**head, "object": "chat.completion", "choices": choices, "usage": usage})
        chunks = [{"choices": [{"index": 0, "delta": message}]}, {"choices": [{**end, "delta": {}}]}]
        if request.body.get("stream_options", {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        return event_response([{**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks])

    def error_body(self, refusal):
        return openai_error(refusal, "messages")


def openai_error(refusal, param):
    code = "context_length_exceeded" if refusal.rule == "overflow" else None
    return {"error": {"message": str(refusal), "type": "invalid_request_error", "param": param, "code": code}}
