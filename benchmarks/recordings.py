"""Transcripts, put in the order that an agent loop can play: a user's message, steps with calls, an answer, and so on.

Only text is kept. Call ids are renumbered, and tool names are made ones that every framework accepts.

Models, times and usage are those that `jev-gc replay` finds. In a list of messages, a reply may also have `at`, the
seconds from the run's start to its request, and `billed`, its plain, cache-read and cache-written input tokens.
"""

import json
import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import shapes

from jevgc_core.billing import Usage
from jevgc_core.conversation.history import History
from jevgc_core.messages import PLAIN, Call, Message, Result, Text, codec_of, read_messages, to_json
from jevgc_core.messages.raw import dig
from jevgc_core.replay.transcript import TranscriptBuilder
from jevgc_core.tokens import estimate_tokens

ANSWER, NUDGE = Message("assistant", (Text("Done."),)), Message("user", (Text("Go on."),))
MANAGERS_TOOLS = ("recall", "retrieve_context")
START = 10**9  # of a run whose times count from zero, since a time of zero reads as unknown


class CallFacts(NamedTuple):
    at: float | None = None
    usage: Usage | None = None


class Recording(NamedTuple):
    system: str
    messages: list[Message]
    facts: dict[int, CallFacts]
    """By the place of each reply that the log has."""
    model: str | None = None

    @property
    def whole(self):
        return [Message("system", (Text(self.system),)), *self.messages] if self.system else self.messages

    @property
    def tokens(self):
        return sum(map(tokens_of, self.whole))

    def text_only(self):
        """Without its model, times and usage, every run is billed alike and no cache expires."""
        return Recording(self.system, self.messages, {})

    def transcript(self):
        """Give the run as it is played, with no manager."""
        builder, at = TranscriptBuilder(model=self.model), None
        if self.system:
            builder.add({"role": "system", "content": self.system})
        for place, message in enumerate(self.messages):
            facts = self.facts.get(place, CallFacts())
            at = facts.at or at
            for raw in shapes.openai(message):
                if call := builder.add(raw):
                    call.at, call.usage = at, facts.usage
        return builder.finish("")


@lru_cache(maxsize=20_000)
def tokens_of(message):
    """As the scorer counts it."""
    history, raws = History(PLAIN, estimate_tokens), shapes.openai(message)
    history.extend(raws, [None] * len(raws))
    return sum(entry.tokens for entry in history.entries)


def recording_of(transcript):
    messages, calls = read_messages(transcript.messages), defaultdict(list)
    for call in transcript.calls:
        if call.reply:
            calls[codec_of(call.reply).read(call.reply[0])].append(call)
    facts = {at: _facts_of(calls[message].pop(0)) for at, message in enumerate(messages) if calls.get(message)}
    return _playable(messages, facts)._replace(model=transcript.model)


def _facts_of(call):
    at, usage = call.at, call.usage
    if (seconds := dig(call.reply[0], "at")) is not None:
        at = START + seconds
    if billed := dig(call.reply[0], "billed"):
        plain, reads, writes = billed
        usage = Usage(plain + reads + writes, reads, writes)
    return CallFacts(at, None if call.was_compacted else usage)  # that usage is of another prompt than is played


def threads_of(recordings, tokens):
    """Runs end to end, in threads of `tokens`. What is left over counts only if there is no whole thread."""
    threads, messages, size, system = [], [], 0, None
    for recording in recordings:
        messages += recording.messages if recording.system == system else recording.whole
        size, system = size + sum(map(tokens_of, recording.messages)), recording.system
        if size >= tokens:
            threads.append(_playable(messages, {}))
            messages, size, system = [], 0, None
    return threads or [_playable(messages, {})]


def _playable(messages, facts):
    system, played, played_facts = [], [], {}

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
            if at in facts:
                played_facts[len(played)] = facts[at]
            played += _step(message, _results_after(messages, at), len(played))
    if played and played[-1].role != "assistant":
        played.append(ANSWER)
    return Recording("\n\n".join(system), played, played_facts)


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
