"""Scripted conversations in each format, and a reader and checks that share no code with the product."""

import json
import random
import re
from itertools import groupby, pairwise
from typing import NamedTuple

FORMATS = ("openai", "anthropic", "aisdk", "strands")
NEW_FORMATS = ("responses", "gemini", "ui")
"""In these a step is not two messages: Responses has an item for each part, and a UI message holds a whole turn."""
SYSTEM = "You are a careful shipping clerk."
TASK = "Find out why the order is late."
TOOL_WORD = "qzx"
"""In every generated result, and in nothing that a user or the model says."""
REF = re.compile(r"\br\d{12,}\b")
_WORDS = "crate harbour invoice pallet route customs vessel berth tariff driver depot weight seal quay lorry".split()  # noqa: SIM905
_MORE = re.compile(r'\n\[Characters \d+ to \d+ of \d+\. For more: ref="r\d+", offset=(\d+)\]\Z')


def prose(seed, words):
    rng = random.Random(seed)
    return " ".join(rng.choice(_WORDS) + "." * (at % 12 == 11) for at in range(words))


def log(seed, lines=40):
    rng = random.Random(seed)
    return "\n".join(f"{TOOL_WORD}{seed}-{at} {prose(rng.random(), 6)} {rng.randrange(10**5)}" for at in range(lines))


def rows(seed, lines=40):
    rng = random.Random(seed)
    table = [{"id": f"{TOOL_WORD}{seed}-{at}", "place": rng.choice(_WORDS), "kg": at * 7} for at in range(lines)]
    return json.dumps(table, indent=2)


def traceback(seed, lines=40):
    frames = "".join(f'  File "{TOOL_WORD}/m{at}.py", line {at}, in run\n    go()\n' for at in range(lines))
    return f"Traceback (most recent call last):\n{frames}ValueError: {TOOL_WORD}{seed} has no berth"


def scripts(seed, lines=40):
    return "\r\n".join(f"{TOOL_WORD}{seed}-{at} 港口清单 груз 🚢 \ud83d \x00 \x1b[31mred\x1b[0m" for at in range(lines))


def one_line(seed, lines=40):
    return log(seed, lines).replace("\n", ";")


class Use(NamedTuple):
    """A call, with its result."""

    result: str
    name: str = "lookup"
    arguments: dict | None = None
    failed: bool = False


