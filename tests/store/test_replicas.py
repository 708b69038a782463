"""Processes, threads and forked workers on one store send the bytes that one process would."""

import asyncio
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

from jevgc import JevGC
from jevgc_core.archive import schema
from jevgc_core.archive.store import Store
from tests.store.helpers import BUDGET, alone, assert_stored, converse, history, outsider, processes, replica

STEPS = range(16)
forking = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
instance = cache(JevGC)


def serve(url, steps, thread, seed=0, budget=BUDGET, barrier=None):
    if barrier:
        barrier.wait(60)
    gc = instance(budget, url)
    sent = converse(gc, steps, thread, seed)
    assert gc.stats().failures == 0
    return sent


def upgrade(url, barrier):
    schema.MIGRATIONS.append(lambda connection: connection.exec_driver_sql("CREATE TABLE added (x INTEGER)"))
    try:
        barrier.wait(60)
        Store(url).open()
    finally:
        schema.MIGRATIONS.pop()


@pytest.fixture(scope="module")
def replicas():
    with replica() as a, replica() as b, replica() as c, replica() as d:
        yield a, b, c, d


@pytest.fixture(scope="module")
def barrier():
    with processes().Manager() as manager:
        yield manager.Barrier(4)


def results(futures):
    return [future.result(120) for future in list(futures)]


def test_four_processes_take_turns_on_the_same_threads(url, replicas):
    turns = [
        results(replicas[(step + seed) % 4].submit(serve, url, [step], f"t{seed}", seed) for seed in range(3))
        for step in STEPS
    ]
    for seed in range(3):
        assert [turn[seed][0] for turn in turns] == alone(STEPS, seed)


def test_four_processes_race_to_create_the_store_and_to_write_one_thread(url, replicas, barrier):
    sent = results(each.submit(serve, url, STEPS, "t", barrier=barrier) for each in replicas)
    assert sent == [alone(STEPS)] * 4
    assert assert_stored(url, sent[0][-1], steps=STEPS[-1])


def test_processes_that_decide_differently_leave_no_ref_dangling(url, replicas, barrier):
    futures = (each.submit(serve, url, STEPS, "t", 0, 2000 + 700 * at, barrier) for at, each in enumerate(replicas))
    for sent in results(futures):
        for step in STEPS[3::4]:
            assert_stored(url, sent[step], steps=step)


def test_four_processes_race_to_migrate(url, replicas, barrier):
    Store(url).open()
    results(each.submit(upgrade, url, barrier) for each in replicas)
    with outsider(url) as sql:
        assert sql("SELECT count(*) FROM jevgc_format").scalar() == len(schema.MIGRATIONS) + 1


def test_threads_share_an_instance(url):
    with JevGC(BUDGET, url) as gc, ThreadPoolExecutor(6) as pool:
        sent = list(pool.map(lambda at: converse(gc, STEPS, f"t{at % 3}", at % 3), range(6)))
    assert sent == [alone(STEPS, seed) for seed in range(3)] * 2
    assert gc.stats().failures == 0


def test_tasks_share_an_instance(url):
    async def talk(gc, seed):
        return [(await gc.acollect(history(step, seed), f"t{seed}")).messages for step in STEPS]

    async def main(gc):
        return await asyncio.gather(*(talk(gc, seed) for seed in range(3)))

    with JevGC(BUDGET, url) as gc:
        assert asyncio.run(main(gc)) == [alone(STEPS, seed) for seed in range(3)]


def in_fork(work, *arguments):
    child = multiprocessing.get_context("fork").Process(target=work, args=arguments, daemon=True)
    child.start()
    return child


def exit_code(child):
    child.join(60)
    return child.exitcode


@forking
def test_forked_workers_share_an_instance_that_is_in_use(url):
    gc, expected, stop = JevGC(BUDGET, url), alone(STEPS), threading.Event()

    def worker(step):
        assert converse(gc, [step]) == [expected[step]]
        assert gc.stats().failures == 0

    def keep_busy():
        while not stop.is_set():
            converse(gc, [0])

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        codes = [exit_code(in_fork(worker, step)) for step in STEPS]
        stop.set()
        busy.result()
    assert codes == [0] * len(STEPS)
    assert converse(gc, STEPS) == expected
    assert gc.stats().failures == 0


@forking
def test_a_forked_worker_loses_nothing_when_its_parent_closes_the_store(url):
    gc, turn = JevGC(BUDGET, url), multiprocessing.get_context("fork").Barrier(2, timeout=60)
    converse(gc, STEPS[:4])

    def worker():
        converse(gc, STEPS[4:8])
        turn.wait()
        turn.wait()
        converse(gc, STEPS[8:])

    child = in_fork(worker)
    turn.wait()
    gc.close()
    turn.wait()
    assert exit_code(child) == 0
    assert assert_stored(url, alone(STEPS)[-1], steps=STEPS[-1])
