"""Conversations that version 0.1.0 read in another way than later versions do. Each function gives one step."""

import json

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

TASK = "Find out why the order is late."


def _text(words):
    return {"type": "text", "text": words}


def _assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def _user(*blocks):
    return {"role": "user", "content": list(blocks)}


def _use(id):
    return {"type": "tool_use", "id": id, "name": "lookup", "input": {"id": id}}


def _result(id, said, **fields):
    return {"type": "tool_result", "tool_use_id": id, "content": said, **fields}


def failed_status(id, said):
    return [_assistant(_use(id)), _user(_result(id, said, status="failed"))]


def denied_with_reason(id, said):
    names = [{"toolCallId": f"{id}-{at}", "toolName": "lookup"} for at in range(2)]
    outputs = [{"type": "text", "value": said}, {"type": "execution-denied", "reason": "Not on a Sunday."}]
    calls = [{"type": "tool-call", **name, "input": {"id": id}} for name in names]
    results = [{"type": "tool-result", **names[at], "output": output} for at, output in enumerate(outputs)]
    return [_assistant(*calls), {"role": "tool", "content": results}]


def wrapped_redacted_thinking(id, said):
    thinking = {"type": "non_standard", "value": {"type": "redacted_thinking", "data": "c2VhbGVk"}}
    call = {"id": id, "name": "lookup", "args": {"id": id}}
    return [AIMessage([thinking], tool_calls=[call]), ToolMessage(said, tool_call_id=id)]


def call_only_in_content(id, said):
    call = {"type": "function_call", "call_id": id, "name": "lookup", "arguments": json.dumps({"id": id})}
    return [AIMessage([call]), ToolMessage(said, tool_call_id=id)]


def repeated_call_id(id, said):
    return [_assistant(_use(id), _use(id)), _user(_result(id, said), _result(id, "Nothing more."))]


def content_and_parts(id, said):
    start = {"type": "step-start"}
    parts = [start, _text("I will look."), start, _text("Which one?")]
    return [
        {"id": f"{id}-a", "role": "assistant", "content": "I will look. Which one?", "parts": parts},
        {"id": f"{id}-u", "role": "user", "content": said, "parts": [_text(said)]},
    ]


def second_call_id(id, said):
    call = {"id": id, "call_id": f"call_{id}", "type": "function", "function": {"name": "lookup", "arguments": "{}"}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": said}]


def several_texts(id, said):
    """The release had one ref for all the texts of a message."""
    first, _, rest = said.partition("\n")
    return [_assistant(_text(f"{id}: {first}"), _text(f"{id}: {first.upper()}")), _user(_text(first), _text(rest))]


SHAPES = [
    failed_status,
    denied_with_reason,
    wrapped_redacted_thinking,
    call_only_in_content,
    repeated_call_id,
    content_and_parts,
    second_call_id,
    several_texts,
]


def opening(shape):
    """Give a first message that suits the shape."""
    is_langchain = isinstance(shape("c", "")[0], AIMessage)
    return HumanMessage(TASK) if is_langchain else {"role": "user", "content": TASK}
