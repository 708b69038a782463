"""Read JSON or JSON Lines, gzipped or not, within the limits."""

import gzip
import io
import json
import re
import zlib
from pathlib import Path
from typing import IO

from jevgc_core.errors import InputError
from jevgc_core.limits import MAX_FILE_BYTES, MAX_JSON_MARKS, MIB, TOO_DEEP
from jevgc_core.replay.logs.kind import JsonValue, LogFile

_GZIP = b"\x1f\x8b"
_MOST_BROKEN_VALUES = 1000  # to report one, the parser counts all lines before it
_START = re.compile(r"[^\s\ufeff]")  # files joined by `cat` keep their byte order marks
_UNINDENTED_LINE = re.compile(r"(?<=[\r\n])\S")


def open_json(path: Path) -> LogFile:
    try:
        with path.open("rb") as file:
            return load_json(file, str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def load_json(file: IO[bytes], name: str) -> LogFile:
    content = _at_most(file, name)
    if content.startswith(_GZIP):
        try:
            content = _at_most(gzip.GzipFile(fileobj=io.BytesIO(content)), name)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name}: its gzip data is damaged ({error})") from error
    try:
        text = content.decode(json.detect_encoding(content), "surrogatepass")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise InputError(f"{name}, line {line}: it is not UTF-8 text; save it as UTF-8") from error
    return parse_json(text, name)


def parse_json(text: str, name: str) -> LogFile:
    """Parse each object and list in a text. After a syntax error, go on at the next line that is not indented."""
    if sum(map(text.count, ",[{")) > MAX_JSON_MARKS:
        raise InputError(f"{name}: it holds more than the limit of {MAX_JSON_MARKS:,} commas and brackets; split it")
    log, decoder = LogFile(name), json.JSONDecoder()
    line, start, broken = 1, 0, 0
    found = _START.search(text)
    while found:
        line += text.count("\n", start, found.start())
        start = found.start()
        problem = f"line {line}: it is not a JSON object or list"
        try:
            if found[0] in "[{":
                data, end = decoder.raw_decode(text, start)
                log.values.append(JsonValue(line, data))
                found = _START.search(text, end)
                continue
        except json.JSONDecodeError as error:
            problem, broken = _syntax_error(error, line), broken + 1
        except RecursionError:
            raise InputError(f"{name}, line {line}: {TOO_DEEP}") from None
        except ValueError as error:
            raise InputError(f"{name}, line {line}: a number has too many digits") from error
        log.syntax_errors.append(problem)
        if broken > _MOST_BROKEN_VALUES:
            raise InputError(f"{name}, {log.syntax_errors[0]}, nor are {_MOST_BROKEN_VALUES:,} more lines")
        found = _UNINDENTED_LINE.search(text, start + 1)
    return log


def _syntax_error(error: json.JSONDecodeError, first_line: int) -> str:
    begun = f" in the value that starts on line {first_line}" if error.lineno != first_line else ""
    return f"line {error.lineno}: it is not JSON ({error.msg.removesuffix(' at')} at column {error.colno}{begun})"


def _at_most(file: IO[bytes] | gzip.GzipFile, name: str) -> bytes:
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{name}: it holds more than the limit of {MAX_FILE_BYTES // MIB} MiB; split it")
    return content
