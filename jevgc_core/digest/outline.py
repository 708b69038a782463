"""What all digests share: a text as pieces, and the choice of the pieces that are worth their tokens."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from math import fsum
from typing import NamedTuple

from jevgc_core.digest import weights
from jevgc_core.search.text import STOP_WORDS

NO_PARENT = -1
_TOKEN = re.compile(r"(?<!\\)\w[\w./@-]+\w")
_MARKED = re.compile(r"[\d_/@.]|[a-z][A-Z]")
# The first letters of each word stand for its stem: ranking needs speed more than it needs grammar.
_WORD = re.compile(r"([A-Za-z][a-z]{2,4}|[A-Z]{3,5}|\d{3,}|[\u2e80-\ud7ff]|[^\W\d\x00-\x7f]{3,5})[a-z]*")
_COMMON = frozenset(word[:5] for word in STOP_WORDS)
_OPAQUE = re.compile(
    r"^[\d_.-]*\d|\d{3}|(?<![a-z])(?=[a-f]*\d)[a-f\d]{6}|\d[A-Za-z]+\d|\.(?:com|org|net|io)/|[^\x00-\x7f]|.{90}"
)
_HEX_SHAPES = str.maketrans("123456789abcdef", "0" * 15)
_SHAPES = str.maketrans("123456789", "000000000")


def values_in(text: str) -> set[str]:
    """What cannot be guessed and must be copied: ids, numbers, paths and names in code."""
    return set(filter(_MARKED.search, _TOKEN.findall(text)))


def words_in(text: str) -> set[str]:
    return set(" ".join(_WORD.findall(text)).lower().split()) - _COMMON


def is_name(value: str) -> bool:
    """A path or a name in code says what it is. A number or an id means nothing without its label."""
    return len(value) > 4 and not _OPAQUE.search(value)


@dataclass
class Focus:
    """What the agent is about."""

    terms: dict[str, float] = field(default_factory=dict)
    """Words of the task and of the latest steps, by weight."""
    used: set[str] = field(default_factory=set)
    """Values that the agent has written itself, and so is likely to write again."""

    def add(self, text: str, weight: float) -> None:
        for term in words_in(text):
            self.terms[term] = max(weight, self.terms.get(term, 0.0))


class Piece(NamedTuple):
    text: str
    worth: float = 1.0
    """Before its words, its values and its overlap with the focus are counted. At 0, only the overlap counts."""
    parent: int = NO_PARENT
    """The piece that labels this one, and is shown whenever this one is."""
    scale: float = 1.0
    label: str = ""
    """Words that describe the piece without being in it, such as its key."""


class Outline:
    """A text cut into pieces, with what can be known of them before there is a focus."""

    def __init__(
        self,
        pieces: list[Piece],
        render: Callable[[list[int]], str],
        *,
        spread: float = 0.0,
        names: bool = False,
        data: bool = False,
    ) -> None:
        self.pieces, self.render, self.spread, self.data = pieces, render, spread, data
        self.costs = [cost_of(piece.text) for piece in pieces]
        self.worths = [piece.worth for piece in pieces]
        self.values: list[Sequence[str]] = []
        self.words: list[set[str]] = []
        said: set[str] = set()
        for place, piece in enumerate(pieces):
            text = f"{piece.label} {piece.text}" if piece.label else piece.text
            words = words_in(text)
            self.values.append([*dict.fromkeys(filter(_MARKED.search, _TOKEN.findall(text)))] if piece.worth else ())
            self.words.append(words)
            if piece.worth:
                self.worths[place] += weights.NEW_WORD * len(
                    words - said
                )  # it says something that the text has not said yet
                said |= words
        self.frequency = Counter(chain.from_iterable(self.words))
        counts = dict.fromkeys(chain.from_iterable(self.values))
        # Of a thousand values shaped alike, such as line numbers, any one is unlikely to be needed.
        named = set(filter(is_name, counts))
        shapes = {value: _shape(value, value in named) for value in counts}
        alike = Counter(shapes.values())
        self.rarity = {
            value: weights.DATA_VALUE if data else min((alike[shape] / weights.ALIKE) ** -weights.ALIKE_POWER, 1.0)
            for value, shape in shapes.items()
        }
        self.names = [value for value in counts if value in named] if names else []

    def relevance(self, focus: Focus) -> list[float]:
        shared = focus.terms.keys() & self.frequency.keys()
        weight = {
            term: focus.terms[term] * self.frequency[term] ** -weights.FREQUENT_POWER for term in shared
        }.__getitem__
        scores = [fsum(map(weight, words & shared)) for words in self.words]
        if self.spread:  # a value tends to follow its label
            for place in range(1, len(scores)):
                scores[place] = max(scores[place], scores[place - 1] * self.spread)
        return scores


class Part(NamedTuple):
    outline: Outline
    weight: float = 1.0
    under: int = NO_PARENT
    """An earlier part whose first piece introduces this one."""
    names: bool = True
    """Whether names from its omitted lines may be listed."""
    lead: bool = False
    """Whether it is read from the top: its start is shown whatever it says, and early pieces count more."""


def _shape(value: str, named: bool) -> str:
    return value.translate(_SHAPES if named else _HEX_SHAPES)


def cost_of(text: str) -> float:
    """A size in proportion to tokens, for ranking only: `fit` checks the outcome with the real counter."""
    text = text.strip()
    return 2 + len(text) / 3.5 if text.isascii() else 2 + len(text.encode("utf-8", "replace")) / 3


def rank(
    parts: Sequence[Part],
    focus: Focus,
    known: set[str],
    room: float,
    price: float,
    least: float,
    first: Sequence[int] = (),
) -> dict[tuple[int, int], float]:
    """The running cost of each (part, piece), best first: the most that is new and relevant per token.

    It stops at `room`, or past `least` where a token buys less than `price`.
    The parts in `first` are introduced regardless.
    """
    seen, used, heap = set(known), focus.used, []
    floor = 0.0 if least else price
    bases: list[list[float]] = []
    rates: list[list[float]] = []

    def density(number: int, place: int) -> float:
        outline, gain = parts[number].outline, bases[number][place]
        for value in outline.values[place]:
            if value not in seen:
                gain += weights.USED_VALUE if value in used else outline.rarity[value]
        return gain * rates[number][place]

    for number, (outline, weight, _, _, lead) in enumerate(parts):
        scores = outline.relevance(focus)
        base = [worth + weights.FOCUS * score for worth, score in zip(outline.worths, scores, strict=True)]
        rate = [
            weight * p.scale / (cost + weights.PIECE_TOKENS) ** weights.COST_POWER
            for p, cost in zip(outline.pieces, outline.costs, strict=True)
        ]
        for place, depth in enumerate(accumulate(outline.costs) if lead and not outline.data else ()):
            rate[place] /= 1 + depth / weights.HALF_AT_TOKENS
            if depth <= room * weights.PAGE_START:
                base[place] += 1e4
        bases.append(base)
        rates.append(rate)
        heap += [(-worth, number, place) for place in range(len(base)) if (worth := density(number, place)) >= floor]
    heapq.heapify(heap)

    chosen: dict[tuple[int, int], float] = {}
    spent = 0.0

    def take(number: int, place: int) -> None:
        nonlocal spent
        needed = [key for key in _lineage(parts, number, place) if key not in chosen]
        if spent + sum(parts[n].outline.costs[p] for n, p in needed) <= room:
            for n, p in reversed(needed):
                chosen[n, p] = spent = spent + parts[n].outline.costs[p]
                seen.update(parts[n].outline.values[p])

    for number in first:
        take(number, 0)
    while heap and spent < room * 0.97:
        _, number, place = heapq.heappop(heap)
        worth = density(number, place)
        if worth < (price if spent >= least else floor):
            continue
        if heap and -worth > heap[0][0] + 1e-9:  # its values have since been shown
            heapq.heappush(heap, (-worth, number, place))
        else:
            take(number, place)
    return chosen


def _lineage(parts: Sequence[Part], number: int, place: int) -> Iterator[tuple[int, int]]:
    while number != NO_PARENT:
        yield number, place
        parent = parts[number].outline.pieces[place].parent
        number, place = (number, parent) if parent != NO_PARENT else (parts[number].under, 0)
