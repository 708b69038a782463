"""Recorded replies, and the error table. Bodies written out here are made up from the documented shapes."""

import asyncio
import json
import logging

import httpx
import pytest
import typesafe_sdk

from jevgc_core.jev import Choice, JevError, JevSettings, Judge, Noul, Score, connect
from jevgc_core.jev.wire import decode_error
from tests.fake_jev import KEY, FakeJev
from tests.jev.helpers import QUESTION, ask_once, client_for

BASE = "http://127.0.0.1:9"
URL = f"{BASE}/v1/systemone"
TYPES = {"noul": Noul, "choice": Choice, "score": Score}
OK = {"model": "m", "answers": {"q": {"type": "noul", "noul": 1}}, "usage": {"input_tokens": None}}


def client(**settings):
    return connect(JevSettings(api_key=KEY, base_url=BASE, **settings))


def play(data, respx_mock, name):
    recording = json.loads((data / "jev" / f"{name}.json").read_text())
    respx_mock.post(URL).respond(recording["status"], headers=recording["headers"], json=recording["body"])
    return recording


@pytest.mark.parametrize(
    "name",
    [
        "ok_all_three_types",
        "ok_choice_tool",
        "ok_choice_tool_with_history",
        "ok_noul",
        "ok_probabilities_sum_099",
        "ok_score",
        "ok_structured_criteria",
        "openrouter_ok_50_nouls",
        "openrouter_ok_choice_noul",
    ],
)
def test_recorded_reply(data, respx_mock, name):
    recording = play(data, respx_mock, name)
    body = recording["body"]
    request = recording["request"] or {
        "model": "jev-latest",
        "state": "not recorded",
        "questions": {
            key: {"type": answer["type"], "instructions": "?"}
            | ({"criteria": dict.fromkeys(answer["probabilities"])} if "probabilities" in answer else {})
            for key, answer in body["answers"].items()
        },
    }
    questions = {k: TYPES[q["type"]](q.get("instructions"), q.get("criteria")) for k, q in request["questions"].items()}

    reply = client().ask(request["state"], questions)

    assert json.loads(respx_mock.calls.last.request.content) == request
    assert reply.answers.keys() == body["answers"].keys()
    for key, recorded in body["answers"].items():
        answer = getattr(reply, recorded["type"])(key)
        assert getattr(answer, recorded["type"]) == recorded[recorded["type"]]
        if "probabilities" in recorded:
            assert {str(k): p for k, p in answer.probabilities.items()} == recorded["probabilities"]
    assert (reply.model, reply.input_tokens) == (body["model"], body["usage"]["input_tokens"])
    assert reply.cost_usd == pytest.approx(body["usage"].get("cost", reply.input_tokens * 0.042e-6))


def test_recorded_unknown_answer_type_is_ignored_but_answers_nothing(data, respx_mock):
    body = play(data, respx_mock, "ok_box_unknown_answer_type")["body"]
    with pytest.raises(JevError, match="lacks a valid answer"):
        client().ask("s", {"red_square": Noul("?")})
    respx_mock.post(URL).respond(json={**body, "answers": body["answers"] | OK["answers"]})
    assert list(client().ask("s", QUESTION).answers) == ["q"]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("err_400_detail_string", "invalid_request"),
        ("err_400_max_tokens", "too_large"),
        ("err_400_unknown_model", "configuration"),
        ("err_401_bad_key", "authentication"),
        ("err_403_missing_key", "authentication"),
        ("err_422_detail_list", "invalid_request"),
        ("openrouter_err_400_max_tokens", "too_large"),
        ("openrouter_err_400_too_many_choices", "invalid_request"),
        ("openrouter_err_401", "authentication"),
    ],
)
def test_recorded_error(data, respx_mock, name, kind):
    play(data, respx_mock, name)
    with pytest.raises(JevError) as raised:
        client().ask("s", QUESTION)
    assert (raised.value.kind, respx_mock.calls.call_count) == (kind, 1)


def response(status, body="", **headers):
    return httpx.Response(status, text=body if isinstance(body, str) else json.dumps(body), headers=headers)


def noul(value):
    return response(200, {"answers": {"q": {"type": "noul", "noul": value}}})


