"""Cache markers, as the providers' servers see and bill them."""

import json
import logging
import re
from copy import deepcopy
from itertools import pairwise

import anthropic
import openai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from strands.models import CacheConfig

from jevgc import JevGC
from jevgc_core.billing import tariff_for
from jevgc_langgraph import JevMiddleware
from tests.history_faults import TASK, page, read
from tests.langgraph.helpers import ask, node_graph, view_graph
from tests.providers import clients
from tests.providers.agents import agent_on
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import Reply, tool_loop
from tests.providers.cache import MINUTE, Clock
from tests.providers.clients import KEY, LANGCHAIN_ANTHROPIC, STRANDS_ANTHROPIC, STRANDS_BEDROCK, langchain_anthropic
from tests.providers.openai_chat import OpenAIChatServer
from tests.providers.openai_responses import OpenAIResponsesServer
from tests.providers.playback import CLAUDE, GPT

BUDGET, STEPS = 14_000, 36
SYSTEM = page(900) + page(901)
LONG_TASK = f"{TASK}\n{page(902)}\n{page(903)}"
MARKER_KEYS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")
MARKER = re.compile(r'"(?:cache_control|cachePoint|prompt_cache_breakpoint)": (\{.*?\})')
ON_CLAUDE = [LANGCHAIN_ANTHROPIC, STRANDS_ANTHROPIC, STRANDS_BEDROCK]
ON_GPT = [clients.LANGCHAIN_OPENAI_CHAT, clients.LANGCHAIN_OPENAI_RESPONSES]


def markers(value):
    return list(map(json.loads, MARKER.findall(json.dumps(value))))


def assert_cached_well(server, gc, model=CLAUDE):
    tariff, stats = tariff_for(model), gc.stats()
    assert (server.refusals, stats.failures) == ([], 0)
    assert stats.collections >= 2
    assert server.bill(tariff) <= 1.03 * server.ideal_bill(tariff)


def collections_that_read_the_ledger(requests):
    """Count the requests that rewrote the prompt and still read all that came before the last page."""
    rewrites = [(old, new) for old, new in pairwise(requests) if not new.text.startswith(old.text)]
    minor = [new for old, new in rewrites if "[Ledger" in old.text and first_page(old) == first_page(new)]
    assert minor
    return sum(new.cache_read >= len(SYSTEM + first_page(new)) / 4 for new in minor) / len(minor)


def first_page(request):
    return next(message.text for message in request.messages if "[Ledger" in message.text)


@pytest.mark.parametrize("client", ON_CLAUDE + ON_GPT, ids=str)
def test_with_nothing_set_the_bill_is_that_of_an_ideal_cache(client):
    name = GPT if client in ON_GPT else None
    with JevGC(BUDGET) as gc, client.serve(tool_loop(STEPS)) as server:
        agent = agent_on(client, server, gc, name=name, system=SYSTEM)
        agent.say(LONG_TASK)
    assert_cached_well(server, gc, name or CLAUDE)
    assert not any(key in str(agent.state) for key in MARKER_KEYS)


@pytest.mark.parametrize("build", [node_graph, view_graph], ids=lambda build: build.__name__)
def test_the_model_node_marks_each_request_and_never_the_state(build):
    with JevGC(BUDGET) as gc, AnthropicServer(tool_loop(STEPS)) as server:
        state = build(gc, langchain_anthropic(server), system=SYSTEM).invoke(
            {"messages": [("user", LONG_TASK)]}, {"recursion_limit": 500}
        )
    assert_cached_well(server, gc)
    assert "cache_control" not in str(state)


@pytest.mark.parametrize("client", ON_CLAUDE, ids=str)
def test_a_second_conversation_reads_the_system_prompt(client):
    with JevGC() as gc, client.serve(tool_loop(0)) as server:
        for task in (TASK, "Something else."):
            agent_on(client, server, gc, system=SYSTEM).say(task)
    assert server.accepted[1].cache_read > len(SYSTEM) / 4


