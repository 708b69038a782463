"""The store itself, on both databases."""

import json
import shutil
import stat
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from jevgc import JevGC, StoreError
from jevgc_core.archive import schema
from jevgc_core.archive.store import Original, Store, StoredRecord
from jevgc_core.conversation.history import Anchor
from jevgc_core.conversation.records import Change, Collection, Move, Page, dump_record, load_record
from tests.core.chats import log
from tests.store.helpers import BUDGET, alone, assert_stored, converse, history, outsider
from tests.store.make_format_1 import FIXTURE, STEPS

AWKWARD = "a\x00b \ud83d 港 '; DROP TABLE jevgc_records; -- %(name)s :name \r\n"


def put(store, thread, *texts):
    record = StoredRecord(uuid.uuid4().hex, 0.0, "{}")
    assert store.append(thread, store.newest(thread), [record], texts)


@pytest.mark.parametrize("name", ["t", "", AWKWARD, log(1, 200)], ids=["plain", "empty", "awkward", "long"])
def test_any_text_and_any_name_come_back(url, name):
    changes, moves = (Change(1, 0, name, "excerpts", AWKWARD),), (Move(name, AWKWARD, "hot", "warm", "aged", 5),)
    place = {"parent": "", "anchor": Anchor(2, "ab"), "history_length": 2}
    collection = Collection(**place, reason="", changes=changes, moves=moves, pages=(Page(1, 0, AWKWARD, 1),))
    record = StoredRecord(collection.id, collection.created, dump_record(collection))
    assert load_record(record.body) == collection
    store, original = Store(url), Original(name, AWKWARD, AWKWARD)
    assert store.append(name, (0, ""), [record], [original])
    assert store.records(name) == [record]
    assert store.originals(name, [name, "unknown"]) == {name: original}
    assert store.records(f"{name} ") == []
    (summary,) = store.threads()
    assert (summary.records, summary.originals) == (1, 1)
    store.forget(summary.thread)
    assert store.totals() == (0, 0, 0)


def test_many_originals_are_fetched_at_once(url):
    store, originals = Store(url), {f"r{at}": Original(f"r{at}", str(at)) for at in range(100)}
    put(store, "t", *originals.values())
    assert store.originals("t", originals) == originals


def test_a_writer_that_missed_a_record_or_a_forget_writes_nothing(url):
    store, late = Store(url), ([StoredRecord("b", 0.0, "{}")], [Original("b", "late")])
    put(store, "t", Original("a", "first"))
    assert not store.append("t", (0, ""), *late)
    seen = store.newest("t")
    store.forget("t")
    assert not store.append("t", seen, *late)
    assert store.totals() == (0, 0, 0)


def test_the_cap_releases_the_least_recently_used_until_it_comes_again(url):
    store, texts = Store(url, 3500), {ref: Original(ref, f"harbour {ref} " * 100) for ref in "abcd"}
    for ref in "abc":
        put(store, ref, texts[ref])
    store.originals("a", ["a"], touch=True)
    put(store, "d", texts["d"])
    assert [ref for ref in texts if store.originals(ref, [ref])[ref] != texts[ref]] == ["b"]
    assert store.originals("b", ["b"])["b"].keywords == "harbour"
    assert store.totals() == (3000, 4, 1)
    put(store, "b", texts["b"])
    assert store.originals("b", ["b"])["b"] == texts["b"]


def test_a_conversation_outlives_its_process(url):
    with JevGC(BUDGET, url) as gc:
        sent = converse(gc, range(16))
    assert sent == alone(range(16))
    assert assert_stored(url, sent[-1], steps=15)


def test_a_thread_that_another_instance_forgot_is_stored_afresh(url):
    gc = JevGC(BUDGET, url)
    converse(gc, range(12))
    JevGC(BUDGET, url).forget("t")
    assert gc.search_cold("harbour", "t") == []
    assert assert_stored(url, converse(gc, [12])[0], steps=12)


def test_a_newer_format_is_refused_by_name_and_left_untouched(url, tmp_path):
    with JevGC(BUDGET, url) as gc:
        converse(gc, range(6))
    with outsider(url) as sql:
        sql("INSERT INTO jevgc_format VALUES (99)")
        rows = sql("SELECT * FROM jevgc_records").all()
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(StoreError, match="has format 99"):
        JevGC(BUDGET, url)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files
    with outsider(url) as sql:
        assert sql("SELECT * FROM jevgc_records").all() == rows


def test_a_migration_runs_once_and_all_or_nothing(url):
    def add_table(connection):
        connection.exec_driver_sql("CREATE TABLE added (x INTEGER)")

    Store(url).open()
    schema.MIGRATIONS.extend([add_table, add_table])
    try:
        with pytest.raises(StoreError, match="already exists"):
            Store(url).open()
        schema.MIGRATIONS.pop()
        for _ in range(2):
            Store(url).open()
    finally:
        schema.MIGRATIONS[:] = [step for step in schema.MIGRATIONS if step is not add_table]
    with outsider(url) as sql:
        assert sql("SELECT max(version) FROM jevgc_format").scalar() == len(schema.MIGRATIONS) + 1


def test_a_store_of_format_1_is_still_read(tmp_path):
    path = shutil.copy(FIXTURE / "store.db", tmp_path)
    sent = json.loads((FIXTURE / "sent.json").read_text())
    assert assert_stored(path, sent, steps=STEPS)
    with JevGC(BUDGET, path) as gc:
        view = gc.collect(sent, "t")
        assert view.collected
        assert gc.restore(view.messages, "t") == history(STEPS)


def test_the_default_store_is_private_and_one_per_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("JEVGC_STORE")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    instances = []
    for folder in ("a/app", "b/app"):
        (tmp_path / folder).mkdir(parents=True)
        monkeypatch.chdir(tmp_path / folder)
        instances.append(JevGC(BUDGET))
        converse(instances[-1], [4])
    files = list((tmp_path / "home").rglob("*.db*"))
    assert sum(path.suffix == ".db" for path in files) == 2
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    assert stat.S_IMODE(files[0].parent.stat().st_mode) == 0o700


def test_a_store_in_memory_writes_no_file_and_outlasts_close(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with JevGC(BUDGET, "sqlite://") as gc:
        sent = converse(gc, range(10))[-1]
    assert gc.restore(sent, "t") == history(9)
    assert not list(Path().iterdir())


def test_racing_to_create_a_sqlite_file_never_fails(tmp_path):
    def create(path, barrier):
        store = Store(str(path))
        barrier.wait()
        try:
            return store.newest("t")
        finally:
            store.database.close()

    with ThreadPoolExecutor(4) as pool:
        for number in range(100):
            paths, barriers = [tmp_path / f"{number}.db"] * 4, [threading.Barrier(4)] * 4
            assert list(pool.map(create, paths, barriers)) == [(0, "")] * 4
