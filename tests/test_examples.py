"""Examples that need a framework or a provider are run beside their adapter's tests."""

import re
import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_spans_example_finds_what_left_the_prompt(capsys):
    gc = runpy.run_path(str(EXAMPLES / "spans_agent.py"))["gc"]
    output = capsys.readouterr().out
    assert re.search(r"A search for Maersk finds .*4521.*Maersk", output)
    assert gc.stats().collections > 0
    assert gc.stats().failures == 0
