"""Digests of text: whole lines of code, search hits, logs, tracebacks and pages, and whole sentences of prose."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain

from jevgc_core.excerpts import weights
from jevgc_core.excerpts.outline import NO_PARENT, Outline, Piece

GAP = "…"
TRACEBACK = "Traceback (most recent call last)"
MAX_PROSE_CHARS = 20_000
LONG_LINE = 320
LONG_SENTENCE = 200

ERROR_LINE = re.compile(
    r"(?:[\w.]{0,80}(?:Error|Exception)|ERROR|FAILED|FAIL|FATAL|CRITICAL|Caused by|[Ee]rror|[Ff]atal|panic)"
    r"(?:\[\w+\])?(?::| -)"
    r"|(?:[\d:.,TZ/ \[\]-]{0,40})(?:FAILED|ERROR|FATAL|CRITICAL)\b|E {3}\S"
)
_KIND = re.compile(
    rf"(?P<error>{ERROR_LINE.pattern})"
    r"|(?P<definition>(?:[\w./-]{1,120}:)?(?P<numbered>\d+[:\t→ -])?\s*"
    r"(?:(?:export|async|pub|public|static) )*(?:def|class|function|func|fn) \w)"
    r"|(?P<filler>(?:<[?!][^>]*>|</?\w+>|<\w+>0</\w+>|(?:\d+[\t→:-])?\W*(?:(?:EOF|try|else|finally|pass|return)\W*)?)$)"
    r"|(?P<warning>[\d:.,TZ/ \[\]-]{0,40}WARN)"
    r"|(?P<hit>(?:[\w./-]{1,120}:)?\d+:(?!\d\d:))"
    r"|(?P<heading>#{1,4} [A-Z]|\S{1,20} heading )"
)
_LINE = re.compile(r"[^\n]+")
_WITHOUT_NUMBERS = str.maketrans("", "", "0123456789abcdef")
_WRITTEN_LINE = re.compile(r"\S[^\n]*")
_BLANK_NUMBERED = re.compile(r" *\d+[\t→]\s*$")
_SENTENCE_END = re.compile(r"[.!?。！？](?:(?<=[。！？])|(?:(?<=[^\W\d]{2}.)|(?<=[)`'\"].))\s+)")
_CLAUSE = re.compile(rf".{{60,{LONG_SENTENCE}}}(?:[,;>]|\\n)|.{{60,{LONG_SENTENCE}}}\s|.{{1,{LONG_SENTENCE}}}")
_ATTRIBUTES = re.compile(r'(?<=")(?: \w+){0,3} (?!value=)[a-z]+="')
_PAGE_ELEMENT = re.compile(r' (?:link|button|heading|StaticText|listitem|textbox|cell) "')
_CONCLUDES = frozenset(
    """so because therefore means confirm confirms confirmed found cause causes caused turns indeed works worked passes
    passed fails failed fix fixed issue problem bug instead must never decided""".split()  # noqa: SIM905
)
_ANNOUNCES = re.compile(r"(?:\w+: )?(?:Now|Next|First|Then|Okay|OK)?,? ?(?:[Ll]et's|[Ll]et me|I(?:'ll| will| need to))")

_FILLER = 0.1
_WORTH = {
    "error": weights.ERROR,
    "warning": weights.ERROR / 2,
    "definition": weights.DEFINITION,
    "hit": weights.SEARCH_HIT,
    "heading": weights.HEADING,
}

Span = tuple[int, int]


def text_outline(text: str, *, is_file: bool = False) -> Outline:
    """Output ends in its outcome, while a file or a page merely ends."""
    is_page = len(_PAGE_ELEMENT.findall(text, 0, 4000)) > 5  # its words in camel case are prose, not code
    pieces, spans = cut(text, 0.0 if is_file or is_page else weights.LAST_LINE)
    outline = Outline(pieces, partial(join, text, flat(spans)), spread=weights.SPREAD, names=not is_page)
    if not is_file and TRACEBACK in text:  # the frames nearest the error matter most
        outline.names = [name for name in outline.names if "-packages/" not in name][-weights.NAMES_PER_TRACEBACK :]
    return outline


def prose_outline(text: str, most: int | None = None) -> Outline:
    """What someone said, on one line. A conclusion counts for more than an announcement of the next step.

    Only the `most` promising sentences are candidates.
    """
    if len(text) > MAX_PROSE_CHARS:
        text = f"{text[: MAX_PROSE_CHARS // 2]}\n{GAP}\n{text[-MAX_PROSE_CHARS // 2 :]}"
    spans = [span for line in _WRITTEN_LINE.finditer(text) for span in _sentences(text, *line.span())]
    pieces, brevity = [], 1 / (1 + len(spans) / weights.HALF_AT_SENTENCES)
    for place, (start, end) in enumerate(spans):
        sentence = text[start:end].strip()
        concludes = not _CONCLUDES.isdisjoint(sentence.lower().rstrip(".!").split())
        scale = brevity * (1.0 if concludes else min(len(sentence) / 50, 1.0))
        if sentence.endswith(("?", ":")) or _ANNOUNCES.match(sentence):
            scale *= weights.ANNOUNCEMENT
        elif len(spans) > 1 and not sentence.endswith((".", "!", "。")):  # likely a quoted line of code
            scale *= 0.5
        worth = weights.FIRST_SENTENCE / (1 + place) + weights.CONCLUSION * concludes
        pieces.append(Piece(sentence, worth, NO_PARENT, scale))
    bounds = flat(spans)
    places = sorted(sorted(range(len(pieces)), key=lambda place: -pieces[place].worth * pieces[place].scale)[:most])

    def render(chosen: list[int]) -> str:
        return " ".join(join(text, bounds, [places[at] for at in chosen]).split())

    return Outline([pieces[place] for place in places], render)


def cut(text: str, ending_worth: float = 0.0) -> tuple[list[Piece], list[Span]]:
    pieces: list[Piece] = []
    spans: list[Span] = []
    repeats: dict[str, int] = {}
    scopes: list[tuple[int, int]] = []  # the indent and place of each open definition
    for match in _LINE.finditer(text):
        line = match.group()
        body = line.strip()
        if not body or (line[-1] in "\t→" and _BLANK_NUMBERED.match(line)):
            continue
        indent = len(line) - len(line.lstrip())
        while scopes and scopes[-1][0] >= indent:
            scopes.pop()
        parent = scopes[-1][1] if scopes else NO_PARENT
        worth, scale = weights.LINE + weights.FIRST_LINE / (1 + len(pieces)), 1.0
        if found := _KIND.match(body):
            kind = found.lastgroup or ""
            worth += _WORTH.get(kind, 0.0)
            scale = _FILLER if kind == "filler" else 1.0
            if kind == "definition":
                worth += weights.NUMBERED if found["numbered"] else 0.0
                scopes.append((indent, len(pieces)))

        # A line that differs from earlier ones only in its numbers and ids, as in a log, says less each time.
        pattern = body.translate(_WITHOUT_NUMBERS)
        repeats[pattern] = repeats.get(pattern, 0) + 1
        scale *= repeats[pattern] ** -weights.REPEAT_POWER

        # In a page, an element's address and other attributes often take more than its label.
        attributes = _ATTRIBUTES.search(line) if body[-1] == '"' and body[0] != "<" else None
        end = match.start() + attributes.start() if attributes else match.end()
        first = len(pieces)
        for span in (
            [(match.start(), end)] if end - match.start() <= LONG_LINE else _sentences(text, match.start(), end)
        ):
            piece = text[slice(*span)]
            styling = len(piece) < len(body) and piece.count(";") + piece.count("{") > 5  # minified CSS or script
            own = scale * _FILLER if styling else scale
            pieces.append(Piece(piece, worth if len(pieces) == first else weights.LINE, parent, own))
            spans.append(span)
        if attributes:
            pieces.append(Piece(text[end : match.end()], 0.0, first, weights.ATTRIBUTES))
            spans.append((end, match.end()))
    ending = [place for place in range(max(len(pieces) - 8, 0), len(pieces)) if pieces[place].scale > _FILLER]
    for back, place in enumerate(reversed(ending[-3:]), start=1):
        if pieces[place].worth:
            pieces[place] = pieces[place]._replace(worth=pieces[place].worth + ending_worth / back)
    return pieces, spans


def _sentences(text: str, start: int, end: int) -> Iterator[Span]:
    for stop in [*(match.end() for match in _SENTENCE_END.finditer(text, start, end)), end]:
        if stop - start > LONG_LINE:
            yield from (match.span() for match in _CLAUSE.finditer(text, start, stop))
        elif stop > start:
            yield start, stop
        start = stop


def flat(spans: list[Span]) -> list[int]:
    """Starts and ends in turn, which is cheaper to keep than pairs."""
    return list(chain.from_iterable(spans))


def join(text: str, bounds: list[int], chosen: list[int]) -> str:
    """The chosen spans in order, with a mark wherever something is left out."""
    out: list[str] = []
    previous = done = -1
    for place in chosen:
        start, end = bounds[2 * place : 2 * place + 2]
        if place != previous + 1:
            out.append(f" {GAP}" if out else GAP)
        if out and done != start:
            out.append("\n" if previous >= 0 and text.find("\n", done, start) >= 0 else " ")
        out.append(text[start:end].rstrip("\r"))
        previous, done = place, end
    return "".join(out) + (f" {GAP}" if 2 * previous + 2 < len(bounds) else "")
