"""Real agents of the OpenAI Agents SDK on the real client. Their model is a script behind a loopback server."""

import asyncio
import copy
import pickle
import re
from contextvars import ContextVar

import pytest
from agents import (
    Agent,
    Model,
    ModelResponse,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    RunState,
    SQLiteSession,
    Usage,
    function_tool,
    handoff,
    trace,
)
from agents.models.chatcmpl_converter import Converter
from openai import AsyncOpenAI, BadRequestError
from openai.types.chat import ChatCompletionMessage
from pydantic import BaseModel, Field

from jevgc import JevGC, SettingsError
from jevgc_openai_agents import with_jev
from tests.core.chats import Chat
from tests.history_faults import SYSTEM, TASK, call, page, plan, read, reads, rewrites
from tests.long_run import BUDGET, PAGES, check_hundred_steps, hundred_steps, recall_of, serving
from tests.providers.base import Call, Reply, tool_loop
from tests.providers.clients import GPT, KEY, Client
from tests.providers.openai_chat import OpenAIChatServer
from tests.providers.openai_responses import OpenAIResponsesServer

READ = function_tool(read)


def client_of(server):
    return AsyncOpenAI(base_url=server.url, api_key=KEY, max_retries=0)


def responses(server):
    return OpenAIResponsesModel(GPT, client_of(server))


def chat(server):
    return OpenAIChatCompletionsModel(GPT, client_of(server))


CLIENTS = [Client(OpenAIResponsesServer, responses), Client(OpenAIChatServer, chat)]


def plain_agent(model, **options):
    return Agent(**{"name": "clerk", "model": model, "instructions": SYSTEM, "tools": [READ]} | options)


def run(agent, text=TASK, **options):
    return asyncio.run(Runner.run(agent, text, max_turns=200, **options))


def stream(agent, **options):
    async def read_stream():
        result = Runner.run_streamed(agent, TASK, max_turns=200, **options)
        events = [event.data async for event in result.stream_events() if event.type == "raw_response_event"]
        assert "".join(event.delta for event in events if event.type == "response.output_text.delta") == "done"
        assert sum(event.type == "response.created" for event in events) == len(result.raw_responses)
        return result

    return asyncio.run(read_stream())


def results(items):
    return [item["output"] for item in items if item.get("type") == "function_call_output"]


def test_no_trace_leaves_the_tests():
    assert trace("probe").export() is None


@pytest.mark.parametrize("play", [run, stream])
@pytest.mark.parametrize("client", CLIENTS, ids=str)
def test_a_hundred_steps(client, play):
    session = SQLiteSession("t1")
    with serving(client.serve, hundred_steps()) as (gc, server):
        result = play(with_jev(plain_agent(client.model(server)), gc), session=session)
    check_hundred_steps(gc, server.accepted, results(result.to_input_list()))
    assert results(asyncio.run(session.get_items())) == results(result.to_input_list())


@pytest.mark.parametrize("play", [run, stream])
@pytest.mark.parametrize("client", CLIENTS, ids=str)
def test_an_overflow_is_retried_and_usage_is_taken_in(client, play):
    with serving(client.serve, tool_loop(12), 50_000, refused=["overflow"], window=3000) as (gc, server):
        settings = {"model_settings": ModelSettings(include_usage=True)}
        result = play(with_jev(plain_agent(client.model(server), **settings), gc))
    assert 1 <= len(server.refusals) <= 3
    assert results(result.to_input_list()) == PAGES[:12]
    assert gc.stats().provider_input_tokens == sum(request.tokens for request in server.accepted)


def test_an_overflow_that_cannot_be_helped_is_raised():
    with (
        serving(OpenAIResponsesServer, plan(), refused=["overflow"], window=10) as (gc, server),
        pytest.raises(BadRequestError, match="exceeds the context window"),
    ):
        run(with_jev(plain_agent(responses(server)), gc))


