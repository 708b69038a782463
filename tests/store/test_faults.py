"""The agent carries on, within its budget, and no ref that it has seen is left dangling."""

import itertools
import multiprocessing
import os
import random
import resource
import signal
import socket
import sys
import tempfile
import time
from contextlib import suppress

import pytest

from jevgc import JevGC, StoreError
from jevgc_core.archive import database, sqlite
from tests.core.chats import reachable
from tests.store.helpers import BUDGET, alone, assert_stored, converse, history, outsider, replica

STEPS = range(14)


def carry_on(gc, steps):
    """While the store is down."""
    sent = converse(gc, steps)
    assert sent == alone(STEPS)[steps[0] : steps[-1] + 1]
    found = reachable(gc, sent[-1], thread="t", messages=history(steps[-1]))
    assert found
    assert list(map(gc.span_id, found.values())) == list(found)
    assert gc.stats().failures


def recover(gc, url):
    """Once it is back, the next call writes all that was held."""
    failures = gc.stats().failures
    (sent,) = converse(gc, STEPS[-1:])
    assert gc.stats().failures == failures
    assert sent == alone(STEPS)[-1]
    assert assert_stored(url, sent, steps=STEPS[-1])


def collect_until_killed(gc, thread, pipe, before_commit):
    def die_on_commit(frame, event, function):
        if (function.__name__ if event == "c_call" else frame.f_code.co_name) == "commit":
            os.kill(os.getpid(), signal.SIGKILL)

    for step in itertools.count(8, 6):  # six new steps do not fit, so every call collects
        pipe.send((step, gc.collect(history(step), thread).messages))
        if before_commit:
            sys.setprofile(die_on_commit)


def test_kill_9_in_the_middle_of_a_collection(url):
    """The moment is random, and in every other round just before a write is committed."""
    rng = random.Random(0)
    with replica() as parent:
        seen = parent.submit(
            kill_workers, url, [rng.random() for _ in range(100 if url.startswith("sqlite") else 20)]
        ).result(600)
    with JevGC(BUDGET, url) as gc:
        for thread, step, sent in seen:
            assert gc.restore(sent, thread) == history(step)
            assert gc.collect(history(step), thread).messages == sent
            found = reachable(gc, sent, thread=thread)
            assert list(map(gc.span_id, found.values())) == list(found) != []
            assert gc.restore(gc.collect(history(step + 6), thread).messages, thread) == history(step + 6)
        assert gc.stats().failures == 0


def kill_workers(url, moments):
    """Gives the last prompt that each worker handed out."""
    gc, seen, context = JevGC(BUDGET, url), [], multiprocessing.get_context("fork")
    converse(gc, [8], "warm-up")
    for number, moment in enumerate(moments):
        ours, theirs = context.Pipe(duplex=False)
        worker = context.Process(target=collect_until_killed, args=(gc, f"t{number}", theirs, number % 2))
        worker.start()
        theirs.close()
        last = ours.recv()
        if not number % 2:
            time.sleep(moment * 0.02)
            worker.kill()
        with suppress(EOFError, OSError):
            while True:
                last = ours.recv()
        worker.join()
        assert worker.exitcode == -signal.SIGKILL
        seen.append((f"t{number}", *last))
    return seen


def fill_the_disk(url):
    gc = JevGC(BUDGET, url)
    converse(gc, STEPS[:5])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(url.removeprefix("sqlite:///") + "-wal"), limits[1]))
    carry_on(gc, STEPS[5:-1])
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    recover(gc, url)


def test_a_full_disk(sqlite_url):
    with replica() as process:
        process.submit(fill_the_disk, sqlite_url).result(120)


def live_in(home):
    JevGC(BUDGET, "sqlite://").collect(history(13))  # loads all code, which another user may not be able to read
    os.environ.update(HOME=home, XDG_DATA_HOME="", JEVGC_STORE="")
    os.chdir(home)
    if os.geteuid() == 0:  # root may write anywhere
        os.setuid(65534)
    carry_on(JevGC(BUDGET), STEPS)


def test_a_read_only_home():
    with tempfile.TemporaryDirectory() as home, replica() as process:
        os.chmod(home, 0o555)
        process.submit(live_in, home).result(120)
        assert not os.listdir(home)


@pytest.fixture
def delete_folder(tmp_path, monkeypatch):
    """A function that deletes the working directory."""
    monkeypatch.delenv("JEVGC_STORE")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / "release-1").mkdir()
    monkeypatch.chdir(folder)
    return folder.rmdir


