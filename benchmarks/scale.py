"""How jev-gc copes with size: `python benchmarks/scale.py [NAME...]`.

Each measure runs in its own process, under a cap on memory and processor time. Times are processor times.
The exit code is 1 if a target is missed. It needs Linux, for its memory figures.
"""

import argparse
import json
import multiprocessing
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from jevgc import JevGC
from jevgc_core.digest import dense, digest
from jevgc_core.tokens import estimate_tokens

MAX_BYTES, MAX_SECONDS = 2 * 2**30, 600
MB = 10**6
WORDS = ("crate", "harbour", "invoice", "pallet", "route", "customs", "vessel", "berth", "tariff", "driver")

Row = tuple[str, str, str, bool]
"""What was measured, the figure, the target, and whether it is met."""


def result(seed: int, lines: int) -> str:
    """A log or a JSON table, by turns."""
    rng = random.Random(seed)
    rows = [{"id": f"ord-{rng.randrange(10**8)}", "note": " ".join(rng.choices(WORDS, k=6))} for _ in range(lines)]
    return json.dumps(rows) if seed % 2 else "\n".join(f"INFO {row['id']} {row['note']}" for row in rows)


def task() -> list[Any]:
    return [{"role": "user", "content": "Find out why the order is late."}]


def step(number: int, text: str) -> list[Any]:
    call = {"id": f"c{number}", "type": "function", "function": {"name": "look", "arguments": f'{{"n": {number}}}'}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call["id"], "content": text}]


def conversation(seed: int, steps: int) -> list[Any]:
    return task() + [message for at in range(steps) for message in step(at, result(seed * 50 + at, 70))]


def seconds(action: Callable[..., Any], *arguments: Any) -> float:
    started = time.thread_time()  # under a cap on processor time, the process's clock moves only in ticks
    action(*arguments)
    return time.thread_time() - started


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / MB


def large_result(gc: JevGC, store: Path) -> Iterator[Row]:
    lines = result(0, 340_000)[: 20 * MB]
    texts = {"many lines": lines, "one line": lines.replace("\n", " "), "JSON": result(1, 250_000)}
    for shape, text in (texts | {"Chinese": "货物已经到达上海港口仓库。" * 513_000}).items():
        taken = seconds(gc.collect, task() + step(1, text), shape)
        yield f"Admit 20 MB, {shape}", f"{taken:.2f} s", "under 2 s", taken < 2


def long_thread(gc: JevGC, store: Path) -> Iterator[Row]:
    messages, times, sizes = task(), [], {}
    for number in range(1, 10_001):
        messages += step(number, result(number, 20))
        times.append(seconds(gc.collect, messages, "t"))
        if number in (1000, 10_000):
            gc.close()
            sizes[number] = store.stat().st_size / MB
    early, late = (statistics.mean(times[end - 500 : end]) * 1000 for end in sizes)
    yield "Mean call at 1,000 and 10,000 steps", f"{early:.1f} ms, {late:.1f} ms", "10 times", late <= 10 * early
    yield (
        "Store at those steps",
        f"{sizes[1000]:.1f} MB, {sizes[10_000]:.1f} MB",
        "linear",
        sizes[10_000] < 11 * sizes[1000],
    )


def first_call(gc: JevGC, store: Path) -> Iterator[Row]:
    """A long history arrives all at once, and every other step edits the same file."""

    def history(steps: int) -> list[Any]:
        messages = task()
        for number in range(steps):
            reply, answer = step(number, result(number, 8) if number % 2 else "ok")
            if not number % 2:
                edit = {"path": "a.py", "old_string": f"x = f({number})", "new_string": f"x = f({number + 2})"}
                reply["tool_calls"][0]["function"] = {"name": "edit", "arguments": json.dumps(edit)}
            messages += [reply, answer]
        return messages

    short, long = (seconds(gc.collect, history(steps), f"t{steps}") for steps in (1000, 10_000))
    yield "First call with 1,000 and 10,000 steps", f"{short:.2f} s, {long:.1f} s", "15 times", long <= 15 * short


def many_conversations(gc: JevGC, store: Path) -> Iterator[Row]:
    """Each has 45 kB of results, and is collected."""
    start, added = resident_mb(), []
    for number in range(5000):
        gc.collect(conversation(number, 8), f"t{number}")
        if number % 1250 == 1249:
            added.append(resident_mb() - start)
    figure, level = ", ".join(f"{size:.0f}" for size in added), added[-1] < min(200, added[-2] * 1.1)
    yield "Memory added by each quarter of 5,000 conversations", f"{figure} MB", "under 200 MB, level", level


def live_conversations(gc: JevGC, store: Path) -> Iterator[Row]:
    """Each has 200 kB of results. One that was let go from memory would be read in full on each call."""

    def median_call(names: range) -> float:
        chats = {name: conversation(name, 36) for name in names}
        for at in range(36, 40):
            for name, messages in chats.items():
                messages += step(at, result(name * 50 + at, 10))
            times = [seconds(gc.collect, messages, f"t{name}") for name, messages in chats.items()]
        return statistics.median(times) * 1000

    few, many = median_call(range(10)), median_call(range(10, 210))
    yield "Median call with 10 and 200 live conversations", f"{few:.2f} ms, {many:.2f} ms", "2 times", many < 2 * few


def repetitive_text(gc: JevGC, store: Path) -> Iterator[Row]:
    """Long runs of one thing are what makes a pattern or a parser take more than linear time."""

    def both(text: str) -> None:
        digest(dense(text), 200, estimate_tokens)
        digest(text, 200, estimate_tokens)

    units = [*"[{\"'\\ \n\r.a1=港", "a.", "a: ", '{"a":', "[1,", "x='", '\\"', ': "', "\x1b[", "Error: a\n", " a\n  "]
    growth = max(
        seconds(both, start + unit * (160_000 // len(unit)))
        / max(seconds(both, start + unit * (20_000 // len(unit))), 0.02)
        for unit in units
        for start in ("", '{"a": "', '{"a": [')
    )
    yield "Digesting 8 times the repetitive text, at worst", f"{growth:.0f} times as long", "16 times", growth <= 16


MEASURES = {
    measure.__name__: measure
    for measure in (large_result, long_thread, first_call, many_conversations, live_conversations, repetitive_text)
}


def run_capped(name: str) -> list[Row]:
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS))
    with (
        tempfile.TemporaryDirectory() as folder,
        JevGC(16_000, store := Path(folder, "store.db"), jev={"enabled": False}) as gc,
    ):
        gc.collect(task() + step(0, result(0, 2000)), "warm-up")
        rows = list(MEASURES[name](gc, store))
    if gc.stats().failures or gc.stats().over_budget:
        raise RuntimeError(f"{name}: {gc.stats()}")
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(MEASURES)}; by default, all")
    names = parser.parse_args().names or list(MEASURES)
    if unknown := set(names) - MEASURES.keys():
        parser.error(f"unknown measure {', '.join(unknown)}")
    missed = False
    print("| Measure | Result | Target |\n|---|---|---|")
    for name in names:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for what, figure, target, met in process.submit(run_capped, name).result():
                print(f"| {what} | {figure} | {target}{'' if met else ' (missed)'} |", flush=True)
                missed |= not met
    return missed


if __name__ == "__main__":
    sys.exit(main())
