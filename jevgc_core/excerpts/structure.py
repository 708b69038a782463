"""Find the data in a text: JSON, JSON Lines, Python reprs, and any of them inside a string.

Nothing is rounded or merged: a number keeps its spelling, and an object keeps its duplicate keys.
"""

import json
import re
from typing import Any

MAX_FAILED_STARTS = 6  # each failure may have read to the end, so a bound keeps the search linear
MAX_LAYERS = 4
SHORTEST = 24
CUT_OFF = " (cut off in the original)"


class Number(str):
    """A number, as it was written."""


class Object(list[tuple[str, Any]]):
    """Keys and values, in order."""


class Document(list[Any]):
    """A text as a run of `Prose` and data."""


class Prose(str):
    """The text between data, as it was written."""


_START = re.compile(
    r"""(?:^[ \t]*|(?<=: )|(?<==))(?:(?P<data>\{\s*["']|\[\s*[-\d"'{\[])|(?P<json>"[\[{]+\\))|(?<=\w=)(?P<repr>['"])""",
    re.MULTILINE,
)
_STRING = r""""[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?\Z)"""
_REPR_STRING = re.compile(r"""(')([^'\\]*(?:\\.[^'\\]*)*)('|\\?\Z)|(")([^"\\]*(?:\\.[^"\\]*)*)("|\\?\Z)""", re.DOTALL)
_REPR_TOKEN = re.compile(_REPR_STRING.pattern + r"|\b(?:True|False|None)\b", re.DOTALL)
_JSON_TOKEN = re.compile(_STRING + r"|[\[\]{},]", re.DOTALL)
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[\\'\"nrt])")
_PLAIN_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_DECODER = json.JSONDecoder(object_pairs_hook=Object, parse_float=Number, parse_int=Number, parse_constant=Number)


def parse(text: str, layer: int = 0) -> Document | None:
    """The text as data, or None unless most of it is. A dict in a listing of code is left alone."""
    if not ('":' in text or "':" in text or "\\" in text or "[" in text[:200]):
        return None  # nearly all code and prose, at the cost of a glance
    document, done, position, failures, covered = Document(), 0, 0, 0, 0
    while layer < MAX_LAYERS and failures < MAX_FAILED_STARTS and (match := _START.search(text, position)):
        kind = match.lastgroup or ""
        start = match.start(kind)
        try:
            parts, position = _repr_string(text, start) if kind == "repr" else _data(text, start)
            parts = [_open(part, layer) for part in parts]
        except (ValueError, RecursionError):
            failures, position = failures + 1, match.end()
            continue
        if parts and position - start >= SHORTEST:
            document += [Prose(text[done:start]), *parts]
            done, covered = position, covered + position - start
    document.append(Prose(text[done:]))
    return document if covered and covered * 2 >= len(text) else None


def _open(value: Any, layer: int) -> Any:
    kind = type(value)
    if kind is Object:
        return Object((key, item if type(item) is Number else _open(item, layer)) for key, item in value)
    if kind is list:
        return [_open(item, layer) for item in value]
    if kind is str and len(value) >= SHORTEST and ('":' in value or "':" in value):
        return parse(value, layer + 1) or value
    return value


def _data(text: str, start: int) -> tuple[list[Any], int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
        return [value], end
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or error.pos >= len(text) - 40:
            return _cut_off(text[start:]), len(text)
    end = len(text) if (newline := text.find("\n", start)) < 0 else newline
    return [_DECODER.decode(_REPR_TOKEN.sub(_as_json, text[start:end]))], end


def _cut_off(text: str) -> list[Any]:
    """JSON that a tool's own size limit has cut: what is whole as data, and the rest as it stands."""
    if "'" in text[:3]:
        text = _REPR_TOKEN.sub(_as_json, text)
    closers: list[str] = []
    last_comma, token = 0, ""
    for match in _JSON_TOKEN.finditer(text):
        token = match.group()
        if token in "[{":
            closers.append("]" if token == "[" else "}")
        elif token in "]}":
            if not closers:
                raise ValueError("unbalanced")
            closers.pop()
        elif token == ",":
            last_comma = match.start()
    if not closers:
        return [_DECODER.decode(text)]
    if len(token) > 200 and text.endswith(token):  # a long last string may itself hold data
        whole = text.rstrip("\\") + '"' + "".join(reversed(closers))
        try:
            return [_DECODER.decode(whole), Prose(CUT_OFF)]
        except ValueError:
            pass
    for token in reversed(_JSON_TOKEN.findall(text, last_comma)):
        if token in "[{":
            closers.pop()
        elif token in "]}":
            closers.append(token)
    return [_DECODER.decode(text[:last_comma] + "".join(reversed(closers))), Prose(text[last_comma:] + CUT_OFF)]


def _repr_string(text: str, start: int) -> tuple[list[Any], int]:
    """A quoted field of a repr, such as `text='a\\nb'`, if its escapes are worth undoing."""
    match = _REPR_STRING.match(text, start)
    if match is None or "\n" in match.group():
        raise ValueError("not a repr")
    if match.group().count("\\") < 4:
        return [], match.end()
    closed = (match.group(3) or match.group(6)) in ("'", '"')
    return [_unescape(match), *([] if closed else [Prose(CUT_OFF)])], match.end()


def _unescape(string: re.Match[str]) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape.group(1)
        return chr(int(code[1:], 16)) if len(code) > 1 else _PLAIN_ESCAPES.get(code, code)

    return _ESCAPE.sub(character, string.group(2) or string.group(5) or "")


def _as_json(token: re.Match[str]) -> str:
    return _PYTHON_WORDS.get(token.group()) or json.dumps(_unescape(token), ensure_ascii=False)
