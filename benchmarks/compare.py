"""jev-gc beside the context managers of LangChain and Strands, each in a real agent with a recorded model.

    python benchmarks/compare.py [FOLDER]        or        make bench DATA=FOLDER ARGS="--limit 5"

FOLDER, or a folder in it, holds transcripts as `jev-gc replay` reads them, or catalogs for benchmarks/search.py.
Without one, the scripted sample run is played. Each transcript file is a set, and figures are means over the sets.

Tokens and bill are shares of sending everything. In the bill, an unchanged start of the prompt costs 0.1 and the rest
1.25. A fault is a call whose recorded reply used a value that the agent had been given and the prompt did not show.
Added time is the mean processor time of an agent's step, less that with no manager, so a shorter state can make it
negative. Strands' managers take no budget, and run with their defaults. Jev is not asked.
"""

import argparse
import logging
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import search
from managers import MANAGERS, measure
from recordings import Recording, recording_of, threads_of
from table import heading, row

from jevgc.demo import sample_run
from jevgc_core.errors import InputError
from jevgc_core.replay.logs import read_transcripts

SUFFIXES = (".json", ".jsonl", ".json.gz", ".jsonl.gz")

logging.getLogger("strands").setLevel(logging.CRITICAL)  # it reports each summary that no model is there to write


class Figures(NamedTuple):
    tokens: float
    bill: float
    faults: float
    over_budget: float
    added_ms: float


def figures_of(sums, unmanaged):
    return Figures(
        sums["tokens"] / sums["original_tokens"],
        sums["bill"] / sums["original_bill"],
        100 * sums["regretted_calls"] / sums["calls"],
        100 * sums["over_budget"] / sums["calls"],
        1000 * (sums["seconds"] - unmanaged["seconds"]) / sums["calls"],
    )


@cache
def warm_up(name):
    """So that the first run does not pay for imports."""
    sample = recording_of(sample_run())
    measure(name, Recording(sample.system, [*sample.messages[:7], sample.messages[-1]]), 2000)


def measure_warm(name, recording, budget):
    warm_up(name)
    return measure(name, recording, budget)


def compare(sets, budget_of, names, run=map):
    """By manager, its figures on each set. None stands for a set on which it would need a live model."""
    results = {name: {} for name in names}
    players = [*dict.fromkeys(MANAGERS[name][0] for name in names), *names]
    for label, recordings in sets.items():
        print(f"Playing {len(recordings)} from {label}", file=sys.stderr)
        games = [(name, recording, budget_of(recording)) for recording in recordings for name in players]
        sums = {name: Counter() for name in players}
        for (name, *_), result in zip(games, run(measure_warm, *zip(*games, strict=True)), strict=True):
            sums[name].update(result)
        for name in names:
            results[name][label] = None if sums[name]["unplayable"] else figures_of(sums[name], sums[MANAGERS[name][0]])
    return results


def report(title, results, each_set):
    """Print the table, and give the means."""
    print(f"\n{title}\n")
    heading("Manager", "Set", "Tokens", "Bill", "Faults per 100 calls", "Over budget per 100 calls", "Added ms a call")
    means = {}
    for name, sets in results.items():
        means[name] = Figures(*map(mean, zip(*sets.values(), strict=True))) if all(sets.values()) else None
        for label, figures in [*(sets.items() if each_set else ()), ("mean", means[name])]:
            cells = [f"{figures.tokens:.2f}", f"{figures.bill:.2f}", *figures[2:]] if figures else None
            row(f"{MANAGERS[name][0]}: {name}", label, *(cells or ["needs a live model", "", "", "", ""]))
    return means


def find_data(folder):
    """The transcript files and the folders of catalogs, in `folder` or a little below it."""
    catalogs = {path.parent.parent for depth in ("*", "*/*") for path in folder.glob(f"{depth}/cases.jsonl")}
    if folder.is_file():
        return [folder], []
    files = (path for pattern in ("*", "*/*") for path in sorted(folder.glob(pattern)) if path.name.endswith(SUFFIXES))
    return [path for path in files if not path.with_name("cases.jsonl").exists()], sorted(catalogs)


