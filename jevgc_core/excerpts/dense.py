"""Spell a result in fewer tokens without losing a word. docs/collection.md gives the notation."""

import json
import re
from itertools import pairwise, repeat, zip_longest
from typing import Any

from jevgc_core.excerpts.structure import Document, Number, Object, Prose, parse

MAX_PARSED_CHARS = 1_000_000
MIN_ROWS, MAX_COLUMNS = 3, 24

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PROGRESS = re.compile(r"\A[^,;|\t]{0,200}?(?:\d%|\b\d+/\d+(?!/))(?![,;\t\d])|[█▉▊▌━#=]{3}|[⠀-⣿]")
_METER = re.compile(r"[kKMG]?i?B\b|[\W\d_]")
_BARE = re.compile(
    r"(?!(?:true|false|null|NaN|Infinity)\Z)(?:[^\W\d]|[#/]|\d[\d.]*[-:/A-DF-Za-df-z])[^\x00-\x1f\"{}\[\],|]*(?<!\s)\Z"
)
_BARE_KEY = re.compile(r"[\w$@#-]+(?: [\w-]+)*\Z")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
_FOLDED_YAML = re.compile(r'(?<=: )"(?:[^"\\\n]|\\.)*\\\n {2,}\\ (?:[^"\\\n]|\\[\s\S])*"')
_YAML_BREAK = re.compile(r"\\\n +(?:\\(?= ))?")
_PADDING = re.compile(r"\n\s{5,}")
_WORDS = {True: "true", False: "false", None: "null"}

OMITTED = Prose("…")
"""As a key, it marks an object of which a digest has left something out."""

Row = dict[str, str]


def dense(text: str) -> str:
    if len(text) > MAX_PARSED_CHARS:
        return text
    text = without_redraws(text)
    document = parse(text)
    try:
        return spell_document(document) if document else text
    except RecursionError:
        return text


def without_redraws(text: str) -> str:
    """The text as a terminal leaves it: no colour codes, and only the last state of a progress bar."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if "\r" in text and text.count("\r") > text.count("\r\n"):
        text = "\n".join(map(_last_state, text.split("\n")))
    return text


def _last_state(line: str) -> str:
    """A state goes only if it shows progress and the next reads alike. Some files just end their lines so."""
    states = [state for state in line.split("\r") if state.strip()]
    redrawn = [
        _PROGRESS.search(state) and _METER.sub("", then).startswith(_METER.sub("", state))
        for state, then in pairwise(states)
    ]
    return "\n".join(state for state, gone in zip_longest(states, redrawn) if not gone)


def spell_document(document: Document) -> str:
    return "".join(map(spell, document))


def spell(value: Any) -> str:
    kind = type(value)
    if kind is str:
        return _string(value)
    if kind is Number or kind is Prose:
        return str(value)
    if kind is Object:
        rows = [item for _, item in value]
        table = _alike(rows) and _table(rows, [_key(key) for key, _ in value])
        return "{" + (table or ",".join([_pair(_key(key), spell(item)) for key, item in value])) + "}"
    if kind is list:
        notes = [item for item in value if type(item) is Prose]  # a digest's count of what it left out
        rows = value[: len(value) - len(notes)]
        table = _alike(rows) and _table(rows, None)
        return "[" + (table + "".join(notes) if table else ",".join(map(spell, value))) + "]"
    if kind is Document:
        return f"`{spell_document(value)}`"
    return _WORDS[value]


def _string(text: str) -> str:
    if _CONTROL.search(text):
        return json.dumps(text)
    if _BARE.match(text):
        return text
    if "\\\n" in text:
        text = _FOLDED_YAML.sub(_unfold, text)
    if text and ("\n" in text or '"' in text or "\\" in text) and '"""' not in text and text[-1] != '"':
        return f'"""{text}"""'
    return json.dumps(text, ensure_ascii=False)


def _unfold(scalar: re.Match[str]) -> str:
    """A long text as YAML dumps it is mostly escapes and padding. Its words stay; runs of blanks shrink."""
    text = _YAML_BREAK.sub("", scalar.group()).replace("\\n", "\n").replace('\\"', '"')
    return _PADDING.sub("\n    ", text)


def _pair(key: str, value: str) -> str:
    return f"{key}:{value}" if value else key


def _key(key: str) -> str:
    if key is OMITTED:
        return key
    return key if _BARE_KEY.match(key) else json.dumps(key, ensure_ascii=bool(_CONTROL.search(key)))


def _alike(rows: list[Any]) -> bool:
    """Objects that share most of their keys. This is settled before any cell is spelt, so none is spelt twice."""
    if len(rows) < MIN_ROWS or not all(type(row) is Object and row and len(dict(row)) == len(row) for row in rows):
        return False
    return len({key for row in rows for key, _ in row}) * len(rows) <= 2 * sum(map(len, rows))


def _cells(row: Object, prefix: str = "") -> Row:
    cells: Row = {}
    for key, item in row:
        flat = type(item) is Object and 0 < len(item) <= MAX_COLUMNS and len(dict(item)) == len(item)
        cells.update(_cells(item, f"{prefix}{_key(key)}.") if flat else {prefix + _key(key): spell(item)})
    return cells


def _table(objects: list[Object], keys: list[str] | None) -> str:
    rows = list(map(_cells, objects))
    blanks = ["" if all(row.values()) else OMITTED for row in rows]
    rows = [{name: cell for name, cell in row.items() if cell} for row in rows]
    shared = {name: cell for name, cell in rows[0].items() if all(row.get(name) == cell for row in rows)}
    head = f"{len(rows)} rows" + (f", all with {_pairs(shared)}" if shared else "")
    rows = [{name: cell for name, cell in row.items() if name not in shared} for row in rows]
    names = dict.fromkeys(name for row in rows for name in row)

    # In a wide table, or one with cells of several lines, a reader loses track of the columns.
    if not 0 < len(names) <= MAX_COLUMNS or any("\n" in cell for row in rows for cell in row.values()):
        header, lines, separator = [], list(map(_pairs, rows, blanks)), ":"
    else:
        columns: dict[tuple[str, ...], list[str]] = {}
        for name in names:
            columns.setdefault(tuple(map(dict.get, rows, repeat(name), blanks)), []).append(name)
        header = ["|".join(["(key)"] * bool(keys) + ["=".join(same) for same in columns.values()])]
        lines, separator = ["|".join(cells) for cells in zip(*columns, strict=True)], "|"
    if keys:
        lines = [key + separator + line for key, line in zip(keys, lines, strict=True)]
    return "\n".join([head, *header, *lines, ""])


def _pairs(row: Row, blank: str = "") -> str:
    return "{" + ",".join([*map(_pair, row, row.values()), *blank]) + "}"
