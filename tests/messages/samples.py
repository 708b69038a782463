"""A history in each format that holds every kind of part. Those of a framework are made only where it is installed."""

import sys

import pytest

from tests.messages.helpers import MARK, NOTES, assistant, base64, data_url, document, image, png, text, user

PICTURE = png(280, 280)
SEARCH_RESULT = {"type": "search_result", "source": "wiki", "title": "Berths", "content": [text("Berth 4 is free.")]}
THINKING = {"type": "thinking", "thinking": "Look it up.", "signature": "c2ln"}
UNKNOWN = {"type": "hologram", "caption": "A crate, turning."}


def openai():
    calls = [
        {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"crate":7}'}},
        {"id": "c2", "type": "custom", "custom": {"name": "sql", "input": "select 1"}},
    ]
    picture = {"type": "image_url", "image_url": {"url": data_url("image/png", PICTURE), "detail": "high"}}
    file = {"type": "file", "file": {"filename": "a.txt", "file_data": data_url("text/plain", NOTES)}}
    return [
        {"role": "developer", "content": "Be brief."},
        user(text("Where is it?"), picture, file, document(), UNKNOWN),
        {"role": "assistant", "content": None, "tool_calls": calls, "thinking_blocks": [THINKING]},
        {"role": "tool", "tool_call_id": "c1", "content": "At berth 4."},
        {"role": "tool", "tool_call_id": "c2", "content": [text("1"), text("row", **MARK)]},
        {"role": "assistant", "content": "Once more.", "function_call": {"name": "find", "arguments": "{}"}},
        {"role": "function", "name": "find", "content": "Still there."},
        {"role": "assistant", "content": "At berth 4.", "reasoning_content": "It has not moved."},
        {"role": "user", "content": "Thanks \ud83d"},
    ]


def anthropic():
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "berths"}}
    page = {"type": "web_search_result", "url": "https://port.example", "title": "Port", "encrypted_content": "c2Vh"}
    found = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [page]}
    uses = [{"type": "tool_use", "id": f"c{at}", "name": "find", "input": {"crate": at}} for at in range(4)]
    contents = [
        "At berth 4.",
        [text("Two photos:"), image(), image(56, 56) | MARK, {"type": "floor_plan_image", "rooms": 3}],
        [SEARCH_RESULT | MARK, document(), UNKNOWN, {"crate": 7, "kg": 12}],
        [text("Loaded."), {"type": "tool_reference", "tool_name": "weigh"}],
    ]
    results = [{"type": "tool_result", "tool_use_id": f"c{at}", "content": body} for at, body in enumerate(contents)]
    return [
        user(document(title="Notes", **MARK), image(), SEARCH_RESULT, text("Where is it?"), text("Be quick.")),
        assistant(THINKING, {"type": "compaction", "content": "So far, nothing."}, search, found, text("Hm."), *uses),
        user(results[0] | {"is_error": True}, *results[1:]),
        assistant({"type": "redacted_thinking", "data": "c2VhbGVk"}, uses[0], UNKNOWN),
        user(results[0] | MARK, text("Stop there.")),
    ]


def aisdk():
    names = [{"toolCallId": f"c{at}", "toolName": "find"} for at in range(4)]
    outputs = [
        {"type": "json", "value": {"berth": 4}},
        {"type": "error-text", "value": "No such crate."},
        {"type": "content", "value": [text("A photo:"), {"type": "image-data", "data": base64(PICTURE)}]},
    ]
    thinking = {"type": "reasoning", "text": "Hm.", "providerOptions": {"anthropic": {"signature": "c2ln"}}}
    marked = text("Where is it?", providerOptions={"anthropic": {"cacheControl": {"type": "ephemeral"}}})
    file = {"type": "file", "data": base64(NOTES), "mediaType": "text/plain"}
    return [
        {"role": "system", "content": "Be brief."},
        user({"type": "image", "image": PICTURE}, file, UNKNOWN, marked),
        assistant(
            thinking,
            {"type": "tool-call", **names[3], "input": {}, "providerExecuted": True},
            {"type": "tool-result", **names[3], "output": outputs[0]},
            *({"type": "tool-call", **name, "input": {"crate": 7}} for name in names[:3]),
        ),
        {
            "role": "tool",
            "content": [{"type": "tool-result", **names[at], "output": output} for at, output in enumerate(outputs)],
        },
    ]


