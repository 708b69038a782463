"""PostgreSQL that goes silent, that is merely slow, and that stands behind PgBouncer."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from jevgc import JevGC, StoreError
from jevgc_core.archive import database, schema
from jevgc_core.archive import postgres as backend
from jevgc_core.archive.store import Original, Store
from tests.store.helpers import BUDGET, alone, assert_stored, converse, outsider
from tests.store.postgres import PGBOUNCER, Proxy
from tests.store.test_faults import STEPS, carry_on, recover
from tests.store.test_store import put


@pytest.fixture
def impatient(monkeypatch):
    for name in ("SILENT_SECONDS", "ABANDONED_SECONDS"):
        monkeypatch.setattr(backend, name, 1.0)


@pytest.fixture
def proxy(postgres_url):
    with Proxy(postgres_url) as proxy:
        yield proxy


@pytest.fixture
def bounced(postgres, postgres_url):
    if PGBOUNCER is None:
        pytest.skip("PgBouncer is not installed")
    with postgres.pgbouncer(postgres_url, servers=2) as url:
        yield url


def without_hanging(work, *arguments):
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(work, *arguments).result(30)
    finally:
        pool.shutdown(wait=False)


def end_the_rest(monkeypatch):
    now = database.monotonic
    monkeypatch.setattr(database, "monotonic", lambda: now() + 10**5)


@pytest.mark.parametrize("in_use", [False, True], ids=["at start-up", "in use"])
def test_a_frozen_server(postgres, postgres_url, impatient, monkeypatch, in_use):
    if in_use:
        gc = JevGC(BUDGET, postgres_url)
        converse(gc, STEPS[:5])
    with postgres.frozen():
        if not in_use:
            gc = without_hanging(JevGC, BUDGET, postgres_url)
        without_hanging(carry_on, gc, STEPS[5 if in_use else 0 : -1])
    end_the_rest(monkeypatch)
    recover(gc, postgres_url)


@pytest.mark.parametrize("moment", [b"", b"max(", b"INSERT INTO jevgc_originals", b"COMMIT\0"], ids=repr)
def test_a_connection_that_goes_silent_is_waited_for_once(proxy, postgres_url, impatient, monkeypatch, caplog, moment):
    """The transaction that it leaves open on the server is ended, so the thread can be written again."""
    gc = JevGC(BUDGET, proxy.url)
    converse(gc, STEPS[:5])
    threads, accepted = set(threading.enumerate()), proxy.accepted
    proxy.silent_from, proxy.accepts_after_silence = moment, True
    with ThreadPoolExecutor(1) as pool:
        pool.submit(carry_on, gc, STEPS[5:-1]).result(30)
    assert proxy.accepted == accepted
    assert set(threading.enumerate()) <= threads
    (warning,) = caplog.messages
    assert "has stopped answering" in warning
    end_the_rest(monkeypatch)
    recover(gc, postgres_url)


def test_callers_that_queue_behind_a_silent_connection_do_not_wait_again(proxy, impatient, monkeypatch):
    monkeypatch.setattr(backend, "CONNECTIONS", 1)
    monkeypatch.setattr(backend, "IDLE_CONNECTIONS", 1)
    store = Store(proxy.url)
    store.open()
    proxy.silent_from = b""
    with ThreadPoolExecutor(4) as pool:
        errors = [str(call.exception(30)) for call in [pool.submit(store.newest, "t") for _ in range(4)]]
    assert sum("a moment ago" in error for error in errors) == 3


def test_a_server_that_goes_silent_during_a_migration(proxy):
    proxy.silent_from = b"ALTER TABLE"
    with pytest.raises(StoreError, match="has stopped answering"):
        without_hanging(Store(proxy.url).open)


def test_a_long_migration_is_waited_for(postgres_url, impatient, monkeypatch):
    steps = [*schema.MIGRATIONS, lambda connection: connection.exec_driver_sql("SELECT pg_sleep(1.5)")]
    monkeypatch.setattr(schema, "MIGRATIONS", steps)
    assert Store(postgres_url).newest("t") == (0, "")


def test_a_big_write_is_waited_for(postgres_url, impatient):
    store, big = Store(postgres_url), Original("big", "harbour " * 1_000_000)
    store.open()
    with outsider(postgres_url) as sql:
        body = "BEGIN PERFORM pg_sleep(1.5); RETURN NEW; END"
        sql(f"CREATE FUNCTION dawdle() RETURNS trigger AS '{body}' LANGUAGE plpgsql")
        sql("CREATE TRIGGER slow BEFORE INSERT ON jevgc_originals FOR EACH ROW EXECUTE FUNCTION dawdle()")
    put(store, "t", big)
    assert store.originals("t", ["big"]) == {"big": big}


def test_a_read_that_gives_up_on_a_lock_leaves_no_query_waiting(postgres_url, monkeypatch):
    monkeypatch.setattr(backend, "LOCK_SECONDS", 0.1)
    store = Store(postgres_url)
    store.open()
    with outsider(postgres_url) as sql:
        sql("BEGIN; LOCK jevgc_records")
        with pytest.raises(StoreError, match="lock timeout"):
            store.newest("t")
        assert sql("SELECT count(*) FROM pg_locks WHERE NOT granted").scalar() == 0


def test_replicas_work_behind_pgbouncer_and_leave_nothing_on_its_connections(bounced):
    def serve(seed):
        with JevGC(BUDGET, bounced) as gc:
            sent = converse(gc, STEPS, f"t{seed}", seed)
        assert gc.stats().failures == 0
        return sent

    with ThreadPoolExecutor(3) as pool:
        sent = list(pool.map(serve, range(3)))
    assert sent == [alone(STEPS, seed) for seed in range(3)]
    assert assert_stored(bounced, sent[0][-1], "t0", STEPS[-1])
    Store(bounced).forget("t0")
    with outsider(bounced) as first, outsider(bounced) as second:
        for sql in (first, second):
            sql("BEGIN")  # so that each holds one of the two connections
            assert sql("SELECT name FROM pg_settings WHERE source = 'session' AND setting != reset_val").all() == []
            assert sql("SELECT name FROM pg_prepared_statements").all() == []