def test_a_session_goes_on_after_a_restart_with_the_same_prompt():
    session = SQLiteSession("t1")
    with serving(OpenAIResponsesServer, plan(*reads(20), Reply("done"), recall_of(page(1)))) as (gc, server):
        run(with_jev(plain_agent(responses(server)), gc), session=session)
        with JevGC(BUDGET) as restarted:
            run(with_jev(plain_agent(responses(server)), restarted), "ok", session=session)
    assert rewrites(server.accepted[-3:-1]) == 0
    assert page(1) not in server.accepted[-2].text
    assert server.accepted[-1].texts("tool")[-1] == page(1)


def test_a_named_model_is_sent_the_same_settings_as_without_us():
    with serving(OpenAIResponsesServer, plan()) as (gc, server):
        provider = OpenAIProvider(openai_client=client_of(server))
        run(plain_agent(GPT), run_config=RunConfig(model_provider=provider))
        run(with_jev(plain_agent(GPT), gc, model_provider=provider))
    plain, ours = (request.body | {"tools": None} for request in server.accepted)
    assert plain["reasoning"]
    assert ours == plain
    assert gc.stats().usd > 0


class Report(BaseModel):
    cause: str = Field(description=page(99, 100))


@pytest.mark.parametrize(
    "options",
    [
        {"instructions": page(99, 100)},
        {"tools": [function_tool(read, description_override=page(99, 100))]},
        {"handoffs": [handoff(Agent(name="other"), tool_description_override=page(99, 100))]},
        {"output_type": Report},
    ],
    ids=lambda options: next(iter(options)),
)
def test_all_that_is_sent_counts_once(options):
    with serving(OpenAIResponsesServer, plan(Reply('{"cause": "fog"}'))) as (gc, server):
        run(with_jev(plain_agent(responses(server), **options), gc))
    assert 1500 < gc.stats().tokens_sent < 3000


def test_after_a_handoff_the_next_agent_recalls_what_the_first_read():
    script = plan(*reads(15), call("transfer_to_auditor"), *reads(15, start=15), recall_of(page(1)))
    with serving(OpenAIResponsesServer, script) as (gc, server):
        auditor = with_jev(plain_agent(responses(server), name="auditor"), gc)
        result = run(with_jev(plain_agent(responses(server), handoffs=[auditor]), gc))
    assert result.last_agent is auditor
    assert max(request.tokens for request in server.accepted) <= BUDGET
    assert server.accepted[-1].texts("tool")[-1] == page(1)


def test_runs_with_the_same_first_words_and_call_ids_stay_apart():
    def script(number, request):
        done = len(request.texts("tool"))
        if done == 0:
            return call("read", n=int(request.texts("user")[0][-1]))
        return Reply(calls=[Call("recall", {"ref": JevGC.span_id(page(0))}, "same")]) if done == 1 else Reply("done")

    async def both(agent):
        return await asyncio.gather(Runner.run(agent, f"{TASK}\n0"), Runner.run(agent, f"{TASK}\n1"))

    with serving(OpenAIChatServer, script) as (gc, server):
        owner, other = asyncio.run(both(with_jev(plain_agent(chat(server)), gc)))
    assert results(owner.to_input_list())[-1] == page(0)
    assert results(other.to_input_list())[-1].startswith("Not found")


def test_a_thread_may_be_named():
    with serving(OpenAIChatServer, plan(*reads(20), recall_of(page(1)))) as (gc, server):
        run(with_jev(plain_agent(chat(server)), gc, thread="ann"))
        assert [finding.span_id for finding in gc.analyze_regret(thread="ann")] == [JevGC.span_id(page(1))]


