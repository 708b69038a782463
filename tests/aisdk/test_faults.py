import anthropic
import pytest

from jevgc import JevGC
from jevgc_aisdk import jev_prepare_step
from tests.aisdk.helpers import claude_loop, claude_tool
from tests.history_faults import SCENARIOS, TASK, Driver, page, read
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import tool_loop


class KeepsOriginals(Driver):
    carry = False

    def turn(self, history, text, thread):
        prepare = jev_prepare_step(map(claude_tool, self.tools), gc=self.gc, find_tools=False)
        messages = [*history, {"role": "user", "content": text}]
        return claude_loop(
            self.server, prepare, messages, self.tools, carry=self.carry, thread=thread, system=self.system
        )

    def results(self, history):
        answers = (m["content"] for m in history if m["role"] == "user" and isinstance(m["content"], list))
        return [block["content"] for blocks in answers for block in blocks]


class CarriesTheView(KeepsOriginals):
    carry = True

    def results(self, history):
        return super().results(self.gc.restore(history, "t1"))


@pytest.mark.parametrize("driver", [KeepsOriginals, CarriesTheView])
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_fault(scenario, driver):
    scenario(driver)


def loop(server, gc):
    return claude_loop(
        server, jev_prepare_step([claude_tool(read)], gc=gc), [{"role": "user", "content": TASK}], [read]
    )


def test_an_overflow_is_retried_and_not_repeated_on_every_call():
    with JevGC() as gc, AnthropicServer(tool_loop(20), window=4000) as server:
        loop(server, gc)
    assert 1 <= len(server.refusals) <= 3
    assert server.accepted[-1].texts("tool")[-1] == page(19)
    assert gc.stats().failures == 0


@pytest.mark.parametrize("collects", [True, False])
def test_an_overflow_that_cannot_be_helped_is_raised(collects):
    with AnthropicServer(tool_loop(1), window=10) as server, pytest.raises(anthropic.BadRequestError):
        loop(server, JevGC() if collects else None)
    assert len(server.requests) == 1
