"""The spans and tasks of one thread, in order, and the history that they make."""

from dataclasses import replace
from itertools import islice

from jevgc_core.archive.store import Original
from jevgc_core.conversation.records import Collection, Observation, Record, RetiredRewrite
from jevgc_core.conversation.thread import Thread
from jevgc_core.messages import Call, Codec, Edit, Message, Result, Text, ref_of
from jevgc_core.planning.rules import WORKING_STEPS
from jevgc_core.recall.scope import add_to_index
from jevgc_core.stats import Tally

# Automatic recall reads this as a question, and its words are all stop words, so they sway no search.
TASK_LABEL = "What to do: "
MAX_TASK_CHARS_IN_STEP = 300


class SpanCodec(Codec):
    """The history is made of the core's own messages, each with at most one part."""

    def read(self, raw: Message) -> Message:
        return raw

    def write(self, raw: Message, edit: Edit) -> Message:
        (part,) = raw.parts
        assert isinstance(part, (Text, Result))
        return replace(raw, parts=(replace(part, text=edit.texts.get(0, part.text) + edit.appended),))

    def is_system(self, raw: Message) -> bool:
        return False


SPANS = SpanCodec()


class SpanLog:
    """Made from the thread's records alone, so that every process has the same. Use it under the thread's lock."""

    def __init__(self, records: dict[str, Record]) -> None:
        self.records = records
        self.entries: list[Observation] = []
        self.spans: dict[str, Observation] = {}
        self.argument_refs: set[str] = set()
        """The refs of tasks and arguments, which the collector hides too."""
        self.task = ""
        self.sent = 0
        """How many entries a context has been built from."""
        self._collected = self._records_read = 0
        self._start_history()

    def _start_history(self) -> None:
        # The first user message is kept for good, so it must not be a task.
        self._messages, self._task_places = [Message("user", (Text(""),))], [0]
        self._converted = self._task_chars = 0
        self._has_gaps = False

    def catch_up(self) -> None:
        news = islice(reversed(self.records.values()), len(self.records) - self._records_read)
        for record in reversed(list(news)):
            if isinstance(record, Observation):
                self.entries.append(record)
                self.argument_refs.add(ref_of(record.arguments))
                if record.name:
                    self.spans[record.ref] = record
                else:
                    self.task, self.sent = record.arguments, len(self.entries)
            elif isinstance(record, (Collection, RetiredRewrite)) and record.reason:
                self.sent = len(self.entries)
                self._collected = record.history_length if record.moves else self._collected
        self._records_read = len(self.records)

    def waiting(self) -> list[str]:
        """List the spans that have aged out of the newest steps without being in any context."""
        return [entry.ref for entry in self.entries[self.sent : -WORKING_STEPS]]

    def first_task_shown(self) -> int:
        """Give the place of the task that held at the last collection. Dropping those before it costs no rewrite."""
        return next((place for place in reversed(self._task_places) if place < self._collected), 0)

    def history(self, thread: Thread, tally: Tally) -> list[Message]:
        def fetch(refs: list[str]) -> dict[str, Original]:
            return tally.guard_store(lambda: thread.originals(refs)) or {}

        if self._has_gaps:
            self._start_history()
        news = self.entries[self._converted :]
        texts = fetch([entry.ref for entry in news if entry.name])
        for number, entry in enumerate(news, self._converted + 1):
            if entry.name:
                # With the store down, what has not been written yet is still at hand.
                original = texts.get(entry.ref) or fetch([entry.ref]).get(entry.ref)
                self._add_span(number, entry, self._text(thread, original))
            else:
                self._add_task(entry.arguments)
        self._converted = self.sent = len(self.entries)
        return list(self._messages)

    def _text(self, thread: Thread, original: Original | None) -> str:
        if original is None:
            self._has_gaps = True
            return "[The archive cannot be read just now.]"
        add_to_index(thread.index, original)
        if original.keywords is not None:
            return f"[Released to keep the archive within its cap; ref {original.ref}]\n{original.text}"
        return original.text

    def _add_span(self, number: int, entry: Observation, text: str) -> None:
        # Calls with equal arguments outdate each other, and spans that recorded none must not.
        call = Call(str(number), entry.name, entry.arguments or f"#{number}")
        result = Result(call.id, text, entry.failed, given_ref=entry.ref)
        self._messages += [Message("assistant", (call,)), Message("tool", (result,))]
        self._task_chars = 0

    def _add_task(self, text: str) -> None:
        if self._task_chars > MAX_TASK_CHARS_IN_STEP:  # the newest step cannot fold, so tasks must not pile up in it
            self._messages.append(Message("assistant"))
            self._task_chars = 0
        self._task_places.append(len(self._messages))
        self._messages.append(Message("user", (Text(text),)))
        self._task_chars += len(text)
