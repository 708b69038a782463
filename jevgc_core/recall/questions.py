"""Automatic recall. Agents seldom call a recall tool, so what the user clearly asks about is brought back for them."""

import math
import re
from collections.abc import Mapping, Sequence

from jevgc_core.archive.index import Index, Passage, passages
from jevgc_core.conversation.history import Item
from jevgc_core.digest import values_in
from jevgc_core.planning.plan import Plan
from jevgc_core.planning.situation import Situation
from jevgc_core.recall.news import RecalledPassage, news_since
from jevgc_core.recall.scope import MAX_QUERY_CHARS, SHORTLIST, original_of, scope_of
from jevgc_core.terms import distinct_terms, terms

QUESTION_MATCH = 0.6
"""The share of a question's weight that a passage must hold."""
STATEMENT_MATCH = 0.95
"""The same for a message that asks nothing."""
RECALLED_SHARE = 0.06
"""What the passages may take of the budget. The best one may take more."""
MAX_PASSAGES = 6

_FIRST_PASSAGE_SHARE = 0.3
_ABSENT_WORD = 0.25  # the weight of a word that occurs nowhere, against the rarest that does
_NEAR_BEST = 0.8
_MAX_STATEMENT_CHARS = 240
_RARE_TEXTS, _RARE_SHARE = 5, 0.1
_QUOTED_TERMS, _QUOTED_PAIRS = 6, 0.4
# A capitalised word within a sentence, an id, or a word in a script that has no capitals to go by.
_NAMED = re.compile(r"(?<=[\w,] )[A-ZÀ-ÞА-Я]\w{2,}|\b(?=\w*\d)[\w-]{4,}|[\u0590-\u1cff\u2e80-\ud7ff]+")
_QUESTION = re.compile(r"[^.!?？\n]{1,400}[?？]")
_ASKS = re.compile(r"[?？؟]|\b(?:what|which|who|when|where|remind|recall|again|earlier|tell me)\b", re.IGNORECASE)
_ABOUT_ASKING = frozenset(
    terms("again ago back before earlier exact exactly found give got know look mention previous previously "
          "recall remember remind result said saw say see show tell thank thanks told hi hello ok okay yes")
)  # fmt: skip


def asked_about(situation: Situation, index: Index, plan: Plan | None) -> list[Passage]:
    """Find the passages that a new user message clearly asks about, among what is hidden or is about to be."""
    layout, newest = situation.layout, situation.history.steps[-1]
    if not (newest.user and situation.settings.auto_recall) or situation.is_just_collected:
        return []
    text = " ".join(item.text for item in newest.user)
    if len(text) > MAX_QUERY_CHARS:
        text = " ".join(_QUESTION.findall(text[-4 * MAX_QUERY_CHARS :])[-3:])
    asks = bool(_ASKS.search(text))
    if not text or (not asks and len(text) > _MAX_STATEMENT_CHARS):
        return []
    hidden, staying = layout.hidden, layout.live
    if plan:
        leaving = [item for page in plan.pages for step in page.steps for item in step.items() if not item.is_brief]
        cut = [item for item, showing in plan.showings.items() if showing.form == "excerpts"]
        hidden = hidden | {item.ref: item for item in leaving + cut}
        staying = [*(step for step in staying if step.number < plan.start), *plan.kept]
    if not hidden:
        return []
    own = {item.text for item in newest.user}
    shown = "\n".join(text for text in layout.visible_texts(staying) if text not in own)
    return [found for found in _clear_matches(text, asks, hidden, shown, index) if found.ref in layout.history.items]


def _clear_matches(text: str, asks: bool, hidden: Mapping[str, Item], shown: str, index: Index) -> list[Passage]:
    query = [term for term in terms(text) if term not in _ABOUT_ASKING]
    if not query:
        return []
    scope = scope_of(hidden, index)
    refs, weights = scope.shortlist(query, SHORTLIST)
    rare = math.log(1 + len(hidden) / max(_RARE_TEXTS, len(hidden) * _RARE_SHARE))
    distinctive = {term for term, weight in weights.items() if weight >= rare}
    named = distinctive.intersection(terms(" ".join(_NAMED.findall(text))))
    if named and not asks:  # a statement calls only for what the prompt no longer mentions at all
        named -= distinct_terms(shown)
    if not named and (len(weights) < 2 or (not distinctive and len(query) <= _QUOTED_TERMS)):
        return []
    # A word that occurs nowhere is likelier a way of asking than a thing asked for.
    total = sum(weights.values())
    absent = _ABSENT_WORD * max(weights.values()) * len(set(query) - weights.keys())
    needed = (QUESTION_MATCH if asks else STATEMENT_MATCH) * (total + absent) / total
    if needed > 1 and not named:
        return []

    def may_be_clear(ref: str) -> bool:
        held = [term for term in weights if index.holds(ref, term)]
        return not named.isdisjoint(held) or sum(weights[term] for term in held) >= needed * total

    def is_clear(passage: Passage) -> bool:
        """It holds something that few texts do and that the user named or asked enough about, or the user quotes it."""
        held = distinctive.intersection(terms(f"{original_of(hidden[passage.ref]).label} {passage.text}"))
        quoted = len(query) > _QUOTED_TERMS and passage.score - passage.coverage >= _QUOTED_PAIRS
        return bool(held & named) or (passage.coverage >= needed and (bool(held) or quoted))

    refs = [ref for ref in refs if hidden[ref].text != text and may_be_clear(ref)]
    found = list(filter(is_clear, scope.passages(refs, query, weights)))
    if not found:
        return []
    in_view = max((passage.score for passage in passages(query, weights, [("", "", shown)])), default=0)
    best = [each for each in found if each.score >= max(found[0].score * _NEAR_BEST, in_view)]
    if all(each.score > in_view for each in best):
        return best
    visible = values_in(shown)  # one that is no better than what is in view must bring a new value
    return [each for each in best if each.score > in_view or values_in(each.text) - visible]


def best_passages(situation: Situation, found: Sequence[Passage], scores: Mapping[str, float]) -> list[RecalledPassage]:
    """Choose as many as there is room for, by Jev's scores where it gave any. None comes without its newer answer."""
    history, room = situation.history, situation.budget * RECALLED_SHARE
    chosen: dict[str, RecalledPassage] = {}
    for place in sorted(range(len(found)), key=lambda place: -scores.get(str(place), 0.5))[:MAX_PASSAGES]:
        passage = RecalledPassage(history.items[found[place].ref], found[place].text)
        group = [
            each
            for each in (passage, *news_since(situation, passage, situation.budget * RECALLED_SHARE))
            if each.text not in chosen
        ]
        size = sum(history.count(each.text) + 30 for each in group)
        if size <= (room if chosen else situation.budget * _FIRST_PASSAGE_SHARE):
            chosen.update((each.text, each) for each in group)
            room -= size
    return list(chosen.values())
