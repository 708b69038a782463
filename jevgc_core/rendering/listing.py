"""The full list of some newly folded steps, with the size and ref of every text in them."""

from collections.abc import Sequence

from jevgc_core.conversation.history import Item, Step
from jevgc_core.conversation.layout import Layout
from jevgc_core.messages import Call
from jevgc_core.messages.calls import clip
from jevgc_core.tokens import size_words

_LINKED_LISTINGS = 12


def write_listing(layout: Layout, steps: Sequence[Step]) -> str:
    """Each listing links to those before it, so that a page needs one ref."""
    lines = []
    for step in steps:
        lines.append(f"Step {step.number}")
        lines += [f"  {_line(item)}" for item in step.items()]
    earlier = [f"  from step {first}: {ref}" for ref, first in list(layout.listings.items())[-_LINKED_LISTINGS:]]
    return "\n".join([*lines, *(["Steps that were folded earlier:", *earlier] if earlier else [])])


def _line(item: Item) -> str:
    size = f"{item.ref}, {size_words(item.tokens)}"
    if item.role == "tool":
        return f"result of {item.source}: {size}"
    who = f"called {item.part.name}" if isinstance(item.part, Call) else item.role
    return f"{who}: {item.text}" if item.is_brief else f"{who}: {clip(item.text[:2000], 100)} [{size}]"
