import subprocess
import sys

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from jevgc import JevGC
from tests.core.chats import TOOL_WORD, Chat, logs, work
from tests.fake_jev import KEY, FakeJev
from tests.spans.helpers import TASK, tool_span


class Backend:
    def __init__(self):
        self.exporter, self.reader = InMemorySpanExporter(), InMemoryMetricReader()
        self.tracers = TracerProvider(shutdown_on_exit=False)
        self.tracers.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.providers = {"tracer_provider": self.tracers, "meter_provider": MeterProvider([self.reader])}

    def spans(self, name):
        return [span for span in self.exporter.get_finished_spans() if span.name == name]

    def total(self, name, field="value"):
        (scope,) = self.reader.get_metrics_data().resource_metrics[0].scope_metrics
        return sum(getattr(point, field) for m in scope.metrics if m.name == name for point in m.data.data_points)


@pytest.fixture
def backend():
    return Backend()


def test_each_collection_and_request_is_reported_without_content(backend):
    with FakeJev() as jev, backend.tracers.get_tracer("agent").start_as_current_span("run") as run:
        gc = JevGC(6000, jev=jev.settings, **backend.providers)
        views = work(gc, Chat(), logs(50, 12))
        gc.recall(query="harbour", thread="t")
    stats, collections, requests = gc.stats(), backend.spans("jevgc.collect"), backend.spans("jevgc.jev.request")
    assert stats.failures == 0
    assert len(collections) == backend.total("jevgc.collections") == stats.collections > 0
    assert [span.attributes["jevgc.tokens.after"] for span in collections] == [v.tokens for v in views if v.collected]
    assert all(span.attributes["jevgc.tokens.before"] > span.attributes["jevgc.tokens.after"] for span in collections)
    assert len(requests) == backend.total("jevgc.jev.duration", "count") == len(jev.requests) > 0
    assert {span.parent.span_id for span in (*collections, *requests)} == {run.get_span_context().span_id}
    assert backend.total("jevgc.tokens.before", "sum") == sum(view.original_tokens for view in views)
    assert backend.total("jevgc.tokens.after", "sum") == sum(view.tokens for view in views)
    assert backend.total("jevgc.recalls") == 1
    assert backend.total("jevgc.jev.failures") == 0
    exported = "".join(s.to_json() for s in (*collections, *requests)) + backend.reader.get_metrics_data().to_json()
    assert not any(word in exported for word in (TOOL_WORD, "harbour", "lookup", "late", KEY))


def test_cost_and_failures_of_jev_are_measured(backend):
    with FakeJev() as jev:
        gc = JevGC(6000, jev=jev.settings | {"usd_per_million_tokens": 1.0}, **backend.providers)
        work(gc, chat := Chat(), logs(40, 12))
        jev.mode = "rubbish"
        work(gc, chat, logs(40, 12, start=40))
    failed = [span for span in backend.spans("jevgc.jev.request") if span.status.status_code is StatusCode.ERROR]
    assert len(failed) == backend.total("jevgc.jev.failures") == gc.stats().jev_failures > 0
    assert all(span.attributes["error.type"] for span in failed)
    assert backend.total("jevgc.jev.cost") == pytest.approx(gc.stats().jev_cost_usd)
    assert gc.stats().jev_cost_usd > 0


def test_an_attached_provider_gets_our_spans_and_we_do_not_take_them_in(backend):
    gc = JevGC(2000)
    gc.attach_to_tracer_provider(backend.tracers)
    for output in logs(20, 12):
        tool_span(backend.tracers, output)
        gc.build_context(TASK)
    assert len(backend.spans("jevgc.collect")) == gc.stats().collections > 0
    assert "gen_ai.conversation.id" not in backend.spans("jevgc.collect")[0].attributes
    assert gc.stats().spans == 20


def test_stats_tell_what_was_saved_and_both_bills():
    views = work(gc := JevGC(3000), Chat(), logs(80, 12))
    stats = gc.stats()
    assert stats.tokens_saved_estimate == sum(view.original_tokens - view.tokens for view in views) > 0
    assert 0 < stats.bill_estimate < stats.bill_without_estimate


PROGRAM = """
from opentelemetry import metrics, trace
from jevgc import JevGC
from tests.core.chats import Chat, logs, work
from tests.test_telemetry import Backend

gc, backend = JevGC(2000), Backend()
trace.set_tracer_provider(backend.tracers)
metrics.set_meter_provider(backend.providers["meter_provider"])
work(gc, Chat(), logs(20, 12))
assert len(backend.spans("jevgc.collect")) == backend.total("jevgc.collections") > 0
"""


def test_global_providers_are_followed_even_when_set_later(pytestconfig):
    subprocess.run([sys.executable, "-c", PROGRAM], check=True, cwd=pytestconfig.rootpath, timeout=120)


def test_the_bill_follows_the_providers_report(backend):
    gc = JevGC(3000, model="claude-sonnet-5-5", **backend.providers)
    views = work(gc, Chat(), logs(30, 12))
    estimated = backend.total("jevgc.bill")
    gc.record_usage(views[-1], {"input_tokens": 1, "cache_read_input_tokens": 500})
    stats = gc.stats()
    assert backend.total("jevgc.bill") == pytest.approx(stats.bill_estimate)
    assert stats.bill_estimate < estimated
    assert backend.total("jevgc.bill.without") == pytest.approx(stats.bill_without_estimate)
    assert backend.total("jevgc.cost") == pytest.approx(stats.usd)
    assert backend.total("jevgc.cost.without") == pytest.approx(stats.usd_without)


def test_failures_and_calls_over_budget_are_counted(backend):
    def count(text):
        if "unlucky" in text:
            raise RuntimeError("the counter broke")
        return len(text)

    gc = JevGC(100, token_counter=count, **backend.providers)
    for text in ("short", "unlucky"):
        gc.collect([{"role": "user", "content": text}])
    gc.collect([{"role": "user", "content": "short"}], system="long " * 100)
    assert backend.total("jevgc.failures") == gc.stats().failures == 1
    assert backend.total("jevgc.over_budget") == gc.stats().over_budget == 1


def test_each_collection_logs_one_line(caplog):
    caplog.set_level("INFO", "jevgc")
    views = work(JevGC(3000), Chat(), logs(40, 12))
    lines = [record.getMessage() for record in caplog.records if record.levelname == "INFO"]
    assert len(lines) == sum(view.collected for view in views) > 0
    assert all(
        f" to {view.tokens}: " in line for line, view in zip(lines, [v for v in views if v.collected], strict=True)
    )
