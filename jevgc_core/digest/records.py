"""The family of tables, in any spelling. A row is shown whole, under its header, and with the count of all rows."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from jevgc_core.digest.arrays import array_table
from jevgc_core.digest.dense import are_alike, cells_of, columns_of
from jevgc_core.digest.fields import FieldOutline, field_outline
from jevgc_core.digest.lines import LONGEST_PART, LineOutline, split_lines
from jevgc_core.digest.markup import html_table, yaml_table
from jevgc_core.digest.outline import GAP, Outline, with_gaps
from jevgc_core.digest.parsing import Plain
from jevgc_core.digest.profile import Profile
from jevgc_core.digest.tables import Table, line_table
from jevgc_core.digest.words import Focus

READERS = (array_table, html_table, yaml_table, line_table)
MIN_PROFILED_ROWS = 20
MAX_OPENED_CHARS = 100_000  # of rows that are too long to be shown whole


class RecordOutline(Outline):
    """A table as its rows, between the lines of the text around it."""

    unit = "rows"

    def __init__(self, text: str, table: Table, verbatim: bool) -> None:
        self._text, self._table, self._verbatim = text, table, verbatim
        self._read_exactly = None if verbatim else table.read_exactly
        self._before, self._after = LineOutline(split_lines(table.before)), LineOutline(split_lines(table.after))
        above = [*self._before.pieces, table.header] if table.header else self._before.pieces
        self.pieces = [*above, *table.rows, *self._after.pieces]
        self.rows = range(len(above), len(above) + len(table.rows))

    def render(self, chosen: Sequence[int]) -> str:
        numbers = [place - self.rows.start for place in chosen if place in self.rows]
        columns, rows = self._spelt(numbers)
        parts = [
            self._before.render([place for place in chosen if place < len(self._before.pieces)]),
            f"[{len(numbers)} of {len(self.rows)} rows]",
            self._table.header,
            columns,
            with_gaps(rows, numbers),
            self._after.render([place - self.rows.stop for place in chosen if place >= self.rows.stop]),
        ]
        if parts[-1] == GAP and parts[-2].endswith(f"\n{GAP}"):
            parts.pop()
        return "\n".join(filter(None, parts))

    def summary(self, focus: Focus) -> list[str]:
        return [f"[{len(self.rows)} rows in all]", *(self._profile.lines(focus) if self._profile else ())]

    def unusual(self) -> Iterable[int]:
        return [self.rows[number] for number in self._profile.unusual_rows()] if self._profile else ()

    def finer(self, wanted: Sequence[int]) -> Outline:
        with suppress(ValueError, RecursionError):
            if self._read_exactly and (opened := self.within(filter(self.rows.__contains__, wanted), MAX_OPENED_CHARS)):
                return FieldOutline(self._opened(sorted(opened), self._read_exactly))
            if fields := field_outline(self._text, self._verbatim):
                return fields
        return LineOutline(split_lines(self._text), LONGEST_PART)

    def _opened(self, places: list[int], read: Callable[[int], Any]) -> Iterator[tuple[str, Any]]:
        yield "", Plain(self._table.before + self._table.header)
        for number in (place - self.rows.start for place in places):
            yield f"row {number + 1} of {len(self.rows)}: ", read(number)
        yield "", Plain(self._table.after)

    def _spelt(self, numbers: list[int]) -> tuple[str, list[str]]:
        """Give a line of column names and the rows, of which the chosen are respelt if that loses nothing."""
        with suppress(ValueError, RecursionError):
            values = list(map(self._read_exactly, numbers)) if self._read_exactly else []
            cells = list(map(cells_of, values)) if are_alike(values) else []
            if names := columns_of(cells):
                rows = self._table.rows.copy()
                for number, row in zip(numbers, cells, strict=True):
                    rows[number] = "|".join([row.get(name, "") for name in names])
                return "|".join(names), rows
        return "", self._table.rows

    @cached_property
    def _profile(self) -> Profile | None:
        if len(self.rows) >= MIN_PROFILED_ROWS and len(self._text) <= self._table.max_profiled_chars:
            with suppress(csv.Error, ValueError, RecursionError):  # a profile of only some rows would mislead
                return Profile(list(map(self._table.read, range(len(self.rows)))))
        return None


def record_outline(text: str, verbatim: bool) -> RecordOutline | None:
    """Take a text of which one table is the larger part."""
    for read in READERS:
        with suppress(csv.Error, ValueError):
            table = read(text)
            if table and len(table.before) + len(table.after) < len(text) / 2:
                return RecordOutline(text, table, verbatim)
    return None
