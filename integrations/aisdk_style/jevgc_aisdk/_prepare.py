"""`jev_prepare_step`: the tools, and the messages, for each step of a loop."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

from jevgc import JevGC, adapters
from jevgc_aisdk._toolbox import Toolbox
from jevgc_core.collector import Request, View
from jevgc_core.formats import format_of
from jevgc_core.retry import Retries
from jevgc_core.search.engine import JevSearch
from jevgc_core.search.find_tools import FIND_TOOLS, FIND_TOOLS_SPEC
from jevgc_core.search.selection import ToolSelector
from jevgc_core.steps import Steps, arun, in_thread, run


def jev_prepare_step(
    tools: Iterable[Any] | Mapping[str, Any] | JevSearch,
    always_active: Iterable[str] = (),
    top_k: int = 5,
    *,
    gc: JevGC | None = None,
    find_tools: bool = True,
) -> "PrepareStep":
    """A function to call before each model call. One serves any number of conversations.

    Args:
        tools: All the tools, as a list, a dict by name, or a `JevSearch` of them.
        always_active: The names of tools that are never hidden.
        top_k: How many tools a user turn picks.
        gc: Also collect the messages, and offer the recall tool.
        find_tools: Offer `find_tools`, so that a miss is no dead end.
    """
    return PrepareStep(tools, always_active, top_k, gc, find_tools)


@dataclass(frozen=True)
class Step:
    """What to send in one model call."""

    active_tools: list[str]
    tools: Any
    """The caller's own objects, and ours in the same shape. A dict if a dict was given, else a list."""
    messages: list[Any]
    """Collected if there is a `gc`, else as given."""
    view: View | None
    _owner: "PrepareStep" = field(repr=False, compare=False)
    _request: Request = field(repr=False, compare=False)
    _retries: Retries = field(repr=False, compare=False)

    def answer(self, name: str, arguments: str | Mapping[str, Any]) -> str | None:
        """The result of a call of `find_tools` or the recall tool. None for a tool of the caller's."""
        return run(self._owner._answer(self._request, name, _parsed(arguments)))

    async def aanswer(self, name: str, arguments: str | Mapping[str, Any]) -> str | None:
        return await arun(self._owner._answer(self._request, name, _parsed(arguments)))

    def retry(self, error: Exception) -> "Step":
        """The step to send after the provider refused this one. It raises `error` if collecting cannot help."""
        return run(self._retry(error))

    async def aretry(self, error: Exception) -> "Step":
        return await arun(self._retry(error))

    def _retry(self, error: Exception) -> "Steps[Step]":
        if not (self._owner.gc and self.view):
            raise error
        view = yield from adapters.collect_again(self._owner.gc, self._retries, self.view, error)
        return replace(self, messages=view.messages, view=view)


class PrepareStep:
    """What `jev_prepare_step` returns."""

    def __init__(
        self, tools: Any, always_active: Iterable[str], top_k: int, gc: JevGC | None, offer_find_tools: bool
    ) -> None:
        gc = adapters.checked(gc)
        given = tools = tools if isinstance(tools, JevSearch | Mapping | str) else list(tools)
        if isinstance(tools, JevSearch):
            search, tools = tools, [item.original for item in tools.items]
        else:
            search = adapters.search_for(gc) if gc else JevSearch()
        extras = [*([FIND_TOOLS_SPEC] if offer_find_tools else []), *([gc.recall_tool["function"]] if gc else [])]
        self.gc, self._toolbox = gc, Toolbox(tools, extras)
        own = self._toolbox.known(always_active, "always_active")
        always = [*own, gc.settings.recall_tool_name] if gc else own
        self._selector = ToolSelector(search, top_k=top_k, always_active=always)
        self._sibling = lru_cache(maxsize=8)(partial(PrepareStep, given, own, top_k, offer_find_tools=offer_find_tools))

    def _with(self, gc: JevGC | None) -> "PrepareStep":
        return self if gc in (None, self.gc) else self._sibling(gc)

    def __call__(
        self,
        messages: Sequence[Any],
        *,
        thread: str | None = None,
        system: str | Sequence[Any] | None = None,
        keep: Iterable[str] = (),
        gc: JevGC | None = None,
    ) -> Step:
        """`messages` is the original history, or an earlier step's `messages` with what came since.

        `system` is a system prompt that is not among them. `keep` names tools that this call must declare, such as
        a forced one. Without `thread`, a conversation is known by how it begins. `gc` may be given here instead.
        """
        return run(self._with(gc)._step(messages, thread, system, keep))

    async def acall(
        self,
        messages: Sequence[Any],
        *,
        thread: str | None = None,
        system: str | Sequence[Any] | None = None,
        keep: Iterable[str] = (),
        gc: JevGC | None = None,
    ) -> Step:
        """The same, without blocking the event loop."""
        return await arun(self._with(gc)._step(messages, thread, system, keep))

    def _step(self, messages: Sequence[Any], thread: str | None, system: Any, keep: Iterable[str]) -> Steps[Step]:
        format_of(messages)  # refuses anything but a list
        gc, box, given = self.gc, self._toolbox, list(messages)
        keep = box.known(keep, "keep")
        history = gc and (yield in_thread(gc.collector.guard, partial(gc.restore, given, thread)))
        choose = partial(adapters.select, self._selector, history or given, box.schemas, thread=thread, keep=keep)
        if gc:
            request, view, tools = yield from adapters.prepare(
                gc, choose, lambda tools: gc.request(given, thread, tools=tools, system=system)
            )
        else:
            request, view, tools = Request(given), None, (yield from choose())
        shown = view.messages if view else given
        return Step(box.names(tools), box.objects(tools), shown, view, self, request, Retries(request))

    def _answer(self, request: Request, name: str, arguments: Mapping[str, Any]) -> Steps[str | None]:
        if name == FIND_TOOLS and name in self._toolbox.ours:
            return (yield from adapters.find(self._selector, self._toolbox.schemas, arguments.get("query")))
        if self.gc and name in self._toolbox.ours:
            ref, query, offset = map(arguments.get, ("ref", "query", "offset"))
            answer: str = yield in_thread(partial(self.gc.recall, ref, query, offset, request.thread), request.messages)
            return answer
        return None


def _parsed(arguments: str | Mapping[str, Any]) -> Mapping[str, Any]:
    """A model may write anything. Our tools answer missing arguments by saying what they need."""
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, Mapping) else {}
