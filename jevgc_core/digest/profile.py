"""What can be said exactly about all the rows of a table: counts of common values, and ranges and sums of numbers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal, localcontext
from itertools import chain, compress, filterfalse, islice, repeat
from typing import Any

from jevgc_core.digest.dense import spell, spell_key
from jevgc_core.digest.words import Focus
from jevgc_core.terms import terms

MAX_COLUMNS = 40
FEW_VALUES = 12
LONGEST_VALUE = 60
RARE_ROWS = 3  # a value that so few rows have makes them unusual
MAX_GROUPS = 3
DIGITS = 300  # enough to add any numbers that match the pattern below without rounding

_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,39})(?:\.[0-9]{1,40})?(?:[eE][-+]?[0-9]{1,2})?")
_NO_NUMBER = {None, "", "null", "NULL", "None", "NaN", "nan", "N/A", "n/a", "NA", "-"}
_NAMES_AN_ID = re.compile(r"(?:\b|_)(?:id|ID)$|[a-z]I[dD]$")
_ABSENT = object()


class Column:
    """One value for each row, of which none is a list or an object."""

    def __init__(self, name: str, values: list[Any]) -> None:
        self.name, self.values = name, values
        self.counts = Counter(values)
        self.counts.pop(_ABSENT, None)
        written = list(map(str, filterfalse(_NO_NUMBER.__contains__, self.counts)))
        is_numeric = all(map(_NUMBER.fullmatch, written))
        self.numbers = dict(zip(written, map(Decimal, written), strict=True)) if is_numeric else {}
        self.is_summed = bool(self.numbers) and not _NAMES_AN_ID.search(name)
        self.has_few_values = len(self.counts) <= min(FEW_VALUES, len(values) / 2) and all(
            len(str(value)) <= LONGEST_VALUE and "\n" not in str(value) for value in self.counts
        )

    def describe(self) -> str:
        """Say what a column of numbers, or of few values, holds."""
        facts = []
        if self.has_few_values:
            facts.append(", ".join(f"{self.show(value)} ({rows})" for value, rows in self.counts.most_common()))
        else:
            least, most = (
                min(self.numbers, key=self.numbers.__getitem__),
                max(self.numbers, key=self.numbers.__getitem__),
            )
            facts.append(f"{least} to {most}")
        if self.is_summed:
            facts.append(self._sum())
        filled = sum(map(self.counts.__getitem__, self.numbers or self.counts))
        if filled < len(self.values):
            facts.append(f"given in {filled} rows")
        return f"{self.name}: {'; '.join(facts)}"

    def _sum(self) -> str:
        total, last = self.total(self.values), self.numbers.get(self.values[-1])
        if last and 2 * last == Decimal(total):  # a sheet often ends in a row of totals
            return f"sum {last} without the last row, which equals it"
        return f"sum {total}"

    def show(self, value: Any) -> str:
        """Write one of the column's values."""
        return str(value) if value in self.numbers else spell(value)

    def total(self, values: Sequence[Any]) -> str:
        """Add up the numbers among these values of the column."""
        with localcontext() as context:
            context.prec = DIGITS
            return f"{sum(filter(None, map(self.numbers.get, values)), Decimal()):f}"


class Profile:
    """The columns of a table, over all its rows."""

    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self._columns = list(islice(_columns(rows, ""), MAX_COLUMNS))

    def lines(self, focus: Focus) -> list[str]:
        """Describe the groups of rows that the focus names, and then each column."""
        groups = [
            (min(focus.weights.get(term, 0) for term in words), column, value)
            for column in self._columns
            if column.has_few_values and len(column.counts) > 1 and not column.numbers
            for value in column.counts
            if isinstance(value, str) and (words := terms(value))
        ]
        groups.sort(key=lambda group: -group[0])
        named = [self._group(column, value) for weight, column, value in groups[:MAX_GROUPS] if weight]
        described = [column for column in self._columns if column.has_few_values or column.numbers]
        others = [f"{column.name} ({len(column.counts)})" for column in self._columns if column not in described]
        distinct = f"distinct values in other columns: {', '.join(others)}" if others else ""
        return list(filter(None, [*named, *map(Column.describe, described), distinct]))

    def unusual_rows(self) -> Iterator[int]:
        """Give the numbers of the rows that have a value which hardly any other has."""
        for column in self._columns:
            if column.has_few_values and len(column.values) > 10 * FEW_VALUES:
                rare = {value for value, rows in column.counts.items() if rows <= RARE_ROWS}
                yield from compress(range(len(column.values)), map(rare.__contains__, column.values)) if rare else ()

    def _group(self, column: Column, value: str) -> str:
        inside = [other == value for other in column.values]
        sums = [
            f"sum of {other.name} {other.total(list(compress(other.values, inside)))}"
            for other in self._columns
            if other.is_summed
        ]
        head = f"the {column.counts[value]} rows whose {column.name} is {column.show(value)}"
        return f"{head}: {', '.join(sums)}" if sums else ""


def _columns(rows: list[dict[str, Any]], prefix: str) -> Iterator[Column]:
    for key in islice(dict.fromkeys(chain.from_iterable(rows)), MAX_COLUMNS):
        values = list(map(dict.get, rows, repeat(key), repeat(_ABSENT)))
        kinds = set(map(type, values))
        if dict in kinds and prefix.count(".") < 2:
            yield from _columns(
                [value if type(value) is dict else {} for value in values], f"{prefix}{spell_key(key)}."
            )
        elif kinds.isdisjoint((dict, list)):
            yield Column(prefix + spell_key(key), values)
