"""What a report shows of one conversation, as plain data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jevgc_core.archive.store import Original
from jevgc_core.conversation import records
from jevgc_core.conversation.records import Move, Page, Rewrite, Tier
from jevgc_core.digest import dense
from jevgc_core.recall.scope import original_of
from jevgc_core.replay import Replay
from jevgc_core.tokens import estimate_tokens

_LEDGER_ENTRY = re.compile(r"\n(?=\d+\. )")


class Point(NamedTuple):
    """One model call. `at` is its place on the report's axis."""

    at: int
    tokens: int
    warm: int
    cold: int
    original_tokens: int
    bill: float
    original_bill: float


class Collection(NamedTuple):
    at: int
    before: int
    after: int
    reason: str


class Regret(NamedTuple):
    at: int
    ref: str
    source: str
    values: Sequence[str] = ()
    """Empty where the model recalled the item."""


@dataclass
class ShownItem:
    original: Original
    moves: list[tuple[int, Move]] = field(default_factory=list)
    digest: str = ""
    """The last text that stood in its place."""
    entry: str = ""
    """What the ledger said of it when it was folded."""

    @property
    def last(self) -> Move:
        return self.moves[-1][1]


@dataclass(frozen=True)
class Report:
    name: str
    live: bool
    """Made from a store, which knows collections but not calls. Its axis counts messages, not calls."""
    budget: int | None
    points: list[Point]
    collections: list[Collection]
    regrets: list[Regret]
    items: dict[str, ShownItem]
    ledger: str

    def total(self, figure: str) -> int:
        return round(sum(getattr(point, figure) for point in self.points))

    def ratio(self, figure: str) -> float:
        return self.total(figure) / self.total(f"original_{figure}") if self.points else 1.0

    @property
    def regretted(self) -> int:
        """Recalls in a live thread, and calls with a regret in a replay."""
        return len(self.regrets if self.live else {regret.at for regret in self.regrets})


def report_of_replay(run: Replay, suffix: str = "") -> Report:
    calls = run.score.calls
    points = [
        Point(at, call.tokens, tiers[Tier.WARM], tiers[Tier.COLD], call.original_tokens, call.bill, call.original_bill)
        for at, (call, tiers) in enumerate(zip(calls, run.tiers, strict=True), 1)
    ]
    placed = list(zip(run.record_calls, run.records, strict=True))
    originals = {move.ref: original_of(run.items[move.ref]) for record in run.records for move in record.moves}
    regrets = [Regret(regret.call, regret.ref, regret.source, regret.values) for regret in run.score.regrets]
    return assemble(run.name + suffix, False, run.budget, points, regrets, placed, originals)


def assemble(
    name: str,
    live: bool,
    budget: int | None,
    points: list[Point],
    regrets: list[Regret],
    placed: Sequence[tuple[int, Rewrite]],
    originals: Mapping[str, Original],
) -> Report:
    """`placed` is each record with its place on the axis."""
    items: dict[str, ShownItem] = {}
    collections: list[Collection] = []
    pages: list[Page] = []
    for at, record in placed:
        entries = []
        if isinstance(record, records.Collection):
            pages = _pages_after(record, pages)
            entries = [entry for page in record.pages for entry in _LEDGER_ENTRY.split(page.text)[1:]]
        if isinstance(record, (records.Collection, records.RetiredRewrite)) and record.reason:
            collections.append(Collection(at, record.tokens_before, record.tokens_after, record.reason))
        changes = {change.ref: change for change in record.changes}
        for move in record.moves:
            item = items.setdefault(move.ref, ShownItem(originals.get(move.ref) or Original(move.ref, "")))
            item.moves.append((at, move))
            if move.after == Tier.COLD:
                item.entry = next((entry for entry in entries if move.ref in entry), "")
            elif change := changes.get(move.ref):
                item.digest = dense(item.original.text) if change.form == "dense" else change.text
    return Report(name, live, budget, points, collections, regrets, items, "\n\n".join(page.text for page in pages))


def stand_in_tokens(rewrites: Sequence[Rewrite]) -> dict[str, tuple[int, int]]:
    """Give the tokens of the digests and of the ledger after each collection, by its id."""
    sizes: dict[str, tuple[int, int]] = {}
    digests: dict[str, int] = {}
    pages: list[Page] = []
    for record in rewrites:
        for move in record.moves:
            digests.pop(move.ref, None)
        digests.update({c.ref: estimate_tokens(c.text) for c in record.changes if c.form == "excerpts"})
        if isinstance(record, records.Collection):
            pages = _pages_after(record, pages)
            sizes[record.id] = sum(digests.values()), sum(estimate_tokens(page.text) for page in pages)
    return sizes


def _pages_after(record: records.Collection, pages: list[Page]) -> list[Page]:
    return [*(page for page in pages if page.first_step < record.start), *record.pages]
