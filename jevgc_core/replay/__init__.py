"""Play a recorded conversation back, call by call, and score the prompts that a context manager makes of it.

The recorded agent saw everything, and cannot react to what is hidden. So a replay measures cost exactly,
but harm only by a proxy: steps that used a value which the prompt no longer showed.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jevgc_core.billing import Tariff, cost, expected_usage, tariff_for
from jevgc_core.collector import Collector
from jevgc_core.conversation.history import Entry, History, Item
from jevgc_core.conversation.layout import Layout
from jevgc_core.conversation.records import Rewrite, Tier
from jevgc_core.conversation.thread import Thread
from jevgc_core.digest import values_in
from jevgc_core.flows import run
from jevgc_core.jev import Judge
from jevgc_core.messages import Codec, Message, codec_of, to_json
from jevgc_core.model_call import ModelCall
from jevgc_core.recall.tool import recall_schema
from jevgc_core.replay.transcripts import Transcript
from jevgc_core.settings import DEFAULT_BUDGET, Prices, Settings, load_settings
from jevgc_core.tokens import estimate_tokens

MIN_VALUE_CHARS = 4  # a shorter one, such as 100 or e.g, is met by chance
_THREAD = "replay"

Manager = Callable[[list[Any]], Sequence[Any]]
"""From the whole history so far to the prompt. It is called in order, and must not change a message in place."""


class CallScore(NamedTuple):
    """A bill is in input tokens at the plain price, with the cache counted."""

    history_length: int
    tokens: int
    original_tokens: int
    bill: float
    original_bill: float


class Regret(NamedTuple):
    """Values that the agent used in answer to a call, which it had been given and that call's prompt did not show."""

    call: int
    """From 1."""
    values: list[str]
    ref: str
    """Of the newest text that held them. Empty for a system message, which has none."""
    source: str


@dataclass
class Score:
    calls: list[CallScore] = field(default_factory=list)
    regrets: list[Regret] = field(default_factory=list)

    def totals(self) -> dict[str, float]:
        """Sums, which add up over conversations. `regretted_calls` counts calls with at least one regret."""
        sums = {name: sum(getattr(call, name) for call in self.calls) for name in CallScore._fields[1:]}
        return {"calls": len(self.calls), **sums, "regretted_calls": len({regret.call for regret in self.regrets})}


@dataclass(frozen=True)
class Replay:
    name: str
    budget: int
    score: Score
    tiers: list[dict[Tier, int]]
    """Per call, the tokens of digests (WARM) and of the ledger (COLD). The rest of the prompt is HOT."""
    records: list[Rewrite]
    record_calls: list[int]
    """The call, from 1, at which each record was made."""
    items: dict[str, Item]
    over_budget: int
    failures: int


def _bill(tariff: Tariff, tokens: int, unchanged: int) -> float:
    return cost(tariff, expected_usage(tariff, tokens, unchanged))


def score(
    messages: list[Any],
    manager: Manager,
    *,
    prices: Prices | None = None,
    tool_tokens: int = 0,
    added_tokens: int = 0,
) -> Score:
    """Score `manager` against sending everything. Both pay `tool_tokens` on each call; it alone pays `added_tokens`."""
    tariff = tariff_for(None, prices)
    history = _history_of(messages, codec_of(messages))
    prompt, result = _Prompt(), Score()
    holders: dict[str, tuple[str, str]] = {}
    original, original_cached = tool_tokens, 0
    for step in history.steps:
        entries = history.entries[step.start : step.end]
        if step.number and step.start:
            cached = prompt.replace(manager(messages[: step.start]))
            overhead = tool_tokens + added_tokens
            tokens = prompt.tokens + overhead
            bill = _bill(tariff, tokens, cached + overhead if result.calls else 0)
            result.calls.append(CallScore(step.start, tokens, original, bill, _bill(tariff, original, original_cached)))
            original_cached = original
            written = (text for entry in entries if entry.message.role == "assistant" for text in _texts(entry.message))
            missed: dict[tuple[str, str], list[str]] = {}
            for value in prompt.lacking(_values(written) & holders.keys()):
                missed.setdefault(holders[value], []).append(value)
            result.regrets += [Regret(len(result.calls), values, *holder) for holder, values in missed.items()]
        for entry in entries:
            original += entry.tokens
            _note_holders(entry, holders)
    return result


