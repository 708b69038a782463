"""Plan one collection: which steps stay, in what form, and what the ledger says of the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from jevgc_core.conversation.history import Item, Step
from jevgc_core.planning.admission import Showing
from jevgc_core.planning.excerpts import EXCERPTED_STEPS, excerpt_details
from jevgc_core.planning.in_place import steps_in_place
from jevgc_core.planning.keeping import Keeper
from jevgc_core.planning.pages import PAGE_TOKENS, PagePlan, plan_pages
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.telling import ToldCall, other_lines, told_calls
from jevgc_core.planning.words import ROUTINE, agent_details, user_details
from jevgc_core.planning.worth import ChosenDetails, Detail, choose, crowd, least_worth

LEDGER_SHARE = 0.57
"""A major collection fills at most this share of the free room, so that the next call need not collect again."""
FULLEST_SHARE = 0.8
"""The most that is filled by a minor collection, or to keep all of the user's words."""
HEADROOM_STEPS = 4
"""A minor collection must leave room for this many usual steps."""
USER_SHARE = 0.5
"""Once the user's words no longer all fit, they have first call on this share of the ledger."""
ROOMY_STEPS = 15
"""Where the ledger has the room of this many usual steps, lines in use may take half of it."""
STORY_TOKENS = 5000
"""About so much tells the story of any run, so a larger budget is no reason to quote the agent at length."""
_REMARKS_SHARE, _ANSWERS_SHARE = 0.25, 0.4
_BESIDE_USER_SHARE = 0.25  # of the ledger, for all else while the user's words take more than their share
_NEARLY_ALL = 0.6
_SQUEEZED_SHARE = 0.25


@dataclass(frozen=True)
class Plan:
    start: int
    """All before this step stays as it is, and so stays cached."""
    kept: Sequence[Step]
    """The steps from `start` on that stay as messages."""
    showings: dict[Item, Showing]
    """Their items that are shown otherwise than before."""
    pages: Sequence[PagePlan]
    tokens: float
    """The prompt afterwards, by estimate."""
    limit: float
    least_worth: float
    free: float
    """The room that the steps in use left for the whole ledger."""
    told: tuple[int, ...]
    """The steps that later ledgers may tell of, however old they are."""
    is_cramped: bool
    """Whether what comes before `start` leaves too little room."""


def make_plan(situation: Situation, start: int, reserve: float = 0) -> Plan:
    """Plan a collection from step `start` on, which leaves `reserve` tokens unused."""
    layout, steps = situation.layout, situation.history.steps
    summary_tokens = situation.history.count(situation.summary.text) if situation.summary and not start else 0
    keeper = Keeper(situation, start, reserve + summary_tokens)
    others = [step for step in steps[start:] if step.number not in keeper.kept]
    free, fullest = _room(situation, keeper)
    headroom, least = HEADROOM_STEPS * situation.history.tokens / len(steps), least_worth(situation)
    if start:
        least = max(least, layout.last_major.least_worth)

    choice = ChosenDetails({}, 0, least)
    if others:
        room = fullest if start else free * LEDGER_SHARE
        choice = _choose(situation, keeper, others, room, fullest, least)
        spare = min(room, fullest - headroom / 2) - choice.tokens
        for number, details in choice.by_step.items():
            if details[0].kind == "step":
                keeper.keep(steps[number])
        _keep_nearly_whole(situation, keeper, others, choice, spare)

    folding = [step for step in others if step.number not in keeper.kept]
    pages = plan_pages(situation, keeper, folding, choice.by_step)
    tokens = keeper.limit - keeper.room + sum(page.text_tokens + page.host_tokens for page in pages)
    told = {number for page in pages for number in page.details}
    if free < situation.budget * _SQUEEZED_SHARE:  # what has no room just now may come back later
        told.update(number for number in layout.told if number >= start)
    is_full = tokens > keeper.limit - min(headroom, free * (1 - LEDGER_SHARE))
    return Plan(
        start=start,
        kept=[keeper.kept[number] for number in sorted(keeper.kept)],
        showings=keeper.showings,
        pages=pages,
        tokens=tokens - reserve,
        limit=keeper.limit,
        least_worth=choice.least_worth,
        free=free,
        told=tuple(sorted(told)),
        is_cramped=keeper.is_cramped or is_full or choice.most_left_out > least * 1.5,
    )


