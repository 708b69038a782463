"""What version 0.1.0 left behind opens, restores and goes on. `released/make.py` says what that is."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from functools import partial

import pytest
from click.testing import CliRunner
from langchain_core.messages import convert_to_messages, messages_from_dict
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlalchemy import column, create_engine, table
from strands.session import FileSessionManager

from jevgc import JevGC, SpanRecord, StoreError
from jevgc.cli import main
from jevgc_aisdk import jev_prepare_step
from jevgc_core.tokens import estimate_tokens
from jevgc_langgraph import JevContextNode
from jevgc_strands import JevHooks
from tests.core.chats import FORMATS, REF, Chat, log, read_all
from tests.history_faults import plan
from tests.langgraph import helpers as graphs
from tests.providers.base import Call, Reply
from tests.store.helpers import outsider, processes
from tests.store.released.make import AGENT_BUDGET, BUDGET, CAP, FIXTURE, PAGES, TOOLS
from tests.store.released.shapes import SHAPES
from tests.strands.helpers import results, rig

STEPS_OF = {shape.__name__: shape for shape in SHAPES}
CHATS = [*FORMATS, "langchain", "handed-back", "prepared", *STEPS_OF]
NAMED = [*CHATS, "spans", "node", "output-key", "s1/default"]
FORMAT_OF = {"langchain": "openai", "handed-back": "anthropic", "prepared": "aisdk", "unnamed": "openai"}


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(FIXTURE, tmp_path / "released", filter="data")
    return tmp_path / "released"


@pytest.fixture
def threads(folder):
    """What the release said of each thread."""
    return json.loads((folder / "threads.json").read_text())


@pytest.fixture(params=["sqlite", "postgres"])
def url_of(request, folder):
    """Gives the URL of a store of the fixture. PostgreSQL gets the same rows, in the release's tables."""

    def copied(name):
        url = request.getfixturevalue("postgres_url")
        engine = create_engine(url)
        with engine.begin() as target, closing(sqlite3.connect(folder / name)) as source:
            target.exec_driver_sql((folder / "postgresql.sql").read_text())
            source.row_factory = sqlite3.Row
            for table_name in ("jevgc_format", "jevgc_records", "jevgc_originals"):
                rows = list(map(dict, source.execute(f"SELECT * FROM {table_name}")))
                target.execute(table(table_name, *map(column, rows[0])).insert(), rows)
        engine.dispose()
        return url

    return copied if request.param == "postgres" else lambda name: f"sqlite:///{folder / name}"


@pytest.fixture
def url(url_of):
    return url_of("store.db")


@pytest.fixture
def gc(url):
    with JevGC(BUDGET, url) as gc:
        yield gc
        assert gc.stats().failures == 0


def as_messages(data):
    return messages_from_dict(data) if "data" in data[0] else data


def calls_of(thread):
    return [(as_messages(each["history"]), as_messages(each["view"])) for each in thread["calls"]]


def next_step(name, number):
    said = log(100 + number, 14)
    if name in STEPS_OF:
        return STEPS_OF[name](f"n{number}", said)
    chat = Chat(FORMAT_OF.get(name, name), system=None)
    chat.calls = 100 + number
    step = chat.step(said).messages[1:]
    return convert_to_messages(step) if name == "langchain" else step


def holds(messages, text):
    return all(line in repr(messages) for line in text.splitlines())


def assert_goes_on(collect, restore, name, thread):
    """From the release's last view, with each view handed back."""
    history, sent = calls_of(thread)[-1]
    for number in range(6):
        step = next_step(name, number)
        history, view = [*history, *step], collect([*sent, *step])
        sent = view.messages
        assert view.tokens <= BUDGET
        assert restore(sent) == history
        assert holds(sent, thread["originals"][thread["pinned"]])


def assert_refs_lead_on(gc, noted, sent, **where):
    """Every ref of a released prompt is found, and so are those in the lists of folded steps that it leads to."""
    refs, seen = REF.findall(repr([getattr(message, "content", message) for message in sent])), set()
    assert refs
    while refs:
        if (ref := refs.pop()) not in seen:
            seen.add(ref)
            text = read_all(gc, ref, **where)
            if ref in noted["originals"]:
                assert text == noted["originals"][ref]
            else:
                assert "Step " in text
                refs += REF.findall(text)