@pytest.mark.parametrize("store", [None, "~/store.db", "sqlite://"])
def test_a_deleted_working_directory(delete_folder, store):
    earlier = JevGC(BUDGET, store)
    delete_folder()
    earlier.close()
    for gc in (earlier, JevGC(BUDGET, store)):
        assert converse(gc, STEPS) == alone(STEPS)
        assert gc.stats().failures == 0


def test_a_store_inside_a_deleted_working_directory(delete_folder):
    delete_folder()
    carry_on(JevGC(BUDGET, "store.db"), STEPS)


def test_a_locked_store_is_waited_for_once_and_then_left_alone(url, monkeypatch):
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 0.6)
    monkeypatch.setattr("jevgc_core.archive.postgres.LOCK_SECONDS", 0.6)
    monkeypatch.setattr(database, "REST_FACTOR", 1000)
    gc = JevGC(BUDGET, url)
    converse(gc, STEPS[:5])
    with outsider(url) as sql:
        sql("BEGIN EXCLUSIVE" if url.startswith("sqlite") else "BEGIN; LOCK jevgc_records")
        carry_on(gc, STEPS[5:-1])
    with pytest.raises(StoreError, match="a moment ago"):
        gc.archive_stats()
    monkeypatch.setattr(database, "monotonic", lambda: time.monotonic() + 10**5)
    recover(gc, url)


def test_a_file_that_is_no_database_is_left_as_it_is(sqlite_url, tmp_path, caplog):
    (path := tmp_path / "store.db").write_bytes(junk := b"My notes.\n" * 500)
    gc = JevGC(BUDGET, sqlite_url)
    carry_on(gc, STEPS[:-1])
    assert path.read_bytes() == junk
    (warning,) = caplog.messages
    assert str(path) in warning
    path.unlink()
    recover(gc, sqlite_url)


@pytest.mark.parametrize("damage", ["pages", "record"])
def test_a_corrupt_store(sqlite_url, tmp_path, damage):
    with JevGC(BUDGET, sqlite_url) as gc:
        converse(gc, STEPS[:8])
    if damage == "pages":
        content = (tmp_path / "store.db").read_bytes()
        (tmp_path / "store.db").write_bytes(content[:8192].ljust(len(content), b"\xaa"))
    else:
        with outsider(sqlite_url) as sql:
            sql("UPDATE jevgc_records SET body = substr(body, 9) WHERE seq = 2")
    carry_on(JevGC(BUDGET, sqlite_url), STEPS)


def test_a_loop_that_keeps_only_the_view_gets_its_originals_back_after_an_outage(url):
    gc, kept = JevGC(BUDGET, url), []
    for step in range(24):
        if step in (8, 16):
            with outsider(url) as sql:
                sql("ALTER TABLE {} RENAME TO {}".format(*("jevgc_originals", "away")[:: 1 if step == 8 else -1]))
        view = gc.collect(kept + history(step)[2 * step :], "t")
        kept = view.messages
        assert 0 < view.tokens <= BUDGET
    assert gc.stats().failures
    assert assert_stored(url, kept, steps=23)


def test_close_writes_what_an_outage_left_unsaved(tmp_path):
    (blocker := tmp_path / "folder").touch()
    with JevGC(BUDGET, blocker / "store.db") as gc:
        carry_on(gc, STEPS)
        blocker.unlink()
    assert assert_stored(blocker / "store.db", alone(STEPS)[-1], steps=STEPS[-1])


def test_postgres_restarting(postgres, postgres_url, monkeypatch):
    monkeypatch.setattr(database, "REST_FACTOR", 0)
    gc = JevGC(BUDGET, postgres_url)
    converse(gc, STEPS[:3])
    postgres.stop()
    postgres.start()
    converse(gc, STEPS[3:5])
    assert gc.stats().failures == 0
    postgres.stop()
    try:
        carry_on(gc, STEPS[5:-1])
    finally:
        postgres.start()
    recover(gc, postgres_url)


@pytest.mark.parametrize("address", ["me:hunter2@127.0.0.1:{}/db", "me@127.0.0.1:{}/db?password=hunter2"])
def test_a_postgres_that_is_down_at_start_up_is_logged_without_its_password(address, caplog):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        carry_on(JevGC(BUDGET, "postgresql://" + address.format(unheard.getsockname()[1])), STEPS)
    assert "127.0.0.1" in caplog.text
    assert "hunter2" not in caplog.text
