"""Which evictions were missed: those that the model recalled, and those that a better answer drew on."""

import math
import string
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from jevgc_core.conversation.records import Tier
from jevgc_core.digest import values_in
from jevgc_core.recall.scope import Scope
from jevgc_core.terms import terms

RECALL_WEIGHT = 5.0
VALUE_WEIGHT = 3.0  # an id or a figure is seldom said by chance


@dataclass(frozen=True)
class Transition:
    span_id: str
    source: str
    """The tool's name, or `user` or `assistant`."""
    from_tier: Tier
    to_tier: Tier
    reason: str
    tokens: int
    """The original's size."""
    history_length: int
    timestamp: float


@dataclass(frozen=True)
class RegretFinding:
    span_id: str
    score: float
    """It orders the findings of one analysis, and means nothing beyond that."""
    terms: list[str]
    """Words of the baseline's answer that the other answer lacks and few items hold, the rarest first."""
    recalls: int
    """How often the model asked for it back."""
    transition: Transition
    """Its last eviction."""
    reason: str
    """Why it was evicted."""


def find_regrets(
    baseline: str, answer: str, scope: Scope, evictions: Mapping[str, Transition], recalls: Mapping[str, int]
) -> list[RegretFinding]:
    """`scope` holds every item, evicted or not, since that is what tells a distinctive word from a common one."""
    said, most_holders = set(terms(answer)), max(math.isqrt(len(scope.refs)), 1)
    words = {tuple(terms(word)): word.strip(string.punctuation) for word in dict.fromkeys(baseline.split())}
    scope.shortlist([], 0)  # brings the index up to date
    weights: dict[str, dict[str, float]] = defaultdict(dict)
    for parts, word in words.items():
        holders = _holders(scope, parts) if not said.issuperset(parts) else ()
        for ref in holders if len(holders) <= most_holders else ():
            weights[ref][word] = math.log(1 + len(scope.refs) / len(holders)) * (VALUE_WEIGHT if values_in(word) else 1)
    findings = [
        RegretFinding(
            ref,
            round(sum(weights[ref].values()) + RECALL_WEIGHT * recalls.get(ref, 0), 3),
            sorted(weights[ref], key=weights[ref].__getitem__, reverse=True),
            recalls.get(ref, 0),
            transition,
            transition.reason,
        )
        for ref, transition in evictions.items()
        if ref in weights or ref in recalls
    ]
    return sorted(findings, key=lambda finding: -finding.score)


def _holders(scope: Scope, parts: Sequence[str]) -> Collection[str]:
    """The items that hold every term of a word, such as both halves of `1834.20`."""
    refs = scope.refs
    for term in parts:
        refs = set(scope.words.search([term], refs, len(refs))[0])
    return refs
