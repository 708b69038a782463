"""The collector as users call it."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import TracebackType
from typing import Any
from weakref import WeakSet

from opentelemetry.metrics import MeterProvider
from opentelemetry.trace import TracerProvider

from jevgc._inputs import schemas_of, system_text
from jevgc._library import ColdIndexEntry, Library
from jevgc._unnamed import UnnamedConversation
from jevgc_core.billing import read_usage
from jevgc_core.collector import Collector
from jevgc_core.conversation.opening import thread_name
from jevgc_core.conversation.records import Pin, Rehydration
from jevgc_core.conversation.thread import Thread
from jevgc_core.copies import Copyable
from jevgc_core.errors import InputError, SettingsError
from jevgc_core.flows import Flow, arun, run
from jevgc_core.jev import JevClient, Judge, connect
from jevgc_core.messages import marker_lifetimes_in, ref_of
from jevgc_core.model_call import Marking, ModelCall, View
from jevgc_core.recall.regret import RegretFinding, Transition
from jevgc_core.recall.tool import recall_schema
from jevgc_core.rendering.summary import Summarizer
from jevgc_core.settings import load_settings, read_config
from jevgc_core.spans.inbox import Snapshot
from jevgc_core.spans.record import SpanRecord
from jevgc_core.stats import ArchiveStats, Stats, Tally
from jevgc_core.telemetry import Telemetry
from jevgc_core.tokens import estimate_tokens


class JevGC(Copyable):
    """Keeps each prompt within a budget, and every original within reach. One instance serves many threads.

    Args:
        budget_tokens: The most that a prompt may take, system prompt and tool schemas included.
        store: A SQLite or PostgreSQL URL. `sqlite://` keeps everything in memory.
        clock: Gives the time in seconds, by which a collection falls where the prompt cache has expired.
        summarizer: A function, sync or async, from a prompt to a model's answer. It summarises the oldest steps.
        client: A scorer to use in place of Jev.
        token_counter: Counts the tokens of a text, in place of the built-in estimate.
        tracer_provider, meter_provider: Where our own spans and metrics go, in place of the global providers.
        settings: Any other setting of docs/settings.md. `JEVGC_*` variables give those not named here.
    """

    def __init__(
        self,
        budget_tokens: int | None = None,
        store: str | os.PathLike[str] | None = None,
        *,
        clock: Callable[[], float] = time.time,
        summarizer: Summarizer | None = None,
        client: JevClient | None = None,
        token_counter: Callable[[str], int] | None = None,
        tracer_provider: TracerProvider | None = None,
        meter_provider: MeterProvider | None = None,
        **settings: Any,
    ) -> None:
        self.settings = load_settings({"budget_tokens": budget_tokens, "store": store, **settings})
        if token_counter is not None and not callable(token_counter):
            raise SettingsError("setting token_counter: must be a function from a text to its tokens")
        if not callable(clock):
            raise SettingsError("setting clock: must be a function that gives seconds, such as time.time")
        if summarizer is not None and not callable(summarizer):
            raise SettingsError("setting summarizer: must be a function from a text to a text; adapters take a model")
        if client is not None and not isinstance(client, JevClient):
            raise SettingsError("setting client: must have the methods ask and aask")
        self._telemetry = Telemetry(tracer_provider, meter_provider)
        self.judge = Judge(client or connect(self.settings.jev), self.settings.jev, observer=self._telemetry.on_request)
        count, tally = token_counter or estimate_tokens, Tally(self._telemetry.on_counts)
        self.collector = Collector(self.settings, count, self.judge, clock=clock, summarizer=summarizer, tally=tally)
        self.library = Library(self.collector)
        self.collector.observers.append(self._telemetry.on_call)
        self.library.recall_observers.append(self._telemetry.on_recall)
        self._inbox = self.library.inbox
        self._unnamed: UnnamedConversation | None = None
        self._attached: WeakSet[TracerProvider] = WeakSet()

    @classmethod
    def from_config(cls, path: str | os.PathLike[str], **overrides: Any) -> "JevGC":
        """Settings from a YAML file. `overrides` win over it, and it wins over the environment."""
        values = read_config(path, overrides)
        try:
            return cls(**values)
        except SettingsError as error:
            raise SettingsError(f"{path}: {error}") from None

    def collect(
        self,
        messages: Sequence[Any],
        thread: str | None = None,
        *,
        tools: Sequence[Any] | None = None,
        system: str | Sequence[Any] | None = None,
    ) -> View:
        """The messages to send, in the format given. Pass `system` where it is not one of the messages."""
        return run(self._collect(messages, thread, tools, system))

    async def acollect(
        self,
        messages: Sequence[Any],
        thread: str | None = None,
        *,
        tools: Sequence[Any] | None = None,
        system: str | Sequence[Any] | None = None,
    ) -> View:
        return await arun(self._collect(messages, thread, tools, system))

    def _collect(self, messages: Sequence[Any], thread: str | None, tools: Any, system: Any) -> Flow[View]:
        name = thread_name(thread, messages)
        marking = Marking(other_lifetimes=marker_lifetimes_in(system))
        call = ModelCall(messages, name, system_text(system), schemas_of(tools), marking=marking, strict=True)
        view = self.collector.mark((yield from self.collector.collect(call)), call)
        if thread is None and view.receipt:
            self._unnamed = UnnamedConversation.after(view.receipt, self._unnamed)
        return view

    def record_usage(self, view: View, usage: object) -> None:
        """Take in what the provider billed for a view: its response, or the usage in it.

        The thread's budget is then held in the provider's own count, and the statistics give the real bill.
        """
        reported = read_usage(usage)
        if view.receipt:
            with self.collector.threads.use(view.receipt.thread) as thread:
                self.collector.meter.count_usage(thread, view.receipt, reported)

    def attach_to_tracer_provider(self, provider: TracerProvider) -> None:
        """Take in the provider's tool and retrieval spans from now on, and report our own spans to it."""
        from jevgc_core.spans.processor import attach  # it loads OpenTelemetry's SDK

        if provider not in self._attached:
            attach(provider, self._inbox, self.collector.tally)
            self._attached.add(provider)
            self._telemetry.prefer(provider)

    async def observe(self, record: SpanRecord) -> str:
        """Take in one span by hand, and give its ref."""
        self._inbox.put(snapshot := Snapshot.of(record))
        await asyncio.to_thread(self._inbox.flush)
        return snapshot.entry.ref

    def build_context(self, task: str = "", budget_tokens: int | None = None, thread: str | None = None) -> str:
        """The task and the spans that have ended, as one text within the budget."""
        return run(self._inbox.context(task, budget_tokens, thread))

    async def abuild_context(self, task: str = "", budget_tokens: int | None = None, thread: str | None = None) -> str:
        return await arun(self._inbox.context(task, budget_tokens, thread))

    def analyze_regret(
        self, baseline_output: str = "", evicted_output: str = "", thread: str | None = None
    ) -> list[RegretFinding]:
        """Evicted items that the model recalled, or that only the answer from the full history drew on. Worst first."""
        return self.library.regrets(self._name(thread), baseline_output, evicted_output)

    @property
    def recall_tool(self) -> dict[str, Any]:
        """The schema of the model's one tool, as OpenAI's chat API takes it."""
        return recall_schema(self.settings.recall_tool_name)

    def recall(
        self,
        ref: str | None = None,
        query: str | None = None,
        offset: int | None = 0,
        thread: str | None = None,
        messages: Sequence[Any] | None = None,
        *,
        lines: str | None = None,
    ) -> str:
        """The answer to a call of `recall_tool`. With `messages`, it sees only what that history holds."""
        arguments = {"ref": ref, "query": query, "lines": lines, "offset": offset}
        call = None if messages is None else ModelCall(messages)
        return self.library.recall(self._name(thread, messages), arguments, call).text

    def restore(self, messages: Sequence[Any], thread: str | None = None) -> list[Any]:
        """The original history behind a collected one."""
        return self.library.restore(self._name(thread, messages), ModelCall(messages))

    def cold_index(self, thread: str | None = None) -> list[ColdIndexEntry]:
        """What is hidden: keywords only, never content."""
        return self.library.cold_index(self._name(thread))

    def search_cold(self, query: str, thread: str | None = None, *, limit: int = 10) -> list[ColdIndexEntry]:
        """Hidden items and spans that match `query` anywhere in their content, best first."""
        return self.judge.run(self.library.search_cold(self._name(thread), query, limit))

    def rehydrate(self, span_id: str, thread: str | None = None) -> str:
        """The original text, which is shown whole again from the next call. `KeyError` if it is unknown."""
        return self._show_whole(thread, Rehydration(ref=span_id))

    def pin(self, span_id: str, thread: str | None = None) -> None:
        """Keep an item verbatim from the next call on. `KeyError` if it is unknown."""
        self._show_whole(thread, Pin(ref=span_id))

    def _show_whole(self, thread: str | None, record: Pin | Rehydration) -> str:
        name = self._name(thread)
        if thread is None and self._unnamed:
            with self._synced(name) as shared:
                self._unnamed.check_owns(shared, record.ref)
        return self.library.show_whole(name, record).text

    @staticmethod
    def span_id(text: str) -> str:
        """The ref of a result with this text, for pinning one that is still in view."""
        return ref_of(text)

    def transitions(self, thread: str | None = None) -> list[Transition]:
        """Every change to how an item is shown, oldest first, with its reason."""
        return self.library.transitions(self._name(thread))

    def stats(self) -> Stats:
        self._inbox.flush()
        jev = self.judge.stats()
        counts = dict(self.collector.tally.counts)
        return Stats(**counts, jev_requests=jev.requests, jev_failures=jev.failures, jev_cost_usd=jev.cost_usd)

    def archive_stats(self) -> ArchiveStats:
        self._inbox.flush()
        return ArchiveStats(*self.collector.store.totals())

    def forget(self, thread: str | None) -> None:
        """Delete all that is stored of a thread. None is the conversation without a name.

        That raises `InputError` if other conversations without a name share its thread.
        """
        name = self._name(thread)
        if thread is None and self._unnamed:
            with self._synced(name) as shared:
                self._unnamed.check_is_alone(shared)
        self.library.forget(name)
        if thread is None:
            self._unnamed = None

    def close(self) -> None:
        """Write what is waiting, and close the store's connections. They open again on the next use."""
        self._inbox.flush()
        self.collector.tally.guard_store(self.collector.threads.flush)
        self.collector.store.database.close()

    def __enter__(self) -> "JevGC":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()

    def _arguments(self) -> dict[str, Any]:
        """A pickle names the same store, and holds neither a key nor a telemetry provider."""
        given = super()._arguments()
        functions = {name: given[name] for name in ("clock", "summarizer", "client", "token_counter") if name in given}
        store = self.collector.store.database.url.render_as_string(hide_password=False)
        jev = self.settings.jev.without_key()
        return self.settings.model_dump(exclude_unset=True) | functions | {"store": store, "jev": jev}

    def _name(self, thread: object, messages: Sequence[Any] | None = None) -> str:
        if thread is not None or messages is not None:
            return thread_name(thread, messages or ())
        self._inbox.flush()
        unnamed = self._unnamed
        if unnamed is None:
            return self._inbox.default_thread()
        if unnamed.is_one_of_several or self._inbox.has_own:
            raise InputError("This JevGC has seen several conversations without a name: pass thread=")
        with self.collector.threads.use(unnamed.thread) as shared:
            unnamed.select_in(shared)
        return unnamed.thread

    @contextmanager
    def _synced(self, name: str) -> Iterator[Thread]:
        with self.collector.threads.use(name) as thread:
            self.collector.tally.guard_store(thread.sync)
            yield thread
