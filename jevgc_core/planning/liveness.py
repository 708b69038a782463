"""The chance that the agent will need some lines of an old text again.

Lines are needed for the values in them: ids, numbers, paths and names in code. The expected uses of a value that
nothing else in the prompt shows are a log-linear model, whose weights `benchmarks/fit_liveness.py` fits.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cache, partial
from itertools import chain
from math import exp, fsum, log1p
from operator import itemgetter, mul
from typing import NamedTuple

from jevgc_core.conversation.history import Item, Step
from jevgc_core.digest import values_in
from jevgc_core.planning.blocks import Block
from jevgc_core.planning.situation import Situation
from jevgc_core.terms import terms_of_name

MISS_TOKENS = 22_000
"""How many tokens are worth keeping to avoid one certain miss."""
MOST_GAIN = 0.3
"""A block's worth levels off this far above its rent, so that where room is short the story of the work comes first."""
_FRAME_TOKENS = 8  # the headings and the marks that come with a block
_VERDICT_FACTOR = 20.0  # between a result that Jev is sure of and one that it is sure against
_PARTS = re.compile("[./]")
_USED_STEPS = 60
_SCANNED_CHARS = 50_000


class TextSignals(NamedTuple):
    """What is known of the text that holds a value. Counts are taken as logarithms."""

    constant: float
    user_turns_since: float
    size: float
    history_steps: float
    """The longer the history, the more values compete."""
    is_file: float
    age: float
    """In steps."""


class ValueSignals(NamedTuple):
    """What is known of the value itself."""

    mentions: float
    """In how many blocks of old text it stands."""
    used_lately: float
    """How lately the agent or the user wrote it, from 0 to 1."""
    on_topic: float
    """The share of its words that the task or the latest steps have."""
    on_recent_topics: float
    """The share of its words that are in values which the agent or the user wrote lately."""
    is_number: float
    only_written: float
    """Whether no result holds it, but only what the agent wrote."""


TEXT_WEIGHTS = TextSignals(
    constant=-3.54, user_turns_since=-0.33, size=-0.32, history_steps=-0.62, is_file=1.05, age=-0.06
)
VALUE_WEIGHTS = ValueSignals(
    mentions=0.36, used_lately=1.42, on_topic=0.56, on_recent_topics=0.8, is_number=-1.68, only_written=-1.66
)


class OldText(NamedTuple):
    """A result or an argument that may still be in use."""

    result: Item
    blocks: Sequence[Block]
    tokens_per_char: float
    is_file: bool
    is_argument: bool


class Liveness:
    def __init__(self, situation: Situation, texts: Sequence[OldText], shown: Iterable[str]) -> None:
        """What the `shown` texts hold need not be kept again."""
        self._situation, self.texts = situation, texts
        history = situation.history
        self._newest = len(history.steps) - 1
        self._turn_starts = [step.number for step in history.user_steps[-50:]]
        self._mentions = Counter(chain.from_iterable(block.values for text in texts for block in text.blocks))
        self._used_at: dict[str, int] = {}
        for step in history.steps[-_USED_STEPS:]:
            self._used_at.update(dict.fromkeys(self._written_in(step), step.number))
        self._topic = set(situation.focus.weights)
        self._recent_topics = set().union(*map(terms_of_name, self._used_at))
        self._in_results = set().union(
            *(block.values for text in texts if not text.is_argument for block in text.blocks)
        )
        self.unseen = set(self._mentions).difference(*map(self._values, shown))

    def blocks_in_use(self, least: float) -> Iterator[tuple[int, int, float]]:
        """Give each block that is worth `least` or more: its text's place, its own place, and its worth.

        The best come first, and a value counts only for the first block that shows it.
        """
        unseen = set(self.unseen)
        factor_of = cache(partial(_factor, weights=VALUE_WEIGHTS))  # most values have the same few signals
        factors = {value: factor_of(self.value_signals(value)) for value in unseen}
        candidates = []
        for number, text in enumerate(self.texts):
            scale = MISS_TOKENS * _factor(self.text_signals(text), TEXT_WEIGHTS) * self._by_verdict(text.result)
            for place, block in enumerate(text.blocks):
                if values := block.values & unseen:
                    rate = scale / (block.chars * text.tokens_per_char + _FRAME_TOKENS)
                    if (worth := rate * fsum(map(factors.__getitem__, values))) >= least:
                        candidates.append((worth, rate, values, number, place))
        for _, rate, values, number, place in sorted(candidates, key=itemgetter(0), reverse=True):
            worth = rate * fsum(map(factors.__getitem__, values & unseen))
            if worth >= least:
                unseen -= _with_parts(values)
                yield number, place, least + (worth - least) / (1 + (worth - least) / MOST_GAIN)

    def text_signals(self, text: OldText) -> TextSignals:
        turns = len(self._turn_starts) - bisect_left(self._turn_starts, text.result.step)
        return TextSignals(
            1.0,
            log1p(turns),
            log1p(len(text.blocks)),
            log1p(self._newest),
            text.is_file,
            log1p(self._newest - text.result.step),
        )

    def value_signals(self, value: str) -> tuple[float, ...]:
        """Give the `ValueSignals`, as a plain tuple since there are many."""
        used_at, words = self._used_at.get(value), terms_of_name(value)
        return (
            log1p(self._mentions[value]),
            0.0 if used_at is None else 1 / (1 + (self._newest - used_at) / 15),
            len(words & self._topic) / (len(words) or 1),
            len(words & self._recent_topics) / (len(words) or 1),
            value[0].isdigit(),
            value not in self._in_results,
        )

    def _by_verdict(self, result: Item) -> float:
        """Jev's scale drifts, so what counts is how a result stands among the others."""
        verdicts = self._situation.verdicts
        if result.ref not in verdicts:
            return 1.0
        return float(_VERDICT_FACTOR ** (verdicts[result.ref] - sum(verdicts.values()) / len(verdicts)))

    def _values(self, text: str) -> set[str]:
        scanned = text[:_SCANNED_CHARS]
        return self._situation.memo.remembered(("values", scanned), lambda: _with_parts(values_in(scanned)), scanned)

    def _written_in(self, step: Step) -> set[str]:
        situation = self._situation

        def find() -> set[str]:
            texts = [
                text for item in step.reply + step.user for text in situation.arguments(item).values() or [item.text]
            ]
            return self._values("\n".join(texts))

        return situation.memo.remembered(("written", situation.history.link(step.end)), find)


def _with_parts(values: Set[str]) -> set[str]:
    """Add the names within each dotted name or path, which are shown with it."""
    return {*values, *_PARTS.split("/".join(values))}


def _factor(signals: Sequence[float], weights: Sequence[float]) -> float:
    return exp(sum(map(mul, signals, weights)))
