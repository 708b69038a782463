import httpx
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from jevgc_langgraph import JevContextNode, JevMiddleware
from tests.history_faults import SCENARIOS, Driver
from tests.langgraph.helpers import ask, config, results, transcript
from tests.providers.clients import langchain_anthropic


class Collect(Driver):
    """A loop with no framework."""

    def turn(self, history, text, thread):
        history = [*history, {"role": "user", "content": text}]
        specs = [*map(convert_to_openai_tool, self.tools), *([self.gc.recall_tool] if self.recall else [])]
        tools = [
            {"name": spec["name"], "description": spec["description"], "input_schema": spec["parameters"]}
            for spec in (spec["function"] for spec in specs)
        ]
        functions = {tool.__name__: tool for tool in self.tools}
        functions["recall"] = lambda **args: self.gc.recall(**args, thread=thread, messages=history)
        with httpx.Client(base_url=self.server.url) as client:
            while True:
                view = self.gc.collect(history, thread, tools=tools, system=self.system)
                body = {"model": "claude", "system": self.system, "tools": tools, "messages": view.messages}
                blocks = client.post("/v1/messages", json=body).raise_for_status().json()["content"]
                history.append({"role": "assistant", "content": blocks})
                answers = [
                    {"type": "tool_result", "tool_use_id": use["id"], "content": functions[use["name"]](**use["input"])}
                    for use in blocks
                    if use["type"] == "tool_use"
                ]
                if not answers:
                    return history
                history.append({"role": "user", "content": answers})

    def results(self, history):
        lists = [m["content"] for m in history if m["role"] == "user" and isinstance(m["content"], list)]
        return [block["content"] for blocks in lists for block in blocks]


class Node(Driver):
    def turn(self, history, text, thread):
        node = JevContextNode(self.gc, tools=self.tools, system=self.system, offers_recall=self.recall)
        tools = [*self.tools, node.recall_tool] if self.recall else self.tools
        model, system = langchain_anthropic(self.server).bind_tools(tools), SystemMessage(self.system)
        graph = StateGraph(MessagesState)
        graph.add_node("context", node)
        graph.add_node("model", lambda state: {"messages": model.invoke([system, *state["messages"]])})
        graph.add_node("tools", ToolNode(tools))
        graph.add_edge(START, "context").add_edge("context", "model").add_edge("tools", "context")
        graph.add_conditional_edges("model", tools_condition)
        return ask(graph.compile(), text, config(thread), history)

    def results(self, history):
        return transcript(history)


@wrap_model_call
def without_recall(request, handler):
    return handler(request.override(tools=[tool for tool in request.tools if tool.name != "recall"]))


class Middleware(Driver):
    def turn(self, history, text, thread):
        middleware = [JevMiddleware(self.gc)] if self.recall else [without_recall, JevMiddleware(self.gc)]
        model = langchain_anthropic(self.server)
        agent = create_agent(model, self.tools, system_prompt=self.system, middleware=middleware)
        return ask(agent, text, config(thread), history)

    def results(self, history):
        return results(history)


@pytest.mark.parametrize("driver", [Collect, Node, Middleware], ids=lambda driver: driver.__name__)
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_fault(scenario, driver):
    scenario(driver)
