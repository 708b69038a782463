"""The old steps that are worth leaving as messages, where the ledger would otherwise tell them."""

from collections.abc import Sequence

from jevgc_core.conversation.history import Step
from jevgc_core.planning.keeping import Keeper
from jevgc_core.planning.pages import PAGE_TOKENS
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.words import ROUTINE
from jevgc_core.planning.worth import Detail

DIALOGUE_TOKENS = 5000
"""So much of the newest dialogue stays in its place before anything is told, if the budget is not small."""
VOICE_TOKENS = 200
"""What it is worth to keep an older message of the user's in its place, and not quoted among a tool's text."""
_CHAT_VOICE_TOKENS = 50
_TASK_TOKENS = 250
_FOLLOW_UPS = 30
_VOUCHED_WORTH = 3.0


def steps_in_place(situation: Situation, keeper: Keeper, others: Sequence[Step]) -> list[Detail]:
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