def room_for_pages(situation: Situation, start: int) -> float:
    """Give the most that a collection from step `start` on could add to the ledger."""
    return _room(situation, Keeper(situation, start, 0))[1]


def _room(situation: Situation, keeper: Keeper) -> tuple[float, float]:
    """Give the room for the whole ledger, and the most that its new pages may take."""
    earlier_pages = sum(situation.layout.size(step) for step in keeper.frozen[1:])
    free = max(keeper.room, 0) + earlier_pages
    return free, free * FULLEST_SHARE - earlier_pages


def _choose(
    situation: Situation, keeper: Keeper, others: Sequence[Step], room: float, fullest: float, least: float
) -> ChosenDetails:
    """Choose what the prompt says of the `others`. Only for the user's words may it go past `room`, up to `fullest`."""
    layout = situation.layout
    recent, in_ledger = len(situation.history.steps) - EXCERPTED_STEPS, set(layout.told)
    # What the ledger has let go of does not come back, which bounds the work of a collection.
    steps = [
        step for step in others if step.number >= recent or step.number in in_ledger or step.number not in layout.folded
    ]
    said = user_details(situation, steps, list(keeper.kept.values()))
    in_place = steps_in_place(situation, keeper, others)
    room, fullest = room - PAGE_TOKENS, fullest - PAGE_TOKENS
    said_tokens = sum(detail.tokens for detail in said) + sum(d.tokens for d in in_place if d.worth > ROUTINE)
    if said_tokens <= fullest:
        room = max(room, min(said_tokens + room * _BESIDE_USER_SHARE, fullest))
    else:
        _limit_share(said, room * USER_SHARE, least)

    calls = told_calls(situation, steps, least)
    remarks = _remarks(situation, steps, calls, min(room, STORY_TOKENS), least)
    story = [*said, *remarks, *(call.line for call in calls), *other_lines(steps)]

    staying = [situation.history.steps[detail.item.step] for detail in in_place if detail.worth >= least]
    staying += [*keeper.frozen, *keeper.kept.values()]
    shown = [text for step in staying for item in step.items() for text in situation.texts_of(item)]
    shown += [page.text for page in layout.before_step(keeper.start, layout.pages)]
    shown.append("\n".join(detail.text for detail in (*said, *remarks) if detail.worth >= least))
    excerpts = excerpt_details(situation, calls, shown, least, _room_in_use(situation, room))
    return choose([*story, *in_place, *excerpts], room, least)


def _room_in_use(situation: Situation, room: float) -> float:
    """Give the most for lines in use. They crowd out new steps, and so bring the next collection nearer."""
    steps_that_fit = room * len(situation.history.steps) / situation.history.tokens
    return room if situation.fill_budget else room * steps_that_fit / (steps_that_fit + ROOMY_STEPS)


def _remarks(
    situation: Situation, steps: Sequence[Step], calls: Sequence[ToldCall], room: float, least: float
) -> list[Detail]:
    """Give the agent's own sentences that no summary covers. However much it talks, its calls keep some room."""
    summarised = situation.summary.last_step if situation.summary else 0
    changing = {call.line.item.step for call in calls if call.exchange.changes_files}
    details = list(agent_details(situation, [step for step in steps if step.number > summarised], changing, least))
    with_calls = {step.number for step in steps if step.results}
    crowd([remark for remark in details if remark.item.step in with_calls], room * _REMARKS_SHARE)
    crowd([answer for answer in details if answer.item.step not in with_calls], room * _ANSWERS_SHARE)
    return details


def _limit_share(said: Sequence[Detail], tokens: float, least: float) -> None:
    """Put the user's sentences that do not fit in `tokens` after most other details, in the same order."""
    for detail in said:
        tokens -= detail.tokens
        if tokens < 0:
            detail.worth = least * (1 + detail.worth / ROUTINE / 2)


def _keep_nearly_whole(
    situation: Situation, keeper: Keeper, others: Sequence[Step], choice: ChosenDetails, spare: float
) -> None:
    """Leave the newest steps in their place for as long as the ledger would tell nearly all of them anyway."""
    for step in reversed(others):
        if step.number in keeper.kept:
            continue
        told = sum(detail.tokens for detail in choice.by_step.get(step.number, ()))
        size = keeper.size_if_kept(step)
        spare -= size - told
        is_open = step.results and step.number not in situation.layout.folded and not keeper.is_tied(step)
        if not is_open or told < size * _NEARLY_ALL or spare < 0:
            return
        keeper.keep(step)
