"""What stands in a hidden item's place: its size, its ref, and as much of it as fits."""

from collections.abc import Sequence

from jevgc_core.excerpts import Part, fit, weights
from jevgc_core.history import Item
from jevgc_core.turn import Turn, size_words


def digest_of(turn: Turn, item: Item, tokens: float, visible: str = "") -> str:
    head = f"[Digest of {_size(item)}: {turn.how_to_recall(item.ref)}]"
    return _filled(turn, item, head, tokens, visible)


def page_of(turn: Turn, item: Item, tokens: float, visible: str = "") -> str:
    """For a result that the model has yet to read: its start, and the best of the rest."""
    more = " gives all of it in pages, or add query= to search it" if turn.recall_tool else ""
    head = f"[Excerpts of {_size(item)}; the rest is left out. {turn.how_to_recall(item.ref)}{more}]"
    if turn.history.count(head) * 2 > tokens:
        return digest_of(turn, item, tokens, visible)
    if item.role == "user":  # what the user wants tends to come first or last, and is not ours to rank
        edge = int(min(len(item.text) * tokens / item.tokens / 5, 4000))
        start, end = item.text[: max(edge, 64)], item.text[len(item.text) - edge :]
        body = _filled(turn, item, head, tokens - turn.history.count(start + end) - 20, visible)
        return f"{start}…\n{body}\n[It ends:] …{end}"
    return _filled(turn, item, head, tokens, visible, lead=True)


def _size(item: Item) -> str:
    return size_words(item.tokens) + (" with an attachment" if item.has_media else "")


def _filled(turn: Turn, item: Item, head: str, tokens: float, visible: str, lead: bool = False) -> str:
    parts = [Part(turn.outline(item), lead=lead)]
    price = (
        weights.DIGEST_PRICE if not lead else weights.DATA_PAGE_PRICE if parts[0].outline.data else weights.PAGE_PRICE
    )
    return fit(
        parts,
        turn.focus,
        tokens,
        turn.history.count,
        lambda texts: f"{head}\n{texts[0]}".rstrip(),
        visible=visible,
        price=price,
        least=tokens * (weights.PAGE_LEAST if lead else weights.DIGEST_LEAST),
    )


def twin_of(item: Item, twin: Item) -> str:
    return f"[The same {size_words(item.tokens)} as the earlier result of {twin.source} above; ref {item.ref}]"


def waterline(sizes: Sequence[int], total: float) -> float:
    """The cap on each size at which all together take `total`. The small ones stay whole."""
    for place, size in enumerate(ordered := sorted(sizes)):
        share = total / (len(ordered) - place)
        if size > share:
            return share
        total -= size
    return float("inf")
