"""Dense spelling loses no value, and no text makes a digester raise."""

import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jevgc_core.excerpts import dense, digest
from jevgc_core.tokens import estimate_tokens
from tests.core.dense_reader import a_number, an_object, read_dense

TRICKY = [
    "",
    " ",
    "null",
    "true",
    "None",
    "1",
    "1.10",
    "1e5",
    "-",
    "007",
    "a|b",
    "a,b",
    "a.b",
    "a=b",
    "a:b",
    "x ",
    " x",
]
TRICKY += [
    '"',
    '"""',
    'say "hi"',
    "a\nb",
    "\\",
    "\\n",
    "`a`",
    "(key)",
    "3 rows",
    "[]",
    "{}",
    "\r",
    "\x1b[31m",
    "\ud83d",
]
strings = st.sampled_from(TRICKY) | st.text(max_size=8) | st.text('ab1 .-:|,"\n\\{}[]`=#/', max_size=6)
keys = (st.sampled_from("abcd") | strings).map(json.dumps)
numbers = st.sampled_from(["1.10", "1.0", "1", "-0", "1E+400", "0.10000000000000000001", "NaN", "9" * 30])
scalars = numbers | st.sampled_from(["null", "true", "false", "[]", "{}"]) | strings.map(json.dumps)


def written_object(pairs):
    return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"


def written_list(items):
    return "[" + ", ".join(items) + "]"


@st.composite
def tables(draw, values):
    """Rows that share most keys, and often values too."""
    names, pool = draw(st.lists(keys, min_size=1, max_size=4)), draw(st.lists(values, min_size=1, max_size=4))
    cells = st.lists(st.sampled_from([*pool, *pool, None]), min_size=len(names), max_size=len(names))
    rows = [
        written_object((name, cell) for name, cell in zip(names, row, strict=True) if cell)
        for row in draw(st.lists(cells, min_size=3, max_size=5))
    ]
    return written_list(rows) if draw(st.booleans()) else written_object((draw(keys), row) for row in rows)


def containers(values):
    pairs = st.lists(st.tuples(keys, values), max_size=4)
    return tables(values) | pairs.map(written_object) | st.lists(values, max_size=4).map(written_list)


documents = tables(st.recursive(scalars, containers, max_leaves=6)) | containers(containers(scalars))


def read_json(text):
    numbers = dict.fromkeys(("parse_int", "parse_float", "parse_constant"), a_number)
    return json.loads(text, object_pairs_hook=an_object, **numbers)


@settings(max_examples=300)
@given(documents)
@example('[{"a": null, "b": 1.10}, {"a": "", "b": 1.1}, {"b": 12345678901234567890123}, {"a": [], "b": "1.10"}]')
@example('[{"a": 1, "a": 2}, {"a": 3, "a": 4}, {"a": 5, "a": 6}]')
@example('[{"a": {"b": 1}, "a.b": 2}, {"a": {}, "a.b": 3}, {"a": null, "a.b": 4}]')
def test_dense_spelling_loses_no_value(document):
    text = f'{{"long enough to be respelt": {document}}}'
    assert dense(text) != text
    assert read_dense(dense(text)) == read_json(text)


def test_json_inside_a_string_is_marked_as_such():
    inner = json.dumps([{"id": at, "note": f"n {at}"} for at in range(4)])
    assert read_dense(dense(json.dumps({"body": inner}))) == an_object([("body", ("embedded", read_json(inner), True))])


def test_a_python_repr_keeps_its_values():
    value = [{"id": 10**25 + at, "ok": at > 1, "note": None, "says": 'it\'s "None"\n\\n'} for at in range(3)]
    assert read_dense(dense(repr(value))) == read_json(json.dumps(value))


def test_only_colours_and_redrawn_progress_go_from_a_log():
    assert dense("\x1b[32mok\x1b[0m\n 10%\r 50%\r100% done\nend") == "ok\n100% done\nend"


@pytest.mark.parametrize(
    "text",
    [
        "date,paid\r1/2/2024,10%\r3/4/2024,25%\r5/6/2024,40%",
        "Shopping\r- eggs\r- flour\r- milk\r",
        "MSH|LAB|2024/01/02\rOBX|1|120/80\rOBX|2|98%\rNTE|end",
    ],
)
def test_lines_that_end_in_a_bare_carriage_return_are_not_a_progress_bar(text):
    assert dense(text).split() == text.split()


FRAGMENTS = [
    *"{}[],:\"'\\\n\r\t =`|#<>",
    '{"a": ',
    "[{",
    "}]",
    '"key"',
    "None",
    "1.5",
    "\\u00e9",
    "\\x",
    "\ud83d",
    "\x00",
]
FRAGMENTS += ["Traceback (most recent call last):\n", '  File "a.py", line 1\n', "def f():\n", "- link [ref=e1]\n"]
FRAGMENTS += ["Error: ", "word " * 30, "港", "\x1b[", "text='", "a.py:1:", "    ", "İ", ". ", "\\U000fffff"]
noise = st.lists(st.sampled_from(FRAGMENTS), max_size=80).map("".join)
damaged = st.builds(lambda text, at, junk: text[:at] + junk + text[at + 9 :], documents, st.integers(0, 200), noise)
cut_off = st.builds(lambda text, at: json.dumps({"body": text})[:at], documents, st.integers(20, 300))


@settings(max_examples=300)
@given(noise | damaged | cut_off | st.text(), st.integers(0, 300))
def test_no_text_makes_a_digester_raise_or_overrun(text, tokens):
    short = digest(text, tokens, estimate_tokens)
    assert not short or estimate_tokens(short) <= tokens
    assert isinstance(dense(text), str)


@settings(max_examples=150)
@given(documents, st.integers(24, 400))
def test_json_that_a_tool_cut_off_keeps_its_numbers(document, length):
    text = f'{{"long enough to be respelt": {document}}}'[:length]
    assert set(re.findall(r"(?<=: )\d[\d.]+(?=[,}])", text)) <= set(re.findall(r"\d[\d.]+", dense(text)))


@pytest.mark.parametrize("depth", [50, 200, 400, 900, 100_000])
@pytest.mark.parametrize("opener", ["[", '{"a":'])
def test_deep_nesting_is_digested(opener, depth):
    text = opener * depth + '"the innermost value"' + ("]" if opener == "[" else "}") * depth
    assert "the innermost value" in dense(text)
    assert estimate_tokens(digest(text, 100, estimate_tokens)) <= 100
