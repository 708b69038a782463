"""Where spans come in: a bounded queue in front of the threads, and the contexts that are built from them."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from uuid import uuid4
from weakref import WeakKeyDictionary

from jevgc_core.archive.store import Original
from jevgc_core.collector import Collector
from jevgc_core.conversation.records import Observation
from jevgc_core.conversation.thread import Thread
from jevgc_core.errors import InputError
from jevgc_core.flows import Flow
from jevgc_core.forks import after_fork, notice_fork
from jevgc_core.messages import Call, ref_of
from jevgc_core.messages.calls import describe
from jevgc_core.model_call import ModelCall
from jevgc_core.recall.scope import add_to_index
from jevgc_core.settings import DEFAULT_BUDGET
from jevgc_core.spans.context import render, within
from jevgc_core.spans.log import SPANS, TASK_LABEL, SpanLog
from jevgc_core.spans.record import SpanRecord, as_text

MAX_QUEUED = 100_000
BATCH = 500
MAX_NAME_CHARS, MAX_ARGUMENT_CHARS = 100, 300
MIN_BUDGET = 100


@dataclass
class Snapshot:
    """A span as it was when it was observed."""

    thread: str | None
    entry: Observation
    originals: list[Original]

    @classmethod
    def of(cls, record: SpanRecord) -> "Snapshot":
        if not isinstance(record, SpanRecord):
            raise InputError(f"observe takes a SpanRecord, not {type(record).__name__}")
        name, text, given = " ".join(record.name.split())[:MAX_NAME_CHARS], record.text(), as_text(record.input)
        content, arguments, originals = ref_of(text), " ".join(given.splitlines()), []
        if len(arguments) > MAX_ARGUMENT_CHARS:  # a call is never shortened later, so it could outgrow the budget
            originals.append(Original(ref_of(given), given, f"the input of {name}"))
            arguments = f"{arguments[:MAX_ARGUMENT_CHARS]}… [{len(given)} characters: ref {ref_of(given)}]"
        entry = Observation(
            ref=record.span_id or content, name=name, arguments=arguments, failed=bool(record.error), content=content
        )
        originals.insert(0, Original(entry.ref, text, describe(Call("", name, arguments))))
        return cls(None if record.thread is None else str(record.thread), entry, originals)


class Inbox:
    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._logs: WeakKeyDictionary[Thread, SpanLog] = WeakKeyDictionary()
        self._start()
        after_fork(self._start)  # what was queued at a fork is the parent's to write

    def forget(self, thread: Thread) -> None:
        self._logs.pop(thread, None)

    def _start(self) -> None:
        self._draining, self._counting = threading.RLock(), threading.Lock()
        self._queue: deque[Callable[[], Snapshot]] = deque()
        self._dropped: Counter[str | None] = Counter()
        self.own_thread = f"unnamed-spans-{uuid4().hex[:12]}"
        """Where spans without a conversation id go. No other instance or process reads it."""
        self.has_own = self.has_named = False

    def offer(self, thread: str | None, read: Callable[[], Snapshot]) -> None:
        """Queue a span without waiting. If the queue is full, its thread is told of the loss."""
        notice_fork()
        if len(self._queue) < MAX_QUEUED:
            self._queue.append(read)
            return
        with self._counting:
            self._dropped[thread] += 1

    def put(self, snapshot: Snapshot) -> None:
        """Queue a span whose caller waits for `flush`, and so needs no bound."""
        notice_fork()
        self._queue.append(lambda: snapshot)

    def flush(self) -> None:
        """Take in every span that was queued before this call."""
        notice_fork()
        with self._draining:
            for left in range(len(self._queue), 0, -BATCH):
                self._take([self._queue.popleft() for _ in range(min(left, BATCH, len(self._queue)))])
            if self._dropped:
                self._report_losses()

    def _report_losses(self) -> None:
        with self._counting:
            dropped, self._dropped = self._dropped, Counter()
        self._collector.tally.add(spans_dropped=dropped.total())
        self._collector.tally.warn_once("Spans ended faster than they could be stored. See stats().spans_dropped.")
        for thread, count in dropped.items():
            notice = SpanRecord("jev-gc", error=f"{count} spans were lost: the queue was full", thread=thread)
            self._take([lambda: Snapshot.of(notice)])  # noqa: B023

    def _take(self, reads: list[Callable[[], Snapshot]]) -> None:
        tally = self._collector.tally
        by_thread: dict[str | None, list[Snapshot]] = defaultdict(list)
        for read in reads:
            with tally.sparing("to read a span"):
                snapshot = read()
                by_thread[snapshot.thread].append(snapshot)
        for name, snapshots in by_thread.items():
            self.has_own |= name is None
            self.has_named |= name is not None
            with tally.sparing("to store spans"), self.open(self.own_thread if name is None else name) as (thread, log):
                for snapshot in snapshots:
                    self._add(thread, log, snapshot)
                tally.add(spans=len(snapshots))
                self._collector.tally.guard_store(thread.save)

    def _add(self, thread: Thread, log: SpanLog, snapshot: Snapshot) -> None:
        entry = snapshot.entry
        if log.spans.get(entry.ref, entry).content != entry.content:
            self._collector.tally.warn_once("A span_id came again with other text, which is kept under its hash.")
            snapshot.entry = replace(entry, ref=entry.content)
            snapshot.originals[0] = snapshot.originals[0]._replace(ref=entry.content)
        thread.add(snapshot.entry, snapshot.originals)
        add_to_index(thread.index, snapshot.originals[0])
        log.catch_up()

    @contextmanager
    def open(self, name: str) -> Iterator[tuple[Thread, SpanLog]]:
        """A thread and its spans, with what other processes have written."""
        with self._collector.threads.use(name) as thread:
            self._collector.tally.guard_store(thread.sync)
            log = self._logs.get(thread)
            if log is None or log.records is not thread.records:  # the thread is new here, or was forgotten
                log = self._logs[thread] = SpanLog(thread.records)
            log.catch_up()
            yield thread, log

    def default_thread(self) -> str:
        if self.has_named and not self.has_own:
            raise InputError("Every span so far has a conversation id: pass thread= to say which one to read")
        return self.own_thread

    def context(self, task: str, budget: int | None, name: str | None) -> Flow[str]:
        collector = self._collector
        if not isinstance(task, str):
            raise InputError(f"task must be text, not {type(task).__name__}")
        if budget is not None and not (isinstance(budget, int) and budget >= MIN_BUDGET):
            raise InputError(f"budget_tokens must be a whole number, {MIN_BUDGET} or more, not {budget!r}")
        budget = budget or collector.settings.budget_tokens or DEFAULT_BUDGET
        self.flush()
        name = self.default_thread() if name is None else str(name)
        with self.open(name) as (thread, log):
            if task.strip() and (text := TASK_LABEL + task) != log.task:
                thread.add(Observation(ref=ref_of(text), name="", arguments=text))
                collector.tally.guard_store(thread.save)
                log.catch_up()
            history = log.history(thread, collector.tally)
        call = ModelCall(history, name, budget=budget, codec=SPANS, keeps_originals=True, fill_budget=True)
        view = yield from collector.collect(call)
        with self.open(name) as (thread, log):
            text, pinned = render(view, log.first_task_shown()), bool(thread.pins)
        pinned = pinned or "never" in collector.settings.tools.values()
        return text if pinned and view.over_budget else within(text, budget, collector.count)
