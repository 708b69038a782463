import json
import re

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from jevgc import JevGC
from jevgc.cli import main
from jevgc.web.timeline import timeline_of
from jevgc_core.messages import read_messages
from jevgc_core.replay import Baseline, Transcript, replay
from tests.cli.helpers import chat, jev_variables, run_live, scans, write_json
from tests.fake_jev import KEY, FakeJev
from tests.web.helpers import HOSTILE, assert_fits_a_phone, assert_inert, go_to_call, sent_texts

LOG = "\n".join(f"{HOSTILE} line {number} of the log \ud800" for number in range(200))


@pytest.fixture
def report(page, tmp_path):
    """Open the page that a command writes, and give what it printed."""

    def run(*arguments):
        path = tmp_path / "report.html"
        result = CliRunner().invoke(main, [*map(str, arguments), "--json", "--html", str(path)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        assert path.stat().st_mode & 0o077 == 0
        page.goto(path.as_uri())
        return json.loads(result.stdout)

    return run


def series(page, chart):
    traces = page.locator("article:visible .chart").nth(chart).evaluate("chart => chart.data")
    return {trace["name"]: trace for trace in traces}


def test_the_charts_show_the_replay_s_figures(page, report, tmp_path):
    [run] = report("replay", write_json(tmp_path / "run.json", scans(30)), "--budget", 3000)["conversations"]
    tokens, bills = series(page, 0), series(page, 1)
    assert sum(sum(trace["y"]) for trace in tokens.values() if trace["type"] == "bar") == run["tokens"]
    assert sum(tokens["Without jev-gc"]["y"]) == run["original_tokens"]
    assert set(tokens["Budget"]["y"]) == {3000}
    assert len(tokens["Collection"]["x"]) == page.locator(".collections li").count() == run["collections"]
    assert len(tokens["Regret"]["x"]) == run["regretted_calls"]
    assert [bills[name]["y"][-1] for name in ("With jev-gc", "Without")] == pytest.approx(
        [run["bill"], run["original_bill"]], abs=1
    )
    expect(page.locator(".barlayer path").last).to_be_visible()

    assert_fits_a_phone(page)


def test_each_call_shows_the_prompt_that_a_live_run_sends(page, report, tmp_path):
    with JevGC(3000, "sqlite://") as gc:
        views = run_live(gc, "live", scans(30))
    report("replay", write_json(tmp_path / "run.json", scans(30)), "--budget", 3000)
    for call in (31, 1, 12, 13, 20):
        go_to_call(page, call)
        parts = (part for message in read_messages(views[call - 1].messages) for part in message.parts)
        assert sent_texts(page) == [part.text for part in parts if part.text]


def test_a_regret_opens_its_call_s_prompt_and_marks_the_value_in_its_original(page, report, tmp_path):
    [run] = report("replay", write_json(tmp_path / "run.json", scans(30)), "--budget", 3000)["conversations"]
    go_to_call(page, 1)
    page.locator(".regrets button").first.click()
    regret = run["regrets"][0]
    expect(page.locator(".viewer .facts")).to_contain_text(f"Call {regret['call']} of")
    assert JevGC.span_id(page.locator(".original pre").text_content()) == regret["ref"]
    assert set(page.locator(".original mark").all_text_contents()) == set(regret["values"])
    expect(page.locator(".original mark").first).to_be_in_viewport()


def test_an_item_shows_what_was_sent_beside_its_original_as_text(page, report, tmp_path):
    log = "\n" + LOG
    path = write_json(tmp_path / "run.json", {"id": HOSTILE, "messages": chat([log], tool=HOSTILE)})
    report("replay", path, "--budget", 2000)
    expect(page.locator("h1")).to_have_text(HOSTILE)
    page.locator(".item").click()
    digest, original = page.locator(".prompt .chosen pre"), page.locator(".original pre")
    assert original.evaluate("pre => JSON.stringify(pre.textContent)") == json.dumps(log)
    expect(digest).to_contain_text(JevGC.span_id(log))
    expect(digest).to_be_in_viewport()
    expect(page.locator(".reasons")).to_contain_text("Call 2, hot to warm: ")
    assert_inert(page)
    assert_fits_a_phone(page)


def test_an_item_whose_text_comes_again_names_its_own_call_and_step(page, report, tmp_path):
    results = [message["content"] for message in scans(40) if message["role"] == "tool"]
    report("replay", write_json(tmp_path / "run.json", chat([*results, results[1]])), "--budget", 3000)
    page.locator(".item", has_text="Step 2: ").click()
    expect(page.locator(".original code")).to_have_text("Step 2: result of lookup(n=1)")
    expect(page.locator(".original pre")).to_have_text(results[1])


def test_several_conversations_have_a_total_and_say_which_costs_more(page, report, tmp_path):
    runs = [
        {"id": "silent", "messages": [{"role": "user", "content": "Hi"}]},
        {"id": "short", "messages": chat(["a"])},
        {"id": "long", "messages": scans(60)},
    ]
    path = write_json(tmp_path / "runs.json", runs)
    total = report("replay", path, "--budget", 3000, "--model", "gpt-4o", "--prices", "no-cache")["total"]
    saved = f"saves {1 - total['usd'] / total['original_usd']:.0%}: ${total['usd']:.4f} of input"
    expect(page.locator("#total > p").first).to_contain_text(saved)
    expect(page.locator(".runs tr", has_text="short")).to_contain_text(re.compile(r"costs \d+% more"))
    expect(page.locator(".runs tr", has_text="long")).to_contain_text("saves")
    expect(page.locator("article h1:visible")).to_have_text("silent")
    page.get_by_role("link", name="short").click()
    expect(page.locator("article h1:visible")).to_have_text("short")
    assert series(page, 0)["Verbatim (hot)"]["x"] == [1, 2]
    assert_fits_a_phone(page)


def test_calls_over_the_budget_are_said(page, report, tmp_path):
    messages = [{"role": "system", "content": "Mind the rules. " * 500}, *chat(["a", "b"])]
    report("replay", write_json(tmp_path / "run.json", messages), "--budget", 500)
    expect(page.locator(".warning")).to_contain_text("3 of 3 calls went over the budget")
    expect(page.locator(".viewer .facts")).to_contain_text("Over the budget")


def test_a_sweep_has_a_chart_and_marks_the_recommended_budget(page, report):
    summary = report("replay", "--sample", "--sweep")
    [bills, *_] = page.locator("#sweep .chart").evaluate("chart => chart.data")
    assert bills["y"] == pytest.approx([trial["bill_ratio"] for trial in summary["sweep"]], abs=0.001)
    expect(page.locator("#sweep .chosen td").first).to_have_text(f"{summary['recommended_budget']:,}")
    assert_fits_a_phone(page)


def test_with_jev_both_replays_are_shown_and_counted_apart(page, report, monkeypatch):
    with FakeJev(noul=lambda state, question: 0.99) as jev:
        for name, value in jev_variables(jev).items():
            monkeypatch.setenv(name, value)
        summary = report("replay", "--sample", "--jev")
    expect(page.locator("#total > p").first).to_contain_text(f"${summary['total']['usd']:.4f} of input")
    expect(page.locator("#with-jev")).to_contain_text(f"${summary['with_jev']['usd']:.4f} of input")
    page.get_by_role("link", name="with Jev").click()
    tokens = series(page, 0)
    assert sum(sum(trace["y"]) for trace in tokens.values() if trace["type"] == "bar") == summary["with_jev"]["tokens"]
    assert KEY not in page.content()


def test_a_stored_thread_shows_the_bill_that_the_provider_reported(page, report):
    messages = scans(40)
    with JevGC(4000) as gc:
        for at in (at for at, message in enumerate(messages) if message["role"] == "assistant"):
            view = gc.collect(messages[:at], HOSTILE, tools=[gc.recall_tool])
            gc.record_usage(view, {"input_tokens": view.tokens // 2, "cache_read_input_tokens": view.tokens // 2})
        gc.recall(gc.span_id(messages[2]["content"]), thread=HOSTILE)
        stats = gc.stats()
    shown = report("show", HOSTILE)
    bills = series(page, 1)
    expected = [stats.bill_estimate, stats.bill_without_estimate]
    assert [bills[name]["y"][-1] for name in ("With jev-gc", "Without")] == pytest.approx(expected)
    expect(page.locator(".figure").first).to_contain_text(f"{stats.bill_estimate:,.0f} in place of")
    assert len(series(page, 0)["Collection"]["x"]) == len(shown["collections"])
    page.locator(".regrets button").click()
    expect(page.locator(".original pre")).to_have_text(messages[2]["content"])
    assert_inert(page)
    assert_fits_a_phone(page)


def test_the_page_grows_with_the_run_and_not_with_its_square():
    def size(calls):
        run = replay(Baseline(Transcript("run", chat([f"result {n}" for n in range(calls)]))))
        return len(json.dumps(timeline_of(run).data()))

    assert size(800) < 5 * size(200)
