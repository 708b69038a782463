"""What stands in an item's place: its size, its ref, and as much of it as fits."""

from collections import Counter
from collections.abc import Sequence

from jevgc_core.conversation.history import Item
from jevgc_core.conversation.records import Change
from jevgc_core.digest import digest
from jevgc_core.messages import Attachment, Result
from jevgc_core.messages.calls import GAP, clip, describe, may_print_file
from jevgc_core.planning.admission import TOO_LARGE, Showing
from jevgc_core.planning.situation import Situation
from jevgc_core.tokens import size_words

_OPENING_CHARS = 64  # a conversation without a name is known by them
_LEAST_EXCERPT_TOKENS = 20


def change_for(situation: Situation, item: Item, showing: Showing) -> Change:
    text, attachments = "", 0
    if showing.twin:
        text = _repeat(item, showing.twin)
    elif showing.form == "excerpts":
        text, attachments = _excerpts(situation, item, showing)
    return Change(item.message, item.place, item.ref, showing.form, text, attachments)


def how_to_recall(situation: Situation, ref: str) -> str:
    """Name the recall tool only where it is on offer."""
    return f'{situation.recall_tool}(ref="{ref}")' if situation.recall_tool else f"ref {ref}"


def _repeat(item: Item, twin: Item) -> str:
    ending = clip(item.text.rstrip().rpartition("\n")[2], 80)
    return f"[The same text as {describe(twin.call, 80)} gave last time, above; {item.ref}. It ends: {ending}]"


def _excerpts(situation: Situation, item: Item, showing: Showing) -> tuple[str, int]:
    """Give the text for an item that is cut down, and how many of its attachments fit beside it."""
    count = situation.history.count
    is_unread = showing.reason == TOO_LARGE
    room, sent = showing.tokens, 0
    for attachment in item.attachments if isinstance(item.part, Result) else ():
        if attachment.size(count) > room - min(count(item.text), showing.tokens / 2) - 80:
            break
        room, sent = room - attachment.size(count), sent + 1

    recall = how_to_recall(situation, item.ref)
    if is_unread and situation.recall_tool and room > 200:
        recall += " gives all of it in pages, or add query= to search it"
    left_out = _left_out(item.attachments, sent)
    if sent and count(item.text) < room - 80:
        return f"{item.text}\n[{left_out.lstrip()} {recall}]".lstrip(), sent
    head = f"[{'Excerpts of' if item.text else 'Not shown:'} {size_words(item.tokens)}.{left_out} {recall}]"
    room -= count(head) + 2
    if room < _LEAST_EXCERPT_TOKENS or not item.text:
        return (f"{item.text[:_OPENING_CHARS]}{GAP}\n{head}" if item.role == "user" and item.text else head), sent
    if item.role == "user" and not isinstance(item.part, Attachment):
        return _paste(situation, item, head, room), 0
    verbatim = may_print_file(situation.arguments(item))
    return f"{head}\n{digest(item.text, room, count, situation.focus, verbatim=verbatim, lead=is_unread)}", sent


def _left_out(attachments: Sequence[Attachment], sent: int) -> str:
    kinds = Counter(attachment.media_type or "file" for attachment in attachments[sent:])
    listed = ", ".join(kinds)
    return f" {len(attachments) - sent} of {len(attachments)} attachments are left out ({listed})." if kinds else ""


def _paste(situation: Situation, item: Item, head: str, room: float) -> str:
    """What the user wants tends to come first or last, and is not ours to rank."""
    count, text = situation.history.count, item.text
    edge = int(min(len(text) * room / item.tokens / 4, 4000))
    start, end = text[: max(edge, _OPENING_CHARS)], text[len(text) - edge :]
    start = start[: start.rfind("\n", _OPENING_CHARS) + 1 or None]
    end = end[end.find("\n", 0, edge // 2) + 1 :]
    middle = text[len(start) : len(text) - len(end)]
    body = digest(middle, room - count(start) - count(end) - 12, count, situation.focus, lead=True)
    return f"{start}{GAP}\n{head}\n{body}\n[It ends:] {GAP}{end}"
