"""Words and values: what a text holds, what the agent is about, and which pieces hold a word."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice, repeat

from jevgc_core.digest.terminal import strip_terminal_codes
from jevgc_core.terms import terms

BLOCK_PIECES = 2000  # searched at a time, so that no one call keeps other threads waiting
WHOLE_STEM = 5  # a stem of this many letters counts inside a longer name too

_TOKEN = re.compile(r"(?<!\\)\w[\w./@-]{1,300}\w")
_NOT_A_WORD = re.compile(r"[\d_/@.]|[a-z][A-Z]")
_ESCAPED_CHARACTERS = re.compile(r"\\u(?!00[01])[0-9a-fA-F]{4}(?:\\u(?!00[01])[0-9a-fA-F]{4})*")
_ACCENTS = re.compile("[\u0300-\u036f]")
# Digits, and letters of the scripts whose words stand alone between blanks.
_LETTER = "[0-9a-z\u00df-\u052f]"


def values_in(text: str) -> set[str]:
    """Find what cannot be guessed and must be copied: ids, numbers, paths and names in code."""
    return set(filter(_NOT_A_WORD.search, set(_TOKEN.findall(text))))


@dataclass
class Focus:
    """What the task and the latest steps are about."""

    weights: dict[str, float] = field(default_factory=dict)
    """The weight of each search term."""

    def add(self, text: str, weight: float) -> None:
        """Give each word of `text` at least this weight."""
        for term in terms(text):
            self.weights[term] = max(weight, self.weights.get(term, 0.0))


def readable(text: str) -> str:
    """Remove terminal codes, and write the characters that JSON spells as `\\u00e9` as themselves."""
    return _ESCAPED_CHARACTERS.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), strip_terminal_codes(text))


def fold(text: str) -> str:
    """Spell a text as it is searched: readable, in lower case and without accents."""
    text = readable(text)
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())))


def places_between(parts: list[str], separator: str, first: int = 0) -> Iterator[int]:
    """Given a text split at its matches, give for each match `first` plus the number of separators before it."""
    return islice(accumulate(map(str.count, parts[:-1], repeat(separator)), initial=first), 1, None)


class Finder:
    """Finds the pieces that hold a word, without a Python step for each piece."""

    def __init__(self, pieces: Sequence[str]) -> None:
        self._blocks = {}
        for first in range(0, len(pieces), BLOCK_PIECES):
            block = pieces[first : first + BLOCK_PIECES]
            joined = "\0".join(block)
            if joined.count("\0") >= len(block):
                joined = "\0".join(piece.replace("\0", " ") for piece in block)
            self._blocks[first] = fold(joined)

    def with_phrase(self, phrase: str) -> Iterator[int]:
        """Give the places of the pieces that hold these whole words and numbers, with only blanks between them."""
        words = fold(phrase).replace("\0", " ").split()
        if not words:
            return iter(())
        pattern = _word_start(words[0])
        if words[0][0].isdigit():
            pattern += rf"(?<!\d\.{re.escape(words[0])})"
        pattern += "".join(rf"\s+{re.escape(word)}" for word in words[1:]) + _word_end(words[-1])
        if words[-1][-1].isdigit():
            pattern += r"(?!\.\d)"
        return self._search(words[0], pattern)

    def with_fragment(self, fragment: str) -> Iterator[int]:
        """Give the places of the pieces that hold these characters, even inside a word."""
        fragment = fold(fragment).replace("\0", " ").strip()
        for first, block in self._blocks.items() if fragment else ():
            yield from dict.fromkeys(places_between(block.split(fragment), "\0", first))

    def with_term(self, term: str) -> Iterator[int]:
        """Give the places of the pieces that hold a search term, with any ending."""
        stem = fold(term)
        is_word = stem.isalpha() and len(stem) > 2
        if is_word and len(stem) > 3:
            stem = stem.removesuffix("i")  # the stem of "query" is "queri"
        if is_word and len(stem) >= WHOLE_STEM:
            return self.with_fragment(stem)
        return self._search(stem, _word_start(stem) + ("" if is_word else _word_end(stem)))

    def _search(self, start: str, pattern: str) -> Iterator[int]:
        """A match takes the rest of its piece with it, so that each piece is found once."""
        for first, block in self._blocks.items():
            if start and start in block:
                yield from places_between(re.split(pattern + "[^\0]*", block), "\0", first)


def _word_start(word: str) -> str:
    """Match a word, and only then look at what is before it: a pattern that opens with plain text is much faster."""
    plain = re.escape(word)
    return rf"{plain}(?:(?<!{_LETTER}{plain})|(?<=\\[nrt]{plain}))" if re.match(_LETTER, word) else plain


def _word_end(word: str) -> str:
    return f"(?!{_LETTER})" if re.match(_LETTER, word[-1:]) else ""
