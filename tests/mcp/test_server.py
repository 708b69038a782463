import asyncio
import json

import httpx
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from jevgc import JevSearch, load_catalog
from jevgc.demo import CATALOG, sample_run
from jevgc.mcp_server import build_server
from jevgc_core.limits import MAX_REQUEST_BYTES
from tests.cli.helpers import COMMAND, chat, environment, serving, write_json
from tests.fake_jev import KEY, FakeJev

TOKEN = "a-token-for-these-tests"
QUESTIONS = {
    "late": {"type": "noul", "instructions": "Is it late?"},
    "team": {"type": "choice", "instructions": "Who?", "criteria": {"billing": None, "shipping": "Parcels"}},
    "anger": {"type": "score", "instructions": "How angry?", "criteria": ["calm", "furious"]},
}


def talk(target, *calls):
    """The names of the tools on offer, and the result of each call."""

    async def session():
        async with Client(target) as client:
            listed = await client.list_tools()
            return [tool.name for tool in listed.tools], [await client.call_tool(*call) for call in calls]

    return asyncio.run(session())


def call(name, arguments, jev=None):
    server = build_server(JevSearch(load_catalog(CATALOG), ranker="bm25", jev=jev))
    return talk(server, (name, arguments))[1][0]


@pytest.fixture(scope="module")
def url():
    with serving("mcp", "--http") as url:
        yield url


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_real_client_uses_each_tool(transport, request):
    stdio = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=environment())
    names, (found, short, asked) = talk(
        stdio if transport == "stdio" else request.getfixturevalue("url"),
        ("search_tools", {"query": "refund a charge", "top_k": 1}),
        ("compact_history", {"messages": sample_run().messages, "max_tokens": 800}),
        ("evaluate", {"state": "Where is it?", "questions": QUESTIONS}),
    )
    assert names == ["search_tools", "compact_history", "evaluate"]
    [tool] = found.structured_content["tools"]
    assert (tool["name"], tool["parameters"]["required"]) == ("payments_refund", ["charge_id"])
    assert short.structured_content["tokens"] <= 800 < short.structured_content["original_tokens"]
    assert "Roll checkout back" in short.structured_content["text"]
    assert asked.is_error
    assert "JEV_API_KEY" in asked.content[0].text


@pytest.mark.parametrize("skills", ["folder", "array"])
def test_the_variables_name_the_catalog_and_the_skills(tmp_path, skills):
    (tmp_path / "tasting.md").write_text("---\ndescription: How to taste tea\n---\nSlowly.")
    array = write_json(tmp_path / "skills.json", [{"name": "tasting", "description": "How to taste tea"}])
    catalog = write_json(tmp_path / "tools.json", [{"name": "brew", "description": "Make tea"}])
    variables = environment(JEV_CATALOG=str(catalog), JEV_SKILLS=str(tmp_path if skills == "folder" else array))
    _, (tools, found) = talk(
        StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=variables),
        ("search_tools", {"messages": [{"role": "user", "content": "Some tea, please"}]}),
        ("search_skills", {"query": "tea"}),
    )
    assert [tool["name"] for tool in tools.structured_content["tools"]] == ["brew"]
    assert [skill["name"] for skill in found.structured_content["skills"]] == ["tasting"]


def test_without_a_token_only_loopback_names_are_served(url):
    assert httpx.post(url, headers={"Host": "evil.example"}).status_code == 403
    assert httpx.post(url, headers={"Origin": "http://evil.example"}).status_code == 403


def test_an_outsize_request_is_refused(url):
    response = httpx.post(url, content=b" " * (MAX_REQUEST_BYTES + 1))
    assert (response.status_code, "32 MiB" in response.text) == (413, True)


def test_with_a_token_only_its_bearer_is_served():
    with serving("mcp", "--http", JEV_MCP_TOKEN=TOKEN) as url:
        assert httpx.post(url).status_code == 401
        assert httpx.post(url, params={"token": TOKEN}).status_code == 401
        assert httpx.post(url, headers={"Authorization": b"Bearer wr\xf6ng"}).status_code == 401
        client = httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}", "Host": "behind-a-proxy.example"})
        assert "search_tools" in talk(streamable_http_client(url, http_client=client))[0]


def test_evaluate_gives_typed_answers_and_masks_secrets():
    with FakeJev(choice=lambda state, question: {"shipping": 3, "billing": 1}, score=lambda *_: 1) as jev:
        result = call("evaluate", {"state": {"note": f"My key is {KEY}"}, "questions": QUESTIONS}, jev.settings)
    answers = result.structured_content["answers"]
    assert (answers["late"]["noul"], answers["anger"]["score"]) == (0.9, 1)
    assert answers["team"]["probabilities"] == {"billing": 0.25, "shipping": 0.75}
    assert KEY not in json.dumps(jev.requests)


def test_a_broken_jev_fails_evaluate_but_not_search():
    with FakeJev("rubbish") as jev:
        asked = call("evaluate", {"state": "x", "questions": QUESTIONS}, jev.settings)
        found = call("search_tools", {"query": "refund"}, jev.settings)
    assert asked.is_error
    assert "bad_reply" in asked.content[0].text
    assert found.structured_content["source"] == "bm25"


DEEP = json.loads("[" * 120 + "]" * 120)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("search_tools", {}, "query= or messages="),
        ("search_tools", {"query": "x" * 100_001}, "at most 100,000"),
        ("search_tools", {"query": "x", "top_k": 0}, "top_k"),
        (
            "compact_history",
            {"messages": [{"role": "robot"}]},
            "message 1: not a message of a known format: a dict with the role 'robot'",
        ),
        ("compact_history", {"messages": chat(["a"]) * 6251}, "limit of 25,000 messages"),
        ("compact_history", {"messages": [{"role": "user", "x": DEEP}]}, "nested more than 100"),
        ("evaluate", {"state": DEEP, "questions": QUESTIONS}, "nested more than 100"),
        ("evaluate", {"state": "x", "questions": {"q": {"type": "choice", "criteria": ["a"]}}}, "object of options"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named(name, arguments, cause):
    result = call(name, arguments)
    assert result.is_error
    assert cause in result.content[0].text
