"""For speed.py: the adapters that wrap their framework's model, each around one that answers at once."""

import asyncio
from types import SimpleNamespace

import agents
import pydantic_ai
import shapes
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.models.function import FunctionModel

from jevgc_openai_agents import with_jev
from jevgc_pydantic_ai import JevCapability


def follow_async(thread, call, shape):
    loop = asyncio.new_event_loop()
    try:
        return thread.follow(lambda messages: loop.run_until_complete(call(messages)), shape)
    finally:
        loop.close()


class InstantModel(agents.Model):
    async def get_response(self, *request, **options):
        return agents.ModelResponse([], agents.Usage(), None)

    def stream_response(self, *request, **options):
        raise NotImplementedError


def openai_agents(gc, thread):
    agent = with_jev(agents.Agent(name="clerk", model=InstantModel()), gc)
    unused = {"previous_response_id": None, "conversation_id": None, "prompt": None}

    def call(items):
        tracing = agents.ModelTracing.DISABLED
        return agent.model.get_response(None, items, agent.model_settings, agent.tools, None, [], tracing, **unused)

    return follow_async(thread, call, shapes.responses)


def capability(gc, thread):
    async def answer(messages, info):
        usage = pydantic_ai.RequestUsage(output_tokens=1)  # or the model would count the history by itself
        return pydantic_ai.ModelResponse([pydantic_ai.TextPart("Done.")], usage=usage)

    ours, model, parameters = JevCapability(gc), FunctionModel(answer), ModelRequestParameters()

    async def call(messages):
        request = ModelRequestContext(
            model=model, messages=messages, model_settings=None, model_request_parameters=parameters
        )
        request = await ours.before_model_request(SimpleNamespace(conversation_id="t"), request)
        await request.model.request(messages, None, parameters)

    return follow_async(thread, call, as_pydantic_ai)


def as_pydantic_ai(message):
    if message.role == "assistant":
        said = [pydantic_ai.TextPart(message.text)] if message.text else []
        calls = [pydantic_ai.ToolCallPart(call.name, call.arguments, call.id) for call in message.calls]
        return [pydantic_ai.ModelResponse([*said, *calls])]
    results = [pydantic_ai.ToolReturnPart("look", result.text, result.call_id) for result in message.results]
    return [pydantic_ai.ModelRequest(results or [pydantic_ai.UserPromptPart(message.text)])]