def replay(
    transcript: Transcript,
    settings: Settings | None = None,
    judge: Judge | None = None,
    progress: Callable[[int], object] = lambda messages: None,
) -> Replay:
    """Score jev-gc on `transcript`. It stores nothing, and asks Jev only through a `judge` that is passed.

    `progress` is told how many more messages are done.
    """
    settings = (settings or load_settings({})).model_copy(update={"store": "sqlite://"})
    judge = judge or Judge(None)
    collector = Collector(settings, estimate_tokens, judge)
    tools = [*transcript.tools, recall_schema(settings.recall_tool_name)]
    tiers: list[dict[Tier, int]] = []
    by_head: dict[str, dict[Tier, int]] = {}
    record_calls: list[int] = []
    done = 0

    def manager(history: list[Any]) -> list[Any]:
        nonlocal done
        view = run(collector.collect(ModelCall(history, _THREAD, tools=tools, keeps_originals=True, strict=True)))
        with collector.threads.use(_THREAD) as thread:
            head = thread.branches[0].head if thread.branches else ""
            if head not in by_head:
                by_head[head] = _stand_ins(thread.branches[0] if head else None)
            tiers.append(by_head[head])
            record_calls.extend([len(tiers)] * (len(_rewrites(thread)) - len(record_calls)))
        progress(len(history) - done)
        done = len(history)
        return view.messages

    own = estimate_tokens(to_json(transcript.tools)) if transcript.tools else 0
    added = estimate_tokens(to_json(tools)) - own
    result = score(transcript.messages, manager, prices=settings.prices, tool_tokens=own, added_tokens=added)
    with collector.threads.use(_THREAD) as thread:
        records, items = _rewrites(thread), thread.branches[0].history.items if thread.branches else {}
    collector.store.database.close()
    progress(len(transcript.messages) - done)
    counts, budget = collector.tally.counts, settings.budget_tokens or DEFAULT_BUDGET
    over_budget, failures = counts["over_budget"], counts["failures"]
    return Replay(transcript.name, budget, result, tiers, records, record_calls, items, over_budget, failures)


def _rewrites(thread: Thread) -> list[Rewrite]:
    return [record for record in thread.records.values() if isinstance(record, Rewrite)]


def _stand_ins(layout: Layout | None) -> dict[Tier, int]:
    items = [item for step in layout.live for item in step.items()] if layout else []
    warm = sum(layout.tokens(item) for item in items if layout.tier(item) is Tier.WARM) if layout else 0
    return {Tier.WARM: warm, Tier.COLD: sum(estimate_tokens(page.text) for page in layout.pages) if layout else 0}


class _Shown(NamedTuple):
    message: Message
    tokens: int
    text: str
    values: set[str]


class _Prompt:
    """The latest prompt. Only what differs from the one before is read."""

    def __init__(self) -> None:
        self.tokens = 0
        self._raws: Sequence[Any] = ()
        self._shown: list[_Shown] = []
        self._visible: Counter[str] = Counter()

    def replace(self, raws: Sequence[Any]) -> int:
        """Take the next prompt, and return the tokens of its leading messages that a provider has cached."""
        raws, kept = list(raws), 0
        codec = codec_of(raws)
        for raw, earlier, shown in zip(raws, self._raws, self._shown, strict=False):
            if raw is not earlier and codec.read(raw) != shown.message:
                break
            kept += 1
        dropped, self._raws = self._shown[kept:], raws
        del self._shown[kept:]
        for shown in dropped:
            self.tokens -= shown.tokens
            self._visible.subtract(shown.values)
        cached, known = self.tokens, {shown.message: shown for shown in dropped}
        for raw in raws[kept:]:
            shown = known.get(codec.read(raw)) or _measure(raw, codec)
            self._shown.append(shown)
            self.tokens += shown.tokens
            self._visible.update(shown.values)
        return cached

    def lacking(self, values: set[str]) -> list[str]:
        """Those of `values` that it does not show, not even inside a longer one."""
        unlisted = sorted(value for value in values if not self._visible[value])
        return [value for value in unlisted if not any(value in shown.text for shown in self._shown)]


def _history_of(raws: Sequence[Any], codec: Codec) -> History:
    history = History(codec, estimate_tokens)
    history.extend(raws, [None] * len(raws))
    return history


def _measure(raw: Any, codec: Codec) -> _Shown:
    alone = _history_of([raw], codec)
    message = alone.entries[0].message
    text = "\n".join(_texts(message))
    return _Shown(message, alone.entries[0].tokens, text, _values([text]))


def _note_holders(entry: Entry, holders: dict[str, tuple[str, str]]) -> None:
    """Where each value was last given to the agent. What only the agent wrote, it can think of again."""
    if entry.message.role == "system":
        holders.update(dict.fromkeys(_values([entry.message.text]), ("", "system")))
    for item in entry.items:
        if item.role != "assistant":
            holders.update(dict.fromkeys(_values([item.text]), (item.ref, item.source)))


def _values(texts: Iterable[str]) -> set[str]:
    return {value for value in values_in("\n".join(texts)) if len(value) >= MIN_VALUE_CHARS}


def _texts(message: Message) -> Iterator[str]:
    yield message.text
    for call in message.calls:
        yield from _strings(call.arguments)
    yield from (result.text for result in message.results)


def _strings(arguments: str) -> Iterator[str]:
    """The values of a call's arguments, unescaped. Their names are in the tool's schema, so they are never hidden."""
    try:
        nodes = [json.loads(arguments)]
    except (ValueError, RecursionError):
        nodes = [arguments]
    for node in nodes:
        if isinstance(node, dict | list):
            nodes += node.values() if isinstance(node, dict) else node
        else:
            yield str(node)