def test_originals_transitions_and_recalls_are_there(gc, threads):
    for name in NAMED:
        thread = threads[name]
        assert [[move.span_id, move.to_tier, move.reason] for move in gc.transitions(name)] == thread["transitions"]
        assert [entry.span_id for entry in gc.cold_index(name)] == thread["hidden"]
        assert sorted(finding.span_id for finding in gc.analyze_regret(thread=name)) == thread["recalls"]
        assert {ref: gc.rehydrate(ref, name) for ref in thread["originals"]} == thread["originals"]


@pytest.mark.parametrize("name", CHATS)
def test_a_view_restores_and_goes_on(gc, threads, name):
    for history, view in calls_of(threads[name]):
        assert view != history
        assert gc.restore(view, name) == history
        assert_refs_lead_on(gc, threads[name], view, thread=name, messages=view)
    assert_goes_on(partial(gc.collect, thread=name), partial(gc.restore, thread=name), name, threads[name])
    assert_refs_lead_on(gc, threads[name], view, thread=name, messages=history)
    assert_refs_lead_on(gc, threads[name], view, thread=name)
    assert gc.restore(view, name) == history


def test_an_original_history_is_collected_afresh_once(gc, threads):
    for name in CHATS:
        history, _ = calls_of(threads[name])[-1]
        first, second = gc.collect(history, name), gc.collect(history, name)
        assert first.tokens <= BUDGET
        assert (first.collected, second.collected) == (True, False)
        assert first.messages == second.messages


def test_only_a_rehydration_that_was_still_waiting_is_shown(gc, threads):
    thread = threads["openai"]
    sent = gc.collect(calls_of(thread)[-1][1], "openai").messages
    assert holds(sent, thread["originals"][thread["rehydrated_last"]])
    assert not holds(sent, thread["originals"][thread["rehydrated_earlier"]])


def test_another_history_of_the_thread_reaches_none_of_its_refs(gc, threads):
    history, view = calls_of(threads["openai"])[-1]
    for ref in REF.findall(repr(view)):
        assert gc.recall(ref=ref, thread="openai", messages=history[:2]).startswith("Not found")


def test_a_conversation_without_a_name_goes_on(gc, threads):
    history, view = calls_of(threads["unnamed"])[-1]
    assert gc.restore(view) == history
    assert_refs_lead_on(gc, threads["unnamed"], view, messages=view)
    assert_goes_on(gc.collect, gc.restore, "unnamed", threads["unnamed"])
    moves = [[move.span_id, move.to_tier, move.reason] for move in gc.transitions()]
    assert moves[: len(threads["unnamed"]["transitions"])] == threads["unnamed"]["transitions"]
    originals = threads["unnamed"]["originals"]
    assert {ref: gc.rehydrate(ref) for ref in originals} == originals
    gc.forget(None)
    assert gc.restore(view) == view


def test_prepare_step_goes_on(gc, threads):
    prepare, thread = jev_prepare_step(TOOLS, top_k=1, gc=gc), threads["prepared"]
    step = prepare(messages=calls_of(thread)[-1][1], thread="prepared")
    assert step.answer("recall", {"ref": thread["pinned"]}) == thread["originals"][thread["pinned"]]

    def collect(messages):
        return prepare(messages=messages, thread="prepared").view

    assert_goes_on(collect, partial(gc.restore, thread="prepared"), "prepared", thread)


@pytest.mark.parametrize(("name", "build"), [("node", graphs.node_graph), ("output-key", graphs.view_graph)])
def test_a_checkpoint_restores_and_goes_on(url, folder, threads, name, build):
    (history, view), config = calls_of(threads[name])[0], graphs.config(name)
    with JevGC(AGENT_BUDGET, url) as gc, SqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        graph = build(gc, model := graphs.reader(), checkpointer=saver)
        state = graph.get_state(config).values["messages"]
        assert JevContextNode.restore(state) == history
        assert_refs_lead_on(gc, threads[name], view, thread=name, messages=state)
        ref = threads[name]["hidden"][0]
        assert graphs.results(graphs.ask(graph, f"recall ref={ref}", config))[-1] == threads[name]["originals"][ref]
        state = graphs.ask(graph, f"read {PAGES} {PAGES + 6}", config)
        assert JevContextNode.restore(state)[: len(history)] == history
        assert graphs.transcript(state)[-6:] == graphs.pages(PAGES, PAGES + 6)
        assert len(model.prompts[-1]) < len(history)
        assert (gc.stats().failures, gc.stats().over_budget) == (0, 0)


