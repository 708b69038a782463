"""Spell data in fewer tokens without losing a value. docs/shortening.md gives the notation."""

import json
import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

from jevgc_core.digest.parsing import Document, Number, Plain, embedded, parse
from jevgc_core.digest.terminal import without_styling

MAX_CHARS = 500_000  # more would not fit a prompt, however it is spelt
MIN_ROWS = 3
MAX_COLUMNS = 24  # in a wider table a reader loses track of the columns
SIGN = "[data respelt]\n"

_BARE = re.compile(
    r"(?!(?:true|false|null|NaN|Infinity)\Z)(?:[^\W\d]|[#/]|\d[\d.]*[-:/A-DF-Za-df-z])"
    r"[^\x00-\x1f\ud800-\udfff\"`{}\[\],|]*(?<!\s)\Z"
)
_BARE_KEY = re.compile(r"[\w$@#-]+(?: [\w-]+)*\Z")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
_INDENTED_OBJECT = re.compile(r"^\{\r?\n[ \t]+\"", re.MULTILINE)
_FIRST_QUOTE = re.compile(r"""^[\[{]+(["'])""", re.MULTILINE)
_CONSTANTS = {True: "true", False: "false", None: "null"}

Cells = dict[str, str]


def dense(text: str) -> str:
    """Give a text in fewer tokens where that loses nothing, and else as it is."""
    if len(text) > MAX_CHARS:
        return text
    text = without_styling(text)
    if len(set(_FIRST_QUOTE.findall(text))) > 1:
        return text  # Python beside JSON, which would come out alike
    document = parse(text)
    try:
        if document is None or (_INDENTED_OBJECT.search(text) and not _has_table(document)):
            return text  # an indented object without records is likely a file of settings, to be quoted in an edit
        spelt = "".join(map(spell, document))
    except RecursionError:
        return text
    if "\n" in text:  # a file or a command's output, whose format the model might rely on
        spelt = SIGN + spelt
    return spelt


def spell(value: Any) -> str:
    """Write a parsed value in the dense notation."""
    kind = type(value)
    if kind is str:
        return _string(value)
    if kind is Number or kind is Plain:
        return str(value)
    if kind is dict:
        if are_alike(value.values()):
            return "{" + _table(value.values(), list(map(spell_key, value))) + "}"
        return "{" + ",".join([f"{spell_key(key)}:{spell(item)}" for key, item in value.items()]) + "}"
    if kind is list:
        return "[" + (_table(value, []) if are_alike(value) else ",".join(map(spell, value))) + "]"
    return _CONSTANTS[value]


def spell_key(key: str) -> str:
    """Write a key, in quotes only if it could be misread."""
    return key if _BARE_KEY.match(key) else _quoted(key)


def are_alike(rows: Any) -> bool:
    """Tell whether these values are enough objects, with enough keys in common, to make a table."""
    if len(rows) < MIN_ROWS or not all(type(row) is dict and row for row in rows):
        return False
    return len(set(chain.from_iterable(rows))) * len(rows) <= 2 * sum(map(len, rows))


def cells_of(row: dict[str, Any], prefix: str = "") -> Cells:
    """Spell an object's values, under column names such as `user.name`."""
    cells: Cells = {}
    for key, item in row.items():
        if type(item) is dict and 0 < len(item) <= MAX_COLUMNS:
            cells.update(cells_of(item, f"{prefix}{spell_key(key)}."))
        else:
            cells[prefix + spell_key(key)] = spell(item)
    return cells


def columns_of(rows: list[Cells]) -> list[str]:
    """Give the columns of these rows, or none if a reader could not follow them."""
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    if len(names) > MAX_COLUMNS or any("\n" in cell for row in rows for cell in row.values()):
        return []
    return names


def with_keys(row: Cells) -> str:
    """Write a row with its own keys."""
    return "{" + ",".join([f"{name}:{cell}" for name, cell in row.items()]) + "}"


def _has_table(value: Any) -> bool:
    if not isinstance(value, (dict, list)):
        return False
    if type(value) is list and are_alike(value):
        return True
    return any(map(_has_table, value.values() if isinstance(value, dict) else value))


def _string(text: str) -> str:
    if _BARE.match(text):
        return text
    document: Document | None = embedded(text)
    if document:
        return "`" + "".join(map(spell, document)) + "`"
    has_escapes = "\n" in text or '"' in text or "\\" in text
    if has_escapes and '"""' not in text and text[-1] != '"' and not _UNPRINTABLE.search(text):
        return f'"""{text}"""'
    return _quoted(text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=bool(_UNPRINTABLE.search(text)))


def _table(objects: Iterable[dict[str, Any]], keys: list[str]) -> str:
    rows = list(map(cells_of, objects))
    shared = {name: cell for name, cell in rows[0].items() if all(row.get(name) == cell for row in rows)}
    head = [f"{len(rows)} rows, all with {with_keys(shared)}" if shared else f"{len(rows)} rows"]
    rows = [{name: cell for name, cell in row.items() if name not in shared} for row in rows]

    equal_columns: dict[tuple[str, ...], list[str]] = {}
    for name in columns_of(rows):
        equal_columns.setdefault(tuple([row.get(name, "") for row in rows]), []).append(name)
    if equal_columns:
        names = ["=".join(same) for same in equal_columns.values()]
        head.append("|".join(["(key)", *names] if keys else names))
        lines, separator = ["|".join(cells) for cells in zip(*equal_columns, strict=True)], "|"
    else:
        lines, separator = list(map(with_keys, rows)), ":"
    if keys:
        lines = [key + separator + line for key, line in zip(keys, lines, strict=True)]
    return "\n".join([*head, *lines, ""])
