"""When to collect, and how deep. Tokens that could go pay rent on every call, and a collection costs one rewrite.

A minor collection leaves all up to the ledger's last page as it is, and so cached. A major one starts from the top.
All of it follows from the history and its records, so that every process decides alike.
"""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from jevgc_core.conversation.history import Step
from jevgc_core.conversation.records import Collection, Tier
from jevgc_core.planning import rules
from jevgc_core.planning.keeping import GROWN
from jevgc_core.planning.plan import Plan, make_plan, room_for_pages
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.worth import least_worth

PATIENCE = 11.0
"""A step must have paid this many times its part of the rewrite. A run may end first, and the step may be needed."""
LEAST_PATIENCE = 3.0
"""The same for a step that has lost all interest."""
LEAST_FREED_TOKENS = 1000
LEAST_FREED_SHARE = 0.05
_LEAST_TOLD_SHARE = 0.12
"""The ledger seldom keeps less of what it folds. Where even that would not pay, no plan is made."""
_CALLS_BETWEEN_CHECKS = 3
_CALLS_BETWEEN_MAJORS = 40
_GROWN_TO_UNFOLD = 1.5  # of the budget, before folded steps come back
_GROWN_TO_RETELL = 1.5  # of the free room, before a squeezed ledger is written again


class Reason(str, Enum):
    REFUSED = "the provider refused the prompt as too long"
    UPGRADED = "the store was upgraded"
    WANTED_BACK = "an item was pinned or rehydrated"
    BUDGET_GREW = "the budget has grown"
    OVER_BUDGET = "over the budget"
    EARLY = "a tool is collected early"
    CACHE_EXPIRED = "the cache had expired"
    CACHE_LOST = "the cache was lost anyway"
    RENT = "the rent reached the cost of a rewrite"
    ASKED = "the user asked about something hidden"  # recall/questions.py finds this one
    THINKING_VOID = "the tools or the system prompt changed"

    @property
    def is_always_recorded(self) -> bool:
        """Whether later calls have to know of the collection, even if it changes nothing."""
        return self in (Reason.REFUSED, Reason.UPGRADED)


class Due(NamedTuple):
    """A collection that should happen now."""

    reason: Reason
    plan: Plan | None
    """None where every step stays as it is."""


def collection_due(situation: Situation) -> Due | None:
    for reason_to_collect in REASONS_TO_COLLECT:
        if due := reason_to_collect(situation):
            return due
    return None


def _refused(situation: Situation) -> Due | None:
    return Due(Reason.REFUSED, make_plan(situation, 0)) if situation.refused else None


def _upgraded(situation: Situation) -> Due | None:
    return Due(Reason.UPGRADED, make_plan(situation, 0)) if situation.upgraded else None


def _wanted_back(situation: Situation) -> Due | None:
    layout, items = situation.layout, situation.history.items
    newly_revived = [ref for ref, step in situation.revived.items() if layout.collection.revived.get(ref) != step]
    for item in (items[ref] for ref in (*situation.pins, *newly_revived) if ref in items):
        if layout.tier(item) is Tier.COLD or layout.form(item) != "whole":
            return Due(Reason.WANTED_BACK, make_plan(situation, 0))
    return None


def _budget_grew(situation: Situation) -> Due | None:
    layout, budget = situation.layout, situation.budget
    if situation.fill_budget and layout.folded and budget > _GROWN_TO_UNFOLD * layout.collection.budget:
        return Due(Reason.BUDGET_GREW, make_plan(situation, 0))
    newest = situation.history.steps[-1]
    for item in newest.results + newest.user:
        if layout.form(item) == "excerpts" and budget > GROWN * layout.cut_under[item.ref]:
            return Due(Reason.BUDGET_GREW, _cheaper_plan(situation))
    return None


def _over_budget(situation: Situation) -> Due | None:
    tokens, last = situation.tokens, situation.layout.collection
    if tokens <= situation.budget or tokens <= rules.prompt_limit(situation):
        return None
    if situation.is_just_collected and not situation.preamble_changed and situation.budget >= last.budget:
        return None  # it has been collected as far as it goes
    return Due(Reason.OVER_BUDGET, _cheaper_plan(situation))


def _early_tool(situation: Situation) -> Due | None:
    working = rules.working_steps(situation) if situation.settings.tools else []
    if len(working) < rules.WORKING_STEPS or situation.is_just_collected:
        return None
    early = [item for item in working[-1].results if rules.is_collected_early(situation, item)]
    if not any(situation.layout.tier(item) is Tier.HOT for item in early):
        return None
    plan = make_plan(situation, _clear_of_pages(situation, working[-1].number))
    return Due(Reason.EARLY, plan) if any(item in plan.showings for item in early) and not plan.is_cramped else None


def _cache_lost(situation: Situation) -> Due | None:
    """A rewrite is free when the whole prompt has to be written anyway."""
    if not situation.cache_lost or situation.fill_budget or situation.is_just_collected:
        return None
    if not _frees_enough(situation, sum(map(situation.layout.size, _foldable(situation, 1)))):
        return None
    plan = make_plan(situation, 0)
    reason = Reason.CACHE_EXPIRED if situation.cache_expired else Reason.CACHE_LOST
    return Due(reason, plan) if _frees_enough(situation, situation.tokens - plan.tokens) else None


