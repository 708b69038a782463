import asyncio
import gc as python_gc
import runpy
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from pydantic import BaseModel
from strands import tool
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.hooks import BeforeToolCallEvent
from strands.middleware import InvokeModelStage
from strands.multiagent import GraphBuilder, Swarm
from strands.session import FileSessionManager, SnapshotSessionManager
from strands.storage import LocalFileStorage
from strands.vended_plugins.context_injector import ContextInjector

from jevgc import JevGC, SettingsError
from jevgc_strands import JevHooks
from tests.fake_jev import FakeJev
from tests.history_faults import BUDGET, TASK, call, page, plan, reads, rewrites
from tests.providers.base import Reply, tool_loop
from tests.providers.clients import STRANDS_OPENAI
from tests.strands.helpers import READ, recall_of, results, rig

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

SESSIONS = {
    "file": lambda folder: FileSessionManager("s1", storage_dir=str(folder)),
    "snapshot": lambda folder: SnapshotSessionManager("s1", storage=LocalFileStorage(str(folder))),
}


def by_system(**scripts):
    """A script for each agent, told apart by its system prompt."""
    replies = {system: iter(script) for system, script in scripts.items()}
    return lambda _, request: next(replies[request.texts("system")[0]], Reply("done"))


def last_of(run, system):
    return [request for request in run.sent if request.texts("system") == [system]][-1]


async def streamed(agent, text):
    return "".join([event["data"] async for event in agent.stream_async(text) if "data" in event])


@pytest.mark.parametrize(
    "ask",
    [
        lambda agent: str(agent(TASK)),
        lambda agent: str(asyncio.run(agent.invoke_async(TASK))),
        lambda agent: asyncio.run(streamed(agent, TASK)),
    ],
    ids=["sync", "async", "stream"],
)
def test_the_model_gets_a_view_and_the_user_only_its_answer(ask):
    with FakeJev() as jev, rig(plan(*reads(12), recall_of(page(0))), settings={"jev": jev.settings}) as run:
        agent = run.agent()
        assert ask(agent).strip() == "done"
    assert jev.requests
    assert page(0) not in run.sent[-2].text
    assert run.sent[-1].texts("tool")[-1] == page(0)
    assert results(agent.messages)[:12] == [page(n) for n in range(12)]


def test_with_no_settings_the_budget_is_half_the_models_window():
    hooks = JevHooks()
    with rig(tool_loop(12)) as run:
        run.agent(model=run.model(context_window_limit=2 * BUDGET), hooks=[hooks])(TASK)
    assert hooks.gc.stats().collections
    assert max(request.tokens for request in run.sent) <= BUDGET


def test_hooks_added_to_a_finished_agent_install_once():
    with rig(tool_loop(12)) as run:
        agent = run.agent(hooks=[])
        agent.hooks.add_hook(JevHooks(run.gc))
        agent(TASK)
        agent("ok")
    assert run.gc.stats().calls == len(run.sent)
    assert all("recall" in request.tools and request.tokens <= BUDGET for request in run.sent)


def test_a_users_recall_tool_is_never_replaced():
    @tool
    def recall(product: str) -> str:
        """Recall a product from the shops."""
        return f"{product} recalled"

    with rig(plan(*reads(12), call("recall", product="kettle"), call("look_back", ref=JevGC.span_id(page(0))))) as run:
        with pytest.raises(SettingsError, match="recall_tool_name"):
            run.agent(tools=[recall])
        run.agent(tools=[READ, recall], hooks=[JevHooks(JevGC(BUDGET, recall_tool_name="look_back"))])(TASK)
    assert run.sent[-1].texts("tool")[-2:] == ["kettle recalled", page(0)]


def test_mistakes_are_named_at_start_up():
    with pytest.raises(SettingsError, match="must be a JevGC"):
        JevHooks(32_000)
    with pytest.raises(SettingsError, match="select_tools"):
        JevHooks(select_tools=["read"])
    with rig(plan()) as run, pytest.raises(SettingsError, match="only one"):
        run.agent(hooks=[JevHooks(), JevHooks()])


def test_a_missing_extra_says_how_to_install_it():
    code = "import sys; sys.modules['strands'] = None; import jevgc_strands"
    assert "[strands] extra" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_the_default_window_removes_nothing():
    with rig(tool_loop(22)) as run:
        agent = run.agent()
        agent(TASK)
    assert agent.messages[0]["content"] == [{"text": TASK}]
    assert results(agent.messages) == [page(n) for n in range(22)]


@pytest.mark.parametrize("assigned", [False, True])
def test_a_window_that_the_user_chose_is_respected(assigned):
    with rig(plan(*reads(21)), STRANDS_OPENAI) as run:
        window = SlidingWindowConversationManager() if assigned else SlidingWindowConversationManager(window_size=6)
        agent = run.agent(conversation_manager=None if assigned else window)
        if assigned:
            agent.conversation_manager = window
        agent(TASK)
        agent("ok")
    assert agent.conversation_manager is window
    assert len(agent.messages) <= window.window_size


