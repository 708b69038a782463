"""The figures of one replay or of many. The terminal, `--json` and the pages all take them from here."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from jevgc_core.conversation.records import Collection
from jevgc_core.replay.pricing import Charge
from jevgc_core.replay.replaying import Replay


@dataclass(frozen=True)
class Totals:
    """`original_` is without jev-gc, by our model of the bill, and `recorded_` is by the usage in the log.

    A sum of dollars or of recorded usage covers the conversations that have any. It is None if none has.
    """

    calls: int = 0
    tokens: int = 0
    original_tokens: int = 0
    bill: float = 0
    original_bill: float = 0
    regretted_calls: int = 0
    collections: int = 0
    over_budget: int = 0
    failures: int = 0
    usd: float | None = None
    original_usd: float | None = None
    recorded_tokens: int | None = None
    recorded_bill: float | None = None
    recorded_usd: float | None = None
    unpriced_calls: int = 0
    """Those of the conversations that the dollars leave out."""
    unrecorded_calls: int = 0
    """Those that the recorded usage does not cover."""
    compacted_calls: int = 0
    """Those before which the agent had shortened its own history."""
    cache_misses: int = 0
    """The calls whose usage shows a miss that no pause or change in the log explains. Both bills bear them."""

    @property
    def is_priced(self) -> bool:
        return self.usd is not None and not self.unpriced_calls

    @property
    def token_ratio(self) -> float:
        return self.tokens / self.original_tokens if self.original_tokens else 1.0

    @property
    def bill_ratio(self) -> float:
        return self.bill / self.original_bill if self.original_bill else 1.0

    @property
    def cost_ratio(self) -> float:
        """Give the share that is paid: of the dollars if every call has a price, and else of the bill."""
        return self.usd / self.original_usd if self.is_priced and self.usd and self.original_usd else self.bill_ratio

    def as_json(self) -> dict[str, Any]:
        data = {name: _rounded(name, value) for name, value in asdict(self).items()}
        return data | {"token_ratio": round(self.token_ratio, 4), "bill_ratio": round(self.bill_ratio, 4)}


def totals_of(run: Replay) -> Totals:
    card, calls, recorded = run.score, run.baseline.transcript.calls, run.baseline.pricing.recorded()
    ours = sum((Charge(call.tokens, call.bill, call.usd) for call in card.calls), Charge())
    original = sum(run.baseline.charges, Charge())
    is_priced = bool(calls) and ours.usd is not None
    return Totals(
        calls=len(calls),
        tokens=ours.tokens,
        original_tokens=original.tokens,
        bill=ours.bill,
        original_bill=original.bill,
        regretted_calls=card.regretted_calls,
        collections=sum(isinstance(made.record, Collection) for made in run.records.values()),
        over_budget=card.over_budget(run.budget),
        failures=run.failures,
        usd=ours.usd if is_priced else None,
        original_usd=original.usd if is_priced else None,
        recorded_tokens=recorded.tokens if recorded else None,
        recorded_bill=recorded.bill if recorded else None,
        recorded_usd=recorded.usd if recorded else None,
        unpriced_calls=0 if is_priced else len(calls),
        unrecorded_calls=0 if run.baseline.transcript.other_usage else sum(not call.usage for call in calls),
        compacted_calls=sum(call.was_compacted for call in calls),
        cache_misses=len(run.baseline.pricing.cache_misses),
    )


def added_up(parts: Sequence[Totals]) -> Totals:
    sums: dict[str, Any] = {field.name: _sum(getattr(part, field.name) for part in parts) for field in fields(Totals)}
    return Totals(**sums) if parts else Totals()


def _sum(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _rounded(name: str, value: float | None) -> float | None:
    if value is None:
        return None
    return round(value, 6) if name.endswith("usd") else round(value)
