"""A store on PostgreSQL. Nothing outlasts a transaction on the server, so PgBouncer may sit in between."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from time import monotonic
from typing import Any, TypeVar, cast

import psycopg
from sqlalchemy import Connection, Engine, create_engine, event, func, select

from jevgc_core.archive.database import Database
from jevgc_core.archive.schema import is_outdated, migrate

CONNECTIONS, IDLE_CONNECTIONS = 15, 5
LOCK_SPACE = 0x6A657667
"""Sets our advisory locks apart from those of other programs."""

CONNECT_SECONDS = 2  # the least that the driver accepts
LOCK_SECONDS = 2.0
SILENT_SECONDS = 2.4
"""A server that neither takes nor sends a byte for this long is given up."""
CHECK_SECONDS, LONG_SECONDS = 0.4, 600.0
"""In long work silence is normal. The server is checked that often, and given that long for each statement."""
ABANDONED_SECONDS = 60.0
"""The server ends a transaction that has heard nothing from us for this long, which frees its locks."""

T = TypeVar("T")


class PostgresDatabase(Database):
    def fetch_one(self, sql: str, values: dict[str, Any]) -> Any:
        with self._in_use(), self._connection() as connection:
            # Sent as one text, the statements are one transaction and take one round trip.
            cursor = psycopg.ClientCursor(_driver(connection))
            cursor.execute(f"{_lock_timeout()}; {sql}", values)
            cursor.nextset()
            return cursor.fetchone()

    def overwrite_deleted(self) -> None:
        """Do nothing: the server reuses the space of deleted rows in its own time."""

    def _new_engine(self) -> Engine:
        self.turns = threading.Semaphore(CONNECTIONS)
        waits = {"connect_timeout": CONNECT_SECONDS, "tcp_user_timeout": 15_000}
        engine = create_engine(
            self.url,
            connect_args={key: value for key, value in waits.items() if key not in self.url.query},
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=True,
            pool_size=IDLE_CONNECTIONS,
            max_overflow=CONNECTIONS - IDLE_CONNECTIONS,
        )
        event.listen(engine, "do_connect", _connect)
        return engine

    def _open(self) -> None:
        with self._transaction(None, long=False) as connection:
            outdated = is_outdated(connection)
        if outdated:
            with self._transaction((), long=True) as connection:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({LOCK_SPACE})")
                migrate(connection)
                connection.commit()

    @contextmanager
    def _transaction(self, locks: Sequence[str] | None, long: bool) -> Iterator[Connection]:
        with self._connection() as connection:
            # A writer that has waited for a lock must see what the holder wrote, whatever the server's default.
            connection.exec_driver_sql(
                f"BEGIN ISOLATION LEVEL READ COMMITTED; {_lock_timeout()}; "
                f"SET LOCAL idle_in_transaction_session_timeout='{ABANDONED_SECONDS}s'"
            )
            for name in locks or ():
                connection.execute(select(func.pg_advisory_xact_lock(LOCK_SPACE, func.hashtext(name))))
            driver = _driver(connection)
            driver.in_long_work = long
            try:
                yield connection
            finally:
                driver.in_long_work = False

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                try:
                    yield connection
                except (TimeoutError, psycopg.OperationalError):
                    connection.invalidate()
                    raise
        except TimeoutError:
            self.engine.dispose()  # idle connections tend to go silent together, and each would cost another wait
            raise


def _driver(connection: Connection) -> "_WatchedConnection":
    return cast(_WatchedConnection, connection.connection.driver_connection)


def _lock_timeout() -> str:
    return f"SET LOCAL lock_timeout='{LOCK_SECONDS}s'"


class _WatchedConnection(psycopg.Connection[Any]):
    """A connection that gives up on a silent server. The driver has no setting for that, and would wait for ever."""

    in_long_work = False
    connect_again: Callable[[], psycopg.Connection[Any]]

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._watch(gen), *arguments, **options)

    def _watch(self, exchange: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """Pass on an exchange with the server. Ten times a second or more, it is told whether the socket is ready."""
        heard = checked = monotonic()
        try:
            wanted = next(exchange)
            while True:
                asked = monotonic()  # read before the wait, so that a pause of our own is not taken for silence
                ready = yield wanted
                if ready:
                    heard = checked = monotonic()
                elif asked - heard > (LONG_SECONDS if self.in_long_work else SILENT_SECONDS):
                    self._give_up()
                elif self.in_long_work and asked - checked > CHECK_SECONDS:
                    self._check_server()
                    checked = monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            return cast(T, end.value)

    def _check_server(self) -> None:
        try:
            self.connect_again().close()
        except psycopg.errors.ConnectionTimeout:
            self._give_up()
        except psycopg.OperationalError:
            pass  # a refusal, such as "too many clients", is an answer too

    def _give_up(self) -> None:
        self.close()
        # Not an error of the driver's, after which the pool would spend more time on connecting again.
        raise TimeoutError("the server has stopped answering")


def _connect(_dialect: object, _record: object, arguments: list[Any], options: dict[str, Any]) -> _WatchedConnection:
    # A prepared statement stays on one server connection, and a pooler may give us another next time.
    connect = partial(_WatchedConnection.connect, *arguments, **options, prepare_threshold=None)
    connection = connect()
    connection.connect_again = connect
    return connection
