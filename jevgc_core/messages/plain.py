"""The codec for dicts, and for SDK objects that are shaped like them. It picks a format for each message."""

from collections.abc import Callable, Sequence
from typing import Any

from jevgc_core.errors import InputError
from jevgc_core.messages.codec import Codec
from jevgc_core.messages.format import MALFORMED, Format
from jevgc_core.messages.formats import FORMATS
from jevgc_core.messages.markers import Marker, marker_lifetimes_in
from jevgc_core.messages.model import Edit, Message, NamedCall
from jevgc_core.messages.raw import dig, fields_of, shape_of


class PlainCodec(Codec):
    def __init__(self) -> None:
        # Finding a message's format takes time on every call, so it is not done where all formats answer alike.
        self._systems_are_alike = len({type(format).is_system for format in FORMATS}) == 1

    def read(self, raw: Any) -> Message:
        return _format_of(raw).read(raw)

    def write(self, raw: Any, edit: Edit) -> Any:
        return _format_of(raw).write(raw, edit)

    def is_system(self, raw: Any) -> bool:
        format = FORMATS[0] if self._systems_are_alike else _claimant(raw)
        return format is not None and format.is_system(raw)

    def rejoin(self, original: Any, shown: Any) -> Any:
        return _format_of(original).rejoin(original, shown)

    def marked(self, raw: Any, marker: Marker, among: Sequence[Any]) -> Any | None:
        """A message of plain text fits several formats, which spell a block differently. The others tell which."""
        telling = next((other for other in (raw, *reversed(among)) if not _is_plain_text(other)), None)
        if telling is None and marker.kind == "prompt_cache_breakpoint":
            return None  # OpenAI has two formats
        return _format_of(telling or raw).marked(raw, marker, among)

    def unmarked(self, raw: Any, as_text: bool) -> Any:
        return _format_of(raw).unmarked(raw, as_text)

    def holds_text(self, raw: Any) -> bool:
        return _format_of(raw).holds_text(raw)

    def marker_lifetimes(self, raw: Any) -> list[str]:
        # A whole prompt is looked through on each call, and finding a message's format is the slow part.
        return _format_of(raw).marker_lifetimes(raw) if _holds_marker(raw) else []

    def with_calls(self, raws: Sequence[Any], change: Callable[[NamedCall], NamedCall]) -> list[Any]:
        return [_format_of(raw).with_calls([raw], change)[0] for raw in raws]

    def dump(self, raw: Any) -> Any:
        return _format_of(raw).dump(raw)

    def load(self, data: Any) -> Any:
        format = _claimant(data)
        return format.load(data) if format else data

    def unpack(self, raws: Sequence[Any]) -> Sequence[Any]:
        format = self._newest_format(raws)
        return format.unpack(raws) if format else raws

    def pack(self, items: list[Any]) -> list[Any]:
        format = self._newest_format(items)
        return format.pack(items) if format else items

    def _newest_format(self, raws: Sequence[Any]) -> Format | None:
        """A format that unpacks has `parts`, and no provider takes those mixed with other messages."""
        for raw in reversed(raws):
            if not self.is_system(raw):
                return _claimant(raw)
        return None


def _holds_marker(raw: Any) -> bool:
    """Tell whether a block in any field of the message has a cache marker."""
    for value in fields_of(raw).values():  # noqa: SIM110 (`any` takes longer)
        if isinstance(value, list) and marker_lifetimes_in(value):
            return True
    return False


def _is_plain_text(raw: Any) -> bool:
    is_chat = dig(raw, "tool_calls") or dig(raw, "tool_call_id")
    return isinstance(dig(raw, "content"), str) and not is_chat


def _claimant(raw: Any) -> Format | None:
    try:
        fields = fields_of(raw)
        for format in FORMATS:
            if format.claims(fields):
                return format
    except MALFORMED:
        pass
    return None


def _format_of(raw: Any) -> Format:
    if format := _claimant(raw):
        return format
    known = ", ".join(format.name for format in FORMATS)
    raise InputError(f"not a message of a known format: {shape_of(raw)}. The known formats are {known}")


PLAIN = PlainCodec()
