"""Real Pydantic AI agents on the real clients. Their model is a script behind a loopback server."""

import asyncio
import copy
import pickle
from dataclasses import replace

import pydantic_ai.capabilities
import pytest
from pydantic import BaseModel, Field
from pydantic_ai import (
    Agent,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    NativeOutput,
    Tool,
    ToolCallPart,
    ToolReturnPart,
    UsageLimits,
)
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.exceptions import ModelAPIError, UserError
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from jevgc import JevGC
from jevgc_core.billing import tariff_for
from jevgc_pydantic_ai import JevCapability
from tests.history_faults import SCENARIOS, SYSTEM, TASK, Driver, call, page, plan, read, reads
from tests.long_run import BUDGET, PAGES, check_hundred_steps, hundred_steps, recall_of, serving
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import Reply, tool_loop
from tests.providers.clients import GPT, KEY, MAX_TOKENS, Client
from tests.providers.gemini import GeminiServer
from tests.providers.openai_chat import OpenAIChatServer
from tests.providers.openai_responses import OpenAIResponsesServer

NO_LIMIT = UsageLimits(request_limit=None)


def claude(server, name="claude-sonnet-5-5", **settings):
    provider = AnthropicProvider(base_url=server.url, api_key=KEY)
    return AnthropicModel(name, provider=provider, settings={"max_tokens": MAX_TOKENS, **settings})


def gpt_chat(server):
    return OpenAIChatModel(GPT, provider=OpenAIProvider(base_url=server.url, api_key=KEY))


def gpt_responses(server):
    return OpenAIResponsesModel(GPT, provider=OpenAIProvider(base_url=server.url, api_key=KEY))


def gemini(server):
    return GoogleModel("gemini-3-pro-preview", provider=GoogleProvider(base_url=server.url, api_key=KEY))


CLIENTS = [
    Client(AnthropicServer, claude),
    Client(OpenAIChatServer, gpt_chat),
    Client(OpenAIResponsesServer, gpt_responses),
    Client(GeminiServer, gemini),
]


def new_agent(model, gc, **options):
    return Agent(model, **{"tools": [read], "instructions": SYSTEM, "capabilities": [JevCapability(gc)]} | options)


def run(agent, text=TASK, **options):
    return asyncio.run(agent.run(text, usage_limits=NO_LIMIT, **options)).all_messages()


def stream(agent):
    async def read_stream():
        async with agent.run_stream(TASK, usage_limits=NO_LIMIT) as result:
            assert "".join([text async for text in result.stream_text(delta=True)]) == "done"
        return result.all_messages()

    return asyncio.run(read_stream())


def results(messages):
    return [part.content for message in messages for part in message.parts if part.part_kind == "tool-return"]


@pytest.mark.parametrize("play", [run, stream])
@pytest.mark.parametrize("client", CLIENTS, ids=str)
def test_a_hundred_steps(client, play):
    with serving(client.serve, hundred_steps()) as (gc, server):
        messages = play(new_agent(client.model(server), gc))
    check_hundred_steps(gc, server.accepted, results(messages))


@pytest.mark.parametrize("play", [run, stream])
@pytest.mark.parametrize("client", CLIENTS, ids=str)
def test_an_overflow_is_retried_and_usage_is_taken_in(client, play):
    with serving(client.serve, tool_loop(12), 50_000, refused=["overflow"], window=2000) as (gc, server):
        messages = play(new_agent(client.model(server), gc))
    assert 1 <= len(server.refusals) <= 3
    assert results(messages) == PAGES[:12]
    assert gc.stats().provider_input_tokens == sum(request.tokens for request in server.accepted)


def test_an_overflow_that_cannot_be_helped_is_raised():
    with (
        serving(OpenAIChatServer, plan(), refused=["overflow"], window=10) as (gc, server),
        pytest.raises(ModelAPIError, match="maximum context length"),
    ):
        run(new_agent(gpt_chat(server), gc))


