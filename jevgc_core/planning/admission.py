"""How a new result is first sent. That costs no rewrite, since nothing after it is cached yet."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from jevgc_core.conversation.history import Item
from jevgc_core.conversation.layout import dense_text
from jevgc_core.conversation.records import Form, Tier
from jevgc_core.messages import Result
from jevgc_core.messages.calls import may_print_file
from jevgc_core.planning.rules import EXCERPTS_SHARE, NEWEST_STEP_TOKENS, STUB_TOKENS, is_untouchable, prompt_limit
from jevgc_core.planning.situation import Situation

WHOLE_SHARE = 0.42
"""A step's results are sent whole up to this share of the budget: a third, and the estimate's excess."""
WHOLE_FILE_SHARE = 0.6
"""The same for a file, which the agent may have to edit."""
TOO_LARGE = "too large for the budget"

_IMAGE_SHARE, _BESIDE_IMAGE_TOKENS = 0.7, 400
_NEARLY_FITS = 1.4
_MIN_RESPELT_TOKENS = 60
_MIN_REPEAT_TOKENS = 100
_DENSE_SHARE = 0.95  # a smaller saving is not worth a change


class Showing(NamedTuple):
    """How an item is to be shown, and in how many tokens at most."""

    form: Form
    tokens: float
    reason: str = ""
    twin: Item | None = None
    """The equal result that a repeat points at."""


def admit(situation: Situation) -> dict[Item, Showing]:
    """Say what changes in the results that have not been sent yet."""
    layout, entries = situation.layout, situation.history.entries
    showings: dict[Item, Showing] = {}
    if layout.admitted >= len(entries):
        return showings
    for step in situation.history.steps[entries[layout.admitted].step :]:
        new = [item for item in step.results if item.message >= layout.admitted and _may_change(situation, item)]
        full = {}
        for item in new:
            if twin := _visible_twin(situation, item, showings):
                showings[item] = Showing("repeat", STUB_TOKENS, "an exact repeat", twin)
            else:
                full[item] = showings[item] = in_full(situation, item)
        showings.update(cut_to(full, room_for(situation, full), TOO_LARGE))
    return {item: showing for item, showing in showings.items() if showing.form != "whole"}


def in_full(situation: Situation, item: Item) -> Showing:
    """Show all of a result, spelt densely where that is allowed and worth it."""
    whole = Showing("whole", item.tokens)
    if not isinstance(item.part, Result) or item.part.fingerprint or item.part.structured:
        return whole
    if not situation.settings.dense or not _MIN_RESPELT_TOKENS <= item.tokens <= 5 * situation.budget:
        return whole
    if not _may_change(situation, item) or may_print_file(situation.arguments(item)):
        return whole
    text = dense_text(item)
    tokens = situation.history.count(text) if len(text) < len(item.text) else item.tokens
    return Showing("dense", tokens, "spelt densely") if 0 < tokens <= item.tokens * _DENSE_SHARE else whole


def room_for(situation: Situation, results: dict[Item, Showing]) -> float:
    """Give the most that one step's results may take together."""
    tokens = sum(showing.tokens for showing in results.values())
    if tokens <= situation.budget * WHOLE_SHARE:
        return inf
    has_file = any(may_print_file(situation.arguments(item)) for item in results)
    if has_file and tokens <= situation.budget * WHOLE_FILE_SHARE:
        return inf
    room = situation.budget * EXCERPTS_SHARE
    # An image cannot be shortened, so there is room for one if the budget allows it at all.
    first_image = next((each.size(situation.history.count) for item in results for each in item.attachments), 0)
    if first_image <= situation.budget * _IMAGE_SHARE:
        room = max(room, first_image + _BESIDE_IMAGE_TOKENS if first_image else 0)
    return max(room, NEWEST_STEP_TOKENS) if prompt_limit(situation) > situation.budget else room


def cut_to(showings: dict[Item, Showing], room: float, reason: str) -> dict[Item, Showing]:
    """Cut the largest items to one size, at which all together fit the room.

    An item that is only a little over that size stays whole, and the larger ones give up the difference.
    """
    sizes = [showing.tokens for showing in showings.values()]
    cap = waterline(sizes, room)
    small = [size for size in sizes if size <= cap * _NEARLY_FITS]
    large = len(sizes) - len(small)
    if large and (share := (room - sum(small)) / large) >= max(cap / _NEARLY_FITS, STUB_TOKENS):
        whole, cap = cap * _NEARLY_FITS, share
    else:
        whole = cap = max(cap, STUB_TOKENS)
    return {
        item: showing if showing.tokens <= whole else Showing("excerpts", cap, reason)
        for item, showing in showings.items()
    }


def waterline(sizes: Sequence[float], total: float) -> float:
    """Give the cap on each size at which all together take `total`. The small ones stay whole."""
    for place, size in enumerate(sorted(sizes)):
        share = total / (len(sizes) - place)
        if size > share:
            return share
        total -= size
    return inf


def _may_change(situation: Situation, item: Item) -> bool:
    """An answer of the recall tool is one page already, and asking again must not give another stub."""
    return item.source != situation.settings.recall_tool_name and not is_untouchable(situation, item)


def _visible_twin(situation: Situation, item: Item, admitted: dict[Item, Showing]) -> Item | None:
    """Find an equal result that is shown in full, and that a reader cannot take for another."""
    layout, history, twin = situation.layout, situation.history, item.earlier_twin
    if item.tokens < _MIN_REPEAT_TOKENS or item.attachments:
        return None
    while twin and twin.call and twin.role == "tool" and layout.tier(twin) is Tier.HOT:
        form = admitted[twin].form if twin in admitted else layout.form(twin)
        if form != "repeat":
            keeps_bytes = form == "whole" or (form == "dense" and not may_print_file(situation.arguments(item)))
            results = history.by_tool[twin.call.name]
            since = results[len(results) - results[::-1].index(twin) :]
            return twin if keeps_bytes and not any(_is_lookalike(other, twin) for other in since) else None
        twin = twin.earlier_twin
    return None


def _is_lookalike(other: Item, twin: Item) -> bool:
    """Tell whether the same call gave another answer."""
    return bool(other.call and twin.call and other.call.arguments == twin.call.arguments and other.ref != twin.ref)
