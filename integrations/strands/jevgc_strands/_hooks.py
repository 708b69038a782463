"""The hook provider: each model call gets a view, and `agent.messages` keeps the originals."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary

from strands import Agent
from strands.hooks import AgentInitializedEvent, BeforeInvocationEvent, HookProvider, HookRegistry
from strands.middleware import InvokeModelContext, InvokeModelStage, MiddlewareNext, ModelStopReason, TypedEvent
from strands.types.content import Messages
from strands.types.tools import ToolSpec

from jevgc import JevGC, adapters
from jevgc.adapters import Prepared, SelectTools, Skills
from jevgc_core.collector import Request
from jevgc_core.retry import Retries, count_usage
from jevgc_core.search.find_tools import FIND_TOOLS_SPEC
from jevgc_core.search.skill_library import LOAD_SKILL_SPEC
from jevgc_core.steps import Steps, arun
from jevgc_strands._context import billed, messages_of, request_of, required_tools, split_history, with_hints
from jevgc_strands._tools import Answer, Schema, add_tools
from jevgc_strands._window import stop_default_window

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
        self, gc: JevGC | None = None, *, select_tools: SelectTools = False, skills: Skills | None = None
    ) -> None:
        self.gc = adapters.checked(gc) or JevGC()
        self._selector, self._skills = adapters.selector_for(self.gc, select_tools), adapters.library_for(skills)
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
        request, view, tools = prepared
        retries = Retries(request)
        while True:
            try:
                async for event in send(context.replace(messages=messages_of(view), tool_specs=list(tools))):
                    if isinstance(event, ModelStopReason):
                        count_usage(self.gc.collector.tally, *billed(event["stop"][2]))
                    yield event
                return
            except Exception as error:
                view = await arun(adapters.collect_again(self.gc, retries, view, error))

    async def _prepare(self, context: InvokeModelContext) -> Prepared | None:
        """None if the call is to go out as it is."""
        try:
            if context.model.stateful:  # the provider holds the history
                return None
            agent = cast(Agent, context.agent)
            history, passing = split_history(context)
            hints = await asyncio.to_thread(self._skills.hints, history) if self._skills else {}
            hinted = with_hints(history, hints) if hints else history
            self._last[agent] = _LastCall(hinted, context.tool_specs)

            def request_for(tools: Sequence[ToolSpec]) -> Request:
                return request_of(context.replace(tool_specs=list(tools)), self.thread_of(agent), hinted, passing)

            return await arun(adapters.prepare(self.gc, partial(self._select, context, history), request_for))
        except Exception as error:
            self.gc.collector.tally.failed("to read a Strands model call", error)
            return None

    def _select(self, context: InvokeModelContext, history: Messages, cache_lost: bool) -> Steps[Sequence[ToolSpec]]:
        if not self._selector:
            return context.tool_specs
        thread = self.thread_of(cast(Agent, context.agent))
        keep = [self.gc.settings.recall_tool_name, *required_tools(context)]
        return (
            yield from adapters.select(
                self._selector, history, context.tool_specs, thread=thread, keep=keep, cache_lost=cache_lost
            )
        )

    async def _recall(self, agent: Agent, arguments: Mapping[str, Any]) -> str:
        ref, query, offset = map(arguments.get, ("ref", "query", "offset"))
        # On resuming from an interrupt, a tool runs before any model call.
        history = self._last[agent].history or list(agent.messages)
        return await asyncio.to_thread(self.gc.recall, ref, query, offset, self.thread_of(agent), history)

    async def _find_tools(self, agent: Agent, arguments: Mapping[str, Any]) -> str:
        assert self._selector
        return await arun(adapters.find(self._selector, self._last[agent].tools, arguments.get("query")))

    async def _load_skill(self, agent: Agent, arguments: Mapping[str, Any]) -> str:
        assert self._skills
        return await asyncio.to_thread(self._skills.load_skill, arguments.get("name", ""))
