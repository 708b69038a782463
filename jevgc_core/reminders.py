"""What a ledger page holds however old it is: the user's own short messages, and the errors."""

import re
from collections.abc import Sequence

from jevgc_core.history import Item, Step
from jevgc_core.rules import error_of
from jevgc_core.turn import Turn

SHORT_MESSAGE_TOKENS = 100
ERRORS_OF_EARLIER_TASKS = 8
_STANDING = re.compile(r"\b(?:always|never|from now|remember|do not|don't|must|only|my name|call me)\b", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")


def user_messages(turn: Turn, folded: Sequence[Step], tokens: float) -> dict[Item, str]:
    """A line for each that fits, in order. The oldest go first, and what sounds like a standing order goes last."""
    said = (item for step in reversed(folded) if step.spoken for item in step.texts if item.role == "user")
    short = {item.text: item for item in said if item.tokens <= SHORT_MESSAGE_TOKENS}
    kept = []
    for item in sorted(short.values(), key=lambda item: not _STANDING.search(item.text)):
        tokens -= item.tokens + 2
        if tokens < 0:
            break
        kept.append(item)
    return {item: f"- {item.text.strip()}" for item in sorted(kept, key=lambda item: item.index)}


def errors(turn: Turn, folded: Sequence[Step], tokens: float) -> dict[str, str]:
    """A line for each distinct error, newest first while they fit, and a count of the rest.

    A line's key is the text whose showing elsewhere on the page makes it needless, if there is any.
    """
    repeats: dict[str, list[Item]] = {}
    for step in reversed(folded):
        for item in step.results:
            if error := error_of(item):
                repeats.setdefault(error, []).append(item)
    if len(repeats) * 40 > tokens:  # too many to list: those that differ only in a number count as one
        alike: dict[str, list[Item]] = {}
        for error, items in repeats.items():
            alike.setdefault(_NUMBER.sub("0", error), []).extend(items)
        repeats = {error_of(items[0]): items for items in alike.values()}

    lines: dict[str, str] = {}
    unlisted, outdated = sum(map(len, repeats.values())), 0
    for error, items in repeats.items():
        newest = items[0]
        times = f", {len(items)} times" if len(items) > 1 else ""
        line = f"- {newest.source}{times}: {error} [{newest.ref}]"
        tokens -= turn.history.count(line)
        outdated += newest.step < turn.task_step
        if outdated > ERRORS_OF_EARLIER_TASKS or (tokens < 0 and (lines or tokens < -40)):
            line = f"- and {unlisted} failed calls before"
            return lines | {line: line}
        lines[line if times else error] = line
        unlisted -= len(items)
    return lines
