"""What it costs to choose tools in ten-turn conversations, each in a real `create_agent` with a scripted model.

    python benchmarks/tool_selection.py FOLDER

FOLDER holds `catalog.json` and `cases.jsonl`, as for benchmarks/search.py. A conversation is ten cases drawn at random.

The model is the same script for all. It calls the tools that a case needs, one a step, and then answers. A tool is on
offer if it is declared, or if a message in the prompt holds its schema. For one that is not, the model searches:
first with the words of its name (without a `server__` prefix), then with the start of its description, and then it
gives that tool up. It searches either when it comes to the tool, or ahead, for all the missing ones in one step.

In the bill, an unchanged start of the prompt costs 0.1 and the rest 1.25. Tools come first in a prompt, and any change
to them loses the whole cache. Except in the row that names a budget, jev-gc has none to keep, and collects only
where that pays.
"""

import argparse
import random
import re
import warnings
from collections import Counter
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

from langchain.agents.middleware import ToolSearchMiddleware
from langchain_agents import conversation
from langchain_core._api import LangChainBetaWarning
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from managers import collector
from recordings import tokens_of
from scale import WORDS
from search import read_set
from table import heading, row

from jevgc import JevSearch, ToolSelector
from jevgc_core.billing import Tariff, cost, expected_usage
from jevgc_core.messages import Call, Message, Text, read_messages, to_json
from jevgc_core.tokens import estimate_tokens
from jevgc_langgraph import JevMiddleware

SYSTEM = "You are a helpful assistant. Use the tools to do what the user asks."
SEARCH_TOOLS = ("find_tools", "tool_search")
TURNS, QUERY_WORDS, BUDGET, IDLE_BUDGET = 10, 12, 32_000, 10**8
ANY_ARGUMENTS = {"type": "object"}
SCHEMA_START = re.compile(r'^(?:  "name": |\{"name":)"([^"]+)",(?:$|"description":)', re.MULTILINE)


class ScriptedModel:
    def __init__(self, catalog, ahead):
        self.sums = Counter()
        self._catalog, self._ahead = {tool["name"]: tool for tool in catalog}, ahead
        self._sizes, self._sent, self._tariff = {}, ([], []), Tariff()

    def start_turn(self, needed):
        self._queries = {name: self._queries_for(name) for name in needed}
        self._fresh = True
        self.sums.update(turns=1, needed=len(self._queries))

    def reply(self, raws, tools):
        messages, declared = read_messages(raws), [tool.name for tool in tools]
        self._pay(messages, tools)
        described = _described(messages) if "call_tool" in declared else ()
        on_offer = {*declared, *described}
        if self._fresh:
            self._fresh = False
            self.sums["at_once"] += len(self._queries.keys() & on_offer)
        self._queries = {name: left for name, left in self._queries.items() if left or name in on_offer}
        if not self._queries:
            return Message("assistant", (Text("That is done."),))
        name = next(iter(self._queries))
        if missing := [each for each in (self._queries if self._ahead else [name]) if each not in on_offer]:
            search = next(each for each in SEARCH_TOOLS if each in declared)
            self.sums["searches"] += len(missing)
            return self._calling([(search, {"query": self._queries[each].pop(0)}) for each in missing])
        del self._queries[name]
        self.sums["reached"] += 1
        arguments = _example(self._catalog[name].get("parameters") or {})
        return self._calling(
            [(name, arguments) if name in declared else ("call_tool", {"name": name, "arguments": arguments})]
        )

    def _queries_for(self, name):
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name.rpartition("__")[2])
        description = (self._catalog[name].get("description") or "").split()[:QUERY_WORDS]
        return [" ".join(query) for query in (words, description) if query]

    def _calling(self, calls):
        step = self.sums["calls"]
        made = (Call(f"call_{step}_{at}", name, to_json(arguments)) for at, (name, arguments) in enumerate(calls))
        return Message("assistant", tuple(made))

    def _pay(self, messages, tools):
        for tool in tools:
            if tool.name not in self._sizes:
                self._sizes[tool.name] = estimate_tokens(to_json(convert_to_openai_tool(tool)))
        names, (earlier_names, earlier) = [tool.name for tool in tools], self._sent
        schemas = sum(map(self._sizes.get, names))
        kept = takewhile(lambda pair: pair[0] == pair[1], zip(messages, earlier, strict=False))
        cached = schemas + sum(tokens_of(message) for message, _ in kept) if names == earlier_names else 0
        bill = cost(self._tariff, expected_usage(self._tariff, schemas + sum(map(tokens_of, messages)), cached))
        self.sums.update(calls=1, bill=bill, tools=len(names), rewrites=bool(earlier) and names != earlier_names)
        self._sent = names, messages