def _rent(situation: Situation) -> Due | None:
    if len(situation.history.steps) % _CALLS_BETWEEN_CHECKS or situation.fill_budget or situation.is_just_collected:
        return None
    layout, start = situation.layout, minor_start(situation)
    foldable = _foldable(situation, start)
    size = sum(map(layout.size, foldable))
    if not _frees_enough(situation, size * (1 - _LEAST_TOLD_SHARE)):
        return None
    staying = sum(map(layout.size, rules.working_steps(situation)[1:]))
    if not _pays(situation, foldable, size * (1 - _LEAST_TOLD_SHARE), size * _LEAST_TOLD_SHARE + staying):
        return None
    plan = make_plan(situation, start)
    freed = situation.tokens - plan.tokens
    if not _frees_enough(situation, freed) or not _pays(situation, foldable, freed, _rewritten(situation, plan)):
        return None
    return Due(Reason.RENT, _cheaper_plan(situation, plan))


def _thinking_void(situation: Situation) -> Due | None:
    """Claude signs its thinking over the tools and the system prompt too."""
    layout = situation.layout
    is_void = situation.preamble_changed and situation.strips_thinking and any(map(layout.signed_thinking, layout.live))
    return Due(Reason.THINKING_VOID, None) if is_void else None


REASONS_TO_COLLECT: list[Callable[[Situation], Due | None]] = [
    _refused,
    _upgraded,
    _wanted_back,
    _budget_grew,
    _over_budget,
    _early_tool,
    _cache_lost,
    _rent,
    _thinking_void,
]
"""The first that finds a collection due decides. A new reason is a member of `Reason` and a function in this list."""


def _frees_enough(situation: Situation, freed: float) -> bool:
    return freed >= max(LEAST_FREED_TOKENS, LEAST_FREED_SHARE * situation.tokens)


def _foldable(situation: Situation, start: int) -> list[Step]:
    """List the steps from `start` on that are neither being worked with nor among the newest dialogue."""
    history = situation.history
    end = len(history.steps) - max(len(rules.working_steps(situation)), 1)
    dialogue = history.user_steps[-8:]
    steps = []
    for step in reversed(situation.layout.live):
        if step.number < max(start, 1):
            break
        if step.number < end and step not in dialogue:
            steps.append(step)
    return steps


def _pays(situation: Situation, foldable: list[Step], freed: float, rewritten: float) -> bool:
    """Tell whether the tokens that would go have paid enough rent, since they could first have gone."""
    layout, tariff, newest = situation.layout, situation.tariff, len(situation.history.steps) - 1
    longest = _calls_since(situation, layout.last_folding)
    paid = 0.0
    for step in foldable:
        calls = max(min(newest - step.number - rules.WORKING_STEPS + 1, longest), 1)
        patience = LEAST_PATIENCE + (PATIENCE - LEAST_PATIENCE) * situation.fading(step.number)
        paid += tariff.cache_read * layout.size(step) * calls / patience
    freed_share = freed / sum(map(layout.size, foldable))
    return paid * freed_share >= (tariff.cache_write - tariff.cache_read) * rewritten


def _calls_since(situation: Situation, collection: Collection) -> int:
    history, length = situation.history, collection.anchor.length
    return len(history.steps) - 1 - (history.entries[length - 1].step if length else 0)


def _rewritten(situation: Situation, plan: Plan) -> float:
    """Count the tokens that the plan has written to the cache again. The newest step is written either way."""
    layout, newest = situation.layout, situation.history.steps[-1]
    edited = [item.step for item in plan.showings]
    edited += [min(page.steps[0].number, page.carrier.step) for page in plan.pages]
    first = min(edited, default=newest.number)
    cached = situation.overhead + layout.tokens_before(situation.history.steps[first].start)
    return max(plan.tokens - cached - layout.size(newest), 0)


def _cheaper_plan(situation: Situation, minor: Plan | None = None) -> Plan:
    """Give a minor plan, unless the older part leaves it no room or has paid enough rent for a major one."""
    start, tariff = minor_start(situation), situation.tariff
    if situation.cache_lost or not start:
        return minor if minor and not start else make_plan(situation, 0)
    folding = sum(map(situation.layout.size, _foldable(situation, start)))
    if not minor and room_for_pages(situation, start) < folding * _LEAST_TOLD_SHARE:
        return make_plan(situation, 0)
    minor = minor or make_plan(situation, start)
    last = situation.layout.last_major
    if last.least_worth > least_worth(situation) and minor.free > _GROWN_TO_RETELL * last.free_tokens:
        return make_plan(situation, 0)  # large results had squeezed the ledger, and are gone
    calls = _calls_since(situation, last)
    if calls < _CALLS_BETWEEN_MAJORS and not minor.is_cramped:
        return minor
    major = make_plan(situation, 0)
    rent = tariff.cache_read * (minor.tokens - major.tokens) * calls
    rewrite = (tariff.cache_write - tariff.cache_read) * (_rewritten(situation, major) - _rewritten(situation, minor))
    return major if minor.is_cramped or rent >= rewrite else minor


def minor_start(situation: Situation) -> int:
    """Give the first step after the ledger's last page, or 0 if there is no page."""
    layout, entries = situation.layout, situation.history.entries
    if not layout.pages:
        return 0
    last_page = entries[max(page.message for page in layout.pages)].step
    after = next((step.number for step in layout.live if step.number > last_page), last_page)
    return _clear_of_pages(situation, after)


def _clear_of_pages(situation: Situation, start: int) -> int:
    """Move a start back before any page that goes with a call's own result, since that call's step may fold."""
    layout = situation.layout
    for page in sorted(layout.pages, reverse=True):
        carrier = layout.item_at(page.message, page.place)
        if carrier.step >= start or (carrier.role == "tool" and carrier.step not in layout.folded):
            start = min(start, page.first_step)
    return start