def strands():
    picture = {"image": {"format": "png", "source": {"bytes": PICTURE}}}
    file = {"document": {"format": "md", "name": "notes", "source": {"bytes": NOTES.encode()}}}
    point = {"cachePoint": {"type": "default"}}
    found = {"searchResult": {"source": "wiki", "title": "Berths", "content": [{"text": "Berth 4 is free."}]}}
    contents = [[{"json": {"berth": 4}}], [{"text": "A photo:"}, picture, file], [found]]
    results = [{"toolUseId": f"c{at}", "status": "success", "content": body} for at, body in enumerate(contents)]
    results[0]["status"] = "error"
    return [
        user({"text": "Where is it?"}, picture, file, {"guardContent": {"text": {"text": "Crates only."}}}, point),
        assistant(
            {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}},
            {"citationsContent": {"content": [{"text": "It is late."}], "citations": [{"title": "notes"}]}},
            *({"toolUse": {"toolUseId": f"c{at}", "name": "find", "input": {"crate": at}}} for at in range(3)),
            tracking_id="t1",
        ),
        user(*({"toolResult": result} for result in results), point),
    ]


def anthropic_objects():
    types = pytest.importorskip("anthropic.types")
    blocks = [
        types.ThinkingBlock(**THINKING),
        types.TextBlock(type="text", text="Hm."),
        types.ServerToolUseBlock(type="server_tool_use", id="s1", name="web_search", input={"query": "berths"}),
        types.ToolUseBlock(type="tool_use", id="c1", name="find", input={"crate": 7}),
    ]
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [types.TextBlock(type="text", text="Berth 4.")]}
    return [{"role": "user", "content": "Where is it?"}, assistant(*blocks), user(result)]


def openai_objects():
    message = pytest.importorskip("openai.types.chat").ChatCompletionMessage
    return [message(**raw) if raw["role"] == "assistant" else raw for raw in openai()]


def langchain():
    messages = pytest.importorskip("langchain_core.messages")
    call = {"id": "c1", "name": "find", "args": {"crate": 7}}
    broken = {"id": "c2", "name": "find", "args": '{"crate', "error": None}
    picture = {"type": "image", "base64": base64(PICTURE), "mime_type": "image/png"}
    file = {"type": "file", "source_type": "text", "text": NOTES, "mime_type": "text/plain"}
    use = {"type": "tool_use", "id": "c1", "name": "find", "input": {}, "partial_json": '{"crate": 7}'}
    echo = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "find", "arguments": '{"crate":7}'}
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]}
    search = {"type": "web_search_call", "id": "ws_1", "action": {"query": "berths"}}
    return [
        messages.SystemMessage("Be brief."),
        messages.HumanMessage(["Where is it?", picture, file, UNKNOWN, {"cachePoint": {"type": "default"}}], id="m1"),
        messages.AIMessage([THINKING, text("Hm."), use], tool_calls=[call], invalid_tool_calls=[broken]),
        messages.ToolMessage("At berth 4.", tool_call_id="c1", artifact={"berth": 4}),
        messages.ToolMessage([text("Bad JSON."), picture, SEARCH_RESULT], tool_call_id="c2", status="error"),
        messages.AIMessage([reasoning, search, echo], tool_calls=[call]),
        messages.ToolMessage([{"crate": 7, "kg": 12}], tool_call_id="c1"),
        messages.AIMessage("At berth 4.", additional_kwargs={"thinking_blocks": [THINKING]}),
        messages.ChatMessage("Thanks.", role="user"),
    ]


