"""What real graphs do to a history, through the node in both modes and the middleware."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt

from jevgc import JevGC, SettingsError
from jevgc_core.tokens import estimate_tokens
from jevgc_langgraph import JevContextNode
from tests.history_faults import BUDGET, page, read
from tests.langgraph.helpers import (
    CONFIG,
    Scripted,
    ask,
    calling,
    config,
    pages,
    reader,
    results,
    text_of,
    transcript,
)


def recall(n):
    return f"recall ref={JevGC.span_id(page(n))}"


def within_budget(model):
    return all(estimate_tokens(text_of(prompt)) <= BUDGET for prompt in model.prompts)


def contents(messages):
    return [(message.type, message.content) for message in messages]


def test_async_sends_what_sync_sends(gc, build):
    first, second = reader(), reader()
    ask(build(gc, first), "read 0 14")
    graph = build(gc, second)

    async def talk():
        state = await graph.ainvoke({"messages": [("user", "read 0 14")]}, config("t2"))
        return await graph.ainvoke({"messages": [*state["messages"], ("user", recall(0))]}, config("t2"))

    assert transcript(asyncio.run(talk())["messages"]) == [*pages(14), page(0)]
    assert list(map(contents, second.prompts[:15])) == list(map(contents, first.prompts))
    assert within_budget(second)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_message_stream_holds_only_the_agents_own_messages(gc, build, asynchronous):
    graph = build(gc, reader(), checkpointer=InMemorySaver())

    def stream(text):
        arguments = {"input": {"messages": [("user", text)]}, "config": CONFIG, "stream_mode": "messages"}

        async def gather():
            return [message async for message, _ in graph.astream(**arguments)]

        return asyncio.run(gather()) if asynchronous else [message for message, _ in graph.stream(**arguments)]

    streamed = stream("read 0 14")
    assert gc.stats().collections >= 2
    assert [message.type for message in streamed] == ["ai", "tool"] * 14 + ["ai"]
    assert results(streamed) == pages(14)
    gc.pin(gc.span_id(page(0)), thread="t1")  # its step comes back
    assert contents(stream("ok")) == [("ai", "done")]


@pytest.mark.parametrize("store_survives", [True, False])
def test_restart_and_resume_from_sqlite(build, tmp_path, store_survives):
    def process(store, text):
        model = reader()
        with (
            JevGC(BUDGET, f"sqlite:///{tmp_path / store}") as gc,
            SqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver,
        ):
            messages = ask(build(gc, model, checkpointer=saver), text)
        assert gc.stats().failures == 0
        assert within_budget(model)
        return model.prompts, messages, gc.stats()

    before, _, _ = process("a.db", "read 0 20")
    after, messages, stats = process("a.db" if store_survives else "b.db", "ok")
    if store_survives and not stats.collections:
        assert contents(after[0][:-2]) == contents(before[-1])
    _, messages, _ = process("a.db" if store_survives else "c.db", recall(1))
    assert transcript(messages) == [*pages(20), page(1)]


def test_an_interrupt_in_mid_turn_resumes(gc, build, tmp_path):
    def read(n: int) -> str:
        """Read a page, the tenth only with approval."""
        return page(n) if n != 10 or interrupt("May I?") else ""

    model = reader()
    with SqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
        assert transcript(ask(build(gc, model, [read], checkpointer=saver), "read 0 16")) == pages(10)
        with JevGC(BUDGET) as restarted:
            state = build(restarted, model, [read], checkpointer=saver).invoke(Command(resume=True), CONFIG)
    assert transcript(state["messages"]) == pages(16)
    assert restarted.stats().failures == 0
    assert len(model.prompts) == 17
    assert within_budget(model)


def test_a_fork_sees_its_own_past_and_nothing_of_the_abandoned_branch(gc, build):
    model = reader()
    graph = build(gc, model, checkpointer=InMemorySaver())
    ask(graph, "read 0 10")
    fork = {**graph.get_state(CONFIG).config, "recursion_limit": 1000}
    ask(graph, "read 100 112")
    model.prompts.clear()
    assert transcript(ask(graph, "read 200 210", fork)) == pages(10) + pages(200, 210)
    assert results(ask(graph, recall(101)))[-1].startswith("Not found")
    assert results(ask(graph, recall(1)))[-1] == page(1)
    assert not any("C101x" in text_of(prompt) for prompt in model.prompts)


def test_a_message_edited_under_its_old_id_is_the_new_original(gc, build):
    model = reader()
    graph = build(gc, model, checkpointer=InMemorySaver())
    state = ask(graph, "read 0 14")
    edited = next(m for m in state if m.type == "tool").model_copy(update={"content": "corrected by a person"})
    graph.update_state(CONFIG, {"messages": [edited]})
    expected = pages(14)
    expected[int(edited.tool_call_id.removeprefix("read"))] = edited.content
    assert transcript(ask(graph, "ok")) == expected


def parent_of(child, **options):
    return StateGraph(MessagesState).add_node("child", child).add_edge(START, "child").compile(**options)


def test_a_subgraph_and_its_parent_hold_each_step_once(gc, build):
    model = reader()
    parent = parent_of(build(gc, model), checkpointer=InMemorySaver())
    for start in (0, 8, 16):
        state = ask(parent, f"read {start} {start + 8}")
        assert transcript(state) == pages(start + 8)
        assert len(JevContextNode.restore(state)) == (start // 8 + 1) * 18
        assert len({m.tool_call_id for m in state if m.type == "tool"}) == len(results(state))
    gc.pin(gc.span_id(page(0)), thread="t1")  # the parent appends this step at its end
    assert transcript(ask(parent, "ok")) == pages(24)
    assert transcript(ask(parent, "read 24 30")) == pages(30)
    assert page(0) in results(model.prompts[-1])
    assert within_budget(model)


@pytest.mark.parametrize("steps", [1, 2, 3, 12])
def test_parallel_branches_share_a_thread_and_lose_nothing(gc, build, steps):
    model = reader()
    child = build(gc, model)
    shared = ask(child, "read 0 9")

    def fan_out(state):
        tasks = [HumanMessage(f"read {start} {start + steps}", id=f"task{start}") for start in (100, 200)]
        return [Send("child", {"messages": [*state["messages"], task]}) for task in tasks]

    parent = StateGraph(MessagesState).add_node("child", child).add_conditional_edges(START, fan_out).compile()
    state = parent.invoke({"messages": shared}, CONFIG)["messages"]
    assert transcript(state) == pages(9) + pages(100, 100 + steps) + pages(200, 200 + steps)
    assert not any("read 100" in text_of(prompt) and "C200x" in text_of(prompt) for prompt in model.prompts)
    assert within_budget(model)


def test_an_agent_used_as_a_tool_is_kept_apart_from_its_caller(gc, build):
    inner_model, outer_model = reader(), reader()
    inner = build(gc, inner_model)

    def delegate(task: str) -> str:
        """Hand a task to another agent."""
        return results(inner.invoke({"messages": [("user", task)]})["messages"])[-1]

    outer = build(gc, outer_model, [read, delegate], checkpointer=InMemorySaver())
    ask(outer, "read 0 10")
    assert results(ask(outer, "delegate task=read 100 110"))[-1] == page(109)
    assert results(ask(outer, f"delegate task={recall(1)}"))[-1].startswith("Not found")
    assert results(ask(outer, recall(100)))[-1].startswith("Not found")
    assert results(ask(outer, recall(1)))[-1] == page(1)
    assert within_budget(inner_model)


@pytest.mark.parametrize("named", [True, False])
def test_one_instance_serves_many_users_at_once(gc, build, named):
    graph = build(gc, reader())

    def user(number):
        where, start = config(number if named else None), number * 100
        history = ask(graph, f"read {start} {start + 9}", where, ask(graph, "hello", where))
        assert transcript(history) == pages(start, start + 9)
        return [results(ask(graph, recall(n), where, history))[-1] for n in (start, (start + 100) % 400)]

    with ThreadPoolExecutor(4) as pool:
        for number, (own, foreign) in enumerate(pool.map(user, range(4))):
            assert own == page(number * 100)
            assert foreign.startswith("Not found")


def test_only_content_changes_and_the_callers_objects_do_not(gc, build):
    result = ToolMessage(page(0, 900), tool_call_id="c", id="r", status="error", artifact={"rows": 9}, name="read")
    history = [SystemMessage("Be brief.", id="s"), HumanMessage("go", id="u"), calling("read", n=0), result]
    before, model = result.model_copy(deep=True), reader()
    state = build(gc, model).invoke({"messages": history}, CONFIG)["messages"]
    system, _, _, sent = model.prompts[0]
    assert system == history[0]
    assert len(sent.content) < len(result.content) / 2
    assert sent.model_copy(update={"content": result.content, "response_metadata": {}}) == result == before
    assert gc.restore(state, "t1")[:4] == history


def test_an_orphan_in_the_input_makes_no_more(gc, build):
    model = reader()
    ask(build(gc, model), "read 0 14", history=[HumanMessage("hi"), ToolMessage("stray", tool_call_id="gone")])
    for prompt in model.prompts:
        calls = {call["id"] for m in prompt if m.type == "ai" for call in m.tool_calls}
        assert {m.tool_call_id for m in prompt if m.type == "tool"} - {"gone"} == calls


def test_a_users_tool_named_recall_is_never_replaced(gc, build):
    @tool("recall")
    def theirs(product: str) -> str:
        """Recall a product."""
        return f"{product} is recalled"

    with pytest.raises(SettingsError, match="recall_tool_name"):
        ask(build(gc, reader(), [theirs]), "hi")
    model = reader()
    with JevGC(BUDGET, recall_tool_name="look_back") as renamed:
        graph = build(renamed, model, [read, theirs], checkpointer=InMemorySaver())
        ask(graph, "read 0 10")
        assert "look_back" in text_of(model.prompts[-1])
        assert results(ask(graph, "recall product=toaster"))[-1] == "toaster is recalled"
        assert results(ask(graph, f"look_back ref={gc.span_id(page(0))}"))[-1] == page(0)


@pytest.mark.parametrize("args", [{}, {"ref": 7, "offset": "x"}, {"query": ["a"]}, {"runtime": {"state": {}}, "x": 1}])
def test_any_arguments_to_recall_get_an_answer(gc, build, args):
    model = Scripted(script=lambda messages: calling("recall", **args) if len(messages) == 1 else AIMessage("done"))
    [answer] = results(ask(build(gc, model), "hi"))
    assert answer.startswith(("Give a ref", "Not found"))


def test_the_default_budget_is_half_of_a_small_window(build):
    model = reader()
    model.profile = {"max_input_tokens": 2 * BUDGET}
    ask(build(None, model), "read 0 14")
    assert within_budget(model)


def test_a_bug_of_ours_does_not_end_the_run(build):
    model = reader()
    with JevGC(BUDGET, token_counter=lambda text: 1 // 0 if "page 9" in text else len(text) // 3) as gc:
        assert transcript(ask(build(gc, model), "read 0 12")) == pages(12)
    assert gc.stats().failures
    assert results(model.prompts[-1])[-1] == page(11)


def test_a_wrong_setting_is_named(build):
    with pytest.raises(SettingsError, match="must be a JevGC"):
        build(32_000, reader())
    with pytest.raises(SettingsError, match="select_tools"):
        build(None, reader(), select_tools="yes")
