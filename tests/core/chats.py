"""Scripted conversations in each format, and a reader and checks that share no code with the product."""

import json
import random
import re
from itertools import pairwise
from typing import NamedTuple

FORMATS = ("openai", "anthropic", "aisdk", "strands")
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
        self.messages = [{"role": "system", "content": system}] if system and format in ("openai", "aisdk") else []
        self.user(task)

    def _text(self, text):
        return {"text": text} if self.format == "strands" else {"type": "text", "text": text}

    def user(self, text):
        self.messages.append({"role": "user", "content": [self._text(text)] if self.format != "openai" else text})
        return self

    def turn(self, answer, question):
        content = answer if self.format == "openai" else [self._text(answer)]
        self.messages.append({"role": "assistant", "content": content})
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
        content = [*([self._thought(signature)] if signature else []), *([self._text(text)] if text else []), *calls]
        answers = {"role": "tool" if self.format == "aisdk" else "user", "content": results}
        self.messages += [{"role": "assistant", "content": content}, answers]
        return self

    def _thought(self, signature):
        return {
            "anthropic": {"type": "thinking", "thinking": "Hm.", "signature": signature},
            "aisdk": {"type": "reasoning", "text": "Hm.", "providerOptions": {"anthropic": {"signature": signature}}},
            "strands": {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": signature}}},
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


class Part(NamedTuple):
    kind: str
    """`call`, `result`, `thought`, or the role of whoever says the text."""
    text: str
    id: str = ""


def _joined(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def _part(role, block):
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
    for message in messages:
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
    talk = [message for message in sent if message["role"] != "system"]
    assert talk[0]["role"] == "user"
    assert talk[-1]["role"] != "assistant"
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