@pytest.mark.parametrize(
    ("outcome", "kind", "tries", "goes_on"),
    [
        (response(400, {"detail": {"error_type": "max_tokens_exceeded"}}), "too_large", 1, True),
        (response(400, {"message": "upstream said max_tokens_exceeded"}), "too_large", 1, True),
        (response(400, {"detail": {"error_type": "api_usage_error"}}), "configuration", 1, True),
        (response(400, {"detail": "Too many choices."}), "invalid_request", 1, True),
        (response(400, {"detail": "invalid Unicode text"}), "invalid_request", 1, True),
        (response(401, {"detail": f"bad key {KEY}"}), "authentication", 1, False),
        (response(403, {"detail": {"error_type": "authentication_error"}}), "authentication", 1, False),
        (response(402, {"detail": {"error_type": "billing_error"}}), "billing", 1, False),
        (response(403, "<html>Blocked</html>"), "firewall", 1, True),
        (response(404), "configuration", 1, True),
        (response(413), "too_large", 1, True),
        (response(415), "configuration", 1, True),
        (response(422, {"detail": [{"msg": "bad", "input": "private words"}]}), "invalid_request", 1, True),
        (response(307, location=f"{BASE}/elsewhere"), "configuration", 1, True),
        *[(response(status), "overloaded", 2, True) for status in (408, 429, 500, 503, 529)],
        (response(429, **{"retry-after": "30"}), "overloaded", 1, False),
        (httpx.ReadTimeout("slow"), "connection", 2, True),
        (httpx.RemoteProtocolError(KEY), "connection", 2, True),
        (response(200, "<html>Welcome</html>"), "bad_reply", 1, True),
        (response(200, []), "bad_reply", 1, True),
        (response(200, {"answers": {}}), "bad_reply", 1, True),
        (response(200, {"answers": {"q": {"type": "score", "score": 0}}}), "bad_reply", 1, True),
        *[(noul(value), "bad_reply", 1, True) for value in (None, 7, -1, "no", float("nan"))],
    ],
)
def test_error_row(respx_mock, caplog, outcome, kind, tries, goes_on):
    caplog.set_level(logging.DEBUG)
    respx_mock.post(URL).side_effect = [outcome] * tries
    records = []
    judge = Judge(client(retries=1), observer=records.append)

    assert judge.run(ask_once("private words")) is None

    assert ([record.error for record in records], respx_mock.calls.call_count) == ([kind], tries)
    assert judge.available == goes_on
    assert kind in caplog.text
    assert KEY not in caplog.text
    assert "private words" not in caplog.text


def test_a_retry_can_succeed(respx_mock):
    respx_mock.post(URL).side_effect = [response(529), httpx.ConnectError("lost"), response(200, OK)]
    assert asyncio.run(client().aask("s", QUESTION)).noul("q").noul == 1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ({"retry-after-ms": "soon", "retry-after": "9"}, 9),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "later"}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert decode_error(429, headers, b"").retry_after == seconds


def test_vercel_states_its_cost_as_a_string(respx_mock):
    respx_mock.post(URL).respond(json=OK | {"provider_metadata": {"gateway": {"cost": "0.00002"}}})
    assert client(provider="vercel").ask("s", QUESTION).cost_usd == 0.00002
    assert json.loads(respx_mock.calls.last.request.content)["model"] == "typesafe-ai/jev"


def test_a_lone_surrogate_is_cleaned(respx_mock):
    respx_mock.post(URL).respond(json=OK)
    client().ask("a\ud83db 日本", QUESTION)
    assert json.loads(respx_mock.calls.last.request.content.decode())["state"] == "a?b 日本"


@pytest.mark.parametrize(
    ("state", "questions", "cause"),
    [
        ("s", {}, "no question"),
        ("s", {"q": Noul()}, "instructions or criteria"),
        ("s", {"q": Choice("?", dict.fromkeys(map(str, range(256))))}, "255 options"),
        ("s", {"q": Score("?", ["level"] * 11)}, "10 levels"),
        ("s", {"q": Score("?", ["low", None])}, "description"),
        ({"x": float("nan")}, QUESTION, "not JSON"),
        ({"x": b"bytes"}, QUESTION, "not JSON"),
    ],
)
def test_a_callers_mistake_is_caught_before_sending(respx_mock, state, questions, cause):
    with pytest.raises(JevError, match=cause):
        client().ask(state, questions)
    assert not respx_mock.calls


def test_the_vendors_sdk_sends_the_same_request():
    state = {"task": "Réparer 日本", "steps": [1, None]}

    def questions(noul, choice, score):
        return {
            "bare": noul(instructions="Is it so?"),
            "spelt": noul(instructions={"question": "Needed?"}, criteria={"true": "Yes", "false": "No"}),
            "tool": choice(instructions="Which?", criteria={"read": "Show a file", "none": None}),
            "use": score(instructions="How useful?", criteria=["Low", {"level": "high"}]),
        }

    with FakeJev() as server, typesafe_sdk.TypeSafeClient(**server.settings) as sdk:
        sdk.system_one(state=state, questions=questions(typesafe_sdk.Noul, typesafe_sdk.Choice, typesafe_sdk.Score))
        client_for(server).ask(state, questions(Noul, Choice, Score))

    assert server.requests[0] == server.requests[1]
    assert server.paths == ["/v1/systemone"] * 2
    for header in ("authorization", "content-type", "accept"):
        assert server.headers[0][header] == server.headers[1][header]