class PydanticAIDriver(Driver):
    def turn(self, history, text, thread):
        agent = new_agent(claude(self.server), self.gc, tools=self.tools, instructions=self.system)
        stored = ModelMessagesTypeAdapter.validate_json(ModelMessagesTypeAdapter.dump_json(history))
        return run(agent, text, message_history=stored, conversation_id=thread)

    def results(self, history):
        return results(history)


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_fault(scenario):
    scenario(PydanticAIDriver)


@pytest.mark.parametrize(
    "settings", [{"anthropic_thinking": {"type": "enabled", "budget_tokens": 1024}}, {"thinking": "minimal"}]
)
def test_a_manual_thinking_budget_keeps_the_thinking_that_opens_the_turn(settings):
    with serving(AnthropicServer, tool_loop(20), thinking="manual") as (gc, server):
        run(new_agent(claude(server, "claude-sonnet-4-5", **settings), gc))
    assert gc.stats().collections
    assert all(request.messages[2].thinking for request in server.accepted[1:])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"anthropic_cache": "1h"},
        {f"anthropic_cache_{part}": True for part in ("instructions", "tool_definitions", "messages")},
    ],
    ids=["nothing set", "for an hour", "three markers"],
)
def test_claudes_cache_works(settings):
    with serving(AnthropicServer, tool_loop(60), 16_000) as (gc, server):
        messages = run(new_agent(claude(server, **settings), gc))
    tariff = tariff_for("claude-sonnet-5-5")
    assert gc.stats().collections >= 2
    assert server.bill(tariff) < 1.1 * server.ideal_bill(tariff)
    assert any(request.billed.long_cache_writes for request in server.accepted) == ("anthropic_cache" in settings)
    assert b"cache-point" not in ModelMessagesTypeAdapter.dump_json(messages)


def test_a_view_that_is_handed_back_gathers_no_cache_points():
    messages = [ModelRequest.user_text_prompt(TASK)]
    with JevGC(32_000, model="claude-sonnet-5-5") as gc:
        for n in range(12):
            messages += [
                ModelResponse([ToolCallPart("read", {}, f"c{n}")]),
                ModelRequest([ToolReturnPart("read", page(n), f"c{n}")]),
            ]
            messages = gc.collect(messages, "t").messages
    assert 1 <= str(messages).count("CachePoint(") <= 3
    assert "CachePoint(" in str(messages[-1])


def test_a_history_that_the_provider_holds_is_left_alone():
    with (
        JevGC(BUDGET) as gc,
        OpenAIResponsesServer(tool_loop(1)) as server,
        pytest.raises(ModelAPIError, match="no history"),
    ):
        run(new_agent(gpt_responses(server), gc), model_settings={"openai_previous_response_id": "auto"})
    assert gc.stats().calls == 0


def test_a_system_prompt_in_the_history_stays_and_counts():
    with serving(OpenAIChatServer, tool_loop(20)) as (gc, server):
        run(new_agent(gpt_chat(server), gc, instructions=None, system_prompt=page(99, 200)))
    assert all(request.texts("system") == [page(99, 200)] for request in server.accepted)
    assert max(request.tokens for request in server.accepted) <= BUDGET


class Report(BaseModel):
    cause: str = Field(description=page(99, 100))


@pytest.mark.parametrize(
    ("output", "reply"), [(Report, call("final_result", cause="fog")), (NativeOutput(Report), Reply('{"cause":"fog"}'))]
)
def test_the_schema_of_the_output_counts_once(output, reply):
    with serving(OpenAIChatServer, plan(reply)) as (gc, server):
        run(new_agent(gpt_chat(server), gc, output_type=output))
    assert 1500 < gc.stats().tokens_sent < 3000


def test_tools_that_are_not_loaded_take_no_room():
    tools = [Tool(read, name=f"read_{n}", description=page(n), defer_loading=True) for n in range(30)]
    with serving(OpenAIChatServer, plan()) as (gc, server):
        run(new_agent(gpt_chat(server), gc, tools=tools))
    assert gc.stats().tokens_sent < 1000


