"""Find the values that a reply drew on, and tell whether a prompt showed them.

This judges the digesters, and so shares no code with them. A value is shown only beside what it stood beside:
from a bare name in a list, the model cannot tell what it is.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from jevgc_core.messages import Call, Message, Reasoning, Result

_NAME = re.compile(r"\w[\w./@-]{2,}\w")  # a shorter one, such as 100, is met by chance
_HARD_TO_GUESS = re.compile(r"[\d_/@.]|[a-z][A-Z]")
_QUOTED_LINE_CHARS = 25
_WORD = re.compile(r"\w{3,}")

_TERMINAL_CODE = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_ESCAPED_CHARACTER = re.compile(r"\\u([0-9a-fA-F]{4})")
_LINE_NUMBER = re.compile(r"\n *\d+[→\t]")
_BLANKS = re.compile(r"  +")

_WORD_BEFORE = re.compile(r"\w+[^\w\n]*\Z")
_WORD_AFTER = re.compile(r"[^\w\n]*\w+")
_OPENS_FIELD = re.compile(r"""(?:\A|["'|:>\n]) ?\Z""")
_CLOSES_FIELD = re.compile(r"""\\* ?(?:\Z|["'|,}<\n])""")
_NEIGHBOUR_CHARS, _RECORD_CHARS = 30, 120
_PLACES_TRIED, _ORIGINALS_TRIED = 20, 20


class Regret(NamedTuple):
    """Values that the agent used in answer to a call, which it had been given and that call's prompt did not show."""

    call: int
    """From 1."""
    values: list[str]
    ref: str
    """Of the newest text that held them. Empty for a system message, which has none."""
    source: str


class Need(NamedTuple):
    """A value that a reply used."""

    value: str
    originals: list[str]
    """The newest texts that held it, whoever wrote them."""
    ref: str
    source: str


class ValueIndex:
    """Knows which texts of a conversation hold each value: an id, a number, a path, a name or a line of code."""

    def __init__(self) -> None:
        self._readable = cache(_readable)
        self._holders: dict[str, list[str]] = {}
        self._givers: dict[str, tuple[str, str]] = {}
        """For each value, the ref and source of the newest text that gave it to the agent."""
        self._tools: dict[str, str] = {}
        self._originals: dict[str, None] = {}

    def add(self, message: Message) -> None:
        self._tools.update((call.id, call.name) for call in message.calls)
        for part in message.parts:
            self._originals[part.text] = None
            if isinstance(part, Reasoning):
                continue
            text = self._readable(part.text)
            values = _names_in(text) | _lines_in(text)
            for value in values:
                self._holders.setdefault(value, []).append(part.text)
            # What only the agent wrote, it can think of again.
            if message.role != "assistant":
                source = self._tools.get(part.call_id, "tool") if isinstance(part, Result) else message.role
                self._givers.update(dict.fromkeys(values, ("" if source == "system" else part.ref, source)))

    def needs_of(self, reply: Iterable[Message], sent: Collection[str]) -> list[Need]:
        """List what a reply used of the texts that the agent was really `sent`."""
        used: set[str] = set()
        for message in reply:
            used |= _names_in(self._readable(message.text))
            for arguments in map(_argument_values, message.calls):
                used |= _names_in(arguments) | _lines_in(arguments)
        given = sorted(used & self._givers.keys())
        needs = (Need(value, self._holders[value][-_ORIGINALS_TRIED:], *self._givers[value]) for value in given)
        return [need for need in needs if _holds_original(need, sent) or any(self._mentions(need.value, sent))]

    def regrets(self, call: int, needs: Iterable[Need], prompt: Collection[str]) -> list[Regret]:
        """Group the needs that the texts of a prompt do not meet by where they were last given."""
        missed: dict[tuple[str, str], list[str]] = {}
        for need in needs:
            if not self._is_shown(need, prompt):
                missed.setdefault((need.ref, need.source), []).append(need.value)
        return [Regret(call, _longest(values), *giver) for giver, values in missed.items()]

    def _mentions(self, value: str, prompt: Collection[str]) -> Iterator[str]:
        return (text for text in prompt if value in self._readable(text))

    def _is_shown(self, need: Need, prompt: Collection[str]) -> bool:
        if _holds_original(need, prompt):
            return True
        for text in self._mentions(need.value, prompt):
            if text in self._originals or " " in need.value:  # a whole line speaks for itself
                return True
            # Another text may hold it inside a longer name.
            others = islice(self._mentions(need.value, self._originals), _ORIGINALS_TRIED)
            originals = map(self._readable, chain(reversed(need.originals), others))
            if any(_is_in_context(need.value, original, self._readable(text)) for original in originals):
                return True
        return False


def _holds_original(need: Need, prompt: Collection[str]) -> bool:
    return any(original in prompt for original in need.originals)


def _is_in_context(value: str, original: str, shown: str) -> bool:
    """Tell whether a rewritten text has a value beside something that it stood beside in an original."""
    if original.strip() == value:
        return True
    for before, after in _surroundings(value, original):
        if _OPENS_FIELD.search(before[-2:]) and _CLOSES_FIELD.match(after):
            if _is_in_record(value, set(_WORD.findall(f"{before} {after}")), shown):
                return True
            continue
        left, right = _WORD_BEFORE.search(before[-_NEIGHBOUR_CHARS:]), _WORD_AFTER.match(after[:_NEIGHBOUR_CHARS])
        if (left and left[0] + value in shown) or (right and value + right[0] in shown):
            return True
        if not (left or right):
            return True
    return False


def _is_in_record(value: str, words: set[str], shown: str) -> bool:
    """A record may be set out anew. Its field is shown near another of its `words`, or in a table that has one."""
    for before, after in _surroundings(value, shown):
        is_cell = before.endswith("|") or after.startswith("|")
        if not words.isdisjoint(_WORD.findall(shown if is_cell else f"{before} {after}")):
            return True
    return False


def _surroundings(value: str, text: str) -> Iterator[tuple[str, str]]:
    """Give what stands before and after the value, at its first few places in a text."""

    def starts() -> Iterator[int]:
        start = -1
        while (start := text.find(value, start + 1)) >= 0:
            yield start

    for start in islice(starts(), _PLACES_TRIED):
        end = start + len(value)
        yield text[max(start - _RECORD_CHARS, 0) : start], text[end : end + _RECORD_CHARS]


def _names_in(text: str) -> set[str]:
    return set(filter(_HARD_TO_GUESS.search, set(_NAME.findall(text))))


def _lines_in(text: str) -> set[str]:
    """Find the lines that an edit may have to quote, without the signs that a patch puts before them."""
    lines = (line.lstrip("+- ").rstrip() for line in text.split("\n"))
    return {line for line in lines if len(line) >= _QUOTED_LINE_CHARS and " " in line}


def _longest(values: list[str]) -> list[str]:
    """Leave out the names that stand in a line which is listed too."""
    lines = "\n".join(value for value in values if " " in value)
    return [value for value in values if " " in value or value not in lines]


def _argument_values(call: Call) -> str:
    """The names of the arguments are in the tool's schema, so they are never hidden."""
    return _plain("\n".join(_strings(call.arguments, with_keys=False)))


def _readable(text: str) -> str:
    """Give a text as a model reads it, with each string of any JSON on a line of its own."""
    return _plain("\n".join(_strings(text, with_keys=True)))


def _plain(text: str) -> str:
    """Undo escapes, and drop what is only layout: terminal codes, runs of blanks, and the numbers before lines."""
    if "\\" in text:
        text = text.replace("\\n", "\n").replace("\\t", " ").replace('\\"', '"').replace("\\'", "'")
        text = _ESCAPED_CHARACTER.sub(lambda escape: chr(int(escape[1], 16)), text)
    text = _LINE_NUMBER.sub("\n", _TERMINAL_CODE.sub("", f"\n{text}"))
    return _BLANKS.sub(" ", text.replace("\t", " "))


def _strings(text: str, *, with_keys: bool) -> Iterator[str]:
    """Give the leaves of JSON in order, or else the text itself."""
    waiting: list[object] = [text]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str) and node.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                node = json.loads(node, parse_float=str, parse_int=str)
        if isinstance(node, dict):
            node = [leaf for pair in node.items() for leaf in pair] if with_keys else list(node.values())
        if isinstance(node, list):
            waiting += reversed(node)
        else:
            yield str(node)
