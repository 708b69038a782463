"""Connections to SQLite or PostgreSQL that survive a fork, a restart of the server and a broken disk."""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack, closing
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

from platformdirs import user_data_path
from sqlalchemy import URL, Engine, StaticPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError
from tenacity import Retrying, retry_if_exception_message, stop_after_delay, wait_random

from jevgc_core.archive.schema import MIGRATIONS, migrate, stored_format
from jevgc_core.errors import SettingsError, StoreError, needs_extra

WAIT_SECONDS = 3.0
SLOW_SECONDS = 0.5
REST_FACTOR = 10

Driver = Any
"""A connection of sqlite3 or psycopg, in autocommit mode. What we use of them is the same."""
T = TypeVar("T")


def store_url(store: str | None) -> URL:
    if store is None:
        folder = Path.cwd()
        name = f"{folder.name[:40]}-{sha256(os.fsencode(folder)).hexdigest()[:12]}.db"
        return URL.create("sqlite", database=str(user_data_path("jev-gc", appauthor=False) / name))
    try:
        url = make_url(store) if "://" in store else URL.create("sqlite", database=store)
    except (ArgumentError, ValueError):
        raise SettingsError("setting store: not a database URL, such as sqlite:///jevgc.db") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername not in ("sqlite", "sqlite+pysqlite"):
        raise SettingsError(f"setting store: {url.drivername} is not supported; use sqlite or postgresql+psycopg")
    if url.host or url.query:
        raise SettingsError("setting store: a SQLite URL is three slashes and a path, as in sqlite:///jevgc.db")
    if not url.database or url.database == ":memory:":
        return URL.create("sqlite")
    return url.set(database=os.path.abspath(os.path.expanduser(url.database)))


