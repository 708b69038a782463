"""Looking things up in a thread, and changing what it keeps, between model calls."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

from jevgc_core.archive.index import keywords
from jevgc_core.archive.store import Original
from jevgc_core.collector import Collector
from jevgc_core.conversation.history import Item
from jevgc_core.conversation.layout import Layout
from jevgc_core.conversation.opening import UNNAMED
from jevgc_core.conversation.records import Pin, Recall, Rehydration, Rewrite, Tier
from jevgc_core.conversation.retired import made_for
from jevgc_core.conversation.thread import Thread
from jevgc_core.errors import InputError, StoreError
from jevgc_core.jev import Asking, rerank
from jevgc_core.jev.masking import without_secrets_of
from jevgc_core.messages import Attachment, bytes_of, snapshot
from jevgc_core.model_call import ModelCall
from jevgc_core.planning.rules import EXCERPTS_SHARE
from jevgc_core.recall.regret import RegretFinding, Transition, find_regrets
from jevgc_core.recall.scope import MAX_QUERY_CHARS, Scope, original_of, scope_of
from jevgc_core.recall.tool import RecallArguments, answer_recall
from jevgc_core.rendering.listing import write_listing
from jevgc_core.settings import DEFAULT_BUDGET
from jevgc_core.spans.inbox import Inbox
from jevgc_core.spans.log import SpanLog
from jevgc_core.stats import logger
from jevgc_core.terms import forget_terms, terms

KEYWORDS = 8
JEV_SHORTLIST = 20


@dataclass(frozen=True)
class ColdIndexEntry:
    span_id: str
    tier: Tier
    keywords: list[str]


class ToolAnswer(NamedTuple):
    """What one of jev-gc's tools gives the model."""

    text: str
    images: Sequence[tuple[str, bytes]] = ()
    """Each with its media type."""


