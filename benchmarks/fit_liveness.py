"""Fit the weights of `jevgc_core/planning/liveness.py` on recorded runs, and check them on repositories held out.

    python benchmarks/fit_liveness.py FILE...

Each file holds one run on each line, with `messages`. Runs are grouped by their `source`, or else by their file.
Every few calls, each value that only old results hold is labelled by whether the agent's next replies used it.
"""

import argparse
import gzip
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from jevgc_core.billing import Tariff
from jevgc_core.conversation.history import History, Item, Step
from jevgc_core.conversation.layout import Layout
from jevgc_core.conversation.memo import Memo
from jevgc_core.digest import values_in
from jevgc_core.messages import PLAIN, Call
from jevgc_core.messages.calls import action_of
from jevgc_core.planning.liveness import Liveness, TextSignals, ValueSignals
from jevgc_core.planning.plan import make_plan
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.worth import RENTED_CALLS
from jevgc_core.settings import DEFAULT_BUDGET, load_settings
from jevgc_core.tokens import estimate_tokens

SAMPLE_EVERY = 9
LEAST_VALUE_CHARS = 4
RIDGE = 0.1


class Samples(NamedTuple):
    signals: np.ndarray
    needed: np.ndarray
    """The share of a miss that keeping the value would have avoided."""


def text_of(items: Iterable[Item]) -> str:
    texts = (action_of(i.part).arguments.values() if isinstance(i.part, Call) else [i.text] for i in items)
    return "\n".join(map("\n".join, texts))


def uses_of(steps: Sequence[Step]) -> list[dict[str, int]]:
    """Per step, each value in its reply that the agent was first given, with the last step that showed it."""
    replies, texts = [text_of(step.reply) for step in steps], [text_of(step.items()) for step in steps]
    uses = []
    for number, reply in enumerate(replies):
        holders = {value: [at for at in range(number) if value in texts[at]] for value in values_in(reply)}
        given = {value: held for value, held in holders.items() if held and value not in replies[held[0]]}
        uses.append({value: held[-1] for value, held in given.items() if len(value) >= LEAST_VALUE_CHARS})
    return uses


def samples_of(messages: list[Any]) -> Iterator[tuple[tuple[float, ...], float]]:
    whole = History(PLAIN, estimate_tokens)
    whole.extend(messages, messages)
    uses, memo, settings = uses_of(whole.steps), Memo(), load_settings({})
    for now in range(SAMPLE_EVERY, len(whole.steps) - 3, SAMPLE_EVERY):
        layout = Layout(whole.fork(whole.steps[now].start))
        met = signals_met(Situation(layout, settings, Tariff(), DEFAULT_BUDGET, 0, memo))
        needed: Counter[str] = Counter()
        for used in uses[now : now + RENTED_CALLS]:
            missed = [value for value, last in used.items() if last < now and value in met]
            needed.update({value: 1 / len(missed) for value in missed})
        yield from ((signals, min(needed[value], 1)) for value, signals in met.items())


def signals_met(situation: Situation) -> dict[str, tuple[float, ...]]:
    """Plan a collection, and note the signals of each value that it weighs, with those of its newest text."""
    met: dict[str, tuple[float, ...]] = {}

    def note(liveness: Liveness, least: float) -> Iterator[Any]:
        for text in liveness.texts:
            of_text = liveness.text_signals(text)
            values = liveness.unseen.intersection(value for block in text.blocks for value in block.values)
            met.update({value: (*of_text, *liveness.value_signals(value)) for value in sorted(values - met.keys())})
        return iter(())

    with patch.object(Liveness, "blocks_in_use", note):
        make_plan(situation, 0)
    return met


def fit(groups: Sequence[Samples]) -> np.ndarray:
    """Poisson regression, by Newton's method."""
    signals, needed = np.vstack([g.signals for g in groups]), np.concatenate([g.needed for g in groups])
    weights = np.zeros(signals.shape[1])
    weights[0] = np.log(needed.mean())
    for _ in range(25):
        expected = np.exp(signals @ weights)
        curvature = (signals.T * expected) @ signals + RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, signals.T @ (needed - expected) - RIDGE * weights) / 2
    return weights


def caught(samples: Samples, scores: np.ndarray) -> float:
    """Give the share of the need that is met by keeping the best-scoring fifth of the values."""
    best = np.argsort(-scores, kind="stable")[: len(scores) // 5]
    return float(samples.needed[best].sum() / (samples.needed.sum() or 1))


def read_groups(paths: Sequence[Path]) -> dict[str, Samples]:
    rows = defaultdict(list)
    for path in paths:
        with gzip.open(path, "rt", encoding="utf-8") if path.suffix == ".gz" else path.open(encoding="utf-8") as lines:
            for run in map(json.loads, lines):
                rows[str(run.get("source") or path.name)] += samples_of(run["messages"])
    return {name: Samples(*map(np.array, zip(*found, strict=True))) for name, found in rows.items() if found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    groups = read_groups(parser.parse_args().files)
    print("Need met by keeping a fifth of the values, each group held out in turn")
    for name, held_out in groups.items() if len(groups) > 1 else ():
        weights = fit([samples for other, samples in groups.items() if other != name])
        by_model = caught(held_out, held_out.signals @ weights)
        by_age = caught(held_out, -held_out.signals[:, TextSignals._fields.index("age")])
        print(f"  {name:40} model {by_model:4.0%}  age {by_age:4.0%}  of {held_out.needed.sum():.0f} misses")
    weights, of_text = fit(list(groups.values())).round(2).tolist(), len(TextSignals._fields)
    print(f"TEXT_WEIGHTS = {TextSignals(*weights[:of_text])}\nVALUE_WEIGHTS = {ValueSignals(*weights[of_text:])}")


if __name__ == "__main__":
    main()
