import asyncio
import copy
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from openai import AsyncOpenAI, BadRequestError

from jevgc import FIND_TOOLS_SPEC, InputError, JevGC, JevSearch, SettingsError
from jevgc_aisdk import jev_prepare_step
from tests.aisdk.helpers import run_example
from tests.fake_jev import FakeJev
from tests.history_faults import call, page, plan, reads
from tests.providers.openai_chat import OpenAIChatServer
from tests.search.helpers import DESCRIPTIONS, TOOLS, assistant, step, user

WEATHER = "What is the weather forecast for Oslo?"
EMAIL = "Send an email message to Ann about the outcome."
OPENAI_TOOLS = [{"type": "function", "function": tool} for tool in TOOLS]
SHAPES = {
    "plain": lambda tool: tool,
    "chat": lambda tool: {"type": "function", "function": tool},
    "responses": lambda tool: {"type": "function", **tool},
    "anthropic": lambda tool: renamed(tool, "input_schema"),
    "mcp": lambda tool: renamed(tool, "inputSchema"),
    "bedrock": lambda tool: {"toolSpec": renamed(tool, "inputSchema") | {"inputSchema": {"json": tool["parameters"]}}},
}


def renamed(tool, key):
    return {"name": tool["name"], "description": tool["description"], key: tool["parameters"]}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_it_gives_the_callers_own_objects_and_ours_in_their_shape(shape):
    tools = [shape(tool | {"parameters": {"type": "object", "properties": {}}}) for tool in TOOLS]
    before, messages = copy.deepcopy(tools), [user(WEATHER)]
    result = jev_prepare_step(tools, always_active=["play_song"], top_k=1)(messages=messages)
    assert result.active_tools == ["play_song", "find_tools", "get_forecast"]
    assert result.tools[0] is tools[-1]
    assert result.tools[1] == shape(FIND_TOOLS_SPEC)
    assert result.tools[2] is tools[0]
    assert (tools, result.messages) == (before, messages)


def test_it_takes_a_dict_by_name_a_search_or_functions():
    def get_forecast(city):
        """Weather forecast for a city"""

    keyed = {name: {"description": text, "inputSchema": {}, "execute": print} for name, text in DESCRIPTIONS.items()}
    for tools, expected in [
        (keyed, {"get_forecast": keyed["get_forecast"]}),
        (JevSearch(TOOLS), [TOOLS[0]]),
        ([get_forecast, *TOOLS[1:]], [get_forecast]),
    ]:
        assert jev_prepare_step(tools, top_k=1, find_tools=False)(messages=[user(WEATHER)]).tools == expected


def test_a_providers_own_tools_and_a_forced_one_are_always_declared():
    built_in = [{"type": "web_search_20250305", "name": "web_search"}, {"type": "code_interpreter"}]
    result = jev_prepare_step([*built_in, *TOOLS], top_k=1)(messages=[user(WEATHER)], keep=["play_song"])
    assert all(tool in result.tools for tool in [*built_in, TOOLS[-1]])


def test_it_searches_once_a_turn_in_each_of_many_conversations():
    def choice(state, question):
        return {next(name for name in question["criteria"] if ("email" in name) == ("Ann" in json.dumps(state))): 1}

    with FakeJev(choice=choice) as jev, JevGC(jev=jev.settings) as gc:
        prepare = jev_prepare_step(OPENAI_TOOLS, top_k=1, gc=gc)
        chats = {"get_forecast": [user(WEATHER)], "send_email": [user(EMAIL)]}
        for number in range(3):
            for name, messages in chats.items():
                assert prepare(messages=messages).active_tools == ["find_tools", "recall", name]
                messages += step(name, call_id=f"c{number}")
    assert len(jev.requests) == gc.stats().jev_requests == 2


def test_a_go_ahead_keeps_the_tool_and_a_new_topic_adds_to_the_end():
    prepare, messages = jev_prepare_step(TOOLS, top_k=1), [user(WEATHER)]
    first = prepare(messages=messages).active_tools
    messages += [assistant("Shall I look?"), user("ok, do it")]
    assert prepare(messages=messages).active_tools == first
    assert prepare(messages=[*messages, assistant("Snow."), user(EMAIL)]).active_tools == [*first, "send_email"]


def test_the_list_shrinks_only_with_a_collection():
    gc = JevGC(4000)
    prepare, messages = jev_prepare_step(TOOLS, top_k=1, gc=gc), []
    for text in (WEATHER, "Resize this picture image to scale.", "Book an airline flight seat.", EMAIL):
        messages += [user(text)]
        result = prepare(messages=messages)
        messages += [assistant("Done.")]
    assert len(result.active_tools) == 6
    for number in range(14):
        messages += step("send_email", page(number), f"c{number}")
        active = prepare(messages=messages).active_tools
        assert active == (["find_tools", "recall", "send_email"] if gc.stats().collections else result.active_tools)
    assert gc.stats().collections
    assert gc.stats().calls == 18


