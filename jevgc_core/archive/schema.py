"""The store's tables, and the way from each older format to this one."""

from collections.abc import Callable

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
    inspect,
    select,
)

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
)


def _create_tables(connection: Connection) -> None:
    metadata.create_all(connection)


MIGRATIONS: list[Callable[[Connection], None]] = [_create_tables]
"""Entry n takes a store from format n to format n + 1. New ones go at the end."""

LOCK_SPACE = 0x6A657667
"""Sets our advisory locks on PostgreSQL apart from those of other programs."""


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


def migrate(connection: Connection) -> None:
    """Bring the store up to date in one transaction, under a lock, since processes race to do it."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("BEGIN")
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({LOCK_SPACE})")
    for version in range(stored_format(connection), len(MIGRATIONS)):
        MIGRATIONS[version](connection)
        connection.execute(versions.insert().values(version=version + 1))
    connection.exec_driver_sql("COMMIT")
