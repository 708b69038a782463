"""OpenAI Responses, with the whole history in each request (no `previous_response_id`)."""

import json

from tests.providers.base import THOUGHT, Call, Message, Server, event_response, json_response, require, text_of
from tests.providers.openai_chat import openai_error


class OpenAIResponsesServer(Server):
    UNANSWERED_CALL = "No tool output found for function call {}."
    ORPHAN_RESULT = "No tool call found for function call output with call_id {}."
    OVERFLOW = "Your input exceeds the context window of this model. Please adjust your input and try again."

    def __init__(self, script, **options):
        super().__init__(script, **options)
        self._item_after = {}  # id of a reasoning item -> the item that it led to

    def read(self, request):
        request.tools = {tool["name"]: tool for tool in request.body.get("tools", ())}
        messages = request.messages
        if request.body.get("instructions"):
            messages.append(Message("system", request.body["instructions"]))
        for item in request.body["input"]:
            kind, role = item.get("type"), item.get("role", "assistant")
            if kind == "function_call_output":
                messages.append(Message("tool", text_of(item["output"]), call_id=item["call_id"]))
            elif role != "assistant":
                messages.append(Message(role.replace("developer", "system"), text_of(item["content"])))
            else:
                if not messages or messages[-1].role != "assistant":
                    messages.append(Message("assistant"))
                if kind == "reasoning":
                    messages[-1].thinking.append(item["id"])
                elif kind == "function_call":
                    messages[-1].calls.append(Call(item["name"], json.loads(item["arguments"]), item["call_id"]))
                else:
                    messages[-1].text += text_of(item["content"])

    def check(self, request):
        items = request.body["input"]
        require(items, "empty", "Invalid 'input': empty array.")
        ids = [item["id"] for item in items if "id" in item]
        require(len(ids) == len(set(ids)), "pairing", "Duplicate item found. Remove duplicate items from your input.")
        reasoning_before = {item["id"]: reasoning for reasoning, item in self._item_after.items()}
        for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
            name = f"Item '{item.get('id')}' of type '{item.get('type')}'"
            if item.get("type") == "reasoning":
                require(item["id"] in self._item_after, "reasoning", f"Item with id '{item['id']}' not found.")
                key = "call_id" if "call_id" in after else "id"
                followed = key in after and after[key] == self._item_after[item["id"]].get(key)
                require(followed, "reasoning", f"{name} was provided without its required following item.")
            elif reasoning := reasoning_before.get(item.get("id")):
                missing = f"{name} was provided without its required 'reasoning' item: '{reasoning}'."
                require(before.get("id") == reasoning, "reasoning", missing)

    def answer(self, request, reply):
        output = []
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            output.append({"type": "message", "id": self.new_id("msg"), "role": "assistant", "content": content})
        for call in reply.calls:
            fields = {"call_id": call.id, "name": call.name, "arguments": json.dumps(call.args)}
            output.append({"type": "function_call", "id": self.new_id("fc"), **fields})
        if reply.thinks and output:
            summary = [{"type": "summary_text", "text": THOUGHT}]
            reasoning = {"id": self.new_id("rs"), "summary": summary, "encrypted_content": self.new_id("encrypted")}
            self._item_after[reasoning["id"]] = output[0]
            output.insert(0, {"type": "reasoning", **reasoning})
        response = {
            "id": self.new_id("resp"),
            "object": "response",
            "created_at": 0,
            "model": request.body["model"],
            "status": "completed",
            "output": output,
            "usage": {"input_tokens": request.tokens, "output_tokens": 1, "total_tokens": request.tokens + 1},
        }
        return event_response(list(_events(response))) if request.body.get("stream") else json_response(response)

    def refuse(self, request, refusal):
        if refusal.rule == "overflow" and request.body.get("stream"):  # reported inside a stream that began with 200
            return event_response([{"type": "error", **self.error_body(refusal)}])
        return super().refuse(request, refusal)

    def error_body(self, refusal):
        return openai_error(refusal, "input")


def _events(response):
    yield {"type": "response.created", "response": {**response, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        unfilled = {key: type(item[key])() for key in ("summary", "content", "arguments") if key in item}
        yield {"type": "response.output_item.added", **at, "item": {**item, **unfilled}}
        if item["type"] == "reasoning":
            part = {"type": "summary_text", "text": ""}
            yield {"type": "response.reasoning_summary_part.added", **at, "summary_index": 0, "part": part}
            yield {"type": "response.reasoning_summary_text.delta", **at, "summary_index": 0, "delta": THOUGHT}
        elif item["type"] == "message":
            text = text_of(item["content"])
            yield {"type": "response.output_text.delta", **at, "content_index": 0, "delta": text}
            yield {"type": "response.output_text.done", **at, "content_index": 0, "text": text}
        else:
            yield {"type": "response.function_call_arguments.delta", **at, "delta": item["arguments"]}
        yield {"type": "response.output_item.done", **at, "item": item}
    yield {"type": "response.completed", "response": response}
