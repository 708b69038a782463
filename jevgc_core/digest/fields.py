"""The family of nested data that is not one table. Each value is shown under the keys that lead to it."""

from collections.abc import Iterable, Sequence
from typing import Any

from jevgc_core.digest.dense import spell, spell_key
from jevgc_core.digest.lines import LineOutline, line_outline
from jevgc_core.digest.outline import Outline, with_gaps
from jevgc_core.digest.parsing import Plain, embedded, parse
from jevgc_core.digest.prose import prose_outline

MAX_CHARS = 2_000_000
LONGEST_FIELD = 300  # in characters; a smaller value is one piece
NAMING_FIELDS = 2  # so many of an object's first fields stand in its heading, since they tend to say which it is
LONGEST_NAME = 100
TOP = -1


class FieldOutline(Outline):
    """Labelled values as an indented list of their fields."""

    unit = "fields"

    def __init__(self, values: Iterable[tuple[str, Any]]) -> None:
        self.pieces: list[str] = []
        self._parents: list[int] = []
        self._continuing: set[int] = set()
        self._texts: dict[int, tuple[int, LineOutline]] = {}
        """For each piece of a long string: where the string starts, and its outline."""
        for label, value in values:
            self._add(label, value, TOP, "")

    def render(self, chosen: Sequence[int]) -> str:
        shown = set(chosen)
        for place in chosen:
            if place in self._texts:
                start, text = self._texts[place]
                shown.update(start + other for other in text.context(place - start))
            while (place := self._parents[place]) != TOP:
                shown.add(place)
        return with_gaps(self.pieces, shown, self._continuing)

    def _add(self, label: str, value: Any, parent: int, indent: str) -> None:
        if type(value) is Plain:
            self._add_text(value.strip("\n"), parent, indent)
        elif _room_left(value, LONGEST_FIELD) >= 0:
            self._add_piece(f"{indent}{label}{spell(value)}", parent)
        elif isinstance(value, dict):
            self._add_object(label, value, parent, indent)
        elif isinstance(value, list):
            heading = self._add_piece(f"{indent}{label}list of {len(value)}", parent)
            for item in value:
                self._add("- ", item, heading, indent + " ")
        else:
            heading = self._add_piece(f"{indent}{label}|", parent)
            for part in embedded(value) or [Plain(value)]:
                self._add("", part, heading, indent + " ")

    def _add_object(self, label: str, fields: dict[str, Any], parent: int, indent: str) -> None:
        pairs = [(f"{spell_key(key)}: ", item) for key, item in fields.items()]
        names = []
        for key, item in pairs[:NAMING_FIELDS]:
            if _room_left(item, LONGEST_NAME) < 0:
                break
            names.append(key + spell(item))
        heading = self._add_piece(f"{indent}{label}{{{', '.join(names)}", parent)
        for key, item in pairs[len(names) :]:
            self._add(key, item, heading, indent + " ")

    def _add_text(self, text: str, parent: int, indent: str) -> None:
        outline = prose_outline(text, False) or line_outline(text, False)
        start = len(self.pieces)
        for place, piece in enumerate(outline.pieces):
            self._texts[start + place] = (start, outline)
            if place in outline.continuing:
                self._continuing.add(start + place)
            self._add_piece(piece if place in outline.continuing or not piece else indent + piece, parent)

    def _add_piece(self, text: str, parent: int) -> int:
        self.pieces.append(text)
        self._parents.append(parent)
        return len(self.pieces) - 1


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
