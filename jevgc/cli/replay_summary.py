"""The figures of `jev-gc replay`, gathered conversation by conversation."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jevgc_core.billing import Tariff
from jevgc_core.jev import Judge
from jevgc_core.replay import Regret, Replay, Totals, added_up, totals_of
from jevgc_core.replay.logs import LogReader
from jevgc_core.replay.pricing import Terms
from jevgc_core.replay.sweep import BudgetTrial, recommended
from jevgc_core.settings import DEFAULT_BUDGET, Prices, Settings


class Outcome(NamedTuple):
    totals: Totals
    regrets: list[Regret]

    def as_json(self) -> dict[str, Any]:
        return self.totals.as_json() | {"regrets": [regret._asdict() for regret in self.regrets]}


class SummaryRow(NamedTuple):
    """One conversation."""

    file: str
    name: str
    budget: int
    terms: Terms
    plain: Outcome
    judged: Outcome | None
    changed_refs: list[str]
    """The items whose tier or timing Jev changed."""

    def as_json(self) -> dict[str, Any]:
        data = {"file": self.file, "name": self.name, "model": self.terms.model, "budget_tokens": self.budget}
        extras: dict[str, Any] = {"prices": _prices(self.terms.tariff), "unlogged_tokens": self.terms.unlogged_tokens}
        if self.judged:
            extras["with_jev"] = self.judged.as_json() | {"changed_refs": self.changed_refs}
        return {**data, **self.plain.as_json(), **extras}


@dataclass
class ReplaySummary:
    settings: Settings
    judge: Judge | None
    rows: list[SummaryRow] = field(default_factory=list)
    readers: dict[str, LogReader] = field(default_factory=dict)
    """By the file or folder that each one read."""
    trials: list[BudgetTrial] = field(default_factory=list)

    def add(self, file: str, plain: Replay, judged: Replay | None) -> None:
        changed = sorted({ref for ref, _, _ in _moves(plain) ^ _moves(judged)}) if judged else []
        terms, with_jev = plain.baseline.pricing.terms(), _outcome(judged) if judged else None
        self.rows.append(SummaryRow(file, plain.name, plain.budget, terms, _outcome(plain), with_jev, changed))

    @property
    def total(self) -> Totals:
        return added_up([row.plain.totals for row in self.rows])

    @property
    def total_with_jev(self) -> Totals:
        return added_up([row.judged.totals for row in self.rows if row.judged])

    @property
    def changed_items(self) -> int:
        return sum(len(row.changed_refs) for row in self.rows)

    @property
    def budget(self) -> int:
        """Give the largest, since the default differs between models."""
        return max((row.budget for row in self.rows), default=self.settings.budget_tokens or DEFAULT_BUDGET)

    @property
    def errors(self) -> list[str]:
        return [error for reader in self.readers.values() for error in reader.errors]

    def left_out(self) -> list[str]:
        """Say what of the logs the figures do not cover."""
        skipped = [note for name, reader in self.readers.items() for note in reader.notes(name)]
        return skipped + [f"Not read: {error}" for error in self.errors]

    def as_json(self) -> dict[str, Any]:
        prices = [_prices(row.terms.tariff) for row in self.rows]
        is_one_price = bool(prices) and all(price == prices[0] for price in prices)
        data: dict[str, Any] = {
            "budget_tokens": self.budget,
            "prices": prices[0] if is_one_price else self.settings.prices.model_dump(),
            "total": self.total.as_json(),
        }
        if self.judge:
            stats = self.judge.stats()
            data["with_jev"] = self.total_with_jev.as_json() | {
                "changed_items": self.changed_items,
                "requests": stats.requests,
                "failed_requests": stats.failures,
                "last_error": stats.last_error,
                "cost_usd": stats.cost_usd,
                "seconds": round(stats.latency_seconds, 3),
            }
        if self.trials:
            best = recommended(self.trials)
            data["sweep"] = [{"budget_tokens": trial.budget, **trial.totals.as_json()} for trial in self.trials]
            data["recommended_budget"] = best.budget if best else None
        skipped = [
            {"file": name, "what": what, "count": count}
            for name, reader in self.readers.items()
            for what, count in (+reader.skipped).items()
        ]
        return data | {"conversations": [row.as_json() for row in self.rows], "skipped": skipped, "errors": self.errors}


def _outcome(run: Replay) -> Outcome:
    return Outcome(totals_of(run), run.score.regrets)


def _prices(tariff: Tariff) -> dict[str, float]:
    return {name: getattr(tariff, name) for name in Prices.model_fields}


def _moves(run: Replay) -> set[tuple[str, str, int]]:
    return {(move.ref, move.after, made.call) for made in run.records.values() for move in made.record.moves}
