"""A shown line stays under its own headings, and a sentence keeps what negates it."""

import json
import random
import re
import textwrap

import pytest

from jevgc_core.digest import Focus, digest, outline_of, sentences, values_in
from jevgc_core.tokens import estimate_tokens


def page(text, question="", tokens=400, **options):
    focus = Focus()
    focus.add(question, 1.0)
    return digest(text, tokens, estimate_tokens, focus, lead=True, **options)


def showing(text, cue, verbatim=True):
    outline = outline_of(text, verbatim=verbatim)
    return outline.render([place for place, piece in enumerate(outline.pieces) if cue in piece])


def numbered(marks, separator):
    return "".join(f"{10 + at}{separator}    use({mark})\n" for at, mark in enumerate(marks))


def hunks(marks):
    return "".join(f"@@ -{mark[1:]},2 +{mark[1:]},2 @@\n keep()\n-old()\n+use({mark})\n" for mark in marks)


GROUPS = {
    "search hits": lambda name, marks: f"{name}\n{numbered(marks, ':')}\n",
    "search hits without blank lines": lambda name, marks: f"{name}\n{numbered(marks, ':')}",
    "search hits with context": lambda name, marks: f"{name}\n{numbered(marks, '-')}--\n90:end\n\n",
    "git diff": lambda name, marks: (
        f"diff --git a/{name} b/{name}\nindex 1..2\n--- a/{name}\n+++ b/{name}\n{hunks(marks)}"
    ),
    "plain diff": lambda name, marks: f"--- {name}\n+++ {name}\n{hunks(marks)}",
    "head": lambda name, marks: f"==> {name} <==\n# Title\n\n" + "\n\n".join(marks) + "\n",
    "banners": lambda name, marks: f"--- {name} ---\n== Part ==\n" + "\n\n".join(marks) + "\n",
    "folders": lambda name, marks: f"{name}:\n" + "\n".join(marks) + "\n\n",
    "pytest": lambda name, marks: f"_____ {name} _____\n\n--- Captured log ---\n" + "\nE   ".join(marks) + "\n",
    "unittest": lambda name, marks: f"======\nFAIL: {name}\n------\nTraceback\n\n" + "\n".join(marks) + "\n",
    "commits": lambda name, marks: f"commit abcdef12 ({name})\n\n    " + "\n    ".join(marks) + "\n\n",
    "markdown": lambda name, marks: f"## {name}\n\n### Notes\n\n" + "\n\n".join(marks) + "\n",
    "functions": lambda name, marks: (
        f"def load(path='{name}'):\n    if ok:\n        " + "\n\n        ".join(marks) + "\n"
    ),
    "listing": lambda name, marks: f"     1→open('{name}') {{\n{numbered(marks, '→')}    20→}}\n",
}


@pytest.mark.parametrize("in_json", [False, True])
@pytest.mark.parametrize("form", GROUPS)
def test_each_shown_line_stands_under_its_own_heading(form, in_json):
    rng = random.Random(form)
    marks = iter(f"m{number}" for number in range(1000, 9999))
    groups = {f"{at:02}-src/f{at}.py": [next(marks) for _ in range(rng.randint(2, 8))] for at in range(60)}
    owners = {mark: name for name, own in groups.items() for mark in own}
    if "without" in form:  # there, only a name that does not start like a line number can be told from a hit
        owners = {mark: name[3:] for mark, name in owners.items()}
        groups = {name[3:]: own for name, own in groups.items()}
    text = "".join(GROUPS[form](name, own) for name, own in groups.items())
    source = json.dumps({"before": "x" * 3000, "output": text}) if in_json else text
    outline = outline_of(source)
    choices = [sorted(rng.sample(range(len(outline.pieces)), size)) for size in (15, 40, 100)]
    digested = page(source, " ".join(rng.sample(sorted(owners), 8)), 900)

    for shown in [digested, *map(outline.render, choices)]:
        for mark in re.finditer(r"m\d{4}", shown):
            above = shown[: mark.start()]
            assert re.findall(r"(?:\d\d-)?src/f\d+\.py", above)[-1] == owners[mark[0]]
            if "diff" in form:
                assert re.findall(r"@@ -(\d+)", above)[-1] == mark[0][1:]
    assert len(re.findall(r"m\d{4}", digested)) >= 8
    if not in_json:
        lines = iter(text.splitlines())
        assert all(line in lines for line in digested.splitlines()[1:] if line != "…")
        assert digested.startswith(f"[{len(text.splitlines())} lines in all]")


