import asyncio
import runpy

import pytest

from jevgc import JevGC
from jevgc_aisdk import jev_prepare_step
from tests.aisdk.helpers import EXAMPLES, run_example
from tests.history_faults import BUDGET, SYSTEM, TASK, call, page, plan, reads
from tests.providers.anthropic import AnthropicServer
from tests.providers.openai_chat import OpenAIChatServer

ai = pytest.importorskip("ai", reason="Vercel's ai needs Python 3.12")


def exchange(number, result):
    ids = {"tool_call_id": f"c{number}", "tool_name": "read"}
    made = ai.messages.ToolCallPart(tool_args=f'{{"n": {number}}}', **ids)
    return [ai.assistant_message(made), ai.tool_message(ai.messages.ToolResultPart(result=result, **ids))]


def test_the_example(monkeypatch, capsys):
    script = plan(call("get_forecast", city="Oslo"), call("find_tools", query="translate a text"))
    with OpenAIChatServer(script) as server:
        run_example("vercel_ai.py", server, monkeypatch)
    assert list(server.requests[0].tools) == ["find_tools", "recall", "get_forecast"]
    assert server.requests[1].texts("tool") == ["Snow in Oslo"]
    assert "translate_text" in server.requests[2].tools
    assert capsys.readouterr().out == "Answer: done\n"


def test_a_thinking_agent_stays_within_the_budget_and_keeps_its_originals():
    @ai.tool
    async def read(n: int) -> str:
        """Read a page of the shipping log."""
        return page(n)

    async def converse(server, gc):
        agent = runpy.run_path(str(EXAMPLES / "vercel_ai.py"))["CollectedAgent"]([read], gc=gc)
        model = ai.Model(id="scripted", provider=ai.get_provider("anthropic", base_url=server.url, api_key="dummy"))
        async with agent.run(model, [ai.system_message(SYSTEM), ai.user_message(TASK)]) as run:
            async for _ in run:
                pass
        return run.messages

    with JevGC(BUDGET) as gc, AnthropicServer(plan(*reads(16), call("recall", ref=JevGC.span_id(page(0))))) as server:
        messages = asyncio.run(converse(server, gc))
    assert (server.refusals, gc.stats().failures) == ([], 0)
    assert all(request.tokens <= BUDGET for request in server.accepted)
    assert any(message.thinking for request in server.accepted for message in request.messages)
    assert server.accepted[-1].texts("tool")[-1] == page(0)
    assert [part.get_model_input() for m in messages for part in m.tool_results][:16] == [page(n) for n in range(16)]


def test_collect_reads_every_kind_of_part_and_a_new_process_restores_them():
    image = ai.messages.FilePart(data=b"\x89PNG\xff", media_type="image/png")
    results = [
        ai.messages.ContentOutput(value=[ai.messages.TextPart(text=page(0)), image]),
        {"rows": page(1).splitlines()},
        *map(page, range(2, 14)),
    ]
    note = ai.messages.Message(role="internal", parts=[ai.messages.TextPart(text="for the application")])
    steps = [message for number, result in enumerate(results) for message in exchange(number, result)]
    steps[1].parts[0] = steps[1].parts[0].model_copy(update={"result_kind": "special"})
    messages = [ai.user_message(TASK, page(77, 900), image), *steps[:4], note, *steps[4:]]
    before = [message.model_dump() for message in messages]
    gc = JevGC(8000)
    view = gc.collect(messages, "t1")
    assert gc.stats().failures == 0
    assert view.tokens <= 8000 < view.original_tokens
    assert view.messages[0].text.startswith(TASK)
    assert view.messages[0].files == [image]
    assert note in view.messages
    assert [message.model_dump() for message in messages] == before
    assert [message.model_dump() for message in JevGC(8000).restore(view.messages, "t1")] == before


def test_agent_tools_are_searched_by_their_descriptions():
    example = runpy.run_path(str(EXAMPLES / "vercel_ai.py"))
    tools = [example[name] for name in ("book_flight", "get_forecast", "translate_text")]
    step = jev_prepare_step(tools, top_k=1)(messages=[ai.user_message("How is the weather?")])
    assert isinstance(step.tools[0], ai.Tool)
    assert step.tools[1] is example["get_forecast"]
