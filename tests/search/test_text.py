import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevgc_core.terms import terms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("getHTTPResponse", ["get", "http", "respons", "gethttprespons"]),
        ("src/user_files/Running.py", ["src", "user", "file", "run", "py"]),
        ("the order #W2378156 is 42", ["order", "w2378156", "42"]),
        ("查询天气API", ["查询", "询天", "天气", "api"]),
        ("Café ＡＰＩ", ["cafe", "api"]),
        ("मौसम जानकारी", ["मौसम", "जानकारी"]),
        ("ПОГОДА", ["погода"]),
        ("x" * 100_000, ["x" * 64]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_terms(text, expected):
    assert terms(text) == expected


@given(st.text(st.characters()), st.text())
def test_words_do_not_depend_on_their_neighbours(left, right):
    assert terms(f"{left} {right}") == terms(left) + terms(right)


def test_importing_it_loads_no_heavy_library():
    code = "import sys, jevgc_core.terms; print({'numpy', 'bm25s', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
