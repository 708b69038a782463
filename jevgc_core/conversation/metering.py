"""What each model call costs, by estimate and then as the provider reports it, and what those reports teach."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from jevgc_core.billing import Tariff, Usage, cost, expected_usage
from jevgc_core.billing.calibration import UNCACHED_CALLS, first_scale, measured_scale, next_scale, safe_scale
from jevgc_core.conversation.layout import Layout
from jevgc_core.conversation.opening import Opened
from jevgc_core.conversation.records import CallEntry, Collection
from jevgc_core.conversation.thread import Thread
from jevgc_core.stats import Tally

SAVE_SECONDS = 10
"""The store learns of calls at least this often, so that every process can tell when the cache has expired."""
_LEAST_LOGGED_TOKENS = 1000  # a shorter prompt has nothing to collect, and is not cached
_SECOND_PASS = 1.6  # a count this far above the estimate is that of more than one pass over the prompt
_OUTPUT_PRICE = 5  # about what an output token costs, in input tokens


@dataclass(slots=True)
class Receipt:
    """A model call as it has been counted, so that its reported usage can correct that."""

    thread: str
    tariff: Tariff
    entry: CallEntry
    previous: CallEntry | None
    estimate: int
    """The size of the prompt by the token counter, before any scale."""
    original_estimate: int
    over_budget: bool = False
    has_server_tools: bool = False
    """Whether the provider may run a tool of its own without the usage saying so."""


class MeteredCall:
    """A model call that is being prepared, seen from the last one that was made with a start of its history."""

    def __init__(self, thread: Thread, opened: Opened, tariff: Tariff, now: float) -> None:
        self._thread, self._opened, self._now = thread.name, opened, now
        self.tariff, self.previous = tariff, opened.last_call
        self.scale = self.previous.scale if self.previous else first_scale(tariff)
        self.safe_scale = safe_scale(self.scale)
        self.observed_tariff = _observed(tariff, self.previous)
        self.cache_expired = self.previous is not None and now - self.previous.at > tariff.cache_seconds

    def had_other_preamble(self, preamble: int) -> bool:
        return self.previous is not None and self.previous.preamble != preamble

    def receipt(self, preamble: int, overhead: int, collection: Collection | None, replaced: Receipt | None) -> Receipt:
        """Estimate the call, now that its prompt is settled."""
        layout, history = self._opened.layout, self._opened.layout.history
        previous, at = (replaced.previous, replaced.entry.at) if replaced else (self.previous, self._now)
        estimate = overhead + layout.total()
        original_estimate = overhead + history.tokens + layout.unseen_thinking
        tokens, original = round(estimate * self.safe_scale), round(original_estimate * self.safe_scale)

        unchanged = unchanged_original = 0
        if previous and previous.preamble == preamble:
            dropped = round(self._opened.dropped_tokens * self.safe_scale)
            unchanged, unchanged_original = previous.tokens - dropped, previous.original_tokens - dropped
        if collection:
            unchanged = min(
                unchanged, round((overhead + layout.tokens_before(collection.first_edit)) * self.safe_scale)
            )
        idle = at - previous.at if previous else 0
        usage = expected_usage(self.tariff, tokens, unchanged, idle)
        tariff = self.observed_tariff
        entry = CallEntry(
            anchor=history.anchor(len(history)),
            at=at,
            preamble=preamble,
            collection=layout.collection.id if layout.collection.reason else "",
            tokens=tokens,
            original_tokens=original,
            cache_reads=usage.cache_reads,
            bill=cost(tariff, usage),
            original_bill=cost(tariff, expected_usage(tariff, original, unchanged_original, idle)),
            scale=self.scale,
            uncached_calls=self.previous.uncached_calls if self.previous else 0,
            long_lived=bool(self.previous and self.previous.long_lived),
            marked=self._opened.unmarked,  # the caller may go on with that view, and not with the next
        )
        return Receipt(self._thread, self.tariff, entry, previous, estimate, original_estimate)


class Meter:
    """Adds calls to an instance's statistics, and to their thread's log."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally

    def count_call(self, thread: Thread, receipt: Receipt, over_budget: bool, replaced: Receipt | None) -> None:
        receipt.over_budget = over_budget
        if replaced:
            self._add_call(replaced, -1)
        self._add_call(receipt, 1)
        self._log(thread, receipt)

    def count_usage(self, thread: Thread, receipt: Receipt, usage: Usage) -> None:
        """Correct a call's bill by what the provider reported, and learn from the difference."""
        self._tally.add(
            provider_input_tokens=usage.input_tokens,
            provider_cache_read_tokens=usage.cache_reads,
            provider_cache_write_tokens=usage.cache_writes,
        )
        if not usage.input_tokens:
            return
        estimated, receipt.entry = receipt.entry, _corrected(receipt, usage)
        entry = receipt.entry
        self._tally.add(
            **_bill(receipt.tariff, entry.bill - estimated.bill, entry.original_bill - estimated.original_bill)
        )
        if entry.uncached_calls == UNCACHED_CALLS and receipt.tariff.caches:
            self._tally.warn_once("The provider reports no cache reads, so jev-gc schedules as if there were no cache.")
        self._log(thread, receipt)

    def note_markers(self, thread: Thread, receipt: Receipt, marked: Iterable[tuple[int, bool]]) -> None:
        """Write at once where a view has our markers, since any process may be handed it back."""
        receipt.entry = receipt.entry._replace(marked=tuple({**dict(receipt.entry.marked), **dict(marked)}.items()))
        thread.add_call(receipt.entry)
        self._tally.guard_store(lambda: thread.save(with_calls=True))

    def count_summary(self, tariff: Tariff, prompt_tokens: int, summary_tokens: int) -> None:
        """Bill a summary at the prices of the agent's own model."""
        self._tally.add(summaries=1, **_bill(tariff, prompt_tokens + _OUTPUT_PRICE * summary_tokens, 0))

    def _add_call(self, receipt: Receipt, sign: int) -> None:
        entry = receipt.entry
        self._tally.add(
            calls=sign,
            over_budget=sign if receipt.over_budget else 0,
            tokens_original=sign * entry.original_tokens,
            tokens_sent=sign * entry.tokens,
            tokens_saved_estimate=sign * (entry.original_tokens - entry.tokens),
            cache_read_estimate=sign * entry.cache_reads,
            cache_write_estimate=sign * (entry.tokens - entry.cache_reads),
            **_bill(receipt.tariff, sign * entry.bill, sign * entry.original_bill),
        )

    def _log(self, thread: Thread, receipt: Receipt) -> None:
        """Hold the call's entry, and write it now if another process would decide otherwise without it."""
        entry, previous = receipt.entry, receipt.previous
        thread.add_call(entry)
        if receipt.original_estimate < _LEAST_LOGGED_TOKENS and not entry.thinking_tokens and not thread.records:
            return
        is_news = (
            previous is None or not thread.records or entry.thinking_tokens or _lessons(entry) != _lessons(previous)
        )
        if is_news or entry.at - thread.calls_saved_at > SAVE_SECONDS:
            self._tally.guard_store(lambda: thread.save(with_calls=True))


