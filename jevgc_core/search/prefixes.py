"""Knowing a conversation that has no id by how its history begins."""

from collections.abc import Sequence
from itertools import compress, count
from operator import ne
from typing import Any

from jevgc_core.messages import Message, Result, codec_of, snapshot
from jevgc_core.search.recent import Recent

_REMEMBERED_CONVERSATIONS = 256


class Prefixes:
    """Remembers what was said in recent conversations, never what a tool gave, so only new messages are read."""

    def __init__(self) -> None:
        self._known: Recent[tuple[list[Any], list[bytes]]] = Recent(_REMEMBERED_CONVERSATIONS)

    def keys(self, raws: Sequence[Any]) -> list[bytes]:
        """A key for each start of the history, longest first. Results are left out, since collectors rewrite them."""
        codec = codec_of(raws)
        said = [raw for raw in codec.unpack(raws) if codec.quick_role(raw) not in ("tool", "system")]
        if not said:
            return [b""]

        def link(raw: Any, key: bytes) -> bytes:
            message = codec.read(raw)
            parts = tuple(part for part in message.parts if not isinstance(part, Result))
            return key if message.role == "tool" else Message(message.role, parts).link(key)

        opening, states = (codec, link(said[0], b"")), codec.states(said)
        known, keys = self._known.get(opening) or ([], [b""])
        shared = next(compress(count(), map(ne, states, known)), min(len(states), len(known)))
        keys = keys[: shared + 1]
        for raw in said[shared:]:
            keys.append(link(raw, keys[-1]))
        self._known.put(opening, ([*known[:shared], *map(snapshot, states[shared:])], keys))
        return keys[:0:-1]
