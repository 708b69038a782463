import pytest
from click.testing import CliRunner

from jevgc.cli import main


@pytest.fixture
def cli(monkeypatch, tmp_path):
    """Run a command in an empty folder, and check its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JEV_SEARCH_RANKER", "bm25")

    def run(*arguments, code=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
