"""The order in which a digest takes its pieces: the most that is new and relevant per token comes first."""

import heapq
from collections.abc import Sequence
from itertools import accumulate

from jevgc_core.excerpts import weights
from jevgc_core.excerpts.outline import NO_PARENT, Focus, Part

_CERTAIN = 1e4


class Ranking:
    """All parts' pieces are numbered in one run. `chosen` gives the running cost of each that is taken, in order."""

    def __init__(self, parts: Sequence[Part], focus: Focus, known: set[str], room: float) -> None:
        self.starts = [0, *accumulate(len(part.outline.costs) for part in parts)]
        self.owners = [number for number, part in enumerate(parts) for _ in part.outline.costs]
        self.chosen: dict[int, float] = {}
        self.spent = 0.0
        self._parts, self._room, self._seen, self._used = parts, room, set(known), focus.used
        self._bases: list[float] = []
        self._rates: list[float] = []
        self._values: list[str] = []
        for outline, weight, _, _, lead in parts:
            scores = outline.relevance(focus)
            bases = [worth + weights.FOCUS * score for worth, score in zip(outline.worths, scores, strict=True)]
            rates = [weight * rate for rate in outline.rates]
            if outline.long_list:  # a record that the task names is worth showing wherever it stands
                rates = [rate * (1 + weights.NAMED_ROW * score**2) for rate, score in zip(rates, scores, strict=True)]
            for place, depth in enumerate(accumulate(outline.costs) if lead and not outline.data else ()):
                rates[place] /= 1 + depth / weights.HALF_AT_TOKENS
                if depth <= room * weights.PAGE_START:
                    bases[place] += _CERTAIN
            self._bases += bases
            self._rates += rates
            self._values += outline.values

    def take(self, piece: int) -> None:
        """Take a piece with all that labels it, if there is room."""
        needed, cost = [], 0.0
        while piece != NO_PARENT and piece not in self.chosen:
            part, start = self._parts[self.owners[piece]], self.starts[self.owners[piece]]
            needed.append((piece, part.outline.costs[piece - start]))
            cost += needed[-1][1]
            parent = part.outline.parents[piece - start]
            piece = start + parent if parent != NO_PARENT else self.starts[part.under] if part.under >= 0 else NO_PARENT
        if self.spent + cost <= self._room:
            for piece, cost in reversed(needed):
                self.chosen[piece] = self.spent = self.spent + cost
                self._seen.update(self._values[piece].split())

    def introduce(self, number: int) -> None:
        """Take a part's best piece, whatever its price: a call is told with how it ended."""
        pieces = range(self.starts[number], self.starts[number + 1])
        if pieces and self.chosen.keys().isdisjoint(pieces):
            self.take(max(pieces, key=self._worth))

    def fill(self, price: float, least: float) -> None:
        """Take pieces until the room is used or, past `least` tokens, until a token buys less than `price`."""
        worths = list(map(self._worth, range(len(self._bases))))
        waiting = sorted(range(len(worths) - 1, -1, -1), key=worths.__getitem__)
        demoted: list[tuple[float, int]] = []  # their values have been shown since they were ranked
        while (waiting or demoted) and self.spent < self._room * 0.97:
            if demoted and (not waiting or -demoted[0][0] > worths[waiting[-1]]):
                piece = heapq.heappop(demoted)[1]
            else:
                piece = waiting.pop()
            if worths[piece] < price and self.spent >= least:
                return
            if (worth := self._worth(piece)) < worths[piece]:
                worths[piece] = worth
                heapq.heappush(demoted, (-worth, piece))
            else:
                self.take(piece)

    def _worth(self, piece: int) -> float:
        gain = self._bases[piece]
        if values := self._values[piece].split():
            rarity = self._parts[self.owners[piece]].outline.rarity
            for value in dict.fromkeys(values):
                if value not in self._seen:
                    gain += weights.USED_VALUE if value in self._used else rarity[value]
        return gain * self._rates[piece]
