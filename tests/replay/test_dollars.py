"""Our model of the bill, against what a loopback provider with a real cache bills."""

import anthropic
import pytest

from jevgc_core.replay import Baseline, Totals, Transcript
from jevgc_core.replay.sweep import BudgetTrial, budgets_for, recommended
from tests.cli.helpers import chat
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import tool_loop
from tests.providers.cache import MINUTE, Clock
from tests.providers.clients import KEY
from tests.replay.helpers import TASK, read_log, total_of, write_lines

MODEL, USD_PER_TOKEN = "claude-sonnet-4-5", 3e-6
SYSTEM = "Mind the rules. " * 1000


def page(number):
    return f"Page {number} says that the parcel was held at the depot for another day. " * 80


def request_log(path, cache_control, system=lambda step: SYSTEM):
    """Run an agent that pauses for ten minutes now and then, and log all but its system prompt."""
    clock, records, messages = Clock(1_700_000_000), [], [{"role": "user", "content": TASK}]
    tools = [{"name": "read", "input_schema": {"type": "object"}}]
    with AnthropicServer(tool_loop(12), thinking=False, clock=clock) as server:
        client = anthropic.Anthropic(base_url=server.url, api_key=KEY)
        for step in range(12):
            clock.advance(10 * MINUTE if step % 4 == 3 else 5)
            body = {"model": MODEL, "max_tokens": 100, "messages": messages, "tools": tools}
            marker = {"cache_control": cache_control} if cache_control else {}
            response = client.messages.create(system=system(step), **body, **marker).model_dump(exclude_none=True)
            records.append({"timestamp": clock(), "request": body, "response": response})
            results = [{"type": "tool_result", "tool_use_id": response["content"][-1]["id"], "content": page(step)}]
            messages = [
                *messages,
                {"role": "assistant", "content": response["content"]},
                {"role": "user", "content": results},
            ]
    [transcript], _ = read_log(write_lines(path / "log.jsonl", records))
    return transcript, server


@pytest.mark.parametrize(
    ("marker", "write_price"),
    [({"type": "ephemeral"}, 1.25), ({"type": "ephemeral", "ttl": "1h"}, 2), (None, 1)],
    ids=["five minutes", "an hour", "no cache"],
)
def test_the_bill_follows_the_cache_that_the_usage_shows(tmp_path, marker, write_price):
    transcript, server = request_log(tmp_path, marker)
    billed = sum(one.tokens - 0.9 * one.cache_read + (write_price - 1) * one.cache_write for one in server.requests)
    total = total_of([transcript])
    assert total.recorded_usd == pytest.approx(billed * USD_PER_TOKEN)
    assert total.original_usd == pytest.approx(total.recorded_usd, rel=0.03)
    assert total.cache_misses == 0


def test_what_the_log_leaves_out_is_counted_and_takes_room_in_the_budget(tmp_path):
    transcript, server = request_log(tmp_path, {"type": "ephemeral"})
    unlogged = server.count(SYSTEM)
    assert Baseline(transcript).pricing.unlogged_tokens == pytest.approx(unlogged, rel=0.15)
    total = total_of([transcript], budget_tokens=3 * unlogged)
    assert total.collections > 0
    assert total.over_budget == 0
    assert total.tokens > unlogged * total.calls


def test_a_miss_that_the_log_does_not_explain_is_borne_by_both(tmp_path):
    steady = total_of([request_log(tmp_path, {"type": "ephemeral"})[0]])
    transcript, _ = request_log(tmp_path, {"type": "ephemeral"}, lambda step: f"Mode {step >= 9}. {SYSTEM}")
    total = total_of([transcript])
    assert total.cache_misses == 1
    assert total.original_usd == pytest.approx(total.recorded_usd, rel=0.03)
    assert total.usd > steady.usd


def test_an_unknown_model_has_no_dollars_and_no_share_in_their_total():
    known, unknown = (Transcript("run", chat(["a"]), model=model) for model in (MODEL, "home-made"))
    assert (total_of([unknown]).usd, total_of([unknown]).recorded_tokens) == (None, None)
    total = total_of([known, unknown])
    assert (total.usd, total.unpriced_calls, total.is_priced) == (total_of([known]).usd, 2, False)


def trial(budget, ratio, regrets=0, over_budget=0):
    return BudgetTrial(
        budget, Totals(100, bill=ratio, original_bill=1, regretted_calls=regrets, over_budget=over_budget)
    )


@pytest.mark.parametrize(
    ("trials", "best"),
    [
        ([trial(1, 0.5, 2), trial(2, 0.7)], 1),
        ([trial(1, 0.69), trial(2, 0.7)], 2),
        ([trial(1, 0.3, 30), trial(2, 0.7, 2)], 2),
        ([trial(1, 0.3, over_budget=50), trial(2, 0.7)], 2),
        ([trial(1, 0.9, 20), trial(2, 0.99), trial(3, 1.02)], None),
    ],
    ids=["cheaper", "as cheap", "many regrets", "not kept", "no saving"],
)
def test_which_budget_is_recommended(trials, best):
    assert getattr(recommended(trials), "budget", None) == best


def test_the_budgets_tried_fit_the_runs():
    messages = [{"role": "system", "content": SYSTEM}, *chat([page(n) for n in range(5)])]
    baseline = Baseline(Transcript("run", messages))
    budgets, sizes = budgets_for([baseline]), [charge.tokens for charge in baseline.charges]
    assert min(sizes) < budgets[0] <= 2 * min(sizes)
    assert budgets[-2] < 2 * max(sizes) <= budgets[-1]
