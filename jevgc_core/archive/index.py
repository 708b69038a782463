"""Search over originals: first whole texts by their terms, then the best passages of the best texts."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from jevgc_core.digest import Outline, outline_of
from jevgc_core.digest.words import Finder, readable
from jevgc_core.terms import distinct_terms, terms

MAX_CANDIDATES = 300
MAX_HITS = 200  # of one term in one text
LOCATING_TERMS = 10  # the rarest of a query, by which its passages are found before all its terms score them
NEAR_BEST = 0.5  # a passage with less than this share of the best score is dropped
QUOTED = 1.7  # the score of a passage that the query quotes, which only a text with all its rarest terms can match
SHORT_CHARS = 1200  # such a text is its own passage
BEFORE_CHARS, AFTER_CHARS = 250, 450  # what is asked for tends to follow the words that ask for it
KEYWORD_CHARS = 200_000

_KEYWORD = re.compile(r"[^\W\d_][\w-]{2,23}")
_ESCAPED_BLANK = re.compile(r"\\[nrt]")


class Passage(NamedTuple):
    """Whole pieces of an original, under their headings."""

    score: float
    """From 0 to 2: the coverage, plus the share of the query's word pairs that it holds."""
    coverage: float
    """The share of the query's weight that it holds."""
    ref: str
    text: str


def keywords(text: str, limit: int) -> list[str]:
    """Give the words that tell a text from others: the frequent and the long."""
    counts = Counter(_KEYWORD.findall(_plain(text[:KEYWORD_CHARS]).lower()))
    best = sorted(counts, key=lambda word: -math.log(1 + counts[word]) * min(len(word), 10))
    return list(islice(filter(terms, best), limit))


class Index:
    """Which texts hold which terms. Every search names its scope, and nothing outside it sways the result."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        """The number of distinct terms in each text, by its ref."""
        self.entries = 0
        self._postings: dict[str, list[str]] = defaultdict(list)

    def add(self, ref: str, text: str) -> None:
        """Index a text that is not indexed yet."""
        found = distinct_terms(_plain(text))
        self.sizes[ref] = len(found)
        self.entries += len(found)
        for term in found:
            self._postings[term].append(ref)

    def holds(self, ref: str, term: str) -> bool:
        """Tell whether a text holds a term."""
        return ref in self._postings.get(term, ())

    def search(self, query: Sequence[str], scope: Collection[str], limit: int) -> tuple[list[str], dict[str, float]]:
        """Give the best refs, and the weight of each term of the query that occurs at all."""
        holders = {term: [ref for ref in self._postings.get(term, ()) if ref in scope] for term in dict.fromkeys(query)}
        weights = {term: math.log(1 + len(scope) / len(refs)) for term, refs in holders.items() if refs}
        scores: dict[str, float] = defaultdict(float)
        for term in sorted(weights, key=lambda term: -weights[term]):
            # Once rare terms have named enough candidates, a common one only ranks them.
            for ref in holders[term] if len(scores) < MAX_CANDIDATES else scores.keys() & holders[term]:
                scores[ref] += weights[term]
        return heapq.nsmallest(limit, scores, key=lambda ref: (-scores[ref], self.sizes[ref], ref)), weights


def passages(
    query: Sequence[str], weights: dict[str, float], texts: Iterable[tuple[str, str, str]], per_text: int = 2
) -> list[Passage]:
    """Give the best passages of each (ref, label, text), best first.

    The likeliest texts should come first. The label counts as part of every passage.
    """
    rarest = {term: weights[term] for term in heapq.nlargest(LOCATING_TERMS, weights, key=weights.__getitem__)}
    found: list[Passage] = []
    for ref, label, text in texts:
        if len(text) <= SHORT_CHARS:
            found.append(_scored(query, weights, ref, label, text))
            continue
        if any(passage.score >= QUOTED for passage in found) and not _holds_all(text, rarest):
            continue
        outline, windows = _located(text, rarest, per_text + 1)
        # A table's rows are read as they were written, with their keys, and its header counts for each.
        header = outline.pieces[outline.rows.start - 1] if outline.rows.start else ""
        raw = {window: "\n".join(outline.pieces[window.start : window.stop]) for window in windows}
        scored = {window: _scored(query, weights, ref, f"{label} {header}", raw[window]) for window in windows}
        best = max((passage.score for passage in [*found, *scored.values()]), default=0)
        for window in sorted(windows, key=lambda window: -scored[window].score)[:per_text]:
            if scored[window].score >= best * NEAR_BEST:
                found.append(scored[window]._replace(text=outline.render(window)))
    found.sort(key=lambda passage: -passage.score)
    return [passage for passage in found if passage.coverage and passage.score >= found[0].score * NEAR_BEST]


def _holds_all(text: str, wanted: Iterable[str]) -> bool:
    finder = Finder([text])
    return all(list(finder.with_term(term)) for term in wanted)


def _located(text: str, weights: dict[str, float], limit: int) -> tuple[Outline, list[range]]:
    outline = outline_of(text)
    windows = _windows(outline, weights, limit)
    if any(len(outline.pieces[place]) > SHORT_CHARS for window in windows for place in window):
        outline = outline.finer([place for window in windows for place in window])
        windows = _windows(outline, weights, limit)
    return outline, windows


def _windows(outline: Outline, weights: dict[str, float], limit: int) -> list[range]:
    """Give runs of pieces around those with most of what is rare in the text."""
    finder = Finder(outline.pieces)
    rarities: dict[int, float] = defaultdict(float)
    for term, weight in weights.items():
        places = list(islice(finder.with_term(term), MAX_HITS))
        for place in places:
            rarities[place] += weight / math.sqrt(len(places))

    def with_neighbours(place: int) -> float:
        return rarities[place] + (rarities.get(place - 1, 0) + rarities.get(place + 1, 0)) / 2

    windows: list[range] = []
    for centre in heapq.nlargest(10 * limit, rarities, key=with_neighbours) or range(len(outline.pieces))[:1]:
        if len(windows) < limit and not any(centre in window for window in windows):
            before = outline.within(range(centre - 1, -1, -1), BEFORE_CHARS)
            after = outline.within(range(centre + 1, len(outline.pieces)), AFTER_CHARS)
            windows.append(range(centre - len(before), centre + 1 + len(after)))
    return windows


def _scored(query: Sequence[str], weights: dict[str, float], ref: str, label: str, text: str) -> Passage:
    words = terms(_plain(text))
    held = weights.keys() & {*words, *terms(label)}
    coverage = math.fsum(weights[term] for term in held) / (math.fsum(weights.values()) or 1)
    pairs = set(pairwise(query))
    in_order = len(pairs.intersection(pairwise(words))) / (len(pairs) or 1)
    return Passage(coverage + in_order, coverage, ref, text)


def _plain(text: str) -> str:
    """Undo the escapes of JSON, so that a word after `\\n` can be found."""
    return _ESCAPED_BLANK.sub(" ", readable(text))
