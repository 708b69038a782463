"""An agent on Vercel's Python `ai` (Python 3.12+). It needs OPENAI_API_KEY, and OPENAI_BASE_URL for another server."""

import asyncio
import os

import ai
from ai.providers.openai import OpenAIChatCompletionsProtocol

from jevgc import JevGC
from jevgc_aisdk import jev_prepare_step


@ai.tool
async def get_forecast(city: str) -> str:
    """Get the weather forecast for a city."""
    return f"Snow in {city}"


@ai.tool
async def book_flight(city: str) -> str:
    """Book a flight."""
    return f"Booked a seat to {city}"


@ai.tool
async def translate_text(text: str) -> str:
    """Translate a text into another language."""
    return f"Translated {text}"


class CollectedAgent(ai.Agent):
    def __init__(self, tools, **options):
        super().__init__(tools=tools)
        self.prepare = jev_prepare_step([tool.tool for tool in tools], **options)

    async def loop(self, context):
        while context.keep_running():
            step = await self.prepare.acall(messages=context.messages)
            view = context.model_copy(update={"messages": step.messages, "tools": step.tools})
            async with ai.stream(context=view) as stream, ai.ToolRunner() as runner:
                async for event in stream:
                    yield event
                for call in stream.message.tool_calls:
                    if answer := await step.aanswer(call.tool_name, call.tool_args):
                        ids = {"tool_call_id": call.tool_call_id, "tool_name": call.tool_name}
                        runner.add_result(ai.tool_result(result=answer, **ids))
                    else:
                        runner.schedule(self.resolve(call))
                async for event in runner.events():
                    yield event
                context.add(stream.message)
                context.add(runner.get_tool_message())


async def main():
    provider = ai.get_provider("openai", base_url=os.environ.get("OPENAI_BASE_URL"))
    model = ai.Model(id="gpt-5.2", provider=provider, protocol=OpenAIChatCompletionsProtocol())
    agent = CollectedAgent([get_forecast, book_flight, translate_text], top_k=1, gc=JevGC(budget_tokens=32_000))
    async with agent.run(model, [ai.user_message("What is the weather forecast for Oslo?")]) as run:
        async for _ in run:
            pass
    print("Answer:", run.output)


if __name__ == "__main__":
    asyncio.run(main())
