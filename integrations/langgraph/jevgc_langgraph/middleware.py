"""The middleware for `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse

from jevgc import JevGC
from jevgc.adapters import SelectTools, Skills
from jevgc_core.steps import Steps, arun, run
from jevgc_langgraph.adapter import Adapter, ModelCall, thread_name
from jevgc_langgraph.models import count_billed, forced_tools


class JevMiddleware(AgentMiddleware[Any, Any]):
    """Sends the model a collected view, and gives it `recall`. The agent's state keeps the originals.

    Args:
        gc: The collector, with its budget and store.
        select_tools: Show only the tools that the conversation needs: `True`, how many to pick, or a `ToolSelector`.
        skills: A folder or a list of skills, to hint at and to offer through `load_skill`.
    """

    def __init__(
        self, gc: JevGC | None = None, *, select_tools: SelectTools = False, skills: Skills | None = None
    ) -> None:
        super().__init__()
        self._adapter = Adapter(gc, select_tools, skills, "messages")
        self.gc = self._adapter.gc
        self.tools = self._adapter.tools

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return run(self._call(request, handler))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await arun(self._call(request, handler))

    def _call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Steps[ModelResponse[Any]]:
        adapter = self._adapter
        call = ModelCall(
            request.messages,
            # With no tools at all, the application wants an answer and not a call.
            adapter.with_own(request.tools) if request.tools else [],
            request.system_prompt or "",
            request.model,
            request.model_settings,
            request.response_format,
            forced_tools(request.tool_choice) if request.tool_choice else (),
        )
        execution = request.runtime and request.runtime.execution_info
        asked, view, tools = yield from adapter.prepare(call, thread_name(execution and execution.thread_id))

        def attempt(messages: list[Any]) -> Steps[Any]:
            unchanged = tools is request.tools and messages == request.messages
            return (
                yield handler, handler, request if unchanged else request.override(messages=messages, tools=[*tools])
            )

        response: ModelResponse[Any] = yield from adapter.send(asked, view, attempt)
        count_billed(self.gc.collector.tally, response.result)
        return response
