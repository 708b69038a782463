import json
import runpy
import uuid
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jevgc_core.jev import Ask, JevSettings, Limits, Noul, judge_relevance, rerank, resolve_route
from jevgc_core.jev.sizing import fit
from jevgc_core.jev.wire import encode_request
from tests.fake_jev import FakeJev, item_of
from tests.jev.helpers import ask_once, judge_for

TOO_LARGE = (400, {"detail": {"error_type": "max_tokens_exceeded"}})
DEMO = str(Path(__file__).parents[2] / "examples" / "relevance_demo.py")


def leading_number(state, question):
    return float(item_of(question).split()[0])


def numbered(count, filler):
    chances = {f"s{index}": index % 40 / 100 for index in range(count)}
    return chances, {key: f"{chance} {filler}" for key, chance in chances.items()}


@pytest.mark.parametrize("flow", [lambda items: judge_relevance("task", "", items), lambda items: rerank("q", items)])
def test_one_batch_without_the_unsure_answers(drive, flow):
    with FakeJev(noul=leading_number) as server:
        judge = judge_for(server)
        assert drive(judge, flow({"yes": "0.9", "unsure": "0.52", "no": "0"})) == {"yes": 0.9, "no": 0}
        assert drive(judge, flow({})) == {}
    (request,) = server.requests
    assert all(question["criteria"].keys() == {"true", "false"} for question in request["questions"].values())


@pytest.mark.parametrize("filler", ["漢字" * 600, str(uuid.UUID(int=7**45)) * 40], ids=["chinese", "uuids"])
def test_dense_text_is_split_to_fit(filler):
    chances, items = numbered(150, filler)
    with FakeJev(noul=leading_number) as server:
        assert judge_for(server, deadline=20).run(judge_relevance("task", "", items)) == chances
    assert len(server.requests) <= 4
    assert all(sum(len(item_of(q)) for q in request["questions"].values()) < 64_000 for request in server.requests)


def test_a_compatible_server_gets_small_requests():
    chances, items = numbered(150, "word")
    with FakeJev(noul=leading_number) as server:
        assert judge_for(server, provider="compatible").run(rerank("query", items)) == chances
    assert sorted(len(request["questions"]) for request in server.requests) == [22, 64, 64]


@pytest.mark.parametrize("refusal", [TOO_LARGE, (413, b"")])
def test_a_batch_that_is_too_large_is_split_and_resent(drive, refusal):
    chances, items = numbered(20, "word " * 100)
    with FakeJev(noul=leading_number, respond=lambda body: len(body["questions"]) > 5 and refusal) as server:
        judge = judge_for(server)
        assert drive(judge, judge_relevance("task", "", items)) == chances
    assert judge.available


def test_a_state_that_is_too_large_is_shortened_and_resent():
    with FakeJev(respond=lambda body: len(body["state"]) > 3000 and TOO_LARGE) as server:
        assert judge_for(server).run(ask_once("x" * 10_000))
    assert [len(request["state"]) for request in server.requests] == [10_000, 5000, 2500]


def test_shrinking_ends():
    with FakeJev(respond=lambda body: TOO_LARGE) as server:
        assert judge_for(server, deadline=20).run(rerank("query", numbered(200, "word")[1])) == {}
    assert len(server.requests) == 31


def test_a_refused_part_leaves_the_other_answers():
    items = {"a": "0.9", "b": "0.9 DROP TABLE"}
    with FakeJev(respond=lambda body: "DROP" in json.dumps(body) and (403, b"<html>")) as server:
        assert judge_for(server, limits={"max_questions": 1}).run(rerank("query", items)) == {"a": 0.9}
    assert len(server.requests) == 2


texts = st.builds(lambda text, times: text * times, st.text(st.characters(), max_size=8), st.integers(0, 500))


@settings(max_examples=40)
@given(texts, st.lists(texts, min_size=1, max_size=12))
def test_every_question_is_sent_once_within_the_limits(state, items):
    limits = Limits(max_body_bytes=4096, max_questions=5)
    route = resolve_route(JevSettings(base_url="http://127.0.0.1:9", limits=limits))
    questions = {str(index): Noul({"item": item}) for index, item in enumerate(items)}
    parts = fit(Ask(state, questions), limits)
    assert [name for part in parts for name in part.questions] == list(questions)
    assert all(len(encode_request(part, route)) <= 4096 for part in parts)


def test_the_demo_says_that_it_needs_a_key(capsys):
    runpy.run_path(DEMO, run_name="__main__")
    assert "JEV_API_KEY" in capsys.readouterr().out


def test_the_demo_prints_equal_keyword_scores_beside_a_scripted_jevs(capsys, monkeypatch):
    with FakeJev(noul=lambda state, question: 0.9 if "expired" in item_of(question) else 0.1) as server:
        monkeypatch.setenv("JEV_API_KEY", server.settings["api_key"])
        monkeypatch.setenv("TYPESAFE_BASE_URL", server.url)
        runpy.run_path(DEMO, run_name="__main__")
    first, second = (line.split() for line in capsys.readouterr().out.splitlines() if "search_logs" in line)
    assert first[0] == second[0] != "0.00"
    assert (first[1], second[1]) == ("0.90", "0.10")
