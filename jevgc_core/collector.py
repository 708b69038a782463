"""One model call, from the caller's messages to the view. Every entry point comes through here."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from jevgc_core.admission import admit
from jevgc_core.archive.index import Passage
from jevgc_core.archive.store import Original, Store
from jevgc_core.collection import collect, void_reasoning
from jevgc_core.errors import InputError, StoreError, StoreFormatError
from jevgc_core.formats import Format, format_of, snapshot, to_json
from jevgc_core.history import FRAME_TOKENS, Counter
from jevgc_core.jev import Flow, Judge
from jevgc_core.layout import Layout
from jevgc_core.messages import ref_of
from jevgc_core.recall import asked_about, original_of
from jevgc_core.records import Record, Tier
from jevgc_core.restore import make_restorable, restored
from jevgc_core.schedule import is_due
from jevgc_core.settings import DEFAULT_BUDGET, Settings
from jevgc_core.stats import Tally, logger
from jevgc_core.threads import Thread, Threads
from jevgc_core.tiers import REVIVED_STEPS
from jevgc_core.tuning import T
from jevgc_core.turn import Turn
from jevgc_core.verdicts import Advice, consult

OVERFLOW_SHARE = 0.7


@dataclass
class Request:
    """What an entry point knows about the model call that is about to be made."""

    messages: Sequence[Any]
    thread: str | None = None
    system: str = ""
    """A system prompt that is not among the messages."""
    tools: Sequence[Any] = ()
    """Their schemas, as JSON data."""
    offers_recall: bool | None = None
    """By default, whether `tools` has it."""
    budget: int | None = None
    """In place of the setting."""
    window: int | None = None
    """The model's context window."""
    format: Format | None = None
    keeps_originals: bool = False
    """The caller never hands a view back, so nothing need be stored for `restore`."""
    overflowed: bool = False
    """The provider refused the last view of these messages as too long."""
    cache_lost: bool = False
    """A rewrite is free, and all signed thinking is void. A change of tools or system prompt is seen without it."""
    keep_thinking: bool = False
    """The model does not tie its thinking to what came before."""
    strict: bool = False
    """Raise `InputError` for messages that cannot be read, rather than send them as they are."""


@dataclass(frozen=True)
class View:
    messages: list[Any]
    tokens: int
    """With the system prompt and the tool schemas."""
    original_tokens: int
    over_budget: bool = False
    collected: bool = False
    """Whether this call rewrote what was sent before."""
    originals: Sequence[Any] = field(default=(), repr=False, compare=False)
    sources: Sequence[int] = field(default=(), repr=False, compare=False)
    """For each message, its index in `originals`. A message that is unchanged is the same object."""


class CallEvent(NamedTuple):
    """What an observer hears of each model call. It holds no content."""

    started_ns: int
    thread: str
    tokens: int
    original_tokens: int
    collection: Record | None


class Opened(NamedTuple):
    """A history, restored if need be. System messages at either end are set aside, since they may change."""

    layout: Layout
    before: Sequence[Any]
    raws: Sequence[Any]
    after: Sequence[Any]


