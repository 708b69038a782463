"""One agent with jev-gc for any client, so that a test is written once for LangChain and for Strands."""

import re

from tests.history_faults import SYSTEM, read
from tests.providers.base import Call, Reply
from tests.providers.clients import LANGCHAIN


class LangChainAgent:
    def __init__(self, gc, model, tools, system, **options):
        from langgraph.checkpoint.memory import InMemorySaver

        from tests.langgraph.helpers import agent

        build = options.pop("build", agent)
        self.graph, self.state = build(gc, model, tools, system, InMemorySaver(), **options), []

    def say(self, text):
        from tests.langgraph.helpers import ask

        self.state = ask(self.graph, text)

    @property
    def calls(self):
        from jevgc_langgraph import JevContextNode

        replies = [message for message in JevContextNode.restore(self.state) if message.type == "ai"]
        return [(call["name"], call["args"]) for reply in replies for call in reply.tool_calls]


class StrandsAgent:
    def __init__(self, gc, model, tools, system, **options):
        from strands import Agent, tool

        from jevgc_strands import JevHooks

        hooks = [JevHooks(gc, **options)]
        self.say = Agent(
            model=model, tools=[*map(tool, tools)], system_prompt=system, hooks=hooks, callback_handler=None
        )

    @property
    def state(self):
        return self.say.messages

    @property
    def calls(self):
        uses = [block["toolUse"] for message in self.state for block in message["content"] if "toolUse" in block]
        return [(use["name"], use["input"]) for use in uses]


def agent_on(client, server, gc, *, name=None, model_options=None, tools=(read,), system=SYSTEM, **options):
    """It has `say(text)`, the saved messages as `state`, and their `calls`. `tools` are plain functions."""
    kind, key = (LangChainAgent, "model") if client in LANGCHAIN else (StrandsAgent, "model_id")
    model = client.model(server, **({key: name} if name else {}), **model_options or {})
    return kind(gc, model, tools, system, **options)


def within_reach(request):
    """The names of the tools that a request declares, adds or describes."""
    return {*request.tools, *request.added, *re.findall(r'^\{"name":"(\w+)"', request.text, re.MULTILINE)}


def use(name, /, **arguments):
    """A reply that calls a tool in the way that the request offers it. The tool must be within reach."""

    def reply(request):
        assert name in within_reach(request)
        is_direct = name in request.tools or name in request.added
        return Reply(
            calls=[Call(name, arguments) if is_direct else Call("call_tool", {"name": name, "arguments": arguments})]
        )

    return reply
