"""What a log's own usage teaches about its bill: the size of a token, what is not logged, and how the cache lives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import mean
from typing import NamedTuple

from jevgc_core.billing import Tariff, Usage, cost, expected_usage, tariff_for, usd
from jevgc_core.billing.calibration import UNCACHED_CALLS, first_scale, measured_scale, safe_scale
from jevgc_core.replay.transcript import LoggedCall, Transcript
from jevgc_core.settings import PRICE_PRESETS, Prices


class PromptSize(NamedTuple):
    """A prompt with its tools, by the built-in estimate."""

    tokens: int
    unchanged: int
    """The first tokens, which the call before sent too."""


@dataclass(frozen=True)
class Charge:
    """What some input costs."""

    tokens: int = 0
    bill: float = 0.0
    """In tokens at the plain price."""
    usd: float | None = 0.0
    """None if a model's price is unknown."""

    def __add__(self, other: "Charge") -> "Charge":
        usd = None if self.usd is None or other.usd is None else self.usd + other.usd
        return Charge(self.tokens + other.tokens, self.bill + other.bill, usd)


def charge_for(tariff: Tariff, usage: Usage) -> Charge:
    return Charge(usage.input_tokens, cost(tariff, usage), usd(tariff, usage))


class Terms(NamedTuple):
    """What a conversation's bill rests on."""

    model: str | None
    tariff: Tariff
    unlogged_tokens: int
    has_times: bool


class Pricing:
    """Turns estimated tokens into the model's own, and those into a bill."""

    def __init__(self, transcript: Transcript, sizes: Sequence[PromptSize], model: str | None, prices: Prices) -> None:
        """`sizes` gives what each call really sent. `model` wins over the log's."""
        estimates = [size.tokens for size in sizes]
        self._transcript, self._model, self.prices = transcript, model, prices
        self._usages = [*filter(None, (call.usage for call in transcript.calls)), *transcript.other_usage]
        self._long_lived = 2 * _added(self._usages, "long_cache_writes") > _added(self._usages, "cache_writes")
        self._cache_seconds: float | None = None
        usual = self.tariff()

        samples = _samples(transcript, estimates)
        self.is_calibrated = bool(samples)
        self.scale, self.unlogged_tokens = _fit(samples, usual) if samples else (safe_scale(first_scale(usual)), 0)

        reads_due = sum(self.tokens(estimate) >= usual.cache_minimum for estimate in estimates[:-1])
        shows_no_cache = self._usages and reads_due >= UNCACHED_CALLS and not _added(self._usages, "cache_reads")
        if shows_no_cache and not _added(self._usages, "cache_writes") and not prices.model_fields_set:
            self.prices = Prices.model_validate(PRICE_PRESETS["no-cache"])
        if not usual.needs_markers:  # such a provider keeps an entry for as long as it has room
            self._cache_seconds = max([usual.cache_seconds, *_pauses_survived(transcript.calls)])

        self.cache_misses: dict[int, int] = {}
        """The calls that missed the cache for no reason that the log shows, each with the tokens that it did read.

        Something outside the log had changed, such as the tools. That would have happened with any manager.
        """
        for index, (call, size) in enumerate(zip(transcript.calls, sizes, strict=True)):
            if call.usage and call.position.sent and call.usage.cache_reads < self.usage(index, size).cache_reads / 2:
                self.cache_misses[index] = call.usage.cache_reads

    def model(self, call: LoggedCall | None = None) -> str | None:
        return self._model or (call and call.model) or self._transcript.model

    def tariff(self, call: LoggedCall | None = None) -> Tariff:
        """Give the tariff of a call, or that of the conversation's last model."""
        return tariff_for(self.model(call), self.prices, cache_seconds=self._cache_seconds, long_lived=self._long_lived)

    def terms(self) -> Terms:
        has_times = any(call.at for call in self._transcript.calls)
        return Terms(self.model(), self.tariff(), self.unlogged_tokens, has_times)

    def tokens(self, estimate: int) -> int:
        return round(estimate * self.scale) + self.unlogged_tokens

    def usage(self, index: int, size: PromptSize) -> Usage:
        """Model what the provider would report for a call, had its prompt been of this size."""
        call, previous = self._transcript.calls[index], self._transcript.calls[max(index - 1, 0)]
        is_warm = index and self.model(previous) == self.model(call) and previous.tools == call.tools
        cached = self.tokens(size.unchanged) if is_warm else 0
        cached = min(cached, self.cache_misses.get(index, cached))
        return expected_usage(self.tariff(call), self.tokens(size.tokens), cached, _pause(previous, call))

    def recorded(self) -> Charge | None:
        """Add up what the provider reported, or give None if the log has no usage."""
        charges = [charge_for(self.tariff(call), call.usage) for call in self._transcript.calls if call.usage]
        for_totals = replace(self.tariff(), dearer_above=None)  # a sum of prompts is not one long prompt
        charges += [charge_for(for_totals, usage) for usage in self._transcript.other_usage]
        return sum(charges, Charge()) if charges else None


def _added(usages: Sequence[Usage], count: str) -> int:
    return sum(getattr(usage, count) for usage in usages)


def _samples(transcript: Transcript, estimates: Sequence[int]) -> list[tuple[float, float]]:
    """Pair estimates with the provider's counts. A total for all calls gives one pair, for the mean call."""
    pairs: list[tuple[float, float]] = [
        (estimate, call.usage.input_tokens)
        for call, estimate in zip(transcript.calls, estimates, strict=True)
        if call.usage and call.position.sent and not call.usage.ran_server_tool
    ]
    if pairs or not (transcript.other_usage and estimates):
        return pairs
    return [(mean(estimates), _added(transcript.other_usage, "input_tokens") / len(estimates))]


def _fit(samples: Sequence[tuple[float, float]], tariff: Tariff) -> tuple[float, int]:
    """Fit a line through the means of the shorter and the longer prompts.

    Its slope is the scale. What is left at no tokens is in every prompt and not in the log, as a system prompt may be.
    """
    ordered, half = sorted(samples), len(samples) // 2
    scale = first_scale(tariff)
    if half:
        shorter, longer = _means(ordered[:half]), _means(ordered[half:])
        scale = measured_scale(scale, round(longer[0] - shorter[0]), round(longer[1] - shorter[1]))
    estimate, reported = _means(samples)
    if reported < scale * estimate:
        return reported / estimate, 0
    return scale, round(reported - scale * estimate)


def _means(samples: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return mean(estimate for estimate, _ in samples), mean(reported for _, reported in samples)


def _pause(previous: LoggedCall, call: LoggedCall) -> float:
    return call.at - previous.at if previous.at and call.at else 0


def _pauses_survived(calls: Sequence[LoggedCall]) -> list[float]:
    """List the pauses after which nearly all of the prompt before was still read from the cache."""
    return [
        _pause(previous, call)
        for previous, call in pairwise(calls)
        if previous.usage and call.usage and call.usage.cache_reads > 0.9 * previous.usage.input_tokens
    ]
