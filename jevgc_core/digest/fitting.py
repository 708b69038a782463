"""Fit the best pieces of a text into a number of tokens."""

import itertools
from collections.abc import Callable, Sequence

from jevgc_core.digest.dense import dense
from jevgc_core.digest.families import outline_of
from jevgc_core.digest.outline import Outline
from jevgc_core.digest.ranking import ranked
from jevgc_core.digest.words import Focus

Count = Callable[[str], int]

CHARS_PER_TOKEN = 3  # a first guess, which counting corrects
MAX_CHARS_PER_TOKEN = 10
MIN_PIECES = 3  # where fewer would fit, smaller pieces say more
SUMMARY_SHARE = 0.35
FULL = 0.93  # of the room; closer is not worth another try
GUESSES = 3  # at a length from its size, before the search halves what is left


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
    chosen = _chosen(head, outline, order, tokens, count)
    is_coarse = sum(place in outline.rows or not outline.rows for place in chosen) < MIN_PIECES
    if is_coarse and (finer := outline.finer(order)) is not outline:
        outline = finer
        chosen = _chosen(head, outline, ranked(outline, focus, room, lead), tokens, count)
    return _text(head, outline, chosen)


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


def most_that_fit(size_of: Callable[[int], int], limit: int, tokens: float, guess: int | None = None) -> int:
    """Find a length up to `limit` whose size nearly fills `tokens`, or 0. Sizes must grow with the length."""
    fits, too_long = 0, limit + 1
    length = min(guess or limit, limit)
    for attempt in itertools.count():
        if not fits < length < too_long or fits > FULL * too_long:
            break
        size = size_of(length)
        if size > tokens:
            too_long = length
        elif size >= FULL * tokens:
            return length
        else:
            fits = length
        length = min(int(length * (1 + FULL) / 2 * tokens / max(size, 1)), limit)
        if attempt >= GUESSES or not fits < length < too_long:
            length = (fits + too_long) // 2
    return fits


def _chosen(head: str, outline: Outline, order: Sequence[int], tokens: float, count: Count) -> list[int]:
    """Take pieces in order, but for those that would overflow, up to as many characters as fit once rendered."""
    costs = [len(outline.pieces[place]) + 1 for place in order]

    def taken(room: int) -> list[int]:
        places = []
        for place, cost in zip(order, costs, strict=True):
            if cost <= room:
                places.append(place)
                room -= cost
        return sorted(places)

    guess = int((tokens - count(head)) * CHARS_PER_TOKEN)
    limit = min(sum(costs), int(tokens * MAX_CHARS_PER_TOKEN))
    return taken(most_that_fit(lambda room: count(_text(head, outline, taken(room))), limit, tokens, guess))


def _text(head: str, outline: Outline, chosen: list[int]) -> str:
    return f"{head}\n{outline.render(chosen)}" if chosen else head