class Collector:
    def __init__(self, settings: Settings, counter: Counter, judge: Judge) -> None:
        self.settings, self.count, self.judge = settings, counter, judge
        self.tally = Tally()
        self.observers: list[Callable[[CallEvent], None]] = []
        self.store = Store(settings.store, settings.archive.max_content_bytes)
        self.threads = Threads(self.store)
        self._count_repeated = lru_cache(maxsize=64)(counter)
        self._tools: list[tuple[list[Any], tuple[int, int, bool]]] = []
        try:
            self.store.open()
        except StoreFormatError:
            raise
        except StoreError as error:
            self.tally.failed("to use its store", error, expected=True)

    def collect(self, request: Request) -> Flow[View]:
        """No lock is held while Jev is asked: the call is simply made again with its answers."""
        try:
            outcome = self._attempt(request, None if self.judge.available else Advice())
            if not isinstance(outcome, View):
                outcome = self._attempt(request, (yield from outcome))
            assert isinstance(outcome, View)
            return outcome
        except Exception as error:
            if request.strict and isinstance(error, InputError):
                raise
            self.tally.failed("to collect", error)
            messages = list(request.messages)
            return View(messages, 0, 0, originals=messages, sources=range(len(messages)))

    def open(
        self, thread: Thread, messages: Sequence[Any], format: Format | None = None, *, exact: bool = False
    ) -> Opened:
        """With `exact`, a view that can no longer be restored is an error. Without, it stands as the history."""
        format = format or format_of(messages)
        before, raws, after = _split(format.unfold(messages), format)
        self.guard(thread.sync)
        layout = thread.branch(raws, format, self.count)
        try:
            if originals := restored(thread, layout.history, raws):
                raws, layout = originals, thread.branch(originals, format, self.count)
        except StoreError as error:
            if exact:
                raise
            self.tally.failed("to restore a history", error, expected=True)
        thread.catch_up(layout)
        return Opened(layout, before, raws, after)

    def guard(self, action: Callable[[], Any]) -> Any:
        """Use the store, and go on from memory if it fails."""
        try:
            return action()
        except StoreError as error:
            self.tally.failed("to use its store", error, expected=True)
            return None

    def name_of(self, thread: object, messages: Sequence[Any], format: Format | None = None) -> str:
        """A conversation without a name goes by its first words, which no collection changes."""
        if thread is not None:
            return str(thread)
        read = (format or format_of(messages)).read
        first = next((message.text for message in map(read, messages) if message.role == "user"), "")
        return "unnamed-" + ref_of(first[:64].partition("\n")[0])

    def _attempt(self, request: Request, advice: Advice | None) -> View | Flow[Advice]:
        started = time.time_ns()
        with self.threads.use(self.name_of(request.thread, request.messages, request.format)) as thread:
            try:
                opened = self.open(thread, request.messages, request.format)
                turn = self._turn(request, thread, opened)
                applied = len(opened.layout.applied)
                if asking := self._decide(request, thread, turn, opened.raws, advice):
                    return asking
                if self.guard(thread.save):  # another process wrote first, and its decision holds
                    opened = self.open(thread, request.messages, request.format)
                    turn.layout = opened.layout
                    if turn.layout.settled < len(opened.raws):
                        self._decide(request, thread, turn, opened.raws, advice or Advice())
                        self.guard(thread.save)
                return self._view(thread, turn, opened, applied, started)
            except Exception:
                thread.branches.clear()  # one may be half updated
                raise

    def _turn(self, request: Request, thread: Thread, opened: Opened) -> Turn:
        layout, settings = opened.layout, self.settings
        budget = request.budget or settings.budget_tokens or min(DEFAULT_BUDGET, (request.window or 1 << 30) // 2)
        read = layout.history.format.read
        systems = [request.system, *(read(raw).text for raw in (*opened.before, *opened.after))]
        overhead = layout.history.system_tokens + sum(self._count_repeated(t) + FRAME_TOKENS for t in systems if t)
        tools, tool_tokens, has_recall = self._measure_tools(request.tools)
        preamble = hash((tools, *systems[: 1 + len(opened.before)]))
        offered = has_recall if request.offers_recall is None else request.offers_recall
        steps, last = len(layout.history.steps), layout.collection
        revived = {ref: at for ref, at in last.revived.items() if steps - at <= REVIVED_STEPS}
        revived.update((ref, steps) for ref in thread.rehydrations[last.wishes :] if ref in layout.history.items)
        layout.budget = min(budget, last.ceiling or budget)
        return Turn(
            layout,
            settings,
            layout.budget,
            overhead + tool_tokens,
            settings.recall_tool_name if offered else None,
            thread.pins,
            revived,
            preamble=preamble,
            cache_lost=request.cache_lost or layout.preamble not in (None, preamble),
        )

    def _measure_tools(self, tools: Sequence[Any]) -> tuple[int, int, bool]:
        """Their hash, their tokens, and whether recall is among them. The same list is counted once."""
        tools = list(tools)
        for known, measure in self._tools:
            if known == tools:
                return measure
        written = to_json(tools) if tools else ""
        measure = (hash(written), self.count(written), f'"name": "{self.settings.recall_tool_name}"' in written)
        self._tools = [(snapshot(tools), measure), *self._tools[:15]]
        return measure

    def _decide(
        self, request: Request, thread: Thread, turn: Turn, raws: Sequence[Any], advice: Advice | None
    ) -> Flow[Advice] | None:
        """Admit what is new, and collect if that is due. With no advice yet, what to ask Jev comes first."""
        layout, history, last = turn.layout, turn.history, turn.layout.collection
        admission = admit(turn)
        if admission.hows:
            self._keep(request, thread, layout, admission.record, raws)
            for item, spelling in admission.spellings.items():
                layout.prime(item, *spelling)
        layout.settled = len(history)

        tokens = turn.overhead + layout.total()
        if request.overflowed:
            turn.budget, turn.reopens = int(min(turn.budget, tokens) * OVERFLOW_SHARE), True
        asked = history.users[-1] if history.users else None
        same_turn = asked is not None and asked.index < last.length
        found: list[Passage] = []
        if asked and not same_turn and layout.hidden and self.settings.auto_recall and history.steps[-1].spoken:
            found = asked_about(layout, thread.index)
        reason = self._reason(request, thread, turn, tokens, found)
        unbind = turn.cache_lost and any(history.entries[step.start].message.bound for step in layout.live[1:])
        if reason is None and not unbind:
            return None

        if reason is None:
            record = Record("collection", "the tools or the system prompt changed", host=last.host)
            record.recalled, record.revived = last.recalled if same_turn else [], last.revived
        else:
            turn.verdicts = dict(layout.verdicts) if same_turn else {}
            if advice is None and (asking := consult(turn, found)):
                return asking
            advice = advice or Advice()
            turn.verdicts.update(advice.verdicts)
            recalled = advice.best(found, turn.budget * T.passages, self.count) or (last.recalled if same_turn else [])
            record = collect(turn, reason, recalled)
            record.verdicts = advice.verdicts
        record.length, record.wishes = len(history), len(thread.rehydrations)
        record.ceiling = turn.budget if request.overflowed else last.ceiling
        if self.settings.thinking == "strip" and not request.keep_thinking:
            void_reasoning(turn, record, 0 if turn.cache_lost else layout.first_edit(record))
        if record.changes or record.gone or record.back or record.bare or request.overflowed:
            self._keep(request, thread, layout, record, raws)
            record.tokens = (tokens, turn.overhead + layout.total())
            self.tally.add(collections=1, auto_recalls=bool(found))
        return None

    def _reason(self, request: Request, thread: Thread, turn: Turn, tokens: int, found: list[Passage]) -> str | None:
        layout, items = turn.layout, turn.history.items
        if request.overflowed:
            return "the provider refused the prompt as too long"
        wished = (*thread.pins, *thread.rehydrations[layout.collection.wishes :])
        for item in (items[ref] for ref in wished if ref in items):
            if layout.tier(item) is Tier.COLD or (item.role == "tool" and layout.how(item) != "whole"):
                turn.reopens = True
                return "an item was pinned or rehydrated"
        if found:
            return "the user asked about something hidden"
        return is_due(turn, tokens)

    def _keep(self, request: Request, thread: Thread, layout: Layout, record: Record, raws: Sequence[Any]) -> None:
        """Apply a record, and hand it to the thread with every original that it hides."""
        history = layout.history
        record.parent, record.length, record.prefix = layout.head, len(history), history.link(len(history)).hex()
        layout.apply(record.seal())
        texts = {move.ref: original_of(history.items[move.ref]) for move in record.moves}
        extras = [Original(ref_of(record.index), record.index, kind="index")] if record.index else []
        if not request.keeps_originals:
            extras.append(make_restorable(layout, record, raws, texts))
        thread.add(record, [*texts.values(), *extras])

    def _view(self, thread: Thread, turn: Turn, opened: Opened, applied: int, started: int) -> View:
        layout, before, raws, after = opened
        sources = layout.sources()
        messages = [*before, *layout.render(raws, sources), *after]
        tokens = turn.overhead + layout.total()
        original = turn.overhead + layout.history.tokens - layout.history.system_tokens
        over_budget = tokens > turn.budget
        if over_budget and not thread.warned_over_budget:
            thread.warned_over_budget = True
            logger.warning(
                "The prompt takes %d tokens, over the budget of %d: the system prompt and tool schemas (%d tokens), "
                "the user's request, pins and the newest step cannot shrink.",
                *(tokens, turn.budget, turn.overhead),
            )
        collection = next(
            (r for r in layout.applied[applied:] if r.kind == "collection" and r.length == len(raws)), None
        )
        self._count_call(turn, tokens, original, collection)
        for observer in self.observers:
            try:
                observer(CallEvent(started, thread.name, tokens, original, collection))
            except Exception as error:
                self.tally.failed("in an observer", error)
        if before or after:
            end = len(before) + len(raws)
            sources = [*range(len(before)), *(at + len(before) for at in sources), *range(end, end + len(after))]
            raws = [*before, *raws, *after]
        return View(messages, tokens, original, over_budget, collection is not None, raws, sources)

    def _count_call(self, turn: Turn, tokens: int, original: int, collection: Record | None) -> None:
        layout, prices = turn.layout, self.settings.prices
        cached, cached_without = (0, 0) if turn.cache_lost else layout.last_call
        if collection:
            edit = layout.first_edit(collection)
            cached = min(cached, turn.overhead + sum(layout.size(step) for step in layout.live if step.end <= edit))
        cached = min(cached, tokens) if cached >= prices.cache_minimum else 0
        layout.last_call, layout.preamble = (tokens, original), turn.preamble
        self.tally.add(
            calls=1,
            over_budget=tokens > turn.budget,
            tokens_original=original,
            tokens_sent=tokens,
            tokens_saved_estimate=original - tokens,
            bill_estimate=prices.bill(tokens, cached),
            bill_without_estimate=prices.bill(original, min(cached_without, original)),
            cache_read_estimate=cached,
            cache_write_estimate=tokens - cached,
        )


def _split(raws: Sequence[Any], format: Format) -> tuple[Sequence[Any], Sequence[Any], Sequence[Any]]:
    start, end = 0, len(raws)
    while start < end and format.is_system(raws[start]):
        start += 1
    while start < end and format.is_system(raws[end - 1]):
        end -= 1
    return raws[:start], raws[start:end], raws[end:]
