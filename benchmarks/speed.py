"""The processor time of every way in, on a short and a long thread.

    python benchmarks/speed.py [--steps 20 1000] [--calls 100] [--only WORD...]

The thread is made up: each step has a log or a table of 1.4 kB, and each tenth ends a turn. The budget is 32,000
tokens, the store is on disk, and Jev is not asked. A way in that follows a conversation first takes in the whole
thread, and is then timed on each further call. The mean includes the calls that collect; the median does not.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean, median
from time import process_time
from types import SimpleNamespace

import model_wrappers
import scale
import shapes
import strands_agents
from click.testing import CliRunner
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, ModelRequest, ModelResponse
from langchain_agents import FunctionModel, as_langchain
from langgraph.graph import add_messages
from managers import collector
from mcp import Client
from scale import seconds
from table import heading, row

from jevgc import JevGC, JevSearch, ToolSelector, compact_history, load_catalog
from jevgc.adapters import Adapter, ModelCall, run
from jevgc.cli import main as command_line
from jevgc.demo import CATALOG
from jevgc.mcp_server import build_server
from jevgc_aisdk import jev_prepare_step
from jevgc_core.messages import Call, Message, Result, Text
from jevgc_langgraph import JevContextNode, JevMiddleware
from jevgc_strands import JevHooks

BUDGET, STEPS_A_TURN, SLOW_REPEATS = 32_000, 10, 3
OFF = {"enabled": False}
LOOK = {"name": "look", "description": "Look an order up.", "parameters": {"type": "object"}}
START_UPS = ("import jevgc", "from jevgc import JevGC", "from jevgc import JevGC; JevGC(store='sqlite://')")


def step(number):
    if number % STEPS_A_TURN == 0:
        return [
            Message("assistant", (Text(f"Batch {number} is in order."),)),
            Message("user", (Text("Now refund the next late order."),)),
        ]
    call = Call(f"c{number}", "look", json.dumps({"n": number}))
    return [Message("assistant", (call,)), Message("tool", (Result(call.id, scale.result(number, 20)),))]


class Thread:
    def __init__(self, steps, calls):
        task = Message("user", (Text("Find out why the orders are late."),))
        self.past = [task, *(message for number in range(1, steps + 1) for message in step(number))]
        self.future = [step(steps + number) for number in range(1, calls + 1)]

    def written(self, shape=shapes.openai):
        return [raw for message in self.past for raw in shape(message)]

    def follow(self, call, shape=shapes.openai, carry=lambda messages, answer: messages):
        """The time of `call` after each further step. `carry` gives the history that the caller goes on with."""
        messages, times = self.written(shape), []
        for new in [[], *self.future]:
            messages = [*messages, *(raw for message in new for raw in shape(message))]
            started = process_time()
            answer = call(messages)
            times.append(process_time() - started)
            messages = carry(messages, answer)
        return times[1:]

    def repeat(self, call):
        return [seconds(call, number) for number in range(len(self.future))]


def collect(shape, carried, gc, thread):
    return thread.follow(partial(gc.collect, thread="t"), shape, lambda old, view: view.messages if carried else old)


def acollect(gc, thread):
    return model_wrappers.follow_async(thread, partial(gc.acollect, thread="t"), shapes.openai)


def with_markers(gc, thread):
    """Claude's name brings prices and cache markers."""
    with collector(BUDGET, model="claude-sonnet-5-5") as priced:
        return thread.follow(partial(priced.collect, thread="t"), shapes.anthropic)


def own_adapter(gc, thread):
    """As the recipe for Google ADK calls it."""
    adapter = Adapter(gc)
    return thread.follow(
        lambda contents: run(adapter.prepare(ModelCall(contents, "t", keeps_originals=True))), shapes.gemini
    )


def first_collect(gc, thread):
    return [seconds(gc.collect, thread.written(), "t")]


def restart(gc, thread):
    messages, times = thread.written(), []
    for end in [*range(1, len(messages), 2 * STEPS_A_TURN), len(messages)]:
        gc.collect(messages[:end], "t")
    gc.close()
    for _ in range(SLOW_REPEATS):
        with JevGC(BUDGET, gc.settings.store, jev=OFF) as again:
            times.append(seconds(again.collect, messages, "t"))
    return times


def node(gc, thread):
    def reduce(messages, update):
        written = update.get("messages", [])
        return add_messages(messages, written) if isinstance(written, list) else written.value

    context, config = JevContextNode(gc), {"configurable": {"thread_id": "t"}}
    return thread.follow(
        lambda messages: context.invoke({"messages": messages}, config),
        lambda message: add_messages([], as_langchain(message)),
        reduce,
    )


def middleware(make, gc, thread):
    wrapper, model = make(gc), FunctionModel(reply=print)
    tools = [*load_catalog(CATALOG), *getattr(wrapper, "tools", ())]
    runtime = SimpleNamespace(execution_info=SimpleNamespace(thread_id="t"))

    def call(messages):
        request = ModelRequest(model=model, messages=messages, tools=tools, runtime=runtime)
        wrapper.wrap_model_call(request, lambda _: ModelResponse([]))

    return thread.follow(call, as_langchain)


