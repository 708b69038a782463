"""Plays a recorded run through a framework's agent with jev-gc, its real client and a loopback server."""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

from jevgc import JevGC
from jevgc_core.billing import default_budget, tariff_for
from tests.providers import clients
from tests.providers.base import Call, Reply
from tests.providers.cache import Clock

CLAUDE, GPT = "claude-sonnet-5-5", "gpt-5.6"
ANY_ARGUMENTS = {"type": "object", "properties": {}}


@dataclass
class Run:
    """What the user says, and what the model replies and when. Each turn ends in a reply without calls."""

    system: str
    requests: list[str]
    replies: list[Reply]
    times: list[float]
    results: dict[str, str]


class Outcome(NamedTuple):
    server: object
    stats: object
    tariff: object
    budget: int

    @property
    def bill(self):
        return self.server.bill(self.tariff)

    @property
    def ideal_bill(self):
        return self.server.ideal_bill(self.tariff)

    @property
    def largest_prompt(self):
        """After the first, which is sent before the provider has counted anything."""
        return max(request.tokens for request in self.server.requests[1:])


def run_of(messages, system):
    """Read OpenAI chat messages. A reply may have `at`, the second at which it was asked for."""
    run, ids, last = Run(system, [], [], [], {}), {}, None

    def reply(text, calls=(), at=0):
        run.replies.append(Reply(text if text.strip() or calls else "Done.", calls))
        run.times.append(max([at, *run.times[-1:]]))

    for message in messages:
        role, text = message["role"], message.get("content") or ""
        if role == "tool":
            run.results[ids[message["tool_call_id"]]] = text if text.strip() else "(empty)"
        elif role == "assistant":
            if last in (None, "answer"):
                run.requests.append("Go on.")
            made = message.get("tool_calls") or ()
            ids = {call["id"]: f"call_{len(run.replies)}_{at}" for at, call in enumerate(made)}
            reply(text.strip(), [_call(call["function"], ids[call["id"]]) for call in made], message.get("at", 0))
            last = "calls" if made else "answer"
        elif text.strip():
            if last == "calls":
                reply("")
            run.requests.append(f"{run.requests.pop()}\n\n{text}" if last == "user" else text)
            last = "user"
    if last != "answer":
        reply("")
    return run


def _call(function, call_id):
    try:
        arguments = dict(json.loads(function["arguments"]))
    except (TypeError, ValueError):
        arguments = {"input": function["arguments"]}
    return Call(re.sub(r"\W", "_", function["name"], flags=re.ASCII)[:64], arguments, call_id)


def play(run, client, settings=None, **server_options):
    """Play the run with the README's one line. The collector and the server share the run's clock."""
    clock = Clock(run.times[0])

    def script(number, request):
        clock.now = run.times[min(number + 1, len(run.times) - 1)]
        return run.replies[number]

    name = CLAUDE if issubclass(client.serve, clients.AnthropicServer | clients.BedrockServer) else GPT
    name = f"us.anthropic.{name}" if client is clients.STRANDS_BEDROCK else name
    tool_names = sorted({call.name for reply in run.replies for call in reply.calls})
    with (
        JevGC(store="sqlite://", clock=clock, **settings or {}) as gc,
        client.serve(script, clock=clock, **server_options) as server,
    ):
        drive = _on_langchain if client in clients.LANGCHAIN else _on_strands
        drive(run, gc, client, server, name, tool_names)
    tariff = tariff_for(name)
    return Outcome(server, gc.stats(), tariff, gc.settings.budget_tokens or default_budget(tariff))


def _on_langchain(run, gc, client, server, name, tool_names):
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_tool_call
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import StructuredTool

    from jevgc_langgraph import JevMiddleware

    @wrap_tool_call
    def recorded(request, handler):
        return ToolMessage(run.results.get(request.tool_call["id"], "(empty)"), tool_call_id=request.tool_call["id"])

    tools = [StructuredTool(name=each, description=each, args_schema=ANY_ARGUMENTS, func=str) for each in tool_names]
    middleware = [JevMiddleware(gc), recorded]
    agent = create_agent(client.model(server, model=name), tools, system_prompt=run.system, middleware=middleware)
    config, history = {"recursion_limit": 10**6, "configurable": {"thread_id": "run"}}, []
    for text in run.requests:
        history = agent.invoke({"messages": [*history, ("user", text)]}, config)["messages"]


def _on_strands(run, gc, client, server, name, tool_names):
    from strands import Agent
    from strands.tools import PythonAgentTool

    from jevgc_strands import JevHooks

    def recorded(use, **_):
        text = run.results.get(use["toolUseId"], "(empty)")
        return {"toolUseId": use["toolUseId"], "status": "success", "content": [{"text": text}]}

    specs = [{"name": each, "description": each, "inputSchema": {"json": ANY_ARGUMENTS}} for each in tool_names]
    tools = [PythonAgentTool(spec["name"], spec, recorded) for spec in specs]
    model = client.model(server, model_id=name)
    agent = Agent(model=model, tools=tools, system_prompt=run.system, hooks=[JevHooks(gc)], callback_handler=None)
    for text in run.requests:
        agent(text)
