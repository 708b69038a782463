"""Have Jev choose among items: in one question where they fit, else in heats and a final."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jevgc_core.jev import Ask, Asking, Choice, ChoiceAnswer, Limits, Noul, Question, jev_tokens
from jevgc_core.jev.masking import mask_text
from jevgc_core.search.catalog import CatalogItem, parameter_texts

SHORTLIST = 30
_FULL_CHARS, _BRIEF_CHARS = 800, 160
_FROM_EACH_HEAT = 8
_OPTION_TOKENS, _REQUEST_TOKENS = 12, 450


class Verdict(NamedTuple):
    chances: dict[str, float]
    """By name, best first. Empty if Jev gave no answer."""
    none: float | None
    cost_usd: float


def choose(kind: str, state: Mapping[str, str], items: Sequence[CatalogItem], limits: Limits) -> Asking[Verdict]:
    """`items` come in their local order, which breaks ties: the tail of a long choice is all zeros."""
    which = f"Which {kind} should the agent use next for `request`?"
    needed = Noul(
        f"Does the agent need a {kind} for `request`?",
        {"true": f"It takes an action or knowledge that a {kind} gives", "false": "The agent can simply reply"},
    )
    # A token is at most about six bytes here, so this keeps to the limit on bytes as well.
    tokens = min(limits.max_tokens, limits.max_request_tokens, limits.max_body_bytes // 6)
    room = max(tokens - _REQUEST_TOKENS - sum(map(jev_tokens, state.values())), tokens // 2)
    cost = 0.0
    while True:
        heats = _heats(items, _FULL_CHARS, limits.max_options, room) if len(items) <= SHORTLIST else []
        if len(heats) != 1:
            heats = _heats(items, _BRIEF_CHARS, limits.max_options, room)
        final = len(heats) == 1
        questions: dict[str, Question] = {
            f"heat{number}": Choice(which, heat) for number, heat in enumerate(heats) if len(heat) > 1
        }
        reply = yield Ask(state, {**questions, "needed": needed} if final else questions)
        if reply is None:
            return Verdict({}, None, cost)
        cost += reply.cost_usd
        answers = [reply.choice(f"heat{number}") for number in range(len(heats))]
        if final:
            need = reply.noul("needed")
            chances = _ordered(heats[0], answers[0]) if answers[0] else {}
            if need and len(items) == 1:
                chances = {items[0].name: 1.0}  # as in any choice, the chances are given that one is needed
            return Verdict(chances, round(1 - need.noul, 4) if need and chances else None, cost)
        # Chances from different heats do not compare, so only the order within each counts.
        through: set[str] = set()
        for heat, answer in zip(heats, answers, strict=True):
            places = max(1, min(_FROM_EACH_HEAT, len(heat) // 2, limits.max_options // len(heats)))
            through.update(list(_ordered(heat, answer) if answer else heat)[:places])
        items = [item for item in items if item.name in through]


def _ordered(options: Mapping[str, object], answer: ChoiceAnswer) -> dict[str, float]:
    chances = {name: answer.probabilities.get(name, 0.0) for name in options}
    return dict(sorted(chances.items(), key=lambda entry: (entry[0] != answer.choice, -entry[1])))


def _heats(items: Sequence[CatalogItem], chars: int, max_options: int, room: int) -> list[dict[str, str | None]]:
    """Each but the last has two options at least, so every round leaves fewer items."""
    heats: list[dict[str, str | None]] = [{}]
    used = 0
    for item in items:
        text = _describe(item, chars)
        size = jev_tokens(item.name + text) + _OPTION_TOKENS
        if len(heats[-1]) >= max_options or (used + size > room and len(heats[-1]) > 1):
            heats.append({})
            used = 0
        heats[-1][item.name] = text or None
        used += size
    return heats


def _describe(item: CatalogItem, chars: int) -> str:
    text = item.description
    if chars == _FULL_CHARS and (labels := parameter_texts(item)[0]):
        text += f" Parameters: {', '.join(label.replace(': ', ' - ', 1) for label in labels)}"
    # Masked before the cut, which could leave half a key that no pattern knows.
    return " ".join(mask_text(text[: 2 * chars]).split())[:chars]
