"""Digests of JSON: the same tree with fewer leaves, so that every value keeps its key."""

import re
from bisect import bisect_left
from itertools import chain
from typing import Any, NamedTuple

from jevgc_core.excerpts import weights
from jevgc_core.excerpts.dense import OMITTED, spell, spell_document
from jevgc_core.excerpts.lines import GAP, cut, flat, join
from jevgc_core.excerpts.outline import NO_PARENT, Outline, Piece
from jevgc_core.excerpts.structure import Document, Number, Object, Prose

LONG_STRING, LONG_LIST = 200, 50
_NAMING_KEY = re.compile(r"(?:^|[_ .-])(?:id|number|name|title|key|path|login|symbol|sku)s?$|[a-z](?:Id|Name)$")
_OUTCOME_KEY = re.compile(r"status|state|error|message|reason|result|conclusion|total|count|date|price|amount", re.I)
_PAGE_KEY = re.compile(r"html|web|link|href", re.IGNORECASE)
_ABSENT = object()


class _Node(NamedTuple):
    """A value, and the range of pieces that it was cut into."""

    value: Any
    first: int
    end: int
    children: "list[_Node] | None" = None
    bounds: list[int] | None = None


def data_outline(document: Document) -> Outline:
    pieces: list[Piece] = []
    depths: list[float] = []
    long_lists: list[str] = []
    bodies: list[_Node] = []

    def visit(value: Any, key: str, scale: float, depth: float, in_rows: bool) -> _Node:
        first, kind = len(pieces), type(value)
        if kind is Object and value:
            children = [
                visit(item, inner, scale * _depth(item), depth * _depth(item), in_rows) for inner, item in value
            ]
            if (name := _naming_field(value)) is not None:
                # A record's other fields mean little without the one that names it.
                own = children[name].first
                pieces[own] = pieces[own]._replace(worth=weights.NAMING_KEY)
                for place in range(first, len(pieces)):
                    if place != own and pieces[place].parent == NO_PARENT:
                        pieces[place] = pieces[place]._replace(parent=own)
            return _Node(value, first, len(pieces), children)
        if kind in (list, Document) and value:
            rows = kind is list and len(value) > 2
            long_lists.extend([key] * (rows and len(value) > LONG_LIST))
            children = [
                visit(item, key, scale * (_row_weight(row, len(value)) if rows else 1), depth, in_rows or rows)
                for row, item in enumerate(value)
            ]
            return _Node(value, first, len(pieces), children)
        if kind is Prose or (kind is str and len(value) > LONG_STRING):
            found, spans = cut(value)
            scale *= weights.WRAPPER if len(value) < 80 and "rror" not in value else 1.0
            for piece in found:
                parent = NO_PARENT if piece.parent == NO_PARENT else first + piece.parent
                pieces.append(piece._replace(parent=parent, scale=piece.scale * scale))
            depths.extend([depth] * len(found))
            node = _Node(value, first, len(pieces), bounds=flat(spans))
            if len(value) > LONG_STRING:
                bodies.append(node)
            return node
        text = spell(value)
        worth = (
            weights.NAMING_KEY
            if _NAMING_KEY.search(key)
            else weights.OUTCOME_KEY
            if _OUTCOME_KEY.search(key)
            else weights.OTHER_KEY
        )
        if kind is str and value.startswith("http"):
            scale *= weights.PAGE_URL if _PAGE_KEY.search(key) else weights.API_URL
        elif not value or (kind is Number and value == "0"):
            scale *= 0.5
        pieces.append(Piece(text if in_rows else f"{key} {text}", worth, NO_PARENT, scale, key))
        depths.append(depth)
        return _Node(value, first, first + 1)

    root = visit(document, "", 1.0, 1.0, False)
    # Wrappers put all the data at some depth. It is depth beyond the usual that makes a detail.
    usual = sorted(depths)[len(depths) * 4 // 5] if depths else 1.0
    if usual < 1:
        pieces = [
            piece._replace(scale=piece.scale / max(usual, depth)) for piece, depth in zip(pieces, depths, strict=True)
        ]
    # The more long texts there are, as in a list of search hits, the less any one of them matters.
    for node in bodies:
        for place in range(node.first, node.end):
            scale = (
                pieces[place].scale
                * weights.LONG_TEXT
                / (1 + (place - node.first) * len(bodies) / weights.HALF_AT_TEXT_LINE)
            )
            pieces[place] = pieces[place]._replace(scale=scale)
    return Outline(
        pieces, lambda chosen: spell_document(_prune(root, chosen)).strip(), data=True, long_list=bool(long_lists)
    )


def _naming_field(record: Object) -> int | None:
    """The place of an early id or name, or else of the first short phrase."""
    short = [(place, key, item) for place, (key, item) in enumerate(record[:6]) if type(item) in (str, Number)]
    short = [(place, key, item) for place, key, item in short if 0 < len(item) <= LONG_STRING]
    named = (place for place, key, _ in short if _NAMING_KEY.search(key))
    return next(chain(named, (place for place, _, item in short if " " in item and len(record) <= 6)), None)


def _depth(value: Any) -> float:
    return float(weights.NESTED if type(value) is Object else 1.0)


def _row_weight(row: int, rows: int) -> float:
    """Lists are sorted by what matters, or by time: the first rows count most, then the last."""
    if rows <= LONG_LIST:
        return max(1 / (1 + row / weights.HALF_AT_ROW), 0.7 / (rows - row))
    # Of a long list, a few whole records say more than one field of hundreds.
    return max(weights.FIRST_ROWS / (1 + row / 3) ** 2, 0.7 / (rows - row), weights.ANY_ROW)


def _prune(node: _Node, chosen: list[int]) -> Any:
    inside = chosen[bisect_left(chosen, node.first) : bisect_left(chosen, node.end)]
    if len(inside) == node.end - node.first:
        return node.value
    if not inside:
        return _ABSENT
    if node.bounds is not None:
        return type(node.value)(join(node.value, node.bounds, [place - node.first for place in inside]))
    kept = [_prune(child, inside) for child in node.children or ()]
    if type(node.value) is Object:
        pairs = [(key, item) for (key, _), item in zip(node.value, kept, strict=True) if item is not _ABSENT]
        return Object(pairs + [(OMITTED, Prose())] * (len(pairs) < len(kept)))
    if type(node.value) is Document:
        return Document(Prose(GAP) if item is _ABSENT else item for item in kept)
    missing = sum(item is _ABSENT for item in kept)
    return [item for item in kept if item is not _ABSENT] + ([Prose(f"{GAP}{missing} more")] if missing else [])
