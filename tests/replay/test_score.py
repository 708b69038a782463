import ast
import copy
import inspect
import json

import pytest

from jevgc import JevGC
from jevgc.demo import sample_run
from jevgc_core.messages import ref_of
from jevgc_core.replay import Baseline, Regret, Transcript, regrets, replay, score
from jevgc_core.replay.logs import read_transcripts
from jevgc_core.settings import Prices, load_settings
from tests.cli.helpers import chat, run_live

PRICES = Prices(cache_read=0.1, cache_write=1.25, cache_minimum=0)
FIRST = "Parcel PX-88410 is at depot/north/bay7."


def window(history):
    return history[:1] + history[1:][-2:]


@pytest.mark.parametrize("manager", [list, copy.deepcopy])
def test_sending_everything_scores_as_the_baseline(manager):
    totals = score(sample_run().messages, manager).totals()
    assert totals["calls"] == 31
    assert (totals["tokens"], totals["bill"]) == (totals["original_tokens"], totals["original_bill"])
    assert totals["regretted_calls"] == 0


def test_the_cache_holds_only_up_to_the_first_change():
    first, second, third = score(chat(["one " * 50, "two " * 50]), window, prices=PRICES).calls
    assert first.bill == 1.25 * first.tokens
    assert second.bill == pytest.approx(0.1 * first.tokens + 1.25 * (second.tokens - first.tokens))
    assert third.bill == pytest.approx(0.1 * first.tokens + 1.25 * (third.tokens - first.tokens))
    assert third.tokens < third.original_tokens


def test_only_the_manager_pays_for_its_own_tool():
    assert {call.tokens - call.original_tokens for call in score(chat(["a"]), list, added_tokens=90).calls} == {90}


def test_a_hidden_value_that_is_used_is_a_regret():
    found = score(chat([FIRST, "Nothing."], answer="It is PX-88410, or else PX-99999."), window)
    assert found.regrets == [Regret(3, ["PX-88410"], ref_of(FIRST), "lookup")]


def test_a_value_in_escaped_arguments_is_a_regret():
    messages = chat([FIRST, "Nothing.", "Sent."])
    messages[5]["tool_calls"][0]["function"]["arguments"] = json.dumps({"note": "see\nPX-88410"})
    assert [(regret.call, regret.values) for regret in score(messages, window).regrets] == [(3, ["PX-88410"])]


def test_a_value_that_shows_inside_a_longer_one_is_no_regret():
    assert not score(chat([FIRST, "See /srv/depot/north/bay7/list"], answer="At depot/north/bay7"), window).regrets


def rewriting(text):
    """A manager that puts this text in place of the first result."""
    return lambda history: [{**one, "content": text} if at == 2 else one for at, one in enumerate(history)]


ORDERS = json.dumps([{"order": "ord_4471", "city": "Porto"}, {"order": "ord_9902", "city": "Ghent"}])
CODE = "1\tdef send_parcel(order):\n2\t    return courier.book(order.address, express=True)"


@pytest.mark.parametrize(
    ("original", "shown", "answer", "is_regret"),
    [
        (FIRST, "Names seen: PX-88410, QQ-1234", "It is PX-88410", True),
        (FIRST, "… Parcel PX-88410 …", "It is PX-88410", False),
        (FIRST, "… PX-88410 is at …", "It is PX-88410", False),
        (ORDERS, "order,city\nord_4471,Porto", "Refund ord_4471", False),
        (ORDERS, "order|n\n" + "x|1\n" * 50 + "ord_9902|2", "Refund ord_9902", False),
        (ORDERS, "Names seen: zzz_1, ord_4471, yyy_2", "Refund ord_4471", True),
        (CODE, "Names seen: send_parcel, courier.book", "Change send_parcel", True),
        (CODE, "[line 1]\ndef send_parcel(order):", "Change send_parcel", False),
    ],
)
def test_a_value_is_shown_only_beside_what_it_stood_beside(original, shown, answer, is_regret):
    assert bool(score(chat([original], answer=answer), rewriting(shown)).regrets) == is_regret


