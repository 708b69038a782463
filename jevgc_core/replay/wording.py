"""What a replay found, in the sentences that the terminal and the pages share."""

from collections.abc import Iterator, Sequence

from jevgc_core.replay.pricing import Terms
from jevgc_core.replay.sweep import BudgetTrial, recommended
from jevgc_core.replay.totals import Totals


def dollars(amount: float | None) -> str:
    if amount is None:
        return "-"
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.4f}"


def change(ratio: float) -> str:
    """Say what a share of the original bill means."""
    percent = round(100 * (1 - ratio))
    if percent == 0:
        return "costs the same"
    return f"saves {percent}%" if percent > 0 else f"costs {-percent}% more"


def outcome(totals: Totals) -> str:
    """Answer the question of what jev-gc would have saved."""
    if not totals.calls:
        return "There is no model call to compare."
    if totals.is_priced:
        amounts = f"{dollars(totals.usd)} of input in place of {dollars(totals.original_usd)}"
    else:
        amounts = f"{totals.bill:,.0f} in place of {totals.original_bill:,.0f} input tokens at the plain price"
    return f"jev-gc {change(totals.cost_ratio)}: {amounts}."


def warnings(totals: Totals) -> Iterator[str]:
    if totals.over_budget:
        yield f"{_share(totals.over_budget, totals)} went over the budget, since what must be kept did not fit."
    if totals.failures:
        yield f"On {_share(totals.failures, totals)}, jev-gc failed and sent the whole history instead."


def basis(totals: Totals, terms: Sequence[Terms]) -> Iterator[str]:
    """Say what the figures rest on."""
    yield _recorded(totals)
    if unlogged := sorted({round(one.unlogged_tokens, -2) for one in terms} - {0}):
        size = f"{'up to' if len(terms) > 1 else 'about'} {unlogged[-1]:,} tokens"
        yield f"Each prompt also held {size} that the log leaves out, such as tool schemas. Both bills count them."
    if totals.compacted_calls:
        calls = _share(totals.compacted_calls, totals)
        yield f"The agent had shortened its own history for {calls}. jev-gc is compared with what it really sent."
    if totals.cache_misses:
        yield f"{_share(totals.cache_misses, totals)} missed the cache for no logged reason. Both bills bear that."
    if len(prices := set(map(_prices, terms))) == 1:
        yield from prices
    if totals.unpriced_calls:
        yield f"No price is known for the model of {_share(totals.unpriced_calls, totals)}. --model names one."
    if totals.unpriced_calls and totals.usd is not None:
        yield f"The other calls cost {dollars(totals.usd)} in place of {dollars(totals.original_usd)}."


def advice(trials: Sequence[BudgetTrial]) -> str:
    """Answer the question of which budget to set."""
    if not (best := recommended(trials)):
        return "No budget saves anything worth having on these runs, once each regret is charged as one more call."
    return (
        f"Recommended: budget_tokens={best.budget}. It {change(best.totals.cost_ratio)}, with a regret in "
        f"{_share(best.totals.regretted_calls, best.totals)}. No other budget with few regrets costs much less."
    )


def _share(calls: int, totals: Totals) -> str:
    return f"{calls:,} of {totals.calls:,} calls" if totals.calls > 1 else "the one call"


def _recorded(totals: Totals) -> str:
    if totals.recorded_bill is None:
        return "No usage is recorded, so all tokens are estimates."
    if totals.is_priced:
        recorded, modelled = dollars(totals.recorded_usd), dollars(totals.original_usd)
    else:
        recorded, modelled = f"a bill of {totals.recorded_bill:,.0f}", f"{totals.original_bill:,.0f}"
    usage = f"{totals.recorded_tokens:,} tokens, or {recorded}"
    if not totals.unrecorded_calls:
        return f"The recorded usage is {usage}. Our model of that gives {modelled}."
    calls = _share(totals.calls - totals.unrecorded_calls, totals)
    return f"The recorded usage, of {calls}, is {usage}. Our model of all the calls gives {modelled}."


def _prices(terms: Terms) -> str:
    tariff = terms.tariff
    model = f"Prices are those of {terms.model}. " if tariff.usd_per_token else ""
    if not tariff.caches:
        return f"{model}No cache is in use, so every token costs the plain price."
    prices = f"A cache read costs {tariff.cache_read:g} of the plain price and a write {tariff.cache_write:g}"
    if not terms.has_times:
        return f"{model}{prices}. The log has no times, so the cache never expires."
    return f"{model}{prices}, and the cache lives for {tariff.cache_seconds / 60:,.0f} minutes."
