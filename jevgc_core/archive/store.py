"""Records and originals by thread, on any supported database."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import cycle
from typing import Any, Literal, NamedTuple

from jevgc_core.archive.database import Database, Driver
from jevgc_core.archive.index import keywords
from jevgc_core.archive.statements import REF_SLOTS, Statements
from jevgc_core.chat import decode, encode
from jevgc_core.errors import StoreError
from jevgc_core.excerpts import digest
from jevgc_core.records import Record
from jevgc_core.tokens import estimate_tokens

RELEASED_KEYWORDS = 200
RELEASED_DIGEST_TOKENS = 120
CAP_SLACK = 0.01
"""The store is measured each time this share of the cap has been written, and brought that far under it."""
MAX_KEY_CHARS = 256

OriginalKind = Literal["text", "index", "messages"]
"""A result or a message's text; a listing of folded steps; the replaced messages, for `restore`."""


class Original(NamedTuple):
    ref: str
    text: str
    label: str = ""
    kind: OriginalKind = "text"
    keywords: str | None = None
    """Set once the content has been released. `text` is then only its digest."""


class ThreadSummary(NamedTuple):
    thread: str
    records: int
    originals: int
    bytes: int
    last_written: float


class Store:
    def __init__(self, url: str | None, max_content_bytes: int | None = None) -> None:
        self.database = Database(url)
        self._sql = Statements(self.database.is_sqlite)
        self._cap = max_content_bytes
        self._unmeasured = float("inf")

    def open(self) -> None:
        self.newest("")

    def newest(self, thread: str) -> tuple[int, str]:
        """The number and id of the thread's last record."""
        rows = self.database.run(_fetch, self._sql.newest, {"name": _key(thread)})
        return rows[0] if rows else (0, "")

    def records(self, thread: str, start: int = 1) -> list[Record]:
        rows = self.database.run(_fetch, self._sql.records, {"name": _key(thread), "start": start})
        try:
            return [Record.loads(body) for (body,) in rows]
        except (ValueError, TypeError) as error:
            raise StoreError(f"The store {self.database.name} holds a damaged record: {error}") from error

    def append(self, thread: str, after: tuple[int, str], new: Sequence[Record], texts: Collection[Original]) -> bool:
        """Write records and the originals that they hide, all or nothing, if `after` is still the newest."""
        return self.database.run(self._append, _key(thread), after, new, texts)

    def _append(
        self, connection: Driver, name: str, after: tuple[int, str], new: Sequence[Record], texts: Collection[Original]
    ) -> bool:
        sql, now = self._sql, time.time()
        self._begin(connection, name)
        if (connection.execute(sql.newest, {"name": name}).fetchone() or (0, "")) != after:
            connection.rollback()
            return False
        rows: list[dict[str, Any]] = [
            {"thread": name, "seq": seq, "id": record.id, "created": record.created, "body": record.dumps()}
            for seq, record in enumerate(new, after[0] + 1)
        ]
        cursor = connection.cursor()
        cursor.executemany(sql.put_record, rows)
        rows = [
            {"thread": name, "ref": _key(ref), "kind": kind, "size": len(content), "used": now}
            | {"label": encode(label), "keywords": None, "content": content}
            for ref, text, label, kind, _ in texts
            for content in [encode(text)]
        ]
        cursor.executemany(sql.put_original, rows)
        if self._cap is not None:
            self._unmeasured += sum(row["size"] for row in rows)
            if self._unmeasured > self._cap * CAP_SLACK:
                self._release(connection, self._cap * (1 - CAP_SLACK))
                self._unmeasured = 0
        connection.commit()
        return True

    def _begin(self, connection: Driver, name: str) -> None:
        """Writers of one thread take turns. Under a cap all do, since each may release another's originals."""
        connection.execute(self._sql.begin)
        if self._sql.lock:
            for locked in (name,) if self._cap is None else ("", name):
                connection.execute(self._sql.lock, {"name": locked})

    def originals(self, thread: str, refs: Collection[str], *, touch: bool = False) -> dict[str, Original]:
        """Those of `refs` that the thread has. With `touch`, they count as used."""
        by_key = {_key(ref): ref for ref in refs}
        found, keys = {}, list(by_key)
        for start in range(0, len(keys), len(REF_SLOTS)):
            batch = cycle(keys[start : start + len(REF_SLOTS)])
            values = {"name": _key(thread), "now": time.time(), **dict(zip(REF_SLOTS, batch, strict=False))}
            for key, content, label, kind, words in self.database.run(_fetch, self._sql.originals, values):
                found[by_key[key]] = self._original(by_key[key], content, label, kind, words)
            if touch and self._cap is not None:
                with suppress(StoreError):  # a full disk must not keep back what has been read
                    self.database.run(self._write, values, self._sql.touch)
        return found

    def _original(self, ref: str, content: bytes, label: bytes, kind: OriginalKind, words: bytes | None) -> Original:
        try:
            return Original(ref, decode(content), decode(label), kind, None if words is None else decode(words))
        except UnicodeDecodeError as error:
            raise StoreError(f"The store {self.database.name} holds a damaged original, {ref}") from error

    def _write(self, connection: Driver, values: dict[str, Any], *statements: str) -> None:
        self._begin(connection, values["name"])
        for statement in statements:
            connection.execute(statement, values)
        connection.commit()

    def _release(self, connection: Driver, target: float) -> None:
        sql = self._sql
        excess = int(_fetch(connection, sql.totals, {})[0][0] or 0) - target
        for name, ref, size, kind in _fetch(connection, sql.by_use, {}) if excess > 0 else ():
            if excess <= 0:
                break
            this = {"name": name, "wanted": ref}
            text = decode(_fetch(connection, sql.content, this)[0][0]) if kind == "text" else ""
            short = digest(text, min(RELEASED_DIGEST_TOKENS, estimate_tokens(text) // 2), estimate_tokens)
            words = " ".join(keywords(text, RELEASED_KEYWORDS))
            connection.execute(sql.release, this | {"short": encode(short), "words": encode(words)})
            excess -= size

    def totals(self) -> tuple[int, int, int]:
        """Bytes of retained content, and how many texts there are and how many of them were released."""
        ((size, texts, released),) = self.database.run(_fetch, self._sql.totals, {})
        return int(size or 0), texts, released

    def threads(self) -> list[ThreadSummary]:
        """Every thread, the most recently written first."""
        sizes, written = (self.database.run(_fetch, query, {}) for query in (self._sql.sizes, self._sql.written))
        held = {name: (count, int(size or 0)) for name, count, size in sizes}
        rows = [ThreadSummary(name, count, *held.get(name, (0, 0)), last) for name, count, last in written]
        return sorted(rows, key=lambda row: -row.last_written)

    def forget(self, thread: str) -> None:
        self.database.run(self._write, {"name": _key(thread)}, *self._sql.forget)
        if self.database.is_sqlite:  # the log still holds the deleted pages
            self.database.run(_fetch, "PRAGMA wal_checkpoint(TRUNCATE)", {})


def _fetch(connection: Driver, query: str, values: dict[str, Any]) -> list[Any]:
    rows: list[Any] = connection.execute(query, values).fetchall()
    return rows


def _key(name: str) -> str:
    """A name as both databases can index it: they refuse lone surrogates, NUL or great length."""
    if len(name) <= MAX_KEY_CHARS and name.isprintable():
        return name
    return f"{''.join(filter(str.isprintable, name[:100]))}#{sha256(encode(name)).hexdigest()}"
