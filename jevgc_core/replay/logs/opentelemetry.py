"""OpenTelemetry's spans in JSON: OTLP, Tempo's and Jaeger's exports, and lists of spans as SDKs write them."""

from collections.abc import Iterator
from typing import Any

from jevgc_core.messages.raw import blocks_of, dig
from jevgc_core.replay.logs.fields import pick, pick_text, time_of
from jevgc_core.replay.logs.kind import LogFile, LoggedRequest, LogKind
from jevgc_core.replay.logs.model_spans import LoggedSpan, is_model_call, request_in
from jevgc_core.replay.logs.traces import TraceNode, model_calls
from jevgc_core.spans.conventions import is_item

_GROUPS = (
    *("resourceSpans", "resource_spans", "batches"),
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "spans"),
)
_SPAN_IDS = ("spanId", "span_id", "spanID", "context.span_id")
_FAILED = (2, "ERROR", "STATUS_CODE_ERROR")


class OpenTelemetryExport(LogKind):
    name = "OpenTelemetry"

    def claims(self, record: dict[str, Any]) -> bool:
        return any(pick(span, "attributes", "tags") for span in _spans(record))

    def read(self, log: LogFile) -> Iterator[LoggedRequest]:
        nodes = []
        for span in (span for record in log.records() for span in _spans(record)):
            with log.skipping_unreadable():
                nodes.append(_node(span))
        return model_calls(nodes, request_in, log)


def _spans(group: Any) -> Iterator[dict[str, Any]]:
    if pick(group, *_SPAN_IDS):
        yield group
    elif isinstance(members := pick(group, *_GROUPS, "trace.resourceSpans"), list):
        for member in members:
            yield from _spans(member)


def _node(span: dict[str, Any]) -> TraceNode:
    trace = pick(span, "traceId", "trace_id", "traceID", "context.trace_id")
    parent = pick_text(span, "parentSpanId", "parent_span_id", "parent_id", "parentId")
    parent = parent or next((dig(link, "spanID") for link in blocks_of(span.get("references"))), None)
    own_id, parent_id = f"{trace} {pick(span, *_SPAN_IDS)}", f"{trace} {parent}"

    attributes = _attributes(pick(span, "attributes", "tags"))
    if not is_model_call(attributes):
        return TraceNode(own_id, parent_id, "tool" if is_item(attributes) else "other", None)
    events = []
    for event in blocks_of(pick(span, "events", "span_events", "logs")):
        fields = _attributes(pick(event, "attributes", "fields"))
        events.append({"event.name": pick(event, "name", "event_name") or fields.get("event"), **fields})
    at = time_of(pick(span, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"))
    failed = pick(span, "status.code", "status.status_code", "status_code") in _FAILED
    return TraceNode(own_id, parent_id, "model", LoggedSpan(attributes, events, at), failed)


def _attributes(logged: Any) -> dict[str, Any]:
    """OTLP and Jaeger list attributes as keys and values. SDKs write a mapping."""
    if isinstance(logged, list):
        return {pair["key"]: _untyped(pair.get("value")) for pair in logged}
    return dict(logged or {})


def _untyped(value: Any) -> Any:
    match value:
        case {"arrayValue": array} | {"array_value": array}:
            return [_untyped(member) for member in array.get("values", ())]
        case {"kvlistValue": pairs} | {"kvlist_value": pairs}:
            return _attributes(pairs.get("values"))
        case {"intValue": number} | {"int_value": number}:
            return int(number)
        case dict():
            return next(iter(value.values()), None)
    return value