def test_recall_does_not_see_what_a_history_processor_took_out():
    def redact(messages):
        def redacted(part):
            return replace(part, content="[redacted]") if getattr(part, "content", None) == page(1) else part

        return [replace(message, parts=[redacted(part) for part in message.parts]) for message in messages]

    with serving(OpenAIChatServer, plan(*reads(15), recall_of(page(1)))) as (gc, server):
        run(new_agent(gpt_chat(server), gc, capabilities=[JevCapability(gc), ProcessHistory(redact)]))
    assert server.accepted[-1].texts("tool")[-1].startswith("Not found")


def test_runs_of_one_agent_at_one_time_stay_apart():
    def script(number, request):
        own, last = int(request.texts("user")[0]), request.messages[-1]
        if last.role == "user":
            return call("read", n=own)
        return recall_of(page(0)) if len(request.texts("tool")) == 1 else Reply("done")

    async def both(agent):
        return await asyncio.gather(agent.run("0"), agent.run("1"))

    with serving(OpenAIChatServer, script) as (gc, server):
        owner, other = asyncio.run(both(new_agent(gpt_chat(server), gc)))
    assert results(owner.all_messages())[-1] == page(0)
    assert results(other.all_messages())[-1].startswith("Not found")


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda capability: pickle.loads(pickle.dumps(capability))])
def test_a_copy_of_a_capability_that_has_run_collects_and_recalls(copied):
    with serving(OpenAIChatServer, plan(Reply("done"))) as (gc, server):
        capability = JevCapability(gc)
        run(new_agent(gpt_chat(server), gc, capabilities=[capability]))
    with OpenAIChatServer(plan(*reads(20), recall_of(page(1)))) as server:
        run(new_agent(gpt_chat(server), gc, capabilities=[copied(capability)]))
    assert max(request.tokens for request in server.accepted) <= BUDGET
    assert server.accepted[-1].texts("tool")[-1] == page(1)


def test_a_model_writes_the_summary():
    with (
        serving(OpenAIChatServer, tool_loop(60)) as (gc, server),
        AnthropicServer(lambda number, request: Reply("No crate was late so far.")) as summarizer,
    ):
        capability = JevCapability(gc, summarizer=claude(summarizer))
        messages = run(new_agent(gpt_chat(server), gc, capabilities=[capability]))
    assert "No crate was late so far." in server.accepted[-1].text
    assert results(messages) == PAGES[:60]


def with_fallback_model(first, second, gc):
    return new_agent(FallbackModel(first, second), gc)


def with_fallback_capability(first, second, gc):
    if not hasattr(pydantic_ai.capabilities, "ModelFallback"):
        pytest.skip("this version has no such capability")
    return new_agent(first, gc, capabilities=[JevCapability(gc), pydantic_ai.capabilities.ModelFallback(second)])


@pytest.mark.parametrize("build", [with_fallback_model, with_fallback_capability])
def test_a_fallback_gets_the_budget_too(build):
    with serving(OpenAIChatServer, tool_loop(20)) as (gc, server), OpenAIChatServer(plan(), max_media=-1) as broken:
        run(build(gpt_chat(broken), gpt_chat(server), gc))
    assert len(server.accepted) == 21
    assert max(request.tokens for request in server.accepted) <= BUDGET


def test_dynamic_instructions_run_once_a_step():
    steps = []
    with serving(OpenAIChatServer, tool_loop(2)) as (gc, server):
        run(new_agent(gpt_chat(server), gc, instructions=lambda: steps.append(1) or SYSTEM))
    assert len(steps) == 3


def test_a_tool_named_recall_is_refused():
    with serving(OpenAIChatServer, plan()) as (gc, server), pytest.raises(UserError, match="recall"):
        run(new_agent(gpt_chat(server), gc, tools=[Tool(read, name="recall")]))
