"""What one search may see."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from jevgc_core.archive.index import Index, Passage, passages
from jevgc_core.archive.store import Original
from jevgc_core.conversation.history import Item
from jevgc_core.messages.calls import describe

SHORTLIST = 10
MAX_QUERY_CHARS = 800


class Scope(NamedTuple):
    refs: Collection[str]
    fetch: Callable[[Iterable[str]], dict[str, Original]]
    words: Index

    def shortlist(self, query: Sequence[str], limit: int) -> tuple[list[str], dict[str, float]]:
        """Give the best refs, and the weight of each term of the query that occurs at all."""
        if unindexed := [ref for ref in self.refs if ref not in self.words.sizes]:
            for original in self.fetch(unindexed).values():
                add_to_index(self.words, original)
        return self.words.search(query, self.refs, limit)

    def passages(
        self, refs: list[str], query: Sequence[str], weights: dict[str, float], each: int = 2
    ) -> list[Passage]:
        found = self.fetch(refs)
        originals = (found[ref] for ref in refs if ref in found)
        return passages(query, weights, ((o.ref, f"{o.label} {o.keywords or ''}", o.text) for o in originals), each)


def add_to_index(index: Index, original: Original) -> None:
    if original.ref not in index.sizes:
        index.add(original.ref, f"{original.label} {original.keywords or ''} {original.text}")


def original_of(item: Item) -> Original:
    return Original(item.ref, item.text, describe(item.call) if item.role == "tool" else item.role)


def scope_of(items: Mapping[str, Item], index: Index) -> Scope:
    return Scope(items, lambda refs: {ref: original_of(items[ref]) for ref in refs if ref in items}, index)
