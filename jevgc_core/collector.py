"""One model call, from the caller's messages to the view: read, admit, plan, ask, render, record."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from jevgc_core.archive.index import Passage
from jevgc_core.archive.store import Original, Store
from jevgc_core.billing import Tariff
from jevgc_core.conversation.cache import ThreadCache
from jevgc_core.conversation.layout import Layout
from jevgc_core.conversation.metering import Meter
from jevgc_core.conversation.opening import Opened, open_history, thread_name
from jevgc_core.conversation.preamble import PreambleMeter
from jevgc_core.conversation.records import Admission, Collection, Summary
from jevgc_core.conversation.restore import make_restorable
from jevgc_core.conversation.thread import SaveOutcome, Thread
from jevgc_core.errors import InputError, StoreError, StoreFormatError
from jevgc_core.flows import Flow
from jevgc_core.jev import Asking, Judge
from jevgc_core.messages import PLAIN, TokenCounter, marker_lifetimes_in
from jevgc_core.model_call import ModelCall, View
from jevgc_core.model_call.marking import place_markers
from jevgc_core.model_call.reading import Reading, read_call, view_of
from jevgc_core.planning.admission import admit
from jevgc_core.planning.advice import Advice, questions_for_jev
from jevgc_core.planning.plan import make_plan
from jevgc_core.planning.schedule import Due, Reason, collection_due
from jevgc_core.planning.situation import Situation
from jevgc_core.recall.questions import asked_about, best_passages
from jevgc_core.recall.scope import original_of
from jevgc_core.rendering.rewrites import admission_record, collection_record
from jevgc_core.rendering.summary import Summarizer, SummaryRequest, ask_summarizer, checked_summary, summary_request
from jevgc_core.settings import Settings
from jevgc_core.stats import Tally, logger
from jevgc_core.telemetry import CallEvent


@dataclass(frozen=True)
class _Intent:
    """What planning wants done."""

    due: Due | None
    passages: Sequence[Passage]
    """Hidden passages that the user may have just asked about."""


@dataclass(frozen=True)
class _Questions:
    """What a collection wants to know from outside before it is made."""

    for_jev: Asking[Advice] | None
    for_summarizer: SummaryRequest | None
    tariff: Tariff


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
        tally: Tally | None = None,
    ) -> None:
        self.settings, self.count, self.judge = settings, count, judge
        self.clock, self.summarizer = clock, summarizer
        self.tally = tally or Tally()
        self.observers: list[Callable[[CallEvent], None]] = []
        self.store = Store(settings.store, settings.archive.max_content_bytes)
        self.threads = ThreadCache(self.store)
        self.meter = Meter(self.tally)
        self.preambles = PreambleMeter(count)
        self._last_views: WeakKeyDictionary[Layout, View] = WeakKeyDictionary()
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
            outcome = self._locked(call, None, wants_summary=summarizer is not None)
            if isinstance(outcome, _Questions):
                outcome = self._locked(call, (yield from self._ask(outcome, summarizer)), wants_summary=False)
            assert isinstance(outcome, View)
            return outcome
        except Exception as error:
            if call.strict and isinstance(error, InputError):
                raise
            self.tally.failed("to collect", error)
            messages, codec = list(call.messages), call.codec or PLAIN
            return View(messages, 0, 0, originals=messages, sources=range(len(messages)), codec=codec, items=messages)

    def _locked(self, call: ModelCall, answers: _Answers | None, wants_summary: bool) -> View | _Questions:
        with self.threads.use(thread_name(call.thread, call.messages, call.codec)) as thread:
            try:
                return self._decide(thread, call, answers, wants_summary)
            except Exception:
                thread.branches.clear()  # one may be half updated
                raise

    def _decide(
        self, thread: Thread, call: ModelCall, answers: _Answers | None, wants_summary: bool
    ) -> View | _Questions:
        """Give the view. If no answers are in yet and the collection has questions, give those instead."""
        started_ns = time.time_ns()
        reading, intent = self._read_and_plan(thread, call)
        if answers is None and (questions := self._questions(reading, intent, wants_summary)):
            return questions
        before = reading.opened.layout.collection
        reading = self._commit(reading, intent, answers or _Answers(Advice()))
        after = reading.opened.layout.collection
        # A collection that another process wrote first is this call's too, since it changes what is sent.
        new_collection = after if after.id != before.id else None
        return self._finish(reading, new_collection, started_ns)

    def _read_and_plan(self, thread: Thread, call: ModelCall) -> tuple[Reading, _Intent]:
        reading = read_call(call, thread, self.open(thread, call), self.settings, self.preambles, self.clock())
        self._admit(reading)
        return reading, _plan(reading)

    def _commit(self, reading: Reading, intent: _Intent, answers: _Answers) -> Reading:
        """Record and store what was planned. Give the reading from which to make the view."""
        thread = reading.thread
        self._record_collection(reading, intent, answers)
        if self._save(thread) is SaveOutcome.OVERTAKEN:
            # The other process's decision holds, so plan once more on top of it.
            reading, intent = self._read_and_plan(thread, replace(reading.call, refused_as_too_long=False))
            self._record_collection(reading, intent, answers)
            self._save(thread)
        return reading

    def _save(self, thread: Thread) -> SaveOutcome | None:
        """Store the thread's new records. Give None if there are none, or if the store fails."""
        return self.tally.guard_store(thread.save) if thread.has_unsaved else None

    def open(self, thread: Thread, call: ModelCall, *, exact: bool = False) -> Opened:
        """Read a call's messages. With `exact`, a view that can no longer be restored is an error."""
        self.tally.guard_store(thread.sync)
        return open_history(thread, call.messages, call.codec, self.count, None if exact else self.tally)

    def _admit(self, reading: Reading) -> None:
        """Shape the new results before they are first sent."""
        situation = reading.situation
        if showings := admit(situation):
            self._record(reading, admission_record(situation, showings))
        situation.layout.admitted = len(situation.history)

    def _questions(self, reading: Reading, intent: _Intent, wants_summary: bool) -> _Questions | None:
        if not (intent.due or intent.passages):
            return None
        situation, plan = reading.situation, intent.due.plan if intent.due else None
        for_jev = questions_for_jev(situation, plan, intent.passages) if self.judge.available else None
        for_summarizer = summary_request(situation, plan) if plan and wants_summary else None
        return _Questions(for_jev, for_summarizer, reading.metered.tariff) if for_jev or for_summarizer else None

    def _ask(self, questions: _Questions, summarizer: Summarizer | None) -> Flow[_Answers]:
        answers = _Answers((yield from self.judge.answering(questions.for_jev)) if questions.for_jev else Advice())
        if summarizer and (request := questions.for_summarizer):
            with self.tally.sparing("to get a summary"):
                text = yield from ask_summarizer(summarizer, request.prompt, self.settings.summarizer_deadline)
                self.meter.count_summary(questions.tariff, self.count(request.prompt), self.count(text))
                answers = _Answers(answers.advice, (request, text))
        return answers

    def _record_collection(self, reading: Reading, intent: _Intent, answers: _Answers) -> None:
        """Record the collection that is due, and the passages that were asked about."""
        situation, due = _with_answers(reading.situation, intent.due, answers)
        passages = best_passages(situation, intent.passages, answers.advice.passage_scores)
        if due or passages:
            reason, plan = due or (Reason.ASKED, None)
            record, listing = collection_record(situation, reason, plan, passages, reading.rehydrations)
            if record.first_edit < len(situation.history) or reason.is_always_recorded:
                self._record(reading, record, listing)

    def _record(self, reading: Reading, record: Admission | Collection, listing: Original | None = None) -> None:
        """Apply a record, and hand it to the thread with every original that it hides."""
        layout = reading.opened.layout
        sent_before = layout.sources() if isinstance(record, Collection) else ()
        tokens_before = layout.total()
        layout.apply(record)
        items = {item.ref: item for item in reversed(layout.moved_by(record))}
        originals = [original_of(item) for item in items.values() if not item.is_archived]
        originals += [listing] if listing else []
        if not reading.call.keeps_originals:
            view, replaced = make_restorable(reading.thread, layout, record, reading.opened.raws, sent_before)
            record = replace(record, view=view)
            originals.append(replaced)
        if isinstance(record, Collection):
            record = replace(record, tokens_after=record.tokens_before + layout.total() - tokens_before)
        reading.thread.add(record, originals)

    def _finish(self, reading: Reading, collection: Collection | None, started_ns: int) -> View:
        """Make the view, count the call, and tell of it."""
        thread, situation, earlier_try = reading.thread, reading.situation, reading.call.instead_of
        view = view_of(reading, collection)
        assert view.receipt
        self.meter.count_call(thread, view.receipt, view.over_budget, earlier_try.receipt if earlier_try else None)
        self._last_views[situation.layout] = view.without_messages()
        if collection:
            self.tally.add(collections=1, auto_recalls=min(collection.passages, 1))
            before = round(collection.tokens_before * reading.metered.safe_scale)
            logger.info("Collected a prompt of %d tokens to %d: %s", before, view.tokens, collection.reason)
        if view.over_budget and not thread.warned_over_budget:
            thread.warned_over_budget = True
            _warn_over_budget(reading, view)
        event = CallEvent(started_ns, thread.name, view.tokens, view.original_tokens, view.over_budget, collection)
        for observer in self.observers:
            with self.tally.sparing("in an observer"):
                observer(event)
        return view

    def mark(self, view: View, call: ModelCall) -> View:
        """Give a view its cache markers. This comes last, after all that an adapter adds to its messages."""
        if not (view.spots and view.receipt and call.marking):
            return view
        with self.tally.sparing("to place cache markers"):
            lifetimes = [*marker_lifetimes_in(list(call.tools)), *call.marking.other_lifetimes]
            marking = replace(call.marking, other_lifetimes=lifetimes)
            items, places, end_marker = place_markers(view.items, view.codec, view.spots, marking, view.receipt.tariff)
            if places and not call.keeps_originals:
                marked = [(view.history_index(at), view.codec.holds_text(view.items[at])) for at in places]
                with self.threads.use(view.receipt.thread) as thread:
                    self.meter.note_markers(thread, view.receipt, marked)
            return view.with_items(items, end_marker=end_marker, has_markers=bool(places))
        return view

    def collected_length(self, call: ModelCall) -> int:
        """Count the messages that the thread's newest rewrite rests on. Give 0 if it was made for another history."""
        name = thread_name(call.thread, call.messages, call.codec)
        with self.tally.sparing("to find what was collected"), self.threads.use(name) as thread:
            opened = self.open(thread, call)
            rewrites = [record for record in thread.records.values() if isinstance(record, Admission | Collection)]
            if rewrites and rewrites[-1].id == opened.layout.head:
                return len(opened.before) + opened.layout.anchor.length
        return 0

    def last_view(self, call: ModelCall) -> View | None:
        """Find a call's view, without its messages, if this process prepared it."""
        with self.tally.sparing("to find a prepared call"):
            with self.threads.use(thread_name(call.thread, call.messages, call.codec)) as thread:
                layout = self.open(thread, call).layout
            view = self._last_views.get(layout)
            if view and view.receipt and view.receipt.entry.anchor == layout.history.anchor(len(layout.history)):
                return view
        return None


