from itertools import pairwise

import pytest
from strands import tool
from strands.middleware import InvokeModelStage
from strands.models import CacheConfig
from strands.types.exceptions import ContextWindowOverflowException

from jevgc_strands import JevHooks
from tests.history_faults import SYSTEM, TASK, page
from tests.providers.base import tool_loop
from tests.providers.clients import STRANDS, STRANDS_ANTHROPIC, STRANDS_BEDROCK
from tests.strands.helpers import results, rig

CLAUDE = [STRANDS_ANTHROPIC, STRANDS_BEDROCK]


@pytest.mark.parametrize("client", STRANDS, ids=str)
def test_a_thinking_model_gets_through_a_hundred_steps(client):
    with rig(tool_loop(100), client, budget=8000) as run:
        assert str(run.agent()(TASK)).strip() == "done"
    assert len(run.server.requests) == 101
    assert run.gc.stats().collections >= 5
    assert all(request.tokens <= 8000 and not request.dropped_thinking for request in run.sent)


@pytest.mark.parametrize("client", CLAUDE, ids=str)
def test_a_manual_thinking_budget_keeps_the_thinking_that_opens_the_turn(client):
    with rig(tool_loop(20), client, thinking="manual") as run:
        run.agent()(TASK)
    assert run.gc.stats().collections >= 2
    assert all(request.messages[2].thinking for request in run.sent[1:])


@pytest.mark.parametrize("client", STRANDS, ids=str)
def test_an_overflow_is_retried_and_not_repeated_on_every_call(client):
    with rig(tool_loop(25), client, budget=50_000, window=2500, refused=["overflow"]) as run:
        agent = run.agent()
        agent(TASK)
    assert 1 <= len(run.server.refusals) <= 3
    assert results(agent.messages) == [page(n) for n in range(25)]


@pytest.mark.parametrize("client", STRANDS, ids=str)
def test_an_overflow_that_cannot_be_helped_is_raised_and_destroys_nothing(client):
    def shrink_window(number, request):
        run.server.window = 10 if number == 5 else None
        return tool_loop(9)(number, request)

    with rig(shrink_window, client, budget=50_000, refused=["overflow"]) as run:
        agent = run.agent()
        with pytest.raises(ContextWindowOverflowException):
            agent(TASK)
    assert len(run.server.refusals) <= 5
    assert results(agent.messages) == [page(n) for n in range(6)]


def bill(requests):
    return sum(r.tokens + 0.25 * r.cache_write - 0.9 * r.cache_read for r in requests)


@pytest.mark.parametrize("client", CLAUDE, ids=str)
def test_the_cache_saving_is_real_on_the_wire_and_is_reported(client):
    def play(**options):
        with rig(tool_loop(60), client, budget=10_000, thinking=False) as run:
            run.agent(model=run.model(cache_config=CacheConfig(strategy="auto")), **options)(TASK)
        return run

    run, plain = play(), play(hooks=[])
    stats = run.gc.stats()
    assert bill(run.sent) < 0.85 * bill(plain.sent)
    assert stats.provider_cache_read_tokens == sum(request.cache_read for request in run.sent)
    assert stats.provider_cache_write_tokens == sum(request.cache_write for request in run.sent)
    assert stats.provider_input_tokens == pytest.approx(sum(request.tokens for request in run.sent), rel=0.02)
    assert stats.provider_cache_read_tokens > 2 * stats.provider_cache_write_tokens


@pytest.mark.parametrize("client", CLAUDE, ids=str)
@pytest.mark.parametrize("before", [True, False], ids=["marked before the view", "marked after it"])
def test_the_applications_own_cache_points_keep_working(client, before):
    point = {"cachePoint": {"type": "default"}}

    async def mark(context, send):
        *earlier, last = context.messages
        async for event in send(context.replace(messages=[*earlier, {**last, "content": [*last["content"], point]}])):
            yield event

    with rig(tool_loop(25), client, budget=10_000, thinking=False) as run:
        options = {"system_prompt": [{"text": SYSTEM + page(99)}, point]}
        agent = run.agent(**options | ({"hooks": []} if before else {}))
        agent.add_middleware(InvokeModelStage, mark)
        if before:
            agent.hooks.add_hook(JevHooks(run.gc))
        agent(TASK)
    misses = sum(new.cache_read < old.cache_read + old.cache_write for old, new in pairwise(run.sent))
    assert 1 <= misses <= run.gc.stats().collections < len(run.sent) / 2
    assert all(request.cache_read > 500 for request in run.sent[1:])


@pytest.mark.parametrize("client", STRANDS, ids=str)
def test_json_results_are_shortened_too(client):
    @tool
    def read(n: int) -> dict:
        """Read rows."""
        rows = [{"crate": f"C{n}x{i}", "gate": i * n} for i in range(600)]
        return {"status": "success", "content": [{"json": {"rows": rows}}]}

    with rig(tool_loop(6), client) as run:
        run.agent(tools=[read])(TASK)
    assert all(request.tokens <= 4000 for request in run.sent)
    assert "C5x0" in run.sent[-1].text
