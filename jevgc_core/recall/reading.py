"""What the recall tool says about one original: a page of it, a range of its lines, or all that matches a query."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jevgc_core.digest import Outline, outline_of
from jevgc_core.digest.fitting import MAX_CHARS_PER_TOKEN, Count, most_that_fit
from jevgc_core.digest.lines import split_lines
from jevgc_core.digest.words import Finder
from jevgc_core.terms import terms

MAX_QUERY_CHARS = 800

_LINE_NUMBER = re.compile(r" *(\d{1,9})→| +(\d{1,9})\t")
_RANGE = re.compile(r"\W*?(?:lines? ?|L)?(-?\d{1,12})(?:\s*(-|–|:|,|\.\.+|to)\s*(?:L?(\d{1,12})|end|\$|-1)?)?\W*", re.I)


class Matches(NamedTuple):
    """The places of the pieces that match a query, and in which sense they do."""

    places: list[int]
    how: str
    remark: str = ""


def read_page(text: str, ref: str, offset: int, tokens: int, count: Count) -> str:
    """Give the text from the character at `offset`, byte for byte. A footer follows if more is left."""
    start = max(offset, 0)
    if start >= len(text):
        return f"[No more: {ref} has {len(text)} characters.]" if start else text
    if len(text) - start <= tokens * MAX_CHARS_PER_TOKEN and count(text[start:]) <= tokens:
        return text[start:]

    def page(length: int) -> str:
        end = start + length
        if end >= len(text):
            return text[start:]
        end = text.rfind("\n", start + length // 2, end) + 1 or end
        return f'{text[start:end]}\n[Characters {start} to {end} of {len(text)}. For more: ref="{ref}", offset={end}]'

    return page(_most(page, min(len(text) - start, tokens * MAX_CHARS_PER_TOKEN), tokens, count))


def read_lines(text: str, ref: str, lines: str, tokens: int, count: Count) -> str:
    """Give a range of lines such as `120-180`, `120`, `120-` or, for the last twenty, `-20`.

    Lines count from 1, or as they are numbered if the text is a numbered listing.
    """
    asked = _RANGE.fullmatch(lines[:MAX_QUERY_CHARS])
    if asked is None:
        return 'Give lines as a range, such as "120-180".'
    all_lines = split_lines(text)
    shift = _shift_of_listing(all_lines)
    numbers = range(1 + shift, len(all_lines) + 1 + shift)
    first, last = int(asked[1]), int(asked[3] or (numbers.stop if asked[2] else asked[1]))
    wanted = numbers[first:] if first < 0 else range(max(first, numbers.start), min(last + 1, numbers.stop))
    extent = f"{len(all_lines)}" if not shift else f"a listing that ends at {numbers.stop - 1}"
    if not wanted:
        return f"[No such lines: {ref} has lines {max(numbers.start, 1)} to {numbers.stop - 1}.]"
    start = wanted.start - numbers.start

    def page(length: int) -> str:
        rest = wanted[length:]
        more = f' For more: ref="{ref}", lines="{rest[0]}-{rest[-1]}"' if rest else ""
        footer = f"[Lines {wanted[0]} to {wanted[length - 1]} of {extent}.{more}]"
        return "\n".join([*all_lines[start : start + length], footer])

    answer = page(_most(page, min(len(wanted), tokens), tokens, count))
    if count(answer) <= tokens:
        return answer
    return read_page(text, ref, text.find(all_lines[start]), tokens, count)  # one line is more than a page


def read_matches(
    text: str, ref: str, query: str, offset: int, tokens: int, count: Count, *, verbatim: bool = False
) -> str:
    """Give the rows or lines that match a query, whole and in order. `offset` is how many of them to skip."""
    outline = outline_of(text, verbatim=verbatim)
    query = query[:MAX_QUERY_CHARS]
    places, how, remark = _matches(outline, query)
    in_rows = [place for place in places if place in outline.rows or not outline.rows]
    outside = f", and {len(places) - len(in_rows)} lines outside the table" if len(in_rows) < len(places) else ""
    head = f"[{len(in_rows)} of {len(outline.rows or outline.pieces)} {outline.unit}{outside} {how}.{remark}"
    start = max(offset, 0)
    if not places:
        return f'{head} To read it all: ref="{ref}" with no query.]'
    if start >= len(places):
        return f"{head} There are no more.]"

    def footer(end: int) -> str:
        if end == len(places):
            return f"[Matches {start + 1} to {end} of {len(places)}; none is left.]"
        left = f"{len(places) - end} are left out"
        return (
            f'[Matches {start + 1} to {end} of {len(places)}; {left}. For more: ref="{ref}", this query, offset={end}]'
        )

    def page(length: int) -> str:
        return f"{head}]\n{outline.render(places[start : start + length])}\n{footer(start + length)}"

    most = len(outline.within(places[start : start + tokens], tokens * MAX_CHARS_PER_TOKEN))
    answer = page(_most(page, most, tokens, count))
    if count(answer) <= tokens:
        return answer
    piece = outline.pieces[places[start]]

    where = max(text.find(piece), 0)

    def part(length: int) -> str:
        advice = f"[This match is too long for a page. To read it, give no query and an offset of {where}.]"
        return f"{head}]\n{piece[:length]}…\n{advice}\n{footer(start + 1)}"

    return part(_most(part, min(len(piece), tokens * MAX_CHARS_PER_TOKEN), tokens, count))


def _matches(outline: Outline, query: str) -> Matches:
    """Try the whole phrase, then all its words, and then as many of their stems as any piece has."""
    finder = Finder(outline.pieces)
    words = [word for chunk in query.split() if (word := chunk.strip("\"'`,;?“”"))] or query.split()
    holders = [set(finder.with_phrase(word)) for word in dict.fromkeys(words)]
    with_all = sorted(set.intersection(*holders)) if holders else []
    with_phrase = list(finder.with_phrase(query.strip().strip("\"'`“”"))) if len(words) > 1 else with_all
    if with_phrase:
        apart = len(with_all) - len(with_phrase)
        remark = f" {apart} more have its words apart: to get those too, put commas between the words."
        return Matches(with_phrase, "match", remark if apart > 0 else "")
    if with_all:
        return Matches(with_all, "have all the words")

    held: Counter[int] = Counter()
    for term in dict.fromkeys(terms(query)):
        held.update(place for place in finder.with_term(term) if place in outline.rows or not outline.rows)
    if not held:
        held.update(finder.with_fragment(query))
    if not held:
        return Matches([], "match")
    most = max(held.values())
    nearest = sorted(place for place, stems in held.items() if stems == most)
    return Matches(nearest, "match in part", " None has all the words as they are written.")


def _shift_of_listing(lines: Sequence[str]) -> int:
    """Give how far the numbers of a listing are from the places of its lines, or 0 if it is not one listing."""
    shifts = {
        int(number[1] or number[2]) - place
        for place, line in enumerate(lines, 1)
        if (number := _LINE_NUMBER.match(line))
    }
    return shifts.pop() if len(shifts) == 1 else 0


def _most(page: Callable[[int], str], limit: int, tokens: int, count: Count) -> int:
    """Give the length of the longest page that fits, and at least 1, so that asking again always advances."""
    return max(most_that_fit(lambda length: count(page(length)), limit, tokens), 1)
