"""Looking things up in a thread, and changing what it keeps, between model calls."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from jevgc_core.archive.index import keywords
from jevgc_core.archive.store import Original
from jevgc_core.collector import Collector
from jevgc_core.errors import StoreError
from jevgc_core.formats import Format, snapshot
from jevgc_core.jev import Flow, rerank
from jevgc_core.recall import MAX_QUERY_CHARS, Shelf, answer, original_of, shelf_of
from jevgc_core.records import Record, Tier
from jevgc_core.search.text import terms
from jevgc_core.settings import DEFAULT_BUDGET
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


@dataclass(frozen=True)
class Transition:
    span_id: str
    source: str
    """The tool's name, or `user` or `assistant`."""
    from_tier: Tier
    to_tier: Tier
    reason: str
    tokens: int
    """The original's size."""
    history_length: int
    timestamp: float


class Library:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector

    @contextmanager
    def _thread(self, name: str) -> Iterator[Thread]:
        with self._collector.threads.use(name) as thread:
            self._collector.guard(thread.sync)
            yield thread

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
        wanted = str(ref).strip().strip("[]\"'") if ref else None
        start = int(str(offset)) if str(offset).isdecimal() and len(str(offset)) < 15 else 0
        try:
            with self._thread(name) as thread:
                if messages is None:
                    shelf = self._stored(thread, touch=True)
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
                if wanted in thread.places:
                    thread.add(Record("recall", ref=wanted).seal())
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
        with self._thread(name) as thread:
            return self._entries(thread, list(thread.hidden))

    def search_cold(self, name: str, query: str, limit: int) -> Flow[list[ColdIndexEntry]]:
        words, judged = terms(query[:MAX_QUERY_CHARS]), self._collector.judge.available
        with self._thread(name) as thread:
            shelf = self._stored(thread)
            refs, weights = shelf.shortlist(words, max(limit, JEV_SHORTLIST if judged else 0))
            best = shelf.passages(refs, words, weights, 1) if judged and len(refs) > 1 else []
            entries = {entry.span_id: entry for entry in self._entries(thread, refs)}
        scores = yield from rerank(query, {passage.ref: passage.text for passage in best})
        return [entries[ref] for ref in reordered(list(entries), scores)[:limit]]

    def wish(self, name: str, kind: Literal["pin", "rehydrate"], ref: str) -> Original:
        """Have an item shown whole from the next call on."""
        with self._thread(name) as thread:
            original = self._find(thread, ref)
            if original.keywords is not None:
                message = f"{ref} was released under archive.max_content_bytes; only its digest is left"
                warnings.warn(message, stacklevel=3)
                logger.warning(message)
            thread.add(Record(kind, ref=ref).seal(), [original] if original.keywords is None else [])
            self._collector.guard(thread.save)
            return original

    def original(self, name: str, ref: str) -> Original:
        with self._thread(name) as thread:
            return self._find(thread, ref)

    def transitions(self, name: str) -> list[Transition]:
        with self._thread(name) as thread:
            return [
                Transition(ref, source, Tier(before), Tier(after), reason, tokens, record.length, record.created)
                for record in thread.records.values()
                for ref, source, before, after, reason, tokens in record.moves
            ]

    def forget(self, name: str) -> None:
        with self._collector.threads.use(name) as thread:
            thread.clear()
            self._collector.store.forget(name)

    def _find(self, thread: Thread, ref: str) -> Original:
        found = self._collector.guard(lambda: thread.originals([ref], touch=True)) or {}
        if ref in found and found[ref].kind != "messages":
            return found[ref]
        for layout in thread.branches:
            if ref in layout.history.items:
                return original_of(layout.history.items[ref])
        raise KeyError(f"thread {thread.name!r} has no span_id {ref!r}")

    def _stored(self, thread: Thread, *, touch: bool = False) -> Shelf:
        return Shelf(thread.hidden, lambda refs: thread.originals(refs, touch=touch), thread.index)

    def _entries(self, thread: Thread, refs: list[str]) -> list[ColdIndexEntry]:
        for ref, original in thread.originals(ref for ref in refs if ref not in thread.keywords).items():
            released = original.keywords is not None
            thread.keywords[ref] = (
                (original.keywords or "").split()[:KEYWORDS] if released else keywords(original.text, KEYWORDS)
            )
        return [ColdIndexEntry(ref, thread.hidden[ref], list(thread.keywords.get(ref, ()))) for ref in refs]
