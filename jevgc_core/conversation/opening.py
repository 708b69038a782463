"""Open a caller's messages as a conversation: name it, restore it if it is a view, and find how it is shown."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from jevgc_core.conversation.layout import Layout
from jevgc_core.conversation.records import CallEntry
from jevgc_core.conversation.restore import restored
from jevgc_core.conversation.thread import Thread
from jevgc_core.errors import StoreError
from jevgc_core.messages import Codec, TokenCounter, codec_of, ref_of
from jevgc_core.stats import Tally

UNNAMED = "unnamed-"
_NAME_FROM_WORDS = re.compile(rf"{UNNAMED}r\d+")
_STEPS_SEARCHED = 50


class Opened(NamedTuple):
    """A history. System messages at either end are set aside, since they may change from call to call."""

    layout: Layout
    before: Sequence[Any]
    """The system messages that open the history."""
    raws: Sequence[Any]
    """The original messages, in the caller's format."""
    after: Sequence[Any]
    """The system messages that close the history."""
    dropped_tokens: int
    """The tokens that have gone from the history's end since its last call."""
    last_call: CallEntry | None
    """The last model call that was made with a start of the history."""
    unmarked: tuple[tuple[int, bool], ...]
    """The messages that came with a cache marker of ours, as in `CallEntry.marked`. Here they are without it."""


def thread_name(thread: object, messages: Sequence[Any], codec: Codec | None = None) -> str:
    """Give a conversation's thread. One without a name goes by its first words, which no collection changes.

    A collection may add lines to the first message, so only its first line counts. Stored views are found by this
    name, so it must not change.
    """
    if thread is not None:
        return str(thread)
    codec = codec or codec_of(messages)
    first = next((message.text for message in map(codec.read, codec.unpack(messages)) if message.role == "user"), "")
    return UNNAMED + ref_of(first[:64].partition("\n")[0])


def is_shared(name: str) -> bool:
    """Tell whether a thread is named by first words, and so may hold the conversations of strangers."""
    return bool(_NAME_FROM_WORDS.fullmatch(name))


def open_history(
    thread: Thread, messages: Sequence[Any], codec: Codec | None, count: TokenCounter, tally: Tally | None
) -> Opened:
    """Read the caller's messages, and apply the thread's records to them.

    A view that can no longer be restored stands as the history. With no `tally` to count that in, it is an error.
    """
    codec = codec or codec_of(messages)
    before, raws, after = _split(codec.unpack(messages), codec)
    layout, dropped = thread.branch(raws, codec, count)
    try:
        shown = None  # during an outage, a view may have been collected as if it were the original
        while layout is not shown and (originals := restored(thread, layout.history, raws)):
            shown, raws = layout, originals
            layout, dropped = thread.branch(originals, codec, count)
    except StoreError as error:
        if tally is None:
            raise
        tally.failed("to restore a history", error, expected=True)
    thread.catch_up(layout)
    opened = Opened(layout, before, raws, after, dropped, _last_call(thread, layout), ())
    return _without_our_markers(opened, codec)


def _last_call(thread: Thread, layout: Layout) -> CallEntry | None:
    if not thread.calls:
        return None
    history = layout.history
    for step in reversed(history.steps[-_STEPS_SEARCHED:]):
        if entry := thread.calls.get(history.anchor(step.end)):
            return entry
    return None


def _without_our_markers(opened: Opened, codec: Codec) -> Opened:
    """Take the markers off a view that was handed back. The opening system messages have negative indexes."""
    if not (opened.last_call and opened.last_call.marked):
        return opened
    messages, start, found = [*opened.before, *opened.raws], len(opened.before), []
    for index, as_text in opened.last_call.marked:
        at = start + index
        if 0 <= at < len(messages) and codec.marker_lifetimes(messages[at]):
            messages[at] = codec.unmarked(messages[at], as_text)
            found.append((index, as_text))
    return opened._replace(before=messages[:start], raws=messages[start:], unmarked=tuple(found))


def _split(raws: Sequence[Any], codec: Codec) -> tuple[Sequence[Any], Sequence[Any], Sequence[Any]]:
    start, end = codec.opening_length(raws), len(raws)
    while start < end and codec.is_system(raws[end - 1]):
        end -= 1
    return raws[:start], raws[start:end], raws[end:]
