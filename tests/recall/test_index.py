"""A search over originals finds the right text, and a passage that can be read alone."""

import json

import pytest

from jevgc_core.archive.index import Index, keywords, passages
from jevgc_core.terms import terms
from tests.digest.tables import COLUMNS, FORMS, rows_read, shipments

OTHERS = {f"r{at}": f"Report {at} of the harbour. " * 80 for at in range(20)}


def found(text, query):
    texts, index = OTHERS | {"wanted": text}, Index()
    for ref, content in texts.items():
        index.add(ref, content)
    refs, weights = index.search(terms(query), texts, 10)
    return passages(terms(query), weights, [(ref, "", texts[ref]) for ref in refs])


@pytest.mark.parametrize("form", FORMS)
def test_a_row_comes_whole_with_its_columns(form):
    rows = shipments(300)
    best = found(FORMS[form](rows), "What was the fee of S50123?")[0]
    assert best.ref == "wanted"
    assert rows[123] in rows_read(best.text)
    assert all(column in best.text for column in COLUMNS)
    assert len(best.text) < 1500


def test_quoting_the_text_around_a_value_brings_it_back_from_one_line_of_json():
    filler = "Nothing of note happened. " * 200
    rows = [
        {"id": at, "body": f"{filler}The {at}th padlock opens with code K-{at}981 after dusk. {filler}"}
        for at in range(6)
    ]
    best = found(json.dumps(rows), "happened. The 4th padlock opens with code ___ after dusk. Nothing")[0]
    assert "K-4981" in best.text
    assert best.coverage == 1
    assert best.score > 1.5
    assert len(best.text) < 1500


def test_a_hit_comes_with_its_file():
    hits = "\n\n".join(f"lib/f{at}.py\n" + "\n".join(f"{n}:    call(x{at}y{n})" for n in range(90)) for at in range(9))
    assert "lib/f4.py\n" in found(hits, "x4y80")[0].text


def test_every_text_that_holds_the_words_gives_a_passage():
    texts = [(ref, "", f"{OTHERS['r1']}The gate code is {code}.") for ref, code in (("old", 11), ("new", 22))]
    best = passages(terms("gate code"), {"gate": 1, "code": 1}, texts)
    assert [passage.ref for passage in best] == ["old", "new"]


def test_nothing_outside_the_scope_is_found_or_sways_a_weight():
    alone, shared = Index(), Index()
    for index in (alone, shared):
        index.add("mine", "line one\\nwalrus \\u00e9tude")
    shared.add("theirs", "walrus")
    query = terms("walrus étude")
    assert shared.search(query, {"mine"}, 5) == alone.search(query, {"mine"}, 5)
    assert all(shared.holds("mine", term) for term in query)


def test_keywords_are_the_frequent_and_the_long():
    assert keywords("the the the manifest manifest of Rotterdam at sea", 2) == ["manifest", "rotterdam"]


def test_decimals_are_found_by_their_digits():
    track = json.dumps({"track": [round(50 + at * 0.0137, 4) for at in range(400)]})
    assert "52.7537" in found(track, "52.7263 52.74 ___ 52.7674")[0].text
