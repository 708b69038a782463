import json

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from jevgc import JevGC
from jevgc.cli import main
from jevgc.demo import sample_run
from tests.cli.helpers import chat, run_live, scans, write_json
from tests.web.helpers import HOSTILE, assert_fits_a_phone, assert_inert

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

    page.locator(".regrets a").first.click()
    expect(page.locator("details[open] .original")).to_contain_text(run["regrets"][0]["values"][0])
    assert_fits_a_phone(page)


def test_an_item_shows_its_digest_beside_its_original_as_text(page, report, tmp_path):
    log = "\n" + LOG
    path = write_json(tmp_path / "run.json", {"id": HOSTILE, "messages": chat([log], tool=HOSTILE)})
    report("replay", path, "--budget", 2000)
    expect(page.locator("h1")).to_have_text(HOSTILE)
    digest, original = page.locator(".shown pre"), page.locator(".original pre")
    expect(original).to_be_hidden()
    page.locator("summary").click()
    assert original.text_content() == log.replace("\ud800", r"\ud800")
    assert JevGC.span_id(log) in digest.text_content()
    assert len(digest.text_content()) < len(log) / 2
    assert digest.bounding_box()["y"] == original.bounding_box()["y"]
    expect(page.locator(".reasons")).to_contain_text("Call 2, hot to warm: ")
    assert_inert(page)
    assert_fits_a_phone(page)


def test_one_of_several_conversations_shows_at_a_time(page, report, tmp_path):
    runs = [{"id": "silent", "messages": chat([])[:1]}, {"id": "short", "messages": chat(["a"])}]
    report("replay", write_json(tmp_path / "runs.json", runs))
    expect(page.locator("h1:visible")).to_have_text("silent")
    page.get_by_role("link", name="short").click()
    expect(page.locator("h1:visible")).to_have_text("short")
    assert series(page, 0)["Verbatim (hot)"]["x"] == [1, 2]


def test_a_stored_thread_has_the_same_report(page, report):
    orders = sample_run().messages[3]["content"]
    with JevGC(8000) as gc:
        run_live(gc, HOSTILE)
        gc.recall(gc.span_id(orders), thread=HOSTILE)
    shown = report("show", HOSTILE)
    assert series(page, 0)["Collection"]["x"] == [one["history_length"] for one in shown["collections"]]
    page.locator(".regrets a").click()
    expect(page.locator("details[open] .original pre")).to_have_text(orders)
    assert_inert(page)