@pytest.mark.parametrize("streams", [False, True])
def test_a_function_gives_each_run_its_thread_so_that_one_can_be_forgotten(streams):
    def script(number, request):
        last = request.texts("tool")[-1:]
        following = PAGES.index(last[0]) + 1 if last else 0
        return Reply(calls=[Call("read", {"n": following}, f"c{number}")]) if following < 20 else Reply("done")

    async def serve(agent, name):
        user.set(name)
        if streams:
            async for _ in Runner.run_streamed(agent, TASK, max_turns=200).stream_events():
                pass
        else:
            await Runner.run(agent, TASK, max_turns=200)

    async def both(agent):
        await asyncio.gather(serve(agent, "ann"), serve(agent, "bob"))

    user = ContextVar("user")
    with serving(OpenAIChatServer, script) as (gc, server):
        asyncio.run(both(with_jev(plain_agent(chat(server)), gc, thread=user.get)))
        assert gc.cold_index("ann")
        gc.forget("ann")
        assert gc.cold_index("ann") == []
        assert gc.cold_index("bob")


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_copy_of_the_model_collects(copied):
    with serving(OpenAIChatServer, plan(*reads(20), recall_of(page(1)))) as (gc, server):
        agent = with_jev(plain_agent(chat(server)), gc)
        run(agent.clone(model=copied(agent.model)))
    assert max(request.tokens for request in server.accepted) <= BUDGET
    assert server.accepted[-1].texts("tool")[-1] == page(1)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_of_the_agent_collects_and_recalls(copied, monkeypatch):
    with serving(OpenAIResponsesServer, plan(*reads(20), recall_of(page(1)))) as (gc, server):
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        agent = copied(with_jev(plain_agent(GPT, tools=[]), gc, thread="t"))
        agent.tools.append(READ)
        run(agent)
    assert max(request.tokens for request in server.accepted) <= BUDGET
    assert server.accepted[-1].texts("tool")[-1] == page(1)


def test_a_run_that_is_resumed_after_an_approval_goes_on():
    async def approve_and_resume(agent):
        paused = await Runner.run(agent, TASK, max_turns=200)
        state = await RunState.from_string(agent, paused.to_state().to_string())
        state.approve(state.get_interruptions()[0])
        return await Runner.run(agent, state)

    guarded = function_tool(read, name_override="guarded", needs_approval=True)
    together = Reply(calls=[Call("guarded", {"n": 50}), *recall_of(page(1)).calls])
    with serving(OpenAIResponsesServer, plan(*reads(20), together, recall_of(page(2)))) as (gc, server):
        result = asyncio.run(approve_and_resume(with_jev(plain_agent(responses(server), tools=[READ, guarded]), gc)))
    assert sorted(results(result.to_input_list())[-3:]) == [page(1), page(2), page(50)]
    assert max(request.tokens for request in server.accepted) <= BUDGET


def test_a_recall_with_unreadable_arguments_gets_an_answer():
    with serving(OpenAIResponsesServer, plan(Reply(calls=[Call("recall", "crate")]))) as (gc, server):
        run(with_jev(plain_agent(responses(server)), gc))
    assert server.accepted[-1].texts("tool") == ["Give a ref, or a query to search for."]


@pytest.mark.parametrize("model", [OpenAIResponsesModel, OpenAIChatCompletionsModel])
def test_a_model_that_takes_cache_breakpoints_gets_them_and_the_history_does_not(model):
    serve = OpenAIResponsesServer if model is OpenAIResponsesModel else OpenAIChatServer
    with serving(serve, tool_loop(60), 32_000) as (gc, server):
        result = run(with_jev(plain_agent(model("gpt-5.6", client_of(server))), gc))
    assert any("prompt_cache_breakpoint" in str(request.body) for request in server.accepted)
    assert results(result.to_input_list()) == PAGES[:60]


def test_claudes_thinking_is_left_out_once_a_collection_has_voided_it():
    """The SDK's converter makes the items, and reads them back, as it does for its LiteLLM model."""

    def signatures(items):
        messages = Converter.items_to_messages(items, model=claude, preserve_thinking_blocks=True)
        return re.findall(r"signed-\d+", str(messages))

    claude, history, since_collection = "anthropic/claude-sonnet-5-5", [{"role": "user", "content": TASK}], []
    with JevGC(BUDGET) as gc:
        for n in range(30):
            thinking = [{"type": "thinking", "thinking": "Hm.", "signature": f"signed-{n}"}]
            calls = [{"id": f"c{n}", "type": "function", "function": {"name": "read", "arguments": "{}"}}]
            reply = ChatCompletionMessage(
                role="assistant", tool_calls=calls, reasoning_content="Hm.", thinking_blocks=thinking
            )
            items = Converter.message_to_output_items(reply, provider_data={"model": claude})
            history += [item.model_dump(exclude_unset=True) for item in items]
            history.append({"type": "function_call_output", "call_id": f"c{n}", "output": page(n)})
            view = gc.collect(history, "t")
            since_collection = [] if view.collected else [*since_collection, f"signed-{n}"]
            assert signatures(view.messages) == since_collection
            assert gc.restore(view.messages, "t") == history
        assert gc.stats().collections >= 2


