"""Tables that are written in HTML, or as a YAML list."""

import re
from html.parser import HTMLParser
from typing import Any

import yaml

from jevgc_core.digest.tables import MAX_ROWS, MAX_SLOWLY_PROFILED_CHARS, MIN_ROWS, Table, by_column

MAX_PREAMBLE_CHARS = 2000

_TABLE_TAG = re.compile(r"</?table\b", re.IGNORECASE)
_ROW_START = re.compile(r"<tr\b", re.IGNORECASE)
_YAML_ITEM = re.compile(r"^( *)- [\w\"'][\w \"'.-]*:(?: .*)?\r?\n\1  ", re.MULTILINE)


def html_table(text: str) -> Table | None:
    """Read the HTML table that stands in the middle of a text."""
    middle = len(text) // 2
    if "</t" not in text[middle : middle + MAX_PREAMBLE_CHARS].lower():
        return None
    opening = [*_TABLE_TAG.finditer(text, 0, middle)][-1:]
    closing = _TABLE_TAG.search(text, middle)
    if not (opening and closing and "/" not in opening[0][0] and "/" in closing[0]):
        return None
    starts = [row.start() for row in _ROW_START.finditer(text, opening[0].start(), closing.start())]
    if not MIN_ROWS < len(starts) <= MAX_ROWS:
        return None
    rows = [text[start:end].rstrip() for start, end in zip(starts, [*starts[1:], closing.start()], strict=True)]
    first = next((number for number, row in enumerate(rows) if "<td" in row.lower()), 0)
    names = _html_cells(rows[0]) if first == 1 else []

    def read(number: int) -> dict[str, Any]:
        if re.search("(?:col|row)span", rows[first + number], re.IGNORECASE):
            raise ValueError("a cell spans several columns or rows")
        return by_column(names, _html_cells(rows[first + number]))

    header = text[opening[0].start() : starts[first]].rstrip()
    return Table(
        text[: opening[0].start()], header, rows[first:], text[closing.start() :], read, MAX_SLOWLY_PROFILED_CHARS
    )


def yaml_table(text: str) -> Table | None:
    """Read a YAML list of mappings."""
    first = _YAML_ITEM.search(text, 0, MAX_PREAMBLE_CHARS) if "- " in text[:MAX_PREAMBLE_CHARS] else None
    if first is None:
        return None
    indent = first[1]
    outdent = re.compile(rf"\n(?!{indent}[- ] | *(?:#|\r?\n))").search(text, first.start())
    end = outdent.start() if outdent else len(text)
    item = f"\n{indent}- "
    rows = [item[1:] + row for row in f"\n{text[first.start() : end]}".split(item)[1:]]
    before, _, header = text[: first.start()].removesuffix("\n").rpartition("\n")
    has_other_items = item in text[end:] or item in f"\n{text[: first.start()]}"
    if has_other_items or not MIN_ROWS <= len(rows) <= MAX_ROWS:
        return None
    return Table(
        before, header, rows, text[end + 1 :], lambda number: _yaml_scalars(rows[number]), MAX_SLOWLY_PROFILED_CHARS
    )


def _html_cells(row: str) -> list[str]:
    if "<![" in row or row.count("<") != row.count(">"):
        raise ValueError("the parser fails on some broken tags, and takes quadratic time on others")
    parser = _CellParser()
    parser.feed(row)
    parser.close()
    return [" ".join("".join(cell).split()) for cell in parser.cells]


class _CellParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.cells: list[list[str]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("td", "th"):
            self.cells.append([])
        else:
            self.handle_data(" ")  # so that `1<br>2` is not read as 12

    def handle_data(self, data: str) -> None:
        if self.cells:
            self.cells[-1].append(data)


def _yaml_scalars(row: str) -> dict[str, Any]:
    """Read the plain values of a list's one mapping from the parser's events, which keep their spelling."""
    keys_and_values: list[Any] = []
    depth = 0
    try:
        for event in yaml.parse(row, yaml.CBaseLoader):
            if depth == 2 and isinstance(event, yaml.NodeEvent):
                keys_and_values.append(event.value if isinstance(event, yaml.ScalarEvent) else [])
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > 100:
                raise ValueError("nested too deeply to parse in linear time")
    except yaml.YAMLError as error:
        raise ValueError("not YAML") from error
    return dict(zip(map(str, keys_and_values[::2]), keys_and_values[1::2], strict=True))
