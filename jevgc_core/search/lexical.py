"""BM25 over a catalog."""

import logging
from collections.abc import Iterable, Sequence

import bm25s
import numpy as np
from numpy.typing import NDArray

from jevgc_core.search.catalog import CatalogItem, parameter_texts
from jevgc_core.terms import terms

logging.getLogger("bm25s").setLevel(logging.NOTSET)  # it turns its own debug output on

Scores = NDArray[np.float32]

_NAME_WEIGHT = 0.4
_COMPANIONS = 20
_FULL_SUPPLIER = 4.0  # the BM25 score of a name that the parameters spell out


def best(scores: Scores, count: int) -> NDArray[np.intp]:
    """The places of the highest scores, best first. Ties keep the catalog's order."""
    count = min(count, len(scores))
    lowest = np.partition(scores, -count)[-count]
    places = np.flatnonzero(scores >= lowest)
    return places[np.argsort(-scores[places], kind="stable")[:count]]


class LexicalIndex:
    def __init__(self, items: Sequence[CatalogItem]) -> None:
        self._items = items
        self._names = _index([terms(item.name) for item in items])
        self._texts = _index([terms(_whole_text(item)) for item in items])
        self._companions: dict[int, tuple[NDArray[np.intp], Scores]] = {}

    def scores(self, text: str) -> Scores:
        wanted = terms(text)
        return _score(self._texts, wanted) + _NAME_WEIGHT * _score(self._names, wanted)

    def companions(self, place: int) -> tuple[NDArray[np.intp], Scores]:
        """Items that tend to be needed along with this one, and how strongly: about 1 for the closest.

        They are its siblings, which are described in like words, and the suppliers that its parameters name:
        a `zipcode` parameter points to `get_zipcode`.
        """
        if place not in self._companions:
            item = self._items[place]
            siblings = _score(self._texts, terms(_whole_text(item)))
            suppliers = _score(self._names, terms(" ".join(parameter_texts(item)[0])))
            ties = siblings / max(siblings[place], 1e-6) + suppliers / _FULL_SUPPLIER
            ties[place] = 0
            places = best(ties, _COMPANIONS)
            self._companions[place] = places, ties[places]
        return self._companions[place]


def _whole_text(item: CatalogItem) -> str:
    labels, values = parameter_texts(item)
    return " ".join([item.name, item.description, *labels, *values])


def _index(documents: list[list[str]]) -> bm25s.BM25:
    index = bm25s.BM25(k1=0.9, b=0.4)
    # bm25s cannot index a corpus without terms. No term is a space.
    index.index([document or [" "] for document in documents], show_progress=False)
    return index


def _score(index: bm25s.BM25, wanted: Iterable[str]) -> Scores:
    scores: Scores = index.get_scores_from_ids(index.get_tokens_ids(dict.fromkeys(wanted)))
    return scores