def test_a_context_manager_that_the_user_chose_is_respected():
    with rig(tool_loop(12), STRANDS_OPENAI) as run:
        run.agent(context_manager="auto")(TASK)
    assert {"retrieve_context", "recall"} <= set(run.sent[-1].tools)
    assert all(request.tokens <= BUDGET for request in run.sent)


@pytest.mark.parametrize("session", SESSIONS.values(), ids=SESSIONS)
def test_a_session_resumes_with_the_same_bytes_and_opens_without_the_hooks(session, tmp_path):
    with rig(plan(*reads(22), Reply("done"), recall_of(page(0)))) as run:
        run.agent(session_manager=session(tmp_path))(TASK)
        with JevGC(BUDGET) as restarted:
            agent = run.agent(session_manager=session(tmp_path), hooks=[JevHooks(restarted)])
            assert restarted.transitions(JevHooks.thread_of(agent))
            agent("ok")
        plain = run.agent(session_manager=session(tmp_path), hooks=[])
    assert run.sent[23].messages[:3] == run.sent[22].messages[:3]
    assert run.sent[-1].texts("tool")[-1] == page(0)
    assert results(plain.messages)[:22] == [page(n) for n in range(22)]


def test_recall_works_after_an_interrupt_and_a_restart(tmp_path):
    def approve(event: BeforeToolCallEvent):
        if event.tool_use["name"] == "recall":
            event.interrupt("approval")

    def start(gc):
        return run.agent(session_manager=SESSIONS["file"](tmp_path), hooks=[JevHooks(gc), approve])

    with rig(plan(*reads(12), recall_of(page(0)))) as run:
        [interrupt] = start(run.gc)(TASK).interrupts
        with JevGC(BUDGET) as restarted:
            start(restarted)([{"interruptResponse": {"interruptId": interrupt.id, "response": "yes"}}])
    assert run.sent[-1].texts("tool")[-1] == page(0)


def test_going_back_to_a_snapshot_leaves_the_abandoned_branch_out_of_reach():
    script = plan(*reads(6), Reply("done"), *reads(8, 50), Reply("done"), recall_of(page(50)), recall_of(page(0)))
    with rig(script) as run:
        agent = run.agent()
        agent(TASK)
        snapshot = agent.take_snapshot(preset="session")
        agent("Go on.")
        agent.load_snapshot(snapshot)
        agent("Try something else.")
    assert run.sent[-2].texts("tool")[-1].startswith("Not found")
    assert run.sent[-1].texts("tool")[-1] == page(0)
    assert "page 50" not in run.sent[-1].text


def test_one_instance_serves_many_users_at_once_and_holds_no_agent():
    users = {f"user{n}": n * 100 for n in range(3)}
    scripts = {
        user: [*reads(8, at), recall_of(page((at + 100) % 300)), recall_of(page(at))] for user, at in users.items()
    }
    with rig(by_system(**scripts)) as run:
        hooks = JevHooks(run.gc)
        agents = [run.agent(system_prompt=user, hooks=[hooks]) for user in users]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda agent: agent(TASK), agents))
    for user, at in users.items():
        foreign, own = last_of(run, user).texts("tool")[-2:]
        assert (foreign[:9], own) == ("Not found", page(at))
    first = weakref.ref(agents.pop(0))
    python_gc.collect()
    assert first() is None


def test_parallel_nodes_of_a_graph_recall_their_own_history():
    starts = {"left": 0, "right": 100}
    scripts = {
        name: [step for read in range(at, at + 8) for step in (call("read", n=read), recall_of(page(at)))]
        for name, at in starts.items()
    }
    with rig(by_system(**scripts), budget=2 * BUDGET) as run:
        builder, hooks = GraphBuilder(), JevHooks(run.gc)
        agents = {name: run.agent(system_prompt=name, hooks=[hooks]) for name in starts}
        for name, agent in agents.items():
            builder.add_node(agent, name)
        builder.set_max_node_executions(2).build()(TASK, invocation_state={})
    for name, at in starts.items():
        assert results(agents[name].messages)[1::2] == [page(at)] * 8


def test_an_agent_used_as_a_tool_starts_afresh_on_each_call():
    script = by_system(
        boss=[call("clerk", input=TASK), call("clerk", input=TASK)],
        clerk=[*reads(10), Reply("done"), *reads(10, 50), recall_of(page(0)), recall_of(page(50))],
    )
    with rig(script) as run:
        hooks = JevHooks(run.gc)
        clerk = run.agent(name="clerk", description="Reads logs.", system_prompt="clerk", hooks=[hooks])
        run.agent(tools=[clerk.as_tool()], system_prompt="boss", hooks=[hooks])(TASK)
    earlier, own = last_of(run, "clerk").texts("tool")[-2:]
    assert (earlier[:9], own) == ("Not found", page(50))
    assert all(request.tokens <= BUDGET for request in run.sent)


