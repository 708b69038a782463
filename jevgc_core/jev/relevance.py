"""The two questions that the collector asks.

Each item stands inside its own question, not in the state. So a batch can be split anywhere, and an item
that tries to talk Jev round is not part of the question about any other.
"""

from collections.abc import Mapping

from jevgc_core.jev.judge import Asking
from jevgc_core.jev.masking import mask_text
from jevgc_core.jev.protocol import Ask, Noul
from jevgc_core.jev.sizing import clip

ITEM_CHARS = 1200
CONTEXT_CHARS = 4000
MIN_CONFIDENCE = 0.15
"""Identical requests drift by up to 0.06, so a chance this close to a half (0.43 to 0.57) says nothing."""

_STILL_NEEDED = "Will the agent need `item`, an earlier tool result, to finish `task`?"
_NEEDED_CRITERIA = {
    "true": "It holds a fact, value, path or code that the remaining steps will use",
    "false": "It is unrelated to the task, outdated, or already dealt with",
}
_ANSWERS_QUERY = "Does `item` hold what `query` is looking for?"
_ANSWERS_CRITERIA = {
    "true": "It states the information asked for, or a part of it",
    "false": "It is about something else, or only shares words with the query",
}


def judge_relevance(task: str, recent: str, items: Mapping[str, str]) -> Asking[dict[str, float]]:
    """The chance that each item is still needed. Items with no answer, or an unsure one, are left out."""
    state = {"task": _excerpt(task, CONTEXT_CHARS), "latest_steps": _excerpt(recent, CONTEXT_CHARS)}
    return (yield from _chances(state, _STILL_NEEDED, _NEEDED_CRITERIA, items))


def rerank(query: str, passages: Mapping[str, str]) -> Asking[dict[str, float]]:
    """The chance that each passage answers `query`. Passages with no answer, or an unsure one, are left out."""
    state = {"query": _excerpt(query, CONTEXT_CHARS)}
    return (yield from _chances(state, _ANSWERS_QUERY, _ANSWERS_CRITERIA, passages))


def _chances(
    state: Mapping[str, str], question: str, criteria: Mapping[str, str], items: Mapping[str, str]
) -> Asking[dict[str, float]]:
    if not items:
        return {}
    questions = {
        key: Noul({"question": question, "item": _excerpt(text, ITEM_CHARS)}, criteria) for key, text in items.items()
    }
    reply = yield Ask(state, questions)
    if reply is None:
        return {}
    return {key: answer.noul for key in items if (answer := reply.noul(key)) and answer.confidence >= MIN_CONFIDENCE}


def _excerpt(text: str, length: int) -> str:
    # Masked before the last cut, which could part a secret from the label that gives it away.
    return clip(mask_text(clip(text, length + 16_000)), length)
