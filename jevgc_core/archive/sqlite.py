"""A store in a SQLite file or in memory. SQLite has one writer at a time, so one connection serves a process."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, StaticPool, create_engine, event
from sqlalchemy.engine import ExceptionContext
from tenacity import Retrying, retry_if_exception_message, retry_if_result, stop_after_delay, wait_random

from jevgc_core.archive.database import Database
from jevgc_core.archive.schema import is_outdated, migrate
from jevgc_core.errors import StoreError
from jevgc_core.forks import around_fork

WAIT_SECONDS = 3.0


class SqliteDatabase(Database):
    def __init__(self, url: URL) -> None:
        super().__init__(url)
        around_fork(self._closed)

    def fetch_one(self, sql: str, values: dict[str, Any]) -> Any:
        with self._in_use():
            return self._driver.execute(sql, values).fetchone()

    def overwrite_deleted(self) -> None:
        """Write the file afresh. Deleting zeroes a row, but not the copies left where SQLite moved it between pages."""
        if not self.url.database:
            return
        with self._in_use():
            done = self._empty_log()  # first, since behind a reader the new file would only swell the log
            if done:
                self._driver.execute("VACUUM")
                done = self._empty_log()
        if not done:
            raise StoreError(
                f"The store {self.name} is being read by another process, so what was deleted is still in its files. "
                "Forget it again when that process is done."
            )

    def close(self) -> None:
        if self.url.database:  # closing a store in memory would empty it
            super().close()

    def _new_engine(self) -> Engine:
        self.turns = threading.RLock()
        engine = create_engine(
            "sqlite://",
            creator=partial(_connect, self.url.database),
            isolation_level="AUTOCOMMIT",
            paramstyle="named",
            poolclass=StaticPool,
            pool_reset_on_return=None,
        )
        event.listen(engine, "handle_error", _keep_connection)
        return engine

    def _open(self) -> None:
        self.engine.dispose()  # after a failure, a file that has been put right is opened afresh
        self._connection = self.engine.connect()
        self._driver: Any = self._connection.connection.driver_connection
        with self._transaction(None, long=False) as connection:
            outdated = is_outdated(connection)
        locked = retry_if_exception_message(match="database is locked")
        _retrying(retry=locked, reraise=True)(self._pragma, "journal_mode=WAL")
        if outdated:
            with self._transaction((), long=True) as connection:
                migrate(connection)
                connection.commit()

    @contextmanager
    def _transaction(self, locks: Sequence[str] | None, long: bool) -> Iterator[Connection]:
        self._driver.execute("BEGIN" if locks is None else "BEGIN IMMEDIATE")
        try:
            yield self._connection
        finally:
            self._connection.rollback()
            self._driver.rollback()

    def _empty_log(self) -> bool:
        """Move the write-ahead log into the file, unless a reader holds on to it."""
        retrying = _retrying(retry=retry_if_result(bool), retry_error_callback=lambda _: True)
        blocked = retrying(self._pragma, "wal_checkpoint(TRUNCATE)")
        return not blocked

    def _pragma(self, pragma: str) -> Any:
        # Until its row is read the statement stays open, and no transaction can commit.
        (row,) = self._driver.execute(f"PRAGMA {pragma}").fetchall()
        return row[0]

    @contextmanager
    def _closed(self) -> Iterator[None]:
        """A child that inherits an open file believes it holds the parent's locks, and its writes can be lost."""
        with self.turns:
            self.close()
            yield

    def _leave_parent(self) -> None:
        if self.url.database:  # of a store in memory, the child has its own copy
            super()._leave_parent()


def _connect(file: str | None) -> sqlite3.Connection:
    if file:
        path = Path(file)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():  # closing any other handle on an open database would drop SQLite's locks
            path.touch(mode=0o600)
    connection = sqlite3.connect(file or ":memory:", timeout=WAIT_SECONDS, check_same_thread=False)
    # With a write-ahead log, NORMAL survives a killed process, and spares each call a flush to the disk.
    connection.execute("PRAGMA synchronous=NORMAL")
    connection.execute("PRAGMA secure_delete=ON")
    return connection


def _keep_connection(error: ExceptionContext) -> None:
    """SQLAlchemy closes a connection that Ctrl-C interrupts, which would empty a store in memory."""
    error.is_disconnect = False


def _retrying(**options: Any) -> Retrying:
    """For the pragmas that do not always wait for a lock by themselves."""
    return Retrying(stop=stop_after_delay(WAIT_SECONDS), wait=wait_random(0, 0.02), **options)
