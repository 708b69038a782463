import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.trace import StatusCode

from jevgc import JevGC
from jevgc_core.spans import inbox
from tests.spans.helpers import TASK, attached, tool_span

TOOL = {"openinference.span.kind": "TOOL", "tool.name": "ports"}
ROWS = json.dumps([{"text": "a row", "id": 7}])
PICTURE = json.dumps([{"text": "a chart"}, {"image": {"format": "png", "source": {"bytes": "<replaced>"}}}])


def test_the_context_has_every_span_that_has_ended_once(gc):
    provider = attached(gc)
    gc.attach_to_tracer_provider(provider)

    def agent(number):
        tool_span(provider, f"number {number}.")
        return gc.build_context(TASK, 100_000).count(f"number {number}.")

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(agent, range(80))) == {1}


@pytest.mark.parametrize(
    ("attributes", "text"),
    [
        (TOOL | {"output.value": "closed"}, "closed"),
        (TOOL | {"output.value": ROWS}, ROWS),
        (TOOL | {"output.value": PICTURE}, PICTURE),
        (TOOL | {"output.value": '[{"text": 5}]'}, '[{"text": 5}]'),
        (TOOL | {"output.value": '{"cut": "by a length lim'}, '{"cut": "by a length lim'),
        (TOOL | {"output.value": '{"type": "tool", "content": "closed", "tool_call_id": "1"}'}, "closed"),
        (TOOL | {"output.value": 17}, "17"),
        (TOOL | {"error.type": "TimeoutError"}, "TimeoutError"),
        ({"gen_ai.tool.name": "ports", "gen_ai.tool.call.result": ["a", "b"]}, '["a", "b"]'),
        ({"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": ROWS}, ROWS),
        ({"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": json.loads(ROWS)}, ROWS),
        (
            {"openinference.span.kind": "RETRIEVER"}
            | {f"retrieval.documents.{n}.document.content": f"page {n}" for n in (10, 2)},
            '[{"content": "page 2"}, {"content": "page 10"}]',
        ),
    ],
)
def test_outputs_are_read(gc, attributes, text):
    attached(gc).get_tracer("agent").start_span("ports", attributes=attributes).end()
    assert gc.rehydrate(gc.span_id(text)) == text


def test_other_spans_and_our_own_are_left_out(gc):
    provider = attached(gc)
    for attributes in ({}, {"gen_ai.operation.name": "chat"}, {"openinference.span.kind": "LLM", "output.value": "a"}):
        provider.get_tracer("agent").start_span("other", attributes=attributes).end()
    provider.get_tracer("jevgc").start_span("ours", attributes=TOOL).end()
    assert gc.stats().spans == 0


def test_a_failure_is_read_and_a_missing_output_is_reported(gc, caplog):
    tracer = attached(gc).get_tracer("agent")
    span = tracer.start_span("ports", attributes=TOOL)
    span.set_status(StatusCode.ERROR, "the quay is locked")
    span.end()
    assert "the quay is locked" in gc.build_context(TASK)
    assert not caplog.text
    tracer.start_span("ports", attributes=TOOL).end()
    gc.build_context(TASK)
    assert "content capture" in caplog.text


def test_a_span_takes_the_conversation_of_its_ancestors(gc):
    provider = attached(gc)
    tracer = provider.get_tracer("agent")
    with tracer.start_as_current_span("invoke_agent") as agent:
        agent.set_attribute("gen_ai.conversation.id", "outer")
        with tracer.start_as_current_span("cycle"):
            tool_span(provider, "apples")
            tool_span(provider, "pears", **{"session.id": "own"})
    tool_span(provider, "plums")
    for thread, own in {"outer": "apples", "own": "pears", None: "plums"}.items():
        assert [f for f in ("apples", "pears", "plums") if f in gc.build_context(TASK, thread=thread)] == [own]


def test_a_stuck_store_blocks_no_span_and_a_full_queue_is_reported(gc, monkeypatch, caplog):
    monkeypatch.setattr(inbox, "MAX_QUEUED", 10)
    provider, stuck, freed = attached(gc), threading.Event(), threading.Event()
    append = gc.collector.store.append

    def slow_append(*args, **options):
        stuck.set()
        assert freed.wait(30)
        return append(*args, **options)

    monkeypatch.setattr(gc.collector.store, "append", slow_append)
    tool_span(provider, "the first")
    assert stuck.wait(30)  # by the background thread, with nothing for the user to call
    for number in range(25):
        tool_span(provider, f"number {number}.")
    freed.set()
    context = gc.build_context(TASK)
    assert "number 9." in context
    assert "15 spans were lost" in context
    assert gc.stats().spans_dropped == 15
    assert "spans_dropped" in caplog.text


def test_a_span_that_cannot_be_stored_is_counted_and_spares_the_others():
    provider = attached(gc := JevGC())
    tool_span(provider, "apples", **{"session.id": "\ud83d"})
    tool_span(provider, "pears")
    assert "pears" in gc.build_context(TASK)
    assert gc.stats().spans + gc.stats().failures == 2


PROGRAM = """
import os, sys
from opentelemetry.sdk.trace import TracerProvider
from jevgc import JevGC

def end(output, **more):
    attributes = {"gen_ai.tool.name": "lookup", "gen_ai.tool.call.result": output, **more}
    provider.get_tracer("agent").start_span("lookup", attributes=attributes).end()

provider, gc = TracerProvider(), JevGC(store=sys.argv[1])
gc.attach_to_tracer_provider(provider)
end("unnamed")
end("before the fork", **{"session.id": "t"})
if hasattr(os, "fork"):
    if os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    assert "unnamed" not in gc.build_context()
end("at the end", **{"session.id": "t"})
"""


def test_queued_spans_are_written_once_when_a_program_forks_and_exits(gc, tmp_path):
    subprocess.run([sys.executable, "-c", PROGRAM, tmp_path / "store.db"], check=True, timeout=120)
    context = gc.build_context(TASK, thread="t")
    assert context.count("before the fork") == context.count("at the end") == 1
