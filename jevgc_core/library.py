"""Looking things up in a thread, and changing what it keeps, between model calls."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any, Literal

from jevgc_core.archive.index import keywords
from jevgc_core.archive.store import Original
from jevgc_core.collector import Collector
from jevgc_core.errors import InputError, StoreError
from jevgc_core.formats import Format, snapshot
from jevgc_core.jev import Flow, rerank
from jevgc_core.lookup import MAX_QUERY_CHARS, SHORTLIST, Shelf, answer, original_of, shelf_of
from jevgc_core.records import Record, Tier
from jevgc_core.regret import RegretFinding, Transition, find_regrets
from jevgc_core.search.text import terms
from jevgc_core.settings import DEFAULT_BUDGET
from jevgc_core.spans.inbox import Inbox
from jevgc_core.spans.log import SpanLog
from jevgc_core.stats import logger
from jevgc_core.threads import Thread
from jevgc_core.verdicts import reordered

KEYWORDS = 8
JEV_SHORTLIST = 20
PAGE_SHARE = 0.3


@dataclass(frozen=True)
class ColdIndexEntry:
    span_id: str
    tier: Tier
    keywords: list[str]


class Library:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self.inbox = Inbox(collector)
        self.recall_observers: list[Callable[[], None]] = []

    def _open(self, name: str) -> AbstractContextManager[tuple[Thread, SpanLog]]:
        self.inbox.flush()
        return self.inbox.open(name)

    def recall(
        self,
        name: str,
        ref: object,
        query: object,
        offset: object,
        messages: Sequence[Any] | None,
        format: Format | None = None,
    ) -> str:
        """The arguments are the model's, so they may be anything."""
        collector = self._collector
        collector.tally.add(recalls=1)
        for observer in self.recall_observers:
            with collector.tally.sparing("in an observer"):
                observer()
        wanted = str(ref).strip().strip("[]\"'") if ref else None
        digits = str(offset).removesuffix(".0")  # Gemini sends whole numbers as floats
        start = int(digits) if digits.isdecimal() and len(digits) < 15 else 0
        try:
            with self._open(name) as (thread, log):
                if messages is None:
                    shelf = _stored(thread, _searchable(thread, log), touch=True)
                else:
                    layout = collector.open(thread, messages, format).layout
                    items = layout.history.items
                    if not wanted:  # an earlier recall would only echo the query
                        own = collector.settings.recall_tool_name
                        items = {r: item for r, item in items.items() if not (item.call and item.call.name == own)}
                    shelf = shelf_of(layout, thread.index, items)
                budget = next((branch.budget for branch in thread.branches if branch.budget), None)
                page = int((budget or collector.settings.budget_tokens or DEFAULT_BUDGET) * PAGE_SHARE)
                said = answer(shelf, wanted, str(query) if query else None, start, page, collector.count)
                refs = [wanted] if wanted else shelf.shortlist(terms(str(query or "")[:MAX_QUERY_CHARS]), SHORTLIST)[0]
                for missed in refs if not start else ():  # a further page is the same regret
                    if missed in thread.hidden and missed in shelf.refs and (wanted or missed in said):
                        thread.add(Record("recall", ref=missed).seal())
                collector.guard(thread.save)
                return said
        except Exception as error:
            collector.tally.failed("to recall", error, expected=isinstance(error, StoreError))
            return "The archive cannot be read just now. Run the original tool again if you need its result."

    def restore(self, name: str, messages: Sequence[Any]) -> list[Any]:
        with self._collector.threads.use(name) as thread:
            _, before, raws, after = self._collector.open(thread, messages, exact=True)
        given = set(map(id, messages))
        return [raw if id(raw) in given else snapshot(raw) for raw in (*before, *raws, *after)]

    def cold_index(self, name: str) -> list[ColdIndexEntry]:
        with self._open(name) as (thread, log):
            return _entries(thread, log, _out_of_view(thread, log))

    def search_cold(self, name: str, query: str, limit: int) -> Flow[list[ColdIndexEntry]]:
        if not isinstance(query, str) or not isinstance(limit, int) or limit < 0:
            raise InputError("search_cold takes a query as text, and a limit of 0 or more")
        words, judged = terms(query[:MAX_QUERY_CHARS]), self._collector.judge.available
        with self._open(name) as (thread, log):
            shelf = _stored(thread, _searchable(thread, log))
            refs, weights = shelf.shortlist(words, max(limit, JEV_SHORTLIST if judged else 0))
            best = shelf.passages(refs, words, weights, 1) if judged and len(refs) > 1 else []
            entries = {entry.span_id: entry for entry in _entries(thread, log, refs)}
        scores = yield from rerank(query, {passage.ref: passage.text for passage in best})
        return [entries[ref] for ref in reordered(list(entries), scores)[:limit]]

    def wish(self, name: str, kind: Literal["pin", "rehydrate"], ref: str) -> Original:
        """Have an item shown whole from the next call on."""
        with self._open(name) as (thread, _):
            original = self._find(thread, ref)
            if original.keywords is not None:
                message = f"{ref} was released under archive.max_content_bytes; only its digest is left"
                warnings.warn(message, stacklevel=3)
                logger.warning(message)
            thread.add(Record(kind, ref=ref).seal(), [original] if original.keywords is None else [])
            self._collector.guard(thread.save)
            return original

    def transitions(self, name: str) -> list[Transition]:
        with self._open(name) as (thread, _):
            return _transitions(thread)

    def regrets(self, name: str, baseline: str = "", answer: str = "") -> list[RegretFinding]:
        """Without answers to compare, what the model has recalled."""
        if not isinstance(baseline, str) or not isinstance(answer, str):
            raise InputError("baseline_output and evicted_output must be text")
        with self._open(name) as (thread, log):
            evictions = {
                move.span_id: move
                for move in _transitions(thread)
                if move.to_tier is not Tier.HOT and move.span_id not in log.asides
            }
            recalls = Counter(record.ref for record in thread.records.values() if record.kind == "recall")
            return find_regrets(baseline, answer, _stored(thread, {*evictions, *log.spans}), evictions, recalls)

    def forget(self, name: str) -> None:
        self.inbox.flush()
        with self._collector.threads.use(name) as thread:
            thread.clear()
            self._collector.store.forget(name)

    def _find(self, thread: Thread, ref: str) -> Original:
        found: dict[str, Original] = self._collector.guard(lambda: thread.originals([ref], touch=True)) or {}
        if ref in found and found[ref].kind != "messages":
            return found[ref]
        for layout in thread.branches:
            if ref in layout.history.items:
                return original_of(layout.history.items[ref])
        raise KeyError(f"thread {thread.name!r} has no span_id {ref!r}")


