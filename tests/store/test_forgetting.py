"""What is forgotten is gone, or the caller is told that it is not."""

import gc as heap
import random
import time
from types import SimpleNamespace

import pytest

from jevgc import JevGC, StoreError
from jevgc_core.archive import sqlite
from jevgc_core.archive import store as store_module
from jevgc_core.archive.store import TOMBSTONE_SECONDS, Original, Store, StoredRecord, ThreadForgottenError
from tests.core import chats
from tests.store.helpers import BUDGET, outsider
from tests.store.test_store import put


def copies(folder, text):
    return sum(path.read_bytes().count(text.encode()) for path in folder.glob("store.db*"))


def write_held(store, thread, since):
    new = [StoredRecord("held", 0.0, "{}")]
    return store.append(thread, store.newest(thread), new, [Original("held", "late")], held_since=since)


def test_no_copy_stays_in_the_files_of_threads_that_share_pages(sqlite_url, tmp_path):
    rng, store = random.Random(0), Store(sqlite_url)
    names = [f"customer-{number:02}" for number in range(30)]
    for _ in range(1500):
        name = rng.choice(names)
        put(store, name, Original(f"r{rng.random()}", f"{name} " * rng.choice((1, 10, 60, 900))))
    rng.shuffle(names)
    for name in names:
        assert copies(tmp_path, name)
        store.forget(name)
        assert copies(tmp_path, name) == 0


def test_a_reader_that_keeps_copies_alive_is_an_error_until_forget_is_called_again(sqlite_url, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 0.6)
    gc = JevGC(BUDGET, sqlite_url)
    gc.collect([{"role": "user", "content": "My diagnosis. " * 5000}], "patient-7")
    with outsider(sqlite_url) as sql:
        sql("BEGIN")
        sql("SELECT count(*) FROM jevgc_originals").all()
        with pytest.raises(StoreError, match="being read by another process"):
            gc.forget("patient-7")
        sql("COMMIT")
        gc.forget("patient-7")
        assert copies(tmp_path, "diagnosis") == copies(tmp_path, "patient-7") == 0


@pytest.mark.parametrize("written_before", [False, True])
def test_records_made_before_a_forget_are_refused(url, written_before):
    replica, made = Store(url), time.time()
    if written_before:
        put(replica, "t", Original("a", "first"))
    Store(url).forget("t")
    assert replica.forgotten_since("t", made)
    with pytest.raises(ThreadForgottenError):
        write_held(replica, "t", made)
    assert replica.threads() == []
    assert replica.totals() == (0, 0, 0)
    assert write_held(replica, "another", made)


def test_a_forgotten_thread_can_start_again_at_once_and_be_forgotten_again(url):
    store = Store(url)
    for _ in range(20):
        store.forget("t")
        made = time.time()
        assert write_held(store, "t", made)
    store.forget("t")
    assert store.forgotten_since("t", made)


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_a_replicas_clock_need_not_agree_with_the_servers(postgres_url, monkeypatch, skew):
    clock = SimpleNamespace(time=lambda: time.time() + skew)
    monkeypatch.setattr(store_module, "time", clock)
    store, before = Store(postgres_url), clock.time()
    store.forget("t")
    assert store.forgotten_since("t", before)
    assert not store.forgotten_since("t", clock.time())


def test_old_tombstones_are_swept_and_records_as_old_are_still_refused(url):
    store = Store(url)
    store.forget("old")
    with outsider(url) as sql:
        sql(f"UPDATE jevgc_forgotten SET time = time - {TOMBSTONE_SECONDS + 10}")
        store.forget("new")
        assert sql("SELECT count(*) FROM jevgc_forgotten").scalar() == 1
    assert store.forgotten_since("old", time.time() - TOMBSTONE_SECONDS - 20)
    assert not store.forgotten_since("old", time.time() - 20)


def test_a_replica_does_not_write_back_what_it_held_while_the_thread_was_forgotten(url, monkeypatch):
    def unreachable(*arguments, **options):
        raise StoreError("The store does not answer")

    with JevGC(2000, url) as replica, JevGC(2000, url) as other:
        with monkeypatch.context() as outage:
            outage.setattr(replica.collector.store, "append", unreachable)
            chats.work(replica, chats.Chat(), chats.logs(20))
        other.forget("t")
    assert replica.stats().collections > 0
    assert other.cold_index("t") == []
    assert other.collector.store.records("t") == []


def test_no_cache_in_memory_keeps_a_forgotten_threads_words(sqlite_url):
    def holders():
        heap.collect()
        pending, seen, found = heap.get_objects(), set(), 0
        while pending:
            for value in heap.get_referents(pending.pop()):
                if type(value) is str:
                    found += "zebra" in value and "4471" in value
                elif type(value) in (tuple, dict) and not heap.is_tracked(value) and id(value) not in seen:
                    seen.add(id(value))
                    pending.append(value)
        return found

    def talk():
        secret = "-".join(["zebra", str(4470 + 1)])
        chat = chats.Chat().step(chats.Use(f"{chats.log(1)} {secret}", arguments={"account": secret}))
        chats.work(gc, chat, chats.logs(20))
        gc.recall(query=secret, thread="t")

    gc, before = JevGC(2000, sqlite_url), holders()
    talk()
    assert holders() > before
    gc.forget("t")
    assert holders() == before
