import pytest

from jevgc import InputError, JevGC, SpanRecord, Tier
from tests.core.chats import Chat, logs, work
from tests.spans.helpers import INVOICE, TASK, noise, observe

WEATHER = "The forecast for the harbour is stormy.\n" + logs(1, 20, 950)[0]
BASELINE = "The Maersk invoice comes to 1834.20 EUR, and it is stormy in the harbour."
POORER = "I could not find the amount."


@pytest.fixture(params=["spans", "messages"])
def gc(request):
    """An instance that has evicted the invoice and the forecast."""
    gc = JevGC(3000)
    if request.param == "spans":
        observe(gc, SpanRecord("read_mail", INVOICE), SpanRecord("forecast", WEATHER), *noise(40))
        gc.build_context(TASK)
    else:
        work(gc, Chat(), [INVOICE, WEATHER, *logs(40, 12)], thread=None)
    yield gc
    assert gc.stats().failures == 0


def test_findings_are_ranked_and_say_how_the_item_left(gc):
    invoice, weather = gc.analyze_regret(baseline_output=BASELINE, evicted_output=POORER)
    assert (invoice.span_id, weather.span_id) == (gc.span_id(INVOICE), gc.span_id(WEATHER))
    assert invoice.score > weather.score > 0
    assert invoice.terms[0] == "1834.20"
    assert "Maersk" in invoice.terms
    assert weather.terms == ["stormy"]
    assert invoice.transition in gc.transitions()
    assert (invoice.transition.span_id, invoice.transition.to_tier) == (invoice.span_id, Tier.COLD)
    assert invoice.reason == invoice.transition.reason != ""


def test_what_both_answers_say_is_no_regret(gc):
    assert gc.analyze_regret(BASELINE, BASELINE.upper()) == []
    assert [f.span_id for f in gc.analyze_regret(BASELINE, "Maersk: 1834.20 EUR. It comes.")] == [gc.span_id(WEATHER)]


def test_words_that_most_items_hold_are_no_regret(gc):
    assert gc.analyze_regret("The crate is at the harbour depot.", POORER) == []


def test_an_item_that_stayed_in_view_is_no_regret(gc):
    assert gc.analyze_regret("See qzx39.", POORER) == []


@pytest.mark.parametrize("ask", [{"ref": JevGC.span_id(INVOICE)}, {"query": "Maersk"}])
def test_a_recall_by_the_model_is_a_regret(gc, ask):
    for _ in range(2):
        assert "1834.20" in gc.recall(**ask)
    (finding,) = gc.analyze_regret(baseline_output="", evicted_output="")
    assert (finding.span_id, finding.recalls, finding.terms) == (gc.span_id(INVOICE), 2, [])


def test_a_miss_a_further_page_and_the_users_own_lookups_are_no_regret(gc):
    gc.recall(query="zeppelin")
    gc.recall(ref="r000")
    gc.recall(ref=gc.span_id(INVOICE), offset=100)
    gc.search_cold("Maersk")
    gc.rehydrate(gc.span_id(WEATHER))
    assert gc.analyze_regret() == []


def test_regrets_outlive_a_restart_and_stay_in_their_thread():
    work(first := JevGC(3000), chat := Chat(), [INVOICE, *logs(40, 12)])
    first.recall(query="Maersk", thread="t", messages=chat.messages)
    second = JevGC(3000)
    assert [finding.recalls for finding in second.analyze_regret(BASELINE, POORER, "t")] == [1]
    assert second.analyze_regret(BASELINE, POORER, "other") == []


def test_outputs_must_be_text():
    with pytest.raises(InputError, match="baseline_output"):
        JevGC().analyze_regret({"content": BASELINE}, POORER)
