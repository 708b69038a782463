"""The family of code, logs, diffs and search hits, and of any text that no other family takes."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain

from jevgc_core.digest.headings import Headings, rest_of_row, rest_of_sentence
from jevgc_core.digest.outline import Outline, with_gaps
from jevgc_core.digest.words import Finder, Focus

LONGEST_LINE = 2000  # in characters; a longer one is cut into parts
LONGEST_PART = 400
MAX_COUNTED_CHARS = 3_000_000
MAX_RARE_WORDS = 50

_WORD = re.compile(r"\b[^\W\d_]{4,}\b")
_BARE_RETURN = re.compile(r"\r(?!\r?\n)")
_BEST_CUTS = ("</tr>", "},", ". ", "。", "\\n", "],", "; ", ">", " ", ",")


def split_lines(text: str) -> list[str]:
    """Cut a text at each line feed, and at each carriage return that stands alone."""
    lines = (_BARE_RETURN.sub("\n", text) if "\r" in text else text).split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


class LineOutline(Outline):
    """A text as its own lines."""

    unit = "lines"

    def __init__(self, lines: list[str], longest: int = LONGEST_LINE) -> None:
        self.pieces = self._lines = self._clipped = lines
        self._starts: Sequence[int] = range(len(lines) + 1)
        self._contexts: dict[int, tuple[int, ...]] = {}
        self.continuing: set[int] = set()
        """The places of the pieces that begin within a line."""
        if max(map(len, lines), default=0) > longest:
            self._cut([parts_of(line) if len(line) > longest else (line,) for line in lines])
            self.unit = "passages"

    @property
    def ends_with_outcome(self) -> bool:
        return self.unit == "lines"

    def render(self, chosen: Sequence[int]) -> str:
        shown = set(chosen)
        edges = [place for place in chosen if place - 1 not in shown or place + 1 not in shown]
        if len(shown) < len(self.pieces):
            for place in set(edges).difference(self._contexts):
                self._contexts[place] = tuple(self.context(place))
            shown.update(*map(self._contexts.__getitem__, edges))
        return with_gaps(self.pieces, shown, self.continuing)

    def context(self, place: int) -> Iterator[int]:
        """Give the places of the pieces that must be shown with this one."""
        line = bisect_right(self._starts, place) - 1
        if len(self._lines) == 1:
            return
        for other in (*rest_of_sentence(self._clipped, line), *rest_of_row(self._clipped, line)):
            yield self._starts[other]
        yield from self._headings_of(line)

    def summary(self, focus: Focus) -> list[str]:
        if len(self._lines) == 1:
            return [f"[1 line of {len(self._lines[0])} characters in all]"]
        return [f"[{len(self._lines)} lines in all]"]

    def unusual(self) -> Iterable[int]:
        """In a text that repeats itself, as a log does, these are the lines with a word that no other has."""
        if sum(map(len, self.pieces)) > MAX_COUNTED_CHARS:
            return ()
        counts = Counter(chain.from_iterable(map(_WORD.findall, self.pieces)))
        rare = [word for word, times in counts.items() if times == 1]
        if not rare or len(rare) > min(len(self.pieces) / 10, MAX_RARE_WORDS):
            return ()
        return chain.from_iterable(map(Finder(self.pieces).with_phrase, rare))

    def finer(self, wanted: Sequence[int]) -> Outline:
        has_long_lines = any(len(self.pieces[place]) > LONGEST_PART for place in wanted)
        return LineOutline(self._lines, LONGEST_PART) if has_long_lines else self

    def _headings_of(self, line: int) -> Iterator[int]:
        for heading in self._headings.above(line) if line else ():
            introduces = self._clipped[heading].rstrip().endswith(":")
            yield self._starts[heading + 1] - 1 if introduces else self._starts[heading]

    @cached_property
    def _headings(self) -> Headings:
        return Headings(self._clipped)

    def _cut(self, parts: Sequence[Sequence[str]]) -> None:
        """Make these the pieces: for each line, its parts. The two ends of a long line are enough to find headings."""
        self.pieces = list(chain.from_iterable(parts))
        self._clipped = [line[0] + line[-1] if len(line) > 2 else "".join(line) for line in parts]
        self._starts = [0, *accumulate(map(len, parts))]
        self.continuing = set(range(len(self.pieces))).difference(self._starts)


def parts_of(line: str) -> list[str]:
    """Cut a long line where it hurts least: after a sentence, a record, a tag or a word."""
    parts = []
    start = 0
    while len(line) - start > LONGEST_PART:
        end = start + LONGEST_PART
        for mark in _BEST_CUTS:
            if (found := line.rfind(mark, start, end)) > start:
                end = found + len(mark)
                break
        parts.append(line[start:end])
        start = end
    return [*parts, line[start:]]


def line_outline(text: str, verbatim: bool) -> LineOutline:
    """Take any text as lines."""
    return LineOutline(split_lines(text))
