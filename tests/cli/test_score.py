import copy
import json

import pytest

from jevgc import JevGC
from jevgc.demo import sample_run
from jevgc_core.conversation.records import Tier
from jevgc_core.messages import ref_of
from jevgc_core.replay import Regret, replay, score
from jevgc_core.replay.transcripts import Transcript, read_transcripts
from jevgc_core.settings import Prices, load_settings
from tests.cli.helpers import chat, run_live

PRICES = Prices(cache_read=0.1, cache_write=1.25, cache_minimum=0)
FIRST = "Parcel PX-88410 is at depot/north/bay7."


def window(history):
    return history[:1] + history[1:][-2:]


@pytest.mark.parametrize("manager", [list, copy.deepcopy])
def test_sending_everything_scores_as_the_baseline(manager):
    totals = score(sample_run().messages, manager, tool_tokens=300).totals()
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


def test_a_replay_agrees_with_a_live_run():
    with JevGC(12_000, "sqlite://") as gc:
        views, stats = run_live(gc, "live"), gc.stats()
    run = replay(sample_run(), load_settings({"budget_tokens": 12_000}))
    assert [call.tokens for call in run.score.calls] == [view.tokens for view in views]
    assert run.score.totals()["bill"] == pytest.approx(stats.bill_estimate, rel=0.02)
    collected = [
        call for call, record in zip(run.record_calls, run.records, strict=True) if record.kind == "collection"
    ]
    assert collected == [number for number, view in enumerate(views, 1) if view.collected]
    assert run.tiers[0] == {Tier.WARM: 0, Tier.COLD: 0}
    assert 0 < run.tiers[-1][Tier.COLD] < views[-1].tokens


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
    converted = Transcript("converted", list(map(convert, sample.messages)))
    assert replay(converted, settings).score == replay(sample, settings).score


@pytest.mark.parametrize("name", ["api", "browser", "coding", "long", "mcp", "support"])
def test_recorded_runs_replay_within_budget(data, name):
    for transcript in read_transcripts(data / "traces" / f"{name}.jsonl.gz")[:3]:
        run = replay(transcript, load_settings({"budget_tokens": 16_000}))
        assert run.failures == 0
        assert 0 < max(call.tokens for call in run.score.calls) <= 16_000