class Library:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self.inbox = Inbox(collector)
        self.recall_observers: list[Callable[[], None]] = []

    def _open(self, name: str) -> AbstractContextManager[tuple[Thread, SpanLog]]:
        self.inbox.flush()
        return self.inbox.open(name)

    def recall(
        self, name: str, arguments: Mapping[str, object], call: ModelCall | None, *, with_images: bool = False
    ) -> ToolAnswer:
        """Answer the recall tool. With a `call`, it sees only what that call's history holds."""
        collector, asked = self._collector, RecallArguments.read(arguments)
        collector.tally.add(recalls=1)
        for observer in self.recall_observers:
            with collector.tally.sparing("in an observer"):
                observer()
        try:
            with self._open(name) as (thread, log):
                layout = collector.open(thread, call).layout if call else _own_branch(thread, log)
                budget = next((branch.budget for branch in thread.branches if branch.budget), None)
                tokens = int((budget or collector.settings.budget_tokens or DEFAULT_BUDGET) * EXCERPTS_SHARE)
                scope = (
                    self._in_history(thread, layout)
                    if layout
                    else _stored(thread, _searchable(thread, log), touch=True)
                )
                text, refs = answer_recall(scope, asked, tokens, collector.count)
                answer, item = ToolAnswer(text), layout.history.items.get(asked.ref) if layout else None
                if item and item.attachments and not (asked.query or asked.lines):
                    answer = self._with_attachments(thread, item, text, asked.offset, tokens if with_images else 0)
                for ref in refs if not asked.offset else ():  # a further page is the same regret
                    if ref in thread.hidden:
                        thread.add(Recall(ref=ref))
                collector.tally.guard_store(thread.save)
                return answer
        except Exception as error:
            collector.tally.failed("to recall", error, expected=isinstance(error, StoreError))
            return ToolAnswer(
                "The archive cannot be read just now. Run the original tool again if you need its result."
            )

    def _in_history(self, thread: Thread, layout: Layout) -> Scope:
        items, own = layout.history.items, self._collector.settings.recall_tool_name
        retired = made_for(layout.history, thread.retired)
        listings = {*layout.listings, *(record.listing for record in retired)} - {""}

        def fetch(refs: Iterable[str]) -> dict[str, Original]:
            wanted = set(refs)
            found = scope_of(items, thread.index).fetch(wanted)
            for ref in wanted & listings:
                stored = (self._collector.tally.guard_store(lambda: thread.originals([ref])) or {}).get(ref)  # noqa: B023
                if stored is None or stored.keywords is not None:
                    steps = [
                        layout.history.steps[number] for number, listing in layout.folded.items() if listing == ref
                    ]
                    stored = Original(ref, write_listing(layout, steps), kind="index")
                found[ref] = stored
            # Format 1 had one ref for all the texts of a message.
            if joined := wanted.difference(found) & {move.ref for record in retired for move in record.moves}:
                found |= thread.originals(joined)
            return found

        # An earlier recall would only echo the query.
        searched = {
            ref for ref, item in items.items() if not item.is_brief and not (item.call and item.call.name == own)
        }
        return Scope(searched, fetch, thread.index)

    def _with_attachments(self, thread: Thread, item: Item, text: str, offset: int, tokens: int) -> ToolAnswer:
        """Give a result's images in pages, after its text. What cannot be given so is shown again at its own place."""
        attachments, count = item.attachments, self._collector.count
        # A provider that takes a user's image need not take one from a tool.
        are_images = all(each.media_type.startswith("image/") and each.data for each in attachments)
        if not (tokens and are_images and item.role == "tool"):
            thread.add(Rehydration(ref=item.ref), [original_of(item)])
            return ToolAnswer(f"{text}\n[Its attachments are shown again above, as far as they fit.]".lstrip())
        first = max(offset - len(item.text), 0)
        if "offset=" in text.rpartition("\n")[2] and not first:
            return ToolAnswer(f"{text}\n[Its {len(attachments)} images come with the last page.]")
        images: list[Attachment] = []
        for image in attachments[first:]:
            tokens -= image.size(count)
            if images and tokens < 0:
                break
            images.append(image)
        end = first + len(images)
        more = f' For more: ref="{item.ref}", offset={len(item.text) + end}' if end < len(attachments) else ""
        note = f"[Images {first + 1} to {end} of {len(attachments)}.{more}]" if images else "[No more.]"
        return ToolAnswer(
            note if first else f"{text}\n{note}".lstrip(),
            [(image.media_type, bytes_of(image.data or b"")) for image in images],
        )

    def restore(self, name: str, call: ModelCall) -> list[Any]:
        with self._collector.threads.use(name) as thread:
            layout, before, raws, after, *_ = self._collector.open(thread, call, exact=True)
        given = set(map(id, call.messages))
        messages = layout.history.codec.pack([*before, *raws, *after])
        return [raw if id(raw) in given else snapshot(raw) for raw in messages]

    def cold_index(self, name: str) -> list[ColdIndexEntry]:
        with self._open(name) as (thread, log):
            return _entries(thread, log, list(dict.fromkeys([*_hidden(thread, log), *_waiting(thread, log)])))

    def search_cold(self, name: str, query: str, limit: int) -> Asking[list[ColdIndexEntry]]:
        if not isinstance(query, str) or not isinstance(limit, int) or limit < 0:
            raise InputError("search_cold takes a query as text, and a limit of 0 or more")
        words, judged = terms(query[:MAX_QUERY_CHARS]), self._collector.judge.available
        with self._open(name) as (thread, log):
            scope = _stored(thread, _searchable(thread, log))
            refs, weights = scope.shortlist(words, max(limit, JEV_SHORTLIST if judged else 0))
            best = scope.passages(refs, words, weights, 1) if judged and len(refs) > 1 else []
            entries, sources = _entries(thread, log, refs), scope.fetch(passage.ref for passage in best)
        scores = yield from rerank(
            query, {each.ref: without_secrets_of(sources[each.ref].text, each.text) for each in best}
        )
        # What Jev was unsure of stands in the middle, and ties keep their order.
        return sorted(entries, key=lambda entry: -scores.get(entry.span_id, 0.5))[:limit]

    def show_whole(self, name: str, record: Pin | Rehydration) -> Original:
        """Have an item shown whole from the next call on."""
        with self._open(name) as (thread, _):
            original = self._find(thread, record.ref)
            if original.keywords is not None:
                message = f"{record.ref} was released under archive.max_content_bytes; only its digest is left"
                warnings.warn(message, stacklevel=3)
                logger.warning(message)
            thread.add(record, [original] if original.keywords is None else [])
            self._collector.tally.guard_store(thread.save)
            return original

    def transitions(self, name: str) -> list[Transition]:
        with self._open(name) as (thread, log):
            return _transitions(thread, log)

    def regrets(self, name: str, baseline: str = "", answer: str = "") -> list[RegretFinding]:
        """Without answers to compare, give what the model has recalled."""
        if not isinstance(baseline, str) or not isinstance(answer, str):
            raise InputError("baseline_output and evicted_output must be text")
        with self._open(name) as (thread, log):
            evictions = {
                move.span_id: move
                for move in _transitions(thread, log)
                if move.to_tier is not Tier.HOT and move.span_id not in log.argument_refs
            }
            recalls = Counter(record.ref for record in thread.records.values() if isinstance(record, Recall))
            return find_regrets(baseline, answer, _stored(thread, {*evictions, *log.spans}), evictions, recalls)

    def forget(self, name: str) -> None:
        self.inbox.flush()
        with self._collector.threads.use(name) as thread:
            thread.clear()
            self.inbox.forget(thread)
            self._collector.preambles.clear()
            forget_terms()
            self._collector.store.forget(name)

    def _find(self, thread: Thread, ref: str) -> Original:
        in_memory = (layout.history.items.get(ref) for layout in thread.branches)
        item = next(filter(None, in_memory), None)
        try:
            found = thread.originals([ref], touch=True).get(ref)
        except StoreError:
            if item is None:
                raise
            found = None
        if found and found.kind != "messages":
            return found
        if item is None:
            raise KeyError(f"thread {thread.name!r} has no span_id {ref!r}")
        return original_of(item)


