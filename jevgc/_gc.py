"""The collector as users call it."""

import asyncio
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from types import TracebackType
from typing import Any
from weakref import WeakSet

from opentelemetry.metrics import MeterProvider
from opentelemetry.trace import TracerProvider

from jevgc_core.chat import ref_of
from jevgc_core.collector import Collector, Request, View
from jevgc_core.errors import InputError, SettingsError
from jevgc_core.formats import PLAIN
from jevgc_core.jev import JevClient, Judge, connect
from jevgc_core.library import ColdIndexEntry, Library
from jevgc_core.lookup import recall_schema
from jevgc_core.regret import RegretFinding, Transition
from jevgc_core.search.catalog import schema_of
from jevgc_core.settings import load_settings, read_config
from jevgc_core.spans.inbox import Snapshot
from jevgc_core.spans.record import SpanRecord
from jevgc_core.stats import ArchiveStats, Stats
from jevgc_core.telemetry import Telemetry
from jevgc_core.tokens import estimate_tokens


class JevGC:
    """Keeps each prompt within a budget, and every original within reach. One instance serves many threads.

    Args:
        budget_tokens: The most that a prompt may take, system prompt and tool schemas included.
        store: A SQLite or PostgreSQL URL. `sqlite://` keeps everything in memory.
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
        client: JevClient | None = None,
        token_counter: Callable[[str], int] | None = None,
        tracer_provider: TracerProvider | None = None,
        meter_provider: MeterProvider | None = None,
        **settings: Any,
    ) -> None:
        self.settings = load_settings({"budget_tokens": budget_tokens, "store": store, **settings})
        if token_counter is not None and not callable(token_counter):
            raise SettingsError("setting token_counter: must be a function from a text to its tokens")
        if client is not None and not isinstance(client, JevClient):
            raise SettingsError("setting client: must have the methods ask and aask")
        self._telemetry = Telemetry(tracer_provider, meter_provider)
        self.judge = Judge(client or connect(self.settings.jev), self.settings.jev, observer=self._telemetry.on_request)
        self.collector = Collector(self.settings, token_counter or estimate_tokens, self.judge)
        self.library = Library(self.collector)
        self.collector.observers.append(self._telemetry.on_call)
        self.library.recall_observers.append(self._telemetry.on_recall)
        self._inbox = self.library.inbox
        self._unnamed: set[str] = set()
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
        return self.run(self.request(messages, thread, tools=tools, system=system))

    async def acollect(
        self,
        messages: Sequence[Any],
        thread: str | None = None,
        *,
        tools: Sequence[Any] | None = None,
        system: str | Sequence[Any] | None = None,
    ) -> View:
        return await self.arun(self.request(messages, thread, tools=tools, system=system))

    def request(
        self,
        messages: Sequence[Any],
        thread: str | None = None,
        *,
        tools: Sequence[Any] | None = None,
        system: str | Sequence[Any] | None = None,
    ) -> Request:
        """What `collect` gives to `run`, for an adapter to add to or to send again."""
        name = self.collector.name_of(thread, messages)
        if thread is None and len(self._unnamed) < 2:
            self._unnamed.add(name)
        if system and not isinstance(system, str):
            system = PLAIN.read({"role": "system", "content": system}).text
        if isinstance(tools, Mapping):
            tools = [{"name": key, **_as_data(tool)} for key, tool in tools.items()]
        return Request(messages, name, str(system or ""), list(map(_as_data, tools or ())), strict=True)

    def run(self, request: Request) -> View:
        """`collect` for adapters, which know more about the call."""
        return self.judge.run(self.collector.collect(request))

    async def arun(self, request: Request) -> View:
        return await self.judge.arun(self.collector.collect(request), offload=True)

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
        return self.judge.run(self._inbox.context(task, budget_tokens, thread))

    async def abuild_context(self, task: str = "", budget_tokens: int | None = None, thread: str | None = None) -> str:
        return await self.judge.arun(self._inbox.context(task, budget_tokens, thread), offload=True)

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
    ) -> str:
        """The answer to a call of `recall_tool`. With `messages`, it sees only what that history holds."""
        return self.library.recall(self._name(thread, messages), ref, query, offset, messages)

    def restore(self, messages: Sequence[Any], thread: str | None = None) -> list[Any]:
        """The original history behind a collected one."""
        return self.library.restore(self._name(thread, messages), messages)

    def cold_index(self, thread: str | None = None) -> list[ColdIndexEntry]:
        """What is hidden: keywords only, never content."""
        return self.library.cold_index(self._name(thread))

    def search_cold(self, query: str, thread: str | None = None, *, limit: int = 10) -> list[ColdIndexEntry]:
        """Hidden items and spans that match `query` anywhere in their content, best first."""
        return self.judge.run(self.library.search_cold(self._name(thread), query, limit))

    def rehydrate(self, span_id: str, thread: str | None = None) -> str:
        """The original text, which is shown whole again from the next call. `KeyError` if it is unknown."""
        return self.library.wish(self._name(thread), "rehydrate", span_id).text

    def pin(self, span_id: str, thread: str | None = None) -> None:
        """Keep an item verbatim from the next call on. `KeyError` if it is unknown."""
        self.library.wish(self._name(thread), "pin", span_id)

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
        """Delete all that is stored of a thread. None is the conversation without a name."""
        self.library.forget(self._name(thread))

    def close(self) -> None:
        """Write what is waiting, and close the store's connections. They open again on the next use."""
        self._inbox.flush()
        self.collector.guard(self.collector.threads.flush)
        self.collector.store.database.close()

    def __enter__(self) -> "JevGC":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()

    def _name(self, thread: object, messages: Sequence[Any] | None = None) -> str:
        if thread is not None or messages is not None:
            return self.collector.name_of(thread, messages or ())
        self._inbox.flush()
        if len(self._unnamed) + self._inbox.has_own > 1:
            raise InputError("This JevGC has seen several conversations without a name: pass thread=")
        return next(iter(self._unnamed)) if self._unnamed else self._inbox.default_thread()


def _as_data(tool: Any) -> Any:
    """A function, or a LangChain or Strands tool, counts as the schema that it is sent as."""
    if isinstance(tool, dict):
        return tool
    runs = inspect.isroutine(tool) or hasattr(tool, "tool_spec") or hasattr(tool, "tool_call_schema")
    return schema_of(tool) if runs else tool
