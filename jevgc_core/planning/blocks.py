"""A call's result or long argument, cut into the short runs of whole lines that the ledger may quote."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from jevgc_core.digest import Outline, outline_of, values_in
from jevgc_core.planning.situation import Situation

BLOCK_CHARS = 50
"""A block takes pieces until it has this many characters."""


class Block(NamedTuple):
    places: range
    """Those of its pieces in the outline."""
    chars: int
    values: frozenset[str]


def quotable_blocks(situation: Situation, text: str, *, verbatim: bool) -> tuple[Outline, Sequence[Block]]:
    key = ("blocks", text, verbatim)
    return situation.memo.remembered(key, lambda: _cut(outline_of(text, verbatim=verbatim)), text)


def _cut(outline: Outline) -> tuple[Outline, Sequence[Block]]:
    """Cut from the end, so that how a command ended is never a scrap."""
    pieces = outline.pieces
    offsets = [0, *accumulate(map(len, pieces))]
    blocks, end = [], len(pieces)
    while end:
        start = max(bisect_left(offsets, offsets[end] - BLOCK_CHARS) - 1, 0)
        values = values_in("\n".join(pieces[start:end]))
        blocks.append(Block(range(start, end), offsets[end] - offsets[start] + end - start, frozenset(values)))
        end = start
    return outline, blocks[::-1]
