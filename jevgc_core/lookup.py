"""Giving originals back: when the model asks, and when the user's question shows that it will need them."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from jevgc_core import policy
from jevgc_core.archive.index import Index, Passage, passages
from jevgc_core.archive.store import Original
from jevgc_core.excerpts import values_in
from jevgc_core.history import Counter, Item, Step
from jevgc_core.layout import Layout
from jevgc_core.rules import describe
from jevgc_core.search.text import terms

SHORTLIST = 10
MAX_QUERY_CHARS = 800
MAX_STATEMENT_CHARS = 240
RARE_TEXTS, RARE_SHARE = 3, 0.1
QUOTED_TERMS, QUOTED_PAIRS = 6, 0.4
# A capitalised word within a sentence, an id, or a word in a script that has no capitals to go by.
_NAMED = re.compile(r"(?<=[\w,] )[A-ZÀ-ÞА-Я]\w{2,}|\b(?=\w*\d)[\w-]{4,}|[\u0590-\u1cff\u2e80-\ud7ff]+")
_QUESTION = re.compile(r"[^.!?？\n]{1,400}[?？]")
_ASKS = re.compile(r"[?？؟]|\b(?:what|which|who|when|where|remind|recall|again|earlier|tell me)\b", re.IGNORECASE)
_ABOUT_ASKING = frozenset(
    terms("again ago back before earlier exact exactly found give got know look mention previous previously "
          "recall remember remind result said saw say see show tell thank thanks told hi hello ok okay yes")
)  # fmt: skip


def recall_schema(name: str) -> dict[str, Any]:
    """The tool, as OpenAI's chat API takes it."""
    properties = {
        "ref": {"type": "string", "description": "A ref from a digest or the ledger."},
        "query": {
            "type": "string",
            "description": "Words to look for: in `ref` if given, else in all earlier results.",
        },
        "offset": {"type": "integer", "description": "Where to go on, as the last page said."},
    }
    description = "Get back earlier results that were shortened or folded away, word for word. Give a ref or a query."
    function = {"name": name, "description": description, "parameters": {"type": "object", "properties": properties}}
    return {"type": "function", "function": function}


class Shelf(NamedTuple):
    """What one search may see."""

    refs: Collection[str]
    fetch: Callable[[Iterable[str]], dict[str, Original]]
    words: Index

    def shortlist(self, query: Sequence[str], limit: int) -> tuple[list[str], dict[str, float]]:
        if unindexed := [ref for ref in self.refs if ref not in self.words.sizes]:
            for original in self.fetch(unindexed).values():
                self.words.add(original.ref, f"{original.label} {original.keywords or ''} {original.text}")
        return self.words.search(query, self.refs, limit)

    def passages(
        self, refs: list[str], query: Sequence[str], weights: dict[str, float], each: int = 2
    ) -> list[Passage]:
        found = self.fetch(refs)
        texts = (found[ref] for ref in refs if ref in found)
        return passages(query, weights, ((o.ref, f"{o.label} {o.keywords or ''}", o.text) for o in texts), each)


def original_of(item: Item) -> Original:
    return Original(item.ref, item.text, describe(item.call) if item.role == "tool" else item.role)


def shelf_of(layout: Layout, index: Index, items: dict[str, Item]) -> Shelf:
    def fetch(refs: Iterable[str]) -> dict[str, Original]:
        return {
            ref: original_of(items[ref]) if ref in items else Original(ref, layout.indexes[ref], kind="index")
            for ref in refs
            if ref in items or ref in layout.indexes
        }

    return Shelf(items, fetch, index)


def answer(shelf: Shelf, ref: str | None, query: str | None, offset: int, tokens: int, count: Counter) -> str:
    """What the recall tool says. A mistake of the model's gets an answer too, never an exception."""
    if not ref and not query:
        return "Give a ref, or a query to search for."
    original = shelf.fetch([ref]).get(ref) if ref else None
    if ref and (original is None or original.kind == "messages"):
        return f"Not found: this conversation has no ref {ref[:40]}. Asking again will not help; try a query."
    if original and not query:
        return _page(original, offset, tokens, count)

    words = terms((query or "")[:MAX_QUERY_CHARS])
    refs, weights = ([original.ref], dict.fromkeys(words, 1.0)) if original else shelf.shortlist(words, SHORTLIST)
    found, labels = shelf.passages(refs, words, weights, 8 if original else 2), shelf.fetch(refs)
    texts: list[str] = []
    for passage in found[:8]:
        text = f"[From {labels[passage.ref].label}, ref {passage.ref}]\n{passage.text}"
        tokens -= count(text)
        if texts and (tokens < 0 or passage.score < found[0].score / 2):
            break
        texts.append(text)
    return "\n\n".join(texts) or "Not found: nothing earlier in this conversation matches."