class Chat:
    def __init__(self, format="openai", task=TASK, system=SYSTEM):
        self.format, self.calls = format, 0
        self.messages = []
        if system and format in ("openai", "aisdk", "responses"):
            self.messages.append({"role": "system", "content": system})
        elif system and format == "ui":
            self._add("system", [self._text(system)])
        self.user(task)

    def _text(self, text, role="user"):
        if self.format == "responses":
            return {"type": "input_text" if role == "user" else "output_text", "text": text}
        return {"text": text} if self.format in ("strands", "gemini") else {"type": "text", "text": text}

    def _add(self, role, blocks):
        if self.format == "gemini":
            self.messages.append({"role": "model" if role == "assistant" else role, "parts": blocks})
        elif self.format != "ui":
            self.messages.append({"role": role, "content": blocks})
        elif role != "assistant":
            self.messages.append({"id": f"m{len(self.messages)}", "role": role, "parts": blocks})
        else:
            if self.messages[-1]["role"] != "assistant":
                self.messages.append({"id": f"m{len(self.messages)}", "role": role, "parts": []})
            turn = self.messages[-1]
            self.messages[-1] = {**turn, "parts": [*turn["parts"], {"type": "step-start"}, *blocks]}

    def user(self, text):
        self._add("user", text if self.format == "openai" else [self._text(text)])
        return self

    def turn(self, answer, question):
        self._add("assistant", answer if self.format == "openai" else [self._text(answer, "assistant")])
        return self.user(question)

    def step(self, *uses, text="", signature=None):
        calls, results = [], []
        for use in (Use(use) if isinstance(use, str) else use for use in uses):
            self.calls += 1
            call, result = getattr(self, f"_{self.format}")(f"c{self.calls}", use, use.arguments or {"n": self.calls})
            calls.append(call)
            results.append(result)
        if self.format == "openai":
            self.messages += [{"role": "assistant", "content": text or None, "tool_calls": calls}, *results]
            return self
        thoughts = [self._thought(signature)] if signature else []
        words = [self._text(text, "assistant")] if text else []
        if self.format == "responses":
            said = [{"type": "message", "role": "assistant", "content": words}] if text else []
            self.messages += [*thoughts, *said, *calls, *results]
            return self
        if self.format == "gemini" and signature:
            calls[0]["thoughtSignature"] = signature
        self._add("assistant", [*thoughts, *words, *calls])
        if self.format != "ui":
            self._add("tool" if self.format == "aisdk" else "user", results)
        return self

    def _thought(self, signature):
        return {
            "anthropic": {"type": "thinking", "thinking": "Hm.", "signature": signature},
            "aisdk": {"type": "reasoning", "text": "Hm.", "providerOptions": {"anthropic": {"signature": signature}}},
            "strands": {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": signature}}},
            "responses": {"type": "reasoning", "id": f"rs_{self.calls}", "summary": [], "encrypted_content": signature},
            "gemini": {"text": "Hm.", "thought": True},
            "ui": {"type": "reasoning", "text": "Hm.", "providerMetadata": {"anthropic": {"signature": signature}}},
        }[self.format]

    def _openai(self, id, use, arguments):
        call = {"id": id, "type": "function", "function": {"name": use.name, "arguments": json.dumps(arguments)}}
        return call, {"role": "tool", "tool_call_id": id, "content": use.result}

    def _anthropic(self, id, use, arguments):
        call = {"type": "tool_use", "id": id, "name": use.name, "input": arguments}
        return call, {"type": "tool_result", "tool_use_id": id, "content": use.result, "is_error": use.failed}

    def _aisdk(self, id, use, arguments):
        names = {"toolCallId": id, "toolName": use.name}
        output = {"type": "error-text" if use.failed else "text", "value": use.result}
        return {"type": "tool-call", **names, "input": arguments}, {"type": "tool-result", **names, "output": output}

    def _strands(self, id, use, arguments):
        result = {"toolUseId": id, "status": "error" if use.failed else "success", "content": [{"text": use.result}]}
        return {"toolUse": {"toolUseId": id, "name": use.name, "input": arguments}}, {"toolResult": result}

    def _responses(self, id, use, arguments):
        call = {"type": "function_call", "call_id": id, "name": use.name, "arguments": json.dumps(arguments)}
        return call, {"type": "function_call_output", "call_id": id, "output": use.result}

    def _gemini(self, id, use, arguments):
        names, response = {"id": id, "name": use.name}, {"error" if use.failed else "output": use.result}
        return {"functionCall": {**names, "args": arguments}}, {"functionResponse": {**names, "response": response}}

    def _ui(self, id, use, arguments):
        part = {"type": f"tool-{use.name}", "toolCallId": id, "input": arguments}
        if use.failed:
            return {**part, "state": "output-error", "errorText": use.result}, None
        return {**part, "state": "output-available", "output": use.result}, None


class Part(NamedTuple):
    kind: str
    """`call`, `result`, `thought` (Claude's), `sealed` (thinking that must stay), or the role of whoever speaks."""
    text: str
    id: str = ""


def _joined(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def _from_responses(item):
    if item["type"] == "message":
        return {"role": item["role"], "content": item["content"]}
    if item["type"] == "function_call_output":
        return {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}
    if item["type"] == "function_call":
        return {"role": "assistant", "content": [Part("call", item["arguments"], item["call_id"])]}
    return {"role": "assistant", "content": [Part("sealed", "Hm.", item["encrypted_content"])]}


def _from_gemini(content):
    role, found = {"model": "assistant", "user": "user"}[content["role"]], []
    for part in content["parts"]:
        if "thoughtSignature" in part or part.get("thought"):
            found.append(Part("sealed", "Hm.", part.get("thoughtSignature", "")))
        if call := part.get("functionCall"):
            found.append(Part("call", json.dumps(call["args"], ensure_ascii=False), call.get("id", call["name"])))
        elif answer := part.get("functionResponse"):
            (text,) = answer["response"].values()
            found.append(Part("result", text, answer.get("id", answer["name"])))
        elif not part.get("thought"):
            found.append(Part(role, part.get("text", "")))
    return {"role": role, "content": found}


def _from_ui(message):
    """As the SDK converts it for the model: each step, and then that step's outputs."""
    for starts, run in groupby(message["parts"], lambda part: part["type"] == "step-start"):
        if starts:
            continue
        said, results = [], []
        for part in run:
            if "toolCallId" not in part:
                said.append(part)
                continue
            said.append(Part("call", json.dumps(part["input"], ensure_ascii=False), part["toolCallId"]))
            if part["state"] != "input-available":
                output = part["errorText" if part["state"] == "output-error" else "output"]
                results.append(Part("result", output, part["toolCallId"]))
        yield {"role": message["role"], "content": said}
        if results:
            yield {"role": "tool", "content": results}


def as_turns(messages):
    """The messages of any format with a role and a content each, and one message for the model's side of a step."""
    turns = []
    for message in messages:
        if "parts" in message:
            assert message["parts"]
            assert message.keys() <= {"id", "role", "parts", "metadata"}
            assert message["role"] != "tool"
            turns += _from_ui(message) if "id" in message else [_from_gemini(message)]
        elif "type" not in message:
            turns.append(message)
        else:
            turn = _from_responses(message)
            if turns and turns[-1]["role"] == turn["role"] == "assistant":
                turn["content"] = [*turns.pop()["content"], *turn["content"]]
            turns.append(turn)
    return turns


def _part(role, block):
    if isinstance(block, Part):
        return block
    if use := block.get("toolUse") or (block.get("type") in ("tool_use", "tool-call") and block):
        id = use.get("id") or use.get("toolUseId") or use["toolCallId"]
        return Part("call", json.dumps(use["input"], ensure_ascii=False), id)
    if result := block.get("toolResult") or (block.get("type") == "tool_result" and block):
        return Part("result", _joined(result["content"]), result.get("toolUseId") or result["tool_use_id"])
    if block.get("type") == "tool-result":
        return Part("result", _joined(block["output"]["value"]), block["toolCallId"])
    if signed := re.search(r'"signature": "(.*?)"', json.dumps(block)):
        return Part("thought", "Hm.", signed.group(1))
    return Part(role, block.get("text", ""))


def parts(*messages):
    found = []
    for message in as_turns(messages):
        role, content = message["role"], message.get("content")
        if "tool_call_id" in message:
            found.append(Part("result", _joined(content), message["tool_call_id"]))
        elif content is not None:
            found += [Part(role, content)] if isinstance(content, str) else [_part(role, block) for block in content]
        found += [Part("call", call["function"]["arguments"], call["id"]) for call in message.get("tool_calls", ())]
    return found


def texts(messages, *kinds):
    return [part.text for part in parts(*messages) if not kinds or part.kind in kinds]


def shown(messages, *kinds):
    return "\n".join(texts(messages, *kinds))


def unthinking(messages):
    return [part for part in parts(*messages) if part.kind != "thought"]


def assert_valid(sent, history):
    """The strictest provider's rules, and that the model's own past is neither invented nor edited."""
    sent, history = as_turns(sent), as_turns(history)
    talk = [message for message in sent if message["role"] != "system"]
    assert talk[0]["role"] == "user"
    assert talk[-1]["role"] != "assistant" or history[-1]["role"] == "assistant"
    for before, after in pairwise(talk):
        assert before["role"] != after["role"] or "tool_call_id" in after
    said = [unthinking([message]) for message in history if message["role"] == "assistant"]
    originals = {part.id: part.text for part in parts(*history) if part.kind == "result"}
    waiting = []
    for message in talk:
        if message["role"] == "assistant":
            assert not waiting
            assert unthinking([message]) in said
        for part in parts(message):
            assert part.text.strip() or originals.get(part.id) == part.text
            if part.kind == "call":
                waiting.append(part.id)
            elif part.kind == "result":
                assert part.id == waiting.pop(0)
            elif part.kind == "user":
                assert not waiting
    assert not waiting


def read_all(gc, ref, **where):
    """Page through a ref, as a model would."""
    text, offset = "", 0
    while more := _MORE.search(page := gc.recall(ref=ref, offset=offset, **where)):
        assert int(more.group(1)) > offset
        text, offset = text + page[: more.start()], int(more.group(1))
    return text + page


def reachable(gc, sent, **where):
    """The text of every ref that the model can get to from what it was sent."""
    found, refs = {}, REF.findall(shown(sent))
    while refs:
        if (ref := refs.pop()) not in found:
            found[ref] = read_all(gc, ref, **where)
            refs += REF.findall(found[ref])
    return found


def work(gc, chat, results, thread="t", **options):
    """A step and a model call for each result. Gives every view."""
    return [gc.collect(chat.step(result).messages, thread, **options) for result in results]


def logs(count, lines=40, start=0):
    return [log(seed, lines) for seed in range(start, start + count)]
