"""Play a recorded conversation through the collector, as if it had been installed at the time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jevgc_core.billing import default_budget
from jevgc_core.collector import Collector
from jevgc_core.conversation.history import Item
from jevgc_core.conversation.records import Collection, Rewrite
from jevgc_core.conversation.thread import Thread
from jevgc_core.flows import run
from jevgc_core.jev import Judge
from jevgc_core.messages import to_json
from jevgc_core.model_call import ModelCall
from jevgc_core.recall.tool import recall_schema
from jevgc_core.replay.prompts import PromptChange
from jevgc_core.replay.scoring import Baseline, Scorecard, Scorer
from jevgc_core.settings import Settings, load_settings

_THREAD = "replay"
_FILLER = " the"


class ReplayedCall(NamedTuple):
    prompt: PromptChange
    sources: Sequence[int]
    """For each message that the prompt adds, its index in the call's history."""
    tools: str
    """The schemas that were offered, as JSON."""
    head: str
    """The id of the last record that shaped it."""


class MadeRecord(NamedTuple):
    call: int
    """From 1."""
    record: Rewrite
    items: list[Item]
    """What each of its moves is about. A ref alone does not say, since a text may come again."""
    offset: int
    """How many system messages stand before the history in which the items count their places."""


@dataclass
class Replay:
    baseline: Baseline
    budget: int
    score: Scorecard
    calls: list[ReplayedCall] = field(default_factory=list)
    records: dict[str, MadeRecord] = field(default_factory=dict)
    """By id, in the order in which they were made."""
    listings: dict[str, str] = field(default_factory=dict)
    """The text of each list of folded steps, by ref."""
    failures: int = 0

    @property
    def name(self) -> str:
        return self.baseline.transcript.name


def replay(
    baseline: Baseline,
    settings: Settings | None = None,
    judge: Judge | None = None,
    progress: Callable[[int], object] = lambda calls: None,
) -> Replay:
    """Score jev-gc. It stores nothing, and asks Jev only through a `judge` that is passed.

    It is given the whole history, so it takes the place of any compaction of the agent's own.
    """
    pricing, settings = baseline.pricing, settings or load_settings({})
    budget = settings.budget_tokens or default_budget(pricing.tariff())
    changes = {"store": "sqlite://", "budget_tokens": budget, "prices": pricing.prices, "cache_markers": False}
    settings = settings.model_copy(update=changes)
    now = next(filter(None, (call.at for call in baseline.transcript.calls)), 0.0)
    collector = Collector(settings, baseline.count, judge or Judge(None), clock=lambda: now)
    recall = recall_schema(settings.recall_tool_name)
    scorer = Scorer(baseline, added_tokens=baseline.counter.tools([recall]))
    result = Replay(baseline, budget, scorer.card)
    unlogged = _filler(pricing.unlogged_tokens / pricing.scale, baseline)
    with collector.threads.use(_THREAD) as thread:
        thread.warned_over_budget = True  # the result counts such calls

    own_tools, offered = None, ""
    for number, call in enumerate(baseline.transcript.calls, 1):
        now = max(now, call.at or now)
        if call.tools is not own_tools:
            own_tools, offered = call.tools, to_json([*call.tools, recall])
        model_call = ModelCall(
            call.history(),
            _THREAD,
            system=unlogged,
            tools=[*call.tools, recall],
            model=pricing.model(call),
            cache_seconds=pricing.tariff(call).cache_seconds,
            keeps_originals=True,
            strict=True,
        )
        view = run(collector.collect(model_call))
        usage = scorer.add(view.items or view.messages)
        with collector.threads.use(_THREAD) as thread:
            if view.receipt and pricing.is_calibrated:
                collector.meter.count_usage(thread, view.receipt, usage)
            prompt, head = scorer.prompts[-1], thread.branches[0].head if thread.branches else ""
            result.calls.append(ReplayedCall(prompt, view.sources[prompt.kept :], offered, head))
            _note_records(result, thread, number, view.codec.opening_length(view.originals))
        progress(1)
    collector.store.database.close()
    result.failures = collector.tally.counts["failures"]
    return result


def _filler(tokens: float, baseline: Baseline) -> str:
    """Write a system prompt that takes the room of what the log leaves out."""
    return _FILLER * round(tokens * 1000 / baseline.count(_FILLER * 1000))


def _note_records(result: Replay, thread: Thread, call: int, offset: int) -> None:
    """Note the records that this call has made. They lead from the layout's head back to one that is known."""
    head, new = result.calls[-1].head, []
    while head and head not in result.records:
        record = thread.records[head]
        assert isinstance(record, Rewrite)
        new.append(record)
        head = record.parent
    for record in reversed(new):
        result.records[record.id] = MadeRecord(call, record, thread.branches[0].moved_by(record), offset)
        if isinstance(record, Collection) and record.listing:
            result.listings[record.listing] = thread.originals([record.listing])[record.listing].text
