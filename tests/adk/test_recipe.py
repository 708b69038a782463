"""The adapter that docs/adapters.md prints, in a real ADK runner with the real client."""

import asyncio

import pytest

from tests.history_faults import SYSTEM, TASK, page, plan, read, reads, rewrites
from tests.long_run import PAGES, check_hundred_steps, hundred_steps, recall_of, serving
from tests.providers.base import Reply, tool_loop
from tests.providers.clients import KEY
from tests.providers.gemini import GeminiServer

pytest.importorskip("google.adk")

from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.models import Gemini
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai import errors, types

from tests.test_docs import ROOT, samples

RECIPE = samples(ROOT / "docs/adapters.md")[0].content
MODES = [StreamingMode.NONE, StreamingMode.SSE]


@pytest.fixture
def converse(tmp_path, monkeypatch):
    """Gives a function that says each text in turn, and returns the results in the saved session."""
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    monkeypatch.setenv("GOOGLE_GENAI_USE_ENTERPRISE", "false")
    recipe = {}
    exec(RECIPE, recipe)

    async def converse(gc, server, texts, mode):
        model = Gemini(model="gemini-3-pro-preview", base_url=server.url)
        agent = recipe["jev_agent"](gc, name="clerk", model=model, instruction=SYSTEM, tools=[read])
        sessions, names = SqliteSessionService(str(tmp_path / "sessions.db")), {"user_id": "u", "session_id": "s"}
        await sessions.create_session(app_name="app", **names)
        runner = Runner(app_name="app", agent=agent, session_service=sessions)
        for text in texts:
            message, config = types.UserContent(text), RunConfig(streaming_mode=mode)
            events = [event async for event in runner.run_async(**names, new_message=message, run_config=config)]
            assert events[-1].content.parts[-1].text == "done"
        session = await sessions.get_session(app_name="app", **names)
        assert session.state == {}
        return [answer.response["result"] for event in session.events for answer in event.get_function_responses()]

    return lambda gc, server, texts=(TASK,), mode=StreamingMode.NONE: asyncio.run(converse(gc, server, texts, mode))


def test_it_is_short():
    assert len(RECIPE.splitlines()) < 40


@pytest.mark.parametrize(("mode", "call_ids"), list(zip(MODES, [False, True], strict=True)))
def test_a_hundred_steps(converse, mode, call_ids):
    with serving(GeminiServer, hundred_steps(), call_ids=call_ids) as (gc, server):
        kept = converse(gc, server, mode=mode)
    check_hundred_steps(gc, server.accepted, kept)


@pytest.mark.parametrize("mode", MODES)
def test_an_overflow_is_retried_and_usage_is_taken_in(converse, mode):
    with serving(GeminiServer, tool_loop(12), 50_000, refused=["overflow"], window=3000) as (gc, server):
        assert converse(gc, server, mode=mode) == PAGES[:12]
    assert 1 <= len(server.refusals) <= 3
    assert gc.stats().provider_input_tokens == sum(request.tokens for request in server.accepted)


def test_an_overflow_that_cannot_be_helped_is_raised(converse):
    with (
        serving(GeminiServer, plan(), refused=["overflow"], window=10) as (gc, server),
        pytest.raises(errors.ClientError, match="exceeds the maximum"),
    ):
        converse(gc, server)


def test_the_next_turn_has_the_same_prompt_and_recalls(converse):
    with serving(GeminiServer, plan(*reads(20), Reply("done"), recall_of(page(1)))) as (gc, server):
        assert converse(gc, server, [TASK, "ok"])[-1] == page(1)
    assert rewrites(server.accepted[-3:-1]) == 0
    assert page(1) not in server.accepted[-2].text
