import pytest
from strands import Agent, tool
from strands.middleware import InvokeModelStage

from jevgc_strands import JevHooks
from tests.history_faults import SCENARIOS, TASK, Driver, call, page, plan, reads
from tests.providers.base import tool_loop
from tests.providers.clients import STRANDS_OPENAI, strands_anthropic
from tests.strands.helpers import READ, results, rig


class Hooks(JevHooks):
    """The scenarios name their threads, where an application would have a session manager."""

    thread_of = staticmethod(lambda agent: agent.agent_id)


def without_recall(context):
    return context.replace(tool_specs=[spec for spec in context.tool_specs if spec["name"] != "recall"])


class StrandsDriver(Driver):
    def turn(self, history, text, thread):
        agent = Agent(
            model=strands_anthropic(self.server),
            messages=list(history),
            tools=list(map(tool, self.tools)),
            system_prompt=self.system,
            agent_id=thread,
            hooks=[Hooks(self.gc)],
            callback_handler=None,
        )
        if not self.recall:
            agent.add_middleware(InvokeModelStage.Input, without_recall)
        agent(text)
        return agent.messages

    def results(self, history):
        return results(history)


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_fault(scenario):
    scenario(StrandsDriver)


def test_an_orphan_in_the_input_makes_no_further_orphans():
    orphan = {"toolResult": {"toolUseId": "gone", "status": "success", "content": [{"text": "left over"}]}}
    history = [
        {"role": "user", "content": [{"text": "Hello"}, orphan]},
        {"role": "assistant", "content": [{"text": "Hi"}]},
    ]
    views = []

    async def drop_orphan(context, send):
        views.append(context.messages)
        first = {"role": "user", "content": [{"text": "Hello"}]}
        async for event in send(context.replace(messages=[first, *context.messages[1:]])):
            yield event

    with rig(tool_loop(12), thinking=False) as run:
        agent = run.agent(messages=history)
        agent.add_middleware(InvokeModelStage, drop_orphan)
        agent(TASK)
    assert run.gc.stats().collections
    assert all(view[0]["content"] == [{"text": "Hello"}, orphan] for view in views)


def test_only_the_content_of_a_result_changes():
    @tool
    def build() -> dict:
        """Build it."""
        return {"status": "error", "content": [{"text": page(1, 900)}]}

    with rig(plan(call("build"))) as run:
        agent = run.agent(tools=[build])
        agent(TASK)
    [sent] = run.sent[1].body["messages"][2]["content"]
    assert sent["is_error"] is True
    assert sent["tool_use_id"] == agent.messages[2]["content"][0]["toolResult"]["toolUseId"]
    assert page(1, 900) not in run.sent[1].text


def test_a_tool_that_calls_another_gets_the_original():
    @tool(context=True)
    def count(tool_context) -> str:
        """Count the lines of the first page."""
        text = tool_context.agent.tool.read(n=0, record_direct_tool_call=False)["content"][0]["text"]
        return f"whole: {text == page(0)}"

    with rig(plan(*reads(12), call("count")), STRANDS_OPENAI) as run:
        run.agent(tools=[READ, count])(TASK)
    assert page(0) not in run.sent[-1].text
    assert run.sent[-1].texts("tool")[-1] == "whole: True"
