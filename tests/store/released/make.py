"""Writes `fixture.tar.xz`: the stores, views, checkpoints and sessions that version 0.1.0 leaves behind.

Only that version can make them. Copy this folder to the same place in a checkout of it, and run
`python -m tests.store.released.make` there.
"""

import asyncio
import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from langchain_core.messages import BaseMessage, convert_to_messages, messages_to_dict
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlalchemy.dialects import postgresql
from sqlalchemy.schema import CreateTable
from strands.session import FileSessionManager

from jevgc import JevGC, SpanRecord
from jevgc_aisdk import jev_prepare_step
from jevgc_core.archive import schema
from jevgc_langgraph import JevContextNode
from jevgc_strands import JevHooks
from tests.core.chats import FORMATS, TOOL_WORD, Chat, Use, log, prose, rows
from tests.history_faults import call, plan
from tests.langgraph import helpers as graphs
from tests.store.helpers import outsider
from tests.store.released.shapes import SHAPES, opening
from tests.strands.helpers import rig

FIXTURE = Path(__file__).with_name("fixture.tar.xz")
BUDGET, AGENT_BUDGET, CAP = 2000, 4000, 5000
PAGES = 12
TOOLS = [{"name": name, "description": f"{name} a crate", "input_schema": {}} for name in ("lookup", "weigh", "ship")]


def as_data(messages):
    return messages_to_dict(messages) if isinstance(messages[0], BaseMessage) else list(messages)


def noted(gc, thread, calls):
    """Give what the release says of a thread. `calls` has the history and the view of some model calls."""
    transitions = gc.transitions(thread)
    stored = gc.collector.store.originals(gc._name(thread), {move.span_id for move in transitions})
    return {
        "calls": [{"history": as_data(history), "view": as_data(view)} for history, view in calls],
        "originals": {ref: original.text for ref, original in stored.items()},
        "released": [ref for ref, original in stored.items() if original.keywords is not None],
        "transitions": [[move.span_id, move.to_tier, move.reason] for move in transitions],
        "hidden": [entry.span_id for entry in gc.cold_index(thread)],
        "recalls": sorted(finding.span_id for finding in gc.analyze_regret(thread=thread)),
    }


def histories(format, task="Find out why the order is late."):
    """Give the history at each call of a chat with tables, logs, an outsize result, thinking and a second task."""
    chat = Chat(format, task)
    for at in range(16):
        if at == 9:
            chat.turn(prose(at, 30), "Now find the crate that was weighed twice.")
        result = rows(at, 8) if at % 3 == 0 else log(at, 90 if at == 4 else 12)
        yield list(chat.step(Use(result, failed=at == 2), text=prose(at, 25), signature=f"s{at}").messages)


def recalled_logs(gc, thread):
    """Recall all that is hidden, and give the refs of the short logs."""
    hidden = {entry.span_id: gc.recall(ref=entry.span_id, thread=thread) for entry in gc.cold_index(thread)}
    return [ref for ref, text in hidden.items() if text.startswith(TOOL_WORD) and text.count("\n") < 15]


