"""Each benchmark runs on a tiny input, and its figures make sense. No time is checked."""

import importlib
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from jevgc import load_catalog
from jevgc.demo import CATALOG
from jevgc_core.replay import Baseline, Transcript, replay, totals_of
from jevgc_core.replay.logs import read_transcripts
from tests.core.chats import FORMATS, Chat, log

CASES = {
    "Refund the second charge": ["payments_refund"],
    "Make it right for that customer": ["orders_cancel", "tickets_create"],
    "Search the logs for timeouts": ["logs_search"],
}


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module


@pytest.fixture
def catalogs(tmp_path):
    folder = tmp_path / "catalogs" / "shop"
    folder.mkdir(parents=True)
    (folder / "catalog.json").write_text(json.dumps(load_catalog(CATALOG)))
    cases = ({"messages": [{"role": "user", "content": text}], "expected": names} for text, names in CASES.items())
    (folder / "cases.jsonl").write_text("\ufeff" + "\r\n".join(map(json.dumps, cases)) + "\r\n\r\n", "utf-8")
    return folder.parent


def run_of(format="openai", steps=12):
    """Its answer quotes the first result."""
    chat = Chat(format, system="")
    for seed in range(steps):
        chat.step(log(seed, 30))
    return chat.turn("It is qzx0-17.", "Thanks.").messages


def rows_of(output):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines() if line.startswith("| ")]
    return {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[1:]}


@pytest.mark.parametrize("framework", ["LangChain", "Strands"])
def test_an_agent_with_no_manager_scores_as_sending_everything(script, framework):
    recording = script("recordings").recording_of(Transcript("run", run_of()))
    totals, calls_without_task, _ = script("managers").measure(framework, recording, 10**6)
    assert totals.calls == 14
    assert (totals.tokens, totals.bill) == (totals.original_tokens, totals.original_bill)
    assert totals.regretted_calls == totals.over_budget == calls_without_task == 0


def logged_run(folder, pause, in_own_fields=False):
    """A run of Claude's whose usage shows 20,000 tokens that are not in the log. Its tenth call follows a pause."""
    messages, cached = run_of()[:-1], 0
    for number, (asking, reply) in enumerate(zip(messages[::2], messages[1::2], strict=True)):
        at, tokens = number + (pause if number >= 9 else 0), 20_000 + 900 * min(number, 12)
        reads = 0 if number == 9 and pause > 300 else cached
        usage = {"input_tokens": 0, "cache_read_input_tokens": reads, "cache_creation_input_tokens": tokens - reads}
        if in_own_fields:
            reply.update(at=at, billed=[0, reads, tokens - reads])
        else:
            asking["timestamp"], reply["usage"] = 10**9 + at, usage
        cached = tokens
    path = folder / "run.json"
    path.write_text(json.dumps({"model": "claude-opus-4-6", "messages": messages}))
    [transcript] = read_transcripts(path)
    return transcript


@pytest.mark.parametrize("pause", [0, 1000])
@pytest.mark.parametrize("manager", ["JevMiddleware", "JevHooks"])
def test_default_settings_give_the_dollars_of_a_replay(script, tmp_path, manager, pause):
    transcript = logged_run(tmp_path, pause)
    expected = totals_of(replay(Baseline(transcript)))
    totals = script("managers").measure(manager, script("recordings").recording_of(transcript)).totals
    assert totals.original_usd == expected.original_usd
    assert totals.usd == pytest.approx(expected.usd, rel=0.02)
    assert totals.regretted_calls == expected.regretted_calls


def test_a_reply_may_carry_its_second_and_its_bill(script, tmp_path):
    usual, brief = (script("recordings").recording_of(logged_run(tmp_path, 1000, own)) for own in (False, True))
    assert len(brief.facts) == 13
    assert brief == usual


def test_a_pause_and_dearer_writes_each_cost_dollars(script, tmp_path, capsys):
    def dollars(pause, *options):
        logged_run(tmp_path, pause)
        script("compare").main([str(tmp_path), "--only", "default", "--managers", "trim_messages", *options])
        return float(rows_of(capsys.readouterr().out)["no manager"]["USD"])

    assert dollars(1000) > dollars(0)
    assert dollars(0, "--prices", "anthropic-1h") > dollars(0)


def test_every_format_gives_the_same_recording(script):
    recordings = [script("recordings").recording_of(Transcript("run", run_of(format, 2))) for format in FORMATS]
    assert all(recording == recordings[0] for recording in recordings)