@pytest.mark.parametrize("sign", ["", "-"])
def test_an_edit_needs_the_line_that_it_quotes(sign):
    line, messages = "return courier.book(order.address, express=True)", chat([CODE, "Edited."])
    messages[3]["tool_calls"][0]["function"]["arguments"] = json.dumps({"old": f"{sign}    {line}"})
    assert [regret.values for regret in score(messages, rewriting("def send_parcel(order):")).regrets] == [[line]]
    assert not score(messages, rewriting(f"…\n{line}")).regrets


@pytest.mark.parametrize("name", ["api", "mcp", "support"])
def test_dense_spelling_alone_causes_no_regret(data, name):
    transcripts = read_transcripts(data / "traces" / f"{name}.jsonl.gz")[:12]
    runs = [replay(Baseline(transcript)) for transcript in transcripts]
    respelt = [run for run in runs if {made.record.kind for made in run.records.values()} == {"admission"}]
    assert respelt
    assert [regret for run in respelt for regret in run.score.regrets] == []


def test_the_judge_shares_no_code_with_the_digesters():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(regrets))) if isinstance(node, ast.ImportFrom)]
    assert {node.module for node in imports if node.module.startswith("jevgc")} == {"jevgc_core.messages"}


def test_a_replay_agrees_with_a_live_run():
    with JevGC(12_000, "sqlite://", model=sample_run().model) as gc:
        views, stats = run_live(gc, "live"), gc.stats()
    run = replay(Baseline(sample_run()), load_settings({"budget_tokens": 12_000}))
    assert [call.tokens for call in run.score.calls] == [view.tokens for view in views]
    assert run.score.totals()["bill"] == pytest.approx(stats.bill_estimate, rel=0.02)
    assert sum(call.usd for call in run.score.calls) == pytest.approx(stats.usd, rel=0.02)
    collected = [made.call for made in run.records.values() if made.record.kind == "collection"]
    assert collected == [number for number, view in enumerate(views, 1) if view.collected]


def as_anthropic(message):
    if message["role"] == "tool":
        block = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
        return {"role": "user", "content": [block]}
    uses = [{"type": "tool_use", "id": id, "name": name, "input": input} for id, name, input in calls_of(message)]
    return {"role": message["role"], "content": [{"type": "text", "text": message["content"]}, *uses]}


def as_ai_sdk(message):
    if message["role"] == "tool":
        output = {"type": "text", "value": message["content"]}
        return {
            "role": "tool",
            "content": [{"type": "tool-result", "toolCallId": message["tool_call_id"], "output": output}],
        }
    uses = [
        {"type": "tool-call", "toolCallId": id, "toolName": name, "input": input}
        for id, name, input in calls_of(message)
    ]
    return {"role": message["role"], "content": [{"type": "text", "text": message["content"]}, *uses]}


def calls_of(message):
    calls = message.get("tool_calls", ())
    return [(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])) for call in calls]


@pytest.mark.parametrize("convert", [as_anthropic, as_ai_sdk])
def test_each_format_scores_the_same(convert):
    settings, sample = load_settings({"budget_tokens": 12_000}), sample_run()
    converted = Transcript("converted", list(map(convert, sample.messages)), model=sample.model)
    assert replay(Baseline(converted), settings).score == replay(Baseline(sample), settings).score


@pytest.mark.parametrize("name", ["api", "browser", "coding", "long", "mcp", "support"])
def test_recorded_runs_replay_within_budget(data, name):
    for transcript in read_transcripts(data / "traces" / f"{name}.jsonl.gz")[:3]:
        run = replay(Baseline(transcript), load_settings({"budget_tokens": 16_000}))
        assert run.failures == 0
        assert 0 < max(call.tokens for call in run.score.calls) <= 16_000