def test_a_run_of_lines_keeps_its_bytes_and_blank_lines_under_its_class():
    lines = ["import os", "", "class Till:", "    rate = 1", "", "    def sum(", "        self,", "    ):"]
    source = "\r\n".join([*lines, "        a = 1", "", "        b = 2", "x = 1"])
    shown = outline_of(source, verbatim=True).render([8, 9, 10])
    assert shown == "…\nclass Till:\r\n…\n    def sum(\r\n…\n        a = 1\r\n\r\n        b = 2\r\n…"


def test_a_diff_names_its_file_once():
    shown = showing(GROUPS["git diff"]("a.py", ["m1000", "m1001"]), "m1001")
    assert shown == "diff --git a/a.py b/a.py\n…\n@@ -1001,2 +1001,2 @@\n…\n+use(m1001)"


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        ("Intro\nText\n| bay | depth |\n|---|---|\n| A | 1 |\n| B | CUE |\n", "| bay | depth |"),
        ("Intro\n\nbay,depth\nA,1\nB,CUE\n", "bay,depth"),
        ("Intro\nNever do any of these:\n- wipe\n- CUE\n", "Never do any of these:"),
        ("hosts:\n- name: a\n  port: 1\n- name: b\n  zone: 2\n  port: CUE\n", "- name: b"),
        ('[\n  {\n    "id": 1\n  },\n  {\n    "id": 2,\n    "a": 0,\n    "b": "CUE"\n  }\n]', '"id": 2'),
        ("x = 1\n# The cashier of a branch must never\n# Refund CUE without a manager.\ny = 2\n", "must never"),
        ("x = 1\nYou may refund CUE to any card that was\nnot reported stolen.\ny = 2\n", "not reported stolen."),
        ("<p>\n<tr>\n <td>Cork</td>\n <td>CUE</td>\n <td>7</td>\n</tr>", "Cork</td>\n <td>CUE</td>\n <td>7"),
        ("first\nlib/a.js:1:" + "word " * 900 + "CUE", "lib/a.js:1:"),
    ],
)
def test_a_line_comes_with_what_it_would_be_misread_without(text, needed):
    assert needed in showing(text, "CUE")


def test_the_lines_of_a_log_are_not_taken_for_one_sentence():
    assert showing("\n".join(f"copying file number {at} to the share" for at in range(9)), "4").count("copying") == 1


@pytest.mark.parametrize("width", range(30, 90, 7))
def test_wrapped_prose_is_cut_at_its_sentences(width):
    rule = "Whatever Dr. Okafor says, a porter must never release Crate 17 to a driver."
    filler = " ".join(f"The gate of the {side} yard opens at dawn." for side in ["north", "south", "old", "new"] * 20)
    shown = page(textwrap.fill(f"{filler} {rule} {filler}", width), "release crate 17", 120)
    assert rule in shown
    assert all(line.strip("… ").endswith(".") for line in shown.splitlines()[1:] if line != "…")


def test_records_that_end_in_a_carriage_return_are_lines():
    shown = page("".join(f"Pump {at} at {at % 90}%\r" for at in range(500)), "pump 321")
    assert shown.startswith("[500 lines in all]\nPump 0 at 0%\n")
    assert "Pump 321 at 51%" in shown


@pytest.mark.parametrize(
    ("odd", "question"),
    [
        ("worker 9 FAILED job", ""),
        ("quorum lost", ""),
        ("worker 9 served 仓库已满", "哪个仓库已满？"),
        ("worker 9 served Zoë queries", "the query of zoe"),
    ],
)
def test_a_page_of_a_log_has_its_start_its_end_and_the_line_that_matters(odd, question):
    log = [f"worker {at % 7} served job j{at * 7919} in {at % 300} ms" for at in range(9000)]
    log[7000] = odd
    shown = page("\n".join(log), question)
    assert all(line in shown for line in (log[0], odd, log[-1]))


