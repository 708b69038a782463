"""When to collect, and how deep. Dead tokens pay rent on every call, and a collection costs one rewrite.

A minor collection leaves all up to the ledger's last page as it is, and adds a page. A major one starts from the top.
The rent follows from the history and its records, so every process reckons alike.
"""

from typing import NamedTuple

from jevgc_core import policy
from jevgc_core.history import Step
from jevgc_core.tiers import WORKING_STEPS, Plan, apply_rules, dialogue_tokens, digest_tokens, hot_tokens
from jevgc_core.turn import Turn

RECKON_EVERY = 3


class _Forecast(NamedTuple):
    """A collection's effect, guessed from sizes alone. Rent and rewrite are in tokens at the plain price."""

    freed: float
    page: float
    rent: float
    rewrite: float


def is_due(turn: Turn, tokens: int) -> str | None:
    """Why to collect now, if at all."""
    layout = turn.layout
    last = layout.collection
    if last.length == len(turn.history) and tokens <= last.tokens[1] and turn.budget >= last.budget:
        return None  # this very prompt has been collected as far as it goes
    if tokens > turn.budget and tokens > turn.limit():
        return "over the budget"
    if turn.settings.tools and last.length < len(turn.history) and (step := _early_step(turn)):
        turn.shallow = step.number
        return "a tool is collected early"
    # Rent grows slowly, so it is not worth reckoning on every call.
    if turn.fills or not (layout.live[-1].spoken or turn.cache_lost or len(turn.history.steps) % RECKON_EVERY == 0):
        return None
    fixed = turn.overhead + layout.size(layout.live[0])
    if tokens - fixed <= max(turn.budget - fixed, 0) * policy.QUIET or last.length == len(turn.history):
        return None
    starts = {_minor_start(turn), _major_start(turn)} if layout.live[-1].spoken else {_minor_start(turn)}
    for start in starts:
        freed, _, rent, rewrite = _forecast(turn, start)
        if freed >= max(policy.MIN_FREED * tokens, 200):
            if turn.cache_lost:
                return "the cache was lost anyway"
            if rent >= rewrite * policy.PATIENCE * (policy.AT_TURN_START if layout.live[-1].spoken else 1):
                return "the rent reached the cost of a rewrite"
    return None


def choose_plan(turn: Turn, reserve: int = 0) -> Plan:
    """A minor collection, unless the older part has to change or has paid enough rent for a major one."""
    if turn.shallow and not (plan := apply_rules(turn, turn.shallow, reserve)).cramped:
        return plan
    minor, major = _minor_start(turn), _major_start(turn)
    if minor > major:
        small, large = _forecast(turn, minor), _forecast(turn, major)
        if large.rent - small.rent < large.rewrite - small.rewrite:
            plan = apply_rules(turn, minor, reserve)
            left = plan.room + plan.ledger - small.page
            if not plan.cramped and small.page <= plan.ledger and left >= turn.budget * policy.ROOM_AFTER_MINOR:
                return plan
    plan = apply_rules(turn, major, reserve)
    return apply_rules(turn, 0, reserve) if major and plan.cramped else plan


def _early_step(turn: Turn) -> Step | None:
    """The oldest step in hand, if it still shows a large result of a tool that is collected early."""
    layout = turn.layout
    if len(layout.live) <= WORKING_STEPS or (step := layout.live[-WORKING_STEPS]).number < _minor_start(turn):
        return None
    early = (item for item in step.results if turn.is_early(item) and not turn.is_pinned(item))
    return step if any(layout.tokens(item) > digest_tokens(turn, item) for item in early) else None


def _major_start(turn: Turn) -> int:
    opener = None if turn.cache_lost or turn.reopens else turn.thinking_opener
    return opener.number if opener else 0


def _minor_start(turn: Turn) -> int:
    hosts = turn.layout.hosts
    usable = hosts and hosts[-1] and not (turn.cache_lost or turn.reopens)
    return max(hosts[-1] + 1 if usable else 0, _major_start(turn))


def _forecast(turn: Turn, start: int) -> _Forecast:
    layout, prices, required = turn.layout, turn.settings.prices, turn.required
    newest, task = len(turn.history.steps) - 1, turn.task_step
    collected = turn.history.entries[layout.collection.length - 1].step if layout.collection.length else 0
    hot, working = hot_tokens(turn), turn.budget * policy.WORKING
    dialogue = float("inf") if start else dialogue_tokens(turn)
    freed = page = rent = rewritten = behind = recent = 0.0
    young = earlier = 0
    for step in reversed(layout.live):
        number = step.number
        if number < start:
            break
        size, is_page = layout.size(step), number in layout.hosts
        recent += size
        if step.spoken:
            dialogue -= size
            earlier += number < task
            stays = dialogue >= 0 or number == task or (earlier == 1 and number < task)
        else:
            in_hand = newest - number < WORKING_STEPS and number > turn.asked_step and recent <= working
            stays = (in_hand or (recent <= hot and turn.is_recent(step))) and not is_page and not turn.has_early(step)
            young += stays
        if stays or number in required:
            behind += size if number < newest else 0  # the newest step is written either way
            continue
        if is_page:
            outdated = number < task and layout.merged_at <= task
            told = size * max(
                policy.OLD_TASK_REMAINS, 0 if outdated else 1 - (newest - number) / policy.PAGE_LIFE_STEPS
            )
            calls = newest - max(task, layout.merged_at, number) + 1
        else:
            is_data = step.results and layout.how(step.results[0]) == "dense"
            told = step.frame * policy.TEXT_REMAINS + (size - step.frame) * (
                policy.DATA_REMAINS if is_data else policy.TEXT_REMAINS
            )
            told *= policy.OLD_TASK_REMAINS if number < task else 1.0
            calls = min(newest - number - young + 1, newest - (layout.merged_at if step.spoken else collected))
        freed, page, rent = freed + size - told, page + told, rent + (size - told) * max(calls, 1)
        rewritten, behind = rewritten + behind + told, 0
    rewrite = (prices.cache_write - prices.cache_read) * (rewritten + policy.PAGE_FRAME_TOKENS)
    return _Forecast(freed - policy.PAGE_FRAME_TOKENS, page, prices.cache_read * rent, rewrite)
