"""Rank by meaning: whole texts pick candidates, which are then compared token by token."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jevgc_core.jev.sizing import clip
from jevgc_core.search.catalog import Item, parameter_texts
from jevgc_core.search.encoder import Encoder, Tokens
from jevgc_core.search.lexical import Scores, best
from jevgc_core.search.text import spaced

_CANDIDATES = 40
_REQUEST_CHARS = 600  # about what the model reads
_ITEM_CHARS = 1500
# Weights that turn each likeness into log-odds.
_WHOLE_ALONE, _WHOLE, _REQUEST_COVERED, _ITEM_COVERED = 14.0, 3.0, 8.0, 11.0
_NAME_SHARE = 0.15


class SemanticIndex:
    def __init__(self, items: Sequence[Item], encoder: Encoder, cache: Path) -> None:
        self._encoder = encoder
        encoded = encoder.encode_cached([*map(_text, items), *(spaced(item.name) for item in items)], cache)
        self._tokens, self._names = encoded[: len(items)], encoded[len(items) :]
        self._wholes = np.stack([_whole(tokens) for tokens in self._tokens])
        holders = Counter(token for tokens in self._tokens for token in set(tokens["id"].tolist()))
        counts = np.zeros(max(holders) + 2, np.float32)  # the last stands for every higher id
        counts[list(holders)] = list(holders.values())
        self._rarity = np.log1p((len(items) + 1) / (counts + 1))

    def scores(self, text: str, lexical: Scores) -> Scores:
        """`lexical` plus the evidence of meaning, as log-odds up to a constant."""
        request = self._encoder.encode(clip(text, _REQUEST_CHARS))
        likeness = self._wholes @ _whole(request)
        rough: Scores = _WHOLE_ALONE * likeness + 2 * lexical
        places = best(rough, _CANDIDATES)
        fine = _WHOLE * likeness[places] + lexical[places]
        fine += self._coverage(request, [self._tokens[place] for place in places])
        fine += _NAME_SHARE * self._coverage(request, [self._names[place] for place in places])
        scores: Scores = rough - rough[places[-1]] + fine.min()
        scores[places] = fine
        return scores

    def _coverage(self, request: Tokens, candidates: list[Tokens]) -> Scores:
        """How well each item's tokens find a match in the request, and the reverse. Rare tokens count most."""
        asked, items = _inner(request), list(map(_inner, candidates))
        starts = np.cumsum([0, *map(len, items[:-1])])
        directions = np.concatenate([item["direction"] for item in items], dtype=np.float32)
        matches = directions @ asked["direction"].astype(np.float32).T / 127**2
        asked_weights = self._rarity.take(asked["id"], mode="clip")
        item_weights = self._rarity.take(np.concatenate([item["id"] for item in items]), mode="clip")
        of_request = np.maximum.reduceat(matches, starts) @ asked_weights / asked_weights.sum()
        of_item = np.add.reduceat(matches.max(axis=1) * item_weights, starts) / np.add.reduceat(item_weights, starts)
        coverage: Scores = _REQUEST_COVERED * of_request + _ITEM_COVERED * of_item
        return coverage


def _text(item: Item) -> str:
    labels, values = parameter_texts(item)
    named = [f"{spaced(name)}: {rest}" for name, _, rest in (label.partition(": ") for label in labels)]
    return " ".join([f"{spaced(item.name)}:", item.description, *named, *values])[:_ITEM_CHARS]


def _inner(tokens: Tokens) -> Tokens:
    """Without the markers of start and end."""
    return tokens[1:-1] if len(tokens) > 2 else tokens


def _whole(tokens: Tokens) -> Scores:
    mean = tokens["length"] @ tokens["direction"].astype(np.float32)
    unit: Scores = mean / np.linalg.norm(mean)
    return unit
