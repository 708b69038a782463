import asyncio
import multiprocessing
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from jevgc_core.jev import Ask, JevError, JevSettings, Judge, NoulAnswer, Reply, judge_relevance
from tests.fake_jev import BROKEN_MODES, FakeJev
from tests.jev.helpers import QUESTION, ask_once, client_for, judge_for


class OwnClient:
    def __init__(self, answer):
        self.answer = answer

    def ask(self, state, questions):
        return self.answer()

    async def aask(self, state, questions):
        return self.answer()


@pytest.mark.parametrize("mode", BROKEN_MODES)
def test_a_broken_jev_gives_what_no_jev_gives(drive, mode):
    with FakeJev(mode) as server:
        judge = judge_for(server, deadline=0.15)
        results = [drive(one, judge_relevance("task", "", {"a": "text"})) for one in (judge, Judge(None))]
    assert results == [{}, {}]
    assert judge.stats().failures == 1


@pytest.mark.parametrize("mode", ["hang", "drip"])
def test_the_client_has_a_deadline_of_its_own(mode):
    with FakeJev(mode) as server, pytest.raises(JevError, match=r"within 0\.1 s"):
        client_for(server, deadline=0.1).ask("s", QUESTION)


def test_the_deadline_covers_name_lookup(drive, monkeypatch):
    entered, released = threading.Event(), threading.Event()

    def stuck(*args, **kwargs):
        entered.set()
        released.wait()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", stuck)
    with FakeJev() as server:
        judge = judge_for(server, base_url=server.url.replace("127.0.0.1", "localhost"), deadline=0.2)
        try:
            assert drive(judge, ask_once()) is None
            assert entered.wait(5)
        finally:
            released.set()
    assert judge.stats().last_error.startswith("timeout")


def test_one_deadline_covers_a_whole_flow(drive):
    def twice():
        return [(yield Ask("first", QUESTION)), (yield Ask("second", QUESTION))]

    with FakeJev("hang") as server:
        judge = judge_for(server, deadline=0.1)
        assert drive(judge, twice()) == [None, None]
    assert judge.stats().requests == 1


def test_a_dead_jev_is_left_alone_then_tried_again(monkeypatch, caplog):
    with FakeJev("rubbish") as server:
        judge = judge_for(server)
        for _ in range(10):
            judge.run(ask_once())
        assert (len(server.requests), judge.available, len(caplog.records)) == (3, False, 1)

        server.mode = "ok"
        later = time.monotonic() + 61
        monkeypatch.setattr("jevgc_core.jev.health.time", SimpleNamespace(monotonic=lambda: later))
        assert judge.run(ask_once()).noul("q").noul == 0.9
        assert judge.available


def test_a_firewall_never_puts_jev_to_rest():
    with FakeJev(respond=lambda body: (403, b"<html>")) as server:
        judge = judge_for(server)
        assert [judge.run(ask_once()) for _ in range(5)] == [None] * 5
    assert len(server.requests) == 5


def test_200_flows_wait_side_by_side():
    async def crowd(judge):
        # The server answers nobody until all have asked, so a queue or a held thread would run into the deadline.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        return await asyncio.gather(*(judge.arun(ask_once()) for _ in range(200)))

    with FakeJev(hold_until=200) as server:
        replies = asyncio.run(crowd(judge_for(server, deadline=30)))
    assert [reply.noul("q").noul for reply in replies] == [0.9] * 200


def test_one_connection_serves_many_event_loops():
    with FakeJev() as server:
        judge = judge_for(server)
        replies = [asyncio.run(judge.arun(ask_once())) for _ in range(3)] + [judge.run(ask_once())]
    assert all(replies)
    assert server.connections == 1


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_opens_its_own_connection():
    with FakeJev() as server:
        judge = judge_for(server, deadline=10)
        assert judge.run(ask_once())
        worker = multiprocessing.get_context("fork").Process(target=lambda: judge.run(ask_once()).noul("q"))
        worker.start()
        worker.join()
        assert worker.exitcode == 0
        assert judge.run(ask_once())
    assert (len(server.requests), server.connections) == (3, 2)


@pytest.mark.parametrize(
    "answer",
    [
        lambda: 1 / 0,
        lambda: None,
        lambda: Reply({"q": NoulAnswer(5)}),
        lambda: Reply({"q": 0.5}),
        lambda: Reply({"q": NoulAnswer(1)}, cost_usd=None),
    ],
)
def test_a_users_client_cannot_raise_or_answer_nonsense(drive, answer):
    judge = Judge(OwnClient(answer))
    assert drive(judge, ask_once()) is None
    assert judge.stats().failures == 1


def test_a_users_client_cannot_stall():
    released = threading.Event()
    judge = Judge(OwnClient(released.wait), JevSettings(deadline=0.05))
    assert judge.run(ask_once()) is None
    released.set()
    assert judge.stats().last_error.startswith("timeout")


def test_requests_are_counted_and_observed_even_by_a_faulty_observer(drive):
    records = []

    def observer(record):
        records.append(record)
        raise RuntimeError

    judge = Judge(OwnClient(lambda: Reply({"q": NoulAnswer(1)}, 0.25, 7, "mine")), observer=observer)
    assert all(drive(judge, ask_once()) for _ in range(2))
    assert [(r.questions, r.cost_usd, r.model, r.error) for r in records] == [(1, 0.25, "mine", None)] * 2
    stats = judge.stats()
    assert (stats.requests, stats.failures, stats.cost_usd, stats.input_tokens) == (2, 0, 0.5, 14)


def test_a_flows_own_error_is_raised(drive):
    def faulty():
        yield Ask("s", QUESTION)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        drive(Judge(None), faulty())


@pytest.mark.parametrize("while_working", [False, True])
def test_a_cancelled_flow_is_closed(while_working):
    started, released, closed = threading.Event(), threading.Event(), threading.Event()

    def steps():
        try:
            started.set()
            released.wait()
            yield Ask("s", QUESTION)
        finally:
            closed.set()

    async def cancel(server):
        flow = steps()
        task = asyncio.create_task(judge_for(server, deadline=30).arun(flow))
        await asyncio.to_thread(started.wait)
        while not while_working and not server.requests:
            released.set()
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        released.set()
        return await asyncio.to_thread(closed.wait, 5)

    with FakeJev("hang") as server:
        assert asyncio.run(cancel(server))