def vercel():
    if sys.version_info < (3, 12):
        pytest.skip("Vercel's ai needs Python 3.12")
    types = pytest.importorskip("ai.types.messages")
    picture = types.FilePart(data=PICTURE, media_type="image/png")
    notes = types.FilePart(data=base64(NOTES), media_type="text/plain")
    names = [{"tool_call_id": f"c{at}", "tool_name": "find"} for at in range(4)]
    said = [
        types.ReasoningPart(text="Hm.", provider_metadata={"anthropic": {"signature": "c2ln"}}),
        types.BuiltinToolCallPart(**names[3], tool_args='{"query":"berths"}'),
        types.BuiltinToolReturnPart(**names[3], result=[{"title": "Port"}]),
        *(types.ToolCallPart(**name, tool_args='{"crate":7}') for name in names[:3]),
    ]
    photo = types.ContentOutput(value=[types.TextPart(text="A photo:"), picture])
    results = [
        types.ToolResultPart(**names[0], result={"berth": 4}),
        types.ToolResultPart(**names[1], result="No such crate.", result_kind="error"),
        types.ToolResultPart(**names[2], result=photo, result_kind="special"),
    ]
    return [
        types.Message(role="system", parts=[types.TextPart(text="Be "), types.TextPart(text="brief.")]),
        types.Message(role="user", parts=[types.TextPart(text="Where is it?"), picture, notes]),
        types.Message(role="assistant", parts=said),
        types.Message(role="tool", parts=results),
    ]


def responses():
    picture = {"type": "input_image", "image_url": data_url("image/png", PICTURE), "detail": "auto"}
    file = {"type": "input_file", "filename": "a.txt", "file_data": data_url("text/plain", NOTES)}
    words = {"type": "input_text", "text": "Look."}
    said = {"type": "output_text", "text": "Hm.", "annotations": []}
    ran = {"stdout": "a.txt", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    done = {"status": "completed"}
    shot = {"type": "computer_screenshot", "image_url": picture["image_url"]}
    return [
        {"role": "user", "content": [words, picture, file]},
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk" * 10},
        {"type": "message", "id": "msg_1", "role": "assistant", "content": [said], "phase": "commentary", **done},
        {"type": "web_search_call", "id": "ws_1", "action": {"type": "search", "query": "berths"}, **done},
        {"type": "function_call", "call_id": "c1", "name": "find", "arguments": '{"crate":7}'},
        {"type": "custom_tool_call", "call_id": "c2", "name": "sql", "input": "select 1"},
        {"type": "shell_call", "id": "sh_1", "call_id": "c3", "action": {"commands": ["ls", "ls"]}, **done},
        {"type": "computer_call", "id": "cu_1", "call_id": "c4", "action": {"type": "screenshot"}, **done}
        | {"pending_safety_checks": []},
        {"type": "function_call_output", "call_id": "c1", "output": [words, picture]},
        {"type": "custom_tool_call_output", "call_id": "c2", "output": "1"},
        {"type": "shell_call_output", "call_id": "c3", "output": [ran, ran]},
        {"type": "computer_call_output", "call_id": "c4", "output": shot},
    ]


def responses_objects():
    """The model's items are the SDK's objects, as `history += response.output` leaves them."""
    from pydantic import TypeAdapter

    output_item = TypeAdapter(pytest.importorskip("openai.types.responses").ResponseOutputItem)
    items = responses()
    return [items[0], *map(output_item.validate_python, items[1:8]), *items[8:]]


def gemini():
    picture = {"inlineData": {"mimeType": "image/png", "data": base64(PICTURE)}}
    notes = {"inlineData": {"mimeType": "text/plain", "data": base64(NOTES)}}
    link = {"fileData": {"mimeType": "application/pdf", "fileUri": "gs://port/tariff.pdf"}}
    calls = [{"functionCall": {"name": "find", "args": {"crate": at}}} for at in range(3)]
    code = {"executableCode": {"language": "PYTHON", "code": "print(4)"}}
    answers = [
        {"name": "find", "response": {"output": "A photo:"}, "parts": [picture]},
        {"name": "find", "response": {"berth": 4, "free": True}},
        {"name": "find", "response": {"error": "No such crate."}},
    ]
    return [
        {"role": "user", "parts": [{"text": "Where is it?"}, picture, notes, link]},
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, code, calls[0] | {"thoughtSignature": "c2ln"}]},
        {"role": "model", "parts": calls[1:]},
        {"role": "user", "parts": [{"functionResponse": answer} for answer in answers]},
    ]


