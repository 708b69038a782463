"""The two ends of a model call: reading it into all that planning may know, and making its view."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jevgc_core.billing import Tariff, default_budget, seconds_of, tariff_for
from jevgc_core.conversation.metering import MeteredCall, note_thinking
from jevgc_core.conversation.opening import Opened
from jevgc_core.conversation.preamble import Preamble, PreambleMeter
from jevgc_core.conversation.records import Collection
from jevgc_core.conversation.thread import Thread
from jevgc_core.model_call import ModelCall, View
from jevgc_core.model_call.marking import SpotFinder
from jevgc_core.planning.rules import revived_items
from jevgc_core.planning.situation import Situation
from jevgc_core.settings import Settings

AFTER_REFUSAL = 0.7
"""The share of a prompt that is left after the provider has refused it as too long."""
_NEWEST_MESSAGES = 3  # where an application marks the prompt's end


@dataclass
class Reading:
    """One model call, with all that has been found out about it before planning."""

    call: ModelCall
    thread: Thread
    opened: Opened
    metered: MeteredCall
    preamble: Preamble
    situation: Situation
    given_budget: int
    """The budget as it was set, in the model's tokens. The situation's is in estimated tokens, and may be lowered."""
    rehydrations: int
    """How many rehydrations there have been in this history."""


def read_call(
    call: ModelCall, thread: Thread, opened: Opened, settings: Settings, preambles: PreambleMeter, now: float
) -> Reading:
    layout, history = opened.layout, opened.layout.history
    model = settings.model or call.model or ""
    metered = MeteredCall(thread, opened, _tariff(call, model, opened, settings), now)
    note_thinking(thread, layout)
    opening, closing = ([history.codec.read(raw).text for raw in raws] for raws in (opened.before, opened.after))
    preamble = preambles.measure(history, [call.system, *opening], closing, call.tools)
    overhead = preamble.tokens + call.added_tokens

    given_budget = call.budget or settings.budget_tokens or default_budget(metered.tariff)
    budget = int(given_budget / metered.safe_scale)
    if _ceiling_holds(layout.collection, model):
        budget = min(budget, layout.collection.ceiling)
    if call.refused_as_too_long:
        budget = int(min(budget, overhead + layout.total()) * AFTER_REFUSAL)
    layout.budget, layout.model = budget, model

    offers_recall = call.offers_recall
    if offers_recall is None:
        offers_recall = settings.recall_tool_name in preamble.tool_names
    user_has_spoken = history.newest_user_message >= layout.collection.history_length
    rehydrations = thread.rehydrations_in(history)
    situation = Situation(
        layout=layout,
        settings=settings,
        tariff=metered.observed_tariff,
        budget=budget,
        overhead=overhead,
        memo=thread.memo,
        recall_tool=settings.recall_tool_name if offers_recall else None,
        pins=thread.pins_in(history),
        revived=revived_items(layout, rehydrations),
        verdicts={} if user_has_spoken else layout.verdicts,
        summary=layout.collection.summary,
        fill_budget=call.fill_budget,
        strips_thinking=settings.thinking == "strip" and (call.refused_for_thinking or not call.keep_thinking),
        refused=call.refused_as_too_long,
        upgraded=thread.was_shown_by_format_1(layout),
        preamble_changed=call.cache_lost or call.refused_for_thinking or metered.had_other_preamble(preamble.hash),
        cache_expired=metered.cache_expired,
    )
    return Reading(call, thread, opened, metered, preamble, situation, given_budget, len(rehydrations))


def view_of(reading: Reading, collection: Collection | None) -> View:
    """Render the history as it is now shown. `collection` is the one that this call has made."""
    call, opened, situation, tariff = reading.call, reading.opened, reading.situation, reading.metered.tariff
    layout, before, raws, after = opened.layout, opened.before, opened.raws, opened.after
    sources = layout.sources()
    items = [*before, *layout.render(raws, sources), *after]
    replaced = call.instead_of.receipt if call.instead_of else None
    receipt = reading.metered.receipt(reading.preamble.hash, situation.overhead, collection, replaced)
    receipt.has_server_tools = call.has_server_tools

    takes_markers = situation.settings.cache_markers and tariff.marker and tariff.caches
    is_cached = receipt.entry.tokens >= tariff.cache_minimum
    spots = SpotFinder(situation, opened, sources, tariff).spots() if takes_markers and is_cached else ()

    originals: Sequence[Any] = raws
    if before or after:
        end = len(before) + len(raws)
        sources = [*range(len(before)), *map(len(before).__add__, sources), *range(end, end + len(after))]
        originals = [*before, *raws, *after]
    return View(
        layout.history.codec.pack(items),
        receipt.entry.tokens,
        receipt.entry.original_tokens,
        over_budget=situation.tokens > situation.budget,
        collected=collection is not None,
        originals=originals,
        sources=sources,
        receipt=receipt,
        cache_lost=situation.cache_lost or bool(collection and collection.folded and not collection.start),
        spots=spots,
        codec=layout.history.codec,
        items=items,
    )


def _ceiling_holds(collection: Collection, model: str) -> bool:
    """Tell whether a refusal bears on this model. One without a name may be the one that refused."""
    is_other_model = model and collection.ceiling_model and model != collection.ceiling_model
    return bool(collection.ceiling) and not is_other_model


def _tariff(call: ModelCall, model: str, opened: Opened, settings: Settings) -> Tariff:
    """Give the model's tariff. Its cache lives as the request's last marker says, or as the last reported writes."""
    lifetimes = list(call.marking.other_lifetimes) if call.marking else []
    if model:
        for raw in opened.raws[-_NEWEST_MESSAGES:]:
            lifetimes += opened.layout.history.codec.marker_lifetimes(raw)
    named_seconds = seconds_of(lifetimes[-1]) if lifetimes else None
    return tariff_for(
        model,
        settings.prices,
        cache_seconds=named_seconds or call.cache_seconds,
        cache_minimum=call.cache_minimum,
        window=call.window,
        long_lived=named_seconds is None and bool(opened.last_call and opened.last_call.long_lived),
    )
