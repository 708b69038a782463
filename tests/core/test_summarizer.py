"""`summarizer=`, with a scripted model in its place."""

import asyncio
import threading

import pytest

from jevgc import JevGC
from tests.core.chats import REF, Chat, logs, shown, work

SUMMARY = "The crates were weighed, and the late one is in Kiel."


class ScriptedSummarizer:
    def __init__(self):
        self.prompts = []

    def __call__(self, prompt):
        self.prompts.append(prompt)
        return f"{SUMMARY} See {REF.search(prompt)[0]} and r999999999999."


def test_the_summary_is_written_from_originals_travels_as_tool_text_and_keeps_true_refs(new_gc):
    summarizer = ScriptedSummarizer()
    gc = new_gc(8000, summarizer=summarizer)
    view = work(gc, Chat(), logs(60))[-1]
    text = shown(view.messages, "result")
    assert logs(1)[0] in summarizer.prompts[0]
    assert "[Ledger" not in "".join(summarizer.prompts)
    assert f"{SUMMARY} See {gc.span_id(logs(1)[0])} and (no ref)." in text
    assert 0 < gc.stats().summaries == len(summarizer.prompts) < gc.stats().collections
    assert not view.over_budget


def test_another_replica_sends_the_same_without_asking_again(new_gc):
    chat, second = Chat(), ScriptedSummarizer()
    view = work(new_gc(8000, summarizer=ScriptedSummarizer()), chat, logs(60))[-1]
    assert new_gc(8000, summarizer=second).collect(chat.messages, "t").messages == view.messages
    assert second.prompts == []


def test_an_async_summarizer_serves_both_kinds_of_call(new_gc):
    async def summarize(prompt):
        return SUMMARY

    chat = Chat()
    for result in logs(60):
        chat.step(result)
    assert SUMMARY in shown(new_gc(8000, summarizer=summarize).collect(chat.messages, "a").messages)
    assert SUMMARY in shown(asyncio.run(new_gc(8000, summarizer=summarize).acollect(chat.messages, "b")).messages)


@pytest.mark.parametrize("fault", ["raises", "is empty", "hangs"])
def test_a_summarizer_that_fails_leaves_the_plain_ledger(fault):
    released = threading.Event()

    def summarize(prompt):
        if fault == "raises":
            raise RuntimeError("overloaded")
        if fault == "hangs":
            released.wait()
        return ""

    chat = Chat()
    for result in logs(60):
        chat.step(result)
    gc = JevGC(8000, store="sqlite://", summarizer=summarize, summarizer_deadline=0.05)
    view = gc.collect(chat.messages, "t")
    released.set()
    assert view.messages == JevGC(8000, store="sqlite://").collect(chat.messages, "t").messages
    assert gc.stats().failures == 1
