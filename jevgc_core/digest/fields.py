"""The family of nested data that is not one table. Each value is shown under the keys that lead to it."""

from collections.abc import Iterable, Sequence
from typing import Any

from jevgc_core.digest.dense import spell, spell_key
from jevgc_core.digest.lines import LineOutline, line_outline
from jevgc_core.digest.outline import Outline, with_gaps
from jevgc_core.digest.parsing import Plain, embedded, parse
from jevgc_core.digest.prose import prose_outline

MAX_CHARS = 2_000_000
MAX_DEPTH = 40
LONGEST_FIELD = 300  # in characters; a smaller value is one piece
OVERVIEW_FIELDS = 8  # so many of each object's first fields come before the long texts of any
NAMING_FIELDS = 2  # so many of an object's first fields go with any other, since they tend to say which it is


class FieldOutline(Outline):
    """Labelled values as an indented list of their fields."""

    unit = "fields"

    def __init__(self, values: Iterable[tuple[str, Any]]) -> None:
        self.pieces: list[str] = []
        self._headings: list[list[int]] = []
        self._continuing: set[int] = set()
        self._texts: dict[int, tuple[int, LineOutline]] = {}
        """For each piece of a long string: where the string starts, and its outline."""
        self._first_fields: list[tuple[int, int, int]] = []
        """For each short field near the start of an object: how deep it lies, which field it is, and its place."""
        for label, value in values:
            self._add(label, value, [], "")

    def render(self, chosen: Sequence[int]) -> str:
        shown = set(chosen)
        for place in chosen:
            shown.update(self._headings[place])
            if place in self._texts:
                start, text = self._texts[place]
                shown.update(start + other for other in text.context(place - start))
        return with_gaps(self.pieces, shown, self._continuing)

    def overview(self) -> Iterable[int]:
        """The first field of every object comes before the second of any, and an outer object before an inner one."""
        return [place for _, _, place in sorted(self._first_fields)]

    def _add(self, label: str, value: Any, headings: list[int], indent: str) -> None:
        if len(indent) > MAX_DEPTH:
            raise RecursionError("the indents would outgrow the data")
        if type(value) is Plain:
            self._add_text(value.strip("\n"), headings, indent)
        elif _room_left(value, LONGEST_FIELD) >= 0:
            self._add_piece(f"{indent}{label}{spell(value)}", headings)
        elif isinstance(value, dict):
            if label:
                headings = self._under(f"{indent}{label}".rstrip(), headings)
            for number, (key, item) in enumerate(value.items()):
                if number < OVERVIEW_FIELDS and _room_left(item, LONGEST_FIELD) >= 0:
                    self._first_fields.append((len(indent), number, len(self.pieces)))
                self._add(f"{spell_key(key)}: ", item, headings, indent + " ")
                if number < NAMING_FIELDS and isinstance(item, str) and len(item) < LONGEST_FIELD // 3:
                    headings = [*headings, len(self.pieces) - 1]
        elif isinstance(value, list):
            headings = self._under(f"{indent}{label}list of {len(value)}", headings)
            for number, item in enumerate(value):
                self._add(f"[{number}] ", item, headings, indent + " ")
        else:
            headings = self._under(f"{indent}{label}|", headings)
            for part in embedded(value) or [Plain(value)]:
                self._add("", part, headings, indent + " ")

    def _add_text(self, text: str, headings: list[int], indent: str) -> None:
        outline = prose_outline(text, False) or line_outline(text, False)
        start = len(self.pieces)
        for place, piece in enumerate(outline.pieces):
            self._texts[start + place] = (start, outline)
            if place in outline.continuing:
                self._continuing.add(start + place)
            self._add_piece(piece if place in outline.continuing or not piece else indent + piece, headings)

    def _under(self, heading: str, headings: list[int]) -> list[int]:
        self._add_piece(heading, headings)
        return [*headings, len(self.pieces) - 1]

    def _add_piece(self, text: str, headings: list[int]) -> None:
        self.pieces.append(text)
        self._headings.append(headings)


def field_outline(text: str, verbatim: bool) -> FieldOutline | None:
    """Take a text that is mostly JSON or a Python repr."""
    document = None if verbatim or len(text) > MAX_CHARS else parse(text)
    return FieldOutline(("", part) for part in document) if document else None


def _room_left(value: Any, room: int) -> int:
    """Take about the length of a value from `room`, and stop counting once it is used up."""
    if isinstance(value, str):
        return room - len(value) - 1
    if isinstance(value, dict):
        room -= sum(map(len, value))
        value = value.values()
    elif not isinstance(value, list):
        return room - len("null")
    for item in value:
        if room < 0:
            break
        room = _room_left(item, room - 1)
    return room
