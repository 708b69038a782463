import asyncio

from opentelemetry.sdk.trace import TracerProvider

from jevgc import SpanRecord
from tests.core.chats import log

TASK = "Find out why the order is late"
INVOICE = f"{log(900, 15)}\nInvoice 4521 from Maersk comes to 1834.20 EUR\n{log(901, 15)}"


def observe(gc, *records):
    async def all_of_them():
        return [await gc.observe(record) for record in records]

    return asyncio.run(all_of_them())


def noise(count, start=0, **fields):
    return [SpanRecord("lookup", log(n, 12), {"n": n}, **fields) for n in range(start, start + count)]


def attached(gc):
    provider = TracerProvider(shutdown_on_exit=False)
    gc.attach_to_tracer_provider(provider)
    return provider


def tool_span(provider, output, **attributes):
    named = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup", "gen_ai.tool.call.result": output}
    provider.get_tracer("agent").start_span("execute_tool lookup", attributes=named | attributes).end()
