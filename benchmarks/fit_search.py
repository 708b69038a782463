"""Fit the weights of the hybrid ranking, and score each set with weights that were fitted without it.

    python benchmarks/fit_search.py FOLDER

FOLDER is as for search.py, with two sets or more. JEV_SEARCH_MODEL chooses another model.
"""

import argparse
from pathlib import Path

import numpy as np
from search import DEPTH, accuracy, read_sets
from table import heading, row

from jevgc_core.search.catalog import read_items
from jevgc_core.search.encoder import load_encoder
from jevgc_core.search.ranking import Ranker, Weights
from jevgc_core.search.request import read_request
from jevgc_core.search.semantic import SemanticIndex
from jevgc_core.search.settings import load_search_settings

BLENDED = [name for name in Weights._fields if name != "companions"]
COMPANION_WEIGHTS = (0.0, 3.0, 6.0, 9.0)
RIDGE = 0.001
NEWTON_STEPS = 30


class LabelledSet:
    def __init__(self, catalog, cases, encoder, cache):
        items = read_items(catalog)
        self.names = [item.name for item in items]
        self.ranker = Ranker(items, SemanticIndex(items, encoder, cache))
        self.requests = [(read_request(None, case["messages"]), case["expected"]) for case in cases]
        signals, wanted = [], []
        for request, expected in self.requests:
            _, found = self.ranker.signals(request.text)
            if found:
                signals.append(np.stack([found[name] for name in BLENDED], axis=1))
                wanted.append(np.isin(self.names, expected) / len(expected))
        self.signals = np.array(signals, float)  # by request, item and signal
        self.wanted = np.array(wanted)

    def derivatives(self, weights):
        """The gradient and the Hessian of the mean cross-entropy of a softmax over the catalog."""
        odds = np.exp(self.signals @ weights)
        chances = odds / odds.sum(axis=1, keepdims=True)
        centred = self.signals - np.einsum("ri,ris->rs", chances, self.signals)[:, None]
        gradient = -np.einsum("ri,ris->s", self.wanted, centred)
        hessian = np.einsum("ri,ris,rit->st", chances, centred, centred, optimize=True)
        return gradient / len(chances), hessian / len(chances)

    def score(self, weights):
        self.ranker.weights = weights
        rows = []
        for request, expected in self.requests:
            ranking = self.ranker.rank(request, DEPTH)
            rows.append(accuracy([self.names[place] for place in ranking.places[: ranking.matches]], expected))
        return np.mean(rows, axis=0)


def fit(sets):
    """The blend by softmax regression, with each set counting alike. Then the companions, by all needed tools in 10."""
    blend = np.zeros(len(BLENDED))
    for _ in range(NEWTON_STEPS):
        gradients, hessians = zip(*(labelled.derivatives(blend) for labelled in sets), strict=True)
        gradient = np.mean(gradients, axis=0) + RIDGE * blend
        hessian = np.mean(hessians, axis=0) + RIDGE * np.eye(len(blend))
        step = np.linalg.solve(hessian, gradient)
        blend -= step / max(1, np.abs(step).max())  # a whole step overshoots at first
    choices = [Weights(*blend.round(1).tolist(), companions) for companions in COMPANION_WEIGHTS]
    return max(choices, key=lambda weights: sum(labelled.score(weights)[-1] for labelled in sets))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args(arguments).folder
    found = read_sets(folder)
    if len(found) < 2:
        parser.error(f"{folder} holds fewer than two */cases.jsonl")
    settings = load_search_settings()
    encoder = load_encoder(settings.model)
    if encoder is None:
        parser.error("the embedding model did not load")
    sets = {label: LabelledSet(catalog, cases, encoder, settings.cache) for label, (catalog, cases) in found.items()}

    heading("Left out", "Top 1", "Top 3", "Top 5", "All in 10", "Weights from the others")
    scores = []
    for label, left_out in sets.items():
        weights = fit([labelled for labelled in sets.values() if labelled is not left_out])
        scores.append(left_out.score(weights))
        row(label, *scores[-1], tuple(weights))
    row("mean", *np.mean(scores, axis=0), "")
    print(f"\nFrom all sets: {fit(list(sets.values()))}")


if __name__ == "__main__":
    main()
