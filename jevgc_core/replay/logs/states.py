"""Make one transcript of the states that an agent saved as it went, each of which holds its messages at the time."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from jevgc_core.messages import PLAIN
from jevgc_core.replay.logs.fields import pick, pick_text, time_in, usage_in
from jevgc_core.replay.transcript import TranscriptBuilder


class SavedState(NamedTuple):
    messages: Sequence[Any]
    at: float | None = None


def add_message(builder: TranscriptBuilder, message: Any, at: float | None = None) -> None:
    """Add a message, with the time, the model and the usage that it may carry."""
    usage = usage_in(pick(message, "usage", "usage_metadata", "metadata.usage"))
    builder.model = pick_text(message, "model") or builder.model
    if usage and builder.calls and builder.calls[-1].usage not in (None, usage):
        builder.end_reply()  # two replies in a row, each with its own bill, are two calls
    if call := builder.add(message, at or time_in(message)):
        call.usage = call.usage or usage


def add_states(builder: TranscriptBuilder, states: Iterable[SavedState]) -> None:
    """Add the messages that are new in each state. Where older ones have gone or changed, the agent compacted."""
    known: set[Hashable] = set()
    for messages, at in states:
        old = len(messages)
        while old and _key(messages, old - 1) not in known:
            old -= 1
        if old < len(messages) and messages[:old] != builder.sent:
            builder.compact(messages[:old])
        for index in range(old, len(messages)):
            add_message(builder, messages[index], at)
            known.add(_key(messages, index))


def _key(messages: Sequence[Any], index: int) -> Hashable:
    return pick_text(messages[index], "id", "tracking_id") or (index, PLAIN.read(messages[index]))
