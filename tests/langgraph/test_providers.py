"""The real clients, against servers that refuse what their providers refuse."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, Field

from jevgc import JevGC
from jevgc.adapters.adapter import MAX_OVERFLOW_RETRIES
from jevgc_langgraph import JevMiddleware
from tests.history_faults import BUDGET, SYSTEM, TASK, call, page, plan, read, reads
from tests.langgraph.helpers import CONFIG, agent, ask, node_graph, pages, reader, transcript
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import Reply, tool_loop
from tests.providers.clients import LANGCHAIN, LANGCHAIN_ANTHROPIC, langchain_anthropic

clients = pytest.mark.parametrize("client", LANGCHAIN, ids=str)
adapters = pytest.mark.parametrize("build", [node_graph, agent], ids=lambda build: build.__name__)


@clients
@adapters
def test_a_thinking_model_gets_through_a_turn_of_100_steps(gc, client, build):
    with client.serve(tool_loop(100)) as server:
        messages = ask(build(gc, client.model(server), system=SYSTEM), TASK)
    assert server.refusals == []
    assert transcript(messages) == pages(100)
    assert gc.stats().collections >= 3
    assert max(request.tokens for request in server.requests) <= BUDGET
    assert gc.stats().provider_input_tokens > 100 * 500
    assert not any("jevgc" in str(request.body) for request in server.requests)


@clients
@adapters
def test_streaming_async_parallel_calls_and_a_recall(gc, client, build):
    steps = tool_loop(8, parallel=2)

    def script(number, request):
        return call("recall", ref=gc.span_id(page(0))) if number == 8 else steps(number, request)

    async def stream(graph):
        return [m async for m, _ in graph.astream({"messages": [("user", TASK)]}, CONFIG, stream_mode="messages")]

    with client.serve(script) as server:
        streamed = asyncio.run(stream(build(gc, client.model(server))))
    assert server.refusals == []
    assert "".join(m.text for m in streamed if m.type != "tool") == "done"
    assert "crate C0x39 cleared" in server.accepted[-1].texts("tool")[-1]


@adapters
def test_manual_thinking_stays_at_the_start_of_its_turn(gc, build):
    with AnthropicServer(plan(*reads(20), Reply("done"), *reads(20, 20)), thinking="manual") as server:
        graph = build(gc, langchain_anthropic(server), checkpointer=InMemorySaver())
        ask(graph, TASK)
        ask(graph, "Go on.")
    assert server.refusals == []
    assert max(request.tokens for request in server.requests) <= BUDGET


@clients
@adapters
def test_an_overflow_is_retried_smaller_and_not_repeated(client, build):
    with JevGC(50_000) as gc, client.serve(tool_loop(24), window=2500) as server:
        assert transcript(ask(build(gc, client.model(server)), TASK)) == pages(24)
    assert 1 <= len(server.refusals) <= 2
    assert {refusal.rule for refusal in server.refusals} == {"overflow"}
    assert gc.stats().failures == 0


@adapters
def test_an_overflow_that_cannot_be_helped_reaches_the_user(gc, build):
    with AnthropicServer(plan(), window=100) as server, pytest.raises(Exception, match="prompt is too long"):
        ask(build(gc, langchain_anthropic(server), system=page(0)), TASK)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("error", "most"), [("prompt is too long", 1 + MAX_OVERFLOW_RETRIES), ("rate limit", 1)])
def test_tries_are_bounded_and_other_errors_are_not_retried(build, error, most):
    def refuse(messages):
        raise RuntimeError(error)

    with JevGC(50_000) as gc:
        model = reader()
        history = ask(build(gc, model), "read 0 12")
        model.script, model.prompts = refuse, []
        with pytest.raises(RuntimeError, match=error):
            ask(build(gc, model), "ok", history=history)
    assert min(most, 2) <= len(model.prompts) <= most


@adapters
def test_thinking_voided_behind_our_back_fails_once(build):
    """A new system prompt on a new store: nothing remembers what the old thinking was bound to."""
    with AnthropicServer(plan(*reads(2), Reply("done"), *reads(4, 2))) as server:
        with JevGC() as gc:
            history = ask(build(gc, langchain_anthropic(server), system="Old."), TASK)
        with JevGC(store="sqlite://") as gc:
            assert transcript(ask(build(gc, langchain_anthropic(server), system="New."), "On.", history=history))
    assert [refusal.rule for refusal in server.refusals] == ["binding"]
    assert len(server.accepted) == 8


def bill(server):
    read, written = (sum(getattr(r, name) for r in server.accepted) for name in ("cache_read", "cache_write"))
    return sum(request.tokens for request in server.accepted) - 0.9 * read + 0.25 * written, read, written


@pytest.fixture(scope="module")
def bill_without():
    with AnthropicServer(tool_loop(80)) as server:
        middleware = [AnthropicPromptCachingMiddleware()]
        ask(create_agent(langchain_anthropic(server), [read], system_prompt=SYSTEM, middleware=middleware), TASK)
    return bill(server)[0]


@pytest.mark.parametrize("order", [1, -1])
def test_cache_markers_work_in_either_order_and_the_saving_is_on_the_wire(order, bill_without):
    with JevGC(12_000) as gc, AnthropicServer(tool_loop(80)) as server:
        middleware = [JevMiddleware(gc), AnthropicPromptCachingMiddleware()][::order]
        ask(create_agent(langchain_anthropic(server), [read], system_prompt=SYSTEM, middleware=middleware), TASK)
    paid, cache_read, cache_write = bill(server)
    stats = gc.stats()
    assert (server.refusals, stats.failures) == ([], 0)
    assert paid < 0.8 * bill_without
    assert cache_read > 2 * cache_write
    assert (stats.provider_cache_read_tokens, stats.provider_cache_write_tokens) == (cache_read, cache_write)
    assert stats.cache_read_estimate > 0


class Finding(BaseModel):
    cause: str = Field(description=page(99))


def test_structured_output_is_counted_and_never_hidden(gc):
    with LANGCHAIN_ANTHROPIC.serve(plan(*reads(14), call("Finding", cause="fog")), thinking=False) as server:
        middleware = [JevMiddleware(gc, select_tools=True)]
        graph = create_agent(
            langchain_anthropic(server), [read], middleware=middleware, response_format=ToolStrategy(Finding)
        )
        assert graph.invoke({"messages": [("user", TASK)]}, CONFIG)["structured_response"] == Finding(cause="fog")
    assert all("Finding" in request.tools and request.tokens <= BUDGET for request in server.requests)
    assert gc.stats().tokens_sent >= sum(request.tokens for request in server.requests)
