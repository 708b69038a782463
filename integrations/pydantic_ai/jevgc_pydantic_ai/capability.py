"""The capability: each request gets a view, and the run's messages keep the originals."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

from pydantic_ai import FunctionToolset, ModelRequest, ModelResponse, RunContext, Tool
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

from jevgc import JevGC
from jevgc.adapters import Adapter, Copyable, Marking, ModelCall, Prepared, arun
from jevgc_pydantic_ai.codec import CODEC

T = TypeVar("T")


class JevCapability(Copyable, AbstractCapability[Any]):
    """Keeps an agent's prompts within a budget: `Agent(model, capabilities=[JevCapability()])`.

    `summarizer` is a Pydantic AI model, or a function from a text to a text, that summarises the oldest steps.
    """

    def __init__(self, gc: JevGC | None = None, *, summarizer: Any = None) -> None:
        async def summarize(prompt: str) -> str:
            return (await model_request(summarizer, [ModelRequest.user_text_prompt(prompt)])).text or ""

        self._adapter = Adapter(gc, summarizer=summarize if isinstance(summarizer, Model) else summarizer)
        self.gc = self._adapter.gc
        self._model: _CollectingWrapper | None = None

    async def for_run(self, ctx: RunContext[Any]) -> "JevCapability":
        return copy(self)

    def get_toolset(self) -> FunctionToolset[Any]:
        spec = self._adapter.tools[0]
        recall = Tool.from_schema(self._recall, spec["name"], spec["description"], spec["parameters"], takes_ctx=True)
        return FunctionToolset([recall])

    async def before_model_request(self, ctx: RunContext[Any], request_context: Any) -> Any:
        settings = {**(request_context.model.settings or {}), **(request_context.model_settings or {})}
        provider_holds_history = settings.get("openai_previous_response_id") or settings.get("openai_conversation_id")
        if provider_holds_history or isinstance(request_context.model, _CollectingWrapper):
            return request_context
        self._model = _CollectingWrapper(request_context.model, self._adapter, ctx.conversation_id)
        return replace(request_context, model=self._model)

    prepare_model_request = before_model_request  # a fallback may have changed the model since

    async def _recall(self, ctx: RunContext[Any], /, **arguments: Any) -> str:
        """See what the last request held, so that what a history processor took out stays out."""
        call = (self._model and self._model.call) or ModelCall(ctx.messages, ctx.conversation_id, codec=CODEC)
        return (await arun(self._adapter.answer(self._adapter.recall_name, arguments, call))).text


class _CollectingWrapper(WrapperModel):
    def __init__(self, wrapped: Model, adapter: Adapter, thread: str | None) -> None:
        super().__init__(wrapped)
        self._adapter, self._thread = adapter, thread
        self.call: ModelCall | None = None

    async def request(self, *request: Any) -> ModelResponse:
        response, prepared = await self._send(self.wrapped.request, *request)
        await arun(self._adapter.record_usage(prepared, response.usage))
        return response

    @asynccontextmanager
    async def request_stream(self, *request: Any) -> AsyncIterator[StreamedResponse]:
        async with AsyncExitStack() as stack:
            stream, prepared = await self._send(
                lambda *sent: stack.enter_async_context(self.wrapped.request_stream(*sent)), *request
            )
            yield stream
        await arun(self._adapter.record_usage(prepared, stream.usage))

    async def _send(self, send: Callable[..., Awaitable[T]], messages: list[Any], *rest: Any) -> tuple[T, Prepared]:
        self.call = self._read(messages, *rest[:2])
        prepared = await arun(self._adapter.prepare(self.call))
        return await self._adapter.asend(prepared, lambda tried: send(tried.messages, *rest))

    def _read(self, messages: list[Any], settings: Any, parameters: ModelRequestParameters) -> ModelCall:
        call = ModelCall(messages, self._thread, model=self.model_name, codec=CODEC, keeps_originals=True)
        call.system = "\n\n".join(part.content for part in parameters.instruction_parts or ())
        call.tools = [
            {"name": name, "description": tool.description, "parameters": tool.parameters_json_schema}
            for name, tool in parameters.tool_defs.items()
            if not tool.defer_loading or name in parameters.revealed_tool_names
        ]
        if parameters.output_object and not parameters.output_tools:
            call.other_schemas = [parameters.output_object.json_schema]
        call.window = self.context_window
        is_claude, life = self.system in ("anthropic", "bedrock"), self.resolve_cache_retention(settings)
        own_markers = ["1h" if life.total_seconds() >= 3600 else "5m"] if life else []
        call.marking = Marking(other_lifetimes=own_markers) if is_claude else Marking(slots=0)
        # With a manual budget, Claude needs the thinking that opens the turn.
        settings = {**(self.settings or {}), **(settings or {})}
        bedrock = settings.get("bedrock_additional_model_requests_fields", {})
        if thinking := settings.get("anthropic_thinking") or bedrock.get("thinking"):
            call.keep_thinking = thinking["type"] == "enabled"
        elif settings.get("thinking") and is_claude:
            call.keep_thinking = not self.profile.get("anthropic_supports_adaptive_thinking")
        return call