def _stored(thread: Thread, refs: Collection[str], *, touch: bool = False) -> Shelf:
    return Shelf(refs, lambda wanted: thread.originals(wanted, touch=touch), thread.index)


def _searchable(thread: Thread, log: SpanLog) -> Collection[str]:
    """What is hidden, and every span: nobody but the archive holds those."""
    if not log.entries:
        return thread.hidden
    others = set(filterfalse(log.spans.__contains__, thread.hidden)) - log.asides
    return {*log.spans, *others} if others else log.spans


def _out_of_view(thread: Thread, log: SpanLog) -> list[str]:
    hidden = (ref for ref in thread.hidden if ref in log.spans or ref not in log.asides)
    return list(dict.fromkeys([*hidden, *_waiting(thread, log)]))


def _waiting(thread: Thread, log: SpanLog) -> dict[str, None]:
    waiting = dict.fromkeys(log.waiting())
    for ref in (*thread.pins, *thread.rehydrations):
        waiting.pop(ref, None)
    return waiting


def _entries(thread: Thread, log: SpanLog, refs: Sequence[str]) -> list[ColdIndexEntry]:
    for ref, original in thread.originals(ref for ref in refs if ref not in thread.keywords).items():
        released = original.keywords is not None
        thread.keywords[ref] = (
            (original.keywords or "").split()[:KEYWORDS] if released else keywords(original.text, KEYWORDS)
        )
    waiting = _waiting(thread, log)
    tiers = {ref: thread.hidden.get(ref, Tier.COLD if ref in waiting else Tier.HOT) for ref in refs}
    return [ColdIndexEntry(ref, tier, list(thread.keywords.get(ref, ()))) for ref, tier in tiers.items()]


def _transitions(thread: Thread) -> list[Transition]:
    return [
        Transition(ref, source, Tier(before), Tier(after), reason, tokens, record.length, record.created)
        for record in thread.records.values()
        for ref, source, before, after, reason, tokens in record.moves
    ]
