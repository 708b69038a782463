"""Real graphs around a scripted model, which records what it is sent."""

from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import Field

from jevgc_langgraph import JevContextNode, JevMiddleware
from tests.history_faults import page, read

CONFIG = {"configurable": {"thread_id": "t1"}, "recursion_limit": 1000}


def config(thread):
    return {**CONFIG, "configurable": {"thread_id": thread}}


class Scripted(BaseChatModel):
    """`script(messages)` gives each reply."""

    script: Any
    prompts: Any = Field(default_factory=list)
    offers: Any = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[convert_to_openai_tool(tool)["function"]["name"] for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=(), **options):
        self.prompts.append(messages)
        self.offers.append(list(tools))
        return ChatResult(generations=[ChatGeneration(message=self.script(messages))])


def calling(tool, call_id="c", /, **args):
    return AIMessage("", tool_calls=[{"name": tool, "args": args, "id": call_id}])


def reader():
    """Asked to "read 3 9", it reads pages 3 to 8. It runs any other "tool argument=value", and else says "done"."""

    def script(messages):
        last = messages[-1]
        words = next(m for m in reversed(messages) if m.type == "human").text.split("\n")[0].split()
        if words[0] == "read":
            n = int(last.tool_call_id.removeprefix("read")) + 1 if isinstance(last, ToolMessage) else int(words[1])
            return calling("read", f"read{n}", n=n) if n < int(words[2]) else AIMessage("done")
        if last.type == "human" and "=" in " ".join(words):
            name, _, value = " ".join(words[1:]).partition("=")
            return calling(words[0], **{name: value})
        return AIMessage("done")

    return Scripted(script=script)


class ViewState(MessagesState):
    llm_input_messages: list


def loop(node, state=MessagesState, model_node=None, **options):
    graph = StateGraph(state)
    graph.add_node("context", node)
    graph.add_node("model", model_node or node.model_node)
    graph.add_node("tools", ToolNode(node.tools))
    graph.add_edge(START, "context").add_edge("context", "model").add_edge("tools", "context")
    graph.add_conditional_edges("model", tools_condition)
    return graph.compile(**options)


def node_graph(gc, model, tools=(read,), system=None, checkpointer=None, **options):
    return loop(
        JevContextNode(gc, model=model, tools=tools, system=system, offers_recall=True, **options),
        checkpointer=checkpointer,
    )


def view_graph(gc, model, tools=(read,), system=None, checkpointer=None, **options):
    node = JevContextNode(
        gc, model=model, tools=tools, system=system, offers_recall=True, output_key="llm_input_messages", **options
    )
    return loop(node, ViewState, checkpointer=checkpointer)


def agent(gc, model, tools=(read,), system=None, checkpointer=None, **options):
    middleware = [JevMiddleware(gc, **options)]
    return create_agent(model, list(tools), system_prompt=system, middleware=middleware, checkpointer=checkpointer)


def ask(graph, text, config=CONFIG, history=()):
    return graph.invoke({"messages": [*history, ("user", text)]}, config)["messages"]


def results(messages):
    return [message.text for message in messages if isinstance(message, ToolMessage)]


def transcript(messages):
    return results(JevContextNode.restore(messages))


def pages(*bounds):
    return [page(n) for n in range(*bounds)]


def text_of(messages):
    return "\n".join(message.text for message in messages)
