"""Connections to SQLite or PostgreSQL that survive a fork, a restart of the server and a broken disk."""

import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from hashlib import sha256
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from sqlalchemy import URL, Connection, Engine, StaticPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, NoSuchModuleError, SQLAlchemyError
from tenacity import Retrying, retry_if_exception_message, stop_after_delay, wait_random

from jevgc_core.archive.schema import MIGRATIONS, migrate, stored_format
from jevgc_core.errors import SettingsError, StoreError, needs_extra

WAIT_SECONDS = 3
REST_FACTOR = 10


class ConflictError(StoreError):
    """Another process wrote first."""


def store_url(store: str | None) -> URL:
    if store is None:
        folder = Path.cwd()
        name = f"{folder.name[:40]}-{sha256(os.fsencode(folder)).hexdigest()[:12]}.db"
        store = str(user_data_path("jev-gc", appauthor=False) / name)
    try:
        url = make_url(store) if "://" in store else URL.create("sqlite", database=store)
    except (ArgumentError, ValueError):
        raise SettingsError("setting store: not a database URL, such as sqlite:///jevgc.db") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url if "+" in url.drivername else url.set(drivername="postgresql+psycopg")
    if url.drivername not in ("sqlite", "sqlite+pysqlite"):
        raise SettingsError(f"setting store: {url.drivername} is not supported; use sqlite or postgresql+psycopg")
    if url.database in (None, "", ":memory:"):
        return URL.create("sqlite")
    return url.set(database=os.path.abspath(os.path.expanduser(url.database)))


class Database:
    def __init__(self, store: str | None) -> None:
        self.url = store_url(store)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._rest_until = 0.0
        self._start()

    def _start(self) -> None:
        self._pid, self._ready = os.getpid(), False
        self._lock = threading.RLock()
        self._connection: Connection | None = None
        self.engine = self._engine()
        self._finalizer = weakref.finalize(self, _dispose, self.engine, self._pid)

    def _engine(self) -> Engine:
        if self.is_sqlite:
            options = {"timeout": WAIT_SECONDS, "check_same_thread": False}
            engine = create_engine(self.url, connect_args=options, poolclass=StaticPool, hide_parameters=True)
            event.listen(engine, "connect", _configure_sqlite)
            return engine
        waits = {"connect_timeout": WAIT_SECONDS, "tcp_user_timeout": 5000 * WAIT_SECONDS}
        try:
            with needs_extra("postgres"):
                return create_engine(
                    self.url,
                    connect_args={key: value for key, value in waits.items() if key not in self.url.query},
                    pool_pre_ping=True,
                    pool_timeout=WAIT_SECONDS,
                    hide_parameters=True,
                )
        except NoSuchModuleError:
            raise SettingsError(f"setting store: unknown driver {self.url.drivername}") from None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Every failure is a `StoreError`. After a slow one the store is left alone, so that calls stay quick."""
        if self._pid != os.getpid():
            _INHERITED.append((self.engine, self._connection))
            self._start()
        started = time.monotonic()
        if started < self._rest_until:
            raise StoreError(f"The store {self.url} failed a moment ago")
        try:
            if not self._ready:
                self._prepare()
            # SQLite has one writer at a time anyway, and one kept connection saves a checkout on every call.
            with self._lock if self.is_sqlite else nullcontext():
                connection = self._connection or self.engine.connect()
                try:
                    yield connection
                    connection.commit()
                except BaseException:
                    connection.rollback()
                    raise
                finally:
                    if not self.is_sqlite:
                        connection.close()
        except IntegrityError as error:
            raise ConflictError("Another process wrote first") from error
        except (SQLAlchemyError, OSError) as error:
            now = time.monotonic()
            self._rest_until = now + REST_FACTOR * (now - started) if now - started > 0.5 else 0.0
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise StoreError(f"The store {self.url} failed: {cause}") from error

    def _prepare(self) -> None:
        with self._lock:
            if self._ready:
                return
            if self.is_sqlite and self.url.database:
                path = Path(self.url.database)
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not path.exists():  # closing any other handle on an open database would drop SQLite's locks
                    path.touch(mode=0o600)
            with self.engine.connect() as connection:
                outdated = stored_format(connection) < len(MIGRATIONS)
                connection.rollback()
                if self.is_sqlite:
                    # This one statement does not wait for a lock by itself.
                    locked = retry_if_exception_message(match=r"(?s).*database is locked")
                    patient = Retrying(
                        stop=stop_after_delay(WAIT_SECONDS), wait=wait_random(0, 0.02), retry=locked, reraise=True
                    )
                    patient(connection.exec_driver_sql, "PRAGMA journal_mode=WAL")
                if outdated:
                    migrate(connection)
            self._connection = self.engine.connect() if self.is_sqlite else None
            self._ready = True

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._finalizer()
            self._start()


_INHERITED: list[Any] = []
"""A forked child must neither use nor close its parent's connections."""


def _configure_sqlite(connection: Any, _: Any) -> None:
    # With a write-ahead log this survives a killed process, and spares each call a flush to the disk.
    connection.execute("PRAGMA synchronous=NORMAL")
    connection.execute("PRAGMA secure_delete=ON")


def _dispose(engine: Engine, pid: int) -> None:
    if pid == os.getpid():
        engine.dispose()
