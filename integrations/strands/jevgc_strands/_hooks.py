"""The hook provider."""

from typing import Any

from strands import ToolContext, tool
from strands.hooks import AgentInitializedEvent, HookProvider, HookRegistry
from strands.middleware import InvokeModelContext, InvokeModelStage

from jevgc import JevGC
from jevgc_core.collector import Request
from jevgc_strands._window import stop_default_window


class JevHooks(HookProvider):
    def __init__(self, gc: JevGC | None = None) -> None:
        self.gc = gc or JevGC()

    def register_hooks(self, registry: HookRegistry, **kwargs: Any) -> None:
        registry.add_callback(AgentInitializedEvent, self._install)

    def _install(self, event: AgentInitializedEvent) -> None:
        spec = self.gc.recall_tool["function"]

        @tool(
            name=spec["name"], description=spec["description"], inputSchema={"json": spec["parameters"]}, context=True
        )
        def recall(tool_context: ToolContext, ref: Any = None, query: Any = None, offset: Any = 0) -> str:
            agent = tool_context.agent
            return self.gc.recall(ref, query, offset, f"{agent.session_id}/{agent.agent_id}", agent.messages)

        event.agent.tool_registry.register_tool(recall)
        stop_default_window(event.agent)
        event.agent.add_middleware(InvokeModelStage.Input, self._view)

    async def _view(self, context: InvokeModelContext) -> InvokeModelContext:
        prompt, agent = context.system_prompt or "", context.agent
        system = prompt if isinstance(prompt, str) else "\n".join(block.get("text", "") for block in prompt)
        request = Request(
            context.messages,
            f"{agent.session_id}/{agent.agent_id}",
            system,
            context.tool_specs,
            window=context.model.context_window_limit,
            keeps_originals=True,
        )
        return context.replace(messages=(await self.gc.arun(request)).messages)
