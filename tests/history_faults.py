"""Faults in the handling of history that users of other context managers have reported, each written once.

An entry point subclasses `Driver` and runs every scenario:

@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_fault(scenario):
    scenario(MyDriver)

The model is a script behind the loopback Claude server, which refuses unpaired calls, a wrong role order, empty
blocks and stale thinking. Faults that need a framework's own types (an orphan in the input, message metadata, the
message stream, subgraphs) are in that framework's tests.
"""

import json
import re
from contextlib import contextmanager
from itertools import pairwise

from jevgc import JevGC
from tests.fake_jev import FakeJev
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import Call, Reply, tool_loop

BUDGET = 4000
TASK = "Find out why the Rotterdam shipment is late."
SYSTEM = "You are a careful logistics assistant."
SCENARIOS = []


class Driver:
    """One entry point around a real client of `server`.

    `tools` are plain functions with a docstring. With `recall=False` the application keeps the recall tool from the
    model. `gc` may be replaced between turns, to play a restart.
    """

    def __init__(self, gc, server, tools, system, recall):
        self.gc, self.server, self.tools, self.system, self.recall = gc, server, tools, system, recall
        self.histories = {}

    def turn(self, history, text, thread):
        """Add the user's `text` to the stored `history`, run to the answer, and return what is then stored."""
        raise NotImplementedError

    def results(self, history):
        """The text of each tool result in a stored history, as the application would read it."""
        raise NotImplementedError

    def say(self, text, thread="t1"):
        self.histories[thread] = self.turn(self.histories.get(thread, []), text, thread)


def page(n, lines=40):
    """About 600 tokens that no other page shares."""
    return "\n".join(f"page {n} line {i}: crate C{n}x{i} cleared gate {n * 7 + i} with no delay" for i in range(lines))


def read(n: int) -> str:
    """Read a page of the shipping log."""
    return page(n)


def plan(*replies):
    """A script from replies, or functions of the request. Once they run out, it answers "done"."""

    def script(number, request):
        reply = replies[number] if number < len(replies) else Reply("done")
        return reply(request) if callable(reply) else reply

    return script


def call(name, **args):
    return Reply(calls=[Call(name, args)])


def reads(count, start=0):
    return [call("read", n=n) for n in range(start, start + count)]


def rewrites(requests):
    """How many requests do not begin with the one before."""
    return sum(new.messages[: len(old.messages)] != old.messages for old, new in pairwise(requests))


@contextmanager
def chat(driver, script, tools=(read,), system=SYSTEM, recall=True, thinking=True, **settings):
    """No request may be refused, and nothing may fail open."""
    with JevGC(**{"budget_tokens": BUDGET} | settings) as gc, AnthropicServer(script, thinking=thinking) as server:
        agent = driver(gc, server, list(tools), system, recall)
        yield agent, server.accepted
        assert server.refusals == []
        assert gc.stats().failures == agent.gc.stats().failures == 0


def scenario(function):
    SCENARIOS.append(function)
    return function


@scenario
def call_and_result_stay_or_go_together(driver):
    with chat(driver, plan(*reads(1), Reply("Read it.")), budget_tokens=500) as (agent, sent):
        agent.say(TASK)
        agent.say("And then?")
    assert sent[-1].texts("user")[-1] == "And then?"
    assert page(0) not in sent[-1].text


@scenario
def parallel_calls_are_one_unit(driver):
    def read(n: int) -> str:
        """Read a page. Every other one is long."""
        return page(n, 3 if n % 2 else 400)

    with chat(driver, tool_loop(8, parallel=2), [read]) as (agent, sent):
        agent.say(TASK)
    assert all(len(m.calls) == 2 for request in sent for m in request.messages if m.role == "assistant")
    assert all(request.tokens <= BUDGET for request in sent)


@scenario
def long_signed_tool_loop_shrinks_inside_the_turn(driver):
    """Also the role order, stale signatures and reasoning parted from its call, which the server would refuse."""
    with chat(driver, tool_loop(30)) as (agent, sent):
        agent.say(TASK)
    assert len(sent) == 31
    assert agent.gc.stats().collections >= 2
    assert all(request.tokens <= BUDGET for request in sent)
    assert [request.texts("tool")[-1] for request in sent[1:]] == [page(n) for n in range(30)]
    assert all(m.calls for request in sent for m in request.messages if m.role == "assistant")
    for old, new in pairwise(sent):
        if not rewrites([old, new]) and all(m.thinking for m in old.messages if m.role == "assistant"):
            assert new.messages[-2].thinking
    assert any(request.messages[-2].thinking for request in sent[15:])


@scenario
def task_and_system_prompt_survive(driver):
    def read(n: int) -> str:
        """Read a long page."""
        return page(n, 2000)

    with chat(driver, tool_loop(3), [read], budget_tokens=1500) as (agent, sent):
        agent.say(TASK)
    assert all(request.texts("system") == [SYSTEM] and request.texts("user") == [TASK] for request in sent)
    assert all(request.tokens <= 1500 for request in sent)


@scenario
def a_failing_jev_loses_nothing(driver):
    with FakeJev("rubbish") as jev, chat(driver, tool_loop(14), jev=jev.settings) as (agent, sent):
        agent.say(TASK)
        assert agent.results(agent.histories["t1"]) == [page(n) for n in range(14)]
    assert jev.requests
    assert all(request.tokens <= BUDGET and "Welcome" not in request.text for request in sent)


