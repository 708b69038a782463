"""Checkpoints, dumps and traces that LangGraph and LangChain themselves write, of a scripted model."""

import json
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypedDict

import ormsgpack
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, messages_to_dict
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages

from jevgc_core.errors import InputError
from jevgc_core.replay.logs import read_transcripts
from tests.providers.base import tool_loop
from tests.providers.clients import LANGCHAIN, LANGCHAIN_OPENAI_CHAT
from tests.replay.helpers import STEPS, SYSTEM, TASK, assert_is_the_run, read, read_log, results_in, write_lines

THREAD = {"configurable": {"thread_id": "alice"}}


def run(client, path, config=THREAD, around=lambda agent, saver: agent, **options):
    """Give the server, and the states that were saved, the newest first."""
    with client.serve(tool_loop(STEPS)) as server, SqliteSaver.from_conn_string(str(path)) as saver:
        graph = around(create_agent(client.model(server), [read], system_prompt=SYSTEM, **options), saver)
        graph.checkpointer = saver
        graph.invoke({"messages": [("user", TASK)]}, config)
        return server, list(graph.get_state_history(config))


@pytest.mark.parametrize("client", LANGCHAIN, ids=str)
def test_a_checkpoint_database(client, tmp_path):
    server, _ = run(client, tmp_path / "graph.db")
    [transcript], skipped = read_log(tmp_path / "graph.db")
    assert_is_the_run(transcript, server)
    assert (transcript.name, skipped) == ("alice", {})
    assert all(call.at for call in transcript.calls)
    assert transcript.model == server.requests[0].body.get("model")


def test_reading_a_database_changes_nothing_and_sees_what_a_writer_has_not_flushed(tmp_path):
    path = tmp_path / "odd ?#% name.db"
    run(LANGCHAIN_OPENAI_CHAT, path)
    before = path.read_bytes()
    read_log(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("UPDATE checkpoints SET thread_id = 'bob'")
        assert [transcript.name for transcript in read_transcripts(path)] == ["bob"]


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_that_a_checkpoint_names_is_run(tmp_path):
    path, marker = tmp_path / "graph.db", tmp_path / "marker"
    run(LANGCHAIN_OPENAI_CHAT, path)
    opens = ormsgpack.Ext(1, ormsgpack.packb(["builtins", "open", [str(marker), "w"]]))
    blobs = {"pickle": pickle.dumps(Touches(marker)), "msgpack": ormsgpack.packb({"channel_values": {"x": opens}})}
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        insert = "INSERT INTO checkpoints VALUES (?, '', '1', NULL, ?, ?, '{}')"
        database.executemany(insert, [(encoding, encoding, blob) for encoding, blob in blobs.items()])
    transcripts, skipped = read_log(path)
    assert not marker.exists()
    assert [transcript.name for transcript in transcripts] == ["alice"]
    assert skipped["checkpoints that are pickled, encrypted or damaged"] == 1


def test_another_database_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE orders (id)")
    with pytest.raises(InputError, match="without LangGraph's checkpoints"):
        read_transcripts(tmp_path / "shop.db")


def test_messages_that_a_graph_removed_count_as_its_own_compaction(tmp_path):
    @before_model
    def keep_the_last_step(state, runtime):
        return {"messages": [RemoveMessage(id=message.id) for message in state["messages"][1:-2]]}

    server, _ = run(LANGCHAIN_OPENAI_CHAT, tmp_path / "graph.db", middleware=[keep_the_last_step])
    [transcript], _ = read_log(tmp_path / "graph.db")
    assert_is_the_run(transcript, server)
    assert results_in(transcript.calls[-1].history()) == [read(n) for n in range(STEPS)]
    assert [call.was_compacted for call in transcript.calls] == [False, False, True, True]


def test_a_subgraph_s_calls_count_once(tmp_path):
    def inside_a_graph(agent, saver):
        return StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent").compile()

    server, _ = run(LANGCHAIN_OPENAI_CHAT, tmp_path / "graph.db", around=inside_a_graph)
    [transcript], _ = read_log(tmp_path / "graph.db")
    assert_is_the_run(transcript, server)


@pytest.mark.parametrize("snapshot_frequency", [3, 100])
def test_a_delta_channel(tmp_path, snapshot_frequency):
    def reduce(messages, writes):
        return add_messages(messages, [message for write in writes for message in write])

    class State(TypedDict):
        messages: Annotated[list, DeltaChannel(reduce, snapshot_frequency=snapshot_frequency)]

    def answer(state):
        return {"messages": [AIMessage(f"answer {len(state['messages'])}")]}

    with SqliteSaver.from_conn_string(str(tmp_path / "graph.db")) as saver:
        graph = StateGraph(State).add_node(answer).add_edge(START, "answer").compile(saver)
        for turn in range(4):
            final = graph.invoke({"messages": [HumanMessage(f"question {turn}")]}, THREAD)
    [transcript], _ = read_log(tmp_path / "graph.db")
    assert [message["content"] for message in transcript.messages] == [one.content for one in final["messages"]]
    assert [call.was_compacted for call in transcript.calls] == [False] * 4


DUMPS = {
    "messages_to_dict": lambda states: messages_to_dict(states[0].values["messages"]),
    "dumpd": lambda states: dumpd(states[0].values["messages"]),
    "dumpd of the state": lambda states: dumpd(states[0].values),
    "model_dump": lambda states: [message.model_dump() for message in states[0].values["messages"]],
    "snapshot as a tuple": lambda states: dumpd(states[0]),
    "snapshot as a dict": lambda states: dumpd(states[0]._asdict()),
    "history of tuples": dumpd,
    "history of dicts": lambda states: dumpd([state._asdict() for state in states]),
}


@pytest.mark.parametrize("client", LANGCHAIN, ids=str)
def test_serialised_messages(client, tmp_path):
    server, states = run(client, tmp_path / "graph.db")
    for name, dump in DUMPS.items():
        path = tmp_path / f"{name}.json"
        path.write_text(json.dumps(dump(states), indent=1, default=str))
        [transcript], _ = read_log(path)
        assert_is_the_run(transcript, server)
    [transcript], _ = read_log(write_lines(tmp_path / "lines.jsonl", DUMPS["dumpd"](states)))
    assert_is_the_run(transcript, server)


@pytest.mark.parametrize("client", LANGCHAIN, ids=str)
def test_langsmith_s_runs(client, tmp_path):
    collector = RunCollectorCallbackHandler(_schema_format="original+chat")  # as LangSmith's tracer records them
    server, _ = run(client, tmp_path / "graph.db", THREAD | {"callbacks": [collector]})

    def exported(one):
        fields = one.model_dump(include={"id", "parent_run_id", "run_type", "start_time", "extra"})
        children = list(map(exported, one.child_runs))
        return fields | {"inputs": one.inputs, "outputs": one.outputs, "child_runs": children}

    [transcript], _ = read_log(write_lines(tmp_path / "runs.jsonl", map(exported, collector.traced_runs)))
    assert_is_the_run(transcript, server)
    assert transcript.messages[0]["content"] == SYSTEM
    assert "Read some rows." in json.dumps(transcript.tools)
