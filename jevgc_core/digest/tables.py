"""A table within a text, and the tables that are written a row to a line: CSV, TSV, Markdown and aligned columns."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice, pairwise, takewhile
from operator import or_
from typing import Any

from jevgc_core.digest.lines import LONGEST_LINE, split_lines

MIN_ROWS = 5
MAX_ROWS = 700_000  # more would take seconds to read, and are counted as lines
HEAD_CHARS = 10_000  # which must hold the header and two rows
PREAMBLE_LINES = 10  # a header is looked for this far down
MAX_PROFILED_CHARS = 4_000_000
MAX_SLOWLY_PROFILED_CHARS = 1_500_000  # for the formats whose parsers are slow

_BARS = "|│"
_COLUMN_NAME = re.compile(r"(?:[#%]|[$(?]?[^\W\d])[^\s:={]*(?: +[^\s:={]+){0,5}(?<![;,])")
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


def line_table(text: str) -> Table | None:
    """Read a header and rows whose cells are parted by commas, tabs, semicolons or bars, or lined up with blanks."""
    head = split_lines(text[:HEAD_CHARS])
    for top, header in enumerate(head[:-2][:PREAMBLE_LINES]):
        first = top + (2 if _RULE.fullmatch(head[top + 1]) else 1)
        for mark in filter(header.__contains__, "\t|│,;"):
            is_header = mark in head[first] and are_names(_cells(header, header, mark))
            if is_header and len(_row_ends(head, top, first, mark, limit=2)) == 2:
                return _delimited(split_lines(text), top, first, mark)
        is_header = bool(_TWO_COLUMNS.search(header)) and are_names(header.split())
        if is_header and len(_columns(header, head[first : first + MIN_ROWS])) > 1:
            return _aligned(split_lines(text), top, first)
    return None


def _aligned(lines: list[str], top: int, first: int) -> Table | None:
    below = islice(lines, first, None)
    rows = list(takewhile(lambda line: " " in line.strip() and not line.startswith(("(", "[")), below))
    has_more_rows = any(map(_TWO_COLUMNS.search, islice(lines, first + len(rows), None)))
    if has_more_rows or len(rows) > MAX_ROWS or max(map(len, rows), default=0) > LONGEST_LINE:
        return None
    columns = _columns(lines[top], rows)
    if len(columns) < 2:
        return None
    names = [lines[top][column].strip() for column in columns]
    return _table(lines, top, first, rows, names, lambda row: [row[column].strip() for column in columns])


def _delimited(lines: list[str], top: int, first: int, mark: str) -> Table | None:
    ends = _row_ends(lines, top, first, mark, MAX_ROWS)
    rows = lines[first : ends[-1]]
    if len(rows) > len(ends):  # some quoted cell holds a line break
        rows = ["\n".join(lines[start:end]) for start, end in pairwise([first, *ends])]
    has_more_rows = any(line.count(mark) >= lines[top].count(mark) for line in islice(lines, ends[-1], None))
    has_wrapped_cells = mark == "|" and any(row.endswith("+") or "+|" in row for row in rows)  # as psql writes them
    if has_more_rows or has_wrapped_cells:
        return None
    names = _cells(lines[top], lines[top], mark)
    return _table(lines, top, first, rows, names, lambda row: _cells(row, lines[top], mark))


def _row_ends(lines: list[str], top: int, first: int, mark: str, limit: int) -> list[int]:
    """Give the line after each row, up to the first that has not as many cells as the header."""
    width = len(next(_reader([lines[top]], mark)))
    reader = _reader(islice(lines, first, None), mark)
    return [first + reader.line_num for _ in takewhile(lambda cells: len(cells) == width, islice(reader, limit))]


def _cells(row: str, header: str, mark: str) -> list[str]:
    if mark in _BARS and header.lstrip().startswith(mark):
        row = row.strip().removeprefix(mark).removesuffix(mark)
    return [cell.strip() for cell in next(_reader([row.removeprefix("\ufeff")], mark), [])]


def _reader(lines: Iterable[str], mark: str) -> Any:
    if mark in _BARS:
        return csv.reader(lines, delimiter=mark, quoting=csv.QUOTE_NONE, escapechar="\\")
    return csv.reader(lines, delimiter=mark, skipinitialspace=True)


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


def are_names(cells: list[str]) -> bool:
    """Tell whether these cells read as a header. One column may lack a name, as an index does."""
    names = list(filter(None, cells))
    return len(names) >= max(len(cells) - 1, 2) and all(map(_COLUMN_NAME.fullmatch, names))


def _columns(header: str, rows: list[str]) -> list[slice]:
    """Find the columns between the places that are blank in every line. Each must have one name at most."""
    masks = (int.from_bytes(line.encode("ascii", "replace").translate(_INK), "little") for line in [header, *rows])
    ink = reduce(or_, masks)
    runs = re.finditer(b"\1+", ink.to_bytes(ink.bit_length() // 8 + 1, "little"))
    starts = [run.start() for run in runs if not run.start() or header[run.start() : run.end()].strip()]
    columns = [slice(start, end) for start, end in zip(starts, [*starts[1:], None], strict=False)]
    is_aligned = _TWO_COLUMNS.search(header) and not any(_TWO_COLUMNS.search(header[column]) for column in columns)
    return columns if is_aligned else []
