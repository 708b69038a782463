"""A Strands agent that reads a long log within a small budget. The model is scripted, so no key is needed."""

import json

from strands import Agent, tool
from strands.models import Model

from jevgc import JevGC
from jevgc_strands import JevHooks

PAGES = 20


@tool
def read_log(page: int) -> str:
    """Read one page of the shipping log."""
    return "\n".join(f"crate C{page}-{line} cleared gate {page + line}" for line in range(60))


class ScriptedModel(Model):
    """Reads every page, then recalls a line of the first and repeats the answer. Put a real model in its place."""

    def __init__(self):
        pages = [("read_log", {"page": page}) for page in range(PAGES)]
        self.calls = [*pages, ("recall", {"query": "crate C0-41"})]

    def get_config(self):
        return {}

    def update_config(self, **config):
        pass

    def structured_output(self, *args, **options):
        raise NotImplementedError

    async def stream(self, messages, *args, **options):
        yield {"messageStart": {"role": "assistant"}}
        if self.calls:
            name, arguments = self.calls.pop(0)
            yield {"contentBlockStart": {"start": {"toolUse": {"name": name, "toolUseId": f"call{len(self.calls)}"}}}}
            delta, reason = {"toolUse": {"input": json.dumps(arguments)}}, "tool_use"
        else:
            recalled = messages[-1]["content"][0]["toolResult"]["content"][0]["text"]
            delta, reason = (
                {"text": next(line for line in recalled.splitlines() if "C0-41 cleared" in line)},
                "end_turn",
            )
        yield {"contentBlockDelta": {"delta": delta}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": reason}}


gc = JevGC(budget_tokens=6000, store="sqlite://")
agent = Agent(model=ScriptedModel(), tools=[read_log], hooks=[JevHooks(gc)], callback_handler=None)
print("Answer:", str(agent("Which gate did crate C0-41 clear?")).strip())

stats = gc.stats()
print(f"Sent {stats.tokens_sent:,} of {stats.tokens_original:,} tokens in {stats.calls} calls.")
print(f"agent.messages still holds all {len(agent.messages)} messages.")
