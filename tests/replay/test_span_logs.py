"""Spans that real instrumentations write, of a scripted model, in each shape in which people export them."""

import json
from datetime import datetime
from pathlib import Path

import pytest
from langchain.agents import create_agent
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from strands import Agent, tool
from strands.telemetry import tracer as strands_tracer

from jevgc_core.errors import InputError
from jevgc_core.messages import read_messages
from jevgc_core.replay.logs import read_transcripts
from tests.providers.base import tool_loop
from tests.providers.clients import LANGCHAIN, STRANDS
from tests.replay.helpers import STEPS, SYSTEM, TASK, assert_is_the_run, read, read_log, results_in, write_lines

FIXTURES = Path(__file__).with_name("fixtures")


def tracing():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


def as_sdk(spans):
    return [json.loads(span.to_json()) for span in spans]


def as_otlp(spans):
    def typed(value):
        if isinstance(value, tuple):
            return {"arrayValue": {"values": list(map(typed, value))}}
        return {"intValue": str(value)} if type(value) is int else {"stringValue": str(value)}

    def pairs(attributes):
        return [{"key": key, "value": typed(value)} for key, value in attributes.items()]

    listed = [
        {
            "traceId": f"{span.context.trace_id:032x}",
            "spanId": f"{span.context.span_id:016x}",
            "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
            "startTimeUnixNano": str(span.start_time),
            "attributes": pairs(span.attributes),
            "events": [{"name": event.name, "attributes": pairs(event.attributes)} for event in span.events],
        }
        for span in spans
    ]
    return [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for span in listed]


def as_jaeger(spans):
    def pairs(attributes):
        return [{"key": key, "type": "string", "value": value} for key, value in attributes.items()]

    listed = [
        {
            "traceID": span["context"]["trace_id"],
            "spanID": span["context"]["span_id"],
            "references": [{"refType": "CHILD_OF", "spanID": span["parent_id"]}] if span["parent_id"] else [],
            "startTime": round(datetime.fromisoformat(span["start_time"].replace("Z", "+00:00")).timestamp() * 1e6),
            "tags": pairs(span["attributes"]),
            "logs": [{"fields": pairs({"event": event["name"], **event["attributes"]})} for event in span["events"]],
        }
        for span in as_sdk(spans)
    ]
    return [{"data": [{"spans": listed}]}]


def assert_each_export_is_the_run(spans, server, tmp_path):
    for export in (as_sdk, as_otlp, as_jaeger):
        [transcript], _ = read_log(write_lines(tmp_path / "spans.jsonl", export(spans)))
        assert_is_the_run(transcript, server)
        assert read_messages(transcript.messages)[0].text == SYSTEM
        assert transcript.calls[0].at == pytest.approx(spans[0].start_time / 1e9, abs=60)


@pytest.mark.parametrize("conventions", ["", "gen_ai_latest_experimental"])
@pytest.mark.parametrize("client", STRANDS, ids=str)
def test_strands(client, conventions, monkeypatch, tmp_path):
    provider, exporter = tracing()
    monkeypatch.setenv("OTEL_SEMCONV_STABILITY_OPT_IN", conventions)
    tracer = strands_tracer.Tracer()
    tracer.tracer_provider, tracer.tracer = provider, provider.get_tracer("strands")
    monkeypatch.setattr(strands_tracer, "_tracer_instance", tracer)
    with client.serve(tool_loop(STEPS)) as server:
        Agent(model=client.model(server), tools=[tool(read)], system_prompt=SYSTEM, callback_handler=None)(TASK)
    assert_each_export_is_the_run(exporter.get_finished_spans(), server, tmp_path)


@pytest.mark.parametrize("client", LANGCHAIN, ids=str)
def test_openinference(client, tmp_path):
    provider, exporter = tracing()
    instrumentor = LangChainInstrumentor()
    instrumentor.instrument(tracer_provider=provider)
    try:
        with client.serve(tool_loop(STEPS)) as server:
            create_agent(client.model(server), [read], system_prompt=SYSTEM).invoke({"messages": [("user", TASK)]})
    finally:
        instrumentor.uninstrument()
    assert_each_export_is_the_run(exporter.get_finished_spans(), server, tmp_path)

    numbered_only = as_sdk(exporter.get_finished_spans())
    for span in numbered_only:
        span["attributes"].pop("input.value", None)
    [transcript], _ = read_log(write_lines(tmp_path / "spans.jsonl", numbered_only))
    assert_is_the_run(transcript, server)


@pytest.mark.parametrize("producer", ["langfuse", "litellm", "openllmetry"])
def test_what_other_producers_wrote(producer):
    """`make_fixtures.py` made these files."""
    transcripts, _ = read_log(FIXTURES / f"{producer}.jsonl.gz")
    billed = json.loads((FIXTURES / "billed.json").read_text())[producer]
    assert [[[call.usage.input_tokens, call.usage.cache_reads] for call in one.calls] for one in transcripts] == billed
    for transcript in transcripts:
        assert results_in(transcript.messages) == [read(n) for n in range(STEPS)]
        assert read_messages(transcript.messages)[0].text == SYSTEM
        assert read_messages(transcript.calls[-1].reply)[-1].text == "done"
        assert len(transcript.tools) == 1


def span(name, parent=None, **attributes):
    return {"trace_id": "t", "span_id": name, "parent_span_id": parent, "attributes": attributes}


def chat_span(name, parent=None, asks=None):
    messages = {"gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": asks}]}])}
    return span(name, parent, **{"gen_ai.operation.name": "chat"}, **(messages if asks else {}))


def test_of_nested_records_the_innermost_with_a_prompt_counts_unless_a_tool_lies_between(tmp_path):
    spans = [
        *(chat_span("outer", asks="outer"), chat_span("inner", "outer", "inner"), chat_span("bare", "inner")),
        span("tool", "outer", **{"gen_ai.operation.name": "execute_tool"}),
        chat_span("sub-agent", "tool", "delegated"),
    ]
    transcripts, skipped = read_log(write_lines(tmp_path / "spans.jsonl", spans))
    assert [read_messages(transcript.messages)[0].text for transcript in transcripts] == ["inner", "delegated"]
    assert skipped == {"records that repeat a model call": 2, "records that are not model calls": 1}


def test_spans_without_content_say_so(tmp_path):
    with pytest.raises(InputError, match=r"no conversation.*prompt was not recorded \(1\)"):
        read_transcripts(write_lines(tmp_path / "spans.jsonl", [chat_span("only")]))


def test_the_ai_sdk_s_attributes(tmp_path):
    calls = [{"toolCallId": "c1", "toolName": "read", "input": '{"n":0}'}]
    attributes = {
        "ai.prompt.messages": json.dumps([{"role": "user", "content": [{"type": "text", "text": TASK}]}]),
        "ai.prompt.tools": [json.dumps({"type": "function", "name": "read"})],
        "ai.response.toolCalls": json.dumps(calls),
        "gen_ai.usage.input_tokens": 40,
    }
    [transcript], _ = read_log(write_lines(tmp_path / "spans.jsonl", [span("generate", **attributes)]))
    [call] = transcript.calls
    assert (call.usage.input_tokens, call.tools[0]["name"]) == (40, "read")
    assert read_messages(call.reply)[0].calls[0].name == "read"
