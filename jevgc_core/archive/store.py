"""Records and originals by thread, on any supported database."""

import time
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from jevgc_core.archive.index import keywords
from jevgc_core.archive.schema import checksum, forgotten, originals, records
from jevgc_core.archive.statements import IS_RETAINED, IS_TEXT, RETAINED_BYTES, Statements
from jevgc_core.archive.urls import database_for
from jevgc_core.digest import digest
from jevgc_core.errors import StoreError
from jevgc_core.messages import decode, encode
from jevgc_core.tokens import estimate_tokens

RELEASED_KEYWORDS = 200
RELEASED_DIGEST_TOKENS = 120
CAP_SLACK = 0.01
"""The store is measured each time this share of the cap has been written, and brought that far under it."""
MAX_KEY_CHARS = 256
DEFLATED, LEAST_DEFLATED_BYTES = "+z", 1000
REFS_PER_QUERY = 500
LONG_WRITE_BYTES = 1_000_000
TOMBSTONE_SECONDS = 30 * 86_400
"""How long the store remembers that a thread was forgotten."""

OriginalKind = Literal["text", "index", "messages"]
"""A result or a message's text; a listing of folded steps; the replaced messages, for `restore`."""


class Original(NamedTuple):
    ref: str
    text: str
    label: str = ""
    kind: OriginalKind = "text"
    keywords: str | None = None
    """Set once the content has been released. `text` is then only its digest."""


class StoredRecord(NamedTuple):
    id: str
    created: float
    body: str


class ThreadSummary(NamedTuple):
    thread: str
    records: int
    originals: int
    bytes: int
    last_written: float


class ThreadForgottenError(StoreError):
    """Records were refused because their thread was forgotten after they were made."""


class Store:
    def __init__(self, url: str | None, max_content_bytes: int | None = None) -> None:
        self.database = database_for(url)
        self._sql = Statements(self.database.engine.dialect)
        self._cap = max_content_bytes
        self._unmeasured = float("inf")

    def open(self) -> None:
        self.newest("")

    def newest(self, thread: str) -> tuple[int, str]:
        """The number and id of the thread's last record."""
        return self.database.fetch_one(self._sql.newest_sql, {"name": _key(thread)}) or (0, "")

    def records(self, thread: str, start: int = 1) -> list[StoredRecord]:
        query = select(records.c.id, records.c.created, records.c.body).order_by(records.c.seq)
        with self.database.read() as connection:
            rows = connection.execute(query.where(records.c.thread == _key(thread), records.c.seq >= start))
            return [StoredRecord(*row) for row in rows]

    def append(
        self,
        thread: str,
        after: tuple[int, str],
        new: Sequence[StoredRecord],
        texts: Collection[Original],
        *,
        held_since: float | None = None,
    ) -> bool:
        """Write records and the originals that they hide, all or nothing, if `after` is still the newest.

        `held_since` is the `time.time()` at which the oldest of them was made. If the thread has been forgotten
        since then, `ThreadForgottenError` is raised.
        """
        name = _key(thread)
        record_rows = [
            {"thread": name, "seq": seq, "id": record.id, "created": record.created, "body": record.body}
            for seq, record in enumerate(new, after[0] + 1)
        ]
        original_rows = [_row_of(name, original) for original in {text.ref: text for text in texts}.values()]
        size = sum(row["size"] for row in original_rows)
        measuring = self._cap is not None and self._unmeasured + size > self._cap * CAP_SLACK
        with self.database.write(self._locks(name), long=measuring or size > LONG_WRITE_BYTES) as connection:
            if held_since is not None and self._forgotten_since(connection, name, held_since):
                raise ThreadForgottenError("The thread was forgotten before these records could be written")
            if (connection.execute(self._sql.newest, {"name": name}).first() or (0, "")) != after:
                return False
            if record_rows:
                connection.execute(self._sql.put_record, record_rows)
            if original_rows:
                connection.execute(self._sql.put_original, original_rows)
            self._unmeasured += size
            if measuring and self._cap is not None:
                _release_down_to(connection, self._cap * (1 - CAP_SLACK))
                self._unmeasured = 0
        return True

    def _locks(self, name: str) -> list[str]:
        """Writers of one thread take turns. Under a cap all do, since each may release another's originals."""
        return [name] if self._cap is None else ["", name]

    def originals(self, thread: str, refs: Collection[str], *, touch: bool = False) -> dict[str, Original]:
        """Those of `refs` that the thread has. With `touch`, they count as used."""
        name, by_key = _key(thread), {_key(ref): ref for ref in refs}
        found, keys = {}, list(by_key)
        for start in range(0, len(keys), REFS_PER_QUERY):
            wanted = _having(name, keys[start : start + REFS_PER_QUERY])
            with self.database.read() as connection:
                rows = connection.execute(select(originals).where(wanted)).mappings().all()
            for row in rows:
                ref = by_key[row["ref"]]
                if (original := _original_of(row)) is None:
                    raise StoreError(f"The store {self.database.name} holds a damaged or altered original, {ref}")
                found[ref] = original._replace(ref=ref)
            if touch and self._cap is not None:
                # A full disk must not keep back what has been read.
                with suppress(StoreError), self.database.write(self._locks(name)) as connection:
                    connection.execute(originals.update().where(wanted).values(used=time.time()))
        return found

    def totals(self) -> tuple[int, int, int]:
        """Bytes of retained content, and how many texts there are and how many of them were released."""
        query = select(RETAINED_BYTES, func.count().filter(IS_TEXT), func.count().filter(IS_TEXT & ~IS_RETAINED))
        with self.database.read(long=True) as connection:
            size, texts, released = connection.execute(query).one()
        return int(size), texts, released

    def threads(self) -> list[ThreadSummary]:
        """Every thread, the most recently written first."""
        sizes = select(originals.c.thread, func.count().filter(IS_TEXT), RETAINED_BYTES).group_by(originals.c.thread)
        written = select(records.c.thread, func.count(), func.max(records.c.created)).group_by(records.c.thread)
        with self.database.read(long=True) as connection:
            held = {name: (count, int(size)) for name, count, size in connection.execute(sizes)}
            rows = connection.execute(written).all()
        summaries = [ThreadSummary(name, count, *held.get(name, (0, 0)), last) for name, count, last in rows]
        return sorted(summaries, key=lambda summary: -summary.last_written)

    def forget(self, *threads: str) -> None:
        """Delete threads. If copies must stay in a SQLite file for now, raise; any later call finishes the job."""
        for name in map(_key, threads):
            with self.database.write(self._locks(name), long=True) as connection:
                connection.execute(records.delete().where(records.c.thread == name))
                connection.execute(originals.delete().where(originals.c.thread == name))
                expired = connection.scalars(select(self._sql.now)).one() - TOMBSTONE_SECONDS
                connection.execute(forgotten.delete().where(forgotten.c.time < expired))
                connection.execute(self._sql.mark_forgotten, {"hash": _hash(name)})
        self.database.overwrite_deleted()

    def forgotten_since(self, thread: str, moment: float) -> bool:
        """Whether what this process made at `moment`, a `time.time()`, must be dropped because of a `forget`."""
        with self.database.read() as connection:
            return self._forgotten_since(connection, _key(thread), moment)

    def _forgotten_since(self, connection: Connection, name: str, moment: float) -> bool:
        # Two ages are compared, each by one clock, so the machines' clocks need not agree.
        age = time.time() - moment
        ago = connection.scalar(self._sql.forgotten_ago, {"hash": _hash(name)})
        # With no tombstone, it may have been forgotten just before the oldest that is kept.
        return age > (TOMBSTONE_SECONDS if ago is None else float(ago))


