"""Local ranking: words, meaning, earlier turns and the items that go together, blended."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jevgc_core.search.catalog import CatalogItem
from jevgc_core.search.lexical import LexicalIndex, Scores, best
from jevgc_core.search.request import Request, topic_terms
from jevgc_core.search.values import implied_needs
from jevgc_core.terms import terms

if TYPE_CHECKING:
    from jevgc_core.search.semantic import SemanticIndex

# Scores are on the scale of log-odds, so that they can be mixed. They are not calibrated, and never leave here.
_BM25_ALONE = 0.55
_NAMED_BONUS = 4.0
_LEADERS = 5
# Earlier turns get this share of the odds, which each word of substance in the request shrinks by the factor.
_CONTEXT_SHARE, _CONTEXT_FACTOR = 0.9, 0.65
_IDENTIFIER = re.compile(r"\w[\w.-]*\w")


class Weights(NamedTuple):
    """What each signal is worth in log-odds. `benchmarks/fit_search.py` finds them."""

    words: float = 0.9
    whole: float = 6.1
    request_covered: float = 4.9
    item_covered: float = 6.7
    companions: float = 9.0


class Ranking(NamedTuple):
    places: list[int]
    """Places in the catalog, best first."""
    matches: int
    """How many of the first places there is any evidence for."""
    bm25: Scores

    def bm25_rank(self, place: int) -> int | None:
        score = self.bm25[place]
        if score <= 0:
            return None
        higher = np.count_nonzero(self.bm25 > score)
        earlier_ties = np.count_nonzero(self.bm25[:place] == score)
        return int(1 + higher + earlier_ties)


class _Evidence(NamedTuple):
    scores: Scores
    bm25: Scores
    by_meaning: bool
    """Whether the model had a say. If not, only an item that shares a word can be a hit."""


class Ranker:
    def __init__(self, items: Sequence[CatalogItem], semantic: "SemanticIndex | None") -> None:
        self.semantic = semantic
        self.weights = Weights()
        self._lexical = LexicalIndex(items)
        self._topics = topic_terms(" ".join(f"{item.name} {item.description}" for item in items))
        self._places = {item.name: place for place, item in enumerate(items)}

    def rank(self, request: Request, count: int) -> Ranking:
        evidence = self._weigh(request.text)
        if request.context:
            evidence = self._with_context(request, evidence)
        scores = self._with_companions(evidence.scores, request.text)
        if evidence.by_meaning:
            return Ranking(best(scores, count).tolist(), count, evidence.bm25)
        scores[evidence.bm25 <= 0] = -np.inf
        return Ranking(best(scores, count).tolist(), int(np.count_nonzero(evidence.bm25)), evidence.bm25)

    def signals(self, text: str) -> tuple[Scores, dict[str, Scores]]:
        """The BM25 scores, and the signals to blend by the names of their weights: none if the model has no say."""
        bm25 = self._lexical.scores(text)
        likeness = self.semantic.compare(text, bm25) if self.semantic else None
        if likeness is None:
            return bm25, {}
        # BM25 grows with the length of the request, and cosines do not.
        words = bm25 / math.sqrt(1 + len(set(terms(text))))
        return bm25, {"words": words, **likeness._asdict()}

    def _weigh(self, text: str) -> _Evidence:
        bm25, signals = self.signals(text)
        if signals:
            scores = np.sum([getattr(self.weights, name) * signal for name, signal in signals.items()], axis=0)
        else:
            scores = _BM25_ALONE * bm25
        identifiers = {word for word in _IDENTIFIER.findall(text) if not word.isalpha()}
        for name in self._places.keys() & {*identifiers, text.strip()}:
            scores[self._places[name]] += _NAMED_BONUS
        return _Evidence(scores, bm25, by_meaning=bool(signals))

    def _with_context(self, request: Request, now: _Evidence) -> _Evidence:
        """A vague request spreads its odds thinly and lets earlier turns decide. One that names a topic leads."""
        earlier = self._weigh(request.context)
        topics = topic_terms(request.text)
        share = _CONTEXT_SHARE * _CONTEXT_FACTOR ** len(topics)
        mixed = np.logaddexp(_log_shares(now.scores) + np.log(1 - share), _log_shares(earlier.scores) + np.log(share))
        if topics & self._topics:
            mixed[now.scores.argmax()] = mixed.max() + 1
        return _Evidence(mixed, now.bm25 + share * earlier.bm25, now.by_meaning or earlier.by_meaning)

    def _with_companions(self, scores: Scores, text: str) -> Scores:
        """A task seldom takes one tool, so the places after the leaders favour what the leaders may need."""
        leaders = best(scores, _LEADERS)
        shares = np.exp(
            _log_shares(scores[leaders] / np.float32(2))
        )  # halved, so that a runner-up's companions count too
        raised = scores.copy()
        for leader, share in zip(leaders.tolist(), shares, strict=True):
            places, ties = self._lexical.companions(leader)
            raised[places] += self.weights.companions * share * ties
        for need in implied_needs(text):
            raised += self.weights.companions * self._providers(need)
        raised[leaders] = raised.max() + np.arange(len(leaders), 0, -1)  # the leaders keep their places
        return raised

    def _providers(self, need: str) -> Scores:
        """How well each item meets an implied need, from 1 for the best down to 0."""
        evidence = self._weigh(need)
        odds = np.exp(evidence.scores - evidence.scores.max())
        return np.where(evidence.bm25 > 0, odds, 0)


def _log_shares(scores: Scores) -> Scores:
    shifted = scores - scores.max()
    shares: Scores = shifted - np.log(np.exp(shifted).sum())
    return shares
