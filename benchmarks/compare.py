"""jev-gc beside the context managers of LangChain and Strands, each in a real agent with a recorded model.

    python benchmarks/compare.py [FOLDER]        or        make bench DATA=FOLDER ARGS="--limit 5"

FOLDER, or a folder in it, holds transcripts as `jev-gc replay` reads them, or catalogs for benchmarks/search.py.
Without one, the scripted sample run is played. Each transcript file is a set, and figures are means over the sets.

It plays three scenarios:

  default   each run with its own model, pauses and usage, and with nothing set
  alone     each run's text, under a budget that is a share of its size
  joined    the runs' text end to end, as long threads under one budget

Tokens, bill, dollars and faults (regrets) are those of `jev-gc replay`; docs/benchmarks.md defines them. Dollars add
up over the sets. Added time is the mean processor time of an agent's step, less that with no manager, so a shorter
state can make it negative. Strands' managers take no budget, and run with their defaults. Jev is not asked.
"""

import argparse
import logging
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import search
from managers import MANAGERS, measure
from recordings import recording_of, threads_of
from table import heading, row

from jevgc.demo import sample_run
from jevgc_core.errors import InputError
from jevgc_core.replay import added_up
from jevgc_core.replay.logs import read_transcripts
from jevgc_core.settings import PRICE_PRESETS, Prices

SUFFIXES = (".json", ".jsonl", ".json.gz", ".jsonl.gz")
SCENARIOS = ("default", "alone", "joined")
NO_MANAGER = "no manager"

logging.getLogger("strands").setLevel(logging.CRITICAL)  # it reports each summary that no model is there to write


class Figures(NamedTuple):
    tokens: float
    bill: float
    faults: float
    over_budget: float
    task_lost: float
    added_ms: float


class Score(NamedTuple):
    figures: Figures
    usd: float | None
    """None unless every call has a price."""


def score_of(outcomes, unmanaged):
    """Score a manager on one set, or give None if it would need a live model."""
    if None in outcomes:
        return None
    totals = added_up([outcome.totals for outcome in outcomes])
    added_seconds = sum(outcome.seconds for outcome in outcomes) - sum(outcome.seconds for outcome in unmanaged)
    figures = Figures(
        totals.token_ratio,
        totals.cost_ratio,
        100 * totals.regretted_calls / totals.calls,
        100 * totals.over_budget / totals.calls,
        100 * sum(outcome.calls_without_task for outcome in outcomes) / totals.calls,
        1000 * added_seconds / totals.calls,
    )
    return Score(figures, totals.usd if totals.is_priced else None)


def overall(scores):
    if None in scores:
        return None
    dollars = [score.usd for score in scores]
    means = map(mean, zip(*(score.figures for score in scores), strict=True))
    return Score(Figures(*means), None if None in dollars else sum(dollars))


@cache
def warm_up(name):
    """So that the first run does not pay for imports."""
    sample = recording_of(sample_run())
    measure(name, sample._replace(messages=[*sample.messages[:7], sample.messages[-1]]), 2000)


def measure_warm(name, prices, recording, budget):
    warm_up(name)
    return measure(name, recording, budget, prices)


def compare(sets, budget_of, names, prices, run=map):
    """Give each manager's score on each set, and first that of sending everything."""
    results = {name: {} for name in [NO_MANAGER, *names]}
    frameworks = list(dict.fromkeys(MANAGERS[name][0] for name in names))
    for label, recordings in sets.items():
        calls = sum(message.role == "assistant" for recording in recordings for message in recording.messages)
        print(f"Playing {len(recordings)} from {label}, with {calls:,} calls", file=sys.stderr)
        budgets = list(map(budget_of, recordings))
        outcomes = {
            name: list(run(partial(measure_warm, name, prices), recordings, budgets)) for name in [*frameworks, *names]
        }
        results[NO_MANAGER][label] = score_of(outcomes[frameworks[0]], outcomes[frameworks[0]])
        for name in names:
            results[name][label] = score_of(outcomes[name], outcomes[MANAGERS[name][0]])
    return results


