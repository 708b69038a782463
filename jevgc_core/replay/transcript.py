"""A recorded conversation: its messages, and the model calls that were made with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from jevgc_core.billing import Usage
from jevgc_core.messages import PLAIN, Codec, codec_of


class ListStart(NamedTuple):
    """The start of a list that may grow later. The calls of a conversation share one list in this way."""

    source: list[Any]
    length: int

    def messages(self) -> list[Any]:
        return self.source[: self.length]


class Position(NamedTuple):
    """A point in a conversation."""

    history: ListStart
    """All that has been said up to there."""
    sent: ListStart | None
    """What the agent itself sent of that, or None if it left out something and the log does not say what."""


@dataclass
class LoggedCall:
    """One model call. What its log does not say is None or empty."""

    position: Position
    system: Sequence[Any] = ()
    """The system messages that were logged apart from the history."""
    tools: Sequence[Any] = ()
    model: str | None = None
    at: float | None = None
    """When the request was made, in seconds."""
    usage: Usage | None = None
    reply: list[Any] = field(default_factory=list)

    def history(self) -> list[Any]:
        """Give the prompt that leaves nothing out."""
        return [*self.system, *self.position.history.messages()]

    def sent(self) -> list[Any]:
        """Give the prompt that the agent really sent, as far as the log says."""
        return [*self.system, *(self.position.sent or self.position.history).messages()]

    @property
    def was_compacted(self) -> bool:
        """Whether the agent had shortened its own history."""
        history, sent = self.position
        return sent is None or sent.source is not history.source


@dataclass(frozen=True)
class Transcript:
    name: str
    messages: list[Any]
    tools: Sequence[Any] = ()
    model: str | None = None
    logged_calls: Sequence[LoggedCall] | None = None
    """None where each reply among the messages stands for a call."""
    other_usage: Sequence[Usage] = ()
    """Usage that the log ties to no single call, such as one total for the conversation."""
    saved_at: float | None = None
    """The time that stands beside a list of messages."""

    @cached_property
    def calls(self) -> Sequence[LoggedCall]:
        if self.logged_calls is not None:
            return self.logged_calls
        codec = codec_of(self.messages)
        builder = TranscriptBuilder(codec, tools=self.tools, model=self.model)
        for message in codec.unpack(self.messages):
            builder.add(message)
        return builder.calls


class TranscriptBuilder:
    """Takes in a log's messages in order. A call gets the system messages, tools and model that are set at the time."""

    def __init__(self, codec: Codec = PLAIN, *, tools: Sequence[Any] = (), model: str | None = None) -> None:
        self.system: Sequence[Any] = ()
        self.tools, self.model = tools, model
        self.calls: list[LoggedCall] = []
        self.other_usage: list[Usage] = []
        self.history: list[Any] = []
        self.sent: list[Any] | None = self.history
        self._codec = codec
        self._is_replying = False
        self._time: float | None = None

    def add(self, message: Any, at: float | None = None) -> LoggedCall | None:
        """Add a message, and give the call that it answers. Each unbroken series of the model's is one reply."""
        is_reply = self._codec.read(message).role == "assistant"
        if is_reply and not self._is_replying and self.history:
            self.begin_call()
        call = self.calls[-1] if is_reply and self._is_replying else None
        self.append(message, at)
        if call:
            call.reply.append(message)
            self._is_replying = True
        return call

    def append(self, message: Any, at: float | None = None) -> None:
        """Add a message that stands for no call."""
        self.history.append(message)
        if self.sent is not None and self.sent is not self.history:
            self.sent.append(message)
        self._is_replying = False
        self._time = at or self._time

    def begin_call(self, at: float | None = None) -> LoggedCall:
        """Note a call with all the messages so far. By default it was made when the last of them came."""
        self.calls.append(LoggedCall(self.position(), self.system, self.tools, self.model, at or self._time))
        self._is_replying = True
        return self.calls[-1]

    def end_reply(self) -> None:
        """Have the model's next message begin a call of its own."""
        self._is_replying = False

    def compact(self, messages: Sequence[Any] | None) -> None:
        """Note that the agent sends these messages in place of all so far. None says that the log lacks them."""
        self.sent = None if messages is None else list(messages)

    def position(self) -> Position:
        sent = None if self.sent is None else ListStart(self.sent, len(self.sent))
        return Position(ListStart(self.history, len(self.history)), sent)

    def go_back(self, position: Position) -> None:
        """Go on from an earlier point, as a user does who edits a message."""
        history, sent = position
        self.history = history.messages()
        if sent and sent.source is history.source:
            self.sent = self.history
        else:
            self.compact(sent.messages() if sent else None)
        self._is_replying = False

    def finish(self, name: str) -> Transcript:
        messages = [*self.system, *self.history]
        return Transcript(name, messages, self.tools, self.model, self.calls, self.other_usage)