@scenario
def overhead_past_the_budget_is_reported_without_a_loop(driver):
    system = page(0, 700)
    with chat(driver, plan(), system=system) as (agent, sent):
        agent.say("hi")
    [request] = sent
    assert (request.texts("system"), request.texts("user")) == ([system], ["hi"])
    assert agent.gc.stats().over_budget == 1


@scenario
def fixed_overhead_is_counted(driver):
    def manual(n: int) -> str:
        return ""

    manual.__doc__ = page(98, 60)
    with chat(driver, tool_loop(10), [read, manual], system=page(99, 60), budget_tokens=6000) as (agent, sent):
        agent.say(TASK)
    assert all(request.tokens <= 6000 for request in sent)
    assert agent.gc.stats().tokens_sent >= sum(request.tokens for request in sent)


@scenario
def one_huge_result_is_paged_and_recall_is_never_stubbed(driver):
    huge = json.dumps([{"crate": f"C{n}", "note": f"cleared gate {n * 31} on day {n % 28}"} for n in range(3500)])
    pages = []

    def dump() -> str:
        """Dump the database."""
        return huge

    def go_on(request):
        text, _, footer = request.texts("tool")[-1].rpartition("\n[Characters ")
        pages.append(text)
        return call("recall", ref=JevGC.span_id(huge), offset=int(re.search(r"offset=(\d+)", footer)[1]))

    script = plan(call("dump"), call("recall", ref=JevGC.span_id(huge)), go_on, go_on, go_on)
    with chat(driver, script, [dump]) as (agent, sent):
        agent.say(TASK)
    assert len(huge) > 200_000
    assert JevGC.span_id(huge) in sent[1].text
    assert all(request.tokens <= BUDGET for request in sent)
    assert all(len(text) > 1000 for text in pages)
    assert huge.startswith("".join(pages))


@scenario
def a_huge_user_message_is_paged_and_recalled(driver):
    pasted = f"{TASK}\n{page(5, 2000)}"
    with chat(driver, plan(call("recall", ref=JevGC.span_id(pasted), query="C5x1234"))) as (agent, sent):
        agent.say(pasted)
    assert TASK in sent[0].text
    assert JevGC.span_id(pasted) in sent[0].text
    assert "crate C5x1234 cleared gate 1269" in sent[1].texts("tool")[-1]
    assert all(request.tokens <= BUDGET for request in sent)


@scenario
def unchanged_parts_are_counted_once(driver):
    counted = []

    def count(text):
        counted.append(text)
        return len(text) // 3

    with chat(driver, plan(), token_counter=count) as (agent, _):
        for text in (TASK, "Thanks.", "Bye."):
            agent.say(text)
    for part in (read.__doc__, SYSTEM, TASK):
        assert sum(part in text for text in counted) == 1


@scenario
def what_was_sent_stays_between_collections(driver):
    with chat(driver, plan(*reads(14)), budget_tokens=8000) as (agent, sent):
        agent.say(TASK)
        for _ in range(5):
            agent.say("ok")
    assert 1 <= rewrites(sent) <= agent.gc.stats().collections < len(sent) / 3
    assert rewrites(sent[-6:]) <= 1


@scenario
def originals_and_pins_outlive_the_process(driver):
    lookups = [call("recall", ref=JevGC.span_id(page(1))), call("recall", ref="0123456789")]
    with chat(driver, plan(*reads(14), *[Reply("done")] * 3, *lookups), budget_tokens=6000) as (agent, sent):
        agent.say(TASK)
        assert page(2) not in sent[-1].text
        agent.gc.pin(JevGC.span_id(page(2)), thread="t1")
        agent.say("ok")
        with JevGC(budget_tokens=6000) as agent.gc:
            agent.say("ok")
            assert rewrites(sent[-2:]) == 0
            agent.say("ok")
    assert page(2) in sent[-1].texts("tool")
    assert sent[-2].texts("tool")[-1] == page(1)
    assert sent[-1].texts("tool")[-1].startswith("Not found")


@scenario
def stubs_name_only_a_tool_on_offer(driver):
    for recall in (True, False):
        with chat(driver, tool_loop(12), recall=recall, store="sqlite://") as (agent, sent):
            agent.say(TASK)
        assert page(0) not in sent[-1].text
        assert ("recall" in sent[-1].text) == ("recall" in sent[-1].tools)
        assert "recall" in sent[-1].tools or not recall


@scenario
def the_models_own_arguments_hold_no_marker(driver):
    def write(text: str) -> str:
        """Write a file."""
        return f"wrote {len(text)} characters"

    texts = [page(n) for n in range(12)]
    with chat(driver, plan(*(call("write", text=text) for text in texts)), [write]) as (agent, sent):
        agent.say(TASK)
    shown = [made.args["text"] for message in sent[-1].messages for made in message.calls]
    assert 0 < len(shown) < len(texts)
    assert set(shown) <= set(texts)


@scenario
def code_and_the_stored_history_get_originals(driver):
    with chat(driver, tool_loop(14)) as (agent, sent):
        agent.say(TASK)
        agent.say("ok")
        assert agent.results(agent.histories["t1"]) == [page(n) for n in range(14)]
    assert page(0) not in sent[-1].text


@scenario
def threads_stay_apart(driver):
    probes = [call("recall", ref=JevGC.span_id(page(1))), call("recall", query="crate C1x7 cleared gate")]
    with chat(driver, plan(*reads(12), Reply("done"), *probes)) as (agent, sent):
        agent.say(TASK, thread="alice")
        agent.say("Which gate did crate C1x7 clear?", thread="bob")
    assert sent[-1].texts("tool")[0].startswith("Not found")
    assert "page 1" not in sent[-1].text
