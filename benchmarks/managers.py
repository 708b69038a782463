"""Each context manager in its own framework's agent, and the score of what it sends a recorded model."""

import tempfile
from collections import Counter
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from time import process_time

import langchain_agents
import shapes
import strands_agents
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, wrap_model_call
from langchain_core.messages import trim_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from recordings import MANAGERS_TOOLS, tokens_of

from jevgc import JevGC
from jevgc_core.messages import read_messages, to_json
from jevgc_core.replay import score
from jevgc_core.search.catalog import label_of
from jevgc_core.tokens import estimate_tokens
from jevgc_langgraph import JevMiddleware
from jevgc_strands import JevHooks


class Tape:
    """Gives the recorded replies and results, and notes what the model is sent and the time between its calls."""

    def __init__(self, recording):
        self.recording = recording
        self.prompts, self.added_tokens, self.seconds = [], 0, 0.0
        self._replies = (message for message in recording.messages if message.role == "assistant")
        self._results = {result.call_id: result.text for message in recording.messages for result in message.results}
        self._written = cache(shapes.openai)  # so that the prompts share their messages
        names = dict.fromkeys(call.name for message in recording.messages for call in message.calls)
        self.specs = [{"name": name, "description": name, "parameters": {"type": "object"}} for name in names]

    def in_langchain(self, *middleware):
        def reply(messages, tools):
            return self._reply(messages, tools, convert_to_openai_tool)[0]

        self._play(
            langchain_agents.conversation(reply, self.specs, self._results.get, self.recording.system, middleware)
        )

    def in_strands(self, **options):
        self._play(
            strands_agents.conversation(self._reply, self.specs, self._results.get, self.recording.system, **options)
        )

    def _play(self, say):
        started = process_time()
        for message in self.recording.messages:
            if message.role == "user":
                say(message.text)
        self.seconds += process_time() - started

    def _reply(self, raws, tools, schema_of=dict):
        started = process_time()
        messages = read_messages(raws)
        if not self.prompts:
            own = (tool for tool in tools if label_of(tool)[0] in MANAGERS_TOOLS)
            self.added_tokens = sum(estimate_tokens(to_json(schema_of(tool))) for tool in own)
        self.prompts.append([raw for message in messages for raw in self._written(message)])
        tokens = sum(map(tokens_of, messages))
        self.seconds -= process_time() - started
        return next(self._replies), tokens


@contextmanager
def collector(budget, **settings):
    """With a store on disk, as by default, and without Jev."""
    with (
        tempfile.TemporaryDirectory() as folder,
        JevGC(budget, Path(folder, "store.db"), jev={"enabled": False}, **settings) as gc,
    ):
        yield gc
        if gc.stats().failures:
            raise RuntimeError("jev-gc failed open, so its figures would mean nothing; see the warning above")


def same_counter():
    """LangChain's managers count as the scorer does, so that the budget means the same for all."""
    known = {}

    def count(messages):
        keys = [(message.id, message.content) for message in messages]
        for key, message in zip(keys, messages, strict=True):
            if key not in known:
                known[key] = tokens_of(read_messages([message])[0])
        return sum(map(known.get, keys))

    return count


def jev_middleware(tape, budget):
    with collector(budget) as gc:
        tape.in_langchain(JevMiddleware(gc))


def jev_hooks(tape, budget):
    with collector(budget) as gc:
        tape.in_strands(hooks=[JevHooks(gc)])


def context_editing(tape, budget):
    room = budget - (tape.recording.tokens - sum(map(tokens_of, tape.recording.messages)))
    edit = ClearToolUsesEdit(trigger=room)  # it does not see the system prompt
    tape.in_langchain(ContextEditingMiddleware(edits=[edit], token_counter=same_counter()))


def trimming(tape, budget):
    count = same_counter()

    @wrap_model_call
    def trim(request, handler):
        room = budget - count([request.system_message] if request.system_message else [])
        # Starting on the user alone, as its docs suggest, would leave nothing of a long turn.
        kept = trim_messages(request.messages, max_tokens=max(room, 0), token_counter=count, start_on=("human", "ai"))
        newest_step = max(at for at, message in enumerate(request.messages) if message.type != "tool")
        return handler(request.override(messages=kept or request.messages[newest_step:]))

    tape.in_langchain(trim)


UNMANAGED = {
    "LangChain": lambda tape, budget: tape.in_langchain(),
    "Strands": lambda tape, budget: tape.in_strands(context_manager=False),
}
MANAGERS = {
    "JevMiddleware": ("LangChain", jev_middleware),
    "ContextEditingMiddleware": ("LangChain", context_editing),
    "trim_messages": ("LangChain", trimming),
    "JevHooks": ("Strands", jev_hooks),
    "sliding window": ("Strands", lambda tape, budget: tape.in_strands()),
    'context_manager="auto"': ("Strands", lambda tape, budget: tape.in_strands(context_manager="auto")),
}


def measure(name, recording, budget):
    """Sums for a manager, or for a framework with none, which add up over recordings."""
    tape = Tape(recording)
    try:
        (UNMANAGED.get(name) or MANAGERS[name][1])(tape, budget)
    except strands_agents.NeedsLiveModel:
        return Counter(unplayable=1)
    prompts = iter(tape.prompts)
    history = [raw for message in recording.whole for raw in shapes.openai(message)]
    result = score(history, lambda _: next(prompts), added_tokens=tape.added_tokens)
    return Counter(result.totals(), over_budget=result.over_budget(budget), seconds=tape.seconds)
