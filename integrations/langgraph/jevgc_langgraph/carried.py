"""A view that can live in a graph's state, because its messages carry the originals that they stand for.

They travel in `response_metadata`, which checkpoints keep, providers are not sent and a tool's text cannot reach.
"""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, messages_from_dict

from jevgc.adapters import ref_of, to_json

KEY = "jevgc"


class Carried(NamedTuple):
    shown: Any
    """The content that the carrier had when this was read."""
    original: BaseMessage
    folded: Sequence[BaseMessage] = ()
    """Messages that left the state."""
    order: Sequence[str | None] = ()
    """The ids of the whole history at that time."""


_known: dict[int, Carried] = {}
"""By the identity of each living carrier, so that it is unpacked once."""


def unfold(messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    """The original history. A message that is both present and carried, as in a parent graph, comes once."""
    carriers = {at: _read(message) for at, message in enumerate(messages) if KEY in message.response_metadata}
    if not carriers:
        return messages
    history = [carriers[at].original if at in carriers else message for at, message in enumerate(messages)]
    for carried in sorted((c for c in carriers.values() if c.order), key=lambda c: -len(c.order)):
        history = _merged(history, carried)
    return history


def fold(
    state: Sequence[BaseMessage], history: Sequence[BaseMessage], view: Sequence[BaseMessage], sources: Sequence[int]
) -> list[BaseMessage]:
    """`view` as the state should hold it. A message that is right already is the state's own object."""
    if [message.id for message in view] == [message.id for message in state]:
        return [
            held if _reads_alike(held, shown) else _respelt(held, history[at], shown)
            for held, shown, at in zip(state, view, sources, strict=True)
        ]
    by_id, kept = {message.id: message for message in state}, set(sources)
    gone = [at for at in range(len(history)) if at not in kept]
    carrier = _carrier(history, view, sources, gone[-1] if gone else -1)
    folded = []
    for shown, at in zip(view, sources, strict=True):
        held = by_id.get(shown.id)
        if at == carrier:
            order = [message.id for message in history]
            folded.append(_carrying(Carried(shown.content, history[at], [history[i] for i in gone], order), shown))
        elif held and _reads_alike(held, shown) and not (KEY in held.response_metadata and _read(held).order):
            folded.append(held)
        else:
            folded.append(_carrying(Carried(shown.content, history[at]), shown))
    return folded


def _carrier(history: Sequence[BaseMessage], view: Sequence[BaseMessage], sources: Sequence[int], last: int) -> int:
    """A message of the step after the last folded one, the ledger's if it is there.

    An earlier message may be shared with a parallel branch, whose rewrite of it would win in the parent graph.
    """
    after = [(at, shown) for at, shown in zip(sources, view, strict=True) if at > last]
    for at, shown in after[1:]:
        if isinstance(shown, AIMessage):
            break
        if shown.content != history[at].content:
            return at
    return after[0][0] if after else sources[-1]


def _respelt(held: BaseMessage, original: BaseMessage, shown: BaseMessage) -> BaseMessage:
    before = _read(held) if KEY in held.response_metadata else Carried(held.content, original)
    return _carrying(before._replace(shown=shown.content), shown)


def _reads_alike(held: BaseMessage, shown: BaseMessage) -> bool:
    """A gateway's thinking is beside the content."""
    return held.content == shown.content and held.additional_kwargs == shown.additional_kwargs


def _carrying(carried: Carried, shown: BaseMessage) -> BaseMessage:
    original = carried.original
    data: dict[str, Any] = {}
    if carried.shown != original.content:
        data.update(content=original.content, shown=_hash(carried.shown))
    if shown.additional_kwargs != original.additional_kwargs:
        data.update(additional_kwargs=original.additional_kwargs)
    if carried.order:
        data.update(folded=[{"type": m.type, "data": dict(m)} for m in carried.folded], order=carried.order)
    if not data:
        return original
    metadata = {**original.response_metadata, KEY: data}
    message = original.model_copy(
        update={"content": carried.shown, "additional_kwargs": shown.additional_kwargs, "response_metadata": metadata}
    )
    _remember(message, carried)
    return message


def _read(message: BaseMessage) -> Carried:
    known = _known.get(id(message))
    if known and known.shown is message.content:
        return known
    metadata = dict(message.response_metadata)
    data = metadata.pop(KEY)
    # If someone has edited the replacement, the edit is the new original.
    content = data["content"] if data.get("shown") == _hash(message.content) else message.content
    beside = data.get("additional_kwargs", message.additional_kwargs)
    original = message.model_copy(
        update={"content": content, "additional_kwargs": beside, "response_metadata": metadata}
    )
    folded = messages_from_dict(data.get("folded", ()))
    return _remember(message, Carried(message.content, original, folded, data.get("order", ())))


def _remember(message: BaseMessage, carried: Carried) -> Carried:
    if id(message) not in _known:
        weakref.finalize(message, _known.pop, id(message), None)
    _known[id(message)] = carried
    return carried


def _hash(content: Any) -> str:
    """A checkpointer may reorder the keys of a block."""
    blocks = [content] if isinstance(content, str) else content
    return ref_of(to_json([block if isinstance(block, str) else block.get("text") for block in blocks]))


def _merged(history: list[BaseMessage], carried: Carried) -> list[BaseMessage]:
    """With the folded messages, in the recorded order. One that it does not name follows the latest that it does."""
    places = {name: place for place, name in enumerate(carried.order)}
    named = {places[message.id]: message for message in carried.folded}
    others: dict[int, list[BaseMessage]] = {}
    latest = -1
    for message in history:
        if (place := places.get(message.id)) is None:
            others.setdefault(latest, []).append(message)
        else:
            named[place], latest = message, max(latest, place)
    merged = others.get(-1, [])
    for place in sorted(named):
        merged.append(named[place])
        merged += others.get(place, ())
    return merged
