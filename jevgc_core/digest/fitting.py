"""Fit the best pieces of a text into a number of tokens."""

from collections.abc import Callable, Sequence

from jevgc_core.digest.dense import dense
from jevgc_core.digest.families import outline_of
from jevgc_core.digest.outline import Outline
from jevgc_core.digest.ranking import ranked
from jevgc_core.digest.words import Focus

Count = Callable[[str], int]

CHARS_PER_TOKEN = 3  # a first guess, which counting corrects
MAX_CHARS_PER_TOKEN = 10
MIN_PIECES = 4  # where fewer would fit, smaller pieces say more
SUMMARY_SHARE = 0.4
FULL = 0.93  # of the room; closer is not worth another try
TRIES = 8


def digest(
    text: str, tokens: float, count: Count, focus: Focus | None = None, *, verbatim: bool = False, lead: bool = False
) -> str:
    """Give the best of a text in at most `tokens`, and say how much there is in all.

    With `verbatim`, nothing is respelt. With `lead`, the text has yet to be read, so its start is shown too.
    The answer is empty if not even the size fits.
    """
    if len(text) <= tokens * MAX_CHARS_PER_TOKEN:
        if count(text) <= tokens:
            return text
        if not verbatim and (spelt := dense(text)) != text and count(spelt) <= tokens:
            return spelt
    focus = focus or Focus()
    room = tokens * CHARS_PER_TOKEN
    outline = outline_of(text, verbatim=verbatim)
    head = _summary(outline, focus, tokens, count)
    if count(head) > tokens:
        return ""
    order = ranked(outline, focus, room, lead)
    sample = order[: 4 * MIN_PIECES]
    if sum(len(outline.pieces[place]) for place in sample) * MIN_PIECES > room * len(sample):
        outline = outline.finer(order)
        order = ranked(outline, focus, room, lead)
    return _filled(head, outline, order, tokens, count)


def _summary(outline: Outline, focus: Focus, tokens: float, count: Count) -> str:
    size, *details = outline.summary(focus)
    lines = [size]
    room = tokens * SUMMARY_SHARE - count(size)
    for line in details:
        cost = count(line) + 1
        if cost <= room:
            lines.append(line)
            room -= cost
    return "\n".join(lines)


def _filled(head: str, outline: Outline, order: Sequence[int], tokens: float, count: Count) -> str:
    """Search for the most characters of pieces that still fit once they are rendered."""
    best, head_tokens = head, count(head)
    fits, too_much = 0.0, float("inf")
    room = (tokens - head_tokens) * float(CHARS_PER_TOKEN)
    for _ in range(TRIES):
        chosen = _taken(outline, order, room)
        text = f"{head}\n{outline.render(chosen)}" if chosen else head
        size = count(text)
        if size > tokens:
            too_much = room
        else:
            best, fits = text, room
            if size >= FULL * tokens or len(chosen) == len(order):
                break
        room *= min((1 + FULL) / 2 * (tokens - head_tokens) / max(size - head_tokens, 1), 3)
        if not fits < room < too_much:
            room = (fits + min(too_much, 2 * fits + tokens)) / 2
    return best


def _taken(outline: Outline, order: Sequence[int], room: float) -> list[int]:
    chosen = []
    for place in order:
        cost = len(outline.pieces[place]) + 1
        if cost <= room:
            chosen.append(place)
            room -= cost
    return sorted(chosen)
