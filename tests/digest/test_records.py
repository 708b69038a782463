"""A shortened table shows whole rows where they stood, and its totals are right."""

import datetime
import json
import random
import re
from collections import Counter
from decimal import Decimal

import pytest

from jevgc_core.digest import Focus, digest, outline_of
from jevgc_core.tokens import estimate_tokens
from tests.digest.tables import COLUMNS, FORMS, delimited, html, markdown, rows_read, shipments


def page(text, question="", tokens=1500, **options):
    focus = Focus()
    focus.add(question, 1.0)
    shown = digest(text, tokens, estimate_tokens, focus, lead=True, **options)
    assert estimate_tokens(shown) <= tokens
    return shown


def fees(rows):
    return sum(Decimal(str(row["fee"])) for row in rows)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", FORMS)
def test_each_shown_value_stands_where_it_stood_and_totals_are_right(form, seed):
    rng = random.Random(f"{form} {seed}")
    rows = shipments(rng.randint(250, 500), seed)
    shown = page(FORMS[form](rows), "What do the held ones cost?", rng.randint(900, 2500))
    held = [row for row in rows if row["state"] == "held"]
    seen = rows_read(shown)

    assert seen == [row for row in rows if row in seen]
    assert len(seen) >= 5
    assert all(row in held for row in seen) or all(row in seen for row in held)
    assert f"[{len(seen)} of {len(rows)} rows]" in shown
    assert re.search(".*".join(COLUMNS), shown[shown.index(" rows]") :], re.DOTALL)
    assert re.search(
        rf"^fee: {min(r['fee'] for r in rows)} to {max(r['fee'] for r in rows)}; sum {fees(rows)}$", shown, re.M
    )
    assert re.search(rf"^the {len(held)} rows whose state is held: .*sum of fee {fees(held)}$", shown, re.M)
    for port, count in Counter(row["port"] for row in rows).items():
        assert f"{port} ({count})" in shown


@pytest.mark.parametrize("form", FORMS)
def test_any_choice_of_rows_is_rendered_whole_and_counted(form):
    rows, rng = shipments(80), random.Random(form)
    outline = outline_of(FORMS[form](rows))
    for size in (0, 1, 2, 30, 80):
        numbers = sorted(rng.sample(range(80), size))
        shown = outline.render([outline.rows[number] for number in numbers])
        assert rows_read(shown) == [rows[number] for number in numbers]
        assert f"[{size} of 80 rows]" in shown


@pytest.mark.parametrize("form", ["wrapped json", "json lines", "csv", "yaml"])
def test_rows_of_a_file_can_be_quoted(form):
    text = FORMS[form](shipments(300))
    shown = page(text, "held", verbatim=True)
    assert set(shown[shown.index(" rows]") :].splitlines()[1:]) - {"…"} <= set(text.splitlines())


def test_rows_that_bear_on_nothing_do_not_fill_the_room():
    assert 20 <= len(rows_read(page(json.dumps(shipments(3000)), tokens=20_000))) <= 50


def test_what_stands_around_a_table_is_shown():
    text = "Exit code: 0\n" + json.dumps({"total": 9120, "items": shipments(300), "cursor": "c_81"})
    assert all(fact in page(text) for fact in ("Exit code: 0", "9120", "c_81"))


def test_the_one_odd_record_of_a_log_is_shown():
    log = [{"at": at, "level": "info", "trace": f"t{at * 7919}"} for at in range(3000)]
    log[1717]["level"] = "audit"
    assert log[1717]["trace"] in page("\n".join(map(json.dumps, log)))


def test_sums_are_exact_and_values_keep_their_spelling():
    shown = page("[" + ",".join(f'{{"id": {at}, "rate": 0.10, "big": {10**30 + at}}}' for at in range(300)) + "]")
    assert "rate: 0.10 (300); sum 30.00" in shown
    assert f"sum {sum(10**30 + at for at in range(300))}" in shown
    assert "id: 0 to 299\n" in shown


