"""Turn text into search terms, the same way for tools, skills and archived output."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain

import Stemmer

STOP_WORDS = frozenset(
    """a about also am an and any are as at be because been being both but by can could d did do does doing for from
    had has have having he her here hers him his how i if in into is it its itself just ll m may me might mine must my
    myself no nor not of on or our ours please re s shall she should so some such t than that the their theirs them
    then there these they this those to too us ve very was we were what when where whether which while who whom whose
    why will with would you your yours""".split()  # noqa: SIM905
)

# Python's \w leaves out combining marks, and without them an Indic or Thai word falls apart.
_MARKS = "".join(chr(code) for code in range(0x300, 0x1B00) if unicodedata.category(chr(code))[0] == "M")
_WORD = re.compile(rf"(?:[^\W_]|[{_MARKS}])+")
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: spaces do not mark off their words.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+)"
)
_CASE_CHANGE = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LONGEST_WORD, _STEM_LETTERS = 64, 6


def terms(text: str) -> list[str]:
    """The stemmed, case-folded words of `text` in order, without stop words.

    camelCase gives its parts and the whole. Numbers and ids such as `HAT136` stay as they are.
    Scripts without spaces give overlapping pairs of characters.
    """
    chunks = text.split()
    return list(chain.from_iterable(_remembered(c) if len(c) <= _LONGEST_WORD else _chunk_terms(c) for c in chunks))


def distinct_terms(text: str) -> set[str]:
    """Give the same terms as a set, which is quicker for a long text."""
    return set(terms(" ".join(set(text.split()))))


@lru_cache(maxsize=1 << 14)
def terms_of_name(name: str) -> frozenset[str]:
    """The terms of one short name, such as a path or an identifier."""
    return frozenset(_chunk_terms(name))


def forget_terms() -> None:
    """Empty the caches, which hold words of every text that was read."""
    for cached in (terms_of_name, _remembered, _word_terms):
        cached.cache_clear()


def spaced(name: str) -> str:
    """An identifier as plain words: `getUser_id` gives `get User id`."""
    return " ".join(_WORD.findall(_CASE_CHANGE.sub(" ", name)))


def _chunk_terms(chunk: str) -> tuple[str, ...]:
    words = _WORD.findall(unicodedata.normalize("NFKC", chunk))
    return tuple(chain.from_iterable(_word_terms(w) if len(w) <= _LONGEST_WORD else _long_terms(w) for w in words))


_remembered = lru_cache(maxsize=1 << 14)(_chunk_terms)


def _long_terms(word: str) -> tuple[str, ...]:
    """A long run is a sentence without spaces, or else a blob, which its start is enough to find."""
    return _split_scripts(word) if _UNSPACED.search(word) else (word[:_LONGEST_WORD].casefold(),)


@lru_cache(maxsize=1 << 14)
def _word_terms(word: str) -> tuple[str, ...]:
    if _UNSPACED.search(word):
        return _split_scripts(word)
    parts = _CASE_CHANGE.split(word)
    folded = [_fold(part) for part in ([*parts, word] if len(parts) > 1 else parts)]
    stemmer = Stemmer.Stemmer("english", 0)  # one must not be shared between threads
    if "\u0370" <= word[:1] <= "\u04ff":  # Greek and Cyrillic words, names too, change their endings
        return tuple(part[:_STEM_LETTERS] for part in folded)
    return tuple(
        stemmer.stemWord(part) if part.isalpha() else part for part in folded if part and part not in STOP_WORDS
    )


def _split_scripts(word: str) -> tuple[str, ...]:
    found: list[str] = []
    for position, run in enumerate(_UNSPACED.split(word)):
        if position % 2:
            found += [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
        else:
            found += _word_terms(run[:_LONGEST_WORD])
    return tuple(found)


def _fold(word: str) -> str:
    return word.lower() if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word.casefold()))
