import re
from pathlib import Path

import pytest

from jevgc import JevGC, SettingsError
from jevgc_core.settings import KEYS, PRICE_PRESETS

PAGE = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
CONFIG = "# café\nbudget_tokens: 8000\nprices: no-cache\ntools:\n  policy: never\narchive:\n  max_content_bytes: 500\n"


def test_the_docs_list_every_setting_and_preset():
    assert set(re.findall(r"^\| `([\w.-]+)` \|", PAGE, re.MULTILINE)) >= {*KEYS, *PRICE_PRESETS}


def test_arguments_win_over_the_file_and_the_file_over_the_environment(tmp_path, monkeypatch):
    for name, value in {"BUDGET_TOKENS": "500", "DENSE": "false", "JEV__RETRIES": "0", "JEV__DEADLINE": "9"}.items():
        monkeypatch.setenv(f"JEVGC_{name}", value)
    (path := tmp_path / "jevgc.yaml").write_text("budget_tokens: 8000\nthinking: keep\njev: {deadline: 5, model: m}")
    settings = JevGC.from_config(path, thinking="strip", jev={"model": "n"}).settings
    assert (settings.budget_tokens, settings.thinking, settings.dense) == (8000, "strip", False)
    assert (settings.jev.retries, settings.jev.deadline, settings.jev.model) == (0, 5, "n")


@pytest.mark.parametrize(
    ("name", "value", "read", "expected"),
    [
        ("JEVGC_PRICES", "anthropic-1h", lambda settings: settings.prices.cache_write, 2),
        ("JEVGC_PRICES", '{"cache_write": 3}', lambda settings: settings.prices.cache_write, 3),
        ("JEVGC_PRICES__CACHE_READ", "0.5", lambda settings: settings.prices.cache_read, 0.5),
        ("JEVGC_TOOLS", '{"ReadFile": "never"}', lambda settings: settings.tools, {"ReadFile": "never"}),
        ("JEVGC_ARCHIVE__MAX_CONTENT_BYTES", "9", lambda settings: settings.archive.max_content_bytes, 9),
        ("JEVGC_BUDGET_TOKENS", "", lambda settings: settings.budget_tokens, None),
    ],
)
def test_variables(monkeypatch, name, value, read, expected):
    monkeypatch.setenv(name, value)
    assert read(JevGC().settings) == expected


def test_a_preset_and_a_variable_of_its_section_combine(monkeypatch):
    monkeypatch.setenv("JEVGC_PRICES__CACHE_MINIMUM", "512")
    prices = JevGC(prices="anthropic-1h").settings.prices
    assert (prices.cache_write, prices.cache_minimum) == (2, 512)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": 5000}, "unknown setting budget: did you mean budget_tokens"),
        ({"budgetTokens": None}, "did you mean budget_tokens"),
        ({"max_content_bytes": 5}, "did you mean archive.max_content_bytes"),
        ({"archive.max_content_bytes": 5}, "nest it"),
        ({"archive": {"max_bytes": 5}}, "did you mean archive.max_content_bytes"),
        ({"jev": {"limits": {"max_option": 5}}}, "did you mean jev.limits.max_options"),
        ({"_env_file": ".env"}, "unknown setting _env_file"),
        ({"budget_tokens": 0}, "setting budget_tokens"),
        ({"budget_tokens": "32k"}, "setting budget_tokens"),
        ({"relevance_keep_threshold": float("nan")}, "setting relevance_keep_threshold"),
        ({"tools": {"grep": "always"}}, "setting tools.grep: .*'never' or 'early'"),
        ({"prices": "claude"}, "setting prices: .*anthropic-1h"),
        ({"recall_tool_name": "look back"}, "setting recall_tool_name"),
        ({"token_counter": 5}, "setting token_counter"),
        ({"client": object()}, "setting client"),
        ({"store": ""}, "setting store"),
        ({"store": "sqlite://jevgc.db"}, "setting store: .*three slashes"),
        ({"store": "mysql://localhost/db"}, "setting store: mysql is not supported"),
        ({"store": "postgresql+asyncpg://localhost/db"}, "setting store: .*psycopg"),
    ],
)
def test_a_mistake_fails_at_start_up_and_names_its_key(settings, message):
    with pytest.raises(SettingsError, match=message):
        JevGC(**settings)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("JEVGC_BUDGET", "5000", "did you mean JEVGC_BUDGET_TOKENS"),
        ("JEVGC_JEV_API_KEY", "k", "did you mean JEVGC_JEV__API_KEY"),
        ("JEVGC_ARCHIVE__MAX_BYTES", "5", "did you mean archive.max_content_bytes"),
        ("JEVGC_TOOLS", "grep=never", "tools"),
    ],
)
def test_a_mistake_in_a_variable(monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=message):
        JevGC()


def test_variables_that_kubernetes_sets_for_a_service_named_jevgc_are_ignored(monkeypatch):
    for name in ("PORT", "SERVICE_HOST", "SERVICE_PORT", "PORT_80_TCP", "PORT_80_TCP_PROTO"):
        monkeypatch.setenv(f"JEVGC_{name}", "80")
    assert JevGC().settings.budget_tokens is None


@pytest.mark.parametrize("settings", [{"jev": {"apikey": "hunter2"}}, {"store": "mysql://me:hunter2@localhost/db"}])
def test_errors_repeat_no_secret(settings):
    with pytest.raises(SettingsError) as caught:
        JevGC(**settings)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__cause__ is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_as_people_save_it(tmp_path, encoding, newline):
    (path := tmp_path / "jevgc.yaml").write_text(CONFIG, encoding=encoding, newline=newline)
    expected = JevGC(8000, prices="no-cache", tools={"policy": "never"}, archive={"max_content_bytes": 500})
    assert JevGC.from_config(path).settings == expected.settings


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "archive:\njev:\n", "---\n"])
def test_an_empty_file_or_section_gives_the_defaults(tmp_path, text):
    (path := tmp_path / "jevgc.yaml").write_text(text)
    assert JevGC.from_config(path).settings == JevGC().settings


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"dense: true\ntools: [a\n", r"line \d"),
        (b"- dense\n", "key: value"),
        (b"# caf\xe9\n", "UTF-8"),
        (b"budget_tokns: 5000\n", "did you mean budget_tokens"),
        (b"self: 1\n", "unknown setting self"),
        (b"budget_tokens: 5000\nbudget_tokens: 9000\n", "line 2: budget_tokens is given twice"),
        (b"store: !!python/object/apply:os.getcwd []\n", "line 1"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, message):
    path = tmp_path / "jevgc.yaml"
    if content:
        path.write_bytes(content)
    with pytest.raises(SettingsError, match=f"jevgc.yaml.*{message}"):
        JevGC.from_config(path)
