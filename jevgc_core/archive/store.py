"""Records and originals by thread, on any supported database."""

import time
from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, func, select
from sqlalchemy.dialects import postgresql, sqlite

from jevgc_core.archive.database import Database
from jevgc_core.archive.index import keywords
from jevgc_core.archive.schema import originals, records
from jevgc_core.digest import digest
from jevgc_core.messages import decode, encode
from jevgc_core.records import Record
from jevgc_core.tokens import estimate_tokens

RELEASED_KEYWORDS = 200
RELEASED_DIGEST_TOKENS = 120
_BATCH = 500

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


_NEWEST = (
    select(records.c.seq, records.c.id)
    .where(records.c.thread == bindparam("thread"))
    .order_by(records.c.seq.desc())
    .limit(1)
)
_RETAINED = originals.c.keywords.is_(None)


class Store:
    def __init__(self, url: str | None, max_content_bytes: int | None = None) -> None:
        self.database = Database(url)
        self._cap = max_content_bytes
        insert: Callable[..., sqlite.Insert | postgresql.Insert]
        insert = sqlite.insert if self.database.is_sqlite else postgresql.insert
        new = insert(originals)
        # Content that comes again takes the place of its released self.
        fresh = {"content": new.excluded.content, "keywords": None, "used": new.excluded.used}
        self._put_original = new.on_conflict_do_update(["thread", "ref"], set_=fresh, where=~_RETAINED)
        self._put_record = records.insert()

    def open(self) -> None:
        with self.database.transaction():
            pass

    def newest(self, thread: str) -> tuple[int, str]:
        """The number and id of the thread's last record."""
        with self.database.transaction() as connection:
            row = connection.execute(_NEWEST, {"thread": thread}).first()
        return (row[0], row[1]) if row else (0, "")

    def records(self, thread: str, start: int = 1) -> list[Record]:
        query = select(records.c.body).where(records.c.thread == thread, records.c.seq >= start).order_by(records.c.seq)
        with self.database.transaction() as connection:
            return [Record.loads(body) for body in connection.scalars(query)]

    def append(self, thread: str, start: int, new: Sequence[Record], texts: Collection[Original]) -> None:
        """Write records, numbered from `start`, and the originals that they hide: all or nothing."""
        now = time.time()
        with self.database.transaction() as connection:
            rows = [
                {"thread": thread, "seq": seq, "id": record.id, "created": record.created, "body": record.dumps()}
                for seq, record in enumerate(new, start)
            ]
            connection.execute(self._put_record, rows)
            if texts:
                rows = [
                    {"thread": thread, "ref": ref, "kind": kind, "size": len(content), "used": now}
                    | {"label": encode(label), "content": content}
                    for ref, text, label, kind, _ in texts
                    for content in [encode(text)]
                ]
                connection.execute(self._put_original, rows)
                if self._cap is not None:
                    self._release(connection, self._cap)

    def originals(self, thread: str, refs: Collection[str], *, touch: bool = False) -> dict[str, Original]:
        """Those of `refs` that the thread has. With `touch`, they count as used."""
        columns = originals.c
        found, wanted = {}, list(refs)
        with self.database.transaction() as connection:
            for start in range(0, len(wanted), _BATCH):
                these = (columns.thread == thread) & columns.ref.in_(wanted[start : start + _BATCH])
                query = select(columns.ref, columns.content, columns.label, columns.kind, columns.keywords).where(these)
                for ref, content, label, kind, words in connection.execute(query):
                    found[ref] = Original(
                        ref, decode(content), decode(label), kind, None if words is None else decode(words)
                    )
                if touch and self._cap is not None:
                    connection.execute(originals.update().where(these).values(used=time.time()))
        return found

    def _release(self, connection: Connection, cap: int) -> None:
        columns = originals.c
        excess = (connection.scalar(select(func.sum(columns.size)).where(_RETAINED)) or 0) - cap
        oldest = select(columns.thread, columns.ref, columns.size, columns.kind).where(_RETAINED).order_by(columns.used)
        for thread, ref, size, kind in connection.execute(oldest).all() if excess > 0 else ():
            if excess <= 0:
                break
            this = (columns.thread == thread) & (columns.ref == ref)
            text = decode(connection.scalar(select(columns.content).where(this)) or b"") if kind == "text" else ""
            short = digest(text, min(RELEASED_DIGEST_TOKENS, estimate_tokens(text) // 2), estimate_tokens)
            words = " ".join(keywords(text, RELEASED_KEYWORDS))
            connection.execute(originals.update().where(this).values(content=encode(short), keywords=encode(words)))
            excess -= size

    def totals(self) -> tuple[int, int, int]:
        """Bytes of retained content, and how many texts there are and how many of them were released."""
        is_text = originals.c.kind == "text"
        query = select(
            func.sum(originals.c.size).filter(_RETAINED),
            func.count().filter(is_text),
            func.count().filter(is_text & ~_RETAINED),
        )
        with self.database.transaction() as connection:
            size, texts, released = connection.execute(query).one()
        return int(size or 0), texts, released

    def threads(self) -> list[ThreadSummary]:
        """Every thread, the most recently written first."""
        sizes = select(
            originals.c.thread,
            func.count().filter(originals.c.kind == "text"),
            func.sum(originals.c.size).filter(_RETAINED),
        ).group_by(originals.c.thread)
        written = select(records.c.thread, func.count(), func.max(records.c.created)).group_by(records.c.thread)
        with self.database.transaction() as connection:
            held = {thread: (count, int(size or 0)) for thread, count, size in connection.execute(sizes)}
            rows = [
                ThreadSummary(name, n, *held.get(name, (0, 0)), last) for name, n, last in connection.execute(written)
            ]
        return sorted(rows, key=lambda row: -row.last_written)

    def forget(self, thread: str) -> None:
        with self.database.transaction() as connection:
            for table in (records, originals):
                connection.execute(table.delete().where(table.c.thread == thread))
        if self.database.is_sqlite:
            with self.database.transaction() as connection:  # the log still holds the deleted pages
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
