"""Each real client gets through a thinking tool loop, and reads the server's errors and usage."""

import asyncio
from dataclasses import asdict, astuple

import pytest
import strands
from langchain.agents import create_agent
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.exceptions import ContextOverflowError
from strands.models import CacheConfig
from strands.types.exceptions import ContextWindowOverflowException

from jevgc_core.billing import read_usage
from tests.providers import clients
from tests.providers.base import tool_loop
from tests.providers.openai_chat import OpenAIChatServer

SYSTEM = "Be brief."
TASK = "Read the pages."
INPUT = {"messages": [("user", TASK)]}
STREAMS = ["messages", "values"]


def read(n: int) -> str:
    """Read a page."""
    return f"page {n} " + "word " * 500


def langchain_agent(model, **options):
    return create_agent(model, [read], system_prompt=SYSTEM, **options)


def strands_agent(model):
    tools = [strands.tool(read)]
    return strands.Agent(model=model, tools=tools, system_prompt=SYSTEM, callback_handler=None, context_manager=False)


async def last_of(stream):
    return [item async for item in stream][-1]


LANGCHAIN_RUNS = {
    "invoke": lambda agent: agent.invoke(INPUT),
    "ainvoke": lambda agent: asyncio.run(agent.ainvoke(INPUT)),
    "stream": lambda agent: list(agent.stream(INPUT, stream_mode=STREAMS))[-1][1],
    "astream": lambda agent: asyncio.run(last_of(agent.astream(INPUT, stream_mode=STREAMS)))[1],
}
STRANDS_RUNS = {
    "call": lambda agent: agent(TASK),
    "invoke_async": lambda agent: asyncio.run(agent.invoke_async(TASK)),
    "stream_async": lambda agent: asyncio.run(last_of(agent.stream_async(TASK)))["result"],
}


def assert_whole_loop_was_sent(server):
    assert not server.refusals
    last = server.accepted[-1]
    assert [message.role for message in last.messages] == ["system", "user", *["assistant", "tool", "tool"] * 2]
    assert (last.texts("system"), last.texts("user"), list(last.tools)) == ([SYSTEM], [TASK], ["read"])
    assert last.texts("tool") == [read(n) for n in range(4)]
    assert [call.args for message in last.messages for call in message.calls] == [{"n": n} for n in range(4)]
    thinks = server.thinking and not isinstance(server, OpenAIChatServer)
    assert sum(len(message.thinking) for message in last.messages) == (2 if thinks else 0)


@pytest.mark.parametrize(("run", "thinking"), [*((run, True) for run in LANGCHAIN_RUNS), ("invoke", False)])
@pytest.mark.parametrize("client", clients.LANGCHAIN, ids=str)
def test_langchain_loop(client, run, thinking):
    with client.serve(tool_loop(2, parallel=2), thinking=thinking) as server:
        model = client.model(server)
        messages = LANGCHAIN_RUNS[run](langchain_agent(model))["messages"]
        assert_whole_loop_was_sent(server)
        assert messages[-1].text == "done"
        assert messages[-1].usage_metadata["input_tokens"] == server.accepted[-1].tokens
        assert ("stream" in server.accepted[0].path or bool(server.accepted[0].body.get("stream"))) == ("stream" in run)


@pytest.mark.parametrize(("run", "thinking"), [*((run, True) for run in STRANDS_RUNS), ("call", False)])
@pytest.mark.parametrize("client", clients.STRANDS, ids=str)
def test_strands_loop(client, run, thinking):
    with client.serve(tool_loop(2, parallel=2), thinking=thinking) as server:
        assert str(STRANDS_RUNS[run](strands_agent(client.model(server)))).strip() == "done"
    assert_whole_loop_was_sent(server)


def test_bedrock_without_streaming():
    with clients.STRANDS_BEDROCK.serve(tool_loop(2, parallel=2)) as server:
        strands_agent(clients.strands_bedrock(server, streaming=False))(TASK)
    assert server.accepted[0].path.endswith("/converse")
    assert_whole_loop_was_sent(server)


