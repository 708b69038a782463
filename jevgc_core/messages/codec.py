"""What the core needs from a message format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from jevgc_core.messages.markers import Marker
from jevgc_core.messages.model import Edit, Message, NamedCall, Role

_PLAIN_ROLES: dict[str, Role] = {"assistant": "assistant", "ai": "assistant", "tool": "tool", "system": "system"}


class Codec(ABC):
    """Reads one format's raw messages into the model, and writes edits back.

    A write copies what it changes and shares the rest, so unknown fields carry over and the caller's objects stay
    as they were.
    """

    shares_messages = False
    """Whether a rewritten message may be handed out again, since nobody changes one in place."""

    @abstractmethod
    def read(self, raw: Any) -> Message:
        """Read one message, or raise `InputError`."""

    @abstractmethod
    def write(self, raw: Any, edit: Edit) -> Any:
        """Give an edited copy."""

    @abstractmethod
    def is_system(self, raw: Any) -> bool:
        """Tell quickly whether it is a system message."""

    def opening_length(self, raws: Sequence[Any]) -> int:
        """Count the system messages at the start."""
        return next((at for at, raw in enumerate(raws) if not self.is_system(raw)), len(raws))

    def quick_role(self, raw: Any) -> Role | None:
        """Tell a message's role without reading it, or give None where only `read` can tell."""
        if not isinstance(raw, dict):
            return _PLAIN_ROLES.get(getattr(raw, "type", ""))
        role, content = raw.get("role"), raw.get("content")
        if role != "user":
            return _PLAIN_ROLES.get(str(role))
        if isinstance(content, str):
            return "user"
        return "tool" if isinstance(content, list) and content and all(map(_is_result, content)) else None

    def rejoin(self, original: Any, shown: Any) -> Any:
        """Undo `write`, but keep what the caller has set on `shown` since, such as a cache marker."""
        return original

    def marked(self, raw: Any, marker: Marker, among: Sequence[Any]) -> Any | None:
        """Give a copy that ends in a cache marker, or None if it takes none. `among` is the prompt that it is in."""
        return None

    def unmarked(self, raw: Any, as_text: bool) -> Any:
        """Undo `marked`. `as_text` is what `holds_text` said of the message before."""
        return raw

    def holds_text(self, raw: Any) -> bool:
        """Tell whether the content is a string, which `marked` has to turn into a block."""
        return False

    def marker_lifetimes(self, raw: Any) -> list[str]:
        """Give the `ttl` of each cache marker that the message holds."""
        return []

    def with_calls(self, raws: Sequence[Any], change: Callable[[NamedCall], NamedCall]) -> list[Any]:
        """Give the messages with `change` applied to each call. Only an adapter that runs `call_tool` needs it."""
        if any(self.read(raw).calls for raw in raws):
            raise NotImplementedError(f"{type(self).__name__} cannot rewrite calls")
        return list(raws)

    def unpack(self, raws: Sequence[Any]) -> Sequence[Any]:
        """Give the history as items that are read one by one, where a raw message carries several."""
        return raws

    def pack(self, items: list[Any]) -> list[Any]:
        """Turn some of the items that `unpack` gave, edited or not, back into messages to send."""
        return items

    def states(self, raws: Sequence[Any]) -> Sequence[Any]:
        """Give a value for each message that is quick to compare, and differs whenever the message does."""
        return raws

    def dump(self, raw: Any) -> Any:
        """Give plain data from which `load` makes the message again."""
        return raw

    def load(self, data: Any) -> Any:
        return data


def _is_result(block: Any) -> bool:
    return isinstance(block, dict) and ("toolResult" in block or block.get("type") == "tool_result")
