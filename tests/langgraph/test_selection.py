"""Choosing tools and skills inside real graphs."""

import asyncio
import json
from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

from jevgc import JevGC
from jevgc_langgraph import JevContextNode, JevMiddleware
from tests.fake_jev import FakeJev
from tests.history_faults import call, plan, read, reads
from tests.langgraph.helpers import CONFIG, ask, config, loop, reader, results, text_of
from tests.providers.agents import within_reach
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import Reply
from tests.providers.clients import langchain_anthropic

DESCRIPTIONS = {
    "get_forecast": "Get the weather forecast for a city.",
    "send_email": "Send an email to someone.",
    "refund_order": "Refund a customer's order.",
    "book_flight": "Book a flight.",
    "translate_text": "Translate a text into another language.",
    "play_music": "Play a song.",
    "delete_account": "Delete an account for good.",
    "transfer_to_billing": "Hand over to another agent.",
}
TOOLS = [
    read,
    *(
        StructuredTool(name=name, description=text, args_schema={"type": "object", "properties": {}}, func=lambda: "ok")
        for name, text in DESCRIPTIONS.items()
    ),
]
FIXED = {"recall", "find_tools", "call_tool", "transfer_to_billing"}


@pytest.fixture(autouse=True)
def words_only(monkeypatch):
    monkeypatch.setenv("JEV_SEARCH_RANKER", "bm25")


@pytest.fixture
def skills(tmp_path):
    folder = tmp_path / "skills"
    folder.mkdir()
    write_skill(folder, "pdf-forms", "Fill in PDF forms.", "Flatten the form last.\n" * 60)
    write_skill(folder, "release-notes", "Write release notes from commits.", "Group by theme.")
    return folder


def write_skill(folder, name, description, body):
    (folder / f"{name}.md").write_text(f"---\nname: {name}\ndescription: {description}\n---\n{body}")


def test_the_list_is_short_and_stays_as_it_is(gc, build):
    model = reader()
    graph = build(gc, model, TOOLS, checkpointer=InMemorySaver(), select_tools=1)
    for text in ("What is the weather forecast in Oslo?", "ok, do it", "Now refund my order"):
        ask(graph, text)
    first, second, third = model.offers
    assert set(first) == {*FIXED, "get_forecast"}
    assert first == second == third
    assert ['"refund_order"' in text_of(prompt) for prompt in model.prompts] == [False, False, True]
    asyncio.run(graph.ainvoke({"messages": [("user", "Play a song")]}, config("other")))
    assert set(model.offers[-1]) == {*FIXED, "play_music"}


def test_the_list_shrinks_only_with_a_collection_and_keeps_what_is_in_use(gc, build):
    model = reader()
    graph = build(gc, model, TOOLS, checkpointer=InMemorySaver(), select_tools=1)
    for text in ("Play a song", "Book a flight", "read 0 14"):
        ask(graph, text)
    assert "play_music" in model.offers[2]
    assert set(model.offers[-1]) == {*FIXED, "read"}
    assert gc.stats().calls == len(model.prompts)
    for (old_tools, old), (new_tools, new) in pairwise(zip(model.offers, model.prompts, strict=True)):
        assert new_tools[: len(old_tools)] == old_tools or not text_of(new).startswith(text_of(old))


def test_what_find_tools_finds_is_offered_next_and_thinking_survives_the_change(gc, build):
    script = plan(call("find_tools", query="send an email"), call("send_email"), *reads(12), Reply("done"))
    with AnthropicServer(script) as server:
        ask(build(gc, langchain_anthropic(server), TOOLS, select_tools=1), "What is the weather forecast?")
    assert server.refusals == []
    assert ["send_email" in within_reach(request) for request in server.accepted] == [False] + [True] * 14
    assert "read" not in within_reach(server.accepted[2])  # hidden, and still run when called
    assert "crate C0x0" in server.accepted[3].text


def test_a_removed_tool_stays_unknown_and_a_forced_one_is_declared(gc):
    @wrap_model_call
    def policy(request, handler):
        tools = [tool for tool in request.tools if tool.name != "delete_account"]
        return handler(request.override(tools=tools, tool_choice={"type": "tool", "name": "play_music"}))

    model = reader()
    agent = create_agent(model, TOOLS, middleware=[policy, JevMiddleware(gc, select_tools=2)])
    [found] = results(ask(agent, "find_tools query=delete an account and refund an order"))
    assert [tool["name"] for tool in json.loads(found)["tools"]][:1] == ["refund_order"]
    assert "delete_account" not in found
    assert all("play_music" in offer and "delete_account" not in offer for offer in model.offers)


@pytest.mark.parametrize(("mode", "picked"), [("ok", "book_flight"), ("rubbish", "get_forecast")])
def test_jev_picks_with_the_collectors_key_and_its_failure_falls_back(build, mode, picked):
    model = reader()
    with FakeJev(mode, choice=lambda state, question: {"book_flight": 1}) as jev, JevGC(jev=jev.settings) as gc:
        ask(build(gc, model, TOOLS, select_tools=1), "What is the weather forecast?")
    assert set(model.offers[0]) == {*FIXED, picked}
    assert gc.stats().jev_requests


def test_a_model_node_of_the_users_own_binds_the_active_tools(gc):
    model, node = reader(), JevContextNode(gc, tools=TOOLS, select_tools=1)

    def call_model(state):
        return {"messages": model.bind_tools(node.active_tools(state)).invoke(state["messages"])}

    graph = loop(node, model_node=call_model, checkpointer=InMemorySaver())
    for text in ("Play a song", "Book a flight"):
        ask(graph, text, CONFIG)
    assert set(model.offers[0]) == {*FIXED, "play_music"} - {"call_tool"}
    assert model.offers[1] == [*model.offers[0], "book_flight"]
    assert model.prompts[1][-1].content == "Book a flight"


def test_a_hint_stays_put_and_a_loaded_skill_outlasts_collections(gc, build, skills):
    model, asked = reader(), "Fill in these PDF forms"
    graph = build(gc, model, checkpointer=InMemorySaver(), skills=skills)
    ask(graph, asked)
    body = results(ask(graph, "load_skill name=pdf-forms"))[-1]
    state = ask(graph, "read 0 20")
    hinted = model.prompts[0][0].text
    assert hinted.startswith(asked)
    assert "'pdf-forms'" in hinted
    assert all(prompt[0].text.startswith(hinted) for prompt in model.prompts)
    assert "Flatten the form last." in body
    assert body in results(model.prompts[-1])
    assert gc.stats().collections
    assert JevContextNode.restore(state)[0].content == asked


def test_the_next_turn_sees_a_changed_skills_folder(gc, build, skills):
    model = reader()
    graph = build(gc, model, checkpointer=InMemorySaver(), skills=skills)
    ask(graph, "Write the release notes")
    (skills / "release-notes.md").unlink()
    write_skill(skills, "sql-tuning", "Tune slow SQL queries.", "Read the plan.")
    ask(graph, "Tune these slow SQL queries")
    assert "'sql-tuning'" in model.prompts[-1][-1].text
    assert model.prompts[-1][0].content == model.prompts[0][0].content
    assert results(ask(graph, "load_skill name=release-notes"))[-1].startswith("No skill")
