"""Real Strands agents on the real clients. Their model is a script behind a loopback server."""

from contextlib import contextmanager

from strands import Agent, tool

from jevgc import JevGC
from jevgc_strands import JevHooks
from tests.history_faults import BUDGET, SYSTEM, call, read
from tests.providers.clients import STRANDS_ANTHROPIC

READ = tool(read)


class Rig:
    def __init__(self, gc, server, client):
        self.gc, self.server, self.client, self.sent = gc, server, client, server.accepted

    def model(self, **options):
        return self.client.model(self.server, **options)

    def agent(self, **options):
        defaults = {"tools": [READ], "system_prompt": SYSTEM, "hooks": [JevHooks(self.gc)], "callback_handler": None}
        return Agent(model=options.pop("model", None) or self.model(), **defaults | options)


@contextmanager
def rig(script, client=STRANDS_ANTHROPIC, budget=BUDGET, refused=(), settings=None, **options):
    """Nothing may fail open, and a request may be refused only under the rules in `refused`."""
    with JevGC(budget, **settings or {}) as gc, client.serve(script, **options) as server:
        yield Rig(gc, server, client)
        assert [refusal for refusal in server.refusals if refusal.rule not in refused] == []
        assert gc.stats().failures == 0


def results(messages):
    found = (block["toolResult"] for message in messages for block in message["content"] if "toolResult" in block)
    return [result["content"][0]["text"] for result in found]


def recall_of(text):
    return call("recall", ref=JevGC.span_id(text))
