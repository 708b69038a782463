"""The family of running text, which is cut at its sentences and not where its lines happen to wrap."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from jevgc_core.digest.lines import LONGEST_LINE, LineOutline, parts_of, split_lines
from jevgc_core.digest.words import Focus
from jevgc_core.digest.wrapping import sentences_of_line, unwrapped

MAX_CHARS = 1_500_000
SAMPLE_CHARS = 600
MARKS_IN_PROSE = 0.05  # the share of digits and of the marks of code and data
LONGEST_SENTENCE = 300  # on average

_MARKS = b"0123456789_=(){}[]<>/\\|:\t"
_FULL_STOP = re.compile(r"[.!?؟۔।።](?:\s|\Z)|[。！？]")


class ProseOutline(LineOutline):
    """A text as its sentences."""

    def __init__(self, lines: list[str]) -> None:
        super().__init__(unwrapped(lines))
        self._cut([list(_sentences(line)) for line in self._lines])
        self.unit = "sentences"
        self._lines_in_all = len(lines)

    def context(self, place: int) -> Iterator[int]:
        return self._headings_of(bisect_right(self._starts, place) - 1)

    def summary(self, focus: Focus) -> list[str]:
        return [f"[{self._lines_in_all} lines in all]"] if self._lines_in_all > 1 else super().summary(focus)


def prose_outline(text: str, verbatim: bool) -> ProseOutline | None:
    """Take a text whose middle reads as sentences."""
    if verbatim or not 0 < len(text) <= MAX_CHARS:
        return None
    start = max(len(text) - SAMPLE_CHARS, 0) // 2
    sample = text[start : start + SAMPLE_CHARS]
    raw = sample.encode("utf-8", "replace")
    if len(raw) - len(raw.translate(None, _MARKS)) > MARKS_IN_PROSE * len(raw):
        return None
    if len(_FULL_STOP.findall(sample)) * LONGEST_SENTENCE < len(sample) or "\n    " in sample or "\n@@ " in text:
        return None
    return ProseOutline(split_lines(text))


def _sentences(line: str) -> Iterator[str]:
    for sentence in sentences_of_line(line):
        yield from parts_of(sentence) if len(sentence) > LONGEST_LINE else [sentence]
