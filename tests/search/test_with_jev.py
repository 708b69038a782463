"""Jev is scripted here, so these show what is asked and how answers are used, not how well Jev chooses."""

import asyncio
import json

import pytest

from jevgc import JevSearch, to_find_tools_result
from jevgc_core.jev import JevSettings, connect, jev_tokens
from tests.fake_jev import BROKEN_MODES, FakeJev
from tests.search.helpers import TOOLS, assistant, names, numbered, user


def favouring(**weights):
    return FakeJev(choice=lambda state, question: weights)


def choices(request):
    return [question["criteria"] for question in request["questions"].values() if question["type"] == "choice"]


def test_a_query_is_one_choice_among_a_shortlist():
    with favouring(tool_3=3, tool_77=1) as jev:
        search = JevSearch(numbered(100), agent_description="A widget clerk", jev=jev.settings)
        result = search.search("widget 77", top_k=3)
        (request,) = jev.requests
        assert asyncio.run(search.asearch("widget 77", top_k=3)) == result
    assert request["state"] == {"agent": "A widget clerk", "request": "widget 77"}
    assert [len(options) for options in choices(request)] == [30]
    assert [(hit.name, hit.probability) for hit in result.hits] == [("tool_3", 0.75), ("tool_77", 0.25), ("tool_0", 0)]
    assert (result.source, result.none, result.hits[1].bm25_rank) == ("jev", 0.1, 1)
    assert result.cost_usd > 0


def test_a_conversation_shows_the_whole_catalog_and_the_history():
    history = [user("My key is sk-abcdefghijklmnopqrstuvwx. I am bored"), assistant("Shall I help?"), user("ok")]
    with favouring(tool_150=1) as jev:
        result = JevSearch(numbered(200), client=connect(JevSettings(**jev.settings))).search(messages=history)
    (request,) = jev.requests
    assert len(choices(request)[0]) == 200
    assert "I am bored" in request["state"]["conversation"]
    assert "abcdefghijkl" not in json.dumps(request)
    assert names(result)[0] == "tool_150"


@pytest.mark.parametrize(
    ("items", "limits"),
    [
        (numbered(600), {}),
        (numbered(250, "{0} " + "天气预报" * 100), {}),
        (numbered(33), {"max_options": 2}),
        (numbered(100, "{0} long words" * 50), {"max_tokens": 2000}),
    ],
    ids=["options", "tokens", "pairs", "small window"],
)
def test_past_a_limit_there_are_heats_and_a_final(items, limits):
    winner = items[-1]["name"]
    with favouring(**{winner: 1}) as jev:
        search = JevSearch(items, jev={**jev.settings, "limits": limits, "deadline": 30})
        result = search.search(messages=[user("help")])
    asked = [options for request in jev.requests for options in choices(request)]
    assert {name for options in asked for name in options} == {item["name"] for item in items}
    assert len(asked) > 2
    assert all(2 <= len(options) <= search.judge.limits.max_options for options in asked)
    assert all(jev_tokens(json.dumps(o, ensure_ascii=False)) < search.judge.limits.max_tokens for o in asked)
    assert (result.hits[0].name, result.hits[0].probability) == (winner, 1)


def test_a_failed_final_falls_back_but_is_paid_for():
    with FakeJev(respond=lambda body: (400, b"") if "needed" in body["questions"] else None) as jev:
        result = JevSearch(numbered(300), jev=jev.settings).search(messages=[user("widget 7")])
    assert (result.source, result.hits[0].name, result.hits[0].probability) == ("bm25", "tool_7", None)
    assert result.cost_usd > 0


def test_no_tool_needed():
    with FakeJev(noul=lambda state, question: 0.05) as jev:
        result = JevSearch(TOOLS[:1], jev=jev.settings).search("tell a joke")
    assert result.none == 0.95
    assert "probably needs no tool" in to_find_tools_result(result)["note"]


@pytest.mark.parametrize("mode", BROKEN_MODES)
def test_a_broken_jev_gives_the_local_result(mode):
    with FakeJev(mode) as jev:
        result = JevSearch(TOOLS, jev={**jev.settings, "deadline": 0.1}).search("weather")
    assert result == JevSearch(TOOLS).search("weather")


@pytest.mark.parametrize("answer", [{"type": "choice", "choice": "made_up", "probabilities": {"made_up": 1}}, None])
def test_an_unknown_name_or_no_choice_gives_the_local_result(answer):
    answers = {"heat0": answer, "needed": {"type": "noul", "noul": 0.9}}
    with FakeJev(respond=lambda body: (200, {"answers": answers})) as jev:
        result = JevSearch(TOOLS, jev=jev.settings).search("weather")
    assert (result.source, result.none, names(result)) == ("bm25", None, ["get_forecast"])
