"""The lines that say what another line belongs to: its file, hunk, test, section, table or enclosing block."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count, repeat
from operator import add

from jevgc_core.digest.words import places_between
from jevgc_core.digest.wrapping import runs_on

LONGEST_PARAGRAPH = 12  # in lines
MAX_CELLS = 50

_NUMBER = r" *\d+(?:[→\t:-]| \|)"
_HIT = r"\d+[:-]"
_RULE = r"[ |+:]*[-=─]{3}[-=─┼ |+:]*\n"


# Any of these may stand inside any other, so the nearest of each kind is shown.
_BANNERS = (
    r"commit [0-9a-f]{7}",
    r"={2,}>? ?[^=\s]",
    r"_{3,} [^_\s]|(?:FAIL|ERROR): .*\n-{3}|FAIL |PASS ",
    r"-{3,} ?[^-\s|+:](?!.*\n\+\+\+ )",
)
# Each of these ends at the next of its own kind, or of a kind before it.
_SECTIONS = (r"diff -|--- .*\n\+\+\+ |(?:\*\*\* \w+ )?File: ", r"# .*\n\n", r"## ", r"#{3,6} ", r"@@")
_ANY_HEADING = re.compile(rf"\n(?={'|'.join([*_BANNERS, *_SECTIONS])})")
# These end at a blank line too: a file above its search hits, and a table's header above its rule.
_TITLE = rf"(?!{_HIT}|--\n).+\n(?:{_HIT}|{_RULE})"
_NAME_OR_LABEL = re.compile(r"\S*[./\\]\w\S*\s*|[^\s#].*:\s*|[A-Z][A-Z\d %/_()-]+\s*")

# What is captured is one longer than the indent, two for a list item, and empty where the line opens no block.
_DEPTH = r"([ \t]{0,250}(?:[-*•] |\d(?=\d*[.)] ).|[^\s)\]>])|)"
_LISTING_DEPTH = re.compile(rf"\n(?:{_NUMBER})?{_DEPTH}")
_DIFF_DEPTH = re.compile(rf"\n[-+ ]?{_DEPTH}")
_MARGIN = re.compile(rf"(?:{_NUMBER})?[-+]?\s*(?:(?:#|//+|\*|>) )?")


class Headings:
    """Finds the lines without which a line would be misread."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._text = "\n".join(["", *lines, ""]).replace("\r", "")
        has_headings = _ANY_HEADING.search(self._text)
        self._banners = [self._lines_that_start(kind) if has_headings else [] for kind in _BANNERS]
        self._sections = [self._lines_that_start(kind) if has_headings else [] for kind in _SECTIONS]
        self._titles = self._lines_that_start(_TITLE)
        self._is_written = bytes(map(bool, map(str.strip, lines)))
        self._depth = _DIFF_DEPTH if self._sections[-1] else _LISTING_DEPTH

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
        first = max(self._is_written.rfind(0, 0, line), section) + 1
        title = _last(self._titles, line)
        if title >= first:
            yield title
        elif first < line and self._is_title(self._lines[first], self._lines[first + 1], self._lines[line]):
            yield first

    @staticmethod
    def _is_title(first: str, second: str, line: str) -> bool:
        if re.match(_NUMBER, first) and len(first.split()) > 1:
            return False
        if any(0 < first.count(mark) == second.count(mark) <= line.count(mark) for mark in ",;\t|"):
            return True
        return len(first) < 200 and not first.startswith("<") and bool(_NAME_OR_LABEL.fullmatch(first))

    def _enclosing(self, line: int, start: int) -> Iterator[int]:
        ahead = "\n".join(["", *self._lines[line : line + 3]])
        depth = len(next(filter(None, self._depth.findall(ahead)), ""))
        while depth > 1:
            line = max(map(self._depths.rfind, range(1, depth), repeat(start), repeat(line)))
            if line < 0:
                return
            yield line
            if self._lines[line].endswith("{") and _words(self._lines[line]) == "{":
                # The name of the block is on the line before, or a record's first field is on the next.
                yield from (line - 1, line + 1)
            depth = self._depths[line]

    @cached_property
    def _depths(self) -> bytes:
        return bytes(map(len, self._depth.findall(self._text)))

    def _lines_that_start(self, start: str) -> list[int]:
        """Each match takes one line break out of the count, which its own number puts back."""
        return list(map(add, places_between(re.split(rf"\n(?={start})", self._text), "\n"), count()))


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


def rest_of_row(lines: Sequence[str], line: int) -> range:
    """Give the lines of an HTML row that has a cell on each, or else only this line."""

    def is_cell(at: int) -> bool:
        return 0 <= at < len(lines) and abs(at - line) < MAX_CELLS and _words(lines[at]).startswith("<td")

    first = last = line
    while is_cell(first) and is_cell(first - 1):
        first -= 1
    while is_cell(last) and is_cell(last + 1):
        last += 1
    return range(first, last + 1)


def _words(line: str) -> str:
    return _MARGIN.sub("", line, count=1)


def _last(lines: list[int], line: int) -> int:
    """Give the last of these ascending numbers that is not past `line`, or -1."""
    place = bisect_right(lines, line)
    return lines[place - 1] if place else -1
