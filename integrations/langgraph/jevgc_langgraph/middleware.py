"""The middleware for `create_agent`."""

from __future__ import annotations  # or each call would work out those of its inner function

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.structured_output import ToolStrategy

from jevgc import JevGC
from jevgc.adapters import Copyable, Flow, Prepared, SelectTools, Skills, Wait, arun, class_names, run
from jevgc_langgraph.adapter import GraphAdapter, thread_name
from jevgc_langgraph.later_markers import LaterMarkers
from jevgc_langgraph.models import forced_tools, marker_settings, model_call


class JevMiddleware(Copyable, AgentMiddleware[Any, Any]):
    """Sends the model a collected view, and gives it `recall`. The agent's state keeps the originals.

    Args:
        gc: The collector, with its budget and store.
        select_tools: Show only the tools that the conversation needs: `True`, how many to pick, or a `ToolSelector`.
        skills: A folder or a list of skills, to hint at and to offer through `load_skill`.
        summarizer: A chat model, or a function from a text to a text, that summarises the oldest steps.
    """

    def __init__(
        self,
        gc: JevGC | None = None,
        *,
        select_tools: SelectTools = False,
        skills: Skills | None = None,
        summarizer: Any = None,
    ) -> None:
        super().__init__()
        self._adapter = GraphAdapter(gc, select_tools, skills, summarizer, "messages")
        self.gc = self._adapter.gc
        self.tools = [*self._adapter.own_tools, *filter(None, [self._adapter.call_tool])]
        self._later_markers = LaterMarkers()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        with self._watching(request):
            return run(self._call(request, handler))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        with self._watching(request):
            return await arun(self._call(request, handler))

    def _watching(self, request: ModelRequest[Any]) -> AbstractContextManager[None]:
        return self._later_markers.watching() if "ChatAnthropic" in class_names(request.model) else nullcontext()

    def _call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Flow[ModelResponse[Any]]:
        adapter = self._adapter
        execution = request.runtime and request.runtime.execution_info
        thread = thread_name(execution and execution.thread_id)
        messages = [request.system_message, *request.messages] if request.system_message else request.messages
        # With no tools at all, the application wants an answer and not a call.
        tools = adapter.with_own(request.tools) if request.tools else request.tools
        call = model_call(messages, thread, request.model, request.model_settings, tools)
        self._later_markers.leave_room(call)
        adapter.offer(call, through_call_tool=not _is_strict(request))
        call.forced_tools = forced_tools(request.tool_choice)
        if request.response_format:
            with adapter.sparing("to read the structured output's schema"):
                call.other_schemas = adapter.schemas.of_output(request.response_format)

        def attempt(prepared: Prepared) -> Flow[ModelResponse[Any]]:
            changed = _changed(request, prepared)
            response: ModelResponse[Any] = yield Wait(partial(handler, changed), partial(handler, changed))
            return response

        response, prepared = yield from adapter.send((yield from adapter.prepare(call)), attempt)
        for reply in response.result:
            yield from adapter.record_reply(prepared, reply)
        if call.runs_call_tool:
            return replace(response, result=list(adapter.real_calls(prepared, response.result)))
        return response


def _is_strict(request: ModelRequest[Any]) -> bool:
    """A strict schema cannot take any arguments, as `call_tool` must. OpenAI's structured output makes all strict."""
    output = request.response_format
    return bool(request.model_settings.get("strict") or (output and not isinstance(output, ToolStrategy)))


def _changed(request: ModelRequest[Any], prepared: Prepared) -> ModelRequest[Any]:
    """Give the request to send. Most calls change nothing, and a copy takes time."""
    changes: dict[str, Any] = {}
    if prepared.tools is not request.tools:
        changes["tools"] = list(prepared.tools)
    if settings := marker_settings(prepared):
        changes["model_settings"] = request.model_settings | settings
    messages = prepared.messages
    if request.system_message:
        system, *messages = messages
        if system is not request.system_message:
            changes["system_message"] = system
    if messages != request.messages:
        changes["messages"] = messages
    return request.override(**changes) if changes else request
