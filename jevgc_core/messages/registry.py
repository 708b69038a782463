"""Find the codec for a history. A framework's is found by the package that defines its message classes."""

from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any

from jevgc_core.errors import InputError
from jevgc_core.messages.codec import Codec
from jevgc_core.messages.model import Message
from jevgc_core.messages.plain import PLAIN

_BY_PACKAGE: dict[str, Codec] = {"builtins": PLAIN}


def register(package: str, codec: Codec) -> Codec:
    """Use `codec` for the message classes that `package` defines."""
    _BY_PACKAGE[package] = codec
    return codec


def codec_of(raws: Sequence[Any]) -> Codec:
    if not isinstance(raws, (list, tuple)):
        raise InputError(f"messages must be a list, not {type(raws).__name__}")
    classes = set(map(type, raws)) - {dict}  # dicts may stand among a framework's objects
    for message_class in sorted(classes, key=str):
        if (codec := _codec_of_class(message_class)) is not PLAIN:
            return codec
    return PLAIN


def read_messages(raws: Sequence[Any]) -> list[Message]:
    """Read a history of any format. It gives a message for each item that `Codec.unpack` finds."""
    codec = codec_of(raws)
    return list(map(codec.read, codec.unpack(raws)))


def _codec_of_class(message_class: type) -> Codec:
    package = message_class.__module__.partition(".")[0]
    if package not in _BY_PACKAGE:
        owners = {base.__module__.partition(".")[0] for base in message_class.__mro__}
        found = (point.load() for point in entry_points(group="jevgc.codecs") if point.name in owners)
        _BY_PACKAGE[package] = next(found, PLAIN)
    return _BY_PACKAGE[package]
