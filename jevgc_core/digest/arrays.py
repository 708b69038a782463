"""Tables that are written as data: JSON arrays, JSON Lines, and Python reprs of either."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from jevgc_core.digest.parsing import DATA_START, DECODER, MAX_WRAPPER_CHARS, STRING, json_token
from jevgc_core.digest.tables import MAX_PROFILED_CHARS, MAX_ROWS, MIN_ROWS, Table, by_column

MAX_TRIES = 4

_FIRST_ROW = re.compile(r"\[[ \t\r]*\n?(?=\s*[\[{(])")
_BETWEEN_ROWS = re.compile(r"([ \t]*,?[ \t\r]*)\n?([ \t\r\n]*)")
_LIST_OF_NAMES = re.compile(r"""[\[(]\s*(?:["'][^"'\n]+["'][,\s]*)+[\])]""")
_TO_BRACKET = re.compile(rf"""[^'"\[\]{{}}()]*(?:(?:{STRING.pattern})[^'"\[\]{{}}()]*)*([\[\]{{}}()])""")
_PYTHON_TOKEN = re.compile(rf"{STRING.pattern}|True|False|None|\b[\w.]+\([^()]*\)|,?\)|\(")
_QUICK_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)

Scan = Callable[[str, int], tuple[Any, int]]
"""Gives the value that starts at a place, or None if it is not read yet, and its end. It raises `ValueError`."""


def array_table(text: str) -> Table | None:
    """Read a text that is nearly all one run of objects, lists or tuples."""
    data = DATA_START.search(text, 0, MAX_WRAPPER_CHARS)
    if data is None:
        return None
    scan_json: Scan = DECODER.raw_decode if len(text) <= MAX_PROFILED_CHARS else _skip_json
    starts = [data.end(), *(row.end() for row in _FIRST_ROW.finditer(text, data.end(), MAX_WRAPPER_CHARS))]
    if text.find("\n", data.end(), -1) < 0 or text[data.end() + 1] in "\r\n":
        del starts[0]  # the text is one document, and so not a row
    for scan in (scan_json, _skip_repr):
        done = 0
        for start in starts[:MAX_TRIES]:
            if start < done:
                continue
            rows = list(_rows(text, start, scan))
            if len(rows) >= MIN_ROWS:
                done = rows[-1][2]
                if _is_last(text, done):
                    return _table(text, data.end(), start, rows, is_json=scan is not _skip_repr)
        if done and "'" not in text[:MAX_WRAPPER_CHARS]:
            break
    return None


def _rows(text: str, start: int, scan: Scan) -> Iterator[tuple[str, Any, int]]:
    """Give the text, the value and the end of each row. The text has its indent and its comma."""
    position = start + len(re.match(r"\s*", text[start : start + MAX_WRAPPER_CHARS])[0])  # type: ignore[index]
    with suppress(ValueError):
        for _ in range(MAX_ROWS):
            if not text.startswith(("{", "[", "("), position):
                return
            value, end = scan(text, position)
            between = _BETWEEN_ROWS.match(text, end)
            assert between
            yield text[start : between.end(1)], value, between.end(1)
            start, position = between.span(2)


def _is_last(text: str, end: int) -> bool:
    """Tell whether so little follows the rows that it holds no more of them, which would make their count wrong."""
    if len(text) - end > MAX_WRAPPER_CHARS:
        return False
    after = text[end:].lstrip()
    return after.startswith("]") or not (after.startswith(("{", "[", "(")) or "{" in after or "]" in after)


def _table(text: str, data: int, start: int, found: list[tuple[str, Any, int]], is_json: bool) -> Table:
    rows = [row for row, _, _ in found]
    header, after = text[data:start].rstrip("\n"), text[found[-1][2] :].removeprefix("\n")
    lists = [re.findall(r"""["']([^"']+)["']""", names) for names in _LIST_OF_NAMES.findall(header + after)]

    def read(number: int) -> dict[str, Any]:
        value = found[number][1]
        if value is None:
            row = rows[number].lstrip()
            value, _ = DECODER.raw_decode(row if is_json else _PYTHON_TOKEN.sub(_nearest_json, row))
        if isinstance(value, dict):
            return value
        return by_column(names if len(names) == len(value) else [], value)

    names = lists[0] if len(lists) == 1 and re.search("col|field|header", header + after, re.IGNORECASE) else []
    limit = MAX_PROFILED_CHARS if is_json else MAX_PROFILED_CHARS // 4
    return Table(text[:data], header, rows, after, read, limit, is_json)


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
