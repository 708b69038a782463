"""Plan one collection: which steps stay, in what form, and what the ledger says of the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from jevgc_core.conversation.history import Item, Step
from jevgc_core.planning.admission import Showing
from jevgc_core.planning.excerpts import EXCERPTED_STEPS, excerpt_details
from jevgc_core.planning.keeping import Keeper
from jevgc_core.planning.pages import PAGE_TOKENS, PagePlan, plan_pages
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.telling import other_lines, told_calls
from jevgc_core.planning.words import ROUTINE, agent_details, user_details
from jevgc_core.planning.worth import Choice, Detail, choose, crowd, least_worth

LEDGER_SHARE = 0.57
"""A major collection fills at most this share of the free room, so that the next call need not collect again."""
FULLEST_SHARE = 0.8
"""The most that is filled by a minor collection, or to keep all of the user's words."""
HEADROOM_STEPS = 4
"""A minor collection must leave room for this many usual steps."""
USER_SHARE = 0.5
"""Once the user's words no longer all fit, they have first call on this share of the ledger."""
DIALOGUE_TOKENS = 5000
"""So much of the newest dialogue stays in its place before anything is told, if the budget is not small."""
VOICE_TOKENS = 200
"""What it is worth to keep an older message of the user's in its place, and not quoted among a tool's text."""
_CHAT_VOICE_TOKENS = 50
_TASK_TOKENS = 250
_FOLLOW_UPS = 30
_VOUCHED_WORTH = 3.0
_REMARKS_SHARE, _ANSWERS_SHARE = 0.25, 0.4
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
    earlier_pages = sum(layout.size(step) for step in keeper.frozen[1:])
    free = max(keeper.room, 0) + earlier_pages
    fullest = free * FULLEST_SHARE - earlier_pages
    least = least_worth(situation)
    if start:
        least = max(least, layout.last_major.least_worth)

    choice = Choice({}, 0, least)
    if others:
        choice = _choose(situation, keeper, others, fullest if start else free * LEDGER_SHARE, fullest, least)
        spare = fullest - choice.tokens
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
    step_tokens = situation.history.tokens / len(steps)
    is_full = tokens > keeper.limit - min(HEADROOM_STEPS * step_tokens, free * (1 - LEDGER_SHARE))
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


def _choose(
    situation: Situation, keeper: Keeper, others: Sequence[Step], room: float, fullest: float, least: float
) -> Choice:
    layout = situation.layout
    recent, in_ledger = len(situation.history.steps) - EXCERPTED_STEPS, set(layout.told)
    # What the ledger has let go of does not come back, which bounds the work of a collection.
    steps = [
        step for step in others if step.number >= recent or step.number in in_ledger or step.number not in layout.folded
    ]
    said = user_details(situation, steps, list(keeper.kept.values()))
    in_place = _steps_in_place(situation, keeper, others)
    summarised = situation.summary.last_step if situation.summary else 0
    told = told_calls(situation, steps, least)
    changing = {call.line.item.step for call in told if call.exchange.changes_files}
    remarks = list(agent_details(situation, [step for step in steps if step.number > summarised], changing))

    between_calls = {step.number for step in steps if step.results}
    crowd([remark for remark in remarks if remark.item.step in between_calls], room * _REMARKS_SHARE)
    crowd([answer for answer in remarks if answer.item.step not in between_calls], room * _ANSWERS_SHARE)

    staying = [
        *keeper.frozen,
        *keeper.kept.values(),
        *(layout.history.steps[d.item.step] for d in in_place if d.worth >= least),
    ]
    shown = [text for step in staying for item in step.items() for text in situation.texts_of(item)]
    shown += [page.text for page in layout.before_step(keeper.start, layout.pages)]
    shown.append("\n".join(detail.text for detail in (*said, *remarks) if detail.worth >= least))
    calls = [*(call.line for call in told), *other_lines(steps), *excerpt_details(situation, told, shown, least)]

    room -= PAGE_TOKENS
    said_tokens = sum(detail.tokens for detail in said) + sum(d.tokens for d in in_place if d.worth > ROUTINE)
    if said_tokens <= fullest - PAGE_TOKENS:
        room = max(room, min(said_tokens + room * (1 - USER_SHARE), fullest - PAGE_TOKENS))
    else:
        _limit_share(said, room * USER_SHARE, least)
    return choose([*said, *in_place, *remarks, *calls], room, least)


def _limit_share(said: Sequence[Detail], tokens: float, least: float) -> None:
    """Put the user's sentences that do not fit in `tokens` after most other details, in the same order."""
    for detail in said:
        tokens -= detail.tokens
        if tokens < 0:
            detail.worth = least * (1 + detail.worth / ROUTINE / 2)


def _steps_in_place(situation: Situation, keeper: Keeper, others: Sequence[Step]) -> list[Detail]:
    """Give the steps that may stay as they are: those with the user's words, and those that Jev vouches for."""
    details = []
    dialogue = min(DIALOGUE_TOKENS, keeper.room * 0.3)
    threshold, task = situation.settings.relevance_keep_threshold, _task(situation)
    for step in reversed(others):
        verdict = max((situation.verdicts.get(item.ref, 0.0) for item in step.results), default=0.0)
        if step.number in situation.layout.folded or not (step.user or verdict > threshold) or keeper.is_tied(step):
            continue
        # Between two steps of calls it parts one page into two.
        has_calls_beside = any(near.results for near in situation.history.steps[step.number - 1 : step.number + 2])
        tokens = keeper.size_if_kept(step) + (PAGE_TOKENS if has_calls_beside else 0)
        if verdict > threshold:
            worth = _VOUCHED_WORTH * verdict
        elif step is task:
            worth = 4 * ROUTINE
        elif all(situation.history.items[item.ref] is not item for item in step.user) and has_calls_beside:
            continue  # the same is said again later
        elif (dialogue := dialogue - tokens) >= 0:
            worth = 3 * ROUTINE
        else:
            extra = tokens - sum(item.tokens for item in step.user if item.tokens < VOICE_TOKENS)
            worth = (VOICE_TOKENS if has_calls_beside else _CHAT_VOICE_TOKENS) / max(extra, 100)
        details.append(Detail("step", (step.user or step.results)[0], worth, tokens))
    return details


def _task(situation: Situation) -> Step | None:
    """Find the message that set the present work, where only shorter ones and repeats have followed it."""
    steps = situation.history.user_steps[-_FOLLOW_UPS:]
    sizes = [sum(item.tokens for item in step.user if not item.earlier_twin) for step in steps]
    for place in reversed(range(len(steps))):
        if sizes[place] > max(sum(sizes[place + 1 :]), _TASK_TOKENS):
            return steps[place]
    return None


def _keep_nearly_whole(
    situation: Situation, keeper: Keeper, others: Sequence[Step], choice: Choice, spare: float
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
