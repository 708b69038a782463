"""What must come back with an old passage, because it may have replaced what the passage says."""

import re
from itertools import islice
from typing import NamedTuple

from jevgc_core.conversation.history import Item
from jevgc_core.digest import Focus, digest, values_in
from jevgc_core.messages import Text
from jevgc_core.planning.situation import Situation

_MOST_TOKENS = 800
_LATER_CALLS = 2
_LATER_TURNS = 8
_SHORT_ARGUMENT_CHARS = 200
_FIGURE = re.compile(r"\d[\d.,]*\d")


class RecalledPassage(NamedTuple):
    item: Item
    text: str


def news_since(situation: Situation, passage: RecalledPassage, tokens: float) -> list[RecalledPassage]:
    """Give each later item in no more than `tokens`: all of it, or what is new in it."""
    item, tokens = passage.item, min(tokens, _MOST_TOKENS)
    later = _later_results(situation, item) if item.role == "tool" else _later_figures(situation, passage)
    return [RecalledPassage(each, _new_part(situation, passage, each, tokens)) for each in later]


def _later_results(situation: Situation, result: Item) -> list[Item]:
    """List the same call's newest answer, and the newest of other calls about the same id or file."""
    history = situation.history
    arguments = (text for text in situation.arguments(result).values() if len(text) <= _SHORT_ARGUMENT_CHARS)
    subjects = values_in(" ".join(arguments))
    later = (item for step in reversed(history.steps[result.step + 1 :]) for item in reversed(step.results))
    about = (item for item in later if item.call and any(map(item.call.arguments.__contains__, subjects)))
    found = dict.fromkeys([history.newest_answer(result), *islice(about, _LATER_CALLS)])
    return [item for item in found if item.ref != result.ref]


def _later_figures(situation: Situation, passage: RecalledPassage) -> list[Item]:
    """List what the same speaker said soon after with another figure. A correction need share no word."""
    said, figures = passage.item, set(_FIGURE.findall(passage.text))
    if not figures:
        return []
    turns = islice((step for step in situation.history.user_steps if step.number > said.step), _LATER_TURNS)
    texts = (item for step in turns for item in step.items() if item.role == said.role and isinstance(item.part, Text))
    longest = max(map(len, figures))
    others = (
        item for item in texts if any(len(new) >= longest - 1 for new in set(_FIGURE.findall(item.text)) - figures)
    )
    return list(islice(others, _LATER_CALLS))


def _new_part(situation: Situation, passage: RecalledPassage, later: Item, tokens: float) -> str:
    if later.tokens <= tokens:
        return later.text
    focus, known = Focus(), set(passage.item.text.splitlines())
    focus.add(passage.text, 1.0)
    focus.add("\n".join(line for line in later.text.splitlines() if line not in known)[:3000], 1.0)
    return digest(later.text, tokens, situation.history.count, focus)
