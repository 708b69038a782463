"""One model call, from the caller's messages to the view: read, admit, plan, ask, render, record."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from jevgc_core.archive.store import Original, Store
from jevgc_core.billing import Tariff, default_budget, tariff_for
from jevgc_core.conversation.cache import ThreadCache
from jevgc_core.conversation.layout import Layout
from jevgc_core.conversation.metering import Meter, MeteredCall, Receipt, note_thinking
from jevgc_core.conversation.opening import Opened, open_history, thread_name
from jevgc_core.conversation.preamble import PreambleMeter
from jevgc_core.conversation.records import Admission, Collection, Summary
from jevgc_core.conversation.restore import make_restorable
from jevgc_core.conversation.thread import Thread
from jevgc_core.errors import InputError, StoreError, StoreFormatError
from jevgc_core.flows import Flow
from jevgc_core.jev import Asking, Judge
from jevgc_core.messages import TokenCounter
from jevgc_core.model_call import ModelCall, View
from jevgc_core.planning.admission import admit
from jevgc_core.planning.advice import Advice, questions_for_jev
from jevgc_core.planning.plan import make_plan
from jevgc_core.planning.rules import revived_items
from jevgc_core.planning.schedule import Due, Reason, collection_due
from jevgc_core.planning.situation import Situation
from jevgc_core.recall.questions import asked_about, best_passages
from jevgc_core.recall.scope import original_of
from jevgc_core.rendering.rewrites import admission_record, collection_record
from jevgc_core.rendering.summary import Summarizer, SummaryRequest, ask_summarizer, checked_summary, summary_request
from jevgc_core.settings import Settings
from jevgc_core.stats import Tally, logger
from jevgc_core.telemetry import CallEvent

AFTER_REFUSAL = 0.7
"""The share of a prompt that is left after the provider has refused it as too long."""
_MAX_DECISIONS = 2


@dataclass(frozen=True)
class _Questions:
    """What a collection wants to know from outside before it is made."""

    for_jev: Asking[Advice] | None
    for_summarizer: SummaryRequest | None


@dataclass(frozen=True)
class _Answers:
    advice: Advice
    summary: tuple[SummaryRequest, str] | None = None


class Collector:
    """Every entry point comes through here."""

    def __init__(
        self,
        settings: Settings,
        count: TokenCounter,
        judge: Judge,
        *,
        clock: Callable[[], float] = time.time,
        summarizer: Summarizer | None = None,
    ) -> None:
        self.settings, self.count, self.judge = settings, count, judge
        self.clock, self.summarizer = clock, summarizer
        self.tally = Tally()
        self.observers: list[Callable[[CallEvent], None]] = []
        self.store = Store(settings.store, settings.archive.max_content_bytes)
        self.threads = ThreadCache(self.store)
        self.meter = Meter(self.tally)
        self._receipts: WeakKeyDictionary[Layout, Receipt] = WeakKeyDictionary()
        self.preambles = PreambleMeter(count)
        try:
            self.store.open()
        except StoreFormatError:
            raise
        except StoreError as error:
            self.tally.failed("to use its store", error, expected=True)

    def collect(self, call: ModelCall, summarizer: Summarizer | None = None) -> Flow[View]:
        """Give the view to send. No lock is held during a question: the call is simply made again with the answers."""
        summarizer = summarizer or self.summarizer
        try:
            now = self.clock()
            outcome = self._decide(call, now, None, wants_summary=summarizer is not None)
            if isinstance(outcome, _Questions):
                answers = yield from self._ask(outcome, summarizer, self.tariff_of(call))
                outcome = self._decide(call, self.clock(), answers)
            assert isinstance(outcome, View)
            return outcome
        except Exception as error:
            if call.strict and isinstance(error, InputError):
                raise
            self.tally.failed("to collect", error)
            messages = list(call.messages)
            return View(messages, 0, 0, originals=messages, sources=range(len(messages)))

    def _decide(
        self, call: ModelCall, now: float, answers: _Answers | None, wants_summary: bool = False
    ) -> View | _Questions:
        started_ns = time.time_ns()
        with self.threads.use(thread_name(call.thread, call.messages, call.codec)) as thread:
            try:
                collection_before = None
                for _ in range(_MAX_DECISIONS):
                    # Read
                    opened = self.open(thread, call)
                    collection_before = collection_before or opened.layout.collection
                    metered = MeteredCall(thread, opened, self.tariff_of(call), now)
                    situation, preamble = self._situation(thread, call, opened, metered)

                    # Admit
                    if showings := admit(situation):
                        self._record(thread, call, opened, admission_record(situation, showings))
                    opened.layout.admitted = len(situation.history)

                    # Plan
                    due = collection_due(situation)
                    found = asked_about(situation, thread.index, due.plan if due else None)

                    # Ask
                    if answers is None and (due or found):
                        plan = due.plan if due else None
                        for_jev = questions_for_jev(situation, plan, found) if self.judge.available else None
                        for_summarizer = summary_request(situation, plan) if plan and wants_summary else None
                        if for_jev or for_summarizer:
                            return _Questions(for_jev, for_summarizer)
                    answers = answers or _Answers(Advice())
                    situation, due = _with_answers(situation, due, answers)
                    passages = best_passages(situation, found, answers.advice.passage_scores)

                    # Render and record
                    if due or passages:
                        reason, plan = due or (Reason.ASKED, None)
                        record, listing = collection_record(situation, reason, plan, passages, len(thread.rehydrations))
                        if record.first_edit < len(situation.history) or reason.is_always_recorded:
                            self._record(thread, call, opened, record, listing)
                    if not thread.has_unsaved or not self.tally.guard_store(thread.save):
                        break
                    # Another process wrote first, and its decision holds.
                    call = replace(call, refused_as_too_long=False)
                made = opened.layout.collection
                collection = made if collection_before and made.id != collection_before.id else None
                return self._view(thread, call, opened, situation, metered, preamble, collection, started_ns)
            except Exception:
                thread.branches.clear()  # one may be half updated
                raise

    def open(self, thread: Thread, call: ModelCall, *, exact: bool = False) -> Opened:
        """Read a call's messages. With `exact`, a view that can no longer be restored is an error."""
        self.tally.guard_store(thread.sync)
        return open_history(thread, call.messages, call.codec, self.count, None if exact else self.tally)

    def last_receipt(self, call: ModelCall) -> Receipt | None:
        """Find how a call was counted, if this process prepared it."""
        with self.tally.sparing("to find a prepared call"):
            with self.threads.use(thread_name(call.thread, call.messages, call.codec)) as thread:
                layout = self.open(thread, call).layout
            receipt = self._receipts.get(layout)
            if receipt and receipt.entry.anchor == layout.history.anchor(len(layout.history)):
                return receipt
        return None

    def tariff_of(self, call: ModelCall) -> Tariff:
        return tariff_for(
            self.settings.model or call.model,
            self.settings.prices,
            cache_seconds=call.cache_seconds,
            cache_minimum=call.cache_minimum,
            window=call.window,
        )

    def _situation(
        self, thread: Thread, call: ModelCall, opened: Opened, metered: MeteredCall
    ) -> tuple[Situation, int]:
        """Gather what planning needs to know, and give the hash of the preamble beside it."""
        layout, history, settings = opened.layout, opened.layout.history, self.settings
        note_thinking(thread, layout)
        opening, closing = ([history.codec.read(raw).text for raw in raws] for raws in (opened.before, opened.after))
        preamble = self.preambles.measure(history, [call.system, *opening], closing, call.tools)

        budget = int((call.budget or settings.budget_tokens or default_budget(metered.tariff)) / metered.safe_scale)
        budget = min(budget, layout.collection.ceiling or budget)
        if call.refused_as_too_long:
            budget = int(min(budget, preamble.tokens + layout.total()) * AFTER_REFUSAL)
        layout.budget = budget

        offers_recall = (
            settings.recall_tool_name in preamble.tool_names if call.offers_recall is None else call.offers_recall
        )
        user_has_spoken = history.newest_user_message >= layout.collection.history_length
        situation = Situation(
            layout=layout,
            settings=settings,
            tariff=metered.observed_tariff,
            budget=budget,
            overhead=preamble.tokens,
            memo=thread.memo,
            recall_tool=settings.recall_tool_name if offers_recall else None,
            pins=thread.pins,
            revived=revived_items(layout, thread.rehydrations),
            verdicts={} if user_has_spoken else layout.verdicts,
            summary=layout.collection.summary,
            fill_budget=call.fill_budget,
            strips_thinking=settings.thinking == "strip" and (call.refused_for_thinking or not call.keep_thinking),
            refused=call.refused_as_too_long,
            upgraded=thread.was_shown_by_format_1(layout),
            preamble_changed=call.refused_for_thinking or metered.had_other_preamble(preamble.hash),
            cache_expired=metered.cache_expired,
        )
        return situation, preamble.hash

    def _ask(self, questions: _Questions, summarizer: Summarizer | None, tariff: Tariff) -> Flow[_Answers]:
        answers = _Answers((yield from self.judge.answering(questions.for_jev)) if questions.for_jev else Advice())
        if summarizer and (request := questions.for_summarizer):
            with self.tally.sparing("to get a summary"):
                text = yield from ask_summarizer(summarizer, request.prompt, self.settings.summarizer_deadline)
                self.meter.count_summary(tariff, self.count(request.prompt), self.count(text))
                answers = _Answers(answers.advice, (request, text))
        return answers

    def _record(
        self,
        thread: Thread,
        call: ModelCall,
        opened: Opened,
        record: Admission | Collection,
        listing: Original | None = None,
    ) -> None:
        """Apply a record, and hand it to the thread with every original that it hides."""
        layout = opened.layout
        sent_before, tokens_before = layout.sources() if isinstance(record, Collection) else (), layout.total()
        layout.apply(record)
        items = {move.ref: layout.history.items[move.ref] for move in record.moves}
        originals = [original_of(item) for item in items.values() if not item.is_archived]
        originals += [listing] if listing else []
        if not call.keeps_originals:
            view, replaced = make_restorable(thread, layout, record, opened.raws, sent_before)
            record = replace(record, view=view)
            originals.append(replaced)
        if isinstance(record, Collection):
            record = replace(record, tokens_after=record.tokens_before + layout.total() - tokens_before)
        thread.add(record, originals)

    def _view(
        self,
        thread: Thread,
        call: ModelCall,
        opened: Opened,
        situation: Situation,
        metered: MeteredCall,
        preamble: int,
        collection: Collection | None,
        started_ns: int,
    ) -> View:
        layout, before, raws, after, _ = opened
        sources = layout.sources()
        messages = layout.history.codec.pack([*before, *layout.render(raws, sources), *after])
        replaced = call.instead_of.receipt if call.instead_of else None
        receipt = metered.receipt(preamble, situation.overhead, collection, replaced)
        self._receipts[layout] = receipt
        over_budget = situation.tokens > situation.budget
        self.meter.count_call(thread, receipt, over_budget, replaced)

        tokens, original = receipt.entry.tokens, receipt.entry.original_tokens
        if collection:
            self.tally.add(collections=1, auto_recalls=min(collection.passages, 1))
            logger.info(
                "Collected a prompt of %d tokens to %d: %s", collection.tokens_before, tokens, collection.reason
            )
        if over_budget and not thread.warned_over_budget:
            thread.warned_over_budget = True
            logger.warning(
                "The prompt takes %d tokens, over the budget of %d: the system prompt and tool schemas (%d tokens), "
                "the user's request, pins and the newest step cannot shrink.",
                *(situation.tokens, situation.budget, situation.overhead),
            )
        for observer in self.observers:
            with self.tally.sparing("in an observer"):
                observer(CallEvent(started_ns, thread.name, tokens, original, over_budget, collection))

        originals: Sequence[Any] = raws
        if before or after:
            end = len(before) + len(raws)
            sources = [*range(len(before)), *map(len(before).__add__, sources), *range(end, end + len(after))]
            originals = [*before, *raws, *after]
        return View(messages, tokens, original, over_budget, collection is not None, originals, sources, receipt)


def _with_answers(situation: Situation, due: Due | None, answers: _Answers) -> tuple[Situation, Due | None]:
    """Plan again with what Jev and the summarizer have said."""
    if not (due and due.plan and (answers.advice.verdicts or answers.summary)):
        return situation, due
    summary: Summary | None = situation.summary
    if answers.summary and not due.plan.start:
        summary = checked_summary(situation, *answers.summary)
    situation = replace(situation, verdicts={**situation.verdicts, **answers.advice.verdicts}, summary=summary)
    return situation, Due(due.reason, make_plan(situation, due.plan.start))
