"""When a collection happens, and what it costs."""

from itertools import pairwise

import pytest

from jevgc_core.planning.schedule import Reason
from tests.core.chats import Chat, Use, log, logs, work

ROOMY = 1_000_000


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


def reasons_of(gc):
    found = []
    gc.collector.observers.append(lambda event: event.collection and found.append(Reason(event.collection.reason)))
    return found


def test_a_long_run_is_collected_far_below_its_budget_and_costs_less(new_gc):
    gc = new_gc(ROOMY)
    reasons = reasons_of(gc)
    work(gc, Chat(), logs(300))
    assert set(reasons) == {Reason.RENT}
    assert 3 <= len(reasons) <= 15
    assert gc.stats().bill_estimate < 0.4 * gc.stats().bill_without_estimate


def test_a_short_run_is_left_alone(new_gc):
    gc = new_gc(ROOMY)
    assert not any(view.collected for view in work(gc, Chat(), logs(15)))


def test_between_collections_each_prompt_starts_with_the_last(gc):
    views = work(gc, Chat(), logs(80))
    for before, view in pairwise(views):
        assert view.collected != (view.messages[: len(before.messages)] == before.messages)


def test_the_dearer_a_cache_read_the_sooner_it_collects(new_gc):
    def first_collection(cache_read):
        gc = new_gc(ROOMY, prices={"cache_read": cache_read, "cache_write": 1.25})
        views = work(gc, Chat(task=f"Reads cost {cache_read}."), logs(200))
        return next(number for number, view in enumerate(views) if view.collected)

    assert first_collection(0.5) < first_collection(0.1) < first_collection(0.03)


def test_a_later_collection_leaves_the_ledger_as_it_is(new_gc):
    gc = new_gc(20_000)
    first, second = [view for view in work(gc, Chat(), logs(70)) if view.collected][:2]
    page = next(at for at, message in enumerate(first.messages) if "[Ledger" in (message["content"] or ""))
    assert second.messages[: page + 1] == first.messages[: page + 1]


@pytest.mark.parametrize(("pause", "expected"), [(200, []), (400, [Reason.CACHE_EXPIRED])])
def test_any_replica_collects_once_the_cache_has_expired(new_gc, pause, expected):
    clock, chat = Clock(), Chat()
    one, other = (new_gc(ROOMY, clock=clock) for _ in range(2))
    for result in logs(24):
        clock.now += 30
        one.collect(chat.step(result).messages, "t")
    reasons = reasons_of(other)
    clock.now += pause
    other.collect(chat.step(log(99)).messages, "t")
    assert reasons == expected


@pytest.mark.parametrize("budget", [4000, 16_000])
def test_a_tight_budget_does_not_collect_on_every_call(new_gc, budget):
    gc, chat = new_gc(budget), Chat()
    for number in range(40):
        source = "\n".join(f"size_{number}_{at} = measure_{at}(crate_{number})" for at in range(budget // 70))
        gc.collect(chat.step(Use(source, "read", {"path": f"part_{number}.py"})).messages, "t")
    assert gc.stats().collections <= 20
