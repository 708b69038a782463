"""Each model call of an agent gets a view, and the run's items and its session keep the originals."""

import json
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import cache, partial
from inspect import signature
from typing import Any

from agents import Agent, FunctionTool, ItemHelpers, Model, ModelProvider, ModelSettings, ModelTracing, MultiProvider

from jevgc import JevGC, SettingsError
from jevgc.adapters import Adapter, Copyable, ModelCall, Prepared, arun, has_manual_thinking

_BEFORE_OUTPUT = ("response.created", "response.queued", "response.in_progress", "response.failed", "error")
_PARAMETERS = list(signature(Model.stream_response).parameters)[1:]
_TOOL_FIELDS = ("name", "description", "params_json_schema", "defer_loading")


def with_jev(
    agent: Agent[Any],
    gc: JevGC | None = None,
    *,
    thread: str | Callable[[], str | None] | None = None,
    summarizer: Any = None,
    model_provider: ModelProvider | None = None,
) -> Agent[Any]:
    """Give the agent a budget and `recall`, in place. `thread` may be a function, which is asked on each call."""
    adapter = Adapter(gc, summarizer=partial(_summarize, summarizer) if isinstance(summarizer, Model) else summarizer)
    spec = adapter.tools[0]
    if any(tool.name == spec["name"] for tool in agent.tools):
        raise SettingsError(f"{agent.name} already has a tool {spec['name']!r}. JevGC(recall_tool_name=) renames ours.")
    agent.model = model = _CollectingModel(agent.model, model_provider, adapter, thread)
    agent.model_settings = replace(agent.model_settings)  # as a copy, a named model's defaults still hold
    recall = FunctionTool(spec["name"], spec["description"], spec["parameters"], model.recall, strict_json_schema=False)
    agent.tools = [*agent.tools, recall]
    return agent


async def _summarize(model: Model, prompt: str) -> str:
    unused: Any = {"previous_response_id": None, "conversation_id": None, "prompt": None}
    response = await model.get_response(None, prompt, ModelSettings(), [], None, [], ModelTracing.DISABLED, **unused)
    return "".join(ItemHelpers.extract_text(item) or "" for item in response.output)


class _CollectingModel(Copyable, Model):
    def __init__(self, model: Any, models: ModelProvider | None, adapter: Adapter, thread: Any) -> None:
        self._inner = cache(lambda: model if isinstance(model, Model) else (models or MultiProvider()).get_model(model))
        self._adapter, self._thread = adapter, thread if callable(thread) else lambda: thread
        self._recalls: dict[int, ModelCall] = {}  # the history behind each call of recall, which a tool is not given

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner(), name)

    def get_retry_advice(self, request: Any) -> Any:
        return self._inner().get_retry_advice(request)

    async def get_response(self, *values: Any, **named: Any) -> Any:
        response, prepared = await self._send(self._inner().get_response, values, named)
        await self._take_in(response, prepared)
        return response

    async def stream_response(self, *values: Any, **named: Any) -> AsyncIterator[Any]:
        (opening, stream), prepared = await self._send(self._open_stream, values, named)
        async with aclosing(stream):
            while event := opening.pop(0) if opening else await anext(stream, None):
                if event.type == "response.completed":
                    await self._take_in(event.response, prepared)
                yield event

    async def _open_stream(self, **request: Any) -> tuple[list[Any], Any]:
        """Read up to the first output, since a refusal may come inside the stream."""
        opening, stream = [], self._inner().stream_response(**request)
        async for event in stream:
            opening.append(event)
            if event.type not in _BEFORE_OUTPUT:
                break
        return opening, stream

    async def _send(self, send: Callable[..., Awaitable[Any]], values: Any, named: Any) -> tuple[Any, Prepared | None]:
        request = dict(zip(_PARAMETERS, values, strict=False)) | named
        if request["previous_response_id"] or request["conversation_id"]:  # the provider holds the history
            return await send(**request), None
        prepared = await arun(self._adapter.prepare(self._read(**request)))
        return await self._adapter.asend(prepared, lambda tried: send(**request | {"input": tried.messages}))

    def _read(self, input: Any, tools: Any, handoffs: Any, output_schema: Any, **request: Any) -> ModelCall:
        name, settings = getattr(self._inner(), "model", None), request["model_settings"]
        call = ModelCall(input, self._thread(), request["system_instructions"] or "", model=name, keeps_originals=True)
        call.keep_thinking = has_manual_thinking(name, settings.extra_body, settings.extra_args)
        call.tools = [{key: getattr(tool, key, None) for key in _TOOL_FIELDS} for tool in tools]
        call.other_schemas = [[each.tool_name, each.tool_description, each.input_json_schema] for each in handoffs]
        if output_schema and not output_schema.is_plain_text():
            call.other_schemas.append(output_schema.json_schema())
        return call

    async def _take_in(self, response: Any, prepared: Prepared | None) -> None:
        if prepared:
            await arun(self._adapter.record_usage(prepared, response.usage))
            for item in response.output:
                if getattr(item, "name", None) == self._adapter.recall_name:
                    self._recalls[id(item)] = prepared.call
                    weakref.finalize(item, self._recalls.pop, id(item), None)

    async def recall(self, context: Any, arguments: str) -> str:
        call, asked = self._recalls.get(id(context.tool_call)) or ModelCall(context.turn_input, self._thread()), {}
        with suppress(ValueError, TypeError):  # the model's mistake gets an answer too
            asked = dict(json.loads(arguments))
        return (await arun(self._adapter.answer(context.tool_name, asked, call))).text
