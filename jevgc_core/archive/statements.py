"""The statements that every call or every write runs. They are built once, since that costs more than running them."""

import time
from importlib import import_module

from sqlalchemy import ColumnElement, Dialect, Double, Insert, bindparam, cast, extract, func, null, select

from jevgc_core.archive.schema import forgotten, originals, records

IS_TEXT = originals.c.kind == "text"
IS_RETAINED = originals.c.keywords.is_(None)
RETAINED_BYTES = func.coalesce(func.sum(originals.c.size).filter(IS_RETAINED), 0)


class Statements:
    def __init__(self, dialect: Dialect) -> None:
        in_thread = records.c.thread == bindparam("name")
        last = select(func.max(records.c.seq)).where(in_thread).correlate(None).scalar_subquery()
        self.newest = select(records.c.seq, records.c.id).where(in_thread, records.c.seq == last)
        self.newest_sql = str(self.newest.compile(dialect=dialect))
        """For the driver, since running it through SQLAlchemy would cost many times as much as the query."""

        self.put_record: Insert = records.insert()
        insert = import_module(f"sqlalchemy.dialects.{dialect.name}").insert
        original = insert(originals)
        # Content that comes again takes the place of its released self.
        fresh = {name: original.excluded[name] for name in ("kind", "size", "used", "label", "content", "checksum")}
        self.put_original: Insert = original.on_conflict_do_update(
            index_elements=["thread", "ref"], set_=fresh | {"keywords": null()}, where=~IS_RETAINED
        )
        if dialect.name == "postgresql":
            # This sends many rows as one statement. After a pipeline of them, the server's idle timeout would be off.
            self.put_record = self.put_record.returning(records.c.seq)
            self.put_original = self.put_original.returning(originals.c.size)

        self.now = _clock(dialect)
        self.forgotten_ago = select(self.now - forgotten.c.time).where(forgotten.c.thread_hash == bindparam("hash"))
        self.mark_forgotten = (
            insert(forgotten)
            .values(thread_hash=bindparam("hash"), time=self.now)
            .on_conflict_do_update(index_elements=["thread_hash"], set_={"time": self.now})
        )


def _clock(dialect: Dialect) -> ColumnElement[float]:
    """The time on the database's machine, which is the one clock that all replicas share."""
    if dialect.name == "sqlite":
        return bindparam("now", callable_=time.time, type_=Double())
    return cast(extract("epoch", func.clock_timestamp()), Double())
