"""A framework's own model as the summarizer, and images through `recall`. Every model is a script."""

import asyncio
import base64
import threading

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from strands import Agent
from strands import tool as strands_tool

from jevgc import JevGC
from jevgc_core.billing import tariff_for
from jevgc_strands import JevHooks
from tests.history_faults import SYSTEM, TASK, call, page, plan, read, reads
from tests.langgraph.helpers import CONFIG, agent, node_graph, view_graph
from tests.messages.helpers import png
from tests.providers.agents import agent_on
from tests.providers.base import Call, Reply, tool_loop
from tests.providers.clients import LANGCHAIN_ANTHROPIC, STRANDS_ANTHROPIC, STRANDS_BEDROCK, STRANDS_OPENAI
from tests.providers.content import blocks_in
from tests.providers.playback import CLAUDE

BUDGET, STEPS = 6000, 36
SUMMARY = "The crates were held at the zebra gate."
STREAM_MODES = ["messages", "updates", "values", "custom", "tasks", "debug"]
ADAPTERS = [
    pytest.param(LANGCHAIN_ANTHROPIC, {"build": agent}, id="middleware"),
    pytest.param(LANGCHAIN_ANTHROPIC, {"build": node_graph}, id="node"),
    pytest.param(LANGCHAIN_ANTHROPIC, {"build": view_graph}, id="node with output_key"),
    pytest.param(STRANDS_ANTHROPIC, {}, id="strands"),
    pytest.param(STRANDS_BEDROCK, {}, id="strands on bedrock"),
]


def summarize(number, request):
    return Reply(SUMMARY)


@pytest.mark.parametrize(("client", "options"), ADAPTERS)
def test_the_summary_reaches_the_prompt_and_the_bill(client, options):
    with JevGC(BUDGET) as gc, client.serve(tool_loop(STEPS)) as server, client.serve(summarize) as writer:
        agent_on(client, server, gc, summarizer=client.model(writer), **options).say(TASK)
    stats, first = gc.stats(), writer.accepted[0]
    assert (server.refusals, writer.refusals, stats.failures) == ([], [], 0)
    assert stats.summaries == len(writer.accepted) > 0
    assert not first.tools
    assert "crate C0x39 cleared" in first.text
    assert SUMMARY in "".join(server.accepted[-1].texts("tool"))
    assert max(request.tokens for request in server.accepted) <= BUDGET
    for_summaries = stats.bill_estimate - server.bill(tariff_for(CLAUDE))
    assert 1 <= for_summaries / sum(request.tokens for request in writer.accepted) <= 2


@pytest.mark.parametrize(("client", "options"), ADAPTERS)
def test_a_summarizer_that_misses_its_deadline_leaves_the_plain_ledger(client, options):
    finished = threading.Event()

    def stall(number, request):
        assert finished.wait(30)
        return Reply(SUMMARY)

    gc = JevGC(BUDGET, summarizer_deadline=0.05)
    with gc, client.serve(tool_loop(STEPS)) as server, client.serve(stall) as writer:
        try:
            agent_on(client, server, gc, summarizer=client.model(writer), **options).say(TASK)
        finally:
            finished.set()
    assert (server.refusals, gc.stats().summaries) == ([], 0)
    assert gc.stats().failures > 0
    assert "[Ledger" in server.accepted[-1].text
    assert SUMMARY not in server.accepted[-1].text


class Listener(BaseCallbackHandler):
    def __init__(self):
        self.replies = []

    def on_llm_end(self, response, **_):
        self.replies.append(response.generations[0][0].text)


@pytest.mark.parametrize("build", [agent, node_graph], ids=lambda build: build.__name__)
@pytest.mark.parametrize("way", ["stream", "astream", "astream_events"])
def test_nothing_of_the_summarizer_reaches_a_langgraph_stream_or_callback(build, way):
    async def gathered(events):
        return [event async for event in events]

    client, listener = LANGCHAIN_ANTHROPIC, Listener()
    with JevGC(BUDGET) as gc, client.serve(tool_loop(STEPS)) as server, client.serve(summarize) as writer:
        graph = build(gc, client.model(server), summarizer=client.model(writer))
        options = {} if way == "astream_events" else {"stream_mode": STREAM_MODES}
        events = getattr(graph, way)({"messages": [("user", TASK)]}, CONFIG | {"callbacks": [listener]}, **options)
        events = list(events) if way == "stream" else asyncio.run(gathered(events))
    assert gc.stats().summaries
    assert listener.replies == [""] * STEPS + ["done"]
    if way == "astream_events":
        spoken = [event["data"]["chunk"] for event in events if event["event"] == "on_chat_model_stream"]
    else:
        spoken = [data[0] for mode, data in events if mode == "messages" and data[0].type != "tool"]
        # The node's state holds the ledger, as it should.
        assert build is node_graph or SUMMARY not in str([data for _, data in events][-50:])
    assert "".join(chunk.text for chunk in spoken) == "done"


def test_nothing_of_the_summarizer_reaches_a_strands_stream_or_callback():
    async def gathered(events):
        return [event async for event in events]

    def listen(**event):
        heard.append(event.get("data", ""))

    client, heard = STRANDS_OPENAI, []
    with JevGC(BUDGET) as gc, client.serve(tool_loop(STEPS)) as server, client.serve(summarize) as writer:
        hooks = [JevHooks(gc, summarizer=client.model(writer))]
        options = {"tools": [strands_tool(read)], "system_prompt": SYSTEM, "callback_handler": listen}
        strands_agent = Agent(model=client.model(server), hooks=hooks, **options)
        events = asyncio.run(gathered(strands_agent.stream_async(TASK)))
    assert gc.stats().summaries
    assert "".join(heard) == "".join(event.get("data", "") for event in events) == "done"
    assert SUMMARY not in str(strands_agent.messages)


@pytest.mark.parametrize(("client", "options"), ADAPTERS)
def test_recall_gives_a_folded_image_back(client, options):
    image, caption = png(300, 200), page(77, 6)
    encoded = base64.b64encode(image).decode()

    def photograph() -> object:
        """Photograph the quay."""
        if client is LANGCHAIN_ANTHROPIC:
            return [{"type": "text", "text": caption}, {"type": "image", "base64": encoded, "mime_type": "image/png"}]
        content = [{"text": caption}, {"image": {"format": "png", "source": {"bytes": image}}}]
        return {"status": "success", "content": content}

    def recall_it(request):
        assert encoded not in str(request.body)
        [ref] = {move.span_id for move in gc.transitions(thread()) if move.source == "photograph"}
        return call("recall", ref=ref)

    def thread():
        return "t1" if client is LANGCHAIN_ANTHROPIC else JevHooks.thread_of(user.say)

    with JevGC(4000) as gc, client.serve(plan(Reply(calls=[Call("photograph")]), *reads(14), recall_it)) as server:
        user = agent_on(client, server, gc, tools=[read, photograph], **options)
        user.say(TASK)
    newest = server.accepted[-1].body["messages"][-1]
    assert (server.refusals, gc.stats().failures) == ([], 0)
    assert encoded in str(newest)
    assert any("crate C77x5" in block.get("text", "") for block in blocks_in(newest))
