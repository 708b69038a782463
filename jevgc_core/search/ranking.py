"""Local ranking: words, meaning, earlier turns and the items that go together, blended."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jevgc_core.search.catalog import Item
from jevgc_core.search.lexical import LexicalIndex, Scores, best
from jevgc_core.search.request import Request, topic_terms

if TYPE_CHECKING:
    from jevgc_core.search.semantic import SemanticIndex

# Scores are on the scale of log-odds, so that they can be mixed. They are not calibrated, and never leave here.
_BM25_ALONE, _BM25_BLENDED = 0.55, 0.18
_LEADERS = 5
_NAMED_BONUS = 4.0

# A path or an address says what kind of thing the request is about, though not in words that a tool would use.
_KINDS = (
    (re.compile(r"https?://"), "url"),
    (re.compile(r"(?<![\w/:])(?:[~.]?/|[A-Z]:\\)[\w.-]+[/\\]\w"), "file path"),
    (re.compile(r"\w@\w+\.\w"), "email"),
)
_IDENTIFIER = re.compile(r"\w[\w.-]*\w")


class Ranking(NamedTuple):
    places: list[int]
    """Places in the catalog, best first."""
    matches: int
    """How many of the first places there is any evidence for."""
    bm25: Scores

    def bm25_rank(self, place: int) -> int | None:
        score = self.bm25[place]
        return (
            1 + int(np.count_nonzero(self.bm25 > score) + np.count_nonzero(self.bm25[:place] == score))
            if score > 0
            else None
        )


class Ranker:
    def __init__(self, items: Sequence[Item], semantic: "SemanticIndex | None") -> None:
        self.semantic = semantic
        self._lexical = LexicalIndex(items)
        self._topics = topic_terms(" ".join(f"{item.name} {item.description}" for item in items))
        self._places = {item.name: place for place, item in enumerate(items)}

    def rank(self, request: Request, count: int) -> Ranking:
        scores, bm25 = self._score(request.text)
        if request.context:
            scores, bm25 = self._with_context(request, scores, bm25)
        scores = self._with_companions(scores, request.text)
        if self.semantic:
            return Ranking(best(scores, count).tolist(), count, bm25)
        return Ranking(best(np.where(bm25 > 0, scores, -np.inf), count).tolist(), int(np.count_nonzero(bm25)), bm25)

    def _score(self, text: str) -> tuple[Scores, Scores]:
        bm25 = self._lexical.scores(text)
        scores = self.semantic.scores(text, _BM25_BLENDED * bm25) if self.semantic else _BM25_ALONE * bm25
        spelt_out = {word for word in _IDENTIFIER.findall(text) if not word.isalpha()}
        for name in (spelt_out | {text.strip()}) & self._places.keys():
            scores[self._places[name]] += _NAMED_BONUS
        return scores, bm25

    def _with_context(self, request: Request, scores: Scores, bm25: Scores) -> tuple[Scores, Scores]:
        """A vague request spreads its odds thinly and lets earlier turns decide. One that names a topic leads."""
        earlier, earlier_bm25 = self._score(request.context)
        topics = topic_terms(request.text)
        share = 0.9 * 0.65 ** len(topics)
        mixed = np.logaddexp(_log_shares(scores) + np.log(1 - share), _log_shares(earlier) + np.log(share))
        if topics & self._topics:
            mixed[scores.argmax()] = mixed.max() + 1
        return mixed, bm25 + share * earlier_bm25

    def _with_companions(self, scores: Scores, text: str) -> Scores:
        """A task seldom takes one tool, so the places after the leaders favour what the leaders may need."""
        leaders = best(scores, _LEADERS)
        shares = np.exp(_log_shares(scores[leaders] * np.float32(0.5)))
        raised = scores.copy()
        for leader, share in zip(leaders.tolist(), shares, strict=True):
            places, ties = self._lexical.companions(leader)
            raised[places] += share * ties
        if kinds := [kind for pattern, kind in _KINDS if pattern.search(text)]:
            raised += _BM25_ALONE * self._lexical.scores(" ".join(kinds))
        raised[leaders] = raised.max() + np.arange(len(leaders), 0, -1)
        return raised


def _log_shares(scores: Scores) -> Scores:
    shifted = scores - scores.max()
    shares: Scores = shifted - np.log(np.exp(shifted).sum())
    return shares
