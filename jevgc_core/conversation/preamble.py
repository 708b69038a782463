"""The part of a prompt that no collection changes: the system messages and the tool schemas."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from zlib import crc32

from jevgc_core.conversation.history import FRAME_TOKENS, History
from jevgc_core.messages import OfferedTools, Result, TokenCounter, encode, offered_tools, snapshot, to_json

_REMEMBERED_TOOL_LISTS = 16


class Preamble(NamedTuple):
    tokens: int
    hash: int
    """A hash of what stands before the history. When it changes, the whole cache is lost."""
    tool_names: frozenset[str]


class PreambleMeter:
    """Counts the same system prompt, or the same list of tools, once."""

    def __init__(self, count: TokenCounter) -> None:
        self._count = count
        self._measure = lru_cache(maxsize=64)(self._measure_text)
        self._tool_lists: list[tuple[list[Any], OfferedTools]] = []

    def measure(
        self, history: History, opening: Sequence[str], closing: Sequence[str], tools: Sequence[Any]
    ) -> Preamble:
        """Measure the tools, and the texts of the system messages before, within and after the history."""
        offered = self._offered(list(tools))
        leading = [self._measure(text) for text in (offered.text, *opening) if text]
        loaded = {name for item in history.tied if isinstance(item.part, Result) for name in item.part.loads_tools}
        later = [*closing, *(to_json(offered.deferred[name]) for name in loaded.intersection(offered.deferred))]
        tokens = sum(size for size, _ in leading) + sum(self._measure(text)[0] for text in later if text)
        tokens += FRAME_TOKENS * sum(1 for text in (*opening, *closing) if text)
        tokens += sum(history.entries[index].tokens for index in history.live_systems())
        return Preamble(tokens, crc32(repr(leading).encode()), offered.names)

    def clear(self) -> None:
        self._measure.cache_clear()

    def _measure_text(self, text: str) -> tuple[int, int]:
        return self._count(text), crc32(encode(text))

    def _offered(self, tools: list[Any]) -> OfferedTools:
        for known, offered in self._tool_lists:
            if known == tools:
                return offered
        offered = offered_tools(tools)
        self._tool_lists = [(snapshot(tools), offered), *self._tool_lists[: _REMEMBERED_TOOL_LISTS - 1]]
        return offered
