"""When to collect: dead tokens pay rent on every call, and a collection costs one rewrite."""

from jevgc_core.tiers import Plan
from jevgc_core.tuning import T
from jevgc_core.turn import Turn


def is_worth_a_look(turn: Turn, tokens: int) -> bool:
    return bool(tokens > turn.budget * T.floor)


def is_due(turn: Turn, plan: Plan, tokens: int) -> str | None:
    """Why to collect now, if at all. The rent follows from the history, so every process reckons alike."""
    if tokens > plan.limit:
        return "over the budget"
    layout, prices = turn.layout, turn.settings.prices
    leaving = [step for step in layout.live if step.number not in plan.kept and step.number != layout.host]
    ledger_now = layout.size(turn.history.steps[layout.host]) if layout.host else 0
    remains = ledger_now + T.keep * sum(map(layout.size, leaving))
    after = plan.limit - plan.room - plan.ledger + min(remains, plan.ledger + min(plan.warm, turn.budget * T.warm))
    dead = tokens - after
    if dead < max(0.1 * tokens, 200):
        return None
    if turn.cache_lost:
        return "the cache was lost anyway"

    rent, excess = 0.0, dead
    for step in reversed(layout.live):
        if excess <= 0 or step.end <= layout.collection.length:
            break
        rent += prices.cache_read * excess
        excess -= layout.size(step)

    cached = turn.overhead + layout.size(layout.live[-1])  # the newest step is written either way
    for step in layout.live[:-1]:
        if step.number not in plan.kept or (step.number and step.number == layout.host):
            break
        cached += layout.size(step)
    rewrite = (prices.cache_write - prices.cache_read) * max(after - cached, 0)
    starts_turn = layout.live[-1].spoken
    return (
        "the rent reached the cost of a rewrite"
        if rent >= rewrite * T.patience * (T.turn if starts_turn else 1)
        else None
    )
