"""How a format is described: it lists where each part of a message lies. Reading and writing both follow that list."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

from jevgc_core.errors import InputError
from jevgc_core.messages.codec import Codec
from jevgc_core.messages.markers import (
    Marker,
    MarkerKind,
    marker_lifetimes_in,
    marker_of,
    with_marker,
    with_markers_of,
    without_marker,
)
from jevgc_core.messages.model import Edit, Message, Part, Reasoning, Result, Role, Text
from jevgc_core.messages.raw import REMOVED, Fields, Path, blocks_of, dig, fields_of, replaced, updated

ROLES: dict[Any, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
MALFORMED = (AttributeError, LookupError, TypeError, OverflowError, RecursionError)
"""What reading raises when a message lacks a field that its format requires, or has one of the wrong type."""


def _never_edited(block: Any, text: str, kept: int) -> Any:
    raise ValueError("only a text, a result or an attachment can be given new text")


class BlockType(NamedTuple):
    """How one type of block is read and rewritten."""

    part: type[Part]
    read: Callable[[Any], Part]
    rewrite: Callable[[Any, str, int], Any] = _never_edited
    """Takes the raw block, its new text and how many attachments stay. None asks for a text block in its place."""


class Slot(NamedTuple):
    """One part of a message, found but not yet read. So a write never pays for hashing or decoding."""

    type: BlockType
    path: Path
    block: Any
    """What `type.read` is given: the value at `path`, or a view of it."""

    def read(self) -> Part:
        return self.type.read(self.block)


class Format(Codec):
    """A codec that follows from `slots`."""

    name: str
    content_key = "content"
    """The field that holds a message's blocks."""
    text_type = "text"
    """The `type` of a block of the user's words."""
    other_edited_keys: tuple[str, ...] = ()
    """The other fields that a write can change."""
    marker_kinds: ClassVar[Mapping[MarkerKind, MarkerKind]] = {}
    """For each kind of cache marker that the format can carry, the kind that it is spelt as."""

    @abstractmethod
    def slots(self, fields: Fields) -> list[Slot]:
        """List the message's parts in order."""

    def claims(self, fields: Fields) -> bool:
        """Tell whether a plain message is of this format. A framework's codec goes by class instead."""
        return False

    def fields(self, raw: Any) -> Fields:
        return fields_of(raw)

    def role(self, fields: Fields) -> Role:
        return ROLES[fields["role"]]

    def text_block(self, text: str, beside: Any) -> Any:
        """Make a block of plain text, to stand beside the given block or in its place."""
        return {"type": self.text_type, "text": text}

    def is_system(self, raw: Any) -> bool:
        return dig(raw, "role") in ("system", "developer")

    def read(self, raw: Any) -> Message:
        try:
            fields = self.fields(raw)
            role, parts = self.role(fields), [slot.type.read(slot.block) for slot in self.slots(fields)]
        except MALFORMED as error:
            cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
            raise InputError(f"not a valid {self.name} message ({cause})") from error
        if role == "assistant":
            if not any(map(_is_content, parts)):  # without its reasoning it would be empty, so that has to stay
                parts = [replace(part, signed=False) if type(part) is Reasoning else part for part in parts]
        elif role != "tool" and Result in map(type, parts) and not Message(role, tuple(parts)).text:
            role = "tool"
        return Message(role, tuple(parts), fields.get("clear_at") == "next_user_message")

    def write(self, raw: Any, edit: Edit) -> Any:
        slots = self.slots(self.fields(raw))
        for place, text in edit.texts.items():
            kept = edit.kept_attachments.get(place, 0)
            raw = updated(raw, slots[place].path, partial(self._rewritten, slots[place].type, text, kept))
        if edit.drop_signed_reasoning:
            for slot in reversed(_signed_reasoning(slots)):
                raw = updated(raw, slot.path, lambda block: REMOVED)
        if edit.appended:
            raw = self.appended(raw, edit.appended)
        return raw

    def appended(self, raw: Any, text: str) -> Any:
        """Give a copy of a user's message that ends in `text`."""
        content = dig(raw, self.content_key)
        if isinstance(content, str):
            return replaced(raw, {self.content_key: f"{content}\n{text}" if content else text})
        blocks = blocks_of(content)
        return replaced(raw, {self.content_key: [*blocks, self.text_block(text, blocks[-1] if blocks else None)]})

    def rejoin(self, original: Any, shown: Any) -> Any:
        changes = {}
        for key in (self.content_key, *self.other_edited_keys):
            before, now = dig(original, key), dig(shown, key)
            if before != now:
                changes[key] = with_markers_of(now, before, self.text_type)
        return replaced(shown, changes) if changes else shown

    def marked_key(self, raw: Any) -> str:
        """Name the field that holds a message's cache markers."""
        return self.content_key

    def marked(self, raw: Any, marker: Marker, among: Sequence[Any]) -> Any | None:
        fields, key, kind = self.fields(raw), self.marked_key(raw), self.marker_kinds.get(marker.kind)
        if kind is None or self.role(fields) == "assistant" or fields.get("role") == "function":
            return None
        content = with_marker(dig(raw, key), marker._replace(kind=kind), self.text_type)
        return None if content is None else replaced(raw, {key: content})

    def unmarked(self, raw: Any, as_text: bool) -> Any:
        key = self.marked_key(raw)
        return replaced(raw, {key: without_marker(dig(raw, key), as_text)})

    def holds_text(self, raw: Any) -> bool:
        return isinstance(dig(raw, self.marked_key(raw)), str)

    def marker_lifetimes(self, raw: Any) -> list[str]:
        return marker_lifetimes_in(dig(raw, self.marked_key(raw)))

    def _rewritten(self, block_type: BlockType, text: str, kept: int, block: Any) -> Any:
        if (new := block_type.rewrite(block, text, kept)) is not None:
            return new
        return replaced(self.text_block(text, block), marker_of(block))


BlockTypes = Mapping[str, BlockType]
"""By the name that `type_of` gives a block."""


def _is_content(part: Part) -> bool:
    return bool(part.text.strip()) if type(part) is Text else type(part) is not Reasoning


def _signed_reasoning(slots: list[Slot]) -> list[Slot]:
    if not any(_is_content(slot.read()) for slot in reversed(slots)):
        return []
    return [slot for slot in slots if slot.type.part is Reasoning and dig(slot.read(), "signed")]
