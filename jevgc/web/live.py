"""The report of a stored thread, from its log of calls."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil

from jevgc.web.report import CollectionNote, Point, Report
from jevgc.web.stand_ins import StandIns, stand_ins_after
from jevgc.web.timeline import Timeline, item_label
from jevgc_core.archive.store import Original, Store
from jevgc_core.billing import tariff_for
from jevgc_core.billing.calibration import safe_scale
from jevgc_core.conversation.records import (
    Admission,
    CallEntry,
    CallLog,
    Change,
    Collection,
    Page,
    Recall,
    Record,
    RetiredRewrite,
    Rewrite,
)
from jevgc_core.messages import Message, Text
from jevgc_core.replay import Regret, Totals, added_up
from jevgc_core.replay.scoring import CallScore
from jevgc_core.settings import Settings

_NOTICE = "The store holds only what jev-gc wrote in place of hidden text. The rest of each prompt is not shown."


def report_of_thread(name: str, records: Sequence[Record], store: Store, settings: Settings) -> Report:
    rewrites = {record.id: record for record in records if isinstance(record, Rewrite)}
    logged = (entry for record in records if isinstance(record, CallLog) for entry in record.calls)
    corrected = {(entry.at, entry.anchor): entry for entry in logged}
    entries = [corrected[key] for key in sorted(corrected)]
    heads = list(_heads(entries, rewrites))
    stand_ins = stand_ins_after(rewrites.values())

    price = tariff_for(settings.model).usd_per_token
    points = [
        _point(entry, stand_ins[head], settings.budget_tokens or _budget(entry, rewrites.get(head)), price)
        for entry, head in zip(entries, heads, strict=True)
    ]
    timeline = Timeline(_NOTICE)
    _add_calls(timeline, [stand_ins[head] for head in heads or list(stand_ins)[-1:]], points)

    calls = _calls_of(rewrites, entries, heads)
    collections = _add_records(timeline, [(calls[key], record) for key, record in rewrites.items()], name, store)
    times = [entry.at for entry in entries]
    for recall in (record for record in records if isinstance(record, Recall)):
        label = timeline.originals.get(recall.ref, {}).get("label", recall.ref)
        timeline.regrets.append(Regret(max(bisect_right(times, recall.created), 1), [], recall.ref, label))
    return Report(name, _totals(points, len(collections), len(timeline.regrets)), points, collections, timeline)


def _heads(entries: Sequence[CallEntry], rewrites: Mapping[str, Rewrite]) -> Iterator[str]:
    """Find the last record that shaped each call: its collection, or an admission since."""
    admissions = defaultdict(list)
    for record in rewrites.values():
        if isinstance(record, Admission):
            admissions[record.parent].append(record)
    for entry in entries:
        head = entry.collection if entry.collection in rewrites else ""
        while later := [one for one in admissions[head] if one.anchor.length <= entry.anchor.length]:
            head = later[0].id
        yield head


def _calls_of(rewrites: Mapping[str, Rewrite], entries: Sequence[CallEntry], heads: Sequence[str]) -> dict[str, int]:
    """Find the call, from 1, at which each record was made. One that shaped no logged call goes by its time."""
    calls: dict[str, int] = {}
    for number, head in enumerate(heads, 1):
        while head in rewrites and head not in calls:
            calls[head], head = number, rewrites[head].parent
    times = [entry.at for entry in entries[:-1]]
    return {key: calls.get(key) or bisect_left(times, record.created) + 1 for key, record in rewrites.items()}


def _budget(entry: CallEntry, record: Rewrite | None) -> int | None:
    """Records hold the budget in estimated tokens."""
    return ceil(record.budget * safe_scale(entry.scale)) if record and record.budget else None


def _point(entry: CallEntry, stand_ins: StandIns, budget: int | None, price: float | None) -> Point:
    usd, original_usd = (None, None) if price is None else (entry.bill * price, entry.original_bill * price)
    sizes = (entry.anchor.length, entry.tokens, entry.original_tokens)
    score = CallScore(*sizes, entry.bill, entry.original_bill, usd, original_usd)
    scale = safe_scale(entry.scale)
    return Point(score, round(stand_ins.digest_tokens * scale), round(stand_ins.ledger_tokens * scale), budget)


def _add_calls(timeline: Timeline, shown: Sequence[StandIns], points: Sequence[Point]) -> None:
    before = None
    for stand_ins in shown:
        if stand_ins is before:
            prompt = timeline.change(len(stand_ins.pages) + len(stand_ins.digests), [])
        else:
            written: list[Page | Change] = [*stand_ins.pages, *stand_ins.digests]
            written.sort(key=lambda one: (one.message, one.place))
            prompt = timeline.change(0, [Message("tool", (Text(one.text),)) for one in written])
        timeline.calls.append({"prompt": prompt})
        before = stand_ins
    for call, point in zip(timeline.calls, points, strict=False):
        call.update(tokens=point.score.tokens, original_tokens=point.score.original_tokens, over_budget=point.is_over)


def _add_records(
    timeline: Timeline, placed: Sequence[tuple[int, Rewrite]], thread: str, store: Store
) -> list[CollectionNote]:
    listings = {getattr(record, "listing", "") for _, record in placed}
    originals = store.originals(thread, listings | {move.ref for _, record in placed for move in record.moves})
    for ref in listings & originals.keys():
        timeline.add_original(ref, "The list of the folded steps", originals[ref].text)
    collections = []
    for call, record in placed:
        if isinstance(record, Collection | RetiredRewrite) and record.reason:
            collections.append(CollectionNote(call, record.tokens_before, record.tokens_after, record.reason))
            timeline.calls[call - 1]["collected"] = record.reason
        for move in record.moves:
            original = originals.get(move.ref) or Original(move.ref, "", move.source)
            is_said = move.source in ("user", "assistant")
            label = item_label(move.source, "", original.text) if is_said else item_label("tool", original.label, "")
            released = "" if original.keywords is None else " (released; this is its digest)"
            timeline.add_original(move.ref, label + released, original.text)
            timeline.add_move(move.ref, move, call, label=label + released)
    return collections


def _totals(points: Sequence[Point], collections: int, recalls: int) -> Totals:
    calls = [
        Totals(
            1, one.tokens, one.original_tokens, one.bill, one.original_bill, usd=one.usd, original_usd=one.original_usd
        )
        for one in (point.score for point in points)
    ]
    over_budget = sum(point.is_over for point in points)
    return replace(added_up(calls), collections=collections, regretted_calls=recalls, over_budget=over_budget)
