"""One of the core's messages, written in each format. A format may need several messages for it."""

import json


def openai(message):
    results = [{"role": "tool", "tool_call_id": result.call_id, "content": result.text} for result in message.results]
    if message.role == "tool":
        return results
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in message.calls
    ]
    return [*results, {"role": message.role, "content": message.text, **({"tool_calls": calls} if calls else {})}]


def responses(message):
    said = [{"role": message.role, "content": message.text}] if message.text else []
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.calls
    ]
    results = [
        {"type": "function_call_output", "call_id": result.call_id, "output": result.text} for result in message.results
    ]
    return [*results, *said, *calls]


def gemini(message):
    [written] = _in_blocks(
        message,
        "user",
        lambda text: {"text": text},
        lambda call, arguments: {"functionCall": {"id": call.id, "name": call.name, "args": arguments}},
        lambda result: {
            "functionResponse": {"id": result.call_id, "name": "tool", "response": {"output": result.text}}
        },
    )
    return [{"role": "model" if message.role == "assistant" else "user", "parts": written["content"]}]


def anthropic(message):
    return _in_blocks(
        message,
        "user",
        lambda text: {"type": "text", "text": text},
        lambda call, arguments: {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments},
        lambda result: {"type": "tool_result", "tool_use_id": result.call_id, "content": result.text},
    )


def ai_sdk(message):
    return _in_blocks(
        message,
        "tool",
        lambda text: {"type": "text", "text": text},
        lambda call, arguments: {"type": "tool-call", "toolCallId": call.id, "toolName": call.name, "input": arguments},
        lambda result: {
            "type": "tool-result",
            "toolCallId": result.call_id,
            "output": {"type": "text", "value": result.text},
        },
    )


def strands(message):
    return _in_blocks(
        message,
        "user",
        lambda text: {"text": text},
        lambda call, arguments: {"toolUse": {"toolUseId": call.id, "name": call.name, "input": arguments}},
        lambda result: {
            "toolResult": {"toolUseId": result.call_id, "status": "success", "content": [{"text": result.text}]}
        },
    )


def _in_blocks(message, role_of_results, text, call, result):
    blocks = [*map(result, message.results), *([text(message.text)] if message.text else [])]
    blocks += [call(each, json.loads(each.arguments)) for each in message.calls]
    return [{"role": role_of_results if message.role == "tool" else message.role, "content": blocks}]
