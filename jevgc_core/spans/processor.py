"""The span processor. In the agent's thread it only queues; a thread of its own reads and stores."""

import threading
import weakref
from functools import partial

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
from opentelemetry.trace import get_current_span

from jevgc_core.errors import InputError
from jevgc_core.forks import after_fork
from jevgc_core.spans.conventions import conversation_of, is_item, read_span
from jevgc_core.spans.inbox import Inbox, Snapshot
from jevgc_core.stats import Tally
from jevgc_core.telemetry import SCOPE

FLUSH_SECONDS = 1.0


def attach(provider: object, inbox: Inbox, tally: Tally) -> None:
    if not hasattr(provider, "add_span_processor"):
        raise InputError(f"{type(provider).__name__} takes no span processors: pass the SDK's TracerProvider")
    provider.add_span_processor(InboxProcessor(inbox, tally))


class InboxProcessor(SpanProcessor):
    def __init__(self, inbox: Inbox, tally: Tally) -> None:
        self._inbox, self._tally = inbox, tally
        self._inherited: dict[int, str] = {}
        """The conversation ids of spans' ancestors, for as long as each span lives."""
        self._start_worker()
        after_fork(self._lose_worker)

    def _lose_worker(self) -> None:
        """A forked child starts a worker of its own, once it has a span."""
        self._has_worker, self._stopped = False, threading.Event()

    def _start_worker(self) -> None:
        self._has_worker, self._stopped = True, threading.Event()
        threading.Thread(target=_work, args=(weakref.ref(self), self._stopped), name="jevgc-spans", daemon=True).start()

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        try:
            if span.parent is None:
                return
            parent = getattr(get_current_span(parent_context), "attributes", None) or {}
            if thread := conversation_of(parent) or self._inherited.get(span.parent.span_id):
                key = span.get_span_context().span_id
                self._inherited[key] = thread
                weakref.finalize(span, self._inherited.pop, key, None)
        except Exception as error:
            self._tally.failed("to follow a span", error)

    def on_end(self, span: ReadableSpan) -> None:
        try:
            attributes, scope = span.attributes or {}, span.instrumentation_scope
            if not is_item(attributes) or (scope and scope.name == SCOPE):
                return
            thread = conversation_of(attributes) or self._inherited.get(span.context.span_id if span.context else 0)
            self._inbox.offer(thread, partial(self._read, span, thread))
            if not self._has_worker:
                self._start_worker()
        except Exception as error:
            self._tally.failed("to queue a span", error)

    def _read(self, span: ReadableSpan, thread: str | None) -> Snapshot:
        record = read_span(span, thread)
        if record.output is None and not record.error:
            self._tally.warn_once("A tool span has no output. Turn on content capture in its instrumentation.")
        return Snapshot.of(record)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        self._inbox.flush()
        return True

    def shutdown(self) -> None:
        self._stopped.set()
        self._inbox.flush()


def _work(owner: "weakref.ref[InboxProcessor]", stopped: threading.Event) -> None:
    """It polls: waking it for each span would have it take the interpreter from the agent."""
    while not stopped.wait(FLUSH_SECONDS) and (processor := owner()):
        processor.force_flush()
        del processor
