"""A history squeezed into a small, plain transcript, for a judge or a hand-off. It calls no model."""

from bisect import bisect, bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from jevgc_core.digest import GAP, sentences, strip_terminal_codes
from jevgc_core.errors import InputError
from jevgc_core.messages import Message, read_messages
from jevgc_core.messages.calls import describe
from jevgc_core.tokens import estimate_tokens

RESULT_CHARS = 600
_UNLIMITED = 1 << 40


@dataclass(frozen=True)
class Compaction:
    messages: list[dict[str, str]]
    """`role` and `content` only. What a tool wrote stays under the role `tool`."""
    text: str
    tokens: int
    original_tokens: int


class _Caps(NamedTuple):
    """The most characters of each kind of text, and how many of the oldest turns go."""

    older: int = _UNLIMITED
    dropped: int = 0
    results: int = RESULT_CHARS
    recent: int = _UNLIMITED


def compact_history(
    history: Sequence[Any], max_tokens: int = 3000, keep_turns: int = 3, previous_summary: str | None = None
) -> Compaction:
    """The last `keep_turns` turns close to verbatim; of older ones, what was said and which tools ran.

    The first and the newest user message always stay, shortened only if nothing else is left to give.
    """
    if max_tokens < 1 or keep_turns < 0:
        raise InputError("max_tokens must be 1 or more, and keep_turns 0 or more")
    messages = read_messages(history)
    original = sum(part.size(estimate_tokens) for message in messages for part in message.parts)
    transcript = _Transcript(messages, keep_turns, previous_summary, max_tokens)
    tighter = list(transcript.ever_tighter())
    # The loosest caps that fit, or else the tightest. Most histories fit the first.
    place = 0 if transcript.fits(tighter[0]) else bisect_left(tighter, True, 1, len(tighter) - 1, key=transcript.fits)
    lines = transcript.lines(tighter[place])
    lines = transcript.last_resort(lines, sum(transcript.count(*line) for line in lines) - max_tokens)
    text = "\n".join(f"{role}: {content}" for role, content in lines)
    return Compaction([{"role": r, "content": c} for r, c in lines], text, estimate_tokens(text), original)


class _Transcript:
    def __init__(self, messages: list[Message], keep_turns: int, summary: str | None, max_tokens: int) -> None:
        self.summary, self.max_tokens = summary, max_tokens
        self.turns: list[list[Message]] = []
        for message in messages:
            if message.role != "system":
                if message.role == "user" or not self.turns:
                    self.turns.append([])
                self.turns[-1].append(message)
        self.older = max(len(self.turns) - keep_turns, 0)
        users = [message for message in messages if message.role == "user"]
        self.first: Message | None = users[0] if users else None
        self.newest: Message | None = users[-1] if users else None
        self._short: dict[tuple[str, int], str] = {}
        self._counts: dict[str, int] = {}

    def ever_tighter(self) -> Iterator[_Caps]:
        caps = _Caps(dropped=max(self.older - self.max_tokens // 8, 0))  # more turns than this could never fit
        yield caps
        for chars in (800, 400, 260, 160):
            yield (caps := caps._replace(older=chars))
        while caps.dropped < self.older:
            yield (caps := caps._replace(dropped=caps.dropped + max((self.older - caps.dropped) // 8, 1)))
        for chars in (300, 120, 0):
            yield (caps := caps._replace(results=chars))
        for chars in (2400, 1200, 700, 400, 260, 160, 60):
            yield (caps := caps._replace(recent=chars))

    def fits(self, caps: _Caps) -> bool:
        return sum(self.count(*line) for line in self.lines(caps)) <= self.max_tokens

    def count(self, role: str, content: str) -> int:
        if content not in self._counts:
            self._counts[content] = estimate_tokens(content)
        return self._counts[content] + 4

    def lines(self, caps: _Caps) -> list[tuple[str, str]]:
        lines: list[tuple[str, str]] = []
        tools: dict[str, str] = {}
        if self.summary:
            lines.append(("summary", self._shorten(self.summary, caps.recent * 2)))
        for number, turn in enumerate(self.turns):
            recent = number >= self.older
            for message in turn if number >= caps.dropped else turn[:1]:
                if message is self.newest or message is self.first:
                    chars = _UNLIMITED if message is self.newest else min(caps.recent * 2, max(caps.older, 1200))
                elif number < caps.dropped:
                    continue
                else:
                    chars = caps.recent if recent else caps.older
                for result in message.results if recent and caps.results else ():
                    name = tools.get(result.call_id, "tool")
                    head = f"{name} failed: " if result.failed else f"{name}: "
                    lines.append(("tool", head + self._shorten(result.text, caps.results - len(head), data=True)))
                tools.update((call.id, call.name) for call in message.calls)
                calls = [describe(call, min(chars, 200)) if recent else call.name for call in message.calls]
                said = [self._shorten(message.text, chars), f"[called {', '.join(calls)}]" if calls else ""]
                if any(said):
                    lines.append((message.role, " ".join(filter(None, said))))
        return lines

    def last_resort(self, lines: list[tuple[str, str]], excess: int) -> list[tuple[str, str]]:
        """Drop the oldest lines, and then shorten the user's own, the newest last."""
        users = [place for place, (role, _) in enumerate(lines) if role == "user"]
        kept = dict(enumerate(lines))
        ends = list(dict.fromkeys(users[:1] + users[-1:]))
        for place in (place for place in range(len(lines)) if place not in ends):
            if excess > 0:
                excess -= self.count(*kept.pop(place))
        for place in ends:
            if excess > 0:
                size = self.count(*kept[place])
                text = _cut(kept[place][1], max(size - 4 - excess, 8))
                excess -= size - self.count("user", text)
                kept[place] = ("user", text)
        return list(kept.values())

    def _shorten(self, text: str, chars: int, *, data: bool = False) -> str:
        if len(text) <= chars:
            return text
        if (text, chars) not in self._short:
            short = _start_and_end(text, chars) if data else _opening(text, chars)
            self._short[text, chars] = short or text[: max(chars - 1, 0)] + GAP
        return self._short[text, chars]


def _opening(text: str, chars: int) -> str:
    """Give the first whole sentences that fit, if any do."""
    found = sentences(text[: 2 * chars])
    kept = found[: bisect(list(accumulate(len(sentence) + 1 for sentence in found)), chars - 1)]
    return " ".join([*kept, GAP]) if kept else ""


def _start_and_end(text: str, chars: int) -> str:
    """Give a result's first lines, its size and its last line, which tells how a command ended."""
    text = text.strip()
    last = strip_terminal_codes(text[text.rfind("\n") + 1 :]) if "\n" in text[-chars // 3 :] else ""
    lines = text.count("\n") + 1
    size = f"{lines} lines in all; the last: {last}" if last else f"{len(text)} characters in all"
    ending = f"{GAP} [{size}]"
    start = strip_terminal_codes(text[: max(chars - len(ending), 0)])
    # Never within a word or a number.
    cut = start.rfind("\n") if "\n" in start else max(start.rfind(" "), start.rfind('",'))
    return start[: cut + 1] + ending


def _cut(text: str, tokens: int) -> str:
    """Its start and its end, where a request tends to be."""
    short, half = text, len(text) // 2
    while half and (size := estimate_tokens(short)) > tokens:
        half = int(half * min(tokens / size, 0.9))
        short = f"{text[:half]}{GAP}{text[len(text) - half :]}"
    return short
