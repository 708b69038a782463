import json
import os
import subprocess

import pytest

from tests.cli.helpers import COMMAND, chat, jev_variables, scans, write_json
from tests.fake_jev import KEY, FakeJev


def test_the_text_and_the_json_agree(cli, tmp_path):
    path = write_json(tmp_path / "run.json", scans(30))
    summary = json.loads(cli("replay", path, path, "--budget", 3000, "--json").stdout)
    total, [first, _] = summary["total"], summary["conversations"]
    assert total["calls"] == 62
    assert total["tokens"] == 2 * first["tokens"] < total["original_tokens"] / 2
    text = cli("replay", path, path, "--budget", 3000).stdout
    assert f"{total['original_bill']:,}" in text
    assert first["regrets"][0]["values"][0] in text
    assert os.listdir(tmp_path) == ["run.json"]  # no store was made


def test_the_json_keeps_its_released_keys(cli):
    summary = json.loads(cli("replay", "--sample", "--json").stdout)
    figures = {"calls", "tokens", "original_tokens", "bill", "original_bill", "token_ratio", "bill_ratio"}
    figures |= {"regretted_calls", "collections", "over_budget", "failures", "usd", "original_usd", "recorded_tokens"}
    assert summary.keys() >= {"budget_tokens", "prices", "total", "conversations", "errors"}
    assert summary["total"].keys() >= figures
    assert summary["conversations"][0].keys() >= figures | {"file", "name", "regrets"}


def test_dollars_are_by_the_log_s_model_or_by_the_option(cli, tmp_path):
    reply = {"role": "assistant", "content": "Hello", "usage": {"input_tokens": 500}}
    path = write_json(tmp_path / "run.json", [{"role": "user", "content": "Hi"}, reply])
    assert "No price is known" in cli("replay", path).stdout
    total = json.loads(cli("replay", path, "--model", "claude-sonnet-4-5", "--json").stdout)["total"]
    assert (total["recorded_tokens"], total["recorded_usd"], total["original_usd"]) == (500, 0.0015, 0.0015)
    text = cli("replay", path, "--model", "claude-sonnet-4-5").stdout
    assert "The recorded usage is 500 tokens, or $0.0015" in text
    assert "% more" in text


def test_what_is_skipped_in_a_folder_is_said(cli, tmp_path):
    write_json(tmp_path / "run.json", chat(["a"]))
    write_json(tmp_path / "package.json", {"name": "shop"})
    result = cli("replay", ".", "--json")
    assert "files of no known kind (1)" in result.stderr
    assert json.loads(result.stdout)["skipped"] == [{"file": ".", "what": "files of no known kind", "count": 1}]


def test_a_sweep_agrees_with_single_replays_and_recommends_a_budget(cli):
    summary = json.loads(cli("replay", "--sample", "--sweep", "--json").stdout)
    trials = {trial.pop("budget_tokens"): trial for trial in summary["sweep"]}
    assert trials[8000] == json.loads(cli("replay", "--sample", "--budget", 8000, "--json").stdout)["total"]
    assert trials[summary["recommended_budget"]]["bill_ratio"] < 1
    assert f"budget_tokens={summary['recommended_budget']}." in cli("replay", "--sample", "--sweep").stdout


def test_a_sweep_says_so_if_nothing_saves(cli):
    assert "No budget saves" in cli("replay", "-", "--sweep", input=json.dumps(chat(["a"]))).stdout


def test_options_win_over_the_config_file(cli, tmp_path):
    (tmp_path / "jevgc.yaml").write_text("budget_tokens: 9000\nprices: openai\n")
    summary = json.loads(cli("replay", "--sample", "--config", "jevgc.yaml", "--prices", "no-cache", "--json").stdout)
    assert summary["budget_tokens"] == 9000
    assert summary["total"]["bill"] == summary["total"]["tokens"]


def test_standard_input(cli):
    assert json.loads(cli("replay", "-", "--json", input=json.dumps(chat(["a"]))).stdout)["total"]["calls"] == 2


def test_a_conversation_without_a_call(cli):
    assert "100% of the tokens" in cli("replay", "-", input='[{"role": "user", "content": "Hi"}]').stdout


def test_a_bad_file_fails_the_run_but_not_the_other_files(cli, tmp_path):
    (tmp_path / "bad.jsonl").write_text(json.dumps(chat(["a"])) + "\n{oops\n")
    (tmp_path / "empty").mkdir()
    result = cli(
        "replay", "bad.jsonl", "gone.json", "empty", write_json(tmp_path / "ok.json", chat(["a"])), "--json", code=1
    )
    assert "bad.jsonl, line 2: it is not JSON" in result.stderr
    assert "gone.json: No such file" in result.stderr
    assert "empty: it holds no conversation. The known kinds are" in result.stderr
    summary = json.loads(result.stdout)
    assert (len(summary["errors"]), [row["name"] for row in summary["conversations"]]) == (3, ["ok.json"])


def test_a_name_cannot_drive_the_terminal(cli, tmp_path):
    path = write_json(tmp_path / "run.json", {"id": "\x1b]0;owned\x07\ud800", "messages": chat(["a"])})
    assert r"\x1b]0;owned\x07\ud800" in cli("replay", path).stdout


def test_a_report_never_replaces_a_transcript(cli, tmp_path):
    path = write_json(tmp_path / "run.json", chat(["a"]))
    assert "overwrite" in cli("replay", path, "--html", "run.json", code=2).stderr
    assert json.loads(path.read_text()) == chat(["a"])


def test_a_progress_bar_shows_on_a_terminal_only(cli):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    subprocess.run([*COMMAND, "replay", "--sample"], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"%" in shown.read(4096)
    assert "%" not in cli("replay", "--sample").stderr


@pytest.fixture
def jev(monkeypatch):
    with FakeJev(noul=lambda state, question: 0.99) as jev:
        for name, value in jev_variables(jev).items():
            monkeypatch.setenv(name, value)
        yield jev


def test_a_key_alone_sends_nothing(cli, jev):
    assert "with_jev" not in json.loads(cli("replay", "--sample", "--json").stdout)
    assert jev.connections == 0


def test_with_jev_shows_what_changed_and_what_it_cost(cli, jev):
    without = json.loads(cli("replay", "--sample", "--json").stdout)
    summary = json.loads(cli("replay", "--sample", "--jev", "--json").stdout)
    assert summary["total"] == without["total"]
    assert summary["with_jev"]["requests"] == len(jev.requests) > 0
    assert summary["with_jev"]["cost_usd"] > 0
    assert summary["with_jev"]["changed_items"] > 0
    text = cli("replay", "--sample", "--jev").output
    assert f"cost ${summary['with_jev']['cost_usd']:.6f}" in text
    assert KEY not in text


def test_a_broken_jev_changes_nothing_and_is_reported(cli, jev):
    jev.mode = "rubbish"
    result = cli("replay", "--sample", "--jev")
    assert "of 0 items" in result.stdout
    assert "Local ranking stood in" in result.stderr


def test_with_jev_needs_a_key(cli):
    assert "JEV_API_KEY" in cli("replay", "--sample", "--jev", code=1).stderr
