import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

from sqlalchemy import NullPool, create_engine

from jevgc import JevGC
from tests.core.chats import Chat, log, reachable, rows

BUDGET = 3000


def history(steps, seed=0):
    """Half of its results are written to the store on admission, and the rest by a collection."""
    chat = Chat()
    for at in range(steps):
        chat.step((rows if at % 2 else log)(seed * 1000 + at, 25))
    return chat.messages


def converse(gc, steps, thread="t", seed=0):
    return [gc.collect(history(length, seed), thread).messages for length in steps]


def alone(steps, seed=0):
    """What one process with a sound store sends."""
    with JevGC(BUDGET, "sqlite://") as gc:
        return converse(gc, steps, seed=seed)


def assert_stored(url, sent, thread="t", steps=None, seed=0):
    """A new instance can follow every ref of a prompt, from the store alone."""
    with JevGC(BUDGET, url) as gc:
        found = reachable(gc, sent, thread=thread)
        assert list(map(gc.span_id, found.values())) == list(found)
        assert steps is None or gc.restore(sent, thread) == history(steps, seed)
        assert gc.stats().failures == 0
    return found


@contextmanager
def outsider(url):
    """Another program's connection."""
    with create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        yield connection.exec_driver_sql


def processes():
    """They inherit nothing from the test, and start quickly."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "psycopg", "jevgc._gc", "sqlalchemy.dialects.postgresql"])
    return context


def replica():
    return ProcessPoolExecutor(1, processes())