def report(title, results, each_set):
    print(f"\n{title}\n")
    rates = (f"{name} per 100 calls" for name in ("Faults", "Over budget", "Task lost"))
    heading("Manager", "Set", "USD", "Tokens", "Bill", *rates, "Added ms a call")
    for name, sets in results.items():
        shown = sets if each_set else {}
        for label, score in [*shown.items(), ("all", overall(sets.values()))]:
            row(f"{MANAGERS[name][0]}: {name}" if name in MANAGERS else name, label, *cells_of(score))


def cells_of(score):
    if score is None:
        return ["needs a live model", *[""] * len(Figures._fields)]
    tokens, bill, *rates = score.figures
    return ["" if score.usd is None else f"{score.usd:.2f}", f"{tokens:.2f}", f"{bill:.2f}", *rates]


def panels_of(scenarios):
    """Give the chart a panel for each scenario, or for each set if there is only one scenario."""
    if len(scenarios) > 1:
        return {
            title: {name: overall(sets.values()) for name, sets in results.items()}
            for title, results in scenarios.items()
        }
    [results] = scenarios.values()
    return {label: {name: sets[label] for name, sets in results.items()} for label in results[NO_MANAGER]}


def plans_of(sets, options):
    """Give each scenario's title, its sets, and a function from a run to its budget."""
    first = {label: runs[: options.limit] for label, runs in sets.items()}
    chosen = options.only or SCENARIOS
    if "default" in chosen:
        yield "Default settings", first, lambda _: None
    if "alone" in chosen:
        alone = {label: [run.text_only() for run in runs] for label, runs in first.items()}
        title = f"Alone, budget {options.share:.0%} of each run"
        yield title, alone, lambda run: max(round(options.share * run.tokens), options.least)
    if "joined" in chosen and (options.only or any(len(runs) > 1 for runs in sets.values())):
        joined = {label: threads_of(runs, options.length)[: options.threads] for label, runs in sets.items()}
        yield f"Joined, budget {options.budget:,} tokens", joined, lambda _: options.budget


def find_data(folder):
    """The transcript files and the folders of catalogs, in `folder` or a little below it."""
    catalogs = {path.parent.parent for depth in ("*", "*/*") for path in folder.glob(f"{depth}/cases.jsonl")}
    if folder.is_file():
        return [folder], []
    files = (path for pattern in ("*", "*/*") for path in sorted(folder.glob(pattern)) if path.name.endswith(SUFFIXES))
    return [path for path in files if not path.with_name("cases.jsonl").exists()], sorted(catalogs)


def read_sets(files, folder):
    sets = {}
    for path in files:
        try:
            recordings = [recording for recording in map(recording_of, read_transcripts(path)) if recording.messages]
        except InputError as error:
            print(f"Skipped {error}", file=sys.stderr)
            continue
        if recordings:
            sets[str(path.relative_to(folder.parent))] = recordings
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
    add("--only", nargs="+", choices=SCENARIOS, help="the scenarios to play (default: all)")
    add("--prices", choices=PRICE_PRESETS, help="the cache's prices and life, in place of each model's own")
    add("--share", type=positive(float), default=0.5, help="alone: the budget, as a share of each run (%(default)s)")
    add("--least", type=count, default=8000, metavar="TOKENS", help="alone: the smallest budget (%(default)s)")
    add("--limit", type=count, metavar="RUNS", help="default and alone: the first runs of each set (default: all)")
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
        sets = read_sets(files, options.folder)
        if not sets and not catalogs:
            parser.error(f"{options.folder} holds no transcripts and no catalogs")
    else:
        print("The sample run is scripted: it shows how this works, and proves nothing. Name a folder of your own.")
        sets, catalogs = {"sample": [recording_of(sample_run())]}, []

    names, prices = list(dict.fromkeys(options.managers)), Prices(**PRICE_PRESETS.get(options.prices, {}))
    scenarios = {}
    with ProcessPoolExecutor(options.jobs) as pool:
        run = pool.map if options.jobs > 1 else map
        for title, played, budget_of in plans_of(sets, options) if sets else ():
            scenarios[title] = compare(played, budget_of, names, prices, run)
            report(title, scenarios[title], options.each_set)
    for folder in catalogs:
        print(f"\nTool search in {folder}\n")
        search.main([str(folder)])
    if scenarios and options.svg:
        draw(panels_of(scenarios), options.svg)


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