def test_a_step_of_many_calls_does_not_hide_the_last_entry_on_bedrock():
    with JevGC() as gc, STRANDS_BEDROCK.serve(tool_loop(3, parallel=12)) as server:
        agent_on(STRANDS_BEDROCK, server, gc, system=SYSTEM).say(TASK)
    assert [new.cache_read for new in server.accepted[1:]] == [old.tokens for old in server.accepted[:-1]]


@pytest.mark.parametrize("client", [*ON_CLAUDE, clients.LANGCHAIN_OPENAI_CHAT], ids=str)
@pytest.mark.parametrize("settings", [{"cache_markers": False}, {"prices": "no-cache"}], ids=str)
def test_a_setting_turns_them_off(client, settings):
    with JevGC(**settings) as gc, client.serve(tool_loop(2)) as server:
        agent_on(client, server, gc, name=GPT if client in ON_GPT else None, system=SYSTEM).say(TASK)
    assert [markers(request.body) for request in server.requests] == [[]] * 3


@pytest.mark.parametrize("client", [*ON_GPT, clients.LANGCHAIN_GEMINI, clients.STRANDS_OPENAI], ids=str)
def test_a_model_that_takes_no_marker_gets_none(client, caplog):
    with JevGC() as gc, client.serve(tool_loop(2)) as server:
        agent_on(client, server, gc, system=SYSTEM).say(TASK)
    assert [markers(request.body) for request in server.requests] == [[]] * 3
    assert [record for record in caplog.records if record.levelno >= logging.WARNING] == []


@pytest.mark.parametrize("ttl", ["5m", "1h"])
@pytest.mark.parametrize("order", [1, -1], ids=["caching last", "caching first"])
def test_beside_langchains_caching_the_ledger_gets_the_fourth_slot_and_the_same_life(order, ttl):
    clock, pause = Clock(), 20 * MINUTE if ttl == "1h" else 1

    def script(number, request):
        clock.advance(pause)
        return tool_loop(STEPS)(number, request)

    with JevGC(BUDGET, clock=clock) as gc, AnthropicServer(script, clock=clock) as server:
        middleware = [JevMiddleware(gc), AnthropicPromptCachingMiddleware(ttl=ttl)][::order]
        ask(create_agent(langchain_anthropic(server), [read], system_prompt=SYSTEM, middleware=middleware), TASK)
    assert server.refusals == []
    assert [marker.get("ttl", "5m") for marker in markers(server.accepted[-1].body)] == [ttl] * 4
    assert collections_that_read_the_ledger(server.accepted) == 1
    assert gc.stats().collections < 8  # an hour's cache does not expire in these pauses
    assert gc.stats().bill_estimate == pytest.approx(server.bill(tariff_for(CLAUDE)))


@pytest.mark.parametrize("client", [STRANDS_ANTHROPIC, STRANDS_BEDROCK], ids=str)
def test_with_a_cache_config_strands_places_the_points_and_gives_the_life(client, caplog):
    clock = Clock()

    def script(number, request):
        clock.advance(20 * MINUTE)
        return tool_loop(STEPS)(number, request)

    with JevGC(BUDGET, clock=clock) as gc, client.serve(script, clock=clock) as server:
        options = {"cache_config": CacheConfig(ttl="1h")}
        agent_on(client, server, gc, model_options=options, system=SYSTEM).say(TASK)
    assert server.refusals == []
    assert "stripped" not in caplog.text
    assert 2 <= gc.stats().collections < 8
    assert gc.stats().bill_estimate == pytest.approx(server.bill(tariff_for(CLAUDE)))


def test_markers_that_are_refused_are_dropped_for_good(caplog):
    @wrap_model_call
    def mark_three_more(request, handler):
        block = {"type": "text", "text": "Mind the gates.", "cache_control": {"type": "ephemeral"}}
        first, *others = request.messages
        return handler(request.override(messages=[HumanMessage([block] * 3), first, *others]))

    with JevGC() as gc, AnthropicServer(tool_loop(3)) as server:
        middleware = [JevMiddleware(gc), mark_three_more]
        ask(create_agent(langchain_anthropic(server), [read], system_prompt=SYSTEM, middleware=middleware), TASK)
    assert [refusal.rule for refusal in server.refusals] == ["breakpoints"]
    assert [len(markers(request.body)) for request in server.accepted] == [3] * 4
    assert caplog.text.count("refused jev-gc's cache markers") == 1
    assert gc.stats().calls == 4


