"""OpenAI Responses, with the whole history in each request (no `previous_response_id`)."""

import json
from typing import ClassVar

from tests.providers.base import Call, Message, call_text, require
from tests.providers.cache import Segment
from tests.providers.content import count_media, readable, text_of
from tests.providers.openai_base import MODEL_MAXIMUM, Entry, OpenAIServer
from tests.providers.responses_stream import events_of
from tests.providers.wire import event_response, json_response

CALLS = ("function_call", "custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call", "computer_call")
OUTPUT_OF = {call: f"{call}_output" for call in CALLS} | {"tool_search_call": "tool_search_output"}
LOADERS = ("tool_search_output", "additional_tools")


class OpenAIResponsesServer(OpenAIServer):
    PARAM = "input"
    UNANSWERED_CALL = "No tool output found for function call {}."
    ORPHAN_RESULT = "No tool call found for function call output with call_id {}."
    OVERFLOWS: ClassVar = {
        "too long": "Your input exceeds the context window of this model. Please adjust your input and try again.",
        "model maximum": MODEL_MAXIMUM,
    }

    def __init__(self, script, *, seals_late=False, **options):
        super().__init__(script, **options)
        self.seals_late = seals_late
        self._item_after = {}  # id of a reasoning item -> the item that it led to

    def read(self, request):
        held = request.body.get("previous_response_id") or request.body.get("conversation")
        require(not held, "unserved", "This server holds no history.")
        tools = request.body.get("tools", ())
        request.tools = {tool.get("name") or tool["type"]: tool for tool in _flat(tools)}
        deferred = {name for name, tool in request.tools.items() if tool.get("defer_loading")}
        request.unloaded = deferred - self.loaded_by(_items(request))
        messages = request.messages
        for item in _items(request):
            role = _role(item)
            if item["type"] == "additional_tools" and role == "system":
                request.added.update((tool["name"], tool) for tool in _flat(item["tools"]))
            elif role == "tool":
                messages.append(Message("tool", readable(item.get("output")), call_id=_call_id(item)))
            elif role != "assistant":
                messages.append(Message(role, text_of(item.get("content"))))
            else:
                if not messages or messages[-1].role != "assistant":
                    messages.append(Message("assistant"))
                if item["type"] == "reasoning":
                    messages[-1].thinking.append(item["id"])
                elif item["type"] in OUTPUT_OF and _call_id(item):
                    messages[-1].calls.append(_call(item))
                elif item["type"] == "message":
                    messages[-1].text += text_of(item["content"])

    def check(self, request):
        require(request.body["input"], "empty", "Invalid 'input': empty array.")
        items = _items(request)
        ids = [item["id"] for item in items if item.get("id")]
        require(len(ids) == len(set(ids)), "pairing", "Duplicate item found. Remove duplicate items from your input.")
        self._check_kinds(items)
        self._check_reasoning(items)
        _check_programs(items)
        if any(tool.get("defer_loading") for tool in request.tools.values()):
            no_search = "Invalid Value: 'tools.defer_loading'. Deferred tools require tools.tool_search."
            require("tool_search" in request.tools, "deferred", no_search)
        for item in items:
            if _role(item) == "assistant" and isinstance(item.get("content"), list):
                marked = any("prompt_cache_breakpoint" in part for part in item["content"])
                require(not marked, "breakpoints", "Unknown parameter: 'prompt_cache_breakpoint'.")

    def entries(self, request):
        shown = [_before_loading(tool) for tool in request.body.get("tools", ())]
        yield Entry("tools", [(self.segment(tool, json.dumps(tool)), None) for tool in shown])
        items = _items(request)
        turn_start = max((at for at, item in enumerate(items) if _role(item) == "user"), default=0)
        context = (request.body.get("reasoning") or {}).get("context") or "auto"
        all_turns = context == "all_turns" or (context == "auto" and self.takes_breakpoints(request))
        for at, item in enumerate(items):
            if item["type"] != "reasoning":
                yield Entry(_role(item), self._parts_of(item))
            elif all_turns or at > turn_start:
                yield Entry("assistant", [(Segment(item["id"], self.thought_tokens), None)])

    def loaded_by(self, blocks):
        loaders = [item for item in blocks if item.get("type") in LOADERS]
        return {tool.get("name") for item in loaders for tool in _flat(item["tools"])}

    def answer(self, request, reply):
        output = [{"id": self.new_id("item"), **item} for item in reply.blocks]
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            message = {"type": "message", "id": self.new_id("msg"), "role": "assistant", "status": "completed"}
            if self.takes_breakpoints(request):
                message["phase"] = "commentary" if reply.calls else "final_answer"
            output.append(message | {"content": content})
        for call in reply.calls:
            fields = {"call_id": call.id, "name": call.name, "arguments": json.dumps(call.args), **call.fields}
            output.append({"type": "function_call", "id": self.new_id("fc"), "status": "completed", **fields})
        if reply.thinks and output:
            name = self.new_id("rs")
            summary = [{"type": "summary_text", "text": self.thought}] if self.thought else []
            self._item_after[name] = output[0]
            output.insert(0, {"type": "reasoning", "id": name, "summary": summary, "encrypted_content": _sealed(name)})
        response = {
            "id": self.new_id("resp"),
            "object": "response",
            "created_at": 1,
            "model": request.body["model"],
            "status": "completed",
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": _usage(request.billed),
        }
        if request.body.get("stream"):
            return event_response(events_of(response, self.seals_late))
        return json_response(response)

    def refuse(self, request, refusal):
        if refusal.rule == "overflow" and request.body.get("stream"):  # reported inside a stream that began with 200
            return event_response([{"type": "error", **self.error_body(refusal)}])
        return super().refuse(request, refusal)

    def _parts_of(self, item):
        kind = item["type"]
        if kind == "message":
            return self.parts(_role(item), item["content"])
        if kind in ("function_call_output", "custom_tool_call_output"):
            return self.parts([kind, item["call_id"]], item["output"])
        content = {key: value for key, value in item.items() if key not in ("id", "status")}
        if kind in OUTPUT_OF:
            return [(self.segment(content, call_text(_call(item))), None)]
        text = json.dumps(item["tools"]) if kind in LOADERS else readable(item)
        return [(self.segment(content, text, count_media(item)), None)]

    def _check_kinds(self, items):
        expected = {}
        for item in items:
            if item["type"] in OUTPUT_OF:
                expected[_call_id(item)] = OUTPUT_OF[item["type"]]
            elif _role(item) == "tool":
                require(expected[_call_id(item)] == item["type"], "pairing", self.ORPHAN_RESULT.format(_call_id(item)))

    def _check_reasoning(self, items):
        reasoning_before = {item["id"]: reasoning for reasoning, item in self._item_after.items()}
        for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
            name = f"Item '{item.get('id')}' of type '{item['type']}'"
            if item["type"] == "reasoning":
                require(item["id"] in self._item_after, "reasoning", f"Item with id '{item['id']}' not found.")
                intact = item.get("encrypted_content") in (None, _sealed(item["id"]))
                require(intact, "signature", f"The encrypted content for item {item['id']} could not be verified.")
                key = "call_id" if after.get("call_id") else "id"
                followed = key in after and after[key] == self._item_after[item["id"]].get(key)
                require(followed, "reasoning", f"{name} was provided without its required following item.")
            elif reasoning := reasoning_before.get(item.get("id")):
                missing = f"{name} was provided without its required 'reasoning' item: '{reasoning}'."
                require(before.get("id") == reasoning, "reasoning", missing)


