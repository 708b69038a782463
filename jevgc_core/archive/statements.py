"""Every statement of the store, compiled once. Running one through SQLAlchemy would cost more than the query."""

from functools import cache
from importlib import import_module

from sqlalchemy import ClauseElement, bindparam, func, literal_column, null, select

from jevgc_core.archive.schema import LOCK_SPACE, originals, records

REF_SLOTS = [f"ref{slot}" for slot in range(32)]
"""Originals are fetched in batches of a fixed size, so that one statement serves."""


@cache
class Statements:
    def __init__(self, is_sqlite: bool) -> None:
        database = import_module("sqlalchemy.dialects.sqlite" if is_sqlite else "sqlalchemy.dialects.postgresql")
        dialect = database.dialect(paramstyle="named" if is_sqlite else "pyformat")

        def sql(statement: ClauseElement) -> str:
            return str(statement.compile(dialect=dialect))

        record, original = records.c, originals.c
        own_records, own_originals = record.thread == bindparam("name"), original.thread == bindparam("name")
        one = own_originals & (original.ref == bindparam("wanted"))
        several = own_originals & original.ref.in_([bindparam(slot) for slot in REF_SLOTS])
        retained, is_text = original.keywords.is_(None), original.kind == literal_column("'text'")
        size = func.sum(original.size).filter(retained)

        self.begin = "BEGIN IMMEDIATE" if is_sqlite else "BEGIN"
        self.lock = "" if is_sqlite else f"SELECT pg_advisory_xact_lock({LOCK_SPACE}, hashtext(%(name)s))"

        last = select(func.max(record.seq)).where(own_records).correlate(None).scalar_subquery()
        self.newest = sql(select(record.seq, record.id).where(own_records, record.seq == last))
        since = record.seq >= bindparam("start")
        self.records = sql(select(record.body).where(own_records, since).order_by(record.seq))
        self.put_record = sql(records.insert())

        new = database.insert(originals)
        # Content that comes again takes the place of its released self.
        fresh = {"content": new.excluded.content, "keywords": null(), "used": new.excluded.used}
        self.put_original = sql(
            new.on_conflict_do_update(index_elements=["thread", "ref"], set_=fresh, where=~retained)
        )
        fields = (original.ref, original.content, original.label, original.kind, original.keywords)
        self.originals = sql(select(*fields).where(several))
        self.touch = sql(originals.update().where(several).values(used=bindparam("now")))

        by_use = select(original.thread, original.ref, original.size, original.kind).where(retained)
        self.by_use = sql(by_use.order_by(original.used, original.ref))
        self.content = sql(select(original.content).where(one))
        self.release = sql(
            originals.update().where(one).values(content=bindparam("short"), keywords=bindparam("words"))
        )

        self.totals = sql(select(size, func.count().filter(is_text), func.count().filter(is_text & ~retained)))
        self.sizes = sql(select(original.thread, func.count().filter(is_text), size).group_by(original.thread))
        self.written = sql(select(record.thread, func.count(), func.max(record.created)).group_by(record.thread))
        self.forget = [sql(records.delete().where(own_records)), sql(originals.delete().where(own_originals))]
