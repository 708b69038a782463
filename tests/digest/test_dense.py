"""Dense spelling loses no value, and no text makes a digester raise."""

import json
import re

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jevgc_core.digest import dense, digest, outline_of, sentences, strip_terminal_codes
from jevgc_core.tokens import estimate_tokens
from tests.digest.dense_reader import a_number, an_object, read_dense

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
    names = draw(st.lists(keys, min_size=1, max_size=4, unique=True))
    pool = draw(st.lists(values, min_size=1, max_size=4))
    cells = st.lists(st.sampled_from([*pool, *pool, None]), min_size=len(names), max_size=len(names))
    rows = [
        written_object((name, cell) for name, cell in zip(names, row, strict=True) if cell)
        for row in draw(st.lists(cells, min_size=3, max_size=5))
    ]
    return written_list(rows) if draw(st.booleans()) else written_object((draw(keys), row) for row in rows)


def containers(values):
    pairs = st.lists(st.tuples(keys, values), max_size=4, unique_by=lambda pair: pair[0])
    return tables(values) | pairs.map(written_object) | st.lists(values, max_size=4).map(written_list)


documents = tables(st.recursive(scalars, containers, max_leaves=6)) | containers(containers(scalars))


def read_json(text):
    numbers = dict.fromkeys(("parse_int", "parse_float", "parse_constant"), a_number)
    return json.loads(text, object_pairs_hook=an_object, **numbers)


def repeats_a_key(value):
    if isinstance(value, tuple) and value[0] == "object":
        return len({key for key, _ in value[1]}) < len(value[1]) or any(repeats_a_key(item) for _, item in value[1])
    return isinstance(value, list) and any(map(repeats_a_key, value))


@settings(max_examples=300)
@given(documents)
@example('[{"a": null, "b": 1.10}, {"a": "", "b": 1.1}, {"b": 12345678901234567890123}, {"a": [], "b": "1.10"}]')
@example('[{"a": 1, "a": 2}, {"a": 3, "a": 4}, {"a": 5, "a": 6}]')
@example('[{"a": {"b": 1}, "a.b": 2}, {"a": {}, "a.b": 3}, {"a": null, "a.b": 4}]')
def test_dense_spelling_loses_no_value(document):
    text = f'{{"long enough to be respelt": {document}}}'
    if dense(text) == text:
        assert repeats_a_key(read_json(text))
    else:
        assert read_dense(dense(text)) == read_json(text)


def test_json_inside_a_string_is_marked_as_such():
    inner = json.dumps([{"id": at, "note": f"n {at}"} for at in range(4)])
    assert read_dense(dense(json.dumps({"body": inner}))) == an_object([("body", ("embedded", read_json(inner), True))])


def test_a_python_repr_keeps_its_values():
    value = [{"id": 10**25 + at, "ok": at > 1, "note": None, "says": 'it\'s "None"\n\\n'} for at in range(3)]
    assert read_dense(dense(repr(value))) == read_json(json.dumps(value))


@given(st.lists(strings.filter(lambda text: "\ud83d" not in text) | st.just("\U000e0001\x7f"), min_size=1, max_size=4))
def test_every_string_of_a_python_repr_is_read_back(texts):
    value = {"long enough to be respelt": texts}
    assert read_dense(dense(repr(value))) == read_json(json.dumps(value))


def test_an_api_list_takes_under_half_its_tokens():
    runs = [{"run_id": 900 + at, "state": "done", "owner": {"login": f"u{at}", "staff": False}} for at in range(40)]
    text = json.dumps({"runs": runs})
    assert estimate_tokens(dense(text)) < 0.4 * estimate_tokens(text)


def test_data_in_a_field_of_a_repr_is_unescaped():
    inner = json.dumps({"ticket": "T-9", "state": "open"}, indent=2)
    assert dense(f"Reply(body={inner!r}, final=True)") == "Reply(body=`{ticket:T-9,state:open}`, final=True)"


def test_code_in_yaml_in_json_keeps_every_character():
    document = yaml.safe_dump({"run": "while go:\n    if done:\n        break  # \\ é\n" * 5})
    assert document in dense(json.dumps({"manifest": document}))


def test_respelt_output_of_a_command_says_so():
    lines = "\n".join(json.dumps({"sensor": at, "reading": "within range"}) for at in range(3))
    assert dense(lines).startswith("[data respelt]\n{sensor:0,reading:within range}\n")