def _items(request):
    """The instructions and the input as items, each with its type."""
    sent = request.body["input"]
    items = [{"role": "user", "content": sent}] if isinstance(sent, str) else sent
    if request.body.get("instructions"):
        items = [{"role": "system", "content": request.body["instructions"]}, *items]
    return [{"type": "message" if "role" in item else "item_reference", **item} for item in items]


def _role(item):
    if item["type"] in OUTPUT_OF.values() and _call_id(item):
        return "tool"
    return item.get("role", "assistant").replace("developer", "system")


def _call_id(item):
    """None for a tool search that the server ran, which has no output of the client's to wait for."""
    if item["type"].startswith("tool_search") and item.get("execution") != "client":
        return None
    return item.get("call_id") or item.get("id")  # the output of a local shell call has only `id`


def _call(item):
    if item["type"] == "function_call":
        return Call(item["name"], json.loads(item["arguments"]), item["call_id"])
    args = {key: item[key] for key in ("input", "action", "actions", "operation", "arguments") if key in item}
    return Call(item.get("name", item["type"]), args, _call_id(item))


def _check_programs(items):
    running = set()
    for item in items:
        if item["type"] == "program":
            running.add(item["call_id"])
        elif item["type"] == "program_output":
            require(item["call_id"] in running, "pairing", f"No program found for output {item['call_id']}.")
            running.remove(item["call_id"])
        elif program := (item.get("caller") or {}).get("caller_id"):
            require(program in running, "caller", f"No program found for caller {program}.")
    last_caller = (items[-1].get("caller") or {}).get("caller_id")
    require(last_caller or not running, "pairing", f"No output found for program {', '.join(sorted(running))}.")


def _flat(tools):
    return [inner for tool in tools for inner in (tool["tools"] if tool["type"] == "namespace" else [tool])]


def _before_loading(tool):
    """A deferred function still shows its name and description, unless a namespace stands for it."""
    if tool["type"] == "namespace":
        return tool | {"tools": [inner for inner in tool["tools"] if not inner.get("defer_loading")]}
    return {key: tool.get(key) for key in ("name", "description")} if tool.get("defer_loading") else tool


def _sealed(reasoning_id):
    return f"encrypted_{reasoning_id}"


def _usage(billed):
    short_writes = billed.cache_writes - billed.long_cache_writes
    return {
        "input_tokens": billed.input_tokens,
        "input_tokens_details": {
            "cached_tokens": billed.cache_reads,
            "cache_write_tokens": billed.cache_writes,
            "cache_write_tokens_details": {"ttl_30m_tokens": short_writes, "ttl_12h_tokens": billed.long_cache_writes},
        },
        "output_tokens": billed.output_tokens,
        "output_tokens_details": {"reasoning_tokens": billed.thinking_tokens},
        "total_tokens": billed.input_tokens + billed.output_tokens,
    }
