"""A view of spans as one text."""

from jevgc_core.digest import digest
from jevgc_core.messages import TokenCounter
from jevgc_core.model_call import View
from jevgc_core.rendering.ledger import fenced


def render(view: View, first_task: int) -> str:
    """Each result stands in a fence that it cannot close, so that it cannot pass for the task or another result."""
    parts, head = [], ""
    for source, message in zip(view.sources, view.messages, strict=True):
        if message.calls:
            head = f"{message.calls[0].name} {message.calls[0].arguments}"
        elif message.results:
            result = message.results[0]
            parts.append(f"{head}{' failed' if result.failed else ''}\n{fenced(result.text)}")
        elif message.text and not 0 < source < first_task:
            parts.append(message.text.lstrip("\n"))
    return "".join(f"{part}\n\n" for part in parts)


def within(text: str, budget: int, count: TokenCounter) -> str:
    """The last resort, for a budget that the task and one step all but fill."""
    if count(text) <= budget:
        return text
    head = "[Excerpts: the budget is too small for more.]\n"
    return head + digest(text, budget - count(head) - 1, count)
