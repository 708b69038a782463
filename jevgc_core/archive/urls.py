"""From the `store` setting to a database."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_data_path
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from jevgc_core.archive.database import Database
from jevgc_core.archive.sqlite import SqliteDatabase
from jevgc_core.errors import SettingsError, needs_extra


def database_for(store: str | None) -> Database:
    url = store_url(store)
    if url.get_backend_name() == "sqlite":
        return SqliteDatabase(url)
    with needs_extra("postgres"):
        from jevgc_core.archive.postgres import PostgresDatabase
    return PostgresDatabase(url)


def store_url(store: str | None) -> URL:
    if store is None:
        return URL.create("sqlite", database=str(user_data_path("jev-gc", appauthor=False) / _default_file_name()))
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
    path = os.path.expanduser(url.database)
    with suppress(FileNotFoundError):  # in a deleted working directory, it fails later like any unreachable store
        path = os.path.abspath(path)
    return url.set(database=path)


def _default_file_name() -> str:
    try:
        folder = Path.cwd()
    except FileNotFoundError:
        return "deleted-folder.db"
    return f"{folder.name[:40]}-{sha256(os.fsencode(folder)).hexdigest()[:12]}.db"
