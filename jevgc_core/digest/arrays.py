"""Tables that are written as data: JSON arrays, JSON Lines, and Python reprs of either."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from jevgc_core.digest.parsing import DATA_START, DECODER, MAX_WRAPPER_CHARS, STRING, json_token
from jevgc_core.digest.tables import (
    MAX_PROFILED_CHARS,
    MAX_ROWS,
    MAX_SLOWLY_PROFILED_CHARS,
    MIN_ROWS,
    Table,
    are_names,
    by_column,
)

MAX_TRIES = 4
SHARE = 0.75  # of a document, which its rows must fill

_FIRST_ROW = re.compile(r"\[[ \t\r]*\n?(?=\s*[\[{(])")
_BETWEEN_ROWS = re.compile(r"([ \t]*,?[ \t\r]*)\n?([ \t\r\n]*)")
_COLUMN_NAMES = re.compile(r"""(?i:col|field|header)\w*["']:\s*\[\s*((?:["'][^"'\n]+["'][,\s]*)+)\]""")
_TO_BRACKET = re.compile(rf"""[^'"\[\]{{}}()]*(?:(?:{STRING.pattern})[^'"\[\]{{}}()]*)*([\[\]{{}}()])""")
_PYTHON_TOKEN = re.compile(rf"{STRING.pattern}|True|False|None|(?<![\w.])[\w.]+\([^()]*\)|,?\)|\(")
_QUICK_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)

Scan = Callable[[str, int], tuple[Any, int]]
"""Gives the value that starts at a place, or None if it is not read yet, and its end. It raises `ValueError`."""


class Run(NamedTuple):
    """Rows that follow each other. The text of each has its indent and its comma."""

    rows: list[str]
    values: list[Any]
    end: int


def array_table(text: str) -> Table | None:
    """Read a text that is nearly all one run of objects, lists or tuples."""
    data = DATA_START.search(text, 0, MAX_WRAPPER_CHARS)
    if data is None:
        return None
    starts = [row.end() for row in _FIRST_ROW.finditer(text, data.end(), MAX_WRAPPER_CHARS)]
    if text.find("\n", data.end(), -1) > data.end() + 2:  # a row may fill each line
        starts.insert(0, data.end())
    scan_json: Scan = _QUICK_DECODER.raw_decode if len(text) <= MAX_PROFILED_CHARS else _skip_json
    for start in starts[:MAX_TRIES]:
        run = _run(text, start, scan_json)
        is_json = bool(run.rows) and _is_last(text, run.end)
        if not is_json and len(run.rows) < MAX_ROWS:  # the first rows of a Python repr may pass for JSON
            run = _run(text, start, _skip_repr)
        if len(run.rows) >= MIN_ROWS and run.end - start > SHARE * (len(text) - data.end()) and _is_last(text, run.end):
            return _table(text, data.end(), start, run, is_json)
        if run.end - start > MAX_PROFILED_CHARS:
            break  # reading that much again would take too long
    return None


def _run(text: str, start: int, scan: Scan) -> Run:
    rows: list[str] = []
    values = []
    end = start
    ahead = text[start : start + MAX_WRAPPER_CHARS]
    position = start + len(ahead) - len(ahead.lstrip())
    with suppress(ValueError):
        while len(rows) < MAX_ROWS and text.startswith(("{", "[", "("), position):
            value, position = scan(text, position)
            between = _BETWEEN_ROWS.match(text, position)
            assert between  # it matches the empty string too
            end = between.end(1)
            rows.append(text[start:end])
            values.append(value)
            start, position = between.span(2)
    return Run(rows, values, end)


def _is_last(text: str, end: int) -> bool:
    """Tell whether so little follows the rows that it holds no more of them, which would make their count wrong."""
    if len(text) - end > MAX_WRAPPER_CHARS:
        return False
    after = text[end:].lstrip()
    return after.startswith("]") or not (after.startswith(("{", "[", "(")) or "{" in after or "]" in after)


def _table(text: str, data: int, start: int, run: Run, is_json: bool) -> Table:
    header, after = text[data:start].rstrip("\n"), text[run.end :].removeprefix("\n")
    lists = _COLUMN_NAMES.findall(header + after)
    names = re.findall(r"""["']([^"']+)["']""", lists[0]) if len(lists) == 1 else []
    first = run.values[0]
    if not names and type(first) is list and all(type(cell) is str for cell in first) and are_names(first):
        second = run.values[1]
        if type(second) is list and not are_names(list(map(str, second))):  # a sheet, whose first row is its header
            names, header = first, f"{header}\n{run.rows[0]}"
            run = Run(run.rows[1:], run.values[1:], run.end)

    def by_name(value: Any) -> dict[str, Any]:
        return value if type(value) is dict else by_column(names, value)

    def read_exactly(number: int) -> dict[str, Any]:
        return by_name(DECODER.raw_decode(run.rows[number].lstrip())[0])

    def read(number: int) -> dict[str, Any]:
        if is_json:
            return by_name(run.values[number])
        return by_name(_QUICK_DECODER.raw_decode(_PYTHON_TOKEN.sub(_nearest_json, run.rows[number].lstrip()))[0])

    if is_json:
        return Table(text[:data], header, run.rows, after, read, MAX_PROFILED_CHARS, read_exactly)
    return Table(text[:data], header, run.rows, after, read, MAX_SLOWLY_PROFILED_CHARS)


def _skip_json(text: str, start: int) -> tuple[None, int]:
    return None, _QUICK_DECODER.raw_decode(text, start)[1]


def _skip_repr(text: str, position: int) -> tuple[None, int]:
    depth = 0
    for _ in range(MAX_ROWS):
        if not (match := _TO_BRACKET.match(text, position)):
            break
        depth += 1 if match[1] in "[{(" else -1
        position = match.end()
        if not depth:
            return None, position
    raise ValueError("the row does not end")


def _nearest_json(match: re.Match[str]) -> str:
    """Read a tuple as a list, `Decimal('1.5')` as its digits, and any other object as its repr."""
    token = match[0]
    if token in ("(", ")", ",)"):
        return "[" if token == "(" else "]"
    if token.endswith(")") and token[0] not in "'\"":
        return json.dumps(token.removeprefix("Decimal('").removesuffix("')") if "Decimal('" in token else token)
    return json_token(token)
