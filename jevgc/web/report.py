"""What a report shows of one conversation, as plain data."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from jevgc_core.archive.store import Original
from jevgc_core.excerpts import dense
from jevgc_core.history import TEXT
from jevgc_core.lookup import original_of
from jevgc_core.records import Change, Move, Record, Tier
from jevgc_core.replay import Replay

_LEDGER_ENTRY = re.compile(r"\n(?=\d+\. )")

Pages = dict[int, Change]
"""The pages of the ledger, by the step that carries each."""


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
    placed: Sequence[tuple[int, Record]],
    originals: Mapping[str, Original],
) -> Report:
    """`placed` is each record with its place on the axis."""
    items: dict[str, ShownItem] = {}
    pages: Pages = {}
    for at, record in placed:
        pages = pages_after(record, pages)
        newest = pages[record.host].text if record.host in pages else ""
        entries = _LEDGER_ENTRY.split(newest)[1:]
        stand_ins = stand_ins_of(record)
        for move in record.moves:
            item = items.setdefault(move.ref, ShownItem(originals.get(move.ref) or Original(move.ref, "")))
            item.moves.append((at, move))
            if move.after == Tier.COLD:
                item.entry = next((entry for entry in entries if move.ref in entry), "")
            elif move.ref in stand_ins:
                item.digest = stand_ins[move.ref]
            elif record.kind == "admission":
                item.digest = dense(item.original.text)
    collections = [Collection(at, *r.tokens, r.reason) for at, r in placed if r.kind == "collection"]
    ledger = "\n\n".join(pages[host].text for host in sorted(pages))
    return Report(name, live, budget, points, collections, regrets, items, ledger)


def pages_after(record: Record, pages: Pages) -> Pages:
    rewritten, gone = {change[:2] for change in record.changes}, set(record.gone)
    pages = {host: page for host, page in pages.items() if host not in gone and page[:2] not in rewritten}
    written = [change for change in record.changes if change.how == "ledger"]
    if written and record.host is not None:
        pages[record.host] = max(written, key=lambda change: len(change.text))  # the others only point to it
    return pages


def stand_ins_of(record: Record) -> dict[str, str]:
    """The digests that a record puts in place, by ref. A change names its item only in the marker of its text."""
    marked = [(_marker(change), change.text) for change in record.changes if change.how in ("digest", "paged", "twin")]
    moved = (move.ref for move in record.moves if move.after != Tier.COLD)
    return {ref: text for ref in moved for marker, text in marked if ref in marker}


def _marker(change: Change) -> str:
    return change.text if change.slot == TEXT else change.text.partition("\n")[0]
