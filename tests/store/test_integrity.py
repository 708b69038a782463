"""An original is given back as it was written, or not at all."""

import pytest
from sqlalchemy import create_engine, event
from sqlalchemy.exc import IntegrityError

from jevgc import JevGC, StoreError
from jevgc_core.archive import schema
from jevgc_core.archive.store import Original, Store
from tests.store.helpers import BUDGET, outsider
from tests.store.test_store import put

FORMAT_1_RECORD = "INSERT INTO jevgc_records (thread, seq, id, created, body) VALUES ('t', 1, 'id', 0, '{}')"


def make_format_1(url, contents):
    engine = create_engine(url)
    with engine.begin() as connection:
        schema.MIGRATIONS[0](connection)
        connection.execute(schema.versions.insert().values(version=1))
        for (thread, ref), content in contents.items():
            row = {"thread": thread, "ref": ref, "content": content, "size": len(content)}
            connection.execute(schema.originals.insert().values(kind="text", used=0, label=b"", **row))
    engine.dispose()


@pytest.mark.parametrize(
    "change",
    [
        "content = 'Pay 900.'",
        "content = (SELECT content FROM jevgc_originals WHERE ref = 'b')",
        "(content, checksum) = (SELECT content, checksum FROM jevgc_originals WHERE ref = 'b')",
        "label = 'another call'",
        "keywords = label",
        "checksum = NULL",
    ],
)
def test_an_altered_row_is_refused(url, change):
    store = Store(url)
    put(store, "t", Original("a", "Pay 100."), Original("b", "Pay 200."))
    with outsider(url) as sql:
        sql(f"UPDATE jevgc_originals SET {change} WHERE ref = 'a'")
    with pytest.raises(StoreError, match="altered original, a"):
        store.originals("t", ["a"])
    assert store.originals("t", ["b"])["b"].text == "Pay 200."


def test_a_byte_changed_in_the_file_is_never_recalled(sqlite_url, tmp_path, caplog):
    text = "A long report. " * 2000 + "The dose is 15 mg. " + "A long report. " * 2000
    with JevGC(BUDGET, sqlite_url) as gc:
        gc.collect([{"role": "user", "content": text}], "t")
    path = tmp_path / "store.db"
    path.write_bytes(path.read_bytes().replace(b"15 mg", b"75 mg"))
    gc = JevGC(BUDGET, sqlite_url)
    assert "75 mg" not in gc.recall(ref=gc.span_id(text), query="dose", thread="t")
    assert "altered original" in caplog.text


def test_the_cap_does_not_vouch_for_an_altered_original(url):
    store = Store(url, 1500)
    put(store, "t", Original("a", "Pay 100. " * 100))
    with outsider(url) as sql:
        sql("UPDATE jevgc_originals SET content = 'Pay 900.'")
    put(store, "t", Original("b", "Pay 200. " * 100))
    assert store.totals() == (900, 2, 1)
    with pytest.raises(StoreError, match="altered original"):
        store.originals("t", ["a"])


def test_the_migration_gives_every_original_a_checksum(url, monkeypatch):
    monkeypatch.setattr(schema, "BATCH_ROWS", 4)
    monkeypatch.setattr(schema, "BATCH_BYTES", 50)
    contents = {(thread, f"r{at}"): "é".encode() * at * at for thread in ("a", "B", "港") for at in range(7)}
    make_format_1(url, contents | {("a", "junk"): b"\xff"})
    store = Store(url)
    for (thread, ref), content in contents.items():
        assert store.originals(thread, [ref])[ref].text == content.decode()
    with pytest.raises(StoreError, match="damaged"):
        store.originals("a", ["junk"])


def test_a_process_of_format_1_can_write_no_record_after_the_migration(url):
    make_format_1(url, {})
    with outsider(url) as sql:
        sql(FORMAT_1_RECORD)
        sql("DELETE FROM jevgc_records")
        Store(url).open()
        with pytest.raises(IntegrityError, match="format"):
            sql(FORMAT_1_RECORD)


def test_ctrl_c_during_a_write_undoes_that_write_alone(url):
    def interrupt(cursor, statement, *_):
        if "jevgc_originals" in statement:
            raise KeyboardInterrupt

    store = Store(url)
    put(store, "t", Original("a", "first"))
    event.listen(store.database.engine, "do_execute", interrupt)
    with pytest.raises(KeyboardInterrupt):
        put(store, "t", Original("b", "second"))
    event.remove(store.database.engine, "do_execute", interrupt)
    assert store.newest("t")[0] == 1
    assert list(store.originals("t", ["a", "b"])) == ["a"]
