"""What has been worked out from a thread's texts. It only saves time, and may be emptied between calls."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

_BYTES_PER_ENTRY = 1500
_BYTES_PER_CHAR = 24  # a text's outline, blocks and sets of values


class Memo:
    """Results by key, with an estimate of the memory that they take."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self.bytes = 0

    def remembered(self, key: Hashable, work: Callable[[], T], text: str = "") -> T:
        """Do `work` once for each key. The `text` that it works on tells how large its result is."""
        if key not in self._values:
            self._values[key] = work()
            self.bytes += _BYTES_PER_ENTRY + _BYTES_PER_CHAR * len(text)
        return self._values[key]  # type: ignore[no-any-return]