def gemini_objects():
    return list(map(pytest.importorskip("google.genai.types").Content.model_validate, gemini()))


def gemini_snake_case():
    return [content.model_dump(mode="json", exclude_none=True) for content in gemini_objects()]


def ui():
    def tool(number, **fields):
        return {"type": "tool-find", "toolCallId": f"c{number}", "input": {"crate": number}, **fields}

    start = {"type": "step-start"}
    picture = {"type": "file", "mediaType": "image/png", "url": data_url("image/png", PICTURE)}
    notes = {"type": "file", "mediaType": "text/plain", "filename": "a.txt", "url": data_url("text/plain", NOTES)}
    turn = [
        start,
        {"type": "reasoning", "text": "Hm.", "providerMetadata": {"anthropic": {"signature": "c2ln"}}},
        tool(1, state="output-available", output={"berth": 4}),
        tool(2, state="output-error", errorText="No such crate."),
        start,
        tool(3, state="output-available", output=[{"title": "Port"}], providerExecuted=True),
        tool(4, state="output-denied", approval={"id": "a1", "approved": False}),
        tool(5, state="output-available", output="Free.", type="dynamic-tool", toolName="berth"),
        start,
        {"type": "source-url", "sourceId": "s1", "url": "https://port.example"},
        text("At berth 4.", state="done"),
    ]
    return [
        {"id": "m1", "role": "system", "parts": [text("Be brief.")]},
        {"id": "m2", "role": "user", "parts": [text("Where is it?"), picture, notes]},
        {"id": "m3", "role": "assistant", "parts": turn, "metadata": {"model": "claude"}},
        {"id": "m4", "role": "user", "parts": [text("Thanks.")]},
    ]


def pydantic_ai():
    types = pytest.importorskip("pydantic_ai.messages")
    picture = types.BinaryImage(PICTURE, media_type="image/png")
    notes = types.BinaryContent(NOTES.encode(), media_type="text/plain")
    prompt = ["Where is it?", picture, notes, types.ImageUrl("https://port.example/a.png"), types.CachePoint()]
    said = [
        types.ThinkingPart("Hm.", signature="c2ln", provider_name="anthropic"),
        types.NativeToolCallPart("web_search", {"query": "berths"}, "s1", provider_name="anthropic"),
        types.NativeToolReturnPart("web_search", [{"title": "Port"}], "s1", provider_name="anthropic"),
        types.TextPart("Looking."),
        *(types.ToolCallPart("find", {"crate": at}, f"c{at}") for at in range(3)),
    ]
    results = [
        types.ToolReturnPart("find", {"berth": 4}, "c0", metadata={"took": 2}),
        types.ToolReturnPart("find", ["A photo:", picture], "c1"),
        types.ToolReturnPart("find", "No such crate.", "c2", outcome="failed"),
    ]
    return [
        types.ModelRequest([types.SystemPromptPart("Be brief."), types.UserPromptPart(prompt)]),
        types.ModelResponse(said),
        types.ModelRequest(results, instructions="Answer in Dutch."),
        types.ModelResponse([types.CompactionPart("So far, nothing."), types.FilePart(picture)]),
        types.ModelRequest([types.UserPromptPart("Thanks.")]),
    ]


RELEASED = [openai, anthropic, aisdk, strands, anthropic_objects, openai_objects, langchain, vercel]
"""The formats that version 0.1.0 read."""
ALL = [*RELEASED, responses, responses_objects, gemini, gemini_objects, gemini_snake_case, ui, pydantic_ai]
