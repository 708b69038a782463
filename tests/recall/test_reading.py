"""Recall of one original is exact, fits its room, and always advances."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevgc_core.recall.reading import read_lines, read_matches, read_page
from jevgc_core.tokens import estimate_tokens
from tests.digest.tables import FORMS, rows_read, shipments

FOOTER = re.compile(r'\n\[Characters \d+ to (\d+) of \d+\. For more: ref="r1", offset=\1\]\Z')
LOG = "\n".join(f"entry {number}" for number in range(1, 501))


def matches(text, query, tokens=600):
    """The answer, and those at each offset that it names."""
    answers = [read_matches(text, "r1", query, 0, tokens, estimate_tokens)]
    while more := re.search(r"offset=(\d+)\]\Z", answers[-1]):
        answers.append(read_matches(text, "r1", query, int(more[1]), tokens, estimate_tokens))
    assert max(map(estimate_tokens, answers)) <= tokens
    return answers


@given(st.text("ab é港\r\n", max_size=200), st.integers(1, 20), st.integers(1, 200))
def test_pages_add_up_to_the_original(piece, times, tokens):
    text, read = piece * times if tokens > 60 else piece, ""
    while True:
        answer = read_page(text, "r1", len(read), tokens, estimate_tokens)
        assert estimate_tokens(answer) <= max(tokens, 60)
        if not (footer := FOOTER.search(answer)):
            break
        assert footer.start()
        read += answer[: footer.start()]
        assert len(read) == int(footer[1])
    assert read + answer == text


def test_an_offset_past_the_end_says_so():
    assert read_page("abc", "r1", 9, 100, estimate_tokens) == "[No more: r1 has 3 characters.]"


@pytest.mark.parametrize(
    ("lines", "first", "last"),
    [
        ("120-123", 120, 123),
        ("L120-L123", 120, 123),
        ("lines 120 to 123", 120, 123),
        ("[120, 123]", 120, 123),
        ("120", 120, 120),
        ("498-", 498, 500),
        ("498-900", 498, 500),
        ("-3", 498, 500),
        ("0:2", 1, 2),
    ],
)
def test_a_range_of_lines_is_read_as_a_model_writes_it(lines, first, last):
    wanted = [f"entry {number}" for number in range(first, last + 1)]
    assert read_lines(LOG, "r1", lines, 500, estimate_tokens).split("\n") == [
        *wanted,
        f"[Lines {first} to {last} of 500.]",
    ]


def test_a_long_range_names_the_rest():
    *shown, footer = read_lines(LOG, "r1", "10-400", 200, estimate_tokens).split("\n")
    assert footer.endswith(f'lines="{10 + len(shown)}-400"]')


def test_a_listing_is_read_by_its_own_numbers():
    listing = "Output:\n" + "\n".join(f"{number:6}\tcode {number}" for number in range(300, 400))
    assert read_lines(listing, "r1", "350", 200, estimate_tokens).startswith("   350\tcode 350\n[")


def test_a_line_longer_than_a_page_goes_on_by_characters():
    assert FOOTER.search(read_lines("a\n" + "word " * 900, "r1", "2", 100, estimate_tokens))


@pytest.mark.parametrize(("lines", "said"), [("600-700", "has lines 1 to 500"), ("the top", "such as")])
def test_a_wrong_range_is_explained(lines, said):
    assert said in read_lines(LOG, "r1", lines, 200, estimate_tokens)


@pytest.mark.parametrize("form", FORMS)
def test_a_query_gives_every_matching_row_once_in_order_and_counts_them(form):
    rows = shipments(600)
    held = [row for row in rows if row["state"] == "held"]
    answers = matches(FORMS[form](rows), "HELD")
    assert [row for answer in answers for row in rows_read(answer)] == held
    assert answers[0].startswith(f"[{len(held)} of 600 rows match.]")
    assert f"{len(held) - len(rows_read(answers[0]))} are left out" in answers[0]
    assert "none is left" in answers[-1]


def test_all_words_of_a_query_must_be_in_one_row():
    rows = shipments(300)
    wanted = [row for row in rows if (row["state"], row["port"]) == ("held", "Cork")]
    assert rows_read("".join(matches(FORMS["csv"](rows), "held Cork"))) == wanted


def test_a_phrase_goes_before_its_words_apart_and_says_so():
    text = "disk full on a\nfull backup of disk b\nnothing"
    (answer,) = matches(text, "disk full")
    assert answer.startswith("[1 of 3 lines match. 1 more have its words apart")
    assert matches(text, "disk, full")[0].startswith("[2 of 3 lines have all the words.]")


def test_a_number_does_not_match_within_another():
    assert matches(LOG + "\nrate 17.5 or 3.17", "17")[0].startswith("[1 of 501 lines match.]")


@pytest.mark.parametrize(
    ("value", "query"), [("仓库已满", "仓库"), ("Zoë", "zoe"), ("a\nПривет", "привет"), ("a\nb2", "b2")]
)
def test_a_query_finds_any_script_through_escapes(value, query):
    rows = [{"n": at, "note": value if at == 5 else "none"} for at in range(9)]
    assert matches(json.dumps(rows), query)[0].startswith("[1 of 9 rows match.]")


def test_partial_matches_are_called_partial():
    (answer,) = matches("crate was weighed\ncrate lost\nweighing the crates\nnothing", "weigh crate today")
    assert answer.startswith("[2 of 4 lines match in part. None has all the words")


def test_no_match_says_how_much_was_searched():
    assert matches(LOG, "zebra")[0].startswith("[0 of 500 lines match.")


def test_a_match_longer_than_a_page_is_marked_and_passed():
    rows = [{"id": at, "text": "seal " + "word " * 900} for at in range(6)]
    answers = matches(json.dumps(rows), "seal", 300)
    assert len(answers) == 6
    assert all("too long for a page" in answer for answer in answers)