class Gateway(Model):
    """A script in the place of the SDK's LiteLLM model. It notes its input, and answers at once."""

    stream_response = None

    def __init__(self, name):
        self.model, self.input = name, None

    async def get_response(self, input, **request):
        self.input = input
        answer = Converter.message_to_output_items(ChatCompletionMessage(role="assistant", content="done"))
        return ModelResponse(answer, Usage(), None)


MANUAL, ADAPTIVE = {"thinking": {"type": "enabled", "budget_tokens": 1024}}, {"thinking": {"type": "adaptive"}}


@pytest.mark.parametrize(
    ("name", "settings", "is_kept"),
    [
        ("anthropic/claude-3-7-sonnet-20250219", {}, True),
        ("anthropic/claude-sonnet-4-20250514", {}, True),
        ("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", {}, True),
        ("openrouter/anthropic/claude-opus-4.6", {}, True),
        ("anthropic/claude-opus-4-6", {"extra_args": ADAPTIVE}, False),
        ("anthropic/claude-opus-4-8", {}, False),
        ("team-4/claude-sonnet-5-5", {}, False),
        ("our-claude", {"extra_args": MANUAL}, True),
        ("our-claude", {"extra_body": MANUAL}, True),
    ],
)
def test_thinking_is_kept_only_where_it_may_have_a_manual_budget(name, settings, is_kept):
    history = Chat("responses", system=None)
    for n in range(30):
        history.step(page(n))
        thinking = [{"type": "thinking", "thinking": "Hm.", "signature": f"signed-{n}"}]
        reply = ChatCompletionMessage(role="assistant", reasoning_content="Hm.", thinking_blocks=thinking)
        thought = Converter.message_to_output_items(reply, provider_data={"model": name})[0]
        history.messages.insert(-2, thought.model_dump(exclude_unset=True))
    model = Gateway(name)
    with JevGC(BUDGET) as gc:
        run(with_jev(plain_agent(model, model_settings=ModelSettings(**settings)), gc), history.messages)
        assert (gc.stats().collections, gc.stats().failures) == (1, 0)
    assert ("signed-" in str(model.input)) == is_kept


def test_a_history_that_the_provider_holds_is_left_alone():
    with (
        JevGC(1000) as gc,
        OpenAIResponsesServer(plan()) as server,
        pytest.raises(BadRequestError, match="holds no history"),
    ):
        run(with_jev(plain_agent(responses(server)), gc), page(1, 400), previous_response_id="resp_1")
    assert [request.body["input"][0]["content"] for request in server.requests] == [page(1, 400)]
    assert gc.stats().calls == 0


def test_a_model_writes_the_summary():
    with (
        serving(OpenAIResponsesServer, tool_loop(60)) as (gc, server),
        OpenAIResponsesServer(lambda number, request: Reply("No crate was late so far.")) as summarizer,
    ):
        result = run(with_jev(plain_agent(responses(server)), gc, summarizer=responses(summarizer)))
    assert "No crate was late so far." in server.accepted[-1].text
    assert results(result.to_input_list()) == PAGES[:60]


def test_a_tool_named_recall_is_refused_unless_ours_is_renamed():
    agent = plain_agent(GPT, tools=[function_tool(read, name_override="recall")])
    with pytest.raises(SettingsError, match="recall_tool_name"):
        with_jev(agent)
    assert [tool.name for tool in with_jev(agent, JevGC(recall_tool_name="look_back")).tools] == ["recall", "look_back"]