@pytest.mark.parametrize(("client", "name"), [(LANGCHAIN_ANTHROPIC, CLAUDE), (ON_GPT[0], GPT)], ids=str)
def test_a_note_that_ends_each_call_stays_outside_the_cache(client, name):
    @wrap_model_call
    def status(request, handler):
        note = HumanMessage(f"<status>{len(request.messages)} messages so far</status>")
        return handler(request.override(messages=[*request.messages, note]))

    with JevGC(BUDGET) as gc, client.serve(tool_loop(STEPS), thinking=False) as server:
        middleware = [status, JevMiddleware(gc)]
        ask(create_agent(client.model(server, model=name), [read], system_prompt=SYSTEM, middleware=middleware), TASK)
    assert_cached_well(server, gc, name)
    assert gc.stats().collections < 8


# Plain loops


def claude_step(server, view):
    client = anthropic.Anthropic(base_url=server.url, api_key=KEY)
    reply = client.messages.create(model=CLAUDE, max_tokens=99, system=SYSTEM, messages=view.messages)
    uses = [block for block in reply.content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": use.id, "content": read(**use.input)} for use in uses]
    content = [block.model_dump(exclude_none=True) for block in reply.content]
    return reply, [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


def chat_step(server, view):
    reply = openai.OpenAI(base_url=server.url, api_key=KEY).chat.completions.create(model=GPT, messages=view.messages)
    message = reply.choices[0].message
    [call] = message.tool_calls
    result = {"role": "tool", "tool_call_id": call.id, "content": read(**json.loads(call.function.arguments))}
    return reply, [message.model_dump(exclude_none=True), result]


def responses_step(server, view):
    reply = openai.OpenAI(base_url=server.url, api_key=KEY).responses.create(model=GPT, input=view.messages)
    call = reply.output[-1]
    result = {"type": "function_call_output", "call_id": call.call_id, "output": read(**json.loads(call.arguments))}
    return reply, [*(item.model_dump(exclude_none=True) for item in reply.output), result]


@pytest.mark.parametrize("hands_back", [False, True], ids=["originals", "views, as JSON, to two replicas"])
@pytest.mark.parametrize(
    ("serve", "step", "model"),
    [
        (AnthropicServer, claude_step, CLAUDE),
        (OpenAIChatServer, chat_step, GPT),
        (OpenAIResponsesServer, responses_step, GPT),
    ],
    ids=["anthropic", "chat", "responses"],
)
def test_a_plain_loop_is_marked_and_its_history_never_keeps_a_marker(serve, step, model, hands_back):
    system = SYSTEM if model == CLAUDE else None
    history = [*([] if system else [{"role": "system", "content": SYSTEM}]), {"role": "user", "content": TASK}]
    replicas, held = [JevGC(BUDGET, model=model) for _ in range(2)], history
    with serve(tool_loop(STEPS)) as server:
        for number in range(STEPS):
            gc, before = replicas[number % 2 if hands_back else 0], deepcopy(held)
            view = gc.collect(held, "t", system=system)
            assert held == before
            assert gc.restore(view.messages, "t") == history
            reply, new = step(server, view)
            gc.record_usage(view, reply)
            history = history + new
            held = json.loads(json.dumps(view.messages + new)) if hands_back else history
    tariff = tariff_for(model)
    assert server.refusals == []
    assert 1 <= len(markers(server.accepted[-1].body)) <= 3
    assert server.bill(tariff) <= 1.05 * server.ideal_bill(tariff)
    assert sum(gc.stats().usd or 0 for gc in replicas) == pytest.approx(server.bill(tariff) * tariff.usd_per_token)


def claude_history(*results):
    history = [{"role": "user", "content": LONG_TASK}]
    for number, content in enumerate(results):
        history.append(
            {"role": "assistant", "content": [{"type": "tool_use", "id": f"c{number}", "name": "read", "input": {}}]}
        )
        history.append(
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"c{number}", "content": content}]}
        )
    return history