def _own_branch(thread: Thread, log: SpanLog) -> Layout | None:
    """Strangers who open with the same words share a thread without a name, so only the caller's history counts."""
    if not thread.name.startswith(UNNAMED) or log.entries or not thread.records:
        return None
    if not thread.branches:
        raise InputError("This conversation has no name and is no longer in memory: pass thread= or messages=")
    return thread.branches[0]


def _stored(thread: Thread, refs: Collection[str], *, touch: bool = False) -> Scope:
    return Scope(refs, lambda wanted: thread.originals(wanted, touch=touch), thread.index)


def _hidden(thread: Thread, log: SpanLog) -> list[str]:
    own = _own_branch(thread, log)
    refs = (ref for ref in thread.hidden if ref in log.spans or ref not in log.argument_refs)
    return [ref for ref in refs if own is None or ref in own.history.items]


def _searchable(thread: Thread, log: SpanLog) -> Collection[str]:
    """Give what is hidden, and every span: nobody but the archive holds those."""
    return {*log.spans, *_hidden(thread, log)}


def _waiting(thread: Thread, log: SpanLog) -> dict[str, None]:
    waiting = dict.fromkeys(log.waiting())
    for ref in (*thread.pins, *thread.rehydrations):
        waiting.pop(ref, None)
    return waiting


def _entries(thread: Thread, log: SpanLog, refs: Sequence[str]) -> list[ColdIndexEntry]:
    for ref, original in thread.originals(ref for ref in refs if ref not in thread.keywords).items():
        words = keywords(original.text, KEYWORDS) if original.keywords is None else original.keywords.split()
        thread.keywords[ref] = words[:KEYWORDS]
    waiting = _waiting(thread, log)
    tiers = {ref: thread.hidden.get(ref, Tier.COLD if ref in waiting else Tier.HOT) for ref in refs}
    return [ColdIndexEntry(ref, tier, list(thread.keywords.get(ref, ()))) for ref, tier in tiers.items()]


def _transitions(thread: Thread, log: SpanLog) -> list[Transition]:
    rewrites = [record for record in thread.records.values() if isinstance(record, Rewrite)]
    if own := _own_branch(thread, log):
        retired = {record.id for record in made_for(own.history, thread.retired)}
        rewrites = [record for record in rewrites if record.id in retired or own.history.starts_with(record.anchor)]
    return [
        Transition(ref, source, Tier(before), Tier(after), reason, tokens, record.history_length, record.created)
        for record in rewrites
        for ref, source, before, after, reason, tokens in record.moves
    ]
