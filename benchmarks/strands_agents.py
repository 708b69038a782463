"""Real Strands agents around a model that is a function, and tools that look their result up."""

import shapes
from strands import Agent
from strands.models import Model
from strands.tools import PythonAgentTool

from jevgc_core.messages import Message, Result

USUAL_WINDOW = 200_000  # what Strands assumes of a model that does not say


class NeedsLiveModel(Exception):
    """The manager asked for a summary, which no recording holds."""


class FunctionModel(Model):
    def __init__(self, reply, window):
        self.reply, self.window, self.asked_for_summary = reply, window, False

    def update_config(self, **config):
        raise NotImplementedError

    def get_config(self):
        return {"context_window_limit": self.window or USUAL_WINDOW}

    def structured_output(self, *arguments, **options):
        raise NotImplementedError

    async def summarize(self, *arguments, **options):
        self.asked_for_summary = True
        raise NeedsLiveModel  # Strands logs it and goes on, so `conversation` raises it again

    async def stream(self, messages, tool_specs=None, system_prompt=None, **_):
        system = [{"role": "system", "content": system_prompt}] if system_prompt else []
        reply, usage = self.reply([*system, *messages], tool_specs or [])
        yield {"messageStart": {"role": "assistant"}}
        blocks = [({}, {"text": reply.text})] if reply.text else []
        for call in reply.calls:
            blocks.append(
                ({"toolUse": {"toolUseId": call.id, "name": call.name}}, {"toolUse": {"input": call.arguments}})
            )
        for start, delta in blocks:
            yield {"contentBlockStart": {"start": start}}
            yield {"contentBlockDelta": {"delta": delta}}
            yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if reply.calls else "end_turn"}}
        if usage:
            counts = {
                "inputTokens": usage.input_tokens,
                "outputTokens": usage.output_tokens,
                "totalTokens": usage.input_tokens + usage.output_tokens,
                "cacheReadInputTokens": usage.cache_reads,
                "cacheWriteInputTokens": usage.cache_writes,
            }
            yield {"metadata": {"usage": counts, "metrics": {"latencyMs": 0}}}


def conversation(reply, specs, result, system, window=None, **options):
    """A function that takes each of the user's messages in turn. `reply` also gives the usage to report, if any."""

    def look_up(use, **_):
        answer = Message("tool", (Result(use["toolUseId"], result(use["toolUseId"])),))
        return shapes.strands(answer)[0]["content"][0]["toolResult"]

    tools = [
        PythonAgentTool(
            spec["name"],
            {"name": spec["name"], "description": spec["description"], "inputSchema": {"json": spec["parameters"]}},
            look_up,
        )
        for spec in specs
    ]
    model = FunctionModel(reply, window)
    agent = Agent(model=model, tools=tools, system_prompt=system or None, callback_handler=None, **options)

    def say(text):
        agent(text)
        if model.asked_for_summary:
            raise NeedsLiveModel

    return say
