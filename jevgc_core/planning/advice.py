"""What a collection asks Jev, and what it does with the answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from jevgc_core.archive.index import Passage
from jevgc_core.jev import Asking, judge_relevance, rerank
from jevgc_core.jev.masking import without_secrets_of
from jevgc_core.messages.calls import describe
from jevgc_core.planning.plan import Plan
from jevgc_core.planning.situation import Situation

MIN_JUDGED_ITEMS, MAX_JUDGED_ITEMS = 2, 120
MIN_JUDGED_TOKENS = 40


@dataclass(frozen=True)
class Advice:
    """Jev's answers. They are empty without a key, and whenever Jev gives none."""

    verdicts: dict[str, float] = field(default_factory=dict)
    """The chance that a result is still needed, by ref."""
    passage_scores: dict[str, float] = field(default_factory=dict)
    """The chance that a passage answers the user's question, by its place among those found."""


def questions_for_jev(situation: Situation, plan: Plan | None, passages: Sequence[Passage]) -> Asking[Advice] | None:
    """Ask about the results that a plan would fold, if there are any. The flow holds only copies of text."""
    history, layout = situation.history, situation.layout
    folding = [step for page in plan.pages for step in page.steps if step.number not in layout.folded] if plan else []
    results = [item for step in reversed(folding) for item in step.results if item.tokens >= MIN_JUDGED_TOKENS]
    unjudged = [item for item in results if item.ref not in situation.verdicts and history.newest_answer(item) is item]
    items = {item.ref: f"{describe(item.call)}\n{item.text}" for item in unjudged[:MAX_JUDGED_ITEMS]}
    if len(items) < MIN_JUDGED_ITEMS:
        items = {}
    ranked = enumerate(passages if len(passages) > 1 else ())
    by_place = {str(place): without_secrets_of(history.items[found.ref].text, found.text) for place, found in ranked}
    if not items and not by_place:
        return None

    requests = [item.text for step in history.user_steps[:1] + history.user_steps[-3:] for item in step.user]
    task = "\n\n".join(dict.fromkeys(requests))
    replies = (item for step in history.steps[-3:] for item in step.reply)
    recent = "\n".join(describe(item.call) if item.call else item.text for item in replies)

    def ask() -> Asking[Advice]:
        scores = yield from rerank(requests[-1] if requests else "", by_place)
        return Advice((yield from judge_relevance(task, recent, items)), scores)

    return ask()
