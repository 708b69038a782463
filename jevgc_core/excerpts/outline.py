"""What all digests share: a text as pieces, and what each piece holds."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import fsum
from typing import NamedTuple

from jevgc_core.excerpts import weights
from jevgc_core.search.text import STOP_WORDS

NO_PARENT = -1
_TOKEN = re.compile(r"(?<!\\)\w[\w./@-]+\w")
_MARKED = re.compile(r"[\d_/@.\0]|[a-z][A-Z]")
# The first letters of each word stand for its stem: ranking needs speed more than it needs grammar.
_WORD = re.compile(r"([A-Za-z][a-z]{2,4}|[A-Z]{3,5}|\d{3,}|[\u2e80-\ud7ff]|[^\W\d\x00-\x7f]{3,5})[a-z]*")
_BREAK = "\0"
_TOKEN_OR_BREAK = re.compile(rf"{_TOKEN.pattern}|\0")
_WORD_OR_BREAK = re.compile(_WORD.pattern.replace("(", r"(\0|", 1))
_COMMON = frozenset(word[:5] for word in STOP_WORDS)
_OPAQUE = re.compile(
    r"^[\d_.-]*\d|\d{3}|(?<![a-z])(?=[a-f]*\d)[a-f\d]{6}|\d[A-Za-z]+\d|\.(?:com|org|net|io)/|[^\x00-\x7f]|\.\.|.{90}"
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
    """A text cut into pieces, with what can be known of them before there is a focus.

    It is kept as columns of strings and numbers. An object per piece would set off Python's own garbage collector.
    """

    def __init__(
        self,
        pieces: list[Piece],
        render: Callable[[list[int]], str],
        *,
        spread: float = 0.0,
        names: bool = False,
        data: bool = False,
        long_list: bool = False,
    ) -> None:
        self.render, self.spread, self.data = render, spread, data
        self.long_list = long_list
        self.parents = [piece.parent for piece in pieces]
        self.costs = [cost_of(piece.text) for piece in pieces]
        self.rates = [
            piece.scale / (cost + weights.PIECE_TOKENS) ** weights.COST_POWER
            for piece, cost in zip(pieces, self.costs, strict=True)
        ]
        # One pass over all the text finds the words, and one the values. Each piece keeps its own, joined by blanks.
        text = _BREAK.join([f" {piece.label} {piece.text}".replace(_BREAK, " ") for piece in pieces])
        self.words = " ".join(_WORD_OR_BREAK.findall(text)).lower().split(_BREAK)[: len(pieces)]
        self.values = " ".join(filter(_MARKED.search, _TOKEN_OR_BREAK.findall(text))).split(_BREAK)[: len(pieces)]

        self.worths = [piece.worth for piece in pieces]
        said = set(_COMMON)
        for place, words in enumerate(self.words):
            if self.worths[place]:
                known = len(said)
                said.update(words.split())
                self.worths[place] += weights.NEW_WORD * (len(said) - known)
            else:
                self.values[place] = ""
        self.frequency = Counter(" ".join(self.words).split())

        values = dict.fromkeys(" ".join(self.values).split())
        if data:
            self.rarity, named = dict.fromkeys(values, weights.DATA_VALUE), []
        else:
            named = list(filter(is_name, values))
            self.rarity = _rarities(values, set(named))
        self.names = named if names else []
        self._relevance: tuple[Focus | None, list[float]] = (None, [])

    def relevance(self, focus: Focus) -> list[float]:
        """Each piece's overlap with the focus."""
        if self._relevance[0] is not focus:
            shared = focus.terms.keys() & self.frequency.keys()
            weight = {term: focus.terms[term] * self.frequency[term] ** -weights.FREQUENT_POWER for term in shared}
            scores = [fsum(map(weight.__getitem__, shared.intersection(words.split()))) for words in self.words]
            if self.spread:  # a value tends to follow its label
                for place in range(1, len(scores)):
                    if (inherited := scores[place - 1] * self.spread) > scores[place]:
                        scores[place] = inherited
            if self.long_list:
                records = [place if parent == NO_PARENT else parent for place, parent in enumerate(self.parents)]
                best = dict.fromkeys(records, 0.0)
                for record, score in zip(records, scores, strict=True):
                    best[record] = max(best[record], score * weights.SAME_RECORD)
                scores = list(map(max, scores, map(best.__getitem__, records)))
            self._relevance = (focus, scores)
        return self._relevance[1]


def _rarities(values: Iterable[str], named: set[str]) -> dict[str, float]:
    """Of a thousand values shaped alike, such as line numbers, any one is unlikely to be needed."""
    shapes = {value: value.translate(_SHAPES if value in named else _HEX_SHAPES) for value in values}
    alike = Counter(shapes.values())
    worth = {shape: (n / weights.ALIKE) ** -weights.ALIKE_POWER for shape, n in alike.items() if n > weights.ALIKE}
    return {value: worth.get(shape, 1.0) for value, shape in shapes.items()}


class Part(NamedTuple):
    outline: Outline
    weight: float = 1.0
    under: int = NO_PARENT
    """An earlier part whose first piece introduces this one."""
    names: bool = True
    """Whether names from its omitted lines may be listed."""
    lead: bool = False
    """Whether it is read from the top: its start is shown whatever it says, and early pieces count more."""


def cost_of(text: str) -> float:
    """A size in proportion to tokens, for ranking only: `fit` checks the outcome with the real counter."""
    text = text.strip()
    return 2 + len(text) / 3.5 if text.isascii() else 2 + len(text.encode("utf-8", "replace")) / 3
