"""What the core needs from a message format."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from jevgc_core.messages.model import Edit, Message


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

    def rejoin(self, original: Any, shown: Any) -> Any:
        """Undo `write`, but keep what the caller has set on `shown` since, such as a cache marker."""
        return original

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
