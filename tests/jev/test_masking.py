import json

import pytest

from jevgc_core.jev import Choice, Noul, Score, judge_relevance
from jevgc_core.jev.masking import mask_text
from tests.fake_jev import KEY, FakeJev
from tests.jev.helpers import ask_once, judge_for

SECRET = "Zq8Xv2Lm9Rt4Wy7B"


@pytest.mark.parametrize(
    "shape",
    [
        "key sk-proj-@ used",
        "x\nghp_@",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.@",
        "-----BEGIN RSA PRIVATE KEY-----\n@\n-----END RSA PRIVATE KEY-----",
        "-----BEGIN OPENSSH PRIVATE KEY-----\n@",
        "postgres://app:@\x00localhost/db",
        "Authorization: Basic @",
        "curl -H 'X-Auth: Bearer @'",
        "curl -u me:@ localhost",
        "export AWS_SECRET_ACCESS_KEY=@",
        "DB_PASSWORD_PROD = a=@",
        "STRIPE_KEY: @",
        '{"apiKey": "two words @"}',
        '{"password": "a\\"@"}',
        "{'client_secret': '@'}",
        "<password>@</password>",
        "mysql --password @",
        "My password is @",
        "/blob?sv=1&sig=@",
        "Set-Cookie: id=1; session=@",
    ],
)
def test_secrets_are_masked_as_text_and_inside_json(shape):
    text = shape.replace("@", SECRET).replace("\x00", "@")
    assert SECRET not in mask_text(text)
    assert SECRET not in mask_text(json.dumps({"output": text}))


@pytest.mark.parametrize(
    "text",
    [
        "test_login failed: token expired",
        "max_tokens=4096, sorted(rows, key=len)",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 in task-runner-configuration-file",
        "if password == expected:",
        "http://localhost:8000/users/@me",
    ],
)
def test_ordinary_text_stays(text):
    assert mask_text(text) == text


def test_every_part_of_a_request_is_masked():
    text = f"password={SECRET} and {KEY}"
    questions = {
        "a": Noul({"item": [text]}, {"true": text}),
        "b": Choice(text, {"reset_password": f"Resets it. {text}"}),
        "c": Score(text, [text, text]),
    }
    with FakeJev() as server:
        reply = judge_for(server).run(ask_once({"api_key": SECRET, text: text}, questions))
    sent = json.dumps(server.requests)
    assert SECRET not in sent
    assert KEY not in sent
    assert "Resets it." in sent
    assert reply.choice("b").choice == "reset_password"


def test_a_cut_does_not_part_a_secret_from_its_label():
    item = "word " * 400 + "-----BEGIN PRIVATE KEY-----\n" + f"{SECRET}\n" * 200 + "-----END PRIVATE KEY-----"
    with FakeJev() as server:
        assert judge_for(server).run(judge_relevance("task", "", {"a": item}))
    assert SECRET not in json.dumps(server.requests)