class Database:
    def __init__(self, store: str | None) -> None:
        self.url = store_url(store)
        self.name = str(self.url.set(query={}))
        """Without the password, wherever it was given."""
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._rest_until = 0.0
        self._start()
        self._errors = (self._engine.dialect.loaded_dbapi.Error, SQLAlchemyError, OSError)
        if self.is_sqlite and self.url.database:
            with _FILES_LOCK:
                _FILES.add(self)

    def _start(self) -> None:
        self._ready, self._lock = False, threading.RLock()
        self._kept: Driver = None
        self._engine = _sqlite_engine(self.url) if self.is_sqlite else _postgres_engine(self.url)
        self._pid = os.getpid()
        # Not at exit, when a tracer provider may still have spans to write.
        weakref.finalize(self, _dispose, self._engine, self._pid).atexit = False

    def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """Call `work(connection, *arguments)`. Every failure is a `StoreError`, and undoes an open transaction."""
        if self._pid != os.getpid():
            self._leave_parent()
        if not self.is_sqlite:
            return self._attempt(self._pooled, work, arguments)
        # SQLite has one writer at a time anyway, and one kept connection saves a checkout on every call.
        with self._lock:
            return self._attempt(self._direct, work, arguments)

    def _attempt(self, use: Callable[..., Any], work: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        """After a slow failure the store is left alone for a while, so that calls stay quick."""
        started = monotonic()
        if started < self._rest_until:
            raise StoreError(f"The store {self.name} failed a moment ago")
        try:
            if not self._ready:
                self._prepare()
            result: T = use(work, arguments)
        except self._errors as error:
            if (spent := monotonic() - started) > SLOW_SECONDS:
                self._rest_until = monotonic() + REST_FACTOR * spent
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise StoreError(f"The store {self.name} failed: {cause}") from error
        return result

    def _direct(self, work: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        try:
            return work(self._kept, *arguments)
        except BaseException:
            self._kept.rollback()
            raise

    def _pooled(self, work: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        with closing(self._engine.raw_connection()) as pooled:  # the pool rolls back
            try:
                return work(pooled.driver_connection, *arguments)
            except self._errors:
                pooled.invalidate()
                raise

    def _prepare(self) -> None:
        with self._lock, ExitStack() as on_failure:
            if self._ready:
                return
            on_failure.callback(self._engine.dispose)  # so that a file that is put right is opened afresh
            if self.is_sqlite and self.url.database:
                path = Path(self.url.database)
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not path.exists():  # closing any other handle on an open database would drop SQLite's locks
                    path.touch(mode=0o600)
            with self._engine.connect() as connection:
                outdated = stored_format(connection) < len(MIGRATIONS)
                if self.is_sqlite:
                    # This one statement does not wait for a lock by itself.
                    locked = retry_if_exception_message(match=r"(?s).*database is locked")
                    patient = Retrying(
                        stop=stop_after_delay(WAIT_SECONDS), wait=wait_random(0, 0.02), retry=locked, reraise=True
                    )
                    # Until its row is read the statement stays open, and no transaction can commit.
                    patient(lambda: connection.exec_driver_sql("PRAGMA journal_mode=WAL").all())
                    self._kept = connection.connection.driver_connection
                if outdated:
                    migrate(connection)
            on_failure.pop_all()
            self._ready = True

    def close(self) -> None:
        """The next use opens it again. A store in memory stays open, since closing would empty it."""
        if self._pid == os.getpid() and (self.url.database or not self.is_sqlite):
            with self._lock:
                self._engine.dispose()
                self._ready, self._rest_until = False, 0.0

    def _leave_parent(self) -> None:
        if self.is_sqlite and not self.url.database:  # the child has its own copy
            self._pid, self._lock = os.getpid(), threading.RLock()
        else:
            _INHERITED.append(self._engine)
            self._start()


def _sqlite_engine(url: URL) -> Engine:
    options = {"timeout": WAIT_SECONDS, "check_same_thread": False}
    engine = create_engine(url, connect_args=options, poolclass=StaticPool, isolation_level="AUTOCOMMIT")
    # With a write-ahead log, NORMAL survives a killed process, and spares each call a flush to the disk.
    return _on_connect(engine, "PRAGMA synchronous=NORMAL", "PRAGMA secure_delete=ON")


def _postgres_engine(url: URL) -> Engine:
    milliseconds = int(WAIT_SECONDS * 1000)
    waits = {"connect_timeout": round(WAIT_SECONDS) or 1, "tcp_user_timeout": 5 * milliseconds}
    with needs_extra("postgres"):
        engine = create_engine(
            url,
            connect_args={key: value for key, value in waits.items() if key not in url.query},
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=True,
            pool_timeout=WAIT_SECONDS,
        )
    # A writer that has waited for a lock must see what the holder wrote, whatever the server's default.
    isolation = "SET default_transaction_isolation='read committed'"
    return _on_connect(engine, f"SET lock_timeout={milliseconds}", isolation)


def _on_connect(engine: Engine, *statements: str) -> Engine:
    @event.listens_for(engine, "connect")
    def configure(connection: Driver, _: object) -> None:
        for statement in statements:
            connection.execute(statement)
        connection.commit()

    return engine


def _dispose(engine: Engine, pid: int) -> None:
    if pid == os.getpid():
        engine.dispose()


_INHERITED: list[Engine] = []
"""A forked child must neither use nor close its parent's connections."""
_FILES: weakref.WeakSet[Database] = weakref.WeakSet()
_FILES_LOCK = threading.Lock()
_FORKING = ExitStack()


def _close_files() -> None:
    """A child that inherits an open SQLite file believes it holds the parent's locks, and its writes can be lost."""
    _FILES_LOCK.acquire()
    _FORKING.callback(_FILES_LOCK.release)
    for database in _FILES:
        if database._pid == os.getpid():
            _FORKING.enter_context(database._lock)
            database.close()


def _free_files() -> None:
    _FORKING.pop_all().close()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(before=_close_files, after_in_parent=_free_files, after_in_child=_free_files)
