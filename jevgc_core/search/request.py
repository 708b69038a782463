"""What a conversation is asking for now."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jevgc_core.jev.sizing import clip
from jevgc_core.messages import codec_of
from jevgc_core.terms import terms

REQUEST_CHARS = 2000
_CONTEXT_CHARS = 300  # of each earlier message
_CONTEXT_MESSAGES = 40
_SELF_CONTAINED_TERMS = 5
_SMALL_TALK = frozenset(
    terms(
        """ok okay yes yeah yep sure fine good great perfect right alright correct thanks thank go ahead proceed
        continue carry again retry try sounds looks works let now one same instead more first second hi hello"""
    )
)


class Request(NamedTuple):
    text: str
    context: str = ""
    """Earlier turns, newest first. Empty when `text` says enough by itself."""


def topic_terms(text: str) -> set[str]:
    return set(terms(text)) - _SMALL_TALK


def read_request(query: str | None, messages: Sequence[Any]) -> Request:
    """`query`, or else the newest user message. Messages are read from the end, and only as far as needed."""
    newest_first = map(codec_of(messages).read, reversed(messages))
    text = query or next((m.text for m in newest_first if m.role == "user" and m.text.strip()), "")
    text = clip(text, REQUEST_CHARS)
    if len(topic_terms(text)) >= _SELF_CONTAINED_TERMS:
        return Request(text)
    context = []
    for _, message in zip(range(_CONTEXT_MESSAGES), newest_first, strict=False):
        # Tool results stay out, so that a fetched page cannot choose the tools.
        if message.role in ("user", "assistant"):
            said = clip(message.text, _CONTEXT_CHARS)
            context.append(" ".join([said, *(call.name for call in message.calls)]).strip())
            if message.role == "user" and len(topic_terms(said)) > 1:
                break
    return Request(text, clip("\n".join(filter(None, context)), REQUEST_CHARS))
