"""The store's tables, and the way from each older format to this one."""

from bisect import bisect
from collections.abc import Callable, Mapping
from hashlib import sha256
from itertools import accumulate
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    bindparam,
    func,
    inspect,
    select,
    tuple_,
)

from jevgc_core.archive.format_1 import upgraded_record
from jevgc_core.errors import StoreFormatError

metadata = MetaData()

versions = Table("jevgc_format", metadata, Column("version", Integer, primary_key=True, autoincrement=False))

records = Table(
    "jevgc_records",
    metadata,
    Column("thread", Text, primary_key=True),
    # Numbered per thread and without gaps, so that a process can ask for what it has missed.
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("body", Text, nullable=False),
    Column("format", Integer, default=2),  # a release that does not know this column cannot write a record
)

originals = Table(
    "jevgc_originals",
    metadata,
    Column("thread", Text, primary_key=True),
    Column("ref", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("used", Double, nullable=False),
    Column("label", LargeBinary, nullable=False),
    Column("keywords", LargeBinary),  # set when the content is released, and `content` is then its digest
    Column("content", LargeBinary, nullable=False),
    Column("checksum", LargeBinary),
)

forgotten = Table(
    "jevgc_forgotten",
    metadata,
    Column("thread_hash", LargeBinary, primary_key=True),
    Column("time", Double, nullable=False, index=True),
)

BATCH_ROWS, BATCH_BYTES = 500, 8_000_000


def checksum(row: Mapping[Any, Any]) -> bytes:
    """A hash of an original's row, by which a later change to it is noticed."""
    hashed = sha256()
    for column in ("thread", "ref", "kind", "label", "keywords", "content"):
        value = row[column]
        part = value if isinstance(value, bytes) else ascii(value).encode()
        hashed.update(len(part).to_bytes(8, "big"))
        hashed.update(part)
    return hashed.digest()[:16]


def _create_format_1(connection: Connection) -> None:
    """The tables as they were first released. A new store takes the same steps as an old one."""
    binary = LargeBinary().compile(connection.dialect)
    for statement in (
        "CREATE TABLE jevgc_format (version INTEGER NOT NULL, PRIMARY KEY (version))",
        "CREATE TABLE jevgc_records (thread TEXT NOT NULL, seq INTEGER NOT NULL, id TEXT NOT NULL, "
        "created DOUBLE PRECISION NOT NULL, body TEXT NOT NULL, PRIMARY KEY (thread, seq))",
        "CREATE TABLE jevgc_originals (thread TEXT NOT NULL, ref TEXT NOT NULL, kind TEXT NOT NULL, "
        f"size BIGINT NOT NULL, used DOUBLE PRECISION NOT NULL, label {binary} NOT NULL, keywords {binary}, "
        f"content {binary} NOT NULL, PRIMARY KEY (thread, ref))",
    ):
        connection.exec_driver_sql(statement)


def _upgrade_to_format_2(connection: Connection) -> None:
    _refuse_records_of_format_1(connection)
    _add_checksums(connection)
    forgotten.create(connection)
    _rewrite_records(connection)


def _rewrite_records(connection: Connection) -> None:
    key = (records.c.thread, records.c.seq)
    batch = select(*key, records.c.body).order_by(*key).limit(BATCH_ROWS)
    rewrite = records.update().where(records.c.thread == bindparam("name"), records.c.seq == bindparam("number"))
    rows = connection.execute(batch).all()
    while rows:
        connection.execute(
            rewrite, [{"name": name, "number": seq, "body": upgraded_record(body)} for name, seq, body in rows]
        )
        rows = connection.execute(batch.where(tuple_(*key) > tuple(rows[-1][:2]))).all()


def _refuse_records_of_format_1(connection: Connection) -> None:
    """A process of the first release checks the format only at start-up. Each of its writes includes a record."""
    if connection.dialect.name == "sqlite":  # it cannot add a required column that has no default
        connection.exec_driver_sql("ALTER TABLE jevgc_records ADD COLUMN format INTEGER")
        connection.exec_driver_sql(
            "CREATE TRIGGER jevgc_needs_format BEFORE INSERT ON jevgc_records WHEN NEW.format IS NULL "
            "BEGIN SELECT RAISE(ABORT, 'it has a newer format; upgrade jev-gc'); END"
        )
    else:
        connection.exec_driver_sql("ALTER TABLE jevgc_records ADD COLUMN format INTEGER NOT NULL DEFAULT 2")
        connection.exec_driver_sql("ALTER TABLE jevgc_records ALTER COLUMN format DROP DEFAULT")


def _add_checksums(connection: Connection) -> None:
    binary = LargeBinary().compile(connection.dialect)
    connection.exec_driver_sql(f"ALTER TABLE jevgc_originals ADD COLUMN checksum {binary}")
    key = (originals.c.thread, originals.c.ref)
    fill = originals.update().where(originals.c.thread == bindparam("name"), originals.c.ref == bindparam("wanted"))
    sizes = select(*key, func.length(originals.c.content)).order_by(*key).limit(BATCH_ROWS)
    upcoming = connection.execute(sizes).all()
    while upcoming:
        count = max(bisect(list(accumulate(size for _, _, size in upcoming)), BATCH_BYTES), 1)
        first, last = tuple(upcoming[0][:2]), tuple(upcoming[count - 1][:2])
        rows = connection.execute(select(originals).where(tuple_(*key) >= first, tuple_(*key) <= last)).mappings()
        filled = [{"name": row["thread"], "wanted": row["ref"], "checksum": checksum(row)} for row in rows]
        connection.execute(fill, filled)
        upcoming = connection.execute(sizes.where(tuple_(*key) > last)).all()


MIGRATIONS: list[Callable[[Connection], None]] = [_create_format_1, _upgrade_to_format_2]
"""Entry n takes a store from format n to format n + 1. New ones go at the end."""


def stored_format(connection: Connection) -> int:
    """0 for an empty store. A newer format is refused before anything is written."""
    if not inspect(connection).has_table(versions.name):
        return 0
    version: int = max(connection.scalars(select(versions.c.version)), default=0)
    if version > len(MIGRATIONS):
        raise StoreFormatError(
            f"The store {connection.engine.url.set(query={})} has format {version}, and this jev-gc reads up to "
            f"format {len(MIGRATIONS)}. Upgrade jev-gc, or name another store."
        )
    return version


def is_outdated(connection: Connection) -> bool:
    return stored_format(connection) < len(MIGRATIONS)


def migrate(connection: Connection) -> None:
    """Bring the store up to date. The caller holds a transaction and a lock, since processes race to do it."""
    for version in range(stored_format(connection), len(MIGRATIONS)):
        MIGRATIONS[version](connection)
        connection.execute(versions.insert().values(version=version + 1))
