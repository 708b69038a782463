"""One model call, from the caller's messages to the view. Every entry point comes through here."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from jevgc_core.archive.store import Store
from jevgc_core.chat import ref_of
from jevgc_core.deciding import Decision
from jevgc_core.errors import InputError, StoreError, StoreFormatError
from jevgc_core.formats import Format, format_of, snapshot, to_json
from jevgc_core.history import FRAME_TOKENS, Counter
from jevgc_core.jev import Flow, Judge
from jevgc_core.layout import Layout
from jevgc_core.records import Record
from jevgc_core.restore import restored
from jevgc_core.settings import DEFAULT_BUDGET, Settings
from jevgc_core.stats import Tally, logger
from jevgc_core.threads import Thread, Threads
from jevgc_core.tiers import REVIVED_STEPS
from jevgc_core.turn import Turn
from jevgc_core.verdicts import Advice


@dataclass
class Request:
    """What an entry point knows about the model call that is about to be made."""

    messages: Sequence[Any]
    thread: str | None = None
    system: str = ""
    """A system prompt that is not among the messages."""
    tools: Sequence[Any] = ()
    """Their schemas, as JSON data."""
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
    fills: bool = False
    """The caller wants what fits to be shown: collect only when the budget forces it, and keep more."""
    repeats: bool = False
    """It stands in for the previous request, whose view was never answered, in the statistics."""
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
            shown = None  # during an outage, a view may have been collected as if it were the original
            while layout is not shown and (originals := restored(thread, layout.history, raws)):
                shown, raws, layout = layout, originals, thread.branch(originals, format, self.count)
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
        started, overflowed = time.time_ns(), request.overflowed
        with self.threads.use(self.name_of(request.thread, request.messages, request.format)) as thread:
            try:
                for _ in range(2):
                    opened = self.open(thread, request.messages, request.format)
                    turn, applied = self._turn(request, thread, opened), len(opened.layout.applied)
                    strips = self.settings.thinking == "strip" and not request.keep_thinking
                    decision = Decision(thread, turn, opened.raws, not request.keeps_originals, overflowed, strips)
                    if asking := decision.make(advice):
                        return asking
                    if not self.guard(thread.save):
                        break
                    # Another process wrote first, and its decision holds.
                    advice, overflowed = advice or Advice(), False
                return self._view(thread, turn, opened, applied, started, request.repeats or request.overflowed)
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
        steps, last = len(layout.history.steps), layout.collection
        revived = {ref: at for ref, at in last.revived.items() if steps - at <= REVIVED_STEPS}
        revived.update((ref, steps) for ref in thread.rehydrations[last.wishes :] if ref in layout.history.items)
        layout.budget = min(budget, last.ceiling or budget)
        return Turn(
            layout,
            settings,
            layout.budget,
            overhead + tool_tokens,
            settings.recall_tool_name if has_recall else None,
            thread.pins,
            revived,
            fills=request.fills,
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

    def _view(self, thread: Thread, turn: Turn, opened: Opened, applied: int, started: int, repeats: bool) -> View:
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
        self._count_call(turn, tokens, original, collection, repeats)
        for observer in self.observers:
            try:
                observer(CallEvent(started, thread.name, tokens, original, collection))
            except Exception as error:
                self.tally.failed("in an observer", error)
        if before or after:
            end = len(before) + len(raws)
            sources = [*range(len(before)), *map(len(before).__add__, sources), *range(end, end + len(after))]
            raws = [*before, *raws, *after]
        return View(messages, tokens, original, over_budget, collection is not None, raws, sources)

    def _count_call(self, turn: Turn, tokens: int, original: int, collection: Record | None, repeats: bool) -> None:
        layout, prices = turn.layout, self.settings.prices
        last = layout.last_call
        cached, cached_without = last.get("tokens_sent", 0), last.get("tokens_original", 0)
        if repeats:
            self.tally.add(**{name: -amount for name, amount in last.items()})
            cached, cached_without = last.get("cache_read_estimate", 0), min(cached_without, original)
        if turn.cache_lost:
            cached = 0
        if collection:
            edit = layout.first_edit(collection)
            cached = min(cached, turn.overhead + sum(layout.size(step) for step in layout.live if step.end <= edit))
            self.tally.add(collections=1, auto_recalls=bool(collection.recalled and layout.live[-1].spoken))
        cached = min(cached, tokens) if cached >= prices.cache_minimum else 0
        without = prices.bill(original, min(cached_without, original))
        layout.preamble = turn.preamble
        layout.last_call = {
            "calls": 1,
            "over_budget": tokens > turn.budget,
            "tokens_original": original,
            "tokens_sent": tokens,
            "tokens_saved_estimate": original - tokens,
            "bill_estimate": prices.bill(tokens, cached),
            "bill_without_estimate": last.get("bill_without_estimate", without) if repeats else without,
            "cache_read_estimate": cached,
            "cache_write_estimate": tokens - cached,
        }
        self.tally.add(**layout.last_call)


def _split(raws: Sequence[Any], format: Format) -> tuple[Sequence[Any], Sequence[Any], Sequence[Any]]:
    start, end = 0, len(raws)
    while start < end and format.is_system(raws[start]):
        start += 1
    while start < end and format.is_system(raws[end - 1]):
        end -= 1
    return raws[:start], raws[start:end], raws[end:]
