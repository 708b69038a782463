"""What taking in spans costs: in the agent's thread, and per lookup in a long thread.

python benchmarks/spans.py [--spans 10000]
"""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from jevgc import JevGC

PORTS = ["Rotterdam", "Antwerp", "Hamburg", "Felixstowe", "Valencia", "Piraeus", "Gdansk", "Le Havre"]
GOODS = ["bearings", "cocoa", "timber", "solar panels", "frozen fish", "textiles", "valves", "paper"]
TASK = "Reconcile invoice 4521"


def shipment(number: int) -> dict[str, str]:
    """The attributes of a made-up tool span, with some 600 characters of output."""
    pick = random.Random(number)
    lines = [
        {"sku": f"SKU-{pick.randrange(10**5)}", "goods": pick.choice(GOODS), "amount": pick.randrange(10**6) / 100}
        for _ in range(8)
    ]
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "get_shipment",
        "gen_ai.tool.call.arguments": json.dumps({"id": number}),
        "gen_ai.tool.call.result": json.dumps({"invoice": number, "port": pick.choice(PORTS), "lines": lines}),
    }


def span_costs(provider: TracerProvider, numbers: range) -> tuple[float, float]:
    """The mean microseconds to start a span and to end it. They include waits for the background thread."""
    tracer, starting, ending = provider.get_tracer("benchmark"), 0.0, 0.0
    spans = list(map(shipment, numbers))
    with tracer.start_as_current_span("invoke_agent", attributes={"gen_ai.conversation.id": "long"}):
        for attributes in spans:
            before = time.perf_counter()
            span = tracer.start_span("execute_tool get_shipment", attributes=attributes)
            between = time.perf_counter()
            span.end()
            starting, ending = starting + between - before, ending + time.perf_counter() - between
    return starting / len(spans) * 1e6, ending / len(spans) * 1e6


def report(label: str, action: Callable[[int], object], repeats: int = 50) -> None:
    waits, work = [], []
    for repeat in range(repeats):
        start, worked = time.perf_counter(), time.process_time()
        action(repeat)
        waits.append((time.perf_counter() - start) * 1e3)
        work.append((time.process_time() - worked) * 1e3)
    print(f"{label:<42} ms: median {median(waits):7.1f}, worst {max(waits):7.1f}, median CPU {median(work):7.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=10_000)
    count = parser.parse_args().spans
    with tempfile.TemporaryDirectory() as folder, JevGC(store=Path(folder, "spans.db"), jev={"enabled": False}) as gc:
        idle, provider = TracerProvider(), TracerProvider()
        idle.add_span_processor(SpanProcessor())
        gc.attach_to_tracer_provider(provider)
        costs = zip(span_costs(idle, range(count)), span_costs(provider, range(count)), strict=True)
        for verb, (without, ours) in zip(("Starting", "Ending"), costs, strict=True):
            print(f"{verb} a span: {ours:.1f} µs, against {without:.1f} µs with a no-op processor")

        def build(task: str = TASK) -> str:
            return gc.build_context(task, 8000, thread="long")

        def step(repeat: int) -> None:
            span_costs(provider, range(count + repeat, count + repeat + 1))
            build()

        report(f"storing what is left of {count} spans", lambda _: provider.force_flush(), 1)
        report("the first build_context", lambda _: build(), 1)
        report("build_context, repeated", lambda _: build())
        report("search_cold, with a rare word", lambda n: gc.search_cold(f"invoice {n * 7}", thread="long"))
        report("search_cold, with common words only", lambda n: gc.search_cold(f"{PORTS[n % 8]} cocoa", thread="long"))
        report("search_cold, with words in every span", lambda _: gc.search_cold("invoice port", thread="long"))
        report("one more span, then build_context", step)
        report("build_context, with a new task", lambda n: build(f"Reconcile invoice {n * 11}"))
        provider.shutdown()
        stats = gc.stats()
        print(f"{stats.spans} spans, {stats.spans_dropped} dropped, {stats.failures} failures")


if __name__ == "__main__":
    main()
