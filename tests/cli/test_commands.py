import json
import socket
import subprocess
import sys

import pytest

from jevgc.cli import main
from tests.cli.helpers import jev_variables, write_json
from tests.fake_jev import KEY, FakeJev

EXTRAS = ["jinja2", "plotly", "starlette", "uvicorn", "mcp", "langgraph", "strands", "onnxruntime", "psycopg"]


def without(packages, *arguments):
    """Run a command in a Python that cannot import `packages`."""
    program = f"import sys; sys.modules.update(dict.fromkeys({packages})); from jevgc.cli import main; main()"
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)


def test_help_loads_nothing_heavy():
    result = without([*EXTRAS, "pydantic", "sqlalchemy", "numpy", "httpx"], "--help")
    assert all(name in result.stdout for name in main.commands)


@pytest.mark.parametrize("command", ["doctor", "replay --sample", "search refund", "threads"])
def test_the_base_install_is_enough(command):
    result = without(EXTRAS, *command.split())
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("command", "extra"), [("serve", "web"), ("replay --sample --html x", "web"), ("mcp", "mcp")])
def test_a_missing_extra_is_one_line(command, extra):
    result = without(EXTRAS, *command.split())
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert f'pip install ".[{extra}]"' in result.stderr


def test_doctor_without_a_key(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("AI_GATEWAY_API_KEY", "not-consent")
    checks = {name: check["detail"] for name, check in json.loads(cli("doctor", "--json").stdout).items()}
    assert checks["jev"].startswith("off")
    assert checks["ranker"].startswith("bm25")
    assert str(tmp_path / "default.db") in checks["store"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("status", "code", "said"), [(None, 0, "jev-scripted answered"), (401, 1, "FAILED  jev")])
def test_doctor_makes_one_call_with_a_key(cli, monkeypatch, status, code, said):
    with FakeJev(respond=lambda body: status and (status, {"detail": "no"})) as jev:
        for name, value in jev_variables(jev).items():
            monkeypatch.setenv(name, value)
        output = cli("doctor", code=code).output
    assert len(jev.requests) == 1
    assert said in output
    assert f"typesafe at {jev.url}" in output
    assert KEY not in output


def test_doctor_reports_a_broken_store_and_goes_on(cli, tmp_path):
    (tmp_path / "bad.db").write_text("not a database " * 100)
    output = cli("doctor", "--store", "bad.db", code=1).stdout
    assert "FAILED  store" in output
    assert "ok      jev" in output


def test_a_misspelt_setting_suggests_the_key(cli, tmp_path):
    (tmp_path / "jevgc.yaml").write_text("budget_token: 5000")
    assert "did you mean budget_tokens" in cli("doctor", "--config", "jevgc.yaml", code=1).stderr


def test_search_starts_on_the_demo_catalog(cli):
    result = cli("search", "pause", "my", "instagram", "ads", "-k", 2, "--json")
    found = json.loads(result.stdout)
    assert [hit["name"] for hit in found["hits"]][:1] == ["meta_ads_pause_campaign"]
    assert (len(found["hits"]), found["source"], found["hits"][0]["probability"]) == (2, "bm25", None)
    assert "demo catalog" in result.stderr


def test_search_reads_a_catalog_and_skills(cli, tmp_path, monkeypatch):
    catalog = write_json(tmp_path / "tools.json", [{"name": "brew", "description": "Make tea\x1b[2J"}])
    (tmp_path / "tasting.md").write_text("---\ndescription: How to taste tea\n---\nSlowly.")
    monkeypatch.setenv("JEV_CATALOG", str(catalog))
    assert r"Make tea\x1b[2J" in cli("search", "tea").stdout
    assert "tasting" in cli("search", "tea", "--skills", ".").stdout
    assert "JEV_SKILLS" in cli("search", "tea", "--kind", "skill", code=2).stderr
    assert "No tool matched" in cli("search", "coffee").stderr


def test_a_catalog_may_be_the_array_itself(cli, monkeypatch):
    for name in ("JEV_CATALOG", "JEV_SKILLS"):
        monkeypatch.setenv(name, json.dumps([{"name": name.lower(), "description": "Make tea. " * 50}]))
    assert "jev_catalog" in cli("search", "tea").stdout
    assert "jev_skills" in cli("search", "tea", "--kind", "skill").stdout
    assert "is not JSON" in cli("search", "tea", "--catalog", '[{"name": ', code=1).stderr


def test_search_shows_jev_s_probabilities(cli, monkeypatch):
    with FakeJev() as jev:
        for name, value in jev_variables(jev).items():
            monkeypatch.setenv(name, value)
        result = cli("search", "refund a charge", "--agent", "A shop's helper")
    assert "1.00" in result.stdout.splitlines()[1]
    assert "A shop's helper" in json.dumps(jev.requests)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[" * 100_000, "tools.json"),
        ('{"a": 1}', "JSON array"),
        (json.dumps([{"name": f"t{n}"} for n in range(20_001)]), "20,000"),
    ],
    ids=["deep", "no array", "too many"],
)
def test_a_bad_catalog_is_refused(cli, tmp_path, content, cause):
    (tmp_path / "tools.json").write_text(content)
    assert cause in cli("search", "tea", "--catalog", "tools.json", code=1).stderr


def test_mcp_leaves_loopback_only_with_a_token(cli, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *args, **kwargs: pytest.fail("it began to listen"))
    assert "needs a token" in cli("mcp", "--http", "--host", "0.0.0.0", code=1).stderr
    assert "at least 16" in cli("mcp", "--http", "--token", "short", code=2).stderr
    assert "needs --http" in cli("mcp", "--port", 9, code=2).stderr


def test_a_busy_port_is_a_short_error(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in cli("serve", "--port", taken.getsockname()[1], code=1).stderr
