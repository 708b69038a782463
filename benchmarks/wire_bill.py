"""The bill on the wire, beside `stats()` and beside an ideal cache, for recorded runs played through real clients.

    python -m benchmarks.wire_bill FILE...

Each line of a FILE (.jsonl.gz) has `messages` in OpenAI's chat format, and a reply may have `at`, the second at which
it was asked for. The provider is a loopback server of tests/providers that plays the replies, expires its cache by
those times, and counts 1.5 times `o200k_base`. The ideal cache reads every unchanged prefix that has not expired.
"""

import argparse
import gzip
import json
from itertools import chain, islice, zip_longest
from pathlib import Path

from benchmarks.table import heading, row
from tests.providers import clients
from tests.providers.content import o200k_times
from tests.providers.playback import play, run_of

CLIENTS = {str(each): each for each in clients.LANGCHAIN + clients.STRANDS if each is not clients.LANGCHAIN_GEMINI}


def recordings(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        yield from (json.loads(line)["messages"] for line in lines)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="taken from the files in turn (%(default)s)")
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    parser.add_argument("--system-tokens", type=int, default=10_000, help="a made-up system prompt (%(default)s)")
    options = parser.parse_args(arguments)
    system = "Work with care. " * (options.system_tokens // 4)
    in_turn = filter(None, chain.from_iterable(zip_longest(*map(recordings, options.files))))
    runs = [run_of(messages, system) for messages in islice(in_turn, options.runs)]

    heading("Client", "Calls", "Refused", "Largest prompt / budget", "Bill / `stats()`", "Bill / ideal, each run")
    for name in options.clients:
        outcomes = [play(run, CLIENTS[name], count_tokens=o200k_times(1.5)) for run in runs]
        furthest = max((each.bill / each.stats.bill_estimate for each in outcomes), key=lambda ratio: abs(ratio - 1))
        row(
            name,
            sum(len(each.server.accepted) for each in outcomes),
            sum(len(each.server.refusals) for each in outcomes),
            f"{max(each.largest_prompt / each.budget for each in outcomes):.2f}",
            f"{furthest:.3f}",
            ", ".join(f"{each.bill / each.ideal_bill:.3f}" for each in outcomes),
        )


if __name__ == "__main__":
    main()
