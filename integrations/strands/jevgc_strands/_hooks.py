"""The hook provider: each model call gets a view, and `agent.messages` keeps the originals."""

import asyncio
import os
from collections.abc import AsyncGenerator, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast
from weakref import WeakKeyDictionary

from strands import Agent
from strands.hooks import AgentInitializedEvent, BeforeInvocationEvent, HookProvider, HookRegistry
from strands.middleware import InvokeModelContext, InvokeModelStage, MiddlewareNext, ModelStopReason, TypedEvent
from strands.types.content import Messages
from strands.types.tools import ToolSpec

from jevgc import JevGC
from jevgc_core.collector import Request, View
from jevgc_core.errors import SettingsError
from jevgc_core.retry import Retries, count_usage
from jevgc_core.search.find_tools import FIND_TOOLS_SPEC, afind_tools
from jevgc_core.search.library import LOAD_SKILL_SPEC, SkillLibrary
from jevgc_core.search.selection import ToolSelector
from jevgc_core.search.selector_for import selector_for
from jevgc_strands._context import billed, messages_of, request_of, required_tools, split_history, with_hints
from jevgc_strands._tools import Answer, Schema, add_tools
from jevgc_strands._window import stop_default_window

Skills = SkillLibrary | str | os.PathLike[str] | Iterable[Mapping[str, Any]]
Send = MiddlewareNext[InvokeModelContext, TypedEvent]


@dataclass
class _LastCall:
    """Our tools give no more than this call could see, so what other middleware took out stays out."""

    history: Messages | None = None
    tools: list[ToolSpec] | None = None


class JevHooks(HookProvider):
    """Keeps an agent's prompts within a budget: `Agent(model=..., hooks=[JevHooks()])`. One instance serves many.

    Args:
        gc: The collector, with its budget and store.
        select_tools: Show only the tools that the conversation needs: `True`, how many to pick, or a `ToolSelector`.
        skills: A folder or a list of skills, to hint at and to offer through `load_skill`.
    """

    def __init__(
        self, gc: JevGC | None = None, *, select_tools: bool | int | ToolSelector = False, skills: Skills | None = None
    ) -> None:
        if not isinstance(gc, JevGC | None):
            raise SettingsError(f"gc must be a JevGC, not {type(gc).__name__}")
        self.gc = gc or JevGC()
        self._selector = selector_for(select_tools, self.gc.judge, self.gc.settings.recall_tool_name)
        self._skills = skills if isinstance(skills, SkillLibrary | None) else SkillLibrary(skills)
        self._last: WeakKeyDictionary[Agent, _LastCall] = WeakKeyDictionary()
        self._tools: list[tuple[Schema, Answer]] = [(self.gc.recall_tool["function"], self._recall)]
        if self._selector:
            self._tools.append((FIND_TOOLS_SPEC, self._find_tools))
        if self._skills:
            self._tools.append((LOAD_SKILL_SPEC, self._load_skill))

    @staticmethod
    def thread_of(agent: Agent) -> str:
        """The agent's thread, for `gc.pin`, `gc.transitions`, `gc.forget` and the like."""
        return f"{agent.session_id}/{agent.agent_id}"

    def register_hooks(self, registry: HookRegistry, **kwargs: Any) -> None:
        registry.add_callback(AgentInitializedEvent, self._attach)
        registry.add_callback(BeforeInvocationEvent, self._attach)  # hooks can be added to a finished agent

    def _attach(self, event: AgentInitializedEvent | BeforeInvocationEvent) -> None:
        agent = event.agent
        if agent not in self._last:
            add_tools(agent, self._tools)
            stop_default_window(agent)
            agent.add_middleware(InvokeModelStage, self._call_model)
            self._last[agent] = _LastCall()
        self._last[agent].history = None  # the application may have swapped the conversation

    async def _call_model(self, context: InvokeModelContext, send: Send) -> AsyncGenerator[TypedEvent, None]:
        prepared = await self._prepare(context)
        if prepared is None:
            async for event in send(context):
                yield event
            return
        request, view = prepared
        retries = Retries(request)
        while True:
            try:
                async for event in send(context.replace(messages=messages_of(view), tool_specs=list(request.tools))):
                    if isinstance(event, ModelStopReason):
                        count_usage(self.gc.collector.tally, *billed(event["stop"][2]))
                    yield event
                return
            except Exception as error:
                if (again := retries.after(error)) is None:
                    raise
                refused, view = view, await self.gc.arun(again)
                if not retries.helped(refused, view):
                    raise

    async def _prepare(self, context: InvokeModelContext) -> tuple[Request, View] | None:
        """None if the call is to go out as it is."""
        try:
            if context.model.stateful:  # the provider holds the history
                return None
            agent = cast(Agent, context.agent)
            history, passing = split_history(context)
            hinted = (
                with_hints(history, await asyncio.to_thread(self._skills.hints, history)) if self._skills else history
            )
            self._last[agent] = _LastCall(hinted, context.tool_specs)
            tools = await self._select(context, history)
            request = request_of(context.replace(tool_specs=tools), self.thread_of(agent), hinted, passing)
            view = await self.gc.arun(request)
            if view.collected and (fewer := await self._select(context, history, cache_lost=True)) != tools:
                request = replace(request, tools=fewer, repeats=True)
                view = await self.gc.arun(request)
            return request, view
        except Exception as error:
            self.gc.collector.tally.failed("to read a Strands model call", error)
            return None

    async def _select(self, context: InvokeModelContext, history: Messages, cache_lost: bool = False) -> list[ToolSpec]:
        if not self._selector:
            return context.tool_specs
        selection = await self._selector.aselect(
            history,
            context.tool_specs,
            thread=self.thread_of(cast(Agent, context.agent)),
            keep=[self.gc.settings.recall_tool_name, *required_tools(context)],
            cache_lost=cache_lost,
        )
        return selection.tools

    async def _recall(self, agent: Agent, arguments: Mapping[str, Any]) -> str:
        ref, query, offset = map(arguments.get, ("ref", "query", "offset"))
        # On resuming from an interrupt, a tool runs before any model call.
        history = self._last[agent].history or list(agent.messages)
        return await asyncio.to_thread(self.gc.recall, ref, query, offset, self.thread_of(agent), history)

    async def _find_tools(self, agent: Agent, arguments: Mapping[str, Any]) -> str:
        assert self._selector
        if (tools := self._last[agent].tools) is None:
            return "The search was interrupted. Please search again."
        return await afind_tools(self._selector.search_among(tools), arguments.get("query", ""), self._selector.top_k)

    async def _load_skill(self, agent: Agent, arguments: Mapping[str, Any]) -> str:
        assert self._skills
        return await asyncio.to_thread(self._skills.load_skill, arguments.get("name", ""))
