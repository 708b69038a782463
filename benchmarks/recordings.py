"""Transcripts, put in the order that an agent loop can play: a user's message, steps with calls, an answer, and so on.

Only text is kept. Call ids are renumbered, and tool names are made ones that every framework accepts.
"""

import json
import re
from functools import lru_cache
from typing import NamedTuple

import shapes

from jevgc_core.conversation.history import History
from jevgc_core.messages import PLAIN, Call, Message, Result, Text, read_messages, to_json
from jevgc_core.tokens import estimate_tokens

ANSWER, NUDGE = Message("assistant", (Text("Done."),)), Message("user", (Text("Go on."),))
MANAGERS_TOOLS = ("recall", "retrieve_context")


class Recording(NamedTuple):
    system: str
    messages: list[Message]

    @property
    def whole(self):
        return [Message("system", (Text(self.system),))] * bool(self.system) + self.messages

    @property
    def tokens(self):
        return sum(map(tokens_of, self.whole))


@lru_cache(maxsize=20_000)
def tokens_of(message):
    """As the scorer counts it."""
    history, raws = History(PLAIN, estimate_tokens), shapes.openai(message)
    history.extend(raws, [None] * len(raws))
    return sum(entry.tokens for entry in history.entries)


def recording_of(transcript):
    return _playable(read_messages(transcript.messages))


def threads_of(recordings, tokens):
    """Runs end to end, in threads of `tokens`. What is left over counts only if there is no whole thread."""
    threads, messages, size, system = [], [], 0, None
    for recording in recordings:
        messages += recording.messages if recording.system == system else recording.whole
        size, system = size + sum(map(tokens_of, recording.messages)), recording.system
        if size >= tokens:
            threads.append(_playable(messages))
            messages, size, system = [], 0, None
    return threads or [_playable(messages)]


def _playable(messages):
    system, played = [], []

    def say(text):
        if played and played[-1].role == "user":
            text = f"{played.pop().text}\n\n{text}"
        elif played and played[-1].role == "tool":
            played.append(ANSWER)
        played.append(Message("user", (Text(text),)))

    for at, message in enumerate(messages):
        if message.role == "system" and not played:
            system.append(message.text)
        elif message.role != "assistant":
            if message.text.strip():
                say(message.text)
        elif message.calls or (played and message.text.strip()):  # a greeting before the task answers no call
            if not played or played[-1].role == "assistant":
                played.append(NUDGE)
            played += _step(message, _results_after(messages, at), len(played))
    if played and played[-1].role != "assistant":
        played.append(ANSWER)
    return Recording("\n\n".join(system), played)


def _results_after(messages, at):
    results = []
    while (at := at + 1) < len(messages) and messages[at].role != "assistant":
        results += messages[at].results
    return results


def _step(reply, given, place):
    calls, results = [], []
    for number, call in enumerate(reply.calls):
        answer = next((result for result in given if result.call_id == call.id), None)
        if answer:
            given.remove(answer)  # some providers give every call the same id
        name = re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[:60] + "_" * (call.name in MANAGERS_TOOLS)
        calls.append(Call(f"call_{place}_{number}", name or "tool", _as_object(call.arguments)))
        results.append(Result(calls[-1].id, answer.text if answer else ""))
    said = Message("assistant", (Text(reply.text), *calls) if reply.text.strip() else tuple(calls))
    return [said, Message("tool", tuple(results))] if calls else [said]


def _as_object(arguments):
    try:
        parsed = json.loads(arguments)
    except ValueError:
        parsed = arguments
    return to_json(parsed if isinstance(parsed, dict) else {"input": parsed})