def test_an_untidy_transcript_is_put_in_order(script):
    call = {"id": "0", "function": {"name": "files.read", "arguments": "not JSON"}}
    messages = [
        {"role": "assistant", "content": "Hello!"},
        {"role": "user", "content": "Read"},
        {"role": "user", "content": "both"},
        {"role": "assistant", "content": "Sure."},
        {"role": "assistant", "tool_calls": [call, call, call]},
        {"role": "tool", "tool_call_id": "0", "content": "one"},
        {"role": "tool", "tool_call_id": "0", "content": "two"},
        {"role": "user", "content": "Stop"},
    ]
    recording = script("recordings").recording_of(Transcript("run", messages))
    assert [result.text for message in recording.messages for result in message.results] == ["one", "two", ""]
    for framework in ("LangChain", "Strands"):
        totals = script("managers").measure(framework, recording, 10**6).totals
        assert (totals.calls, totals.tokens) == (4, totals.original_tokens)


@pytest.mark.parametrize("plan", [["alone", "--limit", "1", "--least", "1"], ["joined", "--budget", "3000"]])
def test_the_comparison(script, tmp_path, capsys, plan):
    (tmp_path / "runs.jsonl").write_text(f"{json.dumps(run_of())}\n{json.dumps(run_of('anthropic', 3))}")
    script("compare").main([str(tmp_path), "--only", *plan])
    rows = {name.rpartition(": ")[2]: row for name, row in rows_of(capsys.readouterr().out).items()}
    assert list(rows) == ["no manager", *script("managers").MANAGERS]
    for name in ("JevMiddleware", "JevHooks", "trim_messages", "ContextEditingMiddleware", "drop the oldest half"):
        assert float(rows[name]["Tokens"]) < 0.9
        assert float(rows[name]["Over budget per 100 calls"]) == 0
    assert float(rows["trim_messages"]["Faults per 100 calls"]) > 0
    assert float(rows["trim_messages"]["Bill"]) > 1
    assert float(rows["trim_messages"]["Task lost per 100 calls"]) > 0
    assert rows["JevMiddleware"]["Task lost per 100 calls"] == "0.0"
    assert rows["drop the oldest half"]["Task lost per 100 calls"] == "0.0"
    assert float(rows["sliding window"]["Over budget per 100 calls"]) > 0


def test_a_manager_that_wants_a_summary_is_not_scored(script, monkeypatch):
    monkeypatch.setattr(script("strands_agents").FunctionModel, "get_config", lambda _: {"context_window_limit": 3000})
    recording = script("recordings").recording_of(Transcript("run", run_of()))
    assert script("managers").measure('context_manager="auto"', recording, 3000) is None


def test_a_folder_with_nothing_to_play_is_refused(script, tmp_path, capsys):
    (tmp_path / "notes.json").write_text("{}")
    with pytest.raises(SystemExit):
        script("compare").main([str(tmp_path)])
    assert "holds no transcripts and no catalogs" in capsys.readouterr().err


def test_a_folder_of_catalogs_is_searched(script, catalogs, capsys, monkeypatch):
    monkeypatch.setattr(script("search"), "find_spec", lambda _: None)  # as on the base install
    script("compare").main([str(catalogs.parent)])
    assert 60 < float(rows_of(capsys.readouterr().out)["bm25"]["Top 3"]) <= 100


@pytest.mark.skipif(not shutil.which("chromium"), reason="the chart is drawn in Chromium")
def test_the_chart_is_a_plain_svg(script, tmp_path):
    pytest.importorskip("kaleido")
    point = script("compare").Score(script("compare").Figures(0.5, 0.6, 1.0, 0.0, 0.0, 1.0), None)
    script("chart").draw({"Alone": {"JevMiddleware": point, "sliding window": None}}, tmp_path / "chart.svg")
    words = set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert {"Alone", "jev-gc"} <= words
    assert "Strands sliding window" not in words


@pytest.mark.parametrize("habit", [[], ["--ahead"]])
def test_tool_selection(script, catalogs, capsys, habit):
    script("tool_selection").main([str(catalogs / "shop"), "--conversations", "1", "--rankers", "bm25", *habit])
    output = capsys.readouterr().out
    everything, bind, dispatch, ours, _ = rows_of(output).values()
    at_once = "Needed tools on offer at once, %"
    assert "did not run" not in output
    assert (everything["Bill"], everything[at_once], everything["Cache losses a turn"]) == ("1.00", "100.0", "0.0")
    assert all(row["After searching, %"] == "100.0" for row in (bind, dispatch, ours))
    assert float(bind[at_once]) == float(dispatch[at_once]) < float(ours[at_once])
    assert float(dispatch["Cache losses a turn"]) == 0 < float(bind["Cache losses a turn"])


def test_speed_has_a_figure_for_every_way_in(script, capsys, monkeypatch):
    speed = script("speed")
    monkeypatch.setattr(speed, "SLOW_REPEATS", 1)
    speed.main(["--steps", "9", "--calls", "2"])
    rows = rows_of(capsys.readouterr().out)
    assert len(rows) == len(speed.WAYS) + len(speed.START_UPS)
    assert all(float(row["9 steps: mean, ms"].replace(",", "")) >= 0 for row in rows.values())
