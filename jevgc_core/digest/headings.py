"""The lines that say what another line belongs to: its file, hunk, test, section, table or enclosing block."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import repeat

from jevgc_core.digest.words import places_of
from jevgc_core.digest.wrapping import runs_on

LONGEST_PARAGRAPH = 12  # in lines

_NUMBER = r" *\d+(?:[→\t:-]| \|)"
_HIT = r"\d+[:-]"
_RULE = r"[ |+:]*[-=─]{3}[-=─┼ |+:]*\r?\n"


def _lines_that_start(*starts: str) -> list[re.Pattern[str]]:
    return [re.compile(rf"\n(?={start})") for start in starts]


# Any of these may stand inside any other, so the nearest of each kind is shown.
_BANNERS = _lines_that_start(
    r"commit [0-9a-f]{7}",
    r"={2,}>? ?[^=\s]",
    r"_{3,} [^_\s]|(?:FAIL|ERROR): .*\n-{3}|FAIL |PASS ",
    r"-{3,} ?[^-\s|+:](?!.*\n\+\+\+ )",
)
# Each of these ends at the next of its own kind, or of a kind before it.
_SECTIONS = _lines_that_start(
    r"diff -|--- .*\n\+\+\+ |(?:\*\*\* \w+ )?File: ",
    r"# .*\n\r?\n",
    r"## ",
    r"#{3,6} ",
    r"@@",
)
# These end at a blank line too: a file above its search hits, and a table's header above its rule.
_TITLES = re.compile(rf"\n(?=(?!{_HIT}|--\r?\n).+\n(?:{_HIT}|{_RULE}))")
_BLANK = re.compile(r"\n(?=\r?\n)")
_NAME_OR_LABEL = re.compile(r"\S*[./\\]\w\S*\s*|[^\s#].*:\s*|[A-Z][A-Z\d %/_()-]+\s*")

# What is captured is one longer than the indent, two for a list item, and empty where the line opens no block.
_DEPTH = r"([ \t]{0,250}(?:[-*•] |\d(?=\d*[.)] ).|[^\s)\]])|)"
_LISTING_DEPTH = re.compile(rf"\n(?:{_NUMBER})?{_DEPTH}")
_DIFF_DEPTH = re.compile(rf"\n[-+ ]?{_DEPTH}")
_MARGIN = re.compile(rf"(?:{_NUMBER})?[-+]?\s*(?:(?:#|//+|\*|>) )?")


class Headings:
    """Finds the lines without which a line would be misread."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        text = "\n".join(["", *lines, ""])
        self._banners = [_matching_lines(pattern, text) for pattern in _BANNERS]
        self._sections = [_matching_lines(pattern, text) for pattern in _SECTIONS]
        self._titles = _matching_lines(_TITLES, text)
        self._blanks = _matching_lines(_BLANK, text)
        depth = _DIFF_DEPTH if self._sections[-1] else _LISTING_DEPTH
        self._depths = bytes(map(len, depth.findall(text)))

    def above(self, line: int) -> list[int]:
        """Give the numbers of a line's headings, counted from 0."""
        found = [_last(banners, line) for banners in self._banners]
        section = -1
        for kind in self._sections:
            start = _last(kind, line)
            if start > section:
                section = self._file_of_diff(start)
                found.append(section)
                if self._lines[section].startswith("--- "):
                    found.append(section + 1)
        found += self._title(line, section)
        found += self._enclosing(line, section + 1)
        return [heading for heading in found if heading >= 0]

    def _file_of_diff(self, start: int) -> int:
        """Git names a file in three lines, of which the first is enough."""
        if self._lines[start].startswith("--- "):
            earlier = _last(self._sections[0], start - 1)
            if (
                earlier >= 0
                and self._lines[earlier].startswith("diff -")
                and _last(self._sections[-1], start) < earlier
            ):
                return earlier
        return start

    def _title(self, line: int, section: int) -> Iterator[int]:
        first = max(_last(self._blanks, line), section) + 1
        title = _last(self._titles, line)
        if title >= first:
            yield title
        elif first < line and self._is_title(self._lines[first], self._lines[first + 1], self._lines[line]):
            yield first

    @staticmethod
    def _is_title(first: str, second: str, line: str) -> bool:
        if re.match(_NUMBER, first) and not re.match(_HIT, second):
            return False
        if any(0 < first.count(mark) == second.count(mark) <= line.count(mark) for mark in ",;\t|"):
            return True
        return len(first) < 200 and not first.startswith("<") and bool(_NAME_OR_LABEL.fullmatch(first))

    def _enclosing(self, line: int, start: int) -> Iterator[int]:
        depth = next(filter(None, self._depths[line : line + LONGEST_PARAGRAPH]), 0)
        while depth > 1:
            line = max(map(self._depths.rfind, range(1, depth), repeat(start), repeat(line)))
            if line < 0:
                return
            yield line
            if self._lines[line].endswith("{") and _words(self._lines[line]) == "{":
                # The name of the block is on the line before, or a record's first field is on the next.
                yield from (line - 1, line + 1)
            depth = self._depths[line]


def rest_of_sentence(lines: Sequence[str], line: int) -> range:
    """Give the lines of the wrapped sentences that a line is part of, or else only that line."""

    def is_wrapped(at: int) -> bool:
        words = _words(lines[at])
        return words.count(" ") > 1 and runs_on(words, _words(lines[at + 1]))

    first = last = line
    while last < min(line + LONGEST_PARAGRAPH, len(lines) - 1) and is_wrapped(last):
        last += 1
    if not lines[last].rstrip("\"' \r)*/").endswith((".", "!", "?", "。")):
        return range(line, line + 1)  # the lines of a log do not end in a full stop
    while first > max(line - LONGEST_PARAGRAPH, 0) and is_wrapped(first - 1):
        first -= 1
    return range(first, last + 1)


def _words(line: str) -> str:
    return _MARGIN.sub("", line, count=1)


def _matching_lines(pattern: re.Pattern[str], text: str) -> list[int]:
    """Each match takes one line break out of the count, which its own number puts back."""
    return list(map(int.__add__, places_of(pattern, text, "\n"), range(len(text))))


def _last(lines: list[int], line: int) -> int:
    """Give the last of these ascending numbers that is not past `line`, or -1."""
    place = bisect_right(lines, line)
    return lines[place - 1] if place else -1
