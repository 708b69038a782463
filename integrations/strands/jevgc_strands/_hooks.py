"""The hook provider: each model call gets a view, and `agent.messages` keeps the originals."""

from collections.abc import AsyncGenerator, Mapping
from typing import Any, cast
from weakref import WeakKeyDictionary

from strands import Agent
from strands.hooks import AgentInitializedEvent, BeforeInvocationEvent, HookProvider, HookRegistry
from strands.middleware import InvokeModelContext, InvokeModelStage, MiddlewareNext, ModelStopReason, TypedEvent

from jevgc import JevGC
from jevgc.adapters import CALL_TOOL_SPEC, Adapter, Copyable, ModelCall, Prepared, SelectTools, Skills, ToolAnswer, arun
from jevgc_strands._context import call_of, context_of
from jevgc_strands._summarizer import summarizer_of
from jevgc_strands._tools import add_tools, is_free
from jevgc_strands._window import stop_default_window

Send = MiddlewareNext[InvokeModelContext, TypedEvent]


class JevHooks(Copyable, HookProvider):
    """Keeps an agent's prompts within a budget: `Agent(model=..., hooks=[JevHooks()])`. One instance serves many.

    Args:
        gc: The collector, with its budget and store.
        select_tools: Show only the tools that the conversation needs: `True`, how many to pick, or a `ToolSelector`.
        skills: A folder or a list of skills, to hint at and to offer through `load_skill`.
        summarizer: A Strands model, or a function from a text to a text, that summarises the oldest steps.
    """

    def __init__(
        self,
        gc: JevGC | None = None,
        *,
        select_tools: SelectTools = False,
        skills: Skills | None = None,
        summarizer: Any = None,
    ) -> None:
        self._adapter = Adapter(gc, select_tools=select_tools, skills=skills, summarizer=summarizer_of(summarizer))
        self.gc = self._adapter.gc
        self._last_calls: WeakKeyDictionary[Agent, ModelCall] = WeakKeyDictionary()
        """Our tools give no more than the last call could see, so what other middleware took out stays out."""

    @staticmethod
    def thread_of(agent: Agent) -> str:
        """Give the agent's thread, for `gc.pin`, `gc.transitions`, `gc.forget` and the like."""
        return f"{agent.session_id}/{agent.agent_id}"

    def register_hooks(self, registry: HookRegistry, **kwargs: Any) -> None:
        registry.add_callback(AgentInitializedEvent, self._attach)
        registry.add_callback(BeforeInvocationEvent, self._attach)  # hooks can be added to a finished agent

    def _attach(self, event: AgentInitializedEvent | BeforeInvocationEvent) -> None:
        agent = event.agent
        if agent not in self._last_calls:
            call_tool = [CALL_TOOL_SPEC] if self._runs_call_tool(agent) else []
            add_tools(agent, [*self._adapter.tools, *call_tool], self._answer)
            stop_default_window(agent)
            agent.add_middleware(InvokeModelStage, self._call_model)
        # The application may have swapped the conversation.
        self._last_calls[agent] = ModelCall((), tools=self._last_calls.get(agent, ModelCall(())).tools)

    def _runs_call_tool(self, agent: Agent) -> bool:
        return bool(self._adapter.selector) and is_free(agent, CALL_TOOL_SPEC["name"])

    async def _call_model(self, context: InvokeModelContext, send: Send) -> AsyncGenerator[TypedEvent, None]:
        prepared = await self._prepare(context)
        if prepared is None:
            async for event in send(context):
                yield event
            return
        while True:
            try:
                async for event in send(context_of(context, prepared)):
                    yield await self._taken_in(event, prepared) if isinstance(event, ModelStopReason) else event
                return
            except Exception as error:
                prepared = await arun(self._adapter.retry(prepared, error))

    async def _taken_in(self, event: ModelStopReason, prepared: Prepared) -> ModelStopReason:
        """Count the reply's usage, and give the agent the real calls in it."""
        reason, reply, usage, metrics = event["stop"]
        await arun(self._adapter.record_usage(prepared, usage))
        [real] = self._adapter.real_calls(prepared, [reply])
        return event if real == reply else ModelStopReason(reason, real, usage, metrics)

    async def _prepare(self, context: InvokeModelContext) -> Prepared | None:
        """Give None if the call is to go out as it is."""
        with self._adapter.sparing("to read a Strands model call"):
            if not context.model.stateful:  # or else the provider holds the history
                agent = cast(Agent, context.agent)
                call = self._last_calls[agent] = call_of(context, self.thread_of(agent))
                call.runs_call_tool = self._runs_call_tool(agent)
                return await arun(self._adapter.prepare(call))
        return None

    async def _answer(self, agent: Agent, name: str, arguments: Mapping[str, Any]) -> ToolAnswer:
        last = self._last_calls[agent]
        call = ModelCall(last.messages or list(agent.messages), self.thread_of(agent), tools=last.tools)
        # On resuming from an interrupt, a tool runs before any model call.
        answer = self._adapter.answer if last.messages else self._adapter.answer_resumed
        return await arun(answer(name, arguments, call, images=True))
