"""Decide how a new result is first sent. It costs no rewrite, since nothing after it is cached yet."""

from math import inf

from jevgc_core import policy
from jevgc_core.excerpts import dense
from jevgc_core.history import Item, Step
from jevgc_core.layout import Layout, tier_of
from jevgc_core.records import Change, How, Move, Tier
from jevgc_core.rules import names_file
from jevgc_core.stubs import page_of, twin_of, waterline
from jevgc_core.turn import NEWEST_STEP_TOKENS, STUB_TOKENS, Turn

MIN_DENSE_TOKENS = 60
MIN_DENSE_SAVING = 0.04
MIN_TWIN_TOKENS = 100
MAX_TWIN_STEPS = 50
TOO_LARGE = "too large for the budget"


class Admission:
    def __init__(self) -> None:
        self.changes: list[Change] = []
        self.moves: list[Move] = []
        self.hows: dict[Item, How] = {}
        self.spellings: dict[Item, tuple[str, int]] = {}

    def show(self, item: Item, how: How, reason: str, text: str = "") -> None:
        after = tier_of(how)
        self.hows[item] = how
        self.changes.append(Change(item.index, item.slot, how, text))
        self.moves.append(Move(item.ref, item.source, Tier.HOT.value, after.value, reason, item.tokens))


def admit(turn: Turn) -> Admission | None:
    """What changes in the messages that have not been sent yet, if anything."""
    layout, entries = turn.layout, turn.history.entries
    if layout.settled == len(entries):
        return None
    admission = Admission()
    for step in turn.history.steps[entries[layout.settled].step :]:
        for item in step.texts:
            if item.index >= layout.settled and item.role == "user" and item.tokens > turn.budget:
                admission.show(item, "paged", "larger than the budget", page_of(turn, item, turn.budget * policy.PAGE))
        _admit_results(turn, step, admission)
    return admission if admission.hows else None


def respell(turn: Turn, item: Item) -> tuple[str, int] | None:
    """The dense spelling and its size, where one is allowed and worth it."""
    if item.tokens < MIN_DENSE_TOKENS or item.has_media or not turn.settings.dense:
        return None
    text = dense(item.text)
    if len(text) >= len(item.text) or not text.strip() or names_file(item.call):
        return None
    tokens = turn.history.count(text)
    return (text, tokens) if tokens <= item.tokens * (1 - MIN_DENSE_SAVING) else None


def _admit_results(turn: Turn, step: Step, admission: Admission) -> None:
    layout, spellings, sizes = turn.layout, admission.spellings, {}
    for item in step.results:
        if item.index < layout.settled or turn.is_pinned(item):
            continue
        if item.source == turn.settings.recall_tool_name:
            continue  # it is one page already, and asking again must not give another stub
        if item.tokens >= MIN_TWIN_TOKENS and (twin := _visible_twin(layout, item, admission.hows)):
            admission.show(item, "twin", "an exact repeat", twin_of(item, twin))
            continue
        if spelling := respell(turn, item):
            spellings[item] = spelling
        sizes[item] = spelling[1] if spelling else item.tokens

    cap = _page_tokens(turn, sizes)
    for item, size in sizes.items():
        if size > cap * 1.1:  # a little over is not worth a loss
            spellings.pop(item, None)
            text = page_of(turn, item, cap, _recent_pages(layout, item))
            admission.show(item, "paged", TOO_LARGE, text)
        elif item in spellings:
            admission.show(item, "dense", "spelt densely")


def _page_tokens(turn: Turn, sizes: dict[Item, int]) -> float:
    """The most that each result of a step may take."""
    total = sum([item.tokens for item in sizes])
    if total <= turn.budget * policy.PAGE_ABOVE:
        return inf
    if total <= turn.budget * policy.PAGE_FILE_ABOVE and any(names_file(item.call) for item in sizes):
        return inf
    room = max(turn.budget * policy.PAGE, NEWEST_STEP_TOKENS if turn.limit() > turn.budget else 0)
    return max(waterline(list(sizes.values()), room), STUB_TOKENS)


def _visible_twin(layout: Layout, item: Item, admitted: dict[Item, How]) -> Item | None:
    """An equal result that is shown in full, and with its own bytes if this one must keep them."""
    twin = item.previous
    while twin and twin.role == "tool" and twin.text == item.text and layout.tier(twin) is Tier.HOT:
        how = admitted.get(twin) or layout.how(twin)
        if how != "twin":
            return twin if how == "whole" or (how == "dense" and not names_file(item.call)) else None
        twin = twin.previous if item.step - twin.step < MAX_TWIN_STEPS else None
    return None


def _recent_pages(layout: Layout, item: Item) -> str:
    """What recent pages show already, so that a second look at a page shows other parts of it."""
    earlier = (other for step in layout.live[-4:] for other in step.results if other.index < item.index)
    return " ".join(layout.text(other) for other in earlier if layout.how(other) == "paged")
