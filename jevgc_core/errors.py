"""The errors that jev-gc raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class JevGCError(Exception):
    """The base of every error of ours. Its message is written for the user."""


class SettingsError(JevGCError, ValueError):
    """A setting is unknown or has a wrong value."""


class InputError(JevGCError, ValueError):
    """A message, a file or a catalog cannot be read, or is past a stated limit."""


class StoreError(JevGCError):
    """The store cannot be opened, read or written."""


class StoreFormatError(StoreError):
    """The store was written by a newer jev-gc."""


class MissingExtraError(JevGCError, ImportError):
    """A feature needs an extra that is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into an error that says how to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs jev-gc's [{extra}] extra ({error}). In a clone of jev-gc, run: "
            f'pip install ".[{extra}]"  (the name jev-gc on PyPI is another project)'
        ) from error