def test_a_sum_says_when_rows_have_no_number_and_codes_are_not_added_up():
    rows = [{"zip": f"{at:05}", "dose": at if at % 3 else "", "box": {"depth": 2}} for at in range(300)]
    shown = page(json.dumps(rows))
    assert "dose: 1 to 299; sum 30000; given in 200 rows" in shown
    assert "box.depth: 2 (300); sum 600" in shown
    assert "distinct values in other columns: zip (300)" in shown


def test_a_row_of_totals_is_not_added_twice():
    rows = shipments(200)
    total = {"ref": "Summe", "port": "", "state": "", "kilos": "", "fee": fees(rows)}
    assert f"sum {fees(rows)} without the last row" in page(delimited([*rows, total]))


def test_database_rows_with_decimals_and_dates_are_added_up():
    rows = [(f"k{at}", Decimal("1.10"), datetime.date(2030, 1, 2), None) for at in range(300)]
    shown = page(repr(rows))
    assert "column 2: 1.10 (300); sum 330.00" in shown
    assert repr(rows[0]) in shown


def test_a_quoted_line_break_does_not_make_two_rows():
    rows = [row | {"note": "top,\nfragile"} for row in shipments(200)]
    assert "[200 rows in all]" in page(delimited(rows))


@pytest.mark.parametrize(
    "text",
    [
        FORMS["aligned"](shipments(300)) + "\n\n" + FORMS["aligned"](shipments(9)),
        FORMS["yaml"](shipments(300)) + "---\n" + FORMS["yaml"](shipments(9)),
        delimited(shipments(300)) + "S1,torn\n" + delimited(shipments(40)).partition("\n")[2],
        delimited(shipments(300)) + delimited(shipments(40)),
        delimited(shipments(300)).partition("\n")[2],
        FORMS["json lines"](shipments(300)) + "\nrestarting\n" + FORMS["json lines"](shipments(3)),
        "\n".join(f'\tkey{at}: "value",' for at in range(600)),
    ],
    ids=["two aligned", "two lists", "torn row", "two tables", "no header", "stray line", "code"],
)
def test_no_count_of_rows_is_given_where_it_could_be_wrong(text):
    assert not re.search(r"\d+ rows", page(text))


def test_cells_that_span_columns_give_no_profile():
    assert "sum" not in page(html(shipments(200)).replace("<td>S50003", '<td colspan="2">S50003'))


def test_a_bar_within_a_markdown_cell_parts_no_columns():
    rows = [row | {"port": r"Cork \| Cobh"} for row in shipments(200)]
    assert f"sum {fees(rows)}" in page(markdown(rows))


def test_rows_too_long_for_the_room_are_opened_and_keep_their_names():
    rows = [{"key": f"K{at}", "text": "Nothing to add here. " * 300 + f"Seal {at} was broken."} for at in range(8)]
    shown = page(json.dumps({"total": 77, "items": rows}), "Which seal was broken?", 500)
    assert "[8 rows in all]" in shown
    assert "77" in shown
    seals = list(re.finditer(r"Seal (\d) was broken", shown))
    assert seals
    assert all(re.findall(r"key: K(\d)", shown[: seal.start()])[-1] == seal[1] for seal in seals)


def test_a_table_too_large_to_profile_is_still_counted():
    shown = page(json.dumps(shipments(1000) * 60), "held")
    assert "[60000 rows in all]" in shown
    assert {row["state"] for row in rows_read(shown)} == {"held"}


def test_a_field_of_nested_data_stays_under_its_keys():
    rows = shipments(400)
    shown = page(json.dumps({"east": rows[:200], "west": {"quay": "Q4", "cargo": rows[200:]}}), "held")
    east, west = shown.split("west:")
    assert "east: list of 200" in east
    assert "quay: Q4" in west
    assert [row for row in rows[:200] if row in rows_read(east)] == rows_read(east) != []
    assert [row for row in rows[200:] if row in rows_read(west)] == rows_read(west) != []
