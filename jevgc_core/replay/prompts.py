"""Follow a series of prompts, reading and counting each message once."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress, count
from operator import is_not
from typing import Any, NamedTuple

from jevgc_core.conversation.history import History
from jevgc_core.messages import Codec, Message, TokenCounter, codec_of, offered_tools


class CountedMessage(NamedTuple):
    message: Message
    tokens: int


class MessageCounter:
    """Counts messages and tools as the collector does."""

    def __init__(self, count_tokens: TokenCounter) -> None:
        self._count = count_tokens
        self._counted: dict[Message, CountedMessage] = {}
        self._last_tools: tuple[Sequence[Any], int] = (), 0

    def message(self, raw: Any, codec: Codec) -> CountedMessage:
        """Give the same object for equal messages."""
        message = codec.read(raw)
        if message not in self._counted:
            alone = History(codec, self._count)
            alone.extend([raw], [None])
            self._counted[message] = CountedMessage(message, alone.entries[0].tokens)
        return self._counted[message]

    def tools(self, schemas: Sequence[Any]) -> int:
        if schemas is not self._last_tools[0]:
            self._last_tools = schemas, self._count(offered_tools(schemas).text) if schemas else 0
        return self._last_tools[1]


class PromptChange(NamedTuple):
    """A prompt, told by how it differs from the one before."""

    kept: int
    """How many of the first messages are the same."""
    added: list[CountedMessage]


class LatestPrompt:
    def __init__(self, counter: MessageCounter) -> None:
        self.messages: list[CountedMessage] = []
        self.tokens = 0
        self.unchanged_tokens = 0
        """Those of the first messages, which the prompt before had too."""
        self.texts: Counter[str] = Counter()
        """The text of each of its parts."""
        self._counter = counter
        self._raws: Sequence[Any] = ()

    def replace(self, raws: Sequence[Any]) -> PromptChange:
        codec = codec_of(raws)
        # Another object may still be the same message, with a cache marker more or less.
        others = compress(count(), map(is_not, raws, self._raws))
        differing = (at for at in others if self._counter.message(raws[at], codec) is not self.messages[at])
        kept = next(differing, min(len(raws), len(self._raws)))

        known = dict(zip(map(id, self._raws[kept:]), self.messages[kept:], strict=True))
        added = [known.get(id(raw)) or self._counter.message(raw, codec) for raw in raws[kept:]]
        self._account(self.messages[kept:], -1)
        self.unchanged_tokens = self.tokens
        self._account(added, 1)
        self.messages[kept:], self._raws = added, list(raws)
        return PromptChange(kept, added)

    def _account(self, messages: Sequence[CountedMessage], sign: int) -> None:
        for message, tokens in messages:
            self.tokens += sign * tokens
            for part in message.parts:
                self.texts[part.text] += sign
                if not self.texts[part.text]:
                    del self.texts[part.text]
