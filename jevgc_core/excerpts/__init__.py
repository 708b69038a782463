"""Extractive, deterministic digests: of JSON, of lines, and of prose."""

from collections.abc import Callable

from jevgc_core.excerpts.data import data_outline
from jevgc_core.excerpts.dense import MAX_PARSED_CHARS, dense, without_redraws
from jevgc_core.excerpts.fitting import fit
from jevgc_core.excerpts.lines import GAP, prose_outline, text_outline
from jevgc_core.excerpts.outline import Focus, Outline, Part, values_in
from jevgc_core.excerpts.structure import parse

__all__ = [
    "GAP",
    "Focus",
    "Outline",
    "Part",
    "dense",
    "digest",
    "fit",
    "outline_of",
    "prose_outline",
    "text_outline",
    "values_in",
]

MAX_OUTLINED_CHARS = 250_000
_WINDOW_CHARS, _WINDOWS = 600, 100


def digest(text: str, tokens: float, count: Callable[[str], int], focus: Focus | None = None) -> str:
    """The parts of `text` that an agent is likeliest to need, in at most `tokens`."""
    focus = focus or Focus()
    return fit([Part(outline_of(text, focus))], focus, tokens, count)


def outline_of(text: str, focus: Focus | None = None, *, verbatim: bool = False) -> Outline:
    """With `verbatim`, JSON is cut into its own lines, since the agent may have to quote them."""
    if len(text) <= MAX_PARSED_CHARS:
        text = without_redraws(text)
        document = None if verbatim and "\n" in text.strip() else parse(text)
        try:
            if document:
                return data_outline(document)
        except RecursionError:
            pass
    return text_outline(text if len(text) <= MAX_OUTLINED_CHARS else _sample(text, focus or Focus()), is_file=verbatim)


def _sample(text: str, focus: Focus) -> str:
    """Of an outsize text: its start, its end, and what stands around errors and the rarer words of the task."""
    head, tail = MAX_OUTLINED_CHARS // 2, len(text) - MAX_OUTLINED_CHARS // 8
    words = sorted(focus.terms, key=lambda term: (-focus.terms[term], -len(term), term))[:12]
    lowered, places = text[head:tail].lower(), set()
    for word in ["error", "fatal", "exception", *words]:
        place = -_WINDOW_CHARS
        for _ in range(_WINDOWS // 15):
            if (place := lowered.find(word, place + _WINDOW_CHARS)) < 0:
                break
            places.add(head + place)
    windows, done = [text[:head]], head
    for place in sorted(places):
        if place >= done:
            start = text.rfind("\n", place - _WINDOW_CHARS // 2, place) + 1 or place - _WINDOW_CHARS // 2
            done = max(text.rfind("\n", place, place + _WINDOW_CHARS), place + _WINDOW_CHARS // 4)
            windows.append(text[start:done])
    return f"\n{GAP}\n".join([*windows, text[tail:]])
