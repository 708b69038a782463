"""The one rule of what stays: a detail is kept while it is worth its rent, and the best are kept while there is room.

A token in the prompt is written to the cache once and then read on every call. That is its rent. A detail's worth
is what having it in view is expected to save, in multiples of its rent, so that anything worth 1 or more pays.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal, NamedTuple

from jevgc_core.billing import Tariff
from jevgc_core.conversation.history import Item
from jevgc_core.digest import Outline
from jevgc_core.planning.situation import Situation

RENTED_CALLS = 20
"""For how many calls a kept detail is taken to pay rent."""
_LARGE_SHARE = 0.05
_FILLING_WORTH = 0.05


@dataclass(slots=True, eq=False)
class Detail:
    """Something that the prompt could say of an old step, or the whole `step` left in its place."""

    kind: Literal["step", "sentence", "call", "excerpt"]
    item: Item
    """What it comes from. For a call and its excerpts, that is the result."""
    worth: float
    tokens: float
    text: str = ""
    """A sentence, a call's line, or the name of the argument that an excerpt comes from."""
    places: Sequence[int] = ()
    """Which of the text's sentences, or of the outline's pieces, it is."""
    outline: Outline | None = None
    under: "Detail | None" = None
    """The detail that it must not be shown without."""


class ChosenDetails(NamedTuple):
    by_step: dict[int, list[Detail]]
    tokens: float
    least_worth: float
    """What a detail had to be worth to be chosen."""
    most_left_out: float = 0
    """The worth of the best detail that had no room."""


def least_worth(situation: Situation) -> float:
    """Give the worth at which a detail pays here. It is 1 under the default tariff, with a cache that never expires."""
    if situation.fill_budget:
        return _FILLING_WORTH
    expiries_per_call = situation.expiries / (len(situation.history.steps) + RENTED_CALLS / 2)
    return _rent(situation.tariff, expiries_per_call) / _rent(Tariff(), 0)


def _rent(tariff: Tariff, expiries_per_call: float) -> float:
    """Each time that the cache expires, the token is written again."""
    return tariff.cache_write + RENTED_CALLS * (tariff.cache_read + expiries_per_call * tariff.cache_write)


def crowd(details: Iterable[Detail], tokens: float) -> None:
    """Make details of one sort worth less the more of them come before, and half once that is `tokens`."""
    before = 0.0
    for detail in sorted(details, key=attrgetter("worth"), reverse=True):
        detail.worth /= 1 + (before / max(tokens, 1)) ** 2
        before += detail.tokens


def choose(details: Iterable[Detail], room: float, least: float) -> ChosenDetails:
    """Take the details in order of worth, down to `least` or until the room is used."""
    by_step: dict[int, list[Detail]] = defaultdict(list)
    taken: set[Detail] = set()
    whole_steps: set[int] = set()
    spent = most_left_out = 0.0
    for detail in sorted(details, key=attrgetter("worth"), reverse=True):
        if detail.worth < least:
            break
        step = detail.item.step
        if detail in taken or step in whole_steps:
            continue
        needed = [detail]
        while (above := needed[-1].under) and above not in taken and above.item.step not in whole_steps:
            needed.append(above)
        cost = sum([each.tokens for each in needed])
        if detail.kind == "step":
            cost -= sum(each.tokens for each in by_step[step])
        if spent + cost > room:
            most_left_out = max(most_left_out, detail.worth)
            if cost > room * _LARGE_SHARE:  # one large detail must not shut out all the small ones
                continue
            least = detail.worth
            break
        spent += cost
        taken.update(needed)
        if detail.kind == "step":
            whole_steps.add(step)
            by_step[step].clear()
        for each in needed:
            by_step[each.item.step].append(each)
    return ChosenDetails({step: chosen for step, chosen in by_step.items() if chosen}, spent, least, most_left_out)