def test_a_state_that_lost_its_metadata_is_restored_from_the_store(url, threads):
    history, view = calls_of(threads["node"])[0]
    echoed = [message.model_copy(update={"response_metadata": {}}) for message in view]
    with JevGC(AGENT_BUDGET, url) as gc:
        state = graphs.ask(graphs.node_graph(gc, graphs.reader()), "Thanks.", graphs.config("node"), echoed)
    assert graphs.transcript(state) == graphs.results(history)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Session storage directory")
def test_a_strands_session_goes_on(url, folder, threads):
    thread = threads["s1/default"]
    ref = thread["hidden"][0]
    recall = Reply(calls=[Call("recall", {"ref": ref}, "n1")])
    with rig(plan(recall), budget=AGENT_BUDGET, settings={"store": url}) as run:
        agent = run.agent(session_manager=FileSessionManager("s1", storage_dir=str(folder / "sessions")))
        assert agent.messages == thread["calls"][0]["history"]
        agent("What did the first page say?")
        assert results(agent.messages)[-1][:1000] == thread["originals"][ref][:1000]
        assert len(run.gc.transitions(JevHooks.thread_of(agent))) > len(thread["transitions"])
        assert run.gc.stats().over_budget == 0


def test_a_thread_of_spans_goes_on(gc, threads):
    originals = threads["spans"]["originals"]
    assert gc.search_cold("qzx3-2", "spans")[0].span_id == "span-3"
    asyncio.run(gc.observe(SpanRecord("lookup", "The quay is flooded.", thread="spans")))
    context = gc.build_context("Audit lot 1", thread="spans")
    assert "The quay is flooded." in context
    assert originals["span-1"] in context
    assert estimate_tokens(context) <= BUDGET
    assert_refs_lead_on(gc, threads["spans"], [threads["spans"]["context"]], thread="spans")


def test_what_the_cap_released_keeps_its_digest(url_of, threads):
    thread = threads["capped"]
    history, view = calls_of(thread)[0]
    ref = thread["released"][0]
    with JevGC(BUDGET, url_of("capped.db"), archive={"max_content_bytes": CAP}) as gc:
        with pytest.warns(UserWarning, match="released"):
            assert gc.rehydrate(ref, "capped") == thread["originals"][ref]
        with pytest.raises(StoreError, match="max_content_bytes"):
            gc.restore(view, "capped")
        assert gc.collect(history, "capped").tokens <= BUDGET
        assert gc.span_id(read_all(gc, ref, thread="capped", messages=history)) == ref
        assert gc.archive_stats().retained_bytes <= CAP


def test_the_command_line_shows_each_thread(url, threads, tmp_path):
    def output(*arguments):
        result = CliRunner().invoke(main, [*map(str, arguments), "--store", url], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    assert {row["thread"] for row in json.loads(output("threads", "--json"))} > set(NAMED)
    for name in NAMED:
        moves = json.loads(output("show", name, "--json"))["transitions"]
        assert [[move["ref"], move["after"], move["reason"]] for move in moves] == threads[name]["transitions"]
        ref = threads[name]["hidden"][0]
        assert output("show", name, ref) == threads[name]["originals"][ref]
    output("show", "openai", "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(ref in page for ref in threads["openai"]["hidden"])


def open_and_collect(url, view, barrier, answers):
    barrier.wait()
    with JevGC(BUDGET, url) as gc:
        answers.put((gc.restore(view, "openai"), gc.collect(view, "openai").messages, gc.stats().failures))


def test_processes_that_open_it_at_once_migrate_it_once_and_send_the_same(url, threads):
    history, view = calls_of(threads["openai"])[-1]
    context = processes()
    barrier, answers = context.Barrier(4), context.Queue()
    workers = [context.Process(target=open_and_collect, args=(url, view, barrier, answers)) for _ in range(4)]
    for worker in workers:
        worker.start()
    found = [answers.get(timeout=120) for _ in workers]
    for worker in workers:
        worker.join()
    assert found == [(history, found[0][1], 0)] * 4
    with outsider(url) as sql:
        assert sql("SELECT version FROM jevgc_format ORDER BY version").scalars().all() == [1, 2]
