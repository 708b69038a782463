"""What a collection asks Jev, and what it does with the answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from jevgc_core.archive.index import Passage
from jevgc_core.history import Counter
from jevgc_core.jev import Flow, judge_relevance, rerank
from jevgc_core.rules import describe
from jevgc_core.schedule import choose_plan
from jevgc_core.turn import Turn

MIN_OPEN_ITEMS, MAX_OPEN_ITEMS = 2, 120
MIN_JUDGED_TOKENS = 40
MAX_PASSAGES = 6
FIRST_PASSAGE_FACTOR = 7  # the best passage may take much more than its share


@dataclass
class Advice:
    """Empty without a key, and whenever Jev gives no answer."""

    verdicts: dict[str, float] = field(default_factory=dict)
    passage_scores: dict[str, float] = field(default_factory=dict)

    def best(self, found: Sequence[Passage], tokens: float, count: Counter) -> list[tuple[str, str]]:
        chosen: list[tuple[str, str]] = []
        for place in reordered([str(place) for place in range(len(found))], self.passage_scores):
            passage = found[int(place)]
            size = count(passage.text) + 30
            if size <= (tokens if chosen else tokens * FIRST_PASSAGE_FACTOR) and all(
                passage.text != text for _, text in chosen
            ):
                chosen.append((passage.ref, passage.text))
                tokens -= size
        return chosen[:MAX_PASSAGES]


def reordered(keys: Sequence[str], scores: dict[str, float]) -> list[str]:
    """By Jev's score. What it was unsure of stands in the middle, and ties keep their order."""
    return sorted(keys, key=lambda key: -scores.get(key, 0.5))


def consult(turn: Turn, found: Sequence[Passage]) -> Flow[Advice] | None:
    """The questions about what the rules left open, if there are any. The flow holds only copies of text."""
    history = turn.history
    results = (item for step in choose_plan(turn).open for item in step.results)
    unjudged = [item for item in results if item.ref not in turn.verdicts and item.tokens >= MIN_JUDGED_TOKENS]
    items = {item.ref: f"{describe(item.call)}\n{turn.layout.text(item)}" for item in unjudged[:MAX_OPEN_ITEMS]}
    if len(items) < MIN_OPEN_ITEMS:
        items = {}
    passages = {str(place): passage.text for place, passage in enumerate(found)} if len(found) > 1 else {}
    if not items and not passages:
        return None
    task = "\n\n".join(dict.fromkeys(item.text for item in (*history.users[:1], *history.users[-3:])))
    question = history.users[-1].text if history.users else ""
    said = (history.entries[step.start].message for step in history.steps[1:][-3:])
    recent = "\n".join(" ".join([message.text, *map(describe, message.calls)]) for message in said)

    def ask() -> Flow[Advice]:
        scores = yield from rerank(question, passages)
        return Advice((yield from judge_relevance(task, recent, items)), scores)

    return ask()
