"""Prices by model, and what the usage that real clients report teaches the collector."""

import gzip
import json
from itertools import cycle

import pytest
from langchain.agents import create_agent

from jevgc import JevGC
from jevgc_core.billing import tariff_for
from jevgc_langgraph import JevMiddleware
from tests.history_faults import TASK, page, read
from tests.langgraph.helpers import ask
from tests.providers import clients
from tests.providers.agents import agent_on
from tests.providers.base import Call, Reply, tool_loop
from tests.providers.cache import MINUTE, Clock
from tests.providers.clients import LANGCHAIN_ANTHROPIC, LANGCHAIN_OPENAI_CHAT, STRANDS_ANTHROPIC, STRANDS_BEDROCK
from tests.providers.content import o200k_times
from tests.providers.playback import GPT, Run, play, run_of

BUDGET = 12_000
SYSTEM = page(900) + page(901)
MARKED = [
    LANGCHAIN_ANTHROPIC,
    LANGCHAIN_OPENAI_CHAT,
    clients.LANGCHAIN_OPENAI_RESPONSES,
    STRANDS_ANTHROPIC,
    STRANDS_BEDROCK,
]


def dear_count(text):
    """Far more tokens than any family is expected to count."""
    return len(text) * 2 // 3


def assert_billed_as_promised(outcome, above_ideal=1.03):
    assert (outcome.server.refusals, outcome.stats.failures) == ([], 0)
    assert outcome.stats.collections >= 2
    assert outcome.stats.usd == pytest.approx(outcome.bill * outcome.tariff.usd_per_token)
    assert outcome.bill <= above_ideal * outcome.ideal_bill
    assert outcome.largest_prompt <= outcome.budget