def _warn_over_budget(reading: Reading, view: View) -> None:
    """Give every size in the model's tokens, as the user gave the budget."""
    situation, scale = reading.situation, reading.metered.safe_scale
    budget = str(reading.given_budget)
    if situation.budget < int(reading.given_budget / scale):
        budget += f", which a provider's refusal has lowered to {round(situation.budget * scale)}"
    logger.warning(
        "The prompt takes %d tokens, over the budget of %s: the system prompt and tool schemas (%d tokens), "
        "the user's request, pins and the newest step cannot shrink.",
        view.tokens,
        budget,
        round(situation.overhead * scale),
    )


def _plan(reading: Reading) -> _Intent:
    due = collection_due(reading.situation)
    return _Intent(due, asked_about(reading.situation, reading.thread.index, due.plan if due else None))


def _with_answers(situation: Situation, due: Due | None, answers: _Answers) -> tuple[Situation, Due | None]:
    """Plan again with what Jev and the summarizer have said."""
    if not (due and due.plan and (answers.advice.verdicts or answers.summary)):
        return situation, due
    summary: Summary | None = situation.summary
    if answers.summary and not due.plan.start:
        summary = checked_summary(situation, *answers.summary)
    situation = replace(situation, verdicts={**situation.verdicts, **answers.advice.verdicts}, summary=summary)
    return situation, Due(due.reason, make_plan(situation, due.plan.start))
