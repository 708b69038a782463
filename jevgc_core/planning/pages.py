"""Where the ledger's pages go. Each run of folded steps is told at its own place, so the prompt reads in order.

No message may be invented, and a tool's text must stay a tool's. So one real call of the run stays as its host, and
the page takes the place of that call's result. A run without calls is told after the user's message before it.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from jevgc_core.conversation.history import Item, Step
from jevgc_core.messages import Result
from jevgc_core.planning.keeping import Keeper
from jevgc_core.planning.rules import frame_tokens, is_untouchable
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.worth import Detail

PAGE_TOKENS = 140
"""What a page usually takes beside its details: its head, and its host."""
_HEAD_TOKENS = 70
_POINTER_TOKENS = 15
_LARGEST_HOST_TOKENS = 500


class PagePlan(NamedTuple):
    steps: Sequence[Step]
    carrier: Item
    """The result or the user's part that the page goes with."""
    host: Step | None
    """The folded step that stays for the page's sake, if one does."""
    details: Mapping[int, Sequence[Detail]]
    text_tokens: float
    host_tokens: int


def plan_pages(
    situation: Situation, keeper: Keeper, folding: Sequence[Step], details: Mapping[int, Sequence[Detail]]
) -> list[PagePlan]:
    """Find a place for each run of the `folding` steps. Where a run has none, its first step is kept to give it one."""
    pages: dict[Item, PagePlan] = {}
    for run in _runs(folding):
        host = _cheapest_host(situation, keeper, run)
        carrier = host.results[0] if host else _kept_carrier(situation, keeper, run)
        while carrier is None and run:
            keeper.keep(run[0])
            run = run[1:]
            carrier = _kept_carrier(situation, keeper, run) if run else None
        if carrier is None:
            continue
        steps = [*pages[carrier].steps, *run] if carrier in pages else run
        told = {step.number: details[step.number] for step in steps if step.number in details}
        tokens = _HEAD_TOKENS + sum(detail.tokens for chosen in told.values() for detail in chosen)
        pages[carrier] = PagePlan(steps, carrier, host, told, tokens, _host_tokens(situation, host) if host else 0)
    return list(pages.values())


def _runs(steps: Sequence[Step]) -> Iterator[Sequence[Step]]:
    start = 0
    for end, step in enumerate(steps, 1):
        if end == len(steps) or steps[end].number != step.number + 1:
            yield steps[start:end]
            start = end


def _host_tokens(situation: Situation, step: Step) -> int:
    return frame_tokens(situation, step) + _POINTER_TOKENS * (len(step.results) - 1)


def _cheapest_host(situation: Situation, keeper: Keeper, run: Sequence[Step]) -> Step | None:
    """Choose among the run's first steps, which neither tell too early what came later nor change as the run grows."""
    largest = min(_LARGEST_HOST_TOKENS, situation.budget / 12)
    able = (step for step in run if step.results and not step.user and not keeper.is_tied(step))
    small = (step for step in able if _host_tokens(situation, step) <= largest)
    first = [step for step, _ in zip(small, range(8), strict=False)]
    return min(first, key=lambda step: _host_tokens(situation, step), default=None)


def _kept_carrier(situation: Situation, keeper: Keeper, run: Sequence[Step]) -> Item | None:
    """Find a kept item to carry a page: the next result if the run has any, or else what ends the step before."""
    if any(step.results for step in run):
        after = (keeper.kept[number] for number in sorted(keeper.kept) if number > run[-1].number)
        results = (item for step in after for item in step.results)
        if carrier := next((item for item in results if can_carry(situation, item)), None):
            return carrier
    before = keeper.kept.get(run[0].number - 1)
    if before and before.user:
        return before.user[-1]
    return next((item for item in reversed(before.results) if can_carry(situation, item)), None) if before else None


def can_carry(situation: Situation, result: Item) -> bool:
    is_plain = isinstance(result.part, Result) and not (result.part.structured or result.part.loads_tools)
    return is_plain and not is_untouchable(situation, result)
