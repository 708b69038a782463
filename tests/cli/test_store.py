import asyncio
import json
import time
from pathlib import Path

import pytest

from jevgc import JevGC, SpanRecord
from jevgc.demo import sample_run
from jevgc.web.live import report_of_thread
from jevgc_core.archive.store import StoredRecord
from jevgc_core.conversation.thread import read_records
from tests.cli.helpers import run_live, scans


@pytest.fixture
def gc():
    with JevGC(12_000) as gc:
        run_live(gc, "alice")
        run_live(gc, "bob")
        yield gc


def names(cli, *arguments):
    return [row["thread"] for row in json.loads(cli(*arguments, "--json").stdout)]


def test_threads_lists_the_newest_first(cli, gc):
    assert names(cli, "threads") == ["bob", "alice"]
    assert cli("threads").stdout.splitlines()[1].startswith("bob")


def test_looking_makes_no_store(cli, tmp_path):
    assert names(cli, "threads") == []
    assert "no store at" in cli("threads", "--store", "typo.db", code=1).stderr
    assert not list(tmp_path.iterdir())


def test_a_corrupt_store_is_a_short_error(cli, tmp_path):
    (tmp_path / "bad.db").write_text("not a database " * 100)
    assert "not a database" in cli("threads", "--store", "bad.db", code=1).stderr


def test_show_lists_each_transition_and_recall(cli, gc):
    ref = gc.cold_index("alice")[0].span_id
    gc.recall(ref, thread="alice")
    shown = json.loads(cli("show", "alice", "--json").stdout)
    expected = [(move.span_id, move.to_tier, move.reason) for move in gc.transitions("alice")]
    assert [(move["ref"], move["after"], move["reason"]) for move in shown["transitions"]] == expected
    assert shown["recalls"] == [ref]
    assert all(one["tokens_after"] < one["tokens_before"] for one in shown["collections"])
    assert ref in cli("show", "alice").stdout


def test_show_gives_an_original_byte_for_byte(cli, gc):
    text = sample_run().messages[3]["content"]
    assert cli("show", "alice", gc.span_id(text)).stdout_bytes == text.encode()
    assert "no ref 'r1'" in cli("show", "alice", "r1", code=1).stderr
    assert "no thread 'carol'" in cli("show", "carol", code=1).stderr


def report_of(gc, thread):
    gc.close()
    store = gc.collector.store
    return report_of_thread(thread, read_records(store.records(thread), store), store, gc.settings)


def test_a_stored_thread_s_chart_is_exact_at_each_call(gc):
    before = gc.stats()
    views = run_live(gc, "carol")
    report = report_of(gc, "carol")
    assert [point.score.tokens for point in report.points] == [view.tokens for view in views]
    assert [point.score.original_tokens for point in report.points] == [view.original_tokens for view in views]
    assert report.totals.bill == pytest.approx(gc.stats().bill_estimate - before.bill_estimate)


def test_a_stored_thread_s_report_holds_what_stood_for_hidden_text_at_each_call(gc):
    views = run_live(gc, "long", scans(150))
    data, shown = report_of(gc, "long").timeline.data(), []
    for call, view in zip(data["calls"], views, strict=True):
        shown[call["prompt"]["kept"] :] = call["prompt"]["added"]
        texts = [data["texts"][data["messages"][number]["parts"][0]["text"]] for number in shown]
        sent = [str(message["content"]) for message in view.messages]
        assert all(any(text in content for content in sent) for text in texts)
        assert bool(texts) == (view.tokens < view.original_tokens)


def test_a_thread_of_spans_can_be_shown(cli):
    with JevGC() as gc:
        for number in range(30):
            output = "\n".join(f"row_{number}_{n} is fine" for n in range(80))
            asyncio.run(gc.observe(SpanRecord("query", output, thread="spans", span_id=f"s{number}")))
        gc.build_context(task="Check the rows", budget_tokens=2000, thread="spans")
    assert "s0" in cli("show", "spans").stdout
    assert "row_0_79" in cli("show", "spans", "s0").stdout
    cli("show", "spans", "--html", "spans.html")
    assert "row_0_79" in Path("spans.html").read_text()


def test_forget_deletes_only_what_is_named(cli, gc):
    cli("forget", "alice", "carol", code=1)
    assert names(cli, "forget", "alice") == ["alice"]
    assert names(cli, "threads") == ["bob"]
    assert not gc.cold_index("alice")
    assert gc.cold_index("bob")


def test_prune_deletes_only_idle_threads(cli, gc):
    stale = StoredRecord("id", time.time() - 3 * 86_400, "{}")
    assert gc.collector.store.append("old", (0, ""), [stale], [])
    assert names(cli, "prune", "--older-than", "1w") == []
    assert names(cli, "prune", "--older-than", "2d", "--dry-run") == ["old"]
    assert names(cli, "prune", "--older-than", "48h") == ["old"]
    assert names(cli, "threads") == ["bob", "alice"]


@pytest.mark.parametrize("age", ["30", "-1d", "1 month", "1M"])
def test_an_unclear_age_is_refused(cli, age):
    assert "such as 30d" in cli("prune", "--older-than", age, code=2).stderr
