"""Write a plan's pages. A plan only estimates their size, so it is made again if they come out too large."""

from collections.abc import Sequence
from typing import NamedTuple

from jevgc_core.conversation.history import Step
from jevgc_core.conversation.records import Page
from jevgc_core.messages import ProviderBlock, ref_of
from jevgc_core.planning.pages import PagePlan
from jevgc_core.planning.plan import Plan, make_plan
from jevgc_core.planning.situation import Situation
from jevgc_core.rendering.ledger import write_page
from jevgc_core.rendering.listing import write_listing

_FITTING_TRIES = 7


class WrittenLedger(NamedTuple):
    plan: Plan | None
    pages: tuple[Page, ...] = ()
    folding: Sequence[Step] = ()
    listing: str = ""
    excess: float = 0
    """By how many tokens the prompt would still pass its limit."""


def fitted_ledger(situation: Situation, plan: Plan, reserve: float) -> WrittenLedger:
    """Write the pages, and plan again with less room for as long as they come out too large."""
    count, note_tokens = situation.history.count, reserve
    for attempt in range(1, _FITTING_TRIES + 1):
        ledger = _write_ledger(situation, plan)
        planned = sum(page.text_tokens for page in plan.pages)
        planned += count(situation.summary.text) if situation.summary and not plan.start else 0
        excess = plan.tokens + note_tokens + sum(count(page.text) + 10 for page in ledger.pages) - planned - plan.limit
        if excess <= 0 or attempt == _FITTING_TRIES:
            break
        if plan.start and (plan.is_cramped or attempt > 1):
            reserve = note_tokens
            plan = make_plan(situation, 0, reserve)
        else:
            reserve += (excess + situation.budget / 20) * attempt
            plan = make_plan(situation, plan.start, reserve)
    return ledger._replace(excess=excess)


def _write_ledger(situation: Situation, plan: Plan) -> WrittenLedger:
    layout = situation.layout
    folding = [step for page in plan.pages for step in page.steps if step.number not in layout.folded]
    listing = write_listing(layout, folding) if folding else ""
    new_listing = ref_of(listing)
    order = {ref: place for place, ref in enumerate([*layout.listings, new_listing])}
    summarised = _summary_page(situation, plan)
    pages = []
    for page in plan.pages:
        listings = {layout.folded.get(step.number, "") or new_listing for step in page.steps}
        newest_listing = max(listings, key=order.__getitem__)
        summary = situation.summary.text if situation.summary and page is summarised else ""
        text = write_page(situation, page, newest_listing, summary)
        pages.append(Page(page.carrier.message, page.carrier.place, text, min(page.steps[0].number, page.carrier.step)))
    return WrittenLedger(plan, tuple(pages), folding, listing)


def _summary_page(situation: Situation, plan: Plan) -> PagePlan | None:
    """Choose the page for the summary. If that derives from a tool's text, it has to travel as one."""
    if plan.start or not situation.summary:
        return None
    covered = situation.history.steps[: situation.summary.last_step + 1]
    has_tool_text = any(
        item.role == "tool" or isinstance(item.part, ProviderBlock) for step in covered for item in step.items()
    )
    return next((page for page in plan.pages if page.carrier.role == "tool" or not has_tool_text), None)
