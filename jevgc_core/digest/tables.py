"""A table within a text, and the tables that are written a row to a line: CSV, TSV, Markdown and aligned columns."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice, pairwise, takewhile
from operator import or_
from typing import Any

from jevgc_core.digest.lines import split_lines

MIN_ROWS = 5
MAX_ROWS = 700_000  # more would take seconds to read, and are counted as lines
PREAMBLE_LINES = 10  # a header is looked for this far down
MAX_PROFILED_CHARS = 4_000_000
MAX_SLOWLY_PROFILED_CHARS = 1_500_000  # for the formats whose parsers are slow

_COLUMN_NAME = re.compile(r"[^\s\d.+-]\S*(?: +\S+){0,5}(?<![;:{])")
_RULE = re.compile(r"[ |+:│├┼┤]*[-=─]{2}[-=─┼┤│ |+:]*\r?")
_TWO_COLUMNS = re.compile(r"\S  +\S")
_INK = bytes(byte not in b" \r" for byte in range(256))


@dataclass(frozen=True)
class Table:
    """Rows as they were written, and the text around them."""

    before: str
    header: str
    rows: list[str]
    after: str
    read: Callable[[int], dict[str, Any]]
    """Gives the values of the row with this number, by column, or raises `ValueError`."""
    max_profiled_chars: int = MAX_PROFILED_CHARS
    """Past this size, reading every row takes too long."""
    read_exactly: Callable[[int], dict[str, Any]] | None = None
    """Like `read`, where the values say all that the row does, so that it may be respelt."""


def by_column(names: Sequence[str], cells: Sequence[Any]) -> dict[str, Any]:
    """Pair a row's cells with the column names, or with numbers where the names would not tell them apart."""
    row = dict(zip(names, cells, strict=False))
    if len(row) == len(cells) == len(names):
        return row
    return {f"column {number}": cell for number, cell in enumerate(cells, 1)}


def delimited_table(text: str) -> Table | None:
    """Read a header and rows whose cells are parted by commas, tabs, semicolons or bars."""
    middle = _middle_lines(text)
    for mark in "\t|│,;":
        if all(mark in line for line in middle) and (table := _delimited(split_lines(text), mark)):
            return table
    return None


def aligned_table(text: str) -> Table | None:
    """Read a header and rows whose columns are lined up with blanks."""
    if not all(map(_TWO_COLUMNS.search, _middle_lines(text))):
        return None
    lines = split_lines(text)
    for top, first in _possible_headers(lines, "  "):
        if not _are_names(lines[top].split()) or len(_columns(lines[top], lines[first : first + MIN_ROWS])) < 2:
            continue
        rows = list(takewhile(lambda line: " " in line.strip() and line[0] not in "([", islice(lines, first, None)))
        if len(rows) <= MAX_ROWS and len(columns := _columns(lines[top], rows)) > 1:
            names = [lines[top][column].strip() for column in columns]
            return _table(lines, top, first, rows, names, lambda row: [row[column].strip() for column in columns])
    return None


def _delimited(lines: list[str], mark: str) -> Table | None:
    is_drawn = mark in "|│"
    dialect: dict[str, Any] = {"delimiter": mark, "skipinitialspace": True}
    if is_drawn:
        dialect |= {"quoting": csv.QUOTE_NONE, "escapechar": "\\"}

    def cells_of(row: str) -> list[str]:
        inside = row.strip().removeprefix(mark).removesuffix(mark) if is_drawn and has_border else row
        return [cell.strip() for cell in next(csv.reader([inside], **dialect), [])]

    for top, first in _possible_headers(lines, mark):
        has_border = lines[top].lstrip().startswith(mark)
        names = cells_of(lines[top].removeprefix("\ufeff"))
        if len(names) < 2 or not _are_names(names):
            continue
        width = len(next(csv.reader([lines[top]], **dialect)))
        reader = csv.reader(islice(lines, first, first + MAX_ROWS), **dialect)
        ends = [first + reader.line_num for _ in takewhile(lambda cells: len(cells) == width, reader)]  # noqa: B023
        if len(ends) < MIN_ROWS:
            continue
        rows = lines[first : ends[-1]]
        if len(rows) > len(ends):  # some quoted cell holds a line break
            rows = ["\n".join(lines[start:end]) for start, end in pairwise([first, *ends])]
        more_rows = any(line.count(mark) >= width - 1 for line in islice(lines, ends[-1], None))
        wrapped_cells = is_drawn and any(row.endswith("+") or "+|" in row for row in rows)
        return None if more_rows or wrapped_cells else _table(lines, top, first, rows, names, cells_of)
    return None


def _table(
    lines: list[str], top: int, first: int, rows: list[str], names: list[str], cells_of: Callable[[str], list[str]]
) -> Table | None:
    """Decline a table whose header recurs, since it is then a row or there are several tables."""
    if len(rows) < MIN_ROWS or lines[top] in rows:
        return None
    if any(name and name == cell for row in rows[:MIN_ROWS] for name, cell in zip(names, cells_of(row), strict=False)):
        return None
    end = first + len(rows) + "".join(rows).count("\n")
    before, header, after = ("\n".join(part) for part in (lines[:top], lines[top:first], lines[end:]))
    return Table(before, header, rows, after, lambda number: by_column(names, cells_of(rows[number])))


def _middle_lines(text: str) -> list[str]:
    """Give two lines that any table which fills most of the text would hold. Most other texts end here."""
    start = text.rfind("\n", 0, len(text) // 2) + 1 or text.rfind("\r", 0, len(text) // 2) + 1
    return re.split("[\r\n]+", text[start : start + 4000], maxsplit=2)[:2]


def _possible_headers(lines: list[str], mark: str) -> Iterator[tuple[int, int]]:
    """Give the number of each early line that holds `mark`, and of the first row if that line is a header."""
    for top, line in enumerate(lines[: min(PREAMBLE_LINES, len(lines) - MIN_ROWS)]):
        if mark in line.strip("\r") and not _RULE.fullmatch(line):
            yield top, top + (2 if _RULE.fullmatch(lines[top + 1]) else 1)


def _are_names(cells: list[str]) -> bool:
    """Only the first column may lack a name, as an index does."""
    return all(map(_COLUMN_NAME.fullmatch, cells if cells[:1] != [""] else cells[1:]))


def _columns(header: str, rows: list[str]) -> list[slice]:
    """Find the columns between the places that are blank in every line. Each must have one name at most."""
    masks = (int.from_bytes(line.encode("ascii", "replace").translate(_INK), "little") for line in [header, *rows])
    ink = reduce(or_, masks)
    runs = re.finditer(b"\1+", ink.to_bytes(ink.bit_length() // 8 + 1, "little"))
    starts = [run.start() for run in runs if not run.start() or header[run.start() : run.end()].strip()]
    columns = [slice(start, end) for start, end in zip(starts, [*starts[1:], None], strict=False)]
    is_aligned = _TWO_COLUMNS.search(header) and not any(_TWO_COLUMNS.search(header[column]) for column in columns)
    return columns if is_aligned else []
