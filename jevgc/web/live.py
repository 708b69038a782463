"""The report of a stored thread, from its log of calls."""

from collections.abc import Sequence

from jevgc.web.report import Point, Regret, Report, assemble, stand_in_tokens
from jevgc_core.archive.store import Store
from jevgc_core.conversation.records import CallLog, Recall, Record, Rewrite
from jevgc_core.settings import Settings


def report_of_thread(name: str, records: Sequence[Record], store: Store, settings: Settings) -> Report:
    rewrites = [record for record in records if isinstance(record, Rewrite)]
    sources = {move.ref: move.source for record in rewrites for move in record.moves}
    regrets, length = [], 0
    for record in records:
        if isinstance(record, Rewrite):
            length = record.history_length
        elif isinstance(record, Recall):
            regrets.append(Regret(length, record.ref, sources.get(record.ref, "")))
    logged = (entry for record in records if isinstance(record, CallLog) for entry in record.calls)
    calls = {(entry.at, entry.anchor): entry for entry in logged}
    sizes = stand_in_tokens(rewrites)
    points = [
        Point(
            call.anchor.length,
            call.tokens,
            *sizes.get(call.collection, (0, 0)),
            call.original_tokens,
            call.bill,
            call.original_bill,
        )
        for _, call in sorted(calls.items())
    ]
    placed = [(record.history_length, record) for record in rewrites]
    return assemble(name, True, settings.budget_tokens, points, regrets, placed, store.originals(name, sources))
