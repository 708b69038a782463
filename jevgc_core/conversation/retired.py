"""Match a history with the rewrites of store format 1, which hashed some messages in another way."""

from collections.abc import Sequence
from typing import Any

from jevgc_core.archive.format_1_messages import read_as_format_1
from jevgc_core.conversation.history import History
from jevgc_core.conversation.records import RetiredRewrite
from jevgc_core.messages import Text, ref_of


def extend_format_1_links(history: History, raws: Sequence[Any], pins: set[str]) -> None:
    """Hash the new messages. All the texts of a message had one ref, so its pin passes to each of them."""
    links, codec = history.format_1_links, history.codec
    for raw in codec.pack(list(raws))[len(links) :]:
        message = read_as_format_1(codec, raw)
        links.append(message.link(links[-1] if links else b""))
        if pins and ref_of(message.text) in pins:
            pins.update(part.ref for part in codec.read(raw).parts if isinstance(part, Text))


def made_for(history: History, records: Sequence[RetiredRewrite]) -> list[RetiredRewrite]:
    """List the rewrites that were made for a start of this history."""
    return [record for record in records if _starts_with(history, record.anchor.length, record.anchor.hash)]


def maker_of(history: History, records: Sequence[RetiredRewrite]) -> RetiredRewrite | None:
    """Find the rewrite behind the longest start of this history that is a view. Of equal ones, the newest."""
    found, longest = None, 0
    for record in records:
        view = record.view
        if view and view.length >= longest and _starts_with(history, view.length, view.hash):
            found, longest = record, view.length
    return found


def _starts_with(history: History, length: int, hash: str) -> bool:
    links = history.format_1_links
    return 0 < length <= len(links) and links[length - 1].hex() == hash
