"""Each context manager in its own framework's agent, and the score of what it sends a recorded model."""

import tempfile
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from time import process_time
from typing import NamedTuple

import langchain_agents
import shapes
import strands_agents
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, wrap_model_call
from langchain_core.messages import trim_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from recordings import MANAGERS_TOOLS, START, tokens_of

from jevgc import JevGC
from jevgc_core.billing import default_budget
from jevgc_core.messages import read_messages, to_json
from jevgc_core.replay import Baseline, Replay, Totals, totals_of
from jevgc_core.replay.scoring import Scorer
from jevgc_core.search.catalog import label_of
from jevgc_core.settings import Prices
from jevgc_core.tokens import estimate_tokens
from jevgc_langgraph import JevMiddleware
from jevgc_strands import JevHooks

FILLER = " the"


class Outcome(NamedTuple):
    totals: Totals
    calls_without_task: int
    seconds: float


class Tape:
    """Gives the recorded replies and results, and scores each prompt as `jev-gc replay` does.

    The budget is in the model's tokens. None leaves jev-gc to its default, and gives the others that same number.
    """

    def __init__(self, recording, budget, prices):
        self.recording, self.given_budget, self.prices = recording, budget, prices
        self.baseline = Baseline(recording.transcript(), prices=prices)
        pricing = self.baseline.pricing
        self.budget = budget or default_budget(pricing.tariff())
        # Managers must feel the room that is taken by what the log leaves out. The scorer adds that by itself.
        words = pricing.unlogged_tokens / pricing.scale * 1000 / estimate_tokens(FILLER * 1000)
        self.system = recording.system + FILLER * round(words)
        self.room = max(round(self.budget / pricing.scale) - estimate_tokens(self.system), 0)
        """What the budget leaves for the messages, in estimated tokens."""

        self._scorer, self._calls_without_task, self._seconds = None, 0, 0.0
        self._replies = [message for message in recording.messages if message.role == "assistant"]
        self._times = [call.at or START for call in self.baseline.transcript.calls]
        self._results = {result.call_id: result.text for message in recording.messages for result in message.results}
        self._written = cache(shapes.openai)  # so that the prompts share their messages
        names = dict.fromkeys(call.name for message in recording.messages for call in message.calls)
        self._specs = [{"name": name, "description": name, "parameters": {"type": "object"}} for name in names]

    def clock(self):
        """Give the time at which the next call was made."""
        return self._times[min(self._calls_made(), len(self._times) - 1)]

    def in_langchain(self, *middleware):
        def reply(messages, tools):
            return self._reply(messages, tools, convert_to_openai_tool)

        self._play(langchain_agents.conversation(reply, self._specs, self._results.get, self.system, middleware))

    def in_strands(self, **options):
        window = self.baseline.pricing.tariff().window
        self._play(
            strands_agents.conversation(self._reply, self._specs, self._results.get, self.system, window, **options)
        )

    def outcome(self):
        totals = totals_of(Replay(self.baseline, self.budget, self._scorer.card))
        return Outcome(totals, self._calls_without_task, self._seconds)

    def _calls_made(self):
        return len(self._scorer.card.calls) if self._scorer else 0

    def _play(self, say):
        started = process_time()
        for message in self.recording.messages:
            if message.role == "user":
                say(message.text)
        self._seconds += process_time() - started

    def _reply(self, raws, tools, schema_of=dict):
        started = process_time()
        if not self._scorer:
            own = (tool for tool in tools if label_of(tool)[0] in MANAGERS_TOOLS)
            self._scorer = Scorer(self.baseline, sum(estimate_tokens(to_json(schema_of(tool))) for tool in own))
        reply, messages = self._replies[self._calls_made()], read_messages(raws)
        if self.system:  # back to the logged one, without the filler
            messages[:1] = self.recording.whole[:1] if self.recording.system else []
        task = self.recording.messages[0].text
        if not any(task in message.text for message in messages if message.role == "user"):
            self._calls_without_task += 1
        usage = self._scorer.add([raw for message in messages for raw in self._written(message)])
        usage = replace(usage, output_tokens=tokens_of(reply))
        self._seconds -= process_time() - started
        return reply, usage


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


def collector_for(tape):
    """The scripted models have no name, so the collector is told what the adapters would find."""
    prices = tape.prices.model_dump(exclude_unset=True)
    return collector(tape.given_budget, model=tape.recording.model, clock=tape.clock, prices=prices)


def jev_middleware(tape):
    with collector_for(tape) as gc:
        tape.in_langchain(JevMiddleware(gc))


def jev_hooks(tape):
    with collector_for(tape) as gc:
        tape.in_strands(hooks=[JevHooks(gc)])


def context_editing(tape):
    edit = ClearToolUsesEdit(trigger=tape.room)  # it does not see the system prompt
    tape.in_langchain(ContextEditingMiddleware(edits=[edit], token_counter=same_counter()))


def trimming(tape):
    count = same_counter()

    @wrap_model_call
    def trim(request, handler):
        # Starting on the user alone, as its docs suggest, would leave nothing of a long turn.
        kept = trim_messages(request.messages, max_tokens=tape.room, token_counter=count, start_on=("human", "ai"))
        return handler(request.override(messages=kept or newest_step(request.messages)))

    tape.in_langchain(trim)


def halving(tape):
    """Keep the task, and at the budget drop the oldest steps down to half of it. In between, the cache holds."""
    count, start = same_counter(), 1

    @wrap_model_call
    def halve(request, handler):
        nonlocal start
        task, rest = request.messages[:1], request.messages[start:]
        if rest and count([*task, *rest]) > tape.room:
            half = max(tape.room // 2 - count(task), 0)
            rest = trim_messages(rest, max_tokens=half, token_counter=count, start_on="ai") or newest_step(rest)
            start = len(request.messages) - len(rest)
        return handler(request.override(messages=[*task, *rest]))

    tape.in_langchain(halve)


def newest_step(messages):
    return messages[max(at for at, message in enumerate(messages) if message.type != "tool") :]


UNMANAGED = {
    "LangChain": lambda tape: tape.in_langchain(),
    "Strands": lambda tape: tape.in_strands(context_manager=False),
}
MANAGERS = {
    "JevMiddleware": ("LangChain", jev_middleware),
    "ContextEditingMiddleware": ("LangChain", context_editing),
    "trim_messages": ("LangChain", trimming),
    "drop the oldest half": ("LangChain", halving),
    "JevHooks": ("Strands", jev_hooks),
    "sliding window": ("Strands", lambda tape: tape.in_strands()),
    'context_manager="auto"': ("Strands", lambda tape: tape.in_strands(context_manager="auto")),
}


def measure(name, recording, budget=None, prices=None):
    """Give the outcome for a manager, or for a framework with none. It is None if a live model would be needed."""
    tape = Tape(recording, budget, prices or Prices())
    try:
        (UNMANAGED.get(name) or MANAGERS[name][1])(tape)
    except strands_agents.NeedsLiveModel:
        return None
    return tape.outcome()
