"""From a collected history back to the original. A view is known by its hash, never by how its text looks."""

import json
from base64 import b64decode, b64encode
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any, NamedTuple

from jevgc_core.archive.store import Original
from jevgc_core.errors import StoreError
from jevgc_core.history import History
from jevgc_core.layout import Layout
from jevgc_core.records import Record
from jevgc_core.threads import Thread


class _Replaced(NamedTuple):
    """All that a record and those before it took out of the history."""

    originals: dict[int, Any]
    removed: set[int]


def make_restorable(layout: Layout, record: Record, raws: Sequence[Any], stored: Collection[str]) -> Original:
    """Sign `record`, just applied, with the hash of its view, and pack the messages that it replaced."""
    history, format = layout.history, layout.history.format
    gone, back = (
        [at for n in numbers for at in range(history.steps[n].start, history.steps[n].end) if at not in history.systems]
        for numbers in (record.gone, record.back)
    )
    touched = sorted({*gone, *record.bare, *(change.message for change in record.changes)})
    parent = layout.applied[-2] if len(layout.applied) > 1 else Record("admission")
    record.covers = max(parent.covers, touched[-1] + 1 if touched else 0)
    start, length, link = 0, 0, b""
    if record.kind == "admission" and parent.view:  # it only adds to the view before it
        start, length, link = parent.covers, parent.view_length, bytes.fromhex(parent.view)
    sources = [at for at in layout.sources() if start <= at < record.covers]
    for at, shown in zip(sources, layout.render(raws, sources), strict=True):
        link = (history.entries[at].message if shown is raws[at] else format.read(shown)).link(link)
    if link != history.link(record.covers) or layout.bare:  # the hash does not cover thinking
        record.view, record.view_length = link.hex(), length + len(sources)

    holes: list[Any] = []
    trees = {}
    for at in touched:
        refs = {item.text: item.ref for item in history.entries[at].items if item.ref in stored}
        trees[str(at)] = _pack(format.dump(raws[at]), [str(at)], refs, holes)
    return Original(record.id, json.dumps([trees, holes, gone, back], default=str), kind="messages")


def restored(thread: Thread, history: History, raws: Sequence[Any]) -> list[Any] | None:
    """The original history, if `raws` starts with a view that was made in this thread."""
    record = _maker(thread, history)
    if record is None:
        return None
    originals, removed = _replaced(thread, record, history)
    rest, messages = iter(raws), []
    for index in range(record.covers):
        if index in removed:
            messages.append(originals[index])
        else:
            messages.append(history.format.rejoin(originals[index], next(rest)) if index in originals else next(rest))
    return [*messages, *rest]


def _maker(thread: Thread, history: History) -> Record | None:
    """The record behind the longest start of the history that is a view. Each prefix is looked up once."""
    known, start, found = history.looked_up
    for link, record in islice(reversed(thread.views.items()), len(thread.views) - known) if start else ():
        longest = found.view_length if found else 0
        if longest < record.view_length <= start and history.link(record.view_length) == link:
            found = record
    for entry in history.entries[start:] if thread.views else ():
        found = thread.views.get(entry.link, found)
    history.looked_up = (len(thread.views), len(history), found)
    return found


def _replaced(thread: Thread, record: Record, history: History) -> _Replaced:
    chain: list[Record] = []
    at: Record | None = record
    while at and at.id not in thread.replaced:
        chain.append(at)
        at = thread.records.get(at.parent)
    known: _Replaced = thread.replaced[at.id] if at else _Replaced({}, set())
    if not chain:
        return known
    originals, removed = dict(known.originals), set(known.removed)
    packs = _whole(thread, [link.id for link in chain])
    for link in reversed(chain):
        trees, holes, gone, back = json.loads(packs[link.id])
        texts = _whole(thread, [value for _, kind, value in holes if kind == "ref"])
        for path, kind, value in holes:
            parent = trees
            for key in path[:-1]:
                parent = parent[key]
            parent[path[-1]] = texts[value] if kind == "ref" else b64decode(value)
        originals.update((int(index), history.format.load(tree)) for index, tree in trees.items())
        removed.update(gone)
        removed.difference_update(back)
    thread.replaced = {record.id: _Replaced(originals, removed)}
    return _Replaced(originals, removed)


def _whole(thread: Thread, refs: list[str]) -> dict[str, str]:
    found = thread.originals(refs)
    if not found.keys() >= set(refs):
        raise StoreError("This history cannot be restored: the store lacks part of it")
    if any(original.keywords is not None for original in found.values()):
        raise StoreError("This history cannot be restored: archive.max_content_bytes has released part of it")
    return {ref: original.text for ref, original in found.items()}


def _pack(value: Any, path: list[Any], refs: dict[str, str], holes: list[Any]) -> Any:
    """JSON data with holes, for bytes and for texts that are stored on their own. No content can pose as a hole."""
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
