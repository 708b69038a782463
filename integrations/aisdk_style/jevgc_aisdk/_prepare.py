"""`jev_prepare_step`: the tools, and the messages, for each step of a loop."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

from jevgc import FIND_TOOLS_SPEC, InputError, JevGC, JevSearch, StoreError, ToolSelector, View, afind_tools, find_tools
from jevgc.adapters import Adapter, Copyable, Flow, ModelCall, Prepared, Wait, arun, run, system_text
from jevgc_aisdk._toolbox import Toolbox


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
class PreparedStep:
    """What to send in one model call."""

    active_tools: list[str]
    tools: Any
    """The caller's own objects, and ours in the same shape. A dict if a dict was given, else a list."""
    messages: list[Any]
    """Collected if there is a `gc`, else as given."""
    view: View | None
    _owner: "PrepareStep" = field(repr=False, compare=False)
    _call: ModelCall = field(repr=False, compare=False)
    _prepared: Prepared | None = field(repr=False, compare=False)

    def answer(self, name: str, arguments: str | Mapping[str, Any]) -> str | None:
        """The result of a call of `find_tools` or the recall tool. None for a tool of the caller's."""
        return run(self._owner._answer(self._call, name, _parsed(arguments)))

    async def aanswer(self, name: str, arguments: str | Mapping[str, Any]) -> str | None:
        return await arun(self._owner._answer(self._call, name, _parsed(arguments)))

    def retry(self, error: Exception) -> "PreparedStep":
        """The step to send after the provider refused this one. It raises `error` if collecting cannot help."""
        return run(self._retry(error))

    async def aretry(self, error: Exception) -> "PreparedStep":
        return await arun(self._retry(error))

    def _retry(self, error: Exception) -> "Flow[PreparedStep]":
        if not (self._owner._adapter and self._prepared):
            raise error
        prepared = yield from self._owner._adapter.retry(self._prepared, error)
        return replace(self, messages=prepared.messages, view=prepared.view, _prepared=prepared)

    def record_usage(self, usage: object) -> None:
        """Take in what the provider billed for this step: its response, or the usage in it."""
        if self._owner.gc and self.view:
            self._owner.gc.record_usage(self.view, usage)


class PrepareStep(Copyable):
    """What `jev_prepare_step` returns."""

    def __init__(
        self, tools: Any, always_active: Iterable[str], top_k: int, gc: JevGC | None, offer_find_tools: bool
    ) -> None:
        gc = Adapter(gc).gc if gc is not None else None
        given = tools = tools if isinstance(tools, JevSearch | Mapping | str) else list(tools)
        if isinstance(tools, JevSearch):
            search, tools = tools, [item.original for item in tools.items]
        else:
            search = Adapter.search_sharing_jev(gc) if gc else JevSearch()
        extras = [*([FIND_TOOLS_SPEC] if offer_find_tools else []), *([gc.recall_tool["function"]] if gc else [])]
        self.gc, self._toolbox = gc, Toolbox(tools, extras)
        own = self._toolbox.known(always_active, "always_active")
        always = [*own, gc.settings.recall_tool_name] if gc else own
        self._selector = ToolSelector(search, top_k=top_k, always_active=always)
        self._adapter = Adapter(gc, select_tools=self._selector) if gc else None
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
    ) -> PreparedStep:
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
    ) -> PreparedStep:
        """The same, without blocking the event loop."""
        return await arun(self._with(gc)._step(messages, thread, system, keep))

    def _step(
        self, messages: Sequence[Any], thread: str | None, system: Any, keep: Iterable[str]
    ) -> Flow[PreparedStep]:
        if not isinstance(messages, (list, tuple)):
            raise InputError(f"messages must be a list, not {type(messages).__name__}")
        box, history = self._toolbox, list(messages)
        call = ModelCall(history, thread, system_text(system), box.schemas, box.known(keep, "keep"), strict=True)
        if not self._adapter:
            options: dict[str, Any] = {"tools": box.schemas, "thread": thread, "keep": call.forced_tools}
            selector = self._selector
            selection = yield Wait(
                partial(selector.select, history, **options), partial(selector.aselect, history, **options)
            )
            return PreparedStep(
                box.names(selection.tools), box.objects(selection.tools), history, None, self, call, None
            )
        with suppress(StoreError):  # the collector counts it
            call.messages = self._adapter.gc.restore(history, thread)  # tools are chosen by the original history
        prepared = yield from self._adapter.prepare(call)
        tools = prepared.tools
        return PreparedStep(
            box.names(tools), box.objects(tools), prepared.messages, prepared.view, self, call, prepared
        )

    def _answer(self, call: ModelCall, name: str, arguments: Mapping[str, Any]) -> Flow[str | None]:
        if name not in self._toolbox.ours:
            return None
        if self._adapter:
            return (yield from self._adapter.answer(name, arguments, call)).text
        asked = (self._selector.search_among(call.tools), arguments.get("query", ""), self._selector.top_k)
        text: str = yield Wait(partial(find_tools, *asked), partial(afind_tools, *asked))
        return text


def _parsed(arguments: str | Mapping[str, Any]) -> Mapping[str, Any]:
    """A model may write anything. Our tools answer missing arguments by saying what they need."""
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, Mapping) else {}