def test_an_agent_given_anothers_tools_recalls_its_own_history():
    with rig(plan(*reads(10), recall_of(page(0)))) as run:
        parent = run.agent()
        run.agent(tools=list(parent.tool_registry.registry.values()))(TASK)
    assert run.sent[-1].texts("tool")[-1] == page(0)


def test_swarm_members_hand_off_within_the_budget():
    script = by_system(
        first=[*reads(10), call("handoff_to_agent", agent_name="second", message="Over to you.")],
        second=[*reads(10, 50), recall_of(page(50))],
    )
    with rig(script) as run:
        hooks = JevHooks(run.gc, select_tools=1)
        result = Swarm([run.agent(name=name, system_prompt=name, hooks=[hooks]) for name in ("first", "second")])(TASK)
    assert [node.node_id for node in result.node_history] == ["first", "second"]
    assert last_of(run, "second").texts("tool")[-1] == page(50)
    assert all("handoff_to_agent" in request.tools and request.tokens <= BUDGET for request in run.sent)


def test_structured_output_after_collections():
    class Verdict(BaseModel):
        gate: int

    with rig(plan(*reads(12), Reply("It is gate 7."), call("Verdict", gate=7)), STRANDS_OPENAI) as run:
        assert run.agent()(TASK, structured_output_model=Verdict).structured_output == Verdict(gate=7)
    assert all(request.tokens <= BUDGET for request in run.sent)


def test_text_injected_for_one_call_is_sent_counted_and_not_taken_for_history():
    injector = ContextInjector(lambda context: f"Clock: {len(context.messages)} {page(99, 20)}", trigger="everyTurn")
    with rig(tool_loop(20), STRANDS_OPENAI, budget=8000) as run:
        run.agent(plugins=[injector])(TASK)
    assert all(f"Clock: {2 * n + 1} " in request.text for n, request in enumerate(run.sent))
    assert all(request.text.count("Clock") == 1 and request.tokens <= 8000 for request in run.sent)
    for request in run.sent:
        request.messages.pop()
    assert 1 <= rewrites(run.sent[1:]) <= run.gc.stats().collections < len(run.sent) / 2


def test_recall_does_not_undo_another_middlewares_redaction():
    def redact(context):
        for message in context.messages[2:3]:
            message["content"][0]["toolResult"]["content"] = [{"text": page(0).replace("C0x7 ", "*** ")}]
        return context

    with rig(plan(*reads(12), call("recall", query="page 0 line 7 crate"), recall_of(page(0)))) as run:
        agent = run.agent()
        agent.add_middleware(InvokeModelStage.Input, redact)
        agent(TASK)
    assert run.sent[-1].texts("tool")[-1].startswith("Not found")
    assert all("C0x7 " not in request.text for request in run.sent)


@pytest.mark.parametrize("redacted", [0, 11])
def test_nor_does_a_recall_that_resumes_from_an_interrupt(redacted):
    secret = f"C{redacted}x7 "

    def redact(context):
        for message in context.messages[2 + 2 * redacted : 3 + 2 * redacted]:
            message["content"][0]["toolResult"]["content"] = [{"text": page(redacted).replace(secret, "*** ")}]
        return context

    def approve(event: BeforeToolCallEvent):
        if event.tool_use["name"] == "recall":
            event.interrupt("approval")

    assert secret in page(redacted)
    with rig(plan(*reads(12), call("recall", query=f"page {redacted} line 7 crate"))) as run:
        agent = run.agent(hooks=[JevHooks(run.gc), approve])
        agent.add_middleware(InvokeModelStage.Input, redact)
        [interrupt] = agent(TASK).interrupts
        agent([{"interruptResponse": {"interruptId": interrupt.id, "response": "yes"}}])
    assert len(run.sent) == 14
    assert all(secret not in request.text for request in run.sent)


def test_a_failure_of_ours_does_not_end_the_run():
    def broken(text):
        raise RuntimeError("no tokenizer")

    with rig(tool_loop(2)) as run, JevGC(token_counter=broken) as gc:
        run.agent(hooks=[JevHooks(gc)])(TASK)
    assert run.sent[-1].texts("tool") == [page(0), page(1)]
    assert gc.stats().failures == 3


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "strands_agent.py"))
    assert capsys.readouterr().out.startswith("Answer: crate C0-41 cleared gate 41\n")


def test_a_model_that_holds_the_history_itself_is_sent_everything():
    with rig(tool_loop(10), STRANDS_OPENAI) as run:
        model = run.model()
        model.__class__ = type("Stateful", (type(model),), {"stateful": True})
        run.agent(model=model)(TASK)
    assert run.sent[-1].texts("tool") == [page(n) for n in range(10)]
