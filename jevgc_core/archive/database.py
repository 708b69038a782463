"""What SQLite and PostgreSQL share: opening on first use, transactions, and turning every failure into one error."""

import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from time import monotonic
from typing import Any

from sqlalchemy import URL, Connection, Engine
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from jevgc_core.errors import StoreError
from jevgc_core.forks import after_fork, notice_fork

SLOW_SECONDS = 0.5
REST_FACTOR = 10
"""After a slow failure the store is left alone for this many times as long, so that calls stay quick."""

_INHERITED: list[Engine] = []
"""A forked child must neither use nor close its parent's connections."""


class Database(ABC):
    """It can be shared by threads and by forked workers. Every failure is a `StoreError`."""

    engine: Engine
    turns: AbstractContextManager[Any]
    """Lets in as many callers at once as there are connections."""

    def __init__(self, url: URL) -> None:
        self.url = url
        self.name = str(url.set(query={}))  # without the password, wherever it was given
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self._start()
        self._errors = (self.engine.dialect.loaded_dbapi.Error, SQLAlchemyError, OSError)
        after_fork(self._leave_parent)

    @abstractmethod
    def fetch_one(self, sql: str, values: dict[str, Any]) -> Any:
        """Run a compiled query straight on the driver, and give its first row or None."""

    @contextmanager
    def read(self, *, long: bool = False) -> Iterator[Connection]:
        """Lend a connection for queries. With `long`, a server may take minutes over each."""
        with self._in_use(), self._transaction(None, long) as connection:
            yield connection

    @contextmanager
    def write(self, locks: Sequence[str], *, long: bool = False) -> Iterator[Connection]:
        """Commit all of the block or nothing. Writers that name the same lock take turns."""
        with self._in_use(), self._transaction(locks, long) as connection:
            yield connection
            connection.commit()

    @abstractmethod
    def overwrite_deleted(self) -> None:
        """Leave no copy of deleted rows in the database's files, where that is in our power."""

    def close(self) -> None:
        """Close the connections. The next use opens them again."""
        notice_fork()
        with self.turns:
            self.engine.dispose()
            self._is_open, self._rest_until = False, 0.0

    @abstractmethod
    def _new_engine(self) -> Engine:
        """Make an engine in autocommit mode, and set `turns`."""

    @abstractmethod
    def _open(self) -> None:
        """Create or migrate the tables."""

    @abstractmethod
    def _transaction(self, locks: Sequence[str] | None, long: bool) -> AbstractContextManager[Connection]:
        """Begin a transaction, which only reads if `locks` is None. It is undone unless it is committed."""

    def _start(self) -> None:
        self._is_open, self._rest_until = False, 0.0
        self._opening = threading.Lock()
        self.engine = self._new_engine()
        self._finalizer = weakref.finalize(self, self.engine.dispose)
        self._finalizer.atexit = False  # a tracer provider may still have spans to write at exit

    def _leave_parent(self) -> None:
        self._finalizer.detach()
        _INHERITED.append(self.engine)
        self._start()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        notice_fork()
        # Failures are noted inside the locks, so that those who queued behind one do not wait again.
        with self.turns:
            if not self._is_open:
                with self._opening, self._noting_failure():
                    if not self._is_open:
                        self._open()
                        self._is_open = True
            with self._noting_failure():
                yield

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        started = monotonic()
        if started < self._rest_until:
            raise StoreError(f"The store {self.name} failed a moment ago")
        try:
            yield
        except self._errors as error:
            if (spent := monotonic() - started) > SLOW_SECONDS:
                self._rest_until = monotonic() + REST_FACTOR * spent
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise StoreError(f"The store {self.name} failed: {cause}") from error
