"""The report of a stored thread. A store knows the prompt's size at each collection; the rest is estimated."""

from collections.abc import Iterator, Mapping, Sequence

from jevgc.web.report import Pages, Point, Regret, Report, assemble, pages_after, stand_ins_of
from jevgc_core.archive.store import Original, Store
from jevgc_core.excerpts import dense
from jevgc_core.records import Record, Tier
from jevgc_core.settings import Prices, Settings
from jevgc_core.tokens import estimate_tokens

MESSAGES_PER_CALL = 2


def report_of_thread(name: str, records: Sequence[Record], store: Store, settings: Settings) -> Report:
    originals = store.originals(name, {move.ref for record in records for move in record.moves})
    sources = {move.ref: move.source for record in records for move in record.moves}
    regrets, length = [], 0
    for record in records:
        length = record.length or length
        if record.kind == "recall":
            regrets.append(Regret(length, record.ref, sources.get(record.ref, "")))
    points = list(_estimated_calls(_newest_branch(records), originals, settings.prices))
    placed = [(record.length, record) for record in records]
    return assemble(name, True, settings.budget_tokens, points, regrets, placed, originals)


def _newest_branch(records: Sequence[Record]) -> list[Record]:
    decisions = {record.id: record for record in records if record.kind in ("admission", "collection")}
    branch, head = [], next(reversed(decisions), "")
    while head in decisions:
        branch.append(decisions.pop(head))
        head = branch[-1].parent
    return branch[::-1]


def _estimated_calls(branch: Sequence[Record], originals: Mapping[str, Original], prices: Prices) -> Iterator[Point]:
    """Up to the last collection, as if the prompt grew evenly from each to the next."""
    digests: dict[str, int] = {}
    pages: Pages = {}
    start = sent = whole = warm = cold = admission_savings = 0
    for record in branch:
        stand_ins, pages = stand_ins_of(record), pages_after(record, pages)
        for move in record.moves:
            digests.pop(move.ref, None)
            if move.after == Tier.WARM:
                digests[move.ref] = estimate_tokens(stand_ins.get(move.ref, ""))
            if record.kind == "admission" and move.ref in originals:
                shown = stand_ins.get(move.ref) or dense(originals[move.ref].text)
                admission_savings += max(move.tokens - estimate_tokens(shown), 0)
        if record.kind != "collection":
            continue
        before, after = record.tokens
        growth, span = max(before - sent, 0), max(record.length - start, 1)
        first_sent, first_whole = sent, whole
        for at in reversed(range(record.length, min(start, record.length - 1), -MESSAGES_PER_CALL)):
            share, last = (at - start) / span, at == record.length
            cached, cached_whole = 0 if last else sent, whole
            sent = after if last else first_sent + round(growth * share)
            whole = max(first_whole + round((growth + admission_savings) * share), sent)
            if last:
                warm, cold = sum(digests.values()), sum(estimate_tokens(page.text) for page in pages.values())
            yield Point(at, sent, warm, cold, whole, prices.bill(sent, cached), prices.bill(whole, cached_whole))
        start, admission_savings = record.length, 0
