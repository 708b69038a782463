"""The order in which a digest takes its pieces. Guesses are welcome here, since order changes no wording."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice

from jevgc_core.digest.outline import Outline
from jevgc_core.digest.words import Finder, Focus, values_in
from jevgc_core.terms import terms

ALARMS = dict.fromkeys(terms("error failed fatal exception panic critical traceback warning"), 0.5)
SEARCHED_CHARS = 30_000_000  # over all terms, so that a larger text is searched for fewer
MIN_TERMS, MAX_TERMS = 20, 400
MAX_RANKED = 5000  # pieces of each kind: the first, those with a term, and the most relevant
RANKED_ROOMS = 20  # and no more of them than would fill the room so many times
FIRST_ROWS, LAST_ROWS = 40, 3  # more rows that bear on nothing would help nobody
SURE_SHARE = 0.12  # of the room, for each of a text's end, what is unusual and what is most relevant
START_SHARE = 0.06
OVERVIEW_SHARE = 0.3
NEW_VALUE, NEW_WORD, ANY_PIECE = 1.0, 0.04, 0.1  # against a word of the focus that no other piece holds

_ADDRESS = re.compile(r"https?://[^\s\"']+")
_WORD = re.compile(r"[^\W_]{3,}")
_WITHOUT_NUMBERS = str.maketrans("", "", "0123456789abcdef")


def ranked(outline: Outline, focus: Focus, room: float, lead: bool) -> list[int]:
    """Give the places of the pieces worth showing in about `room` characters, best first."""
    relevance = _relevance(outline, focus)
    relevant = sorted(relevance, key=lambda place: (-relevance[place], place))
    places, rows = range(len(outline.pieces)), outline.rows

    def surely(wanted: Iterable[int]) -> list[int]:
        return outline.within(wanted, room * SURE_SHARE)

    if rows:
        around = [*surely(places[: rows.start]), *surely(reversed(places[rows.stop :]))]
        order = [*around, *surely(outline.unusual()), *relevant, *rows[:1], *rows[-LAST_ROWS:], *rows[:FIRST_ROWS]]
    else:
        order = outline.within(places, room * START_SHARE) if lead else []
        order += [*relevant[:1], *outline.within(outline.overview(), room * OVERVIEW_SHARE)]
        order += [*surely(reversed(places)), *surely(outline.unusual()), *surely(relevant)]
        candidates = outline.within(relevant[:MAX_RANKED], RANKED_ROOMS * room)
        order += _by_worth(outline, {place: relevance[place] for place in candidates}, room)
    return list(dict.fromkeys(order))


def _relevance(outline: Outline, focus: Focus) -> dict[int, float]:
    """Score each piece by the words of the focus that it holds. The fewer pieces hold a word, the more it counts."""
    heaviest = max(focus.weights.values(), default=0) or 1
    weights = ALARMS | {term: weight / heaviest for term, weight in focus.weights.items()}
    affordable = max(SEARCHED_CHARS // (sum(map(len, outline.pieces)) + 1), MIN_TERMS)
    asked = heapq.nlargest(min(affordable, MAX_TERMS), focus.weights, key=lambda term: (weights[term], len(term)))
    # The addresses on a site all repeat its words, so a word counts within one only if it stands nowhere else.
    in_words = anywhere = Finder(outline.pieces)
    if any("://" in piece for piece in outline.pieces):
        in_words = Finder([_ADDRESS.sub("", piece) for piece in outline.pieces])
    scores: dict[int, float] = defaultdict(float)
    for term in dict.fromkeys([*asked, *ALARMS]):
        places = list(islice(in_words.with_term(term), MAX_RANKED))
        if not places and anywhere is not in_words:
            places = list(islice(anywhere.with_term(term), MAX_RANKED))
        searched = places[-1] + 1 if len(places) == MAX_RANKED else len(outline.pieces)
        if 0 < len(places) < 0.9 * searched:  # a key that every row has tells none from another
            rarity = math.log(searched / len(places)) / math.log(len(outline.pieces))
            for place in places:
                scores[place] += weights[term] * rarity
    return scores


def _by_worth(outline: Outline, relevance: dict[int, float], room: float) -> list[int]:
    """Prefer what is early, is near what is relevant, says something new, is short, and is unlike earlier pieces."""
    places = range(len(outline.pieces))
    worths = dict.fromkeys(outline.within(places[:MAX_RANKED], RANKED_ROOMS * room), 0.0)
    for place, score in relevance.items():
        for near in places[max(place - 1, 0) : place + 3]:
            worths[near] = max(worths.get(near, 0.0), score / 2 ** abs(near - place))

    pieces = [outline.pieces[place].strip() for place in sorted(worths)]
    new_values, new_words = _count_new(map(values_in, pieces)), _count_new(map(_WORD.findall, pieces))
    shapes: Counter[str] = Counter()
    depth = 0
    for place, piece, values, words in zip(sorted(worths), pieces, new_values, new_words, strict=True):
        depth += len(piece)
        shape = piece.translate(_WITHOUT_NUMBERS)
        shapes[shape] += 1
        worth = worths[place] + ANY_PIECE + NEW_VALUE * values + NEW_WORD * words
        earliness = (room / (room + depth)) ** 0.6
        worths[place] = worth * earliness / math.sqrt(shapes[shape]) / (len(piece) + 20) ** 0.7
    return sorted(worths, key=lambda place: -worths[place])


def _count_new(words_by_piece: Iterable[Iterable[str]]) -> list[int]:
    """Count each piece's words that no earlier one has. One that nearly every piece brings is only its number."""
    known: set[str] = set()
    counts = []
    for words in words_by_piece:
        before = len(known)
        known.update(words)
        counts.append(len(known) - before)
    are_numbered = counts.count(0) < len(counts) / 4
    return [max(count - 1, 0) for count in counts] if are_numbered else counts
