import re
import subprocess
import sys
from pathlib import Path

from examples.triage_tools import read_file, run_tests, search_code

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(name):
    return subprocess.run([sys.executable, EXAMPLES / name], capture_output=True, text=True, check=True).stdout


def figures(pattern, text):
    return [int(figure.replace(",", "")) for figure in re.search(pattern, text).groups()]


def test_the_demo_collects_recalls_and_saves():
    output = output_of("triage_demo.py")
    collections, recalls = figures(r"(\d+) collections, (\d+) recall", output)
    assert collections >= 3
    assert recalls == 1
    assert 'raise SettingsError(f"unknown variable' in output
    assert re.search(r"The settings tests: .*\d+ passed", output)
    assert "[Ledger of step" in output
    for row in ("input tokens", "cache counted"):
        without, with_gc = figures(row + r" +([\d,]+) +([\d,]+)", output)
        assert with_gc < without


def test_the_demos_tools_stay_in_the_repository(tmp_path):
    (outside := tmp_path / "outside.py").write_text("secret = 1")
    for path in (str(outside), "docs/../pyproject.toml", "--version", "tests/missing.py"):
        assert read_file(path).startswith("Error")
        assert run_tests(path).startswith("Error")
    assert "jevgc/_gc.py:" in search_code("class JevGC:")


def test_the_langchain_example():
    sent, original = figures(r"sent ([\d,]+) tokens in place of ([\d,]+)", output_of("langchain_agent.py"))
    assert sent < original / 2
