"""From a collected history back to the original. A view is known by its hash, never by how its text looks."""

import json
from base64 import b64decode, b64encode
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from jevgc_core.archive.store import Original
from jevgc_core.conversation import records, retired
from jevgc_core.conversation.history import History
from jevgc_core.conversation.layout import Layout
from jevgc_core.conversation.records import Rewrite, ViewHash
from jevgc_core.conversation.thread import Thread
from jevgc_core.errors import StoreError


class _Replaced(NamedTuple):
    """All that a record and those before it took out of the history."""

    originals: dict[int, Any]
    removed: set[int]


class _Lookup(NamedTuple):
    """Against how many views, and how far, a history has been checked, and what matched."""

    views: int = 0
    length: int = 0
    found: Rewrite | None = None


_lookups: WeakKeyDictionary[History, _Lookup] = WeakKeyDictionary()


def make_restorable(
    thread: Thread, layout: Layout, record: Rewrite, raws: Sequence[Any], sent_before: Collection[int]
) -> tuple[ViewHash | None, Original]:
    """Hash the view of a record that has just been applied, and pack the messages that it replaced or removed."""
    history, sources = layout.history, layout.sources()
    touched, gone, back = {change.message for change in record.changes}, [], []
    if isinstance(record, records.Collection):
        gone = sorted(set(sent_before).difference(sources))
        back = sorted(set(sources).difference(sent_before))
        carriers = (page.message for page in (*record.pages, record.recalled) if page)
        touched.update(gone, record.stripped, carriers)

    parent = thread.records.get(record.parent)
    earlier = parent.view if isinstance(parent, Rewrite) else None
    covers = max(earlier.covers if earlier else 0, max(touched, default=-1) + 1)
    # An admission only adds to the view before it.
    adds = earlier and isinstance(record, records.Admission) and min(touched) >= earlier.covers
    base = earlier if earlier and adds else ViewHash("", 0, 0)
    link, shown_at = bytes.fromhex(base.hash), [at for at in sources if base.covers <= at < covers]
    for at, shown in zip(shown_at, layout.render(raws, shown_at), strict=True):
        link = (history.entries[at].message if shown is raws[at] else history.codec.read(shown)).link(link)
    view = ViewHash(link.hex(), base.length + len(shown_at), covers) if covers else None

    holes: list[Any] = []
    trees, stored = {}, {move.ref for move in record.moves}
    for at in sorted(touched):
        refs = {item.text: item.ref for item in history.entries[at].items if item.ref in stored}
        trees[str(at)] = _pack(history.codec.dump(raws[at]), [str(at)], refs, holes)
    return view, Original(record.id, json.dumps([trees, holes, gone, back], default=str), kind="messages")


def restored(thread: Thread, history: History, raws: Sequence[Any]) -> list[Any] | None:
    """Give the original history, if `raws` starts with a view that was made in this thread."""
    record = _maker(thread, history) if thread.views else None
    released = retired.maker_of(history, thread.retired)
    if released and released.view and released.view.length > (record.view.length if record and record.view else 0):
        # Format 1 counted the caller's messages, and never cut one into several.
        messages = _undone(thread, released, released.view, history, history.codec.pack(list(raws)))
        return list(history.codec.unpack(messages))
    return _undone(thread, record, record.view, history, raws) if record and record.view else None


def _undone(thread: Thread, record: Rewrite, view: ViewHash, history: History, raws: Sequence[Any]) -> list[Any]:
    originals, removed = _replaced(thread, record, history)
    rest, messages = iter(raws), []
    for index in range(view.covers):
        if index in removed:
            messages.append(originals[index])
        elif index in originals:
            messages.append(history.codec.rejoin(originals[index], next(rest)))
        else:
            messages.append(next(rest))
    return [*messages, *rest]


def _maker(thread: Thread, history: History) -> Rewrite | None:
    """Find the record behind the longest start of the history that is a view. Each prefix is looked up once."""

    def matched_length(record: Rewrite | None) -> int:
        view = record.view if record else None
        return (
            view.length if view and view.length <= len(history) and history.link(view.length).hex() == view.hash else 0
        )

    known, start, found = _lookups.get(history, _Lookup())
    new_views = islice(reversed(thread.views.values()), len(thread.views) - known) if start else ()
    found = max([*new_views, found], key=matched_length)
    # The newest step is looked up again, since its end may have been replaced.
    for entry in history.entries[start:]:
        found = thread.views.get(entry.link, found)
    found = found if matched_length(found) else None
    _lookups[history] = _Lookup(len(thread.views), history.steps[-1].start, found)
    return found


def _replaced(thread: Thread, record: Rewrite, history: History) -> _Replaced:
    chain: list[str] = []
    at = record.id
    while at and at not in thread.unpacked:
        chain.append(at)
        at = getattr(thread.records[at], "parent", "")
    known: _Replaced = thread.unpacked[at] if at else _Replaced({}, set())
    if not chain:
        return known
    originals, removed = dict(known.originals), set(known.removed)
    packs = _whole(thread, chain)
    for link in reversed(chain):
        trees, holes, gone, back = json.loads(packs[link])
        texts = _whole(thread, [value for _, kind, value in holes if kind == "ref"])
        for path, kind, value in holes:
            parent = trees
            for key in path[:-1]:
                parent = parent[key]
            parent[path[-1]] = texts[value] if kind == "ref" else b64decode(value)
        originals.update((int(index), history.codec.load(tree)) for index, tree in trees.items())
        removed.update(gone)
        removed.difference_update(back)
    thread.unpacked = {record.id: _Replaced(originals, removed)}
    return _Replaced(originals, removed)


def _whole(thread: Thread, refs: list[str]) -> dict[str, str]:
    found = thread.originals(refs)
    if not found.keys() >= set(refs):
        raise StoreError("This history cannot be restored: the store lacks part of it")
    if any(original.keywords is not None for original in found.values()):
        raise StoreError("This history cannot be restored: archive.max_content_bytes has released part of it")
    return {ref: original.text for ref, original in found.items()}


def _pack(value: Any, path: list[Any], refs: dict[str, str], holes: list[Any]) -> Any:
    """Give JSON data with holes for bytes and for texts that are stored apart. No content can pose as a hole."""
    if isinstance(value, str):
        if value not in refs:
            return value
        holes.append((path, "ref", refs[value]))
    elif isinstance(value, (bytes, bytearray)):
        holes.append((path, "bytes", b64encode(value).decode()))
    elif isinstance(value, dict):
        return {str(key): _pack(item, [*path, str(key)], refs, holes) for key, item in value.items()}
    elif isinstance(value, (list, tuple)):
        return [_pack(item, [*path, at], refs, holes) for at, item in enumerate(value)]
    else:
        return _pack(value.model_dump(exclude_unset=True), path, refs, holes) if hasattr(value, "model_dump") else value
    return None
