"""Find the codec for a history. A framework's is found by the package that defines its message classes."""

from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from jevgc_core.errors import InputError
from jevgc_core.messages.codec import Codec
from jevgc_core.messages.model import Message
from jevgc_core.messages.plain import PLAIN

_BY_PACKAGE: dict[str, Codec] = {}


def register(package: str, codec: Codec) -> Codec:
    """Use `codec` for the message classes that `package` defines, and for their subclasses."""
    _BY_PACKAGE[package] = codec
    _codec_of_class.cache_clear()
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


@lru_cache(maxsize=256)
def _codec_of_class(message_class: type) -> Codec:
    """Give the codec of the nearest base whose package has one."""
    for base in message_class.__mro__:
        package = base.__module__.partition(".")[0]
        if package in _BY_PACKAGE:
            return _BY_PACKAGE[package]
        if package in _installed():
            codec: Codec = _installed()[package].load()
            return codec
    return PLAIN


@cache
def _installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="jevgc.codecs")}