def _row_of(name: str, original: Original) -> dict[str, Any]:
    kind: str = original.kind
    content = encode(original.text)
    if kind != "text" and len(content) > LEAST_DEFLATED_BYTES:  # our own lists of messages repeat themselves
        kind, content = kind + DEFLATED, zlib.compress(content, 1)
    row = {"thread": name, "ref": _key(original.ref), "kind": kind, "size": len(content), "used": time.time()}
    row |= {"label": encode(original.label), "keywords": None, "content": content}
    return row | {"checksum": checksum(row)}


def _original_of(row: Mapping[Any, Any]) -> Original | None:
    """None if the row is not as it was written."""
    if row["checksum"] != checksum(row):
        return None
    try:
        words = None if row["keywords"] is None else decode(row["keywords"])
        is_deflated = row["kind"].endswith(DEFLATED) and words is None
        text = decode(zlib.decompress(row["content"]) if is_deflated else row["content"])
        return Original(row["ref"], text, decode(row["label"]), row["kind"].removesuffix(DEFLATED), words)
    except (UnicodeDecodeError, AttributeError):  # it was no longer text when a migration gave it a checksum
        return None


def _having(name: str, keys: Sequence[str]) -> ColumnElement[bool]:
    return (originals.c.thread == name) & originals.c.ref.in_(keys)


def _release_down_to(connection: Connection, target: float) -> None:
    excess = int(connection.scalars(select(RETAINED_BYTES)).one()) - target
    if excess <= 0:
        return
    by_use = select(originals.c.thread, originals.c.ref).where(IS_RETAINED).order_by(originals.c.used, originals.c.ref)
    for name, key in connection.execute(by_use).all():
        row = connection.execute(select(originals).where(_having(name, [key]))).mappings().one()
        connection.execute(originals.update().where(_having(name, [key])).values(_released(row)))
        excess -= row["size"]
        if excess <= 0:
            return


def _released(row: Mapping[Any, Any]) -> dict[str, bytes]:
    """The columns that change when an original keeps only a digest and keywords."""
    if (original := _original_of(row)) is None:  # a new checksum would vouch for the damage
        return {"content": b"", "keywords": b""}
    text = original.text if original.kind == "text" else ""
    short = digest(text, min(RELEASED_DIGEST_TOKENS, estimate_tokens(text) // 2), estimate_tokens)
    changed = {"content": encode(short), "keywords": encode(" ".join(keywords(text, RELEASED_KEYWORDS)))}
    return changed | {"checksum": checksum({**row, **changed})}


def _hash(name: str) -> bytes:
    return sha256(encode(name)).digest()


def _key(name: str) -> str:
    """A name as both databases can index it: they refuse lone surrogates, NUL or great length."""
    if len(name) <= MAX_KEY_CHARS and name.isprintable():
        return name
    return f"{''.join(filter(str.isprintable, name[:100]))}#{sha256(encode(name)).hexdigest()}"