def _page(original: Original, offset: int, tokens: int, count: Counter) -> str:
    text, start = original.text, max(offset, 0)
    if original.keywords is not None:
        return f"[The original was released to keep the archive within its cap. Its digest:]\n{text}"
    if start >= len(text):
        return f"[No more: {original.ref} has {len(text)} characters.]" if start else text
    page = text[start : start + tokens * 6]
    while len(page) > 1 and (size := count(page)) > tokens:
        page = page[: max(int(len(page) * tokens / size * 0.95), 1)]
    if start + len(page) == len(text):
        return page
    page = page[: page.rfind("\n", len(page) // 2) + 1 or None]
    end = start + len(page)
    return f'{page}\n[Characters {start} to {end} of {len(text)}. For more: ref="{original.ref}", offset={end}]'


def asked_about(layout: Layout, index: Index, hidden: dict[str, Item], staying: Sequence[Step]) -> list[Passage]:
    """Hidden passages that the newest user message clearly asks about. A weak match gives none."""
    question = layout.history.users[-1]
    text = question.text
    if len(text) > MAX_QUERY_CHARS:
        text = " ".join(_QUESTION.findall(text[-4 * MAX_QUERY_CHARS :])[-3:])
    query = [term for term in terms(text) if term not in _ABOUT_ASKING]
    asks = bool(_ASKS.search(text))
    if not query or (len(text) > MAX_STATEMENT_CHARS and not asks):
        return []
    shelf = shelf_of(layout, index, hidden)
    refs, weights = shelf.shortlist(query, SHORTLIST)
    rare = math.log(1 + len(hidden) / max(RARE_TEXTS, len(hidden) * RARE_SHARE))
    distinctive = {term for term, weight in weights.items() if weight >= rare}
    named = distinctive.intersection(terms(" ".join(_NAMED.findall(text))))
    shown = "\n".join(text for text in layout.visible_texts(staying) if text is not question.text)
    if named and not asks:  # a statement calls only for what the prompt no longer mentions at all
        named -= set(terms(shown))
    if not named and (len(weights) < 2 or (not distinctive and len(query) <= QUOTED_TERMS)):
        return []
    # A word that occurs nowhere is likelier a way of asking than a thing asked for.
    absent = policy.ABSENT_WORD * max(weights.values()) * len(set(query) - weights.keys())
    known = sum(weights.values()) / (sum(weights.values()) + absent)
    needed = (policy.QUESTION_MATCH if asks else policy.STATEMENT_MATCH) / known
    if needed > 1 and not named:
        return []

    def is_clear(passage: Passage) -> bool:
        """It holds something that few texts do and that the user named or asked enough about, or the user quotes it."""
        held = distinctive.intersection(terms(f"{original_of(hidden[passage.ref]).label} {passage.text}"))
        quoted = len(query) > QUOTED_TERMS and passage.score - passage.coverage >= QUOTED_PAIRS
        return bool(held & named) or (passage.coverage >= needed and (bool(held) or quoted))

    def may_be_clear(ref: str) -> bool:
        held = [term for term in weights if index.holds(ref, term)]
        return not named.isdisjoint(held) or sum(map(weights.__getitem__, held)) >= needed * sum(weights.values())

    refs = [ref for ref in refs if ref != question.ref and may_be_clear(ref)]
    found = list(filter(is_clear, shelf.passages(refs, query, weights)))
    if not found:
        return []

    in_view = next(iter(passages(query, weights, [("", "", shown)])), Passage(0, 0, "", "")).score
    visible = values_in(shown)
    bar = max(found[0].score * policy.NEAR_BEST, in_view)
    return [p for p in found if p.score >= bar and (p.score > in_view or values_in(p.text) - visible)]
