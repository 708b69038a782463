"""Find the data in a text: JSON, JSON Lines, Python reprs, and any of them inside a string."""

import json
import re
from typing import Any

MAX_FAILURES = 6  # each may have read to the end, so a bound keeps the search linear
SHORTEST = 24  # in characters; less is not worth calling data
MAX_WRAPPER_CHARS = 2000  # with more around it, an array or a string is only one part of a document
CUT_OFF = " (cut off in the original)"


class Number(str):
    """A number, as it was written."""

    __slots__ = ()


class Plain(str):
    """The text between data, as it was written."""


class Document(list[Any]):
    """A text as a run of data and of `Plain` text."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key occurs twice, and one value would be lost")
    return fields


DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=Number, parse_int=Number, parse_constant=Number)

DATA_START = re.compile(r"""(?:\A(?:\w[\w ]{0,40}: )?|\n)(?=\{\s*["']|\[\s*[-\d"'{\[(]|\((?:\d+|'.*'), |"[\[{]+\\)""")
_STARTS_AS_REPR = re.compile(r"(?:\w+=\S* ){0,5}(?:\w+=)?\[?\w+\(\w+=")
_FIELD_OF_REPR = re.compile(r"""(?<=\w=)(?=['"])""")
# A string that is never closed ends with its line, so that no search starts again inside it.
_DOUBLE_QUOTED = r""""[^"\\\n]*(?:\\.[^"\\\n]*)*(?:"|\\?(?![^\n]))"""
_SINGLE_QUOTED = r"""'[^'\\\n]*(?:\\.[^'\\\n]*)*(?:'|\\?(?![^\n]))"""
STRING = re.compile(f"{_DOUBLE_QUOTED}|{_SINGLE_QUOTED}")
_PYTHON_TOKEN = re.compile(f"{STRING.pattern}|True|False|None")
_JSON_TOKEN = re.compile(_DOUBLE_QUOTED + r"|[\[\]{},]")
# Escaped backslashes go first, so that each one that is left starts an escape.
_PYTHON_ESCAPES = (("\\\\", "\\u005c"), ("\\'", "'"), ('\\"', '"'), ('"', '\\"'), ("\\x", "\\u00"))
_WIDE_ESCAPE = re.compile(r"\\U(00(?:0[1-9a-f]|10)[0-9a-f]{4})")
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_HALF_AN_ESCAPE = re.compile(r"\\(?:[ux][0-9a-fA-F]{0,3})?\Z")


def parse(text: str) -> Document | None:
    """Read a text as data, or give None unless most of it is. Data within a line of other text is left alone."""
    is_repr = _STARTS_AS_REPR.match(text) and "\n" not in text.rstrip()
    starts, read = (_FIELD_OF_REPR, _read_field) if is_repr else (DATA_START, _read_data)
    document = Document()
    done = position = failures = covered = 0
    while failures < MAX_FAILURES and (match := starts.search(text, position)):
        start = match.end()
        try:
            parts, position = read(text, start)
        except (ValueError, RecursionError):
            failures += 1
            position = start + 1
            continue
        if parts and position - start >= SHORTEST:
            document += [Plain(text[done:start]), *parts]
            done = position
            covered += position - start
    document.append(Plain(text[done:]))
    return document if covered * 2 > len(text) else None


def embedded(text: str) -> Document | None:
    """Read the data that a string holds, if it holds any."""
    return parse(text) if len(text) >= SHORTEST and ('":' in text or "':" in text) else None


def unwrapped_string(text: str) -> str:
    """Where data is little but one long string, such as a command's output, write that string as its own lines."""
    if len(text) < 2 * MAX_WRAPPER_CHARS or not (DATA_START.match(text) or _STARTS_AS_REPR.match(text)):
        return text
    strings = list(STRING.finditer(text, 0, MAX_WRAPPER_CHARS))
    string = STRING.match(text, strings[-1].start()) if strings else None
    if string is None or not 0 < len(text) - string.end() < MAX_WRAPPER_CHARS or "\\" not in string[0]:
        return text
    try:
        inside = json.loads(json_token(string[0]))
    except ValueError:
        return text
    return f'{text[: string.start()]}"""\n{unwrapped_string(inside)}\n"""{text[string.end() :]}'


def as_json(python: str) -> str:
    """Respell the strings and constants of a Python repr as JSON."""
    return _PYTHON_TOKEN.sub(lambda token: json_token(token[0]), python)


def json_token(token: str) -> str:
    """Respell one Python string or constant as JSON. A string that is cut off stays so."""
    if token in _PYTHON_WORDS:
        return _PYTHON_WORDS[token]
    is_closed = _is_closed(token)
    inside = token[1:-1] if is_closed else token[1:]
    if "\\" in inside or '"' in inside:
        for python, in_json in _PYTHON_ESCAPES:
            inside = inside.replace(python, in_json)
        inside = _WIDE_ESCAPE.sub(lambda code: chr(int(code[1], 16)), inside)
    return f'"{inside}"' if is_closed else f'"{inside}'


def _read_string(token: str) -> list[str]:
    """Read a JSON or Python string, and follow it with a note if it is cut off."""
    if _is_closed(token):
        return [json.loads(json_token(token))]
    try:
        return [json.loads(json_token(token) + '"'), Plain(CUT_OFF)]
    except ValueError:
        if not (half := _HALF_AN_ESCAPE.search(token)):
            raise
        return [json.loads(json_token(token[: half.start()]) + '"'), Plain(half[0] + CUT_OFF)]


def _is_closed(token: str) -> bool:
    inside = token[1:-1]
    backslashes = len(inside) - len(inside.rstrip("\\"))
    return len(token) > 1 and token[-1] == token[0] and backslashes % 2 == 0


def _read_field(text: str, start: int) -> tuple[list[Any], int]:
    """Read a quoted field of a repr, such as `text='a\\nb'`, if it has escapes to undo."""
    string = STRING.match(text, start)
    if string is None:
        raise ValueError("not a string")
    return _read_string(string[0]) if "\\" in string[0] else [], string.end()


def _read_data(text: str, start: int) -> tuple[list[Any], int]:
    end = text.find("\n", start)
    if end < 0:
        end = len(text)
    # One line is tried first, since an error takes time in proportion to all the text before it.
    line = text[start:end].rstrip()
    is_python = line.lstrip("[{ ").startswith("'")
    try:
        return [DECODER.decode(as_json(line) if is_python else line)], start + len(line)
    except ValueError:
        if is_python and end == len(text):
            return _read_cut_off(as_json(line)), start + len(line)
    try:
        value, end = DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or error.pos > len(text) - SHORTEST:
            return _read_cut_off(text[start:]), len(text)
        raise
    if text[end : end + 1].strip():
        raise ValueError("what follows could be read as part of the last value")
    return [value], end


def _read_cut_off(text: str) -> list[Any]:
    """Read JSON that a tool's own size limit has cut: what is whole as data, and the rest as it stands."""
    closers = closers_at_comma = token = ""
    comma = 0
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == ",":
            comma, closers_at_comma = match.start(), closers
        elif token in ("[", "{"):
            closers = ("]" if token == "[" else "}") + closers[:1000]
        elif token in ("]", "}"):
            closers = closers[1:]
    if not closers:
        raise ValueError("not cut off")
    if len(token) > len(text) // 4 and text.endswith(token) and not _is_closed(token):
        # A long last string may itself hold data.
        string, note = _read_string(token)
        return [DECODER.decode(text[: -len(token)] + json.dumps(string) + closers), note]
    return [DECODER.decode(text[:comma] + closers_at_comma), Plain(text[comma:] + CUT_OFF)]
