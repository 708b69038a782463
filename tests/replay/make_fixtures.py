"""Write `fixtures/` with producers that the tests do not install. The models are scripted, and on loopback.

pip install litellm langfuse langchain langchain-openai opentelemetry-instrumentation-openai
python -m tests.replay.make_fixtures litellm        # then langfuse, and openllmetry
"""

import gzip
import json
import os
import sys
import time
from pathlib import Path

import openai
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.providers.anthropic import AnthropicServer
from tests.providers.base import tool_loop
from tests.providers.clients import GPT, KEY, LANGCHAIN_OPENAI_CHAT
from tests.providers.openai_chat import OpenAIChatServer
from tests.providers.openai_responses import OpenAIResponsesServer

FIXTURES = Path(__file__).with_name("fixtures")
STEPS, SYSTEM = 3, "Be brief."
FUNCTION = {"name": "read", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}


def read(n: int) -> str:
    """Read some rows."""
    return "\n".join(f"row_{n}_{row} is fine" for row in range(300))


def chat_loop(create, **options):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": "Read the rows."}]
    for n in range(STEPS + 1):
        response = create(messages=messages, tools=[{"type": "function", "function": FUNCTION}], **options)
        reply = response.choices[0].message
        results = [{"role": "tool", "tool_call_id": call.id, "content": read(n)} for call in reply.tool_calls or ()]
        messages = [*messages, reply.model_dump(exclude_none=True), *results]


def responses_loop(create, **options):
    items = [{"role": "user", "content": "Read the rows."}]
    for n in range(STEPS + 1):
        output = create(instructions=SYSTEM, input=items, tools=[{"type": "function", **FUNCTION}], **options).output
        calls = [item for item in output if item.type == "function_call"]
        results = [{"type": "function_call_output", "call_id": call.call_id, "output": read(n)} for call in calls]
        items = [*items, *(item.model_dump(exclude_none=True) for item in output), *results]


def with_openai():
    with OpenAIChatServer(tool_loop(STEPS)) as chat, OpenAIResponsesServer(tool_loop(STEPS)) as responses:
        chat_loop(openai.OpenAI(base_url=chat.url, api_key=KEY).chat.completions.create, model=GPT)
        responses_loop(openai.OpenAI(base_url=responses.url, api_key=KEY).responses.create, model=GPT)
    return [chat, responses]


def with_litellm(records):
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True")
    import litellm

    litellm.success_callback = [lambda call, *_: records.append(call["standard_logging_object"])]
    with AnthropicServer(tool_loop(STEPS), thinking=False) as chat, OpenAIResponsesServer(tool_loop(STEPS)) as items:
        chat_loop(litellm.completion, model="anthropic/claude-sonnet-4-5", api_base=chat.url, api_key=KEY)
        responses_loop(litellm.responses, model=f"openai/{GPT}", api_base=items.url, api_key=KEY)
    time.sleep(2)  # it logs from another thread
    return [chat, items]


def with_langfuse(records):
    from langchain.agents import create_agent
    from langfuse import Langfuse
    from langfuse.langchain import CallbackHandler

    options = {"tracer_provider": trace.get_tracer_provider(), "span_exporter": InMemorySpanExporter()}
    Langfuse(public_key=KEY, secret_key=KEY, base_url="http://127.0.0.1", **options)
    with LANGCHAIN_OPENAI_CHAT.serve(tool_loop(STEPS)) as server:
        agent = create_agent(LANGCHAIN_OPENAI_CHAT.model(server), [read], system_prompt=SYSTEM)
        agent.invoke({"messages": [("user", "Read the rows.")]}, {"callbacks": [CallbackHandler()]})
    import langfuse.openai  # noqa: F401 (it patches the client)

    return [server, *with_openai()]


def with_openllmetry(records):
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    OpenAIInstrumentor().instrument()
    return with_openai()


def main(producer):
    provider, spans, records = TracerProvider(), InMemorySpanExporter(), []
    provider.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(provider)
    servers = {"litellm": with_litellm, "langfuse": with_langfuse, "openllmetry": with_openllmetry}[producer](records)
    records = records or [json.loads(span.to_json()) for span in spans.get_finished_spans()]
    lines = "".join(json.dumps(record, default=str) + "\n" for record in records)
    (FIXTURES / f"{producer}.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
    billed = json.loads((FIXTURES / "billed.json").read_text())
    billed[producer] = [[[request.tokens, request.cache_read] for request in one.requests] for one in servers]
    (FIXTURES / "billed.json").write_text(json.dumps(billed) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
