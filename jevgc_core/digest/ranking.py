"""The order in which a digest takes its pieces. Guesses are welcome here, since order changes no wording."""

import heapq
import math
from collections import Counter, defaultdict
from itertools import islice

from jevgc_core.digest.outline import Outline
from jevgc_core.digest.words import Finder, Focus
from jevgc_core.search.text import terms

ALARMS = dict.fromkeys(terms("error failed fatal exception panic critical traceback warning"), 0.5)
SEARCHED_CHARS = 30_000_000  # over all terms, so that a larger text is searched for fewer
MIN_TERMS = 20
MAX_HITS = 5000
MAX_RANKED = 4000
FIRST_ROWS, LAST_ROWS = 40, 3
START, END = 0.25, 0.1  # the shares of a page that go to the text's start and end
NEARBY = 0.7  # the share of a piece's relevance that its neighbours get
_WITHOUT_NUMBERS = str.maketrans("", "", "0123456789abcdef")


def ranked(outline: Outline, focus: Focus, room: float, lead: bool) -> list[int]:
    """Give the places of the pieces worth showing in about `room` characters, best first."""
    relevance = _relevance(outline, focus)
    return _rows(outline, relevance) if outline.rows else _text(outline, relevance, room, lead)


def _relevance(outline: Outline, focus: Focus) -> dict[int, float]:
    """Score each piece by the words of the focus that it holds. The fewer pieces hold a word, the more it counts."""
    heaviest = max(focus.weights.values(), default=0) or 1
    weights = ALARMS | {term: weight / heaviest for term, weight in focus.weights.items()}
    affordable = max(SEARCHED_CHARS // (sum(map(len, outline.pieces)) + 1), MIN_TERMS)
    asked = heapq.nlargest(affordable, focus.weights, key=lambda term: (weights[term], len(term)))
    finder = Finder(outline.pieces)
    scores: dict[int, float] = defaultdict(float)
    for term in dict.fromkeys([*asked, *ALARMS]):
        places = list(islice(finder.with_term(term), MAX_HITS))
        if places and len(places) < len(outline.pieces):
            searched = places[-1] + 1 if len(places) == MAX_HITS else len(outline.pieces)
            rarity = math.log(searched / len(places)) / math.log(len(outline.pieces))
            for place in places if rarity > 0.02 else ():
                scores[place] += weights[term] * rarity
    return scores


def _rows(outline: Outline, relevance: dict[int, float]) -> list[int]:
    rows = outline.rows
    around = [*range(min(rows.start, 8)), *range(max(rows.stop, len(outline.pieces) - 8), len(outline.pieces))]
    asked = sorted(relevance, key=lambda place: (-relevance[place], place))
    return list(dict.fromkeys([*around, *outline.unusual(), *asked, *rows[:3], *rows[-LAST_ROWS:], *rows[:FIRST_ROWS]]))


def _text(outline: Outline, relevance: dict[int, float], room: float, lead: bool) -> list[int]:
    pieces = outline.pieces
    everything = range(len(pieces))
    start = outline.within(everything, room * START) if lead else []
    end = outline.within(everything[::-1], room * END)
    scores = dict.fromkeys([*everything[:MAX_RANKED], *end], 0.0)
    for place in heapq.nlargest(MAX_RANKED, relevance, key=relevance.__getitem__):
        for near in everything[max(place - 2, 0) : place + 5]:
            scores[near] = max(scores.get(near, 0.0), relevance[place] * NEARBY ** abs(near - place))
    seen: Counter[str] = Counter()
    for place in sorted(scores):
        shape = pieces[place].translate(_WITHOUT_NUMBERS)
        seen[shape] += 1
        scores[place] = (scores[place] + 1 / (3 + place / 10)) / math.sqrt(seen[shape])
    return list(dict.fromkeys([*start, *end, *sorted(scores, key=lambda place: -scores[place])]))