def read_sets(files):
    sets = {}
    for path in files:
        try:
            recordings = [recording for recording in map(recording_of, read_transcripts(path)) if recording.messages]
        except InputError as error:
            print(f"Skipped {error}", file=sys.stderr)
            continue
        if recordings:
            sets[str(path)] = recordings
    return sets


def positive(kind):
    def number(text):
        if not 0 < (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError("must be more than 0")
        return value

    return number


def parser_of():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add, count = parser.add_argument, positive(int)
    add("folder", type=Path, nargs="?")
    add("--only", choices=["alone", "joined"], help="play runs alone, or joined into threads (default: both)")
    add("--share", type=positive(float), default=0.5, help="alone: the budget, as a share of each run (%(default)s)")
    add("--least", type=count, default=8000, metavar="TOKENS", help="alone: the smallest budget (%(default)s)")
    add("--limit", type=count, metavar="RUNS", help="alone: the first runs of each set (default: all)")
    add("--budget", type=count, default=32_000, metavar="TOKENS", help="joined: the budget (%(default)s)")
    add("--length", type=count, default=200_000, metavar="TOKENS", help="joined: a thread's size (%(default)s)")
    add("--threads", type=count, default=1, help="joined: the first threads of each set (%(default)s)")
    add("--managers", nargs="+", choices=list(MANAGERS), default=list(MANAGERS), metavar="NAME", help="%(choices)s")
    add("--each-set", action="store_true", help="print a row for each set too")
    add("--jobs", type=count, default=1, help="processes to play in (%(default)s)")
    add("--svg", type=Path, metavar="FILE", help="draw bill against faults; it needs Chrome or Chromium")
    return parser


def main(arguments=None):
    parser = parser_of()
    options = parser.parse_args(arguments)
    if options.svg and not options.svg.parent.is_dir():
        parser.error(f"there is no folder {options.svg.parent} for the chart")
    if options.folder:
        files, catalogs = find_data(options.folder)
        sets = read_sets(files)
        if not sets and not catalogs:
            parser.error(f"{options.folder} holds no transcripts and no catalogs")
    else:
        print("The sample run is scripted: it shows how this works, and proves nothing. Name a folder of your own.")
        sets, catalogs = {"sample": [recording_of(sample_run())]}, []

    plans = {}
    if sets and options.only != "joined":
        alone = {label: runs[: options.limit] for label, runs in sets.items()}
        title = f"Runs alone, budget {options.share:.0%} of their size"
        plans[title] = alone, lambda run: max(round(options.share * run.tokens), options.least)
    if sets and options.only != "alone" and (options.only or any(len(runs) > 1 for runs in sets.values())):
        joined = {label: threads_of(runs, options.length)[: options.threads] for label, runs in sets.items()}
        plans[f"Runs joined into threads, budget {options.budget:,} tokens"] = joined, lambda _: options.budget
    with ProcessPoolExecutor(options.jobs) as pool:
        run = pool.map if options.jobs > 1 else map
        panels = {
            title: report(title, compare(*plan, list(dict.fromkeys(options.managers)), run), options.each_set)
            for title, plan in plans.items()
        }
    for folder in catalogs:
        print(f"\nTool search in {folder}\n")
        search.main([str(folder)])
    if panels and options.svg:
        draw(panels, options.svg)


def draw(panels, path):
    import chart
    from kaleido.errors import ChromeNotFoundError

    try:
        chart.draw(panels, path)
        print(f"\nThe chart is in {path}")
    except ChromeNotFoundError:
        print("\nNo chart was drawn: install Chrome or Chromium, or run kaleido_get_chrome.", file=sys.stderr)


if __name__ == "__main__":
    main()
