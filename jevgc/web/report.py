"""What a report shows of one conversation, as plain data."""

from dataclasses import dataclass
from typing import NamedTuple

from jevgc.web.stand_ins import stand_ins_after
from jevgc.web.timeline import Timeline, timeline_of
from jevgc_core.conversation.records import Collection
from jevgc_core.replay import Replay, Totals, totals_of
from jevgc_core.replay.pricing import Terms
from jevgc_core.replay.scoring import CallScore


class Point(NamedTuple):
    """One model call."""

    score: CallScore
    digest_tokens: int
    ledger_tokens: int
    budget: int | None

    @property
    def is_over(self) -> bool:
        return self.budget is not None and self.score.tokens > self.budget


class CollectionNote(NamedTuple):
    call: int
    before: int
    after: int
    reason: str


@dataclass(frozen=True)
class Report:
    name: str
    totals: Totals
    points: list[Point]
    collections: list[CollectionNote]
    timeline: Timeline
    terms: Terms | None = None
    """None for a stored thread, whose regrets are the model's recalls."""
    with_jev: bool = False


def report_of_replay(run: Replay, *, with_jev: bool = False) -> Report:
    pricing = run.baseline.pricing
    stand_ins = stand_ins_after(made.record for made in run.records.values())
    points = []
    for replayed, score in zip(run.calls, run.score.calls, strict=True):
        _, _, digests, ledger = stand_ins[replayed.head]
        points.append(Point(score, round(digests * pricing.scale), round(ledger * pricing.scale), run.budget))
    collections = []
    for call, record, _, _ in run.records.values():
        if isinstance(record, Collection):
            after = run.score.calls[call - 1].tokens
            before = after + round((record.tokens_before - record.tokens_after) * pricing.scale)
            collections.append(CollectionNote(call, before, after, record.reason))
    name = f"{run.name} (with Jev)" if with_jev else run.name
    return Report(name, totals_of(run), points, collections, timeline_of(run), pricing.terms(), with_jev)
