"""The `find_tools` tool, for what the selection missed, and reading its answers back from a history."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from jevgc_core.jev import Asking
from jevgc_core.messages import Message, to_json
from jevgc_core.search.engine import JevSearch
from jevgc_core.search.results import to_find_tools_result

FIND_TOOLS = "find_tools"
FIND_TOOLS_SPEC: dict[str, Any] = {
    "name": FIND_TOOLS,
    "description": (
        "Search for more tools. You see only a few of those available, so search before saying that you cannot do "
        "something. What it finds can be called in your next step."
    ),
    "parameters": {
        "type": "object",
        "properties": {"query": {"type": "string", "description": "One action that you need, in a few words."}},
        "required": ["query"],
    },
}


def find_tools(search: JevSearch, query: str, top_k: int = 5) -> str:
    """The tool's answer: `{tools, note}` as JSON text."""
    return search.judge.run(finding(search, query, top_k))


async def afind_tools(search: JevSearch, query: str, top_k: int = 5) -> str:
    return await search.judge.arun(finding(search, query, top_k))


def finding(search: JevSearch, query: object, top_k: int) -> Asking[str]:
    result = yield from search.flow(str(query or ""), None, top_k)  # a model may send anything
    return to_json(to_find_tools_result(result, parameters=False))


def tools_in_use(messages: Sequence[Message]) -> Iterator[str]:
    """The tools that were called, or that `find_tools` found. No other tool's result counts, however it looks."""
    searches: set[str] = set()
    for message in messages:
        if message.calls:
            yield from (call.name for call in message.calls)
            others = {call.id for call in message.calls if call.name != FIND_TOOLS}
            searches = {call.id for call in message.calls} - others
        for result in message.results:
            if result.call_id in searches:
                yield from _found(result.text)


def _found(text: str) -> list[str]:
    try:
        answer = json.loads(text)
        # A framework that writes every result as JSON has quoted ours once more.
        return _found(answer) if isinstance(answer, str) else [str(tool["name"]) for tool in answer["tools"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        return []