def note_thinking(thread: Thread, layout: Layout) -> None:
    """Give each new reply the thinking tokens that the provider reported for it."""
    history = layout.history
    if thread.has_thinking:
        for step in history.steps[layout.thinking_noted :]:
            entry = thread.calls.get(history.anchor(step.start))
            if entry and entry.thinking_tokens:
                layout.note_thinking(step.start, round(entry.thinking_tokens / entry.scale))
    layout.thinking_noted = len(history.steps)


def _observed(tariff: Tariff, last: CallEntry | None) -> Tariff:
    """Give the tariff without its cache, if the provider has shown none."""
    if last and last.uncached_calls >= UNCACHED_CALLS:
        return replace(tariff, cache_read=1.0, cache_write=1.0, long_cache_write=1.0)
    return tariff


def _lessons(entry: CallEntry) -> tuple[object, ...]:
    return entry.preamble, entry.scale, entry.uncached_calls == UNCACHED_CALLS, entry.long_lived


def _bill(tariff: Tariff, bill: float, without: float) -> dict[str, float]:
    amounts = {"bill_estimate": bill, "bill_without_estimate": without}
    if tariff.usd_per_token is not None:
        amounts.update(usd=bill * tariff.usd_per_token, usd_without=without * tariff.usd_per_token)
    return amounts


def _corrected(receipt: Receipt, usage: Usage) -> CallEntry:
    entry, previous = receipt.entry, receipt.previous
    is_inflated = receipt.has_server_tools and usage.input_tokens > _SECOND_PASS * entry.tokens
    if usage.ran_server_tool or is_inflated:  # the bill is true, but the count is not that of the prompt
        bill = cost(receipt.tariff, usage)
        return entry._replace(bill=bill, original_bill=entry.original_bill + bill - entry.bill)
    measured = measured_scale(entry.scale, receipt.estimate, usage.input_tokens)
    uncached = 0 if usage.cache_reads else min(entry.uncached_calls + bool(entry.cache_reads), UNCACHED_CALLS)
    entry = entry._replace(
        tokens=usage.input_tokens,
        original_tokens=usage.input_tokens + round((receipt.original_estimate - receipt.estimate) * measured),
        cache_reads=usage.cache_reads,
        bill=cost(receipt.tariff, usage),
        scale=next_scale(entry.scale, measured),
        uncached_calls=uncached,
        thinking_tokens=usage.thinking_tokens,
        long_lived=usage.long_cache_writes == usage.cache_writes if usage.cache_writes else entry.long_lived,
    )
    if receipt.original_estimate == receipt.estimate:  # the very same prompt
        return entry._replace(original_bill=entry.bill)
    tariff = _observed(receipt.tariff, entry)
    unchanged, idle = 0, 0.0
    if previous and previous.preamble == entry.preamble:
        unchanged, idle = previous.original_tokens, entry.at - previous.at
    return entry._replace(original_bill=cost(tariff, expected_usage(tariff, entry.original_tokens, unchanged, idle)))
