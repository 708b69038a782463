"""Real `create_agent` loops around a model that is a function, and tools that look their result up."""

from collections.abc import Callable

import shapes
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import BaseTool


class FunctionModel(BaseChatModel):
    reply: Callable
    """From the messages and the tools of a call to one of the core's messages, and the usage to report if any."""

    @property
    def _llm_type(self):
        return "function"

    def bind_tools(self, tools, **_):
        return self.bind(tools=tools)

    def _generate(self, messages, stop=None, run_manager=None, tools=(), **_):
        reply, usage = self.reply(messages, tools)
        [message] = as_langchain(reply)
        if usage:
            message.usage_metadata = {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "total_tokens": usage.input_tokens + usage.output_tokens,
                "input_token_details": {"cache_read": usage.cache_reads, "cache_creation": usage.cache_writes},
            }
        return ChatResult(generations=[ChatGeneration(message=message)])


class LookupTool(BaseTool):
    result: Callable
    """From the id of a call to its result."""

    def invoke(self, input, config=None, **_):
        return ToolMessage(self._run(input["id"]), tool_call_id=input["id"], name=self.name)

    def _run(self, call_id):
        return self.result(call_id)


def as_langchain(message):
    return convert_to_messages(shapes.openai(message))


def conversation(reply, specs, result, system, middleware, checkpointer=None):
    """A function that takes each of the user's messages in turn. A middleware's own state needs a `checkpointer`."""
    tools = [
        LookupTool(name=spec["name"], description=spec["description"], args_schema=spec["parameters"], result=result)
        for spec in specs
    ]
    model, history = FunctionModel(reply=reply), []
    agent = create_agent(model, tools, system_prompt=system or None, middleware=middleware, checkpointer=checkpointer)
    config = {"recursion_limit": 10**6, "configurable": {"thread_id": "benchmark"}}

    def say(text):
        given = {"messages": [*history, {"role": "user", "content": text}]}
        if checkpointer:
            agent.invoke(given, config, durability="exit")
        else:
            history[:] = agent.invoke(given, config)["messages"]

    return say
