"""The triage agent's tools. They really search, read and test this repository, and reach nothing outside it."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("jevgc", "jevgc_core", "integrations", "tests", "docs")
MAX_MATCHES = 80
TEST_SECONDS = 120


def _files() -> dict[str, Path]:
    paths = sorted(path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in (".py", ".md"))
    return {path.relative_to(ROOT).as_posix(): path for path in paths}


def search_code(text: str) -> str:
    """Find the lines of the repository that hold `text`, as path:line:content."""
    matches = [
        f"{name}:{number}:{line}"
        for name, path in _files().items()
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if text in line
    ]
    more = [f"... and {len(matches) - MAX_MATCHES} more"] if len(matches) > MAX_MATCHES else []
    return "\n".join(matches[:MAX_MATCHES] + more) or "No matches."


def read_file(path: str) -> str:
    """Read a source file or a docs page, by its path from the repository's root."""
    file = _files().get(path)
    return file.read_text(encoding="utf-8") if file else f"Error: no such file: {path}"


def run_tests(path: str) -> str:
    """Run one file of tests, such as tests/core/test_settings.py."""
    if not path.startswith("tests/") or path not in _files():
        return f"Error: no such test file: {path}"
    command = [sys.executable, "-m", "pytest", "-v", "--no-header", "-p", "no:cacheprovider", path]
    environment = {**os.environ, "PYTHONIOENCODING": "utf-8"}
    try:
        done = subprocess.run(
            command, cwd=ROOT, env=environment, capture_output=True, encoding="utf-8", timeout=TEST_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"Error: the tests took more than {TEST_SECONDS} seconds."
    return done.stdout + done.stderr


TOOLS = [search_code, read_file, run_tests]
