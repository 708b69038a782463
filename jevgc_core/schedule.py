"""When to collect, and how deep. Dead tokens pay rent on every call, and a collection costs one rewrite.

A minor collection leaves all up to the ledger's last page as it is, and adds a page. A major one starts from the top.
The rent follows from the history and its records, so every process reckons alike.
"""

from typing import NamedTuple

from jevgc_core.tiers import Plan, apply_rules, thinking_opener
from jevgc_core.tuning import T
from jevgc_core.turn import Turn


class _Forecast(NamedTuple):
    tokens: float
    """The prompt after the collection."""
    rewrite: float
    """What it costs, over a call that collects nothing."""
    page: float


def is_due(turn: Turn, tokens: int) -> str | None:
    """Why to collect now, if at all."""
    layout, prices = turn.layout, turn.settings.prices
    fixed = turn.overhead + layout.size(layout.live[0])
    slight = tokens - fixed <= (turn.budget - fixed) * T.floor
    if tokens <= turn.budget and (slight or layout.collection.length == len(turn.history)):
        return None
    plan = choose_plan(turn)
    if tokens > plan.limit:
        return "over the budget"
    after, rewrite, _ = _forecast(turn, plan)
    dead = tokens - after
    if dead < max(0.1 * tokens, 200):
        return None
    if turn.cache_lost:
        return "the cache was lost anyway"
    rent = 0.0
    for step in reversed(layout.live):
        if dead <= 0 or step.end <= layout.collection.length:
            break
        rent += prices.cache_read * dead
        dead -= layout.size(step)
    patience = T.patience * (T.turn if layout.live[-1].spoken else 1)
    return "the rent reached the cost of a rewrite" if rent >= rewrite * patience else None


def choose_plan(turn: Turn, reserve: int = 0) -> Plan:
    """A minor collection, unless the older part has to change or has paid enough rent for a major one."""
    layout = turn.layout
    if turn.cache_lost or turn.reopens:
        return apply_rules(turn, 0, reserve)
    opener = thinking_opener(turn)
    major = apply_rules(turn, opener.number if opener else 0, reserve)
    if major.frozen and major.cramped:
        major = apply_rules(turn, 0, reserve)
    if not layout.hosts or layout.hosts[-1] < max(major.frozen, 1):
        return major
    minor = apply_rules(turn, layout.hosts[-1] + 1, reserve)
    small, large = _forecast(turn, minor), _forecast(turn, major)
    if minor.cramped or small.page > minor.ledger:
        return major
    calls = min(len(turn.history.steps) - layout.merged_at, T.horizon)
    rent = turn.settings.prices.cache_read * (small.tokens - large.tokens) * calls
    return major if rent >= large.rewrite - small.rewrite else minor


def _forecast(turn: Turn, plan: Plan) -> _Forecast:
    layout, prices = turn.layout, turn.settings.prices
    task = turn.task.step if turn.task else 0
    page, cached, edited = 0.0, turn.overhead, False
    for step in layout.live:
        size = layout.size(step)
        if step.number not in plan.kept:
            shrinks = 1.0 if step.number in layout.hosts else T.keep
            page += size * shrinks * (T.old_keep if step.number < task else 1.0)
            edited = True
        elif not edited or step is layout.live[-1]:  # the newest step is written either way
            edited = edited or (step.number == 0 and layout.hosts == [0])
            cached += 0 if edited and step.number == 0 else size
    tokens = plan.limit - plan.room - plan.ledger + min(page + T.page_frame, plan.ledger)
    return _Forecast(tokens, (prices.cache_write - prices.cache_read) * max(tokens - cached, 0), page)
