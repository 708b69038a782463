"""Memory is bounded, and what is let go changes nothing that is sent."""

import gc as heap
import tracemalloc

import pytest

from jevgc import JevGC
from jevgc_core.conversation import cache
from tests.core import chats
from tests.store.helpers import BUDGET, alone, converse


@pytest.mark.parametrize("bound", ["MAX_HELD_BYTES", "MAX_DERIVED_BYTES"])
def test_conversations_go_on_alike_when_memory_is_short(sqlite_url, monkeypatch, bound):
    expected = [alone(range(16), seed) for seed in range(2)]
    monkeypatch.setattr(cache, bound, 0)
    with JevGC(BUDGET, sqlite_url) as gc:
        for step in range(16):
            for seed in range(2):
                assert converse(gc, [step], f"t{seed}", seed) == [expected[seed][step]]
    assert gc.stats().failures == 0


@pytest.mark.parametrize("make", [chats.log, chats.rows, chats.scripts])
def test_memory_stays_under_its_bound(sqlite_url, monkeypatch, make):
    def talk(number):
        chat = chats.Chat()
        chats.work(gc, chat, [make(number * 100 + at, 30) for at in range(10)], f"t{number}")
        gc.search_cold("harbour", f"t{number}")

    monkeypatch.setattr(cache, "MAX_HELD_BYTES", 300_000)
    monkeypatch.setattr(cache, "MAX_DERIVED_BYTES", 100_000)
    gc = JevGC(BUDGET, sqlite_url)
    talk(99)
    gc.forget("t99")
    tracemalloc.start()
    for number in range(12):
        talk(number)
    gc.recall("r0", thread="another")  # the thread in use is exempt
    gc.forget("another")  # which also empties the caches of words
    heap.collect()
    with_threads = tracemalloc.get_traced_memory()[0]
    for number in range(12):
        gc.forget(f"t{number}")
    heap.collect()
    held = with_threads - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 75_000 < held < 400_000


def test_images_count_towards_the_bound(sqlite_url, monkeypatch):
    monkeypatch.setattr(cache, "MAX_HELD_BYTES", 1_000_000)
    gc = JevGC(store=sqlite_url)
    gc.collect(chats.Chat().messages, "warm")
    tracemalloc.start()
    for number in range(40):
        source = {"type": "base64", "media_type": "image/png", "data": f"{number:04}" * 50_000}
        gc.collect([{"role": "user", "content": [{"type": "image", "source": source}]}], f"t{number}")
    heap.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 3_000_000  # of 8 MB


def test_a_history_that_is_cut_at_the_front_is_not_counted_again(sqlite_url):
    counted = []

    def count(text):
        counted.append(text)
        return len(text) // 3

    gc, chat = JevGC(store=sqlite_url, token_counter=count), chats.Chat()
    for result in chats.logs(30):
        messages = chat.step(result).messages
        window = messages[:2] + messages[2:][-20:]
        assert gc.collect(window, "t").messages == window
    assert counted.count(chats.log(12)) == 1
