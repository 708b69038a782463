"""Gemini generateContent, with the thought signatures of Gemini 3."""

import base64
import json
from typing import ClassVar

from tests.providers.base import Call, Message, Server, call_text, require
from tests.providers.content import text_of
from tests.providers.wire import event_response, json_response

NO_SIGNATURE = "skip_thought_signature_validator"  # accepted in place of a signature, and read here as none


class GeminiServer(Server):
    """With `call_ids=False` calls have no id, so results pair with them by name and order."""

    UNANSWERED_CALL = "Please ensure that the number of function response parts is equal to that of call parts: {}"
    ORPHAN_RESULT = "Please ensure that function response turn comes immediately after a function call turn: {}"
    OVERFLOWS: ClassVar = {
        "too long": "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
    }

    def __init__(self, script, *, call_ids=True, **options):
        super().__init__(script, **options)
        self.call_ids = call_ids
        self._signatures = set()

    def read(self, request):
        body, messages = request.body, request.messages
        groups = body.get("tools", ())
        request.tools = {tool["name"]: tool for group in groups for tool in group.get("functionDeclarations", ())}
        if "systemInstruction" in body:
            messages.append(Message("system", text_of(body["systemInstruction"]["parts"])))
        for content in body["contents"]:
            parts = content.get("parts", ())
            if content.get("role") == "model":
                calls = [Call(call["name"], call.get("args", {}), _id(call)) for call in _each(parts, "functionCall")]
                signatures = [signature for signature in _each(parts, "thoughtSignature") if signature != NO_SIGNATURE]
                text = text_of([part for part in parts if not part.get("thought")])
                messages.append(Message("assistant", text, calls, thinking=signatures))
                continue
            results = _each(parts, "functionResponse")
            for result in results:
                not_object = (
                    "Invalid value at 'function_response.response' (type.googleapis.com/google.protobuf.Struct)"
                )
                require(isinstance(result.get("response"), dict), "response", not_object)
            messages.extend(
                Message("tool", _result_text(result["response"]), call_id=_id(result)) for result in results
            )
            if len(results) < len(parts):
                messages.append(Message("user", text_of(parts)))

    def check(self, request):
        contents = request.body["contents"]
        for content in contents:
            filled = any(any(part.values()) for part in content.get("parts", ()))
            require(filled, "empty", "contents.parts must not be empty.")
        require(contents and contents[-1]["role"] != "model", "roles", "Requests must end with a user turn.")
        for before, content, after in zip([{}, *contents], contents, [*contents[1:], {}], strict=False):
            if calls := _each(content["parts"], "functionCall"):
                misplaced = "function call turn comes immediately after a user turn or after a function response turn"
                require(before.get("role") == "user", "roles", f"Please ensure that {misplaced}.")
                results = _each(after["parts"], "functionResponse")
                require(len(results) == len(calls), "pairing", self.UNANSWERED_CALL.format(len(calls)))
                if not any(call.get("id") for call in calls):
                    in_order = [call["name"] for call in calls] == [result["name"] for result in results]
                    require(in_order, "pairing", "Function responses must be in the order of their calls.")
        for message in request.messages:
            require(self._signatures.issuperset(message.thinking), "signature", "Corrupted thought signature.")
        if self.thinking:
            _check_current_turn(contents)

    def segments(self, request):
        body = request.body
        segments = [self.segment(request.path.partition(":")[0], "")]  # the model
        segments += [self.segment(tool, json.dumps(tool)) for tool in request.tools.values()]
        for content in [body.get("systemInstruction", {}), *body["contents"]]:
            segments += [self._segment(content.get("role"), part) for part in content.get("parts", ())]
        return segments

    def _segment(self, role, part):
        text = "" if part.get("thought") else part.get("text", "")
        if call := part.get("functionCall"):
            text = call_text(Call(call["name"], call.get("args", {})))
        if result := part.get("functionResponse"):
            text = _result_text(result["response"])
        holders = [part, *(result or {}).get("parts", ())]
        segment = self.segment([role, part], text, len(_each(holders, "inlineData") + _each(holders, "fileData")))
        if part.get("thoughtSignature", NO_SIGNATURE) != NO_SIGNATURE:
            segment.tokens += self.thought_tokens
        return segment

    def answer(self, request, reply):
        parts = [{"functionCall": {"name": call.name, "args": call.args}} for call in reply.calls]
        if self.call_ids:
            for part, call in zip(parts, reply.calls, strict=True):
                part["functionCall"]["id"] = call.id
        text = [{"text": reply.text}] if reply.text or not parts else []
        if self.thinking:  # a step is signed even when it shows no thought
            signature = base64.b64encode(self.new_id("signature").encode()).decode()
            self._signatures.add(signature)
            (parts or text)[0]["thoughtSignature"] = signature
        thought = [{"text": self.thought, "thought": True}] if reply.thinks and self.thought else []
        parts = [*thought, *reply.blocks, *text, *parts]
        billed = request.billed
        counts = {
            "promptTokenCount": billed.input_tokens,
            "cachedContentTokenCount": billed.cache_reads,
            "candidatesTokenCount": billed.output_tokens - billed.thinking_tokens,
            "thoughtsTokenCount": billed.thinking_tokens,
            "totalTokenCount": billed.input_tokens + billed.output_tokens,
        }
        usage = {name: count for name, count in counts.items() if count}  # Gemini leaves out a count of zero
        last = {**_candidate(parts, finishReason="STOP"), "usageMetadata": usage}
        if "streamGenerateContent" not in request.path:
            return json_response(last)
        chunks = [_candidate([part]) for part in parts[:-1]]
        return event_response([*chunks, {**last, **_candidate(parts[-1:], finishReason="STOP")}])

    def error_body(self, refusal):
        return {"error": {"code": refusal.status, "message": str(refusal), "status": "INVALID_ARGUMENT"}}


def _check_current_turn(contents):
    for content in reversed(contents):
        if content["role"] == "user" and _each(content["parts"], "text"):
            return
        calls = [part for part in content["parts"] if "functionCall" in part]
        missing = "Function call is missing a thought_signature in functionCall parts."
        require(not calls or calls[0].get("thoughtSignature"), "signature", missing)


def _candidate(parts, **fields):
    return {"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, **fields}]}


def _each(parts, key):
    return [part[key] for part in parts if key in part]


def _id(call_or_result):
    return call_or_result.get("id") or call_or_result["name"]


def _result_text(response):
    values = list(response.values())
    return values[0] if len(values) == 1 and isinstance(values[0], str) else json.dumps(response)