def test_a_long_line_is_cut_where_it_does_not_fit():
    shown = page("; ".join(f"bay {at} holds {at * 3} crates" for at in range(80)), "bay 58", 400)
    assert "bay 58 holds 174 crates" in shown
    assert "1 line of" in shown


def test_a_text_that_fits_is_left_whole():
    assert page("<denied>\nArray<string>") == "<denied>\nArray<string>"


def test_sentences_are_whole_in_any_script():
    said = (
        "Do not\nship before Friday, e.g. Monday. Ask Mr. Ito about v1.2! 不要退款。好吗？\n"
        "Steps\nThese two:\n1. Pack it. Then\n   weigh it.\n- Seal it\n| a. B | c |\n```\nx = 1. Y\n\ny\n```\nयह है। ठीक"
    )
    assert sentences(said) == [
        "Do not ship before Friday, e.g. Monday.",
        "Ask Mr. Ito about v1.2!",
        "不要退款。",
        "好吗？",
        "Steps",
        "These two:",
        "1. Pack it. Then weigh it.",
        "- Seal it",
        "| a. B | c |",
        "```\nx = 1. Y\n\ny\n```",
        "यह है।",
        "ठीक",
    ]


def test_pasted_code_is_not_joined_into_a_sentence():
    assert sentences("total = a + b\nreturn total") == ["total = a + b", "return total"]


def test_values_are_what_cannot_be_guessed():
    assert values_in("Send A-17 and 4242 to src/app.py via getUser, please.") == {
        "A-17",
        "4242",
        "src/app.py",
        "getUser",
    }


def test_a_line_of_a_diff_comes_with_the_block_around_it():
    diff = "@@ -1,4 +1,5 @@\n class Till:\n+    def close(self):\n+        a = 1\n+        CUE\n"
    assert showing(diff, "CUE") == "@@ -1,4 +1,5 @@\n class Till:\n+    def close(self):\n…\n+        CUE"


def test_a_field_comes_with_the_fields_that_name_its_object():
    order = {"order": {"id": "O-7", "kind": "gift", "wrap": "plain " * 60, "total": "CUE"}}
    assert showing(json.dumps(order), "CUE", verbatim=False) == " order:\n  id: O-7\n  kind: gift\n…\n  total: CUE"


def test_a_short_list_in_a_document_does_not_make_it_a_table():
    document = {"method": "Stir it well. " * 60, "steps": [{"n": at, "do": "wait " * 30} for at in range(6)]}
    assert outline_of(json.dumps(document)).unit == "fields"


def test_a_digest_uses_its_room():
    log = "\n".join(f"港{at * 7919} {'ok ' * (at % 9)}" for at in range(2000))
    assert all(0.8 * tokens < estimate_tokens(page(log, tokens=tokens)) <= tokens for tokens in (300, 1000, 4000))


def test_lines_of_fields_are_no_wrapped_sentence():
    lines = [f'node={at} label "berth number {at}"' for at in range(8)] + ['node=8 label "All done."']
    assert showing("\n".join(lines), "node=3").count("node=") == 1


@pytest.mark.parametrize(
    "record",
    [
        "<box>\n <id>B{0}</id>\n <port>{1}</port>\n <kg>{0}.5</kg>\n</box>\n",
        "---\nid: B{0}\nport: {1}\nkg: {0}.5\n",
        '[[box]]\nid = "B{0}"\nport = "{1}"\nkg = {0}.5\n\n',
        "-[ RECORD {0} ]--\nid   | B{0}\nport | {1}\nkg   | {0}.5\n",
    ],
)
def test_a_record_of_several_lines_is_shown_whole(record):
    records = [record.format(at, "Oslo" if at % 50 == 7 else "Riga") for at in range(1, 301)]
    shown = page("".join(records), "Which boxes go to Oslo?")
    assert shown.startswith("[300 records in all")
    assert shown.count("Oslo") == sum(text.strip() in shown for text in records if "Oslo" in text) == 6
    assert shown.count("kg") == sum(text.strip() in shown for text in records) * record.count("kg")