def converse(gc, thread, each_history, collect=None, *, hand_back=False):
    """Collect each history, and on the way pin, rehydrate and recall something hidden."""
    collect = collect or (lambda messages: gc.collect(messages, thread, tools=[gc.recall_tool]).messages)
    calls = []
    for at, history in enumerate(each_history):
        given = [*calls[-1][1], *history[len(calls[-1][0]) :]] if calls and hand_back else history
        calls.append((history, collect(given)))
        if at == 10:
            pinned, rehydrated_earlier, *_ = recalled_logs(gc, thread)
            gc.pin(pinned, thread)
            gc.rehydrate(rehydrated_earlier, thread)
    assert gc.restore(calls[-1][1], thread) == calls[-1][0]
    rehydrated_last = next(ref for ref in recalled_logs(gc, thread) if ref != rehydrated_earlier)
    gc.rehydrate(rehydrated_last, thread)
    refs = {"pinned": pinned, "rehydrated_earlier": rehydrated_earlier, "rehydrated_last": rehydrated_last}
    return noted(gc, thread, [calls[len(calls) // 2], calls[-1]]) | refs


def shaped(shape):
    history = [opening(shape)]
    for at in range(14):
        history = [*history, *shape(f"c{at}", log(at, 150 if at == 13 else 14))]
        yield history


def chats(gc):
    found = {format: converse(gc, format, histories(format)) for format in FORMATS}
    found["langchain"] = converse(gc, "langchain", map(convert_to_messages, histories("openai")))
    found["handed-back"] = converse(gc, "handed-back", histories("anthropic"), hand_back=True)
    found["unnamed"] = converse(gc, None, histories("openai", "Which crates were held up?"))
    prepare = jev_prepare_step(TOOLS, top_k=1, gc=gc)
    found["prepared"] = converse(
        gc, "prepared", histories("aisdk"), lambda given: prepare(messages=given, thread="prepared").messages
    )
    return found | {shape.__name__: converse(gc, shape.__name__, shaped(shape)) for shape in SHAPES}


def spans(gc):
    for at in range(24):
        error = "The depot is closed." if at == 5 else None
        record = SpanRecord("lookup", log(at, 8), {"n": at}, error, thread="spans", span_id=f"span-{at}")
        asyncio.run(gc.observe(record))
        if at % 4 == 3:
            context = gc.build_context(f"Audit lot {at // 12}", thread="spans")
    gc.pin("span-1", "spans")
    return noted(gc, "spans", []) | {"context": context}


def graph(gc, folder, thread, build):
    with SqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        compiled = build(gc, graphs.reader(), checkpointer=saver)
        asked = {"messages": [("user", f"read 0 {PAGES}")]}
        state = compiled.invoke(asked, graphs.config(thread), durability="exit")
    view = state.get("llm_input_messages", state["messages"])
    return noted(gc, thread, [(JevContextNode.restore(state["messages"]), view)])


def session(gc, folder):
    script = plan(*(call("read", n=n) for n in range(PAGES)))
    with rig(script) as run:
        manager = FileSessionManager("s1", storage_dir=str(folder / "sessions"))
        agent = run.agent(hooks=[JevHooks(gc)], session_manager=manager)
        agent("Read the pages.")
    return noted(gc, JevHooks.thread_of(agent), [(agent.messages, agent.messages)])


def make(folder, url, capped_url):
    with JevGC(BUDGET, url) as gc, JevGC(AGENT_BUDGET, url) as for_agents:
        threads = chats(gc)
        threads["spans"] = spans(gc)
        threads["node"] = graph(for_agents, folder, "node", graphs.node_graph)
        threads["output-key"] = graph(for_agents, folder, "output-key", graphs.view_graph)
        threads["s1/default"] = session(for_agents, folder)
        assert gc.stats().failures == for_agents.stats().failures == 0
    with JevGC(BUDGET, capped_url, archive={"max_content_bytes": CAP}) as gc:
        calls = [(history, gc.collect(history, "capped").messages) for history in histories("openai")]
        threads["capped"] = noted(gc, "capped", calls[-1:])
    (folder / "threads.json").write_text(json.dumps(threads))
    tables = [CreateTable(table).compile(dialect=postgresql.dialect()) for table in schema.metadata.sorted_tables]
    (folder / "postgresql.sql").write_text(";".join(map(str, tables)))


if __name__ == "__main__":
    assert len(schema.MIGRATIONS) == 1, "this is not version 0.1.0"
    with TemporaryDirectory() as name:
        make(Path(name), f"sqlite:///{name}/store.db", f"sqlite:///{name}/capped.db")
        for path in Path(name).glob("*.db"):
            with outsider(f"sqlite:///{path}") as sql:
                sql("VACUUM")
        shutil.make_archive(str(FIXTURE).removesuffix(".tar.xz"), "xztar", name)
