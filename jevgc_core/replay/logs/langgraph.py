"""LangGraph's checkpoints in SQLite. They name classes to build, and are read here as plain data: nothing is run."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from jevgc_core.errors import InputError, needs_extra
from jevgc_core.limits import MAX_FILE_BYTES, MIB
from jevgc_core.messages.format import MALFORMED
from jevgc_core.messages.raw import blocks_of, dig
from jevgc_core.replay.logs.fields import time_of
from jevgc_core.replay.logs.kind import StoreKind, UnknownLogError
from jevgc_core.replay.logs.spellings import langchain_fields, plain_messages
from jevgc_core.replay.logs.states import SavedState, add_states
from jevgc_core.replay.transcript import Transcript, TranscriptBuilder

_SQLITE = b"SQLite format 3\0"
_OBJECTS, _SNAPSHOT = (2, 4, 5), 7  # LangGraph's codes for a class with its fields, and for a channel's whole value
_REMOVE_ALL = "__remove_all__"
_OF_GRAPH = "WHERE thread_id = ? AND checkpoint_ns = ?"


class LangGraphCheckpoints(StoreKind):
    name = "LangGraph's SQLite checkpoints"

    def claims(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(len(_SQLITE)) == _SQLITE

    def read(self, path: Path, skipped: Counter[str]) -> Iterator[Transcript]:
        # Even a reader makes files beside a database that has a write-ahead log, unless it is told of no writer.
        has_writer = path.with_name(f"{path.name}-wal").exists()
        address = f"{path.resolve().as_uri()}?{'mode=ro' if has_writer else 'immutable=1'}"
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
                if not tables >= {"checkpoints", "writes"}:
                    raise UnknownLogError(f"{path}: it is a SQLite database without LangGraph's checkpoints")
                yield from _transcripts(database, skipped)
        except sqlite3.Error as error:
            raise InputError(f"{path}: {error}") from error


def _transcripts(database: sqlite3.Connection, skipped: Counter[str]) -> Iterator[Transcript]:
    """Give one for each thread, and one for each subgraph with replies that the graph around it does not hold."""
    counted: set[tuple[str, str]] = set()
    graphs = database.execute("SELECT DISTINCT thread_id, checkpoint_ns FROM checkpoints ORDER BY 1, 2").fetchall()
    for thread, namespace in graphs:
        builder = TranscriptBuilder()
        add_states(builder, _Graph(database, thread, namespace, skipped).states())
        calls = [call for call in builder.calls if (thread, call.reply[0].get("id")) not in counted]
        counted.update((thread, call.reply[0]["id"]) for call in calls if call.reply[0].get("id"))
        if calls or (builder.history and not namespace):
            yield replace(builder.finish(f"{thread} {namespace}".strip()), logged_calls=calls)
        elif not builder.history:
            skipped["graphs whose state holds no messages"] += 1


class _Graph:
    """The checkpoints of one graph in one thread."""

    def __init__(self, database: sqlite3.Connection, thread: str, namespace: str, skipped: Counter[str]) -> None:
        self._database, self._key, self._skipped = database, (thread, namespace), skipped
        self._extension = cache(self._read_extension)  # every checkpoint repeats the messages before it

    def states(self) -> Iterator[SavedState]:
        messages: list[Any] = []
        parent = None
        for checkpoint_id in self._line():
            query = f"SELECT type, checkpoint FROM checkpoints {_OF_GRAPH} AND checkpoint_id = ?"
            try:
                checkpoint = self._load(*self._database.execute(query, (*self._key, checkpoint_id)).fetchone())
                messages = _messages_in(checkpoint["channel_values"]) or self._with_writes(messages, parent)
                yield SavedState(messages, time_of(checkpoint.get("ts")))
            except InputError:
                raise
            except (*MALFORMED, ValueError):
                self._skipped["checkpoints that are pickled, encrypted or damaged"] += 1
            parent = checkpoint_id

    def _line(self) -> list[str]:
        """List the checkpoints that lead to the newest."""
        query = f"SELECT checkpoint_id, parent_checkpoint_id FROM checkpoints {_OF_GRAPH}"
        parents = dict(self._database.execute(query, self._key))
        line, checkpoint_id = [], max(parents)
        while checkpoint_id in parents:
            line.append(checkpoint_id)
            checkpoint_id = parents.pop(checkpoint_id)
        self._skipped["checkpoints on branches that were given up"] += len(parents)
        return line[::-1]

    def _with_writes(self, messages: list[Any], checkpoint_id: str | None) -> list[Any]:
        """Apply what the nodes wrote after a checkpoint. A `DeltaChannel` saves only that."""
        query = f"SELECT type, value FROM writes {_OF_GRAPH} AND checkpoint_id = ? AND channel = 'messages'"
        by_id = {message.get("id") or at: message for at, message in enumerate(messages)}
        for row in self._database.execute(f"{query} ORDER BY task_id, idx", (*self._key, checkpoint_id)):
            written = self._load(*row)
            if (whole := dig(written, "value") or dig(written, "__overwrite__")) is not None:
                by_id, written = {}, whole
            for logged in blocks_of(written):
                if dig(logged, "type") != "remove":
                    [message] = plain_messages([("user", logged) if isinstance(logged, str) else logged])
                    by_id[message.get("id") or object()] = message
                elif logged["id"] == _REMOVE_ALL:
                    by_id.clear()
                else:
                    by_id.pop(logged["id"], None)
        return list(by_id.values())

    def _load(self, encoding: str, data: bytes) -> Any:
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"a checkpoint holds more than the limit of {MAX_FILE_BYTES // MIB} MiB")
        if encoding == "json":
            return json.loads(data)
        if encoding != "msgpack":
            raise ValueError(f"unknown encoding {encoding}")
        with needs_extra("langgraph"):
            import ormsgpack
        return ormsgpack.unpackb(data, ext_hook=self._extension, option=ormsgpack.OPT_NON_STR_KEYS)

    def _read_extension(self, code: int, data: bytes) -> Any:
        """Give an object's fields in place of the object, and a message as the codecs read it."""
        value = self._load("msgpack", data)
        if code == _SNAPSHOT:
            return value
        fields = value[2] if code in _OBJECTS else None
        is_message = langchain_fields(fields) and dig(fields, "type") != "remove"
        return plain_messages(fields)[0] if is_message else fields


def _messages_in(channels: dict[str, Any]) -> list[Any]:
    """Find the channel of messages, which a graph may name as it likes."""
    for name in sorted(channels, key=lambda name: name != "messages"):
        values = channels[name]
        if isinstance(values, list) and values and not name.startswith("__"):
            messages = [value if dig(value, "role") else plain_messages([value])[0] for value in values]
            if all(isinstance(message, dict) and "role" in message for message in messages):
                return messages
    return []
