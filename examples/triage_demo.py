"""A bug-triage agent works on this repository, in a LangGraph graph with one JevContextNode before the model.

Run: make demo    or, with a real model: make demo ARGS="--model anthropic:claude-sonnet-5-5"
"""

import argparse
import sys
import textwrap

from langchain.chat_models import init_chat_model
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from triage_script import ScriptedModel, triage
from triage_tools import TOOLS

from jevgc import JevGC, SettingsError
from jevgc_langgraph import JevContextNode

SYSTEM = "You triage bug reports for this repository. Search, read and run tests, then say what is wrong and where."
REPORT = "With JEVGC_BUDGET_TOKEN=8000 set, JevGC() raises 'unknown variable' at start-up. Is that a bug?"
THREAD = "triage"
WIDTH, ROWS = 116, 24


def build_graph(gc, model):
    node = JevContextNode(gc, model=model, tools=TOOLS, system=SYSTEM, offers_recall=True)
    graph = StateGraph(MessagesState)
    graph.add_node("context", node)
    graph.add_node("model", node.model_node)
    graph.add_node("tools", ToolNode(node.tools))
    graph.add_edge(START, "context").add_edge("context", "model").add_edge("tools", "context")
    graph.add_conditional_edges("model", tools_condition)
    return graph.compile()


def run(gc, model):
    """Print each step. Return the answer, and the last page that told the model of folded steps."""
    graph, before, ledger = build_graph(gc, model), gc.stats(), ""
    config = {"recursion_limit": 500, "configurable": {"thread_id": THREAD}}
    print(f"{'call':>4} {'history':>8} {'sent':>7}  next step")
    for state in graph.stream({"messages": [("user", REPORT)]}, config, stream_mode="values"):
        messages, now = state["messages"], gc.stats()
        if messages[-1].type != "ai":
            continue
        calls = [f"{call['name']}({', '.join(map(str, call['args'].values()))})" for call in messages[-1].tool_calls]
        history, sent = now.tokens_original - before.tokens_original, now.tokens_sent - before.tokens_sent
        note = "  <- after a collection" if now.collections > before.collections else ""
        print(f"{now.calls:>4} {history:>8,} {sent:>7,}  {', '.join(calls) or 'answer'}{note}", flush=True)
        before = now
        if note:
            ledger = next((message.text for message in reversed(messages) if message.text.startswith("[Ledger")), "")
    return messages[-1].text, ledger


def print_totals(stats):
    print(f"\n{stats.calls} model calls, {stats.collections} collections, {stats.recalls} recall(s)\n")
    print(f"{'':<28}{'without':>10}{'with jev-gc':>13}")
    for label, without, with_gc in (
        ("input tokens", stats.tokens_original, stats.tokens_sent),
        ("bill, prompt cache counted", stats.bill_without_estimate, stats.bill_estimate),
    ):
        print(f"{label:<28}{without:>10,.0f}{with_gc:>13,.0f}  {with_gc / without - 1:+.0%}")
    print("Both are estimates for the same steps. The bill is in input tokens at the plain price.")
    if stats.provider_input_tokens:
        print(f"The provider counted {stats.provider_input_tokens:,}, {stats.provider_cache_read_tokens:,} from cache.")


def print_ledger(ledger):
    lines = [
        textwrap.shorten(line, WIDTH, placeholder=" ...") if len(line) > WIDTH else line for line in ledger.splitlines()
    ]
    more = [f"({len(lines) - ROWS} more lines)"] if len(lines) > ROWS else []
    print("\nWhat the model reads in place of its older steps:\n", *lines[:ROWS], *more, sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", help="a LangChain model name, with its package installed and its key set")
    parser.add_argument("--budget", type=int, default=32_000, help="tokens per prompt (default: %(default)s)")
    options = parser.parse_args()
    sys.stdout.reconfigure(errors="replace")
    try:
        gc = JevGC(budget_tokens=options.budget, store="sqlite://")
        model = init_chat_model(options.model) if options.model else ScriptedModel(plan=triage())
    except (SettingsError, ImportError, ValueError) as error:
        parser.error(str(error))

    print(f"Bug report: {REPORT}")
    print(f"Model: {options.model or 'scripted (the tools are real)'}. Budget: {options.budget:,} tokens.\n")
    answer, ledger = run(gc, model)
    print(f"\n{answer}")
    if ledger:
        print_ledger(ledger)
    print_totals(gc.stats())


if __name__ == "__main__":
    main()