@pytest.mark.parametrize("client", MARKED, ids=str)
def test_a_run_with_pauses_is_billed_as_the_statistics_say_and_as_an_ideal_cache_would(client):
    run = Run(SYSTEM, [f"{TASK} Try week {turn}." for turn in range(3)], [], [], {})
    for number in range(30):
        call = Call("read", {"n": number}, f"call_{number}")
        run.replies.append(Reply(f"Week {number} was fine.") if number % 10 == 9 else Reply(calls=[call]))
        run.times.append(20 * number + 45 * MINUTE * (number // 10))
        run.results[call.id] = page(number, 25)
    assert_billed_as_promised(play(run, client, {"budget_tokens": 16_000}, count_tokens=dear_count))


@pytest.mark.parametrize("client", [LANGCHAIN_ANTHROPIC, STRANDS_ANTHROPIC], ids=str)
def test_so_is_a_recording_of_real_work(data, client, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(data / "tokenizer"))
    with gzip.open(data / "field" / "codex.jsonl.gz", "rt", encoding="utf-8") as lines:
        run = run_of(json.loads(next(lines))["messages"], SYSTEM)
    assert_billed_as_promised(play(run, client, count_tokens=o200k_times(1.5)))


@pytest.mark.parametrize("client", clients.LANGCHAIN + clients.STRANDS, ids=str)
def test_each_adapter_finds_its_models_prices(client):
    with JevGC() as gc, client.serve(tool_loop(2)) as server:
        agent_on(client, server, gc, system=SYSTEM).say(TASK)
    request = server.accepted[0]
    tariff = tariff_for(
        request.body.get("model") or request.path.split("/")[-2 if client is STRANDS_BEDROCK else -1].split(":")[0]
    )
    assert gc.stats().usd == pytest.approx(server.bill(tariff) * tariff.usd_per_token)


def test_an_unknown_model_has_a_bill_and_no_dollars():
    with JevGC() as gc, LANGCHAIN_OPENAI_CHAT.serve(tool_loop(2)) as server:
        agent_on(LANGCHAIN_OPENAI_CHAT, server, gc, name="house-model", system=SYSTEM).say(TASK)
    assert (gc.stats().usd, gc.stats().usd_without) == (None, None)
    assert gc.stats().bill_estimate == pytest.approx(server.bill(tariff_for(None)))


def test_the_default_budget_stays_under_the_dearer_tier():
    def read(n: int) -> str:
        """Read a page."""
        return page(n, 250)

    with JevGC() as gc, LANGCHAIN_ANTHROPIC.serve(tool_loop(4, parallel=4), count_tokens=dear_count) as server:
        agent_on(LANGCHAIN_ANTHROPIC, server, gc, name="claude-haiku-5-5", tools=[read], system=SYSTEM).say(TASK)
    assert 50_000 < max(request.tokens for request in server.accepted) < 100_000


@pytest.mark.parametrize(
    "client", [LANGCHAIN_ANTHROPIC, clients.LANGCHAIN_OPENAI_RESPONSES, STRANDS_ANTHROPIC], ids=str
)
def test_thinking_that_comes_back_empty_is_held_within_the_budget(client):
    name = GPT if client is clients.LANGCHAIN_OPENAI_RESPONSES else None
    with JevGC(BUDGET) as gc, client.serve(tool_loop(24), hidden_thinking=1200) as server:
        agent_on(client, server, gc, name=name, system=SYSTEM).say(TASK)
    assert server.refusals == []
    assert max(request.tokens for request in server.accepted) <= BUDGET


def test_replicas_share_what_one_of_them_has_learnt():
    def prompts(replicas):
        history = []
        with LANGCHAIN_OPENAI_CHAT.serve(
            lambda number, _: tool_loop(1)(number % 2, _), count_tokens=dear_count
        ) as server:
            model, turns = LANGCHAIN_OPENAI_CHAT.model(server), range(14)
            for turn, gc in zip(turns, cycle(replicas), strict=False):

                def read(n: int, turn=turn) -> str:
                    """Read a page."""
                    return page(turn)

                agent = create_agent(model, [read], system_prompt=SYSTEM, middleware=[JevMiddleware(gc)])
                history = ask(agent, f"Look at week {turn}.", history=history)
        assert max(request.tokens for request in server.accepted) <= BUDGET
        return [request.text for request in server.accepted]

    assert prompts([JevGC(BUDGET), JevGC(BUDGET)]) == prompts([JevGC(BUDGET, store="sqlite://")])


@pytest.mark.parametrize("client", [LANGCHAIN_ANTHROPIC, LANGCHAIN_OPENAI_CHAT, STRANDS_BEDROCK], ids=str)
def test_a_provider_that_caches_nothing_is_warned_of_once_and_collected_for_sooner(client, caplog):
    def tokens_sent(caches):
        with JevGC(store="sqlite://") as gc, client.serve(tool_loop(20), caches=caches) as server:
            agent_on(client, server, gc, system=SYSTEM).say(TASK)
        return sum(request.tokens for request in server.accepted), gc.stats()

    with_cache, _ = tokens_sent(caches=True)
    assert "no cache reads" not in caplog.text
    without_cache, stats = tokens_sent(caches=False)
    assert [record.levelname for record in caplog.records if "no cache reads" in record.message] == ["WARNING"]
    assert without_cache < 0.85 * with_cache
    assert stats.bill_estimate == pytest.approx(without_cache)


@pytest.mark.parametrize("client", [LANGCHAIN_ANTHROPIC, STRANDS_ANTHROPIC], ids=str)
def test_a_collection_falls_where_the_cache_has_expired(client):
    clock = Clock()

    def script(number, request):
        clock.advance(6 * MINUTE if number == 27 else 1)
        return tool_loop(29)(number, request)

    with JevGC(clock=clock) as gc, client.serve(script, clock=clock) as server:
        agent_on(client, server, gc, system=SYSTEM).say(TASK)
    assert gc.stats().collections == 1
    assert server.accepted[28].tokens < server.accepted[27].tokens


@pytest.mark.parametrize("client", [LANGCHAIN_ANTHROPIC, STRANDS_ANTHROPIC], ids=str)
def test_a_call_in_which_a_server_tool_ran_is_billed_and_not_learnt_from(client):
    search = {"type": "web_search_20250305", "name": "web_search"}
    blocks = [
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "fog"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
    ]

    def script(number, request):
        return (
            Reply(calls=[Call("read", {"n": number})], blocks=blocks, passes=3)
            if number == 5
            else tool_loop(8)(number, request)
        )

    options = (
        {"tools": [read, search]} if client is LANGCHAIN_ANTHROPIC else {"model_options": {"anthropic_tools": [search]}}
    )
    with JevGC(BUDGET) as gc, client.serve(script, thinking=False) as server:
        agent_on(client, server, gc, system=SYSTEM, **options).say(TASK)
    assert gc.stats().collections == 0
    assert gc.stats().bill_estimate == pytest.approx(server.bill(tariff_for("claude-sonnet-4-5")))