def test_an_indented_object_is_respelt_only_if_it_holds_records():
    settings = {"strict": True, "paths": {"lib": ["src/lib"]}, "target": "es2022"}
    assert dense(json.dumps(settings, indent=2)) == json.dumps(settings, indent=2)
    assert "name|size" in dense(json.dumps({"files": [{"name": n, "size": ord(n)} for n in "abc"]}, indent=2))


@pytest.mark.parametrize(
    "text",
    [
        "Pump 1 at 10%\rPump 2 at 25%\rPump 3 at 40%\r",
        "retries = \x1b[31m10\x1b[m\x1b[32m25\x1b[m",
        "@@ -1 +1 @@\nwe do \x1b[31mnot\x1b[m ship abroad",
        "7\x1b[5C8",
        r'level=info share="\\\\host\\new\\table\\rows\\today.txt"',
        "{'retry': True, 'limit': None, 'n': 1}\n" + '{"retry": true, "limit": null, "n": 1}',
        '-{"retry":true,"limit":null,"n":1}\n+{"retry": true, "limit": null, "n": 1}',
        '{"amount": 10, "currency": "EUR", "amount": 25}',
    ],
)
def test_what_could_lose_its_meaning_keeps_its_bytes(text):
    assert dense(text) == text


def test_colours_that_only_decorate_go():
    assert dense("\x1b[1m\x1b[32mok\x1b[0m: 12 \x1b[33mfiles\x1b[0m") == "ok: 12 files"


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("\x1b[31m10\x1b[m\x1b[32m25\x1b[m", "10 25"),
        ("\x1b[31m10\x1b[m\x1b[32m-25\x1b[m", "10 -25"),
        ("(a)\x1b[4C(b)", "(a) (b)"),
        ("\x1b[2K\x1b[1Ga.py\x1b[m\x1b[K:\x1b[32m7", "a.py:7"),
        ("see \x1b]8;;https://example.org\x07this\x1b]8;;\x07", "see this"),
    ],
)
def test_stripping_terminal_codes_glues_no_values(text, plain):
    assert strip_terminal_codes(text) == plain


def test_json_that_is_cut_off_says_so_and_does_not_pass_half_a_number_for_whole():
    text = json.dumps({"station": "north pier", "depths": [1200, 3400, 5678]})[:-4]
    assert dense(text) == "{station:north pier,depths:[1200,3400]}, 56 (cut off in the original)"


def test_data_in_a_string_that_is_cut_off_within_an_escape_is_still_respelt():
    text = json.dumps({"body": json.dumps([{"quay": at, "name": "é"} for at in range(9)], ensure_ascii=False)})
    assert "quay" in dense(text[:-9])
    assert dense(text[:-9]).count("quay") == 1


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
FRAGMENTS += [
    "a,b\n",
    "1,2\n" * 6,
    "<table>",
    "<tr><td>1</td>" * 6,
    "</table>",
    "- a: 1\n  b: 2\n" * 6,
    "[1]," * 6,
    "```",
]
FRAGMENTS += ["--- a\n", "+++ b\n", "@@ -1\n", "A  B\n", "1  2\n" * 6, "(1, 'a'), " * 6, "<![", "{\n"]
noise = st.lists(st.sampled_from(FRAGMENTS), max_size=80).map("".join)
damaged = st.builds(lambda text, at, junk: text[:at] + junk + text[at + 9 :], documents, st.integers(0, 200), noise)
cut_off = st.builds(lambda text, at: json.dumps({"body": text})[:at], documents, st.integers(20, 300))


@settings(max_examples=300)
@given(noise | damaged | cut_off | st.text(), st.integers(0, 300))
def test_no_text_makes_a_digester_raise_or_overrun(text, tokens):
    short = digest(text, tokens, estimate_tokens)
    assert not short or estimate_tokens(short) <= tokens
    assert isinstance(dense(text), str)
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())
    for verbatim in (False, True):
        outline = outline_of(text, verbatim=verbatim)
        assert isinstance(outline.render(range(0, len(outline.pieces), 2)), str)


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


def test_characters_that_cannot_be_sent_stay_escaped():
    assert dense(r'{"long enough to be respelt": "a\n\u0000\ud83d"}').endswith(r'"a\n\u0000\ud83d"}')
