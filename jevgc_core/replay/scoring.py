"""Score the prompts that a context manager makes of a recorded conversation, against those that were really sent.

The recorded agent cannot react to what is hidden. So a replay can model cost, but measures harm only by a proxy:
replies that used a value which the prompt no longer showed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from jevgc_core.billing import Usage
from jevgc_core.messages import Message, codec_of
from jevgc_core.replay.pricing import Charge, Pricing, PromptSize, charge_for
from jevgc_core.replay.prompts import LatestPrompt, MessageCounter, PromptChange
from jevgc_core.replay.regrets import Need, Regret, ValueIndex
from jevgc_core.replay.transcript import Transcript
from jevgc_core.settings import Prices
from jevgc_core.tokens import estimate_tokens

_REMEMBERED_COUNTS = 50_000

Manager = Callable[[list[Any]], Sequence[Any]]
"""From the whole history so far to the prompt. It is called in order, and must not change a message in place."""


class CallScore(NamedTuple):
    """A bill is in input tokens at the plain price, with the cache counted. Dollars are None for an unknown model."""

    history_length: int
    tokens: int
    original_tokens: int
    bill: float
    original_bill: float
    usd: float | None
    original_usd: float | None


@dataclass
class Scorecard:
    calls: list[CallScore] = field(default_factory=list)
    regrets: list[Regret] = field(default_factory=list)

    def totals(self) -> dict[str, float]:
        """Give sums, which add up over conversations."""
        names = ("tokens", "original_tokens", "bill", "original_bill")
        sums = {name: sum(getattr(call, name) for call in self.calls) for name in names}
        return {"calls": len(self.calls), **sums, "regretted_calls": self.regretted_calls}

    @property
    def regretted_calls(self) -> int:
        return len({regret.call for regret in self.regrets})

    def over_budget(self, budget: int) -> int:
        return sum(call.tokens > budget for call in self.calls)


class Baseline:
    """A conversation as it really went: what each call cost, and what its reply needed. Any manager is held to it."""

    def __init__(self, transcript: Transcript, model: str | None = None, prices: Prices | None = None) -> None:
        self.transcript = transcript
        self.count = lru_cache(_REMEMBERED_COUNTS)(estimate_tokens)
        self.counter, self.values = MessageCounter(self.count), ValueIndex()
        self.histories: list[PromptChange] = []
        self.replies: list[list[Message]] = []
        self.needs: list[list[Need]] = []

        sizes = list(self._read())
        self.pricing = Pricing(transcript, sizes, model, prices or Prices())
        self.charges = [self._charge(index, size) for index, size in enumerate(sizes)]

    def _read(self) -> Iterator[PromptSize]:
        """Go through the calls, and give the size of what each sent."""
        history, sent = LatestPrompt(self.counter), LatestPrompt(self.counter)
        indexed: set[Message] = set()
        for call in self.transcript.calls:
            self.histories.append(history.replace(call.history()))
            for message, _ in self.histories[-1].added:
                if message not in indexed:
                    indexed.add(message)
                    self.values.add(message)
            sent.replace(call.sent())
            self.replies.append(list(map(codec_of(call.reply).read, call.reply)))
            self.needs.append(self.values.needs_of(self.replies[-1], sent.texts))
            tools = self.counter.tools(call.tools)
            yield PromptSize(tools + sent.tokens, tools + sent.unchanged_tokens)

    def _charge(self, index: int, size: PromptSize) -> Charge:
        """Model a call's bill. Only where the log does not say what was sent does its usage stand as it is."""
        call = self.transcript.calls[index]
        if call.usage and not call.position.sent:
            return charge_for(self.pricing.tariff(call), call.usage)
        return charge_for(self.pricing.tariff(call), self.pricing.usage(index, size))


class Scorer:
    """Takes one manager's prompts in order. That manager alone pays `added_tokens` on each call."""

    def __init__(self, baseline: Baseline, added_tokens: int = 0) -> None:
        self.card = Scorecard()
        self.prompts: list[PromptChange] = []
        self._baseline, self._added_tokens = baseline, added_tokens
        self._prompt = LatestPrompt(baseline.counter)

    def add(self, messages: Sequence[Any]) -> Usage:
        """Score the next call's prompt, and give the usage that the provider would report for it."""
        baseline, prompt, index = self._baseline, self._prompt, len(self.card.calls)
        call, pricing = baseline.transcript.calls[index], baseline.pricing
        self.prompts.append(prompt.replace(messages))
        tools = baseline.counter.tools(call.tools) + self._added_tokens
        usage = pricing.usage(index, PromptSize(tools + prompt.tokens, tools + prompt.unchanged_tokens))
        ours, original = charge_for(pricing.tariff(call), usage), baseline.charges[index]
        length = len(call.system) + call.position.history.length
        self.card.calls.append(
            CallScore(length, ours.tokens, original.tokens, ours.bill, original.bill, ours.usd, original.usd)
        )
        self.card.regrets += baseline.values.regrets(index + 1, baseline.needs[index], prompt.texts)
        return usage


def score(messages: list[Any], manager: Manager, *, prices: Prices | None = None, added_tokens: int = 0) -> Scorecard:
    """Score `manager` against sending everything. It alone pays `added_tokens` on each call."""
    baseline, codec = Baseline(Transcript("", messages), prices=prices), codec_of(messages)
    scorer = Scorer(baseline, added_tokens)
    for call in baseline.transcript.calls:
        prompt = manager(codec.pack(call.history()))
        scorer.add(codec_of(prompt).unpack(prompt))
    return scorer.card
