"""What repeats in this history. Whatever a tool's calls or results nearly always hold tells a reader nothing."""

import re
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix
from typing import NamedTuple

from jevgc_core.conversation.history import Item
from jevgc_core.planning.outcomes import states_exit_code
from jevgc_core.planning.situation import Situation

_SAMPLE = 24
_LEAST_SAMPLE = 4
_HEADER_LINES = 6
_EDGE_CHARS = 500
_LEAST_WRAPPER_CHARS = 30
_LONG_SETTING_CHARS = 20
_LIMIT = re.compile("timeout|_ms$|tokens$", re.IGNORECASE)
_WITHOUT_NUMBERS = str.maketrans("", "", "0123456789abcdef.")


class Habits(NamedTuple):
    """What one tool's recent calls and results have in common."""

    header: frozenset[str] = frozenset()
    """The lines that open its results, without their numbers."""
    footer: str = ""
    """The text that closes its results."""
    settings: frozenset[tuple[str, str]] = frozenset()
    """The long arguments that all its calls have, such as a working folder, as names and values."""
    wrappers: tuple[tuple[str, str, str], ...] = ()
    """An argument's name, with the text that nearly always opens its value and the text that closes it."""

    def body(self, text: str) -> str:
        """Give a result without its header and footer."""
        lines = text[:_EDGE_CHARS].split("\n", _HEADER_LINES) if self.header else []
        length = max(
            (at + 1 for at, line in enumerate(lines[:_HEADER_LINES]) if _shape(line) in self.header), default=0
        )
        shapes = [_shape(line) for line in lines[:length]]
        # A header ends by announcing the output. Without that, its lines may be all that the tool has to say.
        is_header = length > 1 and lines[length - 1].rstrip().endswith((":", ">", "---"))
        if is_header and sum(shape in self.header for shape in shapes) * 2 > length:
            unusual = [
                f"{line}\n"
                for place, (line, shape) in enumerate(zip(lines, shapes, strict=False))
                if shape not in self.header and not states_exit_code(line, place)  # a call's line tells that anyway
            ]
            text = "".join(unusual) + text[sum(len(line) + 1 for line in lines[:length]) :]
        return f"\n{text}".rstrip().removesuffix(self.footer).strip("\n")

    def is_routine(self, name: str, value: str) -> bool:
        """Tell whether an argument says only where or for how long a call ran, and not what it did."""
        return (name, value) in self.settings or (value.isdigit() and bool(_LIMIT.search(name)))

    def unwrapped(self, arguments: dict[str, str]) -> dict[str, str]:
        """Give a call's arguments with a mark in the place of their usual wrapping."""
        arguments = dict(arguments)
        for name, opening, closing in self.wrappers:
            if (text := arguments.get(name, "")).startswith(opening) and text.endswith(closing):
                arguments[name] = f"…{text.removeprefix(opening).removesuffix(closing)}…"
        return arguments


def habits_of(situation: Situation, results: Sequence[Item]) -> Habits:
    """Find a tool's habits, given all its results. The sample moves in strides, so that it is seldom read again."""
    end = len(results) if len(results) < _SAMPLE // 3 else len(results) - len(results) % (_SAMPLE // 3)
    sample = results[max(end - _SAMPLE, 0) : end]
    if len(sample) < _LEAST_SAMPLE:
        return Habits()

    def find() -> Habits:
        texts = [item.text for item in sample]
        calls = [situation.arguments(item) for item in sample]
        return Habits(_header(texts), _footer(texts), *_argument_habits(calls))

    return situation.memo.remembered(("habits", situation.history.link(sample[-1].message + 1), sample[-1].place), find)


def _shape(line: str) -> str:
    return line.translate(_WITHOUT_NUMBERS)


def _header(texts: Sequence[str]) -> frozenset[str]:
    """Find the opening lines that most results share, unless they are all that those results say."""
    openings = [{_shape(line) for line in text[:_EDGE_CHARS].split("\n")[:_HEADER_LINES]} for text in texts]
    counts = Counter(shape for opening in openings for shape in opening if any(map(str.isalpha, shape)))
    header = frozenset(shape for shape, count in counts.items() if count * 3 > len(texts) * 2)
    with_more = sum(len(text) > _EDGE_CHARS or text.strip().count("\n") >= len(header) for text in texts)
    return header if with_more * 2 > len(texts) and len(header) < _HEADER_LINES else frozenset()


def _footer(texts: Sequence[str]) -> str:
    """Find the closing tag that most results share to the letter. A closing sentence may negate the rest."""
    ending = _shared_start([text[-_EDGE_CHARS:].rstrip()[::-1] for text in set(texts)])[::-1]
    return ending[ending.find("\n") :] if "\n" in ending and ending.endswith(">") else ""


def _shared_start(texts: Sequence[str]) -> str:
    """Give a start that at least half of the texts have."""
    ordered = sorted(texts)
    quarter = len(ordered) // 4
    if len(ordered) < _LEAST_SAMPLE:
        return ""
    return commonprefix([ordered[quarter], ordered[-1 - quarter]])  # noqa: RUF071


def _argument_habits(
    calls: Sequence[dict[str, str]],
) -> tuple[frozenset[tuple[str, str]], tuple[tuple[str, str, str], ...]]:
    settings, wrappers = [], []
    for name in dict.fromkeys(name for call in calls for name in call):
        values = [call[name] for call in calls if name in call]
        distinct = set(values)
        if len(values) >= _LEAST_SAMPLE and len(distinct) == 1 and len(values[0]) > _LONG_SETTING_CHARS:
            settings.append((name, values[0]))
        if sum("\n" in value for value in distinct) * 4 > len(distinct) * 3 and "\n" in _shared_start(list(distinct)):
            continue  # the opening lines of a patch or a script name what it is
        opening = _up_to_mark(_shared_start([value[:_EDGE_CHARS] for value in distinct]))
        closing = _up_to_mark(_shared_start([value[-_EDGE_CHARS:][::-1] for value in distinct]))[::-1]
        if len(opening) >= _LEAST_WRAPPER_CHARS and " " in opening:
            wrappers.append((name, opening, closing))
    return frozenset(settings), tuple(wrappers)


def _up_to_mark(start: str) -> str:
    """Cut the start of a text back to its last mark, so that no word or phrase is split."""
    return start[: max((at + 1 for at, char in enumerate(start) if char in "\n\"'(){}[];&"), default=0)]
