"""A view of spans as one text."""

import re

from jevgc_core.collector import View
from jevgc_core.excerpts import digest
from jevgc_core.history import Counter

_BACKTICKS = re.compile("`{3,}")


def render(view: View, first_task: int) -> str:
    """Each result stands in a fence that it cannot close, so that it cannot pass for the task or another result."""
    parts, head = [], ""
    for source, message in zip(view.sources, view.messages, strict=True):
        if message.calls:
            head = f"{message.calls[0].name} {message.calls[0].arguments}"
        elif message.results:
            result = message.results[0]
            fence = max(_BACKTICKS.findall(result.text), key=len, default="``") + "`"
            parts.append(f"{head}{' failed' * result.failed}\n{fence}\n{result.text}\n{fence}")
        elif message.text and not 0 < source < first_task:
            parts.append(message.text.lstrip("\n"))
    return "".join(f"{part}\n\n" for part in parts)


def within(text: str, budget: int, count: Counter) -> str:
    """The last resort, for a budget that the task and one step all but fill."""
    if count(text) <= budget:
        return text
    head = "[Excerpts: the budget is too small for more.]\n"
    return head + digest(text, budget - count(head) - 1, count)
