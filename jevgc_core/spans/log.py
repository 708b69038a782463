"""The spans and tasks of one thread, in order, and the history that they make."""

import json
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple
from uuid import uuid4

from jevgc_core.archive.store import Original
from jevgc_core.chat import Call, Edit, Message, Result, ref_of
from jevgc_core.formats import Format
from jevgc_core.records import Record
from jevgc_core.threads import Thread
from jevgc_core.tiers import WORKING_STEPS

# Automatic recall reads this as a question, and its words are all stop words, so they sway no search.
TASK_LABEL = "What to do: "
MAX_TASK_CHARS_IN_STEP = 300


class Observed(NamedTuple):
    """A span without its text, which is in the archive. With no name it is a task, held in `arguments`."""

    ref: str
    name: str
    arguments: str
    failed: bool = False
    content: str = ""
    """The hash of its text."""

    def record(self) -> Record:
        return Record("observation", ref=self.ref, prefix=uuid4().hex, index=json.dumps(self[1:])).seal()


class SpanFormat(Format):
    """The history is made of the core's own messages."""

    def read(self, raw: Message) -> Message:
        return raw

    def write(self, raw: Message, edit: Edit) -> Message:
        results = (result._replace(text=edit.results.get(at, result.text)) for at, result in enumerate(raw.results))
        return raw._replace(text=raw.text if edit.text is None else edit.text, results=tuple(results))


SPANS = SpanFormat()


class SpanLog:
    """Made from the thread's records alone, so that every process has the same. Use it under the thread's lock."""

    def __init__(self, records: dict[str, Record]) -> None:
        self.records = records
        self.entries: list[Observed] = []
        self.spans: dict[str, Observed] = {}
        self.asides: set[str] = set()
        """The refs of tasks and arguments, which the collector hides too."""
        self.task = ""
        self.sent = 0
        """How many entries a context has been built from."""
        self._collected = self._records_read = 0
        self._start_history()

    def _start_history(self) -> None:
        # The first user message is kept for good, so it must not be a task.
        self._messages, self._task_places = [Message("user")], [0]
        self._converted = self._task_chars = 0
        self._has_gaps = False

    def catch_up(self) -> None:
        news = islice(reversed(self.records.values()), len(self.records) - self._records_read)
        for record in reversed(list(news)):
            if record.kind == "observation":
                self.entries.append(entry := Observed(record.ref, *json.loads(record.index)))
                self.asides.add(ref_of(entry.arguments))
                if entry.name:
                    self.spans[entry.ref] = entry
                else:
                    self.task, self.sent = entry.arguments, len(self.entries)
            elif record.kind == "collection":
                self._collected, self.sent = record.length, len(self.entries)
        self._records_read = len(self.records)

    def waiting(self) -> list[str]:
        """Spans that have aged out of the newest steps without being in any context."""
        return [entry.ref for entry in self.entries[self.sent : -WORKING_STEPS]]

    def first_task_shown(self) -> int:
        """The place of the task that held at the last collection. Dropping those before it then costs no rewrite."""
        return next((place for place in reversed(self._task_places) if place < self._collected), 0)

    def history(self, thread: Thread, guard: Callable[[Callable[[], Any]], Any]) -> list[Message]:
        if self._has_gaps:
            self._start_history()
        news = self.entries[self._converted :]
        texts: dict[str, Original] = guard(lambda: thread.originals(e.ref for e in news if e.name)) or {}
        for number, entry in enumerate(news, self._converted + 1):
            if entry.name:
                # With the store down, what has not been written yet is still at hand.
                original = texts.get(entry.ref) or (guard(lambda: thread.originals([entry.ref])) or {}).get(entry.ref)  # noqa: B023
                self._add_span(number, entry, self._text(thread, original))
            else:
                self._add_task(entry.arguments)
        self._converted = self.sent = len(self.entries)
        return list(self._messages)

    def _text(self, thread: Thread, original: Original | None) -> str:
        if original is None:
            self._has_gaps = True
            return "[The archive cannot be read just now.]"
        index_original(thread, original)
        if original.keywords is not None:
            return f"[Released to keep the archive within its cap; ref {original.ref}]\n{original.text}"
        return original.text

    def _add_span(self, number: int, entry: Observed, text: str) -> None:
        # Calls with equal arguments make each other stale, and spans that recorded none must not.
        call = Call(str(number), entry.name, entry.arguments or f"#{number}")
        result = Result(call.id, text, entry.failed, ref=entry.ref)
        self._messages += [Message("assistant", calls=(call,)), Message("tool", results=(result,))]
        self._task_chars = 0

    def _add_task(self, text: str) -> None:
        if self._task_chars > MAX_TASK_CHARS_IN_STEP:  # the newest step cannot fold, so tasks must not pile up in it
            self._messages.append(Message("assistant"))
            self._task_chars = 0
        self._task_places.append(len(self._messages))
        self._messages.append(Message("user", text))
        self._task_chars += len(text)


def index_original(thread: Thread, original: Original) -> None:
    if original.ref not in thread.index.sizes:
        thread.index.add(original.ref, f"{original.label} {original.keywords or ''} {original.text}")