def hooks(gc, thread):
    """Inside a real agent, whose own time is left out."""
    times, replies = [], iter([*(reply for reply, _ in thread.future), Message("assistant", (Text("Done."),))])
    results = {result.call_id: result.text for _, given in thread.future for result in given.results}

    class Timed(JevHooks):
        async def _prepare(self, context):
            started = process_time()
            prepared = await super()._prepare(context)
            times.append(process_time() - started)
            return prepared

    options = {"hooks": [Timed(gc)], "messages": thread.written(shapes.strands)}
    say = strands_agents.conversation(lambda *_: (next(replies), None), [LOOK], results.get, "", **options)
    say(None)
    for _, given in thread.future:
        if given.role == "user":
            say(given.text)
    return times[1:]


def prepare_step(collects, gc, thread):
    prepare = jev_prepare_step(demo_search(), gc=gc if collects else None)
    return thread.follow(partial(prepare, thread="t"), shapes.ai_sdk)


def recall(by, gc, thread):
    messages = thread.written()
    gc.collect(messages, "t")
    texts = [result.text for message in thread.past for result in message.results]

    def ask(number):
        text = texts[number * 7 % len(texts)]
        wish = gc.span_id(text) if by == "ref" else f"order {text[text.index('ord-') :][:12]}"
        gc.recall(**{by: wish}, thread="t", messages=messages)

    return thread.repeat(ask)


def compaction(gc, thread):
    return thread.follow(compact_history)


def mcp_tool(name, gc, thread):
    """With the client's time, in one process and without a transport."""

    async def calls():
        arguments, times = {"messages": thread.written()}, []
        async with Client(build_server(demo_search())) as client:
            for _ in range(SLOW_REPEATS + 1):
                started = process_time()
                answer = await client.call_tool(name, arguments)
                times.append(process_time() - started)
                assert not answer.is_error, answer.content
        return times[1:]

    return asyncio.run(calls())


def replay(gc, thread):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.json")
        path.write_text(json.dumps(thread.written()))
        arguments = ["replay", str(path), "--budget", str(BUDGET)]
        started = process_time()
        answer = CliRunner().invoke(command_line, arguments, catch_exceptions=False)
        assert answer.exit_code == 0, answer.output
        return [process_time() - started]


def demo_search():
    return JevSearch(load_catalog(CATALOG), ranker="bm25", jev=OFF)


def start_up(code, bytecode):
    """In a new process, whose own start is left out. A first one fills the folder of `bytecode`."""
    timed = f"import time; started = time.process_time(); {code}; print(time.process_time() - started)"
    variables = {**os.environ, "PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", timed]
    return [float(subprocess.check_output(command, env=variables)) for _ in range(SLOW_REPEATS + 1)][1:]


FORMATS = {
    "OpenAI": shapes.openai,
    "Anthropic": shapes.anthropic,
    "AI SDK": shapes.ai_sdk,
    "Strands": shapes.strands,
    "Responses": shapes.responses,
    "Gemini": shapes.gemini,
}
WAYS = {
    **{
        f"`collect`, {name}, {kind} history": partial(collect, shape, kind == "carried-forward")
        for name, shape in FORMATS.items()
        for kind in ("original", "carried-forward")
    },
    "`collect`, Anthropic, with cache markers": with_markers,
    "`acollect`": acollect,
    "`collect`, the whole thread for the first time": first_collect,
    "`collect`, the first call after a restart": restart,
    "`JevContextNode`": node,
    "`JevMiddleware`": partial(middleware, JevMiddleware),
    "`JevMiddleware`, with `select_tools`": partial(
        middleware, lambda gc: JevMiddleware(gc, select_tools=ToolSelector(demo_search()))
    ),
    "LangChain's `ContextEditingMiddleware`": partial(
        middleware, lambda gc: ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=BUDGET)])
    ),
    "`JevHooks`": hooks,
    "`JevCapability`": model_wrappers.capability,
    "`with_jev`": model_wrappers.openai_agents,
    "`Adapter.prepare`, Gemini": own_adapter,
    "`jev_prepare_step`": partial(prepare_step, False),
    "`jev_prepare_step`, with `gc`": partial(prepare_step, True),
    "`recall`, by ref": partial(recall, "ref"),
    "`recall`, by query": partial(recall, "query"),
    "`compact_history`": compaction,
    "MCP `search_tools`": partial(mcp_tool, "search_tools"),
    "MCP `compact_history`": partial(mcp_tool, "compact_history"),
    "`jev-gc replay`, the whole thread": replay,
}


def time_of(way, thread):
    with collector(BUDGET) as gc:
        return way(gc, thread)


def milliseconds(times):
    return [f"{1000 * average(times):,.2f}" for average in (median, mean)]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, nargs="+", default=[20, 1000], help="the lengths of the threads")
    parser.add_argument("--calls", type=int, default=100, help="how many calls are timed (%(default)s)")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="rows whose name holds one of these")
    options = parser.parse_args(arguments)
    if min(options.calls, *options.steps) < 1:
        parser.error("--steps and --calls must be 1 or more")
    threads = [Thread(steps, options.calls) for steps in options.steps]
    heading("Way in", *(f"{steps:,} steps: {average}, ms" for steps in options.steps for average in ("median", "mean")))
    for name, way in WAYS.items():
        if any(word in name for word in options.only):
            time_of(way, Thread(5, 1))  # so that no figure pays for imports
            row(name, *(cell for thread in threads for cell in milliseconds(time_of(way, thread))))
    with tempfile.TemporaryDirectory() as bytecode:
        for code in START_UPS:
            if any(word in code for word in options.only):
                row(f"`{code}`", *milliseconds(start_up(code, bytecode)), *[""] * (2 * len(threads) - 2))


if __name__ == "__main__":
    main()
