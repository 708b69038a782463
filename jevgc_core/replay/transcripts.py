"""Read recorded conversations from JSON or JSON Lines, gzipped or not."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from jevgc_core.errors import InputError
from jevgc_core.limits import (
    MAX_CONVERSATIONS,
    MAX_FILE_BYTES,
    MAX_JSON_MARKS,
    MAX_MESSAGES,
    MIB,
    TOO_DEEP,
    check_depth,
    check_history,
)

_GZIP = b"\x1f\x8b"
_START = re.compile(r"[^\s\ufeff]")  # files joined by `cat` keep their byte order marks
_SHAPES = 'expected a list of messages, or an object with one under "messages"'


@dataclass(frozen=True)
class Transcript:
    name: str
    messages: list[Any]
    """A system prompt that was recorded beside the messages is the first of them here."""
    tools: Sequence[Any] = ()


def read_transcripts(path: str | os.PathLike[str]) -> list[Transcript]:
    """Every conversation in a file. An `InputError` names the file, the line and the cause."""
    try:
        with Path(path).open("rb") as file:
            return load_transcripts(file, os.fspath(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def load_transcripts(file: IO[bytes], name: str) -> list[Transcript]:
    content = _at_most(file, name)
    if content.startswith(_GZIP):
        try:
            content = _at_most(gzip.GzipFile(fileobj=io.BytesIO(content)), name)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name}: its gzip data is damaged ({error})") from error
    encoding = json.detect_encoding(content)
    try:
        text = content.decode(encoding, "surrogatepass")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise InputError(f"{name}, line {line}: it is not UTF-8 text; save it as UTF-8") from error
    return parse_transcripts(text, name)


def parse_transcripts(text: str, name: str) -> list[Transcript]:
    """`text` holds one conversation, a list of them, one on each line, or one message on each line."""
    if sum(map(text.count, ",[{")) > MAX_JSON_MARKS:
        raise InputError(f"{name}: it holds more than the limit of {MAX_JSON_MARKS:,} commas and brackets; split it")
    rest, short = _documents(text, name), Path(name).name
    if (first := next(rest, None)) is None:
        raise InputError(f"{name}, line 1: it is empty; {_SHAPES}")
    documents = chain([first], rest)
    if _is_message(first[1]):
        lines = list(islice(documents, MAX_MESSAGES + 1))
        for line, message in lines:
            _transcript([message], name, f"{name}, line {line}")
        return [_transcript([message for _, message in lines], short, name)]

    runs = list(islice(_runs(documents, name), MAX_CONVERSATIONS + 1))
    if len(runs) > MAX_CONVERSATIONS:
        raise InputError(f"{name}: it holds more than the limit of {MAX_CONVERSATIONS:,} conversations; split it")
    return [
        _transcript(run, f"{short}#{number}" if len(runs) > 1 else short, where)
        for number, (where, run) in enumerate(runs, 1)
    ]


def _runs(documents: Iterator[tuple[int, Any]], name: str) -> Iterator[tuple[str, Any]]:
    """Each conversation, with where it stands."""
    for line, data in documents:
        if isinstance(data, list) and data and _is_run(data[0]):
            yield from ((f"{name}, line {line}, conversation {number}", run) for number, run in enumerate(data, 1))
        else:
            yield f"{name}, line {line}", data


def _at_most(file: IO[bytes] | gzip.GzipFile, name: str) -> bytes:
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{name}: it holds more than the limit of {MAX_FILE_BYTES // MIB} MiB; split it")
    return content


def _documents(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value in `text`, with the line on which it starts."""
    decoder, line, counted, end = json.JSONDecoder(), 1, 0, 0
    while found := _START.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            data, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            begun = f" in the value that starts on line {line}" if error.lineno != line else ""
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}{begun}"
            raise InputError(f"{name}, line {error.lineno}: it is not JSON ({cause})") from error
        except RecursionError:
            raise InputError(f"{name}, line {line}: {TOO_DEEP}") from None
        except ValueError as error:
            raise InputError(f"{name}, line {line}: a number has too many digits") from error
        if not isinstance(data, dict | list):
            raise InputError(f"{name}, line {line}: {_SHAPES}")
        yield line, data


def _is_message(data: Any) -> bool:
    return isinstance(data, dict) and "role" in data and "messages" not in data


def _is_run(data: Any) -> bool:
    return isinstance(data, list) or (isinstance(data, dict) and "messages" in data)


def _transcript(run: Any, name: str, where: str) -> Transcript:
    fields = run if isinstance(run, dict) else {"messages": run}
    messages, tools = fields.get("messages"), fields.get("tools") or []
    try:
        if not isinstance(messages, list) or not messages:
            raise InputError("it has no messages" if messages == [] else _SHAPES)
        check_history(messages)
        check_depth(tools)
        if not isinstance(tools, list | dict):
            raise InputError('"tools" must be a list of tool schemas')
        if system := fields.get("system"):
            messages = [{"role": "system", "content": system}, *messages]
            check_history(messages[:1])
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    given = fields.get("id")
    schemas = [{key: tool} for key, tool in tools.items()] if isinstance(tools, dict) else tools
    return Transcript(str(given) if isinstance(given, str | int) and given != "" else name, messages, schemas)
