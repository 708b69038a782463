"""Spans and metrics about our own work. They hold counts and fixed words, never content."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from opentelemetry import metrics, trace

from jevgc_core.conversation.opening import UNNAMED
from jevgc_core.conversation.records import Collection, Tier
from jevgc_core.jev import RequestRecord

SCOPE = "jevgc"
_TOKEN_BUCKETS = [250 * 2**power for power in range(15)]
_SECOND_BUCKETS = [0.01 * 2**power for power in range(10)]


class CallEvent(NamedTuple):
    """What an observer hears of each model call."""

    started_ns: int
    thread: str
    tokens: int
    original_tokens: int
    over_budget: bool
    collection: Collection | None


class _Instruments:
    def __init__(self, provider: metrics.MeterProvider | None) -> None:
        meter = metrics.get_meter(SCOPE, meter_provider=provider)

        def histogram(name: str, unit: str, description: str, buckets: list[float] | list[int]) -> metrics.Histogram:
            return meter.create_histogram(name, unit, description, explicit_bucket_boundaries_advisory=buckets)

        self.before = histogram("jevgc.tokens.before", "{token}", "The whole history, per call", _TOKEN_BUCKETS)
        self.after = histogram("jevgc.tokens.after", "{token}", "The prompt that is sent, per call", _TOKEN_BUCKETS)
        self.collections = meter.create_counter("jevgc.collections", "{collection}", "Rewrites of a prompt")
        self.recalls = meter.create_counter("jevgc.recalls", "{recall}", "Calls of the recall tool")
        self.latency = histogram("jevgc.jev.duration", "s", "A request to Jev, with its retries", _SECOND_BUCKETS)
        self.cost = meter.create_counter("jevgc.jev.cost", "USD", "What Jev has charged")
        self.failures = meter.create_counter("jevgc.jev.failures", "{request}", "Requests that got no usable answer")
        self.over_budget = meter.create_counter("jevgc.over_budget", "{call}", "Prompts that were over the budget")

        # A bill is an estimate first, and the provider's report may lower it.
        corrected = meter.create_up_down_counter
        self.by_stat: dict[str, metrics.Counter | metrics.UpDownCounter] = {
            "bill_estimate": corrected("jevgc.bill", "{token}", "The input's cost, in tokens at the plain price"),
            "bill_without_estimate": corrected("jevgc.bill.without", "{token}", "The same, for the whole history"),
            "usd": corrected("jevgc.cost", "USD", "The input's cost"),
            "usd_without": corrected("jevgc.cost.without", "USD", "The same, for the whole history"),
            "failures": meter.create_counter("jevgc.failures", "{failure}", "Failures that the agent was spared"),
        }


@cache
def _global_instruments() -> _Instruments:
    """Made once, since the API's stand-in provider keeps every meter that it has handed out."""
    return _Instruments(None)


class Telemetry:
    """Without providers it follows the global ones, even those that are set later."""

    def __init__(self, tracers: trace.TracerProvider | None, meters: metrics.MeterProvider | None) -> None:
        self._tracer = trace.get_tracer(SCOPE, tracer_provider=tracers)
        self._has_tracers = tracers is not None
        self._instruments = _Instruments(meters) if meters else _global_instruments()

    def prefer(self, tracers: trace.TracerProvider) -> None:
        """Use this provider, unless one has been named already."""
        if not self._has_tracers:
            self._tracer, self._has_tracers = tracers.get_tracer(SCOPE), True

    def on_call(self, event: CallEvent) -> None:
        self._instruments.before.record(event.original_tokens)
        self._instruments.after.record(event.tokens)
        if event.over_budget:
            self._instruments.over_budget.add(1)
        if (record := event.collection) is None:
            return
        self._instruments.collections.add(1, {"jevgc.reason": record.reason})
        attributes: dict[str, str | int] = {
            "jevgc.reason": record.reason,
            "jevgc.tokens.before": record.tokens_before,
            "jevgc.tokens.after": event.tokens,
            "jevgc.tokens.original": event.original_tokens,
            "jevgc.passages_recalled": record.passages,
            **{f"jevgc.moved.{tier}": sum(move.after == tier for move in record.moves) for tier in Tier},
        }
        if not event.thread.startswith(UNNAMED):  # the conventions forbid an id that is made up
            attributes["gen_ai.conversation.id"] = event.thread
        self._tracer.start_span("jevgc.collect", attributes=attributes, start_time=event.started_ns).end()

    def on_counts(self, amounts: Mapping[str, float]) -> None:
        for name in amounts.keys() & self._instruments.by_stat.keys():
            self._instruments.by_stat[name].add(amounts[name])

    def on_recall(self) -> None:
        self._instruments.recalls.add(1)

    def on_request(self, request: RequestRecord) -> None:
        failure = {"error.type": request.error} if request.error else {}
        self._instruments.latency.record((request.end_time_ns - request.start_time_ns) / 1e9, failure)
        self._instruments.cost.add(request.cost_usd)
        attributes: dict[str, str | float] = {
            "jevgc.jev.questions": request.questions,
            "jevgc.jev.input_tokens": request.input_tokens,
            "jevgc.jev.cost_usd": request.cost_usd,
            **failure,
        }
        span = self._tracer.start_span(
            "jevgc.jev.request", kind=trace.SpanKind.CLIENT, attributes=attributes, start_time=request.start_time_ns
        )
        if failure:
            self._instruments.failures.add(1, failure)
            span.set_status(trace.StatusCode.ERROR)
        span.end(request.end_time_ns)
