"""A response of OpenAI's Responses API as the events of a stream."""


def events_of(response, seals_late):
    """With `seals_late`, a reasoning item's encrypted content is whole only in its last event."""
    started = response | {"status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": started}]
    for index, item in enumerate(response["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        events += [event | at for event in _item_events(item, seals_late)]
    events.append({"type": "response.completed", "response": response})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def _item_events(item, seals_late):
    unfilled, filling = {}, []
    if item["type"] == "reasoning":
        unfilled, filling = {"summary": []}, _summary_events(item["summary"])
        if seals_late:
            unfilled["encrypted_content"] = "unfinished"
    elif item["type"] == "message":
        unfilled, filling = {"content": []}, _text_events(item["content"])
    elif item["type"] == "function_call":
        unfilled, filling = {"arguments": ""}, _argument_events(item)
    yield {"type": "response.output_item.added", "item": item | unfilled}
    yield from filling
    yield {"type": "response.output_item.done", "item": item}


def _summary_events(summary):
    for index, part in enumerate(summary):
        at = {"summary_index": index}
        yield {"type": "response.reasoning_summary_part.added", **at, "part": part | {"text": ""}}
        yield {"type": "response.reasoning_summary_text.delta", **at, "delta": part["text"]}
        yield {"type": "response.reasoning_summary_text.done", **at, "text": part["text"]}
        yield {"type": "response.reasoning_summary_part.done", **at, "part": part}


def _text_events(content):
    for index, part in enumerate(content):
        at = {"content_index": index}
        yield {"type": "response.content_part.added", **at, "part": part | {"text": ""}}
        yield {"type": "response.output_text.delta", **at, "delta": part["text"], "logprobs": []}
        yield {"type": "response.output_text.done", **at, "text": part["text"], "logprobs": []}
        yield {"type": "response.content_part.done", **at, "part": part}


def _argument_events(call):
    yield {"type": "response.function_call_arguments.delta", "delta": call["arguments"]}
    yield {"type": "response.function_call_arguments.done", "name": call["name"], "arguments": call["arguments"]}
