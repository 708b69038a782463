"""Compare a request with a catalog by meaning: whole texts pick candidates, which are then compared token by token."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jevgc_core.jev.sizing import clip
from jevgc_core.search.catalog import CatalogItem, parameter_texts
from jevgc_core.search.embedding_cache import encode_cached
from jevgc_core.search.encoder import UNIT, Encoder, Tokens
from jevgc_core.search.lexical import Scores, best
from jevgc_core.search.values import without_addresses, without_values
from jevgc_core.terms import spaced

_CANDIDATES_BY_MEANING, _CANDIDATES_BY_WORDS = 40, 20
_REQUEST_CHARS = 600  # about what the model reads
_ITEM_CHARS = 1500
_HALF_WEIGHT_AT = 10  # tokens into an item: its name and first words say what it is for
# The share of a request that the model must know: more where it could spoil what BM25 found.
_KNOWN_BESIDE_BM25, _KNOWN_ALONE = 0.7, 0.4
_NOISE = 0.07  # how far the likeness of unrelated texts strays from zero
_SMALL_CATALOG = 10


class Likeness(NamedTuple):
    """Three measures of how like the request each item is, as cosines."""

    whole: Scores
    """Of the whole item and the whole request, without its values."""
    request_covered: Scores
    """How well the request's tokens find a match in the item."""
    item_covered: Scores
    """How well the item's tokens find a match in the request."""


class SemanticIndex:
    def __init__(self, items: Sequence[CatalogItem], encoder: Encoder, cache: Path) -> None:
        self._encoder = encoder
        encoded = encode_cached(encoder, [encoder.legible_part(_item_text(item)) for item in items], cache)
        self._wholes = np.stack([_mean_direction(tokens) for tokens in encoded])
        self._tokens = [_without_markers(tokens) for tokens in encoded]
        self._holders = Counter(token for tokens in self._tokens for token in set(tokens["id"].tolist()))

    def compare(self, text: str, bm25: Scores) -> Likeness | None:
        """Each item's likeness to `text`, or None if the model makes no sense of it and would only add noise."""
        text = without_addresses(text)
        intent = clip(without_values(text), _REQUEST_CHARS)
        shares_a_word = bm25.any()
        if self._encoder.known_share(intent) < (_KNOWN_BESIDE_BM25 if shares_a_word else _KNOWN_ALONE):
            return None
        whole = self._wholes @ _mean_direction(self._encode(intent))
        if not shares_a_word and whole.max() < self._likeness_by_chance():
            return None

        candidates = np.union1d(best(whole, _CANDIDATES_BY_MEANING), best(bm25, _CANDIDATES_BY_WORDS))
        request = _without_markers(self._encode(clip(text, _REQUEST_CHARS)))
        measured = self._coverage(request, [self._tokens[place] for place in candidates])
        coverage = np.tile(measured.min(axis=0), (len(whole), 1))  # the others count as the worst candidate
        coverage[candidates] = measured
        return Likeness(whole, request_covered=coverage[:, 0], item_covered=coverage[:, 1])

    def _likeness_by_chance(self) -> float:
        """About the most that unrelated items reach: the largest of n normal draws grows as the root of 2 ln n."""
        return _NOISE * math.sqrt(2 * math.log(max(len(self._tokens), _SMALL_CATALOG)))

    def _encode(self, text: str) -> Tokens:
        return self._encoder.encode(self._encoder.legible_part(text))

    def _coverage(self, request: Tokens, items: list[Tokens]) -> Scores:
        """A row for each item: how well it covers the request, and how well the request covers it."""
        request_directions, request_weights = _directions(request), self._rarity(request)
        rows = []
        for item in items:
            cosines = _directions(item) @ request_directions.T
            item_weights = self._rarity(item) / (_HALF_WEIGHT_AT + np.arange(len(item)))
            request_covered = cosines.max(axis=0) @ request_weights / request_weights.sum()
            item_covered = cosines.max(axis=1) @ item_weights / item_weights.sum()
            rows.append((request_covered, item_covered))
        return np.array(rows, np.float32)

    def _rarity(self, tokens: Tokens) -> Scores:
        holders = np.array([self._holders[token] for token in tokens["id"].tolist()], np.float32)
        return np.log1p((len(self._tokens) + 1) / (holders + 1))


def _item_text(item: CatalogItem) -> str:
    labels, values = parameter_texts(item)
    parts = [f"{spaced(item.name)}:", item.description]
    for label in labels:
        name, _, description = label.partition(": ")
        parts.append(f"{spaced(name)}: {description}")
    return " ".join(parts + values)[:_ITEM_CHARS]


def _without_markers(tokens: Tokens) -> Tokens:
    """The tokens between the markers of start and end, if there are any."""
    return tokens[1:-1] if len(tokens) > 2 else tokens


def _directions(tokens: Tokens) -> Scores:
    return tokens["direction"].astype(np.float32) / np.float32(UNIT)


def _mean_direction(tokens: Tokens) -> Scores:
    total = tokens["length"] @ _directions(tokens)
    direction: Scores = total / np.linalg.norm(total)
    return direction
