"""Tool search: accuracy, time and cost of each ranker, and time and memory on a large catalog.

    python benchmarks/search.py FOLDER [--scale 10000]

FOLDER holds a folder for each set, with `catalog.json` and `cases.jsonl` (`messages`, and `expected` tool names).
Ratel is included if `ratel-ai` is installed. Jev is included, and paid for, if there is a key.
"""

import argparse
import asyncio
import json
import resource
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from statistics import mean, median
from time import perf_counter, process_time

from table import heading, row

from jevgc import JevSearch, load_catalog

DEPTH = 10
OFF = {"enabled": False}


def read_set(folder):
    """The catalog, and the cases that need a tool."""
    lines = filter(bytes.strip, (folder / "cases.jsonl").read_bytes().splitlines())
    return load_catalog(folder / "catalog.json"), [case for case in map(json.loads, lines) if case["expected"]]


def read_sets(folder):
    return {path.parent.name: read_set(path.parent) for path in sorted(folder.glob("*/cases.jsonl"))}


def accuracy(found, expected):
    """Each 100 or 0: a needed tool is in the top 1, the top 3 and the top 5, and all of them were found."""
    right = [any(name in expected for name in found[:depth]) for depth in (1, 3, 5)]
    right.append(set(expected) <= set(found))
    return [100.0 if hit else 0.0 for hit in right]


def ratel(catalog):
    from ratel_ai import Tool, ToolRegistry

    async def build():
        registry = ToolRegistry()
        await registry.register([Tool(t["name"], t["name"], t["description"], t["parameters"]) for t in catalog])
        return registry

    registry = asyncio.run(build())
    return lambda messages: ([hit.tool_id for hit in registry.search(messages[-1]["content"], DEPTH)], 0.0, "ratel")


def ours(catalog, name, cache=None):
    settings = {} if name == "jev" else {"ranker": name, "jev": OFF}
    search = JevSearch(catalog, cache=cache, **settings)
    search.prepare()

    def rank(messages):
        result = search.search(messages=messages, top_k=DEPTH)
        return [hit.name for hit in result.hits], result.cost_usd, result.source

    return rank


def measure(rank, cases, sources, clock=process_time):
    rows, times = [], []
    for case in cases:
        started = clock()
        found, cost, source = rank(case["messages"])
        times.append(clock() - started)
        sources[source] += 1
        rows.append([*accuracy(found, case["expected"]), 1000 * cost])
    return [*map(mean, zip(*rows, strict=True)), 1000 * median(times)]


def at_scale(name, catalog, cases, cache):
    """Run in a process of its own, so that the peak memory is this ranker's."""
    started = process_time()
    rank = ours(catalog, name, cache)
    seconds = process_time() - started
    milliseconds = measure(rank, cases, Counter())[-1]
    return seconds, milliseconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # KiB on Linux


def report_scale(sets, rankers, size):
    tools = islice(cycle(tool for catalog, _ in sets.values() for tool in catalog), size)
    catalog = [{**tool, "name": f"{tool['name']}_{number}"} for number, tool in enumerate(tools)]
    cases = [case for _, cases in sets.values() for case in cases[:50]]
    runs = {name: name for name in rankers}
    if "hybrid" in rankers:
        runs["hybrid, cached"] = "hybrid"
    heading("Ranker", "Indexing, s", "Search, ms", "Peak memory of the process, MB")
    with tempfile.TemporaryDirectory() as cache:
        for label, name in runs.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                row(label, *pool.submit(at_scale, name, catalog, cases, cache).result())


def report_accuracy(sets, rankers):
    heading("Ranker", "Set", "Top 1", "Top 3", "Top 5", "All in 10", "USD per 1,000", "ms")
    for name in rankers:
        rows, sources = {}, Counter()
        for label, (catalog, cases) in sets.items():
            rank = ratel(catalog) if name == "ratel" else ours(catalog, name)
            clock = perf_counter if name == "jev" else process_time  # Jev's time is spent waiting
            rows[label] = measure(rank, cases, sources, clock)
        rows["mean"] = list(map(mean, zip(*rows.values(), strict=True)))
        for label, (*shares, cost, milliseconds) in rows.items():
            row(name, label, *shares, f"{cost:.3f}", f"{milliseconds:.2f}")
        if set(sources) != {name}:
            print(f"Some {name} searches fell back: {dict(sources)}")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=int, metavar="TOOLS", help="time this many tools, and skip accuracy")
    options = parser.parse_args(arguments)
    sets = read_sets(options.folder)
    if not sets:
        parser.error(f"{options.folder} holds no */cases.jsonl")
    rankers = ["bm25", "hybrid"] if find_spec("onnxruntime") else ["bm25"]
    if options.scale:
        report_scale(sets, rankers, options.scale)
        return
    if find_spec("ratel_ai"):
        rankers.insert(0, "ratel")
    if JevSearch().judge.available:
        rankers.append("jev")
    report_accuracy(sets, rankers)


if __name__ == "__main__":
    main()