def _described(messages):
    """The tools whose schemas are in the prompt, as LangChain or jev-gc writes them."""
    texts = (part.text for message in messages if message.role != "assistant" for part in message.parts)
    return {name for text in texts for name in SCHEMA_START.findall(text)}


def _example(schema):
    """A value with all that `schema` requires, since `call_tool` checks it."""
    if not isinstance(schema, dict):
        return "text"
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return _example(options[0])
    if schema.get("enum"):
        return schema["enum"][0]
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            return {name: _example(schema.get("properties", {}).get(name)) for name in schema.get("required", ())}
        case "array":
            return [_example(schema.get("items"))] * schema.get("minItems", 0)
        case "number" | "integer":
            return schema.get("minimum", 1)
        case "boolean":
            return True
    return "text"


def play(catalog, cases, middleware, ahead, result_words):
    model, ran = ScriptedModel(catalog, ahead), []

    def result(call_id):
        ran.append(call_id)
        return " ".join(random.Random(len(ran)).choices(WORDS, k=result_words))

    specs = [{"description": "", "parameters": ANY_ARGUMENTS, **tool} for tool in catalog]
    say = conversation(lambda *call: (model.reply(*call), None), specs, result, SYSTEM, middleware, InMemorySaver())
    for case in cases:
        model.start_turn(case["expected"])
        say(case["messages"][-1]["content"])
    return Counter(model.sums, refused=model.sums["reached"] - len(ran))


def contenders(catalog, rankers):
    """By label, a context manager that gives the agent's middleware."""

    @contextmanager
    def ours(ranker, budget):
        with collector(budget, dense=False) as gc:
            yield [JevMiddleware(gc, select_tools=ToolSelector(searches[ranker]))]

    def langchain(loading):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", LangChainBetaWarning)
            return nullcontext(
                [ToolSearchMiddleware(searchable_tools=[tool["name"] for tool in catalog], loading=loading)]
            )

    searches = {name: JevSearch(catalog, ranker=name, jev={"enabled": False}) for name in rankers}
    return {
        "Every tool": partial(nullcontext, []),
        **{f"`ToolSearchMiddleware`, {mode}": partial(langchain, mode) for mode in ("bind", "dispatch")},
        **{f"`JevMiddleware`, {name}": partial(ours, name, IDLE_BUDGET) for name in rankers},
        f"`JevMiddleware`, {rankers[-1]}, budget {BUDGET:,}": partial(ours, rankers[-1], BUDGET),
    }


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--conversations", type=int, default=10)
    parser.add_argument("--result-words", type=int, default=300, help="the size of each made-up result (%(default)s)")
    parser.add_argument("--ahead", action="store_true", help="search for all of a turn's missing tools in one step")
    installed = ["bm25", "hybrid"] if find_spec("onnxruntime") else ["bm25"]
    parser.add_argument("--rankers", nargs="+", choices=installed, default=installed)
    options = parser.parse_args(arguments)
    if not (options.folder / "cases.jsonl").is_file():
        parser.error(f"{options.folder} holds no cases.jsonl")
    if options.conversations < 1:
        parser.error("--conversations must be 1 or more")
    catalog, cases = read_set(options.folder)
    draws = [random.Random(seed).sample(cases, min(TURNS, len(cases))) for seed in range(options.conversations)]

    shares = ("Needed tools on offer at once, %", "After searching, %")
    heading("Tools chosen by", "Bill", *shares, "Model calls a turn", "Cache losses a turn", "Tools declared")
    everything = None
    for label, contender in contenders(catalog, options.rankers).items():
        sums = Counter()
        for draw in draws:
            with contender() as middleware:
                sums.update(play(catalog, draw, middleware, options.ahead, options.result_words))
        everything = everything or sums["bill"]
        found = (100 * sums[name] / sums["needed"] for name in ("at_once", "reached"))
        each_turn = (sums[name] / sums["turns"] for name in ("calls", "rewrites"))
        row(label, f"{sums['bill'] / everything:.2f}", *found, *each_turn, round(sums["tools"] / sums["calls"]))
        if sums["refused"]:
            print(f"{sums['refused']} calls did not run, since the script's arguments did not fit their schema")


if __name__ == "__main__":
    main()
