"""Spans from real agents. Only the model is scripted."""

import asyncio

import pytest
import strands
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langgraph.checkpoint.memory import InMemorySaver
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry import trace
from strands.telemetry import tracer as strands_tracer

from tests.providers.base import Call, Reply
from tests.providers.clients import langchain_openai_chat, strands_openai
from tests.providers.openai_chat import OpenAIChatServer
from tests.spans.helpers import INVOICE, TASK, attached


def read_mail(folder: str) -> str:
    """Read the newest mail."""
    return INVOICE


def ask_agent(name: str) -> str:
    """Ask a shipping agent."""
    return f"{name} says the ship is in Gdańsk"


def open_quay() -> str:
    """Open the quay."""
    raise PermissionError("the quay is locked")


def calling(*calls):
    return lambda number, request: Reply(calls=[calls[number]]) if number < len(calls) else Reply("Nothing to add")


CALLS = (Call("read_mail", {"folder": "accounts"}), Call("ask_agent", {"name": "Ola"}), Call("open_quay"))


def assert_read(gc, thread):
    context = gc.build_context(TASK, 8000, thread)
    assert gc.rehydrate(gc.span_id(INVOICE), thread) == INVOICE
    for part in ("read_mail", "accounts", INVOICE, "Ola says the ship is in Gdańsk", "failed", "the quay is locked"):
        assert part in context
    assert "Nothing to add" not in context


@pytest.mark.parametrize("thread", [None, "t"])
@pytest.mark.parametrize("mode", ["", "gen_ai_latest_experimental"])
@pytest.mark.parametrize("place", ["", ",gen_ai_span_attributes_only"])
def test_a_strands_agent(gc, monkeypatch, mode, place, thread):
    monkeypatch.setenv("OTEL_SEMCONV_STABILITY_OPT_IN", mode + place)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", attached(gc))  # the global provider can be set only once
    monkeypatch.setattr(strands_tracer, "_tracer_instance", None)
    with OpenAIChatServer(calling(*CALLS)) as server:
        strands.Agent(
            model=strands_openai(server),
            tools=[strands.tool(tool) for tool in (read_mail, ask_agent, open_quay)],
            trace_attributes={"gen_ai.conversation.id": thread} if thread else None,
            callback_handler=None,
        )(TASK)
    assert_read(gc, thread)
    assert gc.stats().spans == 3


@pytest.fixture
def instrumented(gc):
    LangChainInstrumentor().instrument(tracer_provider=attached(gc))
    yield
    LangChainInstrumentor().uninstrument()


@pytest.mark.usefixtures("instrumented")
@pytest.mark.parametrize("thread", [None, "t"])
@pytest.mark.parametrize("run", ["invoke", "ainvoke"])
def test_an_instrumented_langgraph_graph(gc, run, thread):
    with OpenAIChatServer(calling(*CALLS)) as server:
        tools, saver = [read_mail, ask_agent, open_quay], InMemorySaver() if thread else None
        graph = create_agent(langchain_openai_chat(server), tools, checkpointer=saver)
        given = {"messages": [("user", TASK)]}, {"configurable": {"thread_id": thread} if thread else {}}
        with pytest.raises(PermissionError):
            graph.invoke(*given) if run == "invoke" else asyncio.run(graph.ainvoke(*given))
    assert_read(gc, thread)
    assert gc.stats().spans == 3


class Shelves(BaseRetriever):
    count: int

    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(f"Shelf {n} holds cocoa.", metadata={"row": n}) for n in range(self.count)]


@pytest.mark.usefixtures("instrumented")
@pytest.mark.parametrize("count", [2, 30])
def test_an_instrumented_retriever(gc, count):
    Shelves(count=count).invoke("where are the beans")
    context = gc.build_context(TASK)
    assert "where are the beans" in context
    assert all(context.count(f"Shelf {n} holds cocoa.") == 1 for n in range(count))
