"""Digests of text: whole lines of code, search hits, logs, tracebacks and pages, and whole sentences of prose."""

import re
from collections.abc import Iterator
from functools import partial

from jevgc_core.digest.outline import NO_PARENT, Outline, Piece
from jevgc_core.tuning import T

GAP = "…"
LONG_LINE = 220

ERROR_LINE = re.compile(
    r"(?:[\w.]{0,80}(?:Error|Exception)|ERROR|FAILED|FAIL|FATAL|CRITICAL|[Ee]rror|[Ff]atal|panic)(?:\[\w+\])?(?::| -)"
    r"|(?:FAILED|ERROR|FATAL)\b|E {3}\S"
)
_DEFINITION = re.compile(
    r"(?:\d+[:\t -]\s*)?(?:(?:export|async|pub|public|static) )*(?:def|class|function|func|fn) |#{1,4} [A-Z]"
)
_LINE = re.compile(r"[^\n]+")
_SENTENCE_END = re.compile(r"(?<=[^\W\d][^\W\d][.!?])\s+|(?<=[)`'\"][.!?])\s+|(?<=[。！？])")
_CLAUSE = re.compile(
    rf".{{{LONG_LINE // 3},{LONG_LINE}}}(?:[,;]|\\n)|.{{{LONG_LINE // 3},{LONG_LINE}}}\s|.{{1,{LONG_LINE}}}"
)
_TRAILING_LINK = re.compile(r' \w+="https?://[^"\s]*"$')
_DIGITS = re.compile(r"\d+")
_QUOTED = re.compile(r'"([^"]{3,})"')

Span = tuple[int, int]


def text_outline(text: str, *, prose: bool = False) -> Outline:
    pieces, spans = cut(text, prose=prose)
    return Outline(pieces, partial(join, text, spans), spread=0.0 if prose else T.spread)


def cut(text: str, *, prose: bool = False) -> tuple[list[Piece], list[Span]]:
    pieces: list[Piece] = []
    spans: list[Span] = []
    repeats: dict[str, int] = {}
    scopes: list[tuple[int, int]] = []  # the indent and place of each open definition
    quoted = None
    for match in _LINE.finditer(text):
        line = match.group()
        body = line.lstrip()
        if not body:
            continue
        indent = len(line) - len(body)
        while scopes and scopes[-1][0] >= indent:
            scopes.pop()
        parent = scopes[-1][1] if scopes else NO_PARENT

        # A line that differs from earlier ones only in its numbers, or in a page only in its role, says little.
        pattern = _DIGITS.sub("", body)
        repeats[pattern] = times = repeats.get(pattern, 0) + 1
        above, quoted = quoted, (found := _QUOTED.search(body)) and found.group(1)
        scale = times**-T.repeat * (T.echo if quoted and quoted == above else 1.0)
        worth = T.line * min(len(pattern), 80) / 40 + T.head / (1 + len(pieces))
        if ERROR_LINE.match(body):
            worth += T.error
        elif not prose and _DEFINITION.match(body):
            worth += T.define
            scopes.append((indent, len(pieces)))
        if body[0] == "<" and body.rstrip()[-1] == ">" and " " not in body:
            scale *= 0.2

        link = _TRAILING_LINK.search(line) if line.endswith('"') else None
        end = match.start() + link.start() if link else match.end()
        for start, stop in _sentences(text, match.start(), end, prose):
            pieces.append(Piece(text[start:stop], worth, parent, scale))
            spans.append((start, stop))
            worth = min(worth, T.line * 2)
        if link and pieces:
            pieces.append(Piece(link.group(), 0.0, len(pieces) - 1, T.link))
            spans.append((end, match.end()))
    for back, place in enumerate(range(len(pieces) - 1, max(len(pieces) - 4, -1), -1), start=1):
        pieces[place] = pieces[place]._replace(worth=pieces[place].worth + T.tail / back)  # how it ended
    return pieces, spans


def _sentences(text: str, start: int, end: int, prose: bool) -> Iterator[Span]:
    if end - start <= (60 if prose else LONG_LINE):
        yield start, end
        return
    for stop in [*(match.end() for match in _SENTENCE_END.finditer(text, start, end)), end]:
        if stop - start > LONG_LINE * 1.5:
            yield from (match.span() for match in _CLAUSE.finditer(text, start, stop))
        elif stop > start:
            yield start, stop
        start = stop


def join(text: str, spans: list[Span], chosen: list[int]) -> str:
    """The chosen spans in order, with a mark wherever something is left out."""
    out, previous = [], -1
    for place in chosen:
        start, end = spans[place]
        starts_line = start == 0 or text[start - 1] == "\n"
        if previous >= 0:
            out.append("" if spans[previous][1] == start else "\n" if starts_line else " ")
        if place != previous + 1:
            mid_line = previous >= 0 and text[spans[previous][1] : spans[previous][1] + 1] != "\n"
            out.insert(len(out) - mid_line, GAP + ("\n" if starts_line and not mid_line else ""))
        out.append(text[start:end].rstrip("\r"))
        previous = place
    return "".join(out) + (f" {GAP}" if previous < len(spans) - 1 else "")
