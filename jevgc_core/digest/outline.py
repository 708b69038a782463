"""What all digests share: a text as pieces, and the choice of the pieces that fit."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from jevgc_core.search.text import terms
from jevgc_core.tuning import T

NO_PARENT = -1
_TOKEN = re.compile(r"\w[\w./@-]+\w")
_MARKED = re.compile(r"[\d_/@.]|[a-z][A-Z]")
_SHAPES = str.maketrans("123456789", "000000000")


def values_in(text: str) -> set[str]:
    """What cannot be guessed and must be copied: ids, numbers, paths and names in code."""
    return {
        token
        for token in set(_TOKEN.findall(text))
        if not (token.isalpha() and token[1:].islower()) and _MARKED.search(token)
    }


@dataclass
class Focus:
    """What the agent is about."""

    terms: dict[str, float] = field(default_factory=dict)
    """Words of the task and of the latest steps, by weight."""
    used: set[str] = field(default_factory=set)
    """Values that the agent has written itself, and so is likely to write again."""
    visible: set[str] = field(default_factory=set)
    """Values that the prompt shows anyway."""

    def add(self, text: str, weight: float) -> None:
        for term in terms(text):
            self.terms[term] = max(weight, self.terms.get(term, 0.0))


class Piece(NamedTuple):
    text: str
    worth: float = 1.0
    """Before its values and its overlap with the focus are counted."""
    parent: int = NO_PARENT
    """The piece that labels this one, and is shown whenever this one is."""
    scale: float = 1.0
    label: str = ""
    """Words that describe the piece without being in it, such as its key."""


class Outline:
    """A text cut into pieces, with what can be known of them before there is a focus."""

    def __init__(self, pieces: list[Piece], render: Callable[[list[int]], str], spread: float = 0.0) -> None:
        self.pieces, self.render, self.spread = pieces, render, spread
        self.costs = [_cost(piece.text) for piece in pieces]
        found = [values_in(piece.text) for piece in pieces]
        # Of a thousand values shaped alike, such as line numbers, any one is unlikely to be needed.
        shapes = {value: value.translate(_SHAPES) for value in set().union(*found)}
        alike = Counter(shapes.values())
        self.values = [{value: alike[shapes[value]] ** -T.shape for value in sorted(values)} for values in found]
        self.places: dict[str, list[int]] = defaultdict(list)
        for place, piece in enumerate(pieces):
            for term in set(terms(f"{piece.label} {piece.text}")):
                self.places[term].append(place)

    def relevance(self, focus: Focus) -> list[float]:
        scores = [0.0] * len(self.pieces)
        for term in sorted(focus.terms.keys() & self.places.keys()):
            places = self.places[term]
            weight = focus.terms[term] * len(places) ** -T.rarity
            for place in places:
                scores[place] += weight
        if self.spread:  # a value tends to follow its label
            for place in range(1, len(scores)):
                scores[place] = max(scores[place], scores[place - 1] * self.spread)
        return scores


class Part(NamedTuple):
    outline: Outline
    weight: float = 1.0
    under: int = NO_PARENT
    """An earlier part whose first piece introduces this one."""
    lead: bool = False
    """Whether its start is shown whatever it says."""


def _cost(text: str) -> float:
    """A size in proportion to tokens, for ranking only: `fit` checks the outcome with the real counter."""
    text = text.strip()
    return 2 + len(text) / 3.5 if text.isascii() else 2 + len(text.encode("utf-8", "replace")) / 3


def rank(parts: Sequence[Part], focus: Focus, room: float) -> list[tuple[int, int, float]]:
    """(part, piece, running cost), best first: the most that is new and relevant per token, up to `room`."""
    seen, heap = set(focus.visible), []
    bases: list[list[float]] = []

    def density(number: int, place: int) -> float:
        outline, weight, _, _ = parts[number]
        gain = bases[number][place]
        for value, rarity in outline.values[place].items():
            if value not in seen:
                gain += T.used if value in focus.used else rarity * T.value
        return float(gain * weight * outline.pieces[place].scale / outline.costs[place] ** T.alpha)

    for number, (outline, _, _, lead) in enumerate(parts):
        scores = outline.relevance(focus)
        bases.append([piece.worth + T.focus * score for piece, score in zip(outline.pieces, scores, strict=True)])
        for place, cost in enumerate(accumulate(outline.costs) if lead else ()):
            if cost > room * T.start / 1.5:
                break
            bases[-1][place] += 1e4
        heap += [(-density(number, place), number, place) for place in range(len(scores))]
    heapq.heapify(heap)

    chosen: dict[tuple[int, int], float] = {}
    spent = 0.0
    while heap and room - spent > 4:
        _, number, place = heapq.heappop(heap)
        now = -density(number, place)
        if heap and now > heap[0][0] + 1e-9:  # its values have since been shown
            heapq.heappush(heap, (now, number, place))
            continue
        needed = [key for key in _lineage(parts, number, place) if key not in chosen]
        if spent + sum(parts[n].outline.costs[p] for n, p in needed) > room:
            if spent > 0.9 * room:
                break
            continue
        for n, p in reversed(needed):
            chosen[n, p] = spent = spent + parts[n].outline.costs[p]
            seen.update(parts[n].outline.values[p])
    return [(number, place, cost) for (number, place), cost in chosen.items()]


def _lineage(parts: Sequence[Part], number: int, place: int) -> Iterable[tuple[int, int]]:
    while number != NO_PARENT:
        yield number, place
        parent = parts[number].outline.pieces[place].parent
        number, place = (number, parent) if parent != NO_PARENT else (parts[number].under, 0)


def fit(
    parts: Sequence[Part],
    focus: Focus,
    tokens: float,
    count: Callable[[str], int],
    compose: Callable[[list[str]], str] = "".join,
) -> str:
    """The best pieces of all parts, each part rendered and then all composed, in at most `tokens`."""
    ranked, room, best = rank(parts, focus, tokens * 1.5), tokens, None
    for attempt in range(12):
        chosen: list[list[int]] = [[] for _ in parts]
        for number, place, cost in ranked:
            if cost <= room:
                chosen[number].append(place)
        text = compose([part.outline.render(sorted(c)) if c else "" for part, c in zip(parts, chosen, strict=True)])
        size = count(text)
        if size <= tokens:
            best = text
            if attempt or size > 0.85 * tokens or not ranked or ranked[-1][2] <= room:
                break
        elif best is not None:
            break
        room *= tokens / max(size, 1) * 0.96 ** (attempt + 1)
    return compose([""] * len(parts)) if best is None else best
