"""Search over originals: first whole texts by their terms, then the best passages of the best texts."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, compress, count, pairwise, repeat
from operator import contains, itemgetter
from typing import NamedTuple

from jevgc_core.search.text import terms

MAX_CANDIDATES = 300
MAX_CHUNKS = 36
MAX_ACCENTED_CHUNKS = 90  # terms have lost their accents, so the quick look can miss them
PASSAGE_CHUNKS = 3
SHORT_CHARS = 1200  # such a text is its own passage
_CHUNK = re.compile(r"(?:\s{0,400}\S){1,110}[\w./@-]{0,80}")
_ESCAPE = re.compile(r"\\{1,16}(?:u(d[89ab]\w\w)\\+u(d[c-f]\w\w)|u([0-9a-fA-F]{4})|([nrt\"']))|\x1b\[[0-9;]*[A-Za-z]")
_ESCAPES = {"n": "\n", "r": "", "t": "\t", '"': '"', "'": "'", None: ""}
_KEYWORD = re.compile(r"[^\W\d_][\w-]{2,23}")


class Passage(NamedTuple):
    score: float
    """From 0 to 2: the share of the query's weight that it holds, plus the share of its word pairs."""
    coverage: float
    ref: str
    text: str


def readable(text: str) -> str:
    """With the escapes of JSON undone, so that a word after `\\n`, or spelt `\\u00e9`, can be found."""

    def character(match: re.Match[str]) -> str:
        high, low, code, letter = match.groups()
        try:
            return bytes.fromhex(code or high + low).decode("utf-16-be") if code or high else _ESCAPES[letter]
        except ValueError:
            return match.group()

    return _ESCAPE.sub(character, text) if "\\n" in text or "\\u" in text or '\\"' in text or "\x1b" in text else text


def keywords(text: str, limit: int) -> list[str]:
    """Words that tell a text from others: the frequent and the long."""
    counts = Counter(_KEYWORD.findall(readable(text[:200_000]).lower()))
    best = sorted(counts, key=lambda word: -math.log(1 + counts[word]) * min(len(word), 10))
    return [word for word in best[: limit * 2] if terms(word)][:limit]


class Index:
    """It only grows, a text at a time. Every search names its scope, and nothing outside it sways the result."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.entries = 0
        self._postings: dict[str, list[str]] = defaultdict(list)

    def add(self, ref: str, text: str) -> None:
        found = set(terms(" ".join(set(readable(text).split()))))
        self.sizes[ref] = len(found)
        self.entries += len(found)
        for term in found:
            self._postings[term].append(ref)

    def holds(self, ref: str, term: str) -> bool:
        return ref in self._postings.get(term, ())

    def search(self, query: Sequence[str], scope: Collection[str], limit: int) -> tuple[list[str], dict[str, float]]:
        """The best refs, and the weight of each term of the query that occurs at all."""
        holders = {term: [*filter(scope.__contains__, self._postings.get(term, ()))] for term in dict.fromkeys(query)}
        weights = {term: math.log(1 + len(scope) / len(refs)) for term, refs in holders.items() if refs}
        scores: dict[str, float] = defaultdict(float)
        for term in sorted(weights, key=lambda term: -weights[term]):
            # Once rare terms have named enough candidates, a common one only ranks them.
            for ref in holders[term] if len(scores) < MAX_CANDIDATES else scores.keys() & holders[term]:
                scores[ref] += weights[term]
        ranked = heapq.nsmallest(limit, ((-score, self.sizes[ref], ref) for ref, score in scores.items()))
        return [ref for _, _, ref in ranked], weights


def passages(
    query: Sequence[str], weights: dict[str, float], texts: Iterable[tuple[str, str, str]], per_text: int = 2
) -> list[Passage]:
    """The best passages of each (ref, label, text), best first. The label counts as part of every passage."""
    total, pairs, found = sum(weights.values()) or 1.0, set(pairwise(query)), []
    for ref, label, text in texts:
        text = readable(text)
        chunks, header = _CHUNK.findall(text), _header(text)
        labelled = weights.keys() & terms(f"{label} {header}")
        analysed = {
            place: terms(chunks[place])
            for place in _likely(chunks, weights, MAX_CHUNKS if text.isascii() else MAX_ACCENTED_CHUNKS)
        }
        hits = {place: hit for place, words in analysed.items() if (hit := weights.keys() & words)}
        spread = Counter(chain.from_iterable(hits.values()))
        scored = []
        for centre in hits or [0][: bool(labelled and chunks)]:
            around = range(max(centre - 1, 0), min(centre + PASSAGE_CHUNKS - 1, len(chunks)))
            held = labelled.union(*(hits.get(place, ()) for place in around))
            # What the question is about is rare within the text too, and belongs in the middle of the passage.
            own = math.fsum(weights[term] / spread[term] for term in hits.get(centre, set()) - labelled) / total
            coverage = math.fsum(weights[term] for term in held) / total
            scored.append((coverage + own, coverage, own, around))
        best = []
        for _, coverage, own, around in heapq.nlargest(12, scored, key=itemgetter(0)):
            words = [word for place in around for word in analysed.get(place, ())]
            in_order = len(pairs.intersection(pairwise(words))) / (len(pairs) or 1)
            best.append((coverage + in_order + own, Passage(coverage + in_order, coverage, ref, ""), around))
        taken: set[int] = set()
        for _, passage, around in sorted(best, key=itemgetter(0), reverse=True)[
            : 1 if len(text) <= SHORT_CHARS else None
        ]:
            if taken.isdisjoint(around) and len(taken) <= (per_text - 1) * PASSAGE_CHUNKS:
                taken.update(around)
                around = range(around.start, min(around.stop + 2, len(chunks)))  # what is asked for tends to follow
                shown = text if len(text) <= SHORT_CHARS else _excerpt(chunks, around, header)
                found.append(passage._replace(text=shown))
    return sorted(found, key=lambda passage: -passage.score)


def _header(text: str) -> str:
    """The first line of a table, without which a row's values have no labels."""
    lines = text[:2000].split("\n", 3)[:3]
    is_table = len(lines) == 3 and any(lines[0].count(mark) == lines[2].count(mark) > 1 for mark in ",;\t|")
    return lines[0] if is_table and len(lines[0]) < 300 and "{" not in lines[0] else ""


def _likely(chunks: list[str], weights: dict[str, float], most: int) -> Iterable[int]:
    """Of a long text, the chunks that hold most of the terms' first letters, which is quick to see."""
    if len(chunks) <= most:
        return range(len(chunks))
    lowered, rough = list(map(str.lower, chunks)), [0.0] * len(chunks)
    for term, weight in weights.items():
        places = list(compress(count(), map(contains, lowered, repeat(term[: max(len(term) - 1, 4)]))))
        for place in places:
            rough[place] += weight * (1 + 1 / len(places))
    best = heapq.nlargest(most // 3, range(len(chunks)), key=rough.__getitem__)
    return sorted({near for place in best for near in (place - 1, place, place + 1) if 0 <= near < len(chunks)})


def _excerpt(chunks: list[str], around: range, header: str) -> str:
    """Widened to whole lines, where a line ends nearby."""
    start = end = ""
    if around.start:
        before = chunks[around.start - 1]
        start = (f"{header}\n" if header else "") + "…" + (before[before.rfind("\n") :] if "\n" in before else "")
    if around.stop < len(chunks):
        after = chunks[around.stop]
        end = (after[: after.find("\n")] if "\n" in after else "") + " …"
    return start + "".join(chunks[around.start : around.stop]) + end