@pytest.mark.parametrize("run", LANGCHAIN_RUNS)
@pytest.mark.parametrize("client", clients.LANGCHAIN, ids=str)
def test_langchain_overflow(client, run):
    with client.serve(tool_loop(3), window=1000) as server, pytest.raises(Exception, match=r"tokens|window") as raised:
        LANGCHAIN_RUNS[run](langchain_agent(client.model(server)))
    # langchain-openai looks for this code in the error's text, which the OpenAI SDK leaves it out of.
    assert isinstance(raised.value, ContextOverflowError) or raised.value.code == "context_length_exceeded"
    assert (len(server.accepted), [refusal.rule for refusal in server.refusals]) == (2, ["overflow"])


@pytest.mark.parametrize("client", clients.STRANDS, ids=str)
def test_strands_overflow(client):
    with client.serve(tool_loop(3), window=1000) as server, pytest.raises(ContextWindowOverflowException):
        strands_agent(client.model(server))(TASK)
    assert (len(server.accepted), [refusal.rule for refusal in server.refusals]) == (2, ["overflow"])


@pytest.mark.parametrize("client", [clients.STRANDS_ANTHROPIC, clients.STRANDS_BEDROCK], ids=str)
def test_strands_recovers_from_an_edit_with_drop_block(client):
    with client.serve(tool_loop(2)) as server:
        agent = strands_agent(client.model(server))
        agent(TASK)
        agent.messages[2]["content"][0]["toolResult"]["content"] = [{"text": "shortened"}]
        agent("Again.")
    assert [refusal.rule for refusal in server.refusals] == ["binding"]
    assert server.accepted[-1].dropped_thinking == ["messages.3.content.0", "messages.5.content.0"]


@pytest.mark.parametrize("run", ["invoke", "stream"])
def test_langchain_cache_markers_are_billed(run):
    with clients.LANGCHAIN_ANTHROPIC.serve(tool_loop(2)) as server:
        agent = langchain_agent(clients.langchain_anthropic(server), middleware=[AnthropicPromptCachingMiddleware()])
        billed = read_usage(LANGCHAIN_RUNS[run](agent)["messages"][-1])
    _, second, third = server.accepted
    assert (billed.cache_reads, billed.cache_writes) == (second.tokens, third.tokens - second.tokens)


@pytest.mark.parametrize("client", [clients.STRANDS_ANTHROPIC, clients.STRANDS_BEDROCK], ids=str)
def test_strands_cache_markers_are_billed(client):
    with client.serve(tool_loop(2)) as server:
        result = strands_agent(client.model(server, cache_config=CacheConfig(strategy="auto")))(TASK)
    billed = result.metrics.accumulated_usage
    _, second, third = server.accepted
    assert (billed["cacheReadInputTokens"], billed["cacheWriteInputTokens"]) == (second.tokens, third.tokens)


@pytest.mark.parametrize("run", ["invoke", "stream"])
@pytest.mark.parametrize("client", clients.LANGCHAIN, ids=str)
def test_langchain_reports_the_cache_and_hidden_thinking(client, run):
    middleware = [AnthropicPromptCachingMiddleware(unsupported_model_behavior="ignore")]
    with client.serve(tool_loop(3), hidden_thinking=300) as server:
        reply = LANGCHAIN_RUNS[run](langchain_agent(client.model(server), middleware=middleware))["messages"][-1]
    billed = server.accepted[-1].billed
    assert asdict(read_usage(reply)).items() >= asdict(billed).items()
    assert (billed.cache_reads > 1000, billed.thinking_tokens) == (True, 300)


@pytest.mark.parametrize("client", clients.STRANDS, ids=str)
def test_strands_reports_the_cache_with_hidden_thinking(client):
    options = {} if client is clients.STRANDS_OPENAI else {"cache_config": CacheConfig(strategy="auto")}
    with client.serve(tool_loop(3), hidden_thinking=300) as server:
        reply = strands_agent(client.model(server, **options))(TASK).message
    usage, billed = read_usage(reply["metadata"]), server.accepted[-1].billed
    assert astuple(usage)[:3] == astuple(billed)[:3]
    assert (billed.cache_reads > 1000, server.refusals) == (True, [])


def test_a_failing_script_fails_the_test():
    with pytest.raises(ZeroDivisionError), clients.STRANDS_OPENAI.serve(lambda number, request: 1 / number) as server:
        strands_agent(clients.strands_openai(server))(TASK)