def test_without_a_model_or_below_the_minimum_nothing_is_marked():
    assert JevGC().collect(claude_history(page(1))).messages == claude_history(page(1))
    assert JevGC(model=CLAUDE).collect([{"role": "user", "content": TASK}]).messages == [
        {"role": "user", "content": TASK}
    ]


def test_an_old_view_that_the_caller_goes_on_with_is_still_known():
    gc, history = JevGC(model=CLAUDE, dense=False), claude_history(*map(page, range(6)))
    held = gc.collect(history[:3], "t").messages
    for end in range(5, len(history) + 1, 2):
        held = held + history[end - 2 : end]
        assert markers(gc.collect(held, "t").messages[-1])
    assert gc.restore(held, "t") == history


@pytest.mark.parametrize("where", ["system", "tools", "messages"])
def test_the_callers_own_markers_stay_and_the_end_is_left_to_the_caller(where):
    own, history = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}, claude_history(page(1))
    options = {"system": [{"type": "text", "text": SYSTEM}], "tools": [{"name": "read", "input_schema": {}}]}
    (history[-1]["content"] if where == "messages" else options[where])[-1].update(own)
    gc = JevGC(model=CLAUDE, dense=False)
    view = gc.collect(history, "t", **options)
    assert view.messages == history == gc.restore(view.messages, "t")


def test_an_hours_prices_ask_for_an_hours_cache():
    view = JevGC(model=CLAUDE, prices="anthropic-1h").collect(claude_history(page(1)))
    assert markers(view.messages) == [{"type": "ephemeral", "ttl": "1h"}] * 2


def test_no_marker_is_on_what_claude_would_refuse_it_on():
    tools = [{"name": "read", "input_schema": {}}, {"name": "pay", "input_schema": {}, "defer_loading": True}]
    history = claude_history(page(1), [{"type": "tool_reference", "tool_name": "pay"}])
    history.append({"role": "system", "content": "It is noon.", "clear_at": "next_user_message"})
    view = JevGC(model=CLAUDE).collect(history, tools=tools)
    with AnthropicServer(lambda number, request: Reply("done"), thinking=False) as server:
        client = anthropic.Anthropic(base_url=server.url, api_key=KEY)
        client.messages.create(model=CLAUDE, max_tokens=99, messages=view.messages, tools=tools)
    assert markers(view.messages[-2])
    assert view.messages[-1] is history[-1]


def test_a_result_for_claudes_own_code_takes_no_marker():
    history = claude_history(page(1), page(2))
    history[-2]["content"][0]["caller"] = {"type": "code_execution_20260120", "tool_id": "code"}
    view = JevGC(model=CLAUDE).collect(history)
    assert markers(view.messages[-3])
    assert not markers(view.messages[-1])


def test_on_bedrock_no_point_follows_a_text_document():
    document = {"document": {"format": "txt", "name": "log", "source": {"bytes": b"gate 4"}}}
    view = JevGC(model=f"us.anthropic.{CLAUDE}").collect([{"role": "user", "content": [{"text": LONG_TASK}, document]}])
    assert view.messages[0]["content"] == [{"text": LONG_TASK}, {"cachePoint": {"type": "default"}}, document]


def test_langchain_messages_for_bedrock_get_cache_points_and_an_empty_result_is_passed_over():
    call = AIMessage("", tool_calls=[{"name": "read", "args": {}, "id": "c"}])
    history = [SystemMessage(SYSTEM), HumanMessage(TASK), call, ToolMessage("", tool_call_id="c")]
    gc = JevGC(model=f"us.anthropic.{CLAUDE}")
    view = gc.collect(history)
    assert [bool(markers(message.content)) for message in view.messages] == [True, True, False, False]
    assert view.messages[1].content == [{"type": "text", "text": TASK}, {"cachePoint": {"type": "default"}}]
    assert gc.restore(view.messages) == history