def test_ai_sdk_messages_carried_forward_keep_a_found_tool_even_after_a_restart():
    def exchange(number, name, value):
        ids = {"toolCallId": f"c{number}", "toolName": name}
        return [
            {"role": "assistant", "content": [{"type": "tool-call", "input": {"n": number}, **ids}]},
            {"role": "tool", "content": [{"type": "tool-result", "output": {"type": "text", "value": value}, **ids}]},
        ]

    gc = JevGC(4000)
    prepare = jev_prepare_step(TOOLS, top_k=1, gc=gc)
    result = prepare(messages=[user(WEATHER)])
    added = exchange(99, "find_tools", result.answer("find_tools", {"query": "translate into another language"}))
    for number in range(25):
        result = prepare(messages=[*result.messages, *added])
        assert "translate_text" in result.active_tools
        assert result.view.tokens <= 4000
        added = exchange(number, "get_forecast", page(number))
    restarted = jev_prepare_step(TOOLS, top_k=1, gc=JevGC(4000))(messages=result.messages)
    assert "translate_text" in restarted.active_tools
    assert restarted.answer("recall", {"ref": JevGC.span_id(page(0))}) == page(0)
    assert gc.stats().failures == 0


@pytest.mark.parametrize("arguments", ["", "{", "[1]", "null", '{"query": 7}', {}])
def test_our_tools_answer_any_arguments(arguments):
    result = jev_prepare_step(TOOLS, gc=JevGC())(messages=[user(WEATHER)])
    assert json.loads(result.answer("find_tools", arguments))["tools"] == []
    assert result.answer("recall", arguments)
    assert result.answer("get_forecast", arguments) is None


def test_a_callers_tool_with_one_of_our_names_is_left_to_the_caller():
    own = {"name": "find_tools", "description": "Look through the shed"}
    result = jev_prepare_step([own, *TOOLS], top_k=1)(messages=[user(WEATHER)])
    assert result.tools == [own, TOOLS[0]]
    assert result.answer("find_tools", {"query": "saw"}) is None


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: jev_prepare_step("get_forecast"), "must be a list"),
        (lambda: jev_prepare_step([{"description": "x"}]), "has no name"),
        (lambda: jev_prepare_step([*TOOLS, TOOLS[0]]), "repeats the name"),
        (lambda: jev_prepare_step(TOOLS, always_active=["get_forcast"]), "get_forcast"),
        (lambda: jev_prepare_step(TOOLS, top_k=0), "top_k"),
        (lambda: jev_prepare_step(TOOLS, gc=True), "must be a JevGC"),
        (lambda: jev_prepare_step(TOOLS)(messages=WEATHER), "must be a list"),
    ],
)
def test_a_mistake_is_named(mistake, words):
    with pytest.raises((InputError, SettingsError), match=words):
        mistake()


def test_the_async_twin_drives_the_openai_client():
    tools = [*OPENAI_TOOLS, {"type": "function", "function": {"name": "read", "description": "Read a log page"}}]

    async def loop(server, prepare):
        messages = [user(WEATHER)]
        async with AsyncOpenAI(base_url=server.url, api_key="dummy") as client:
            step = await prepare.acall(messages=messages)
            while True:
                try:
                    reply = await client.chat.completions.create(model="m", messages=step.messages, tools=step.tools)
                except BadRequestError as error:
                    step = await step.aretry(error)
                    continue
                message = reply.choices[0].message
                if not message.tool_calls:
                    return
                [made] = message.tool_calls
                answer = await step.aanswer(made.function.name, made.function.arguments)
                content = answer or page(**json.loads(made.function.arguments))
                messages += [message, {"role": "tool", "tool_call_id": made.id, "content": content}]
                step = await prepare.acall(messages=messages)

    script = plan(call("find_tools", query="read a log"), *reads(12), call("recall", ref=JevGC.span_id(page(0))))
    with JevGC() as gc, OpenAIChatServer(script, window=4000) as server:
        asyncio.run(loop(server, jev_prepare_step(tools, top_k=1, gc=gc)))
    assert ["read" in request.tools for request in server.accepted] == [False] + [True] * 14
    assert {refusal.rule for refusal in server.refusals} == {"overflow"}
    assert server.accepted[-1].texts("tool")[-1] == page(0)
    assert gc.stats().failures == 0


@pytest.mark.parametrize("waiting", ["acall", "aanswer"])
def test_waiting_on_jev_holds_no_worker_thread(waiting):
    async def three_at_once(prepare):
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        if waiting == "acall":
            return await asyncio.gather(*(prepare.acall([user(WEATHER)], thread=name) for name in "abc"))
        empty = await prepare.acall([])
        return await asyncio.gather(*(empty.aanswer("find_tools", {"query": "weather"}) for _ in range(3)))

    with FakeJev(hold_until=3) as jev, JevGC(jev=jev.settings) as gc:
        asyncio.run(three_at_once(jev_prepare_step(TOOLS, top_k=1, gc=gc)))
    assert (gc.stats().jev_requests, gc.stats().jev_failures, gc.stats().failures) == (3, 0, 0)


def test_the_openai_example(monkeypatch, capsys):
    script = plan(call("get_forecast", subject="Oslo"), call("find_tools", query="translate a text"))
    with OpenAIChatServer(script) as server:
        run_example("openai_loop.py", server, monkeypatch)
    assert ["translate_text" in request.tools for request in server.requests] == [False, False, True]
    assert server.requests[1].texts("tool") == ["get_forecast succeeded for Oslo"]
    assert capsys.readouterr().out.endswith("Answer: done\n")


def test_the_collector_can_be_given_with_the_call():
    gc, prepare = JevGC(2000, "sqlite://"), jev_prepare_step(iter(TOOLS), always_active=["play_song"], top_k=1)
    messages = [user("A long pasted report. " * 2000)]
    assert prepare(messages=messages).messages == messages
    result = prepare(messages=messages, gc=gc)
    assert len(result.messages[0]["content"]) < 8000
    assert {"recall", "play_song"} <= set(result.active_tools)
