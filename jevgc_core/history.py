"""The original history, read once: its steps, its items, their sizes and the hash of every prefix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
from operator import ne
from sys import getsizeof
from typing import Any, NamedTuple

from jevgc_core.chat import Call, Media, Message, Role, ref_of
from jevgc_core.errors import InputError
from jevgc_core.excerpts import Outline
from jevgc_core.formats import Format, snapshot
from jevgc_core.records import Record

Counter = Callable[[str], int]

TEXT = -1
"""The slot of a message's own text. Results have slots from 0 up, and calls' arguments from -2 down."""
FRAME_TOKENS = 6  # the role, ids and delimiters around each message, call and result
SHORT_CHARS = 100  # a shorter message or call is quoted whole, and so needs no ref


@dataclass(slots=True, eq=False, repr=False)
class Item:
    """A text that can be hidden and given back."""

    ref: str
    text: str
    tokens: int
    role: Role
    step: int
    index: int
    slot: int
    call: Call | None = None
    failed: bool = False
    has_media: bool = False
    stored: bool = False
    """It came with its own ref, and so is in the archive already."""
    previous: "Item | None" = None
    """The last earlier item with the same ref."""
    outline: Outline | None = None
    error: str | None = None
    """The line that says what went wrong: empty if nothing did, None until it has been looked for."""

    @property
    def source(self) -> str:
        return self.call.name if self.call and self.role == "tool" else self.role


class Entry(NamedTuple):
    message: Message
    step: int
    link: bytes
    tokens: int
    """Without its results."""
    items: tuple[Item, ...]


@dataclass(slots=True)
class Step:
    """An assistant message and all up to the next: its results, and what the user said after it.

    Each step opens on the assistant's side and closes on the other, so any can go and roles still alternate.
    """

    number: int
    start: int
    end: int
    frame: int = 0
    """Tokens of everything but the results and system messages."""
    spoken: bool = False
    """Whether it holds a user's message."""
    calls: dict[str, Call] = field(default_factory=dict)
    results: list[Item] = field(default_factory=list)
    texts: list[Item] = field(default_factory=list)
    told: dict[tuple[int, int], Outline] = field(default_factory=dict)
    """What the ledger has worked out about it, kept for the next collection."""
    used: set[str] | None = None
    """The values that the agent wrote in it, once they have been looked for."""


class History:
    def __init__(self, format: Format, counter: Counter) -> None:
        self.format, self.count = format, counter
        self.entries: list[Entry] = []
        self.steps = [Step(0, 0, 0)]
        self.items: dict[str, Item] = {}
        """By ref. Of equal texts, the newest."""
        self.answers: dict[tuple[str, str], Item] = {}
        """The newest result of each distinct call."""
        self.users: list[Item] = []
        self.by_tool: dict[str, list[Item]] = {}
        self.systems: list[int] = []
        self.tokens = self.system_tokens = self.chars = 0
        self.looked_up: tuple[int, int, Record | None] = (0, 0, None)
        """For `restore`: against how many views, and how far, it has been checked, and what matched."""
        self._states: list[Any] = []

    def __len__(self) -> int:
        return len(self.entries)

    def link(self, length: int) -> bytes:
        return self.entries[length - 1].link if length else b""

    def state(self, index: int) -> Any:
        """An object that is replaced whenever the message changes."""
        return self._states[index]

    def shared_length(self, raws: Sequence[Any], states: Sequence[Any]) -> int:
        """How many messages this history and `raws` have in common, from the start."""
        for index in compress(count(), map(ne, states, self._states)):
            if self._read(raws, index) != self.entries[index].message:
                return index
            self._states[index] = snapshot(states[index])  # only a cache marker or the like has moved
        return min(len(states), len(self))

    def fork(self, length: int) -> "History":
        other = History(self.format, self.count)
        for entry, state in zip(self.entries[:length], self._states, strict=False):
            other._add(entry, state)
        other.chars = 0  # the texts are shared
        return other

    def extend(self, raws: Sequence[Any], states: Sequence[Any]) -> None:
        for index in range(len(self.entries), len(raws)):
            self._add(self._measure(self._read(raws, index)), snapshot(states[index]))

    def _read(self, raws: Sequence[Any], index: int) -> Message:
        try:
            return self.format.read(raws[index])
        except InputError as error:
            raise InputError(f"message {index + 1} after the system prompt: {error}") from error

    def _opens_step(self, message: Message) -> bool:
        return message.role == "assistant" and not (self.entries and self.entries[-1].message.role == "assistant")

    def _measure(self, message: Message) -> Entry:
        index, step, items = len(self), len(self.steps) - 1 + self._opens_step(message), []

        def item(text: str, size: int, role: Role, slot: int, call: Call | None, media: Media) -> Item:
            ref = ref_of(text + media.fingerprint)
            if ref in self.items and self.items[ref].text != text:
                ref = ref_of(text + media.fingerprint, digits=30)
            items.append(Item(ref, text, size, role, step, index, slot, call, has_media=bool(media.tokens)))
            return items[-1]

        size = self.count(message.text) if message.text else 0
        if message.role == "user" or (message.role == "assistant" and len(message.text) > SHORT_CHARS):
            item(message.text, size, message.role, TEXT, None, Media())
        tokens = FRAME_TOKENS * (1 + len(message.calls)) + size + message.media.tokens
        tokens += self.count(message.reasoning) if message.reasoning else 0
        for place, call in enumerate(message.calls):
            size = self.count(f"{call.name} {call.arguments}")
            tokens += size
            if len(call.arguments) > SHORT_CHARS:
                item(call.arguments, size, "assistant", -2 - place, call, Media())
        for slot, result in enumerate(message.results):
            size = self.count(result.text) + result.media.tokens
            made = item(result.text, size, "tool", slot, self.steps[-1].calls.get(result.call_id), result.media)
            made.failed, made.ref, made.stored = result.failed, result.ref or made.ref, result.ref is not None
            made.previous = self.items.get(made.ref)
        tokens += FRAME_TOKENS * max(len(message.results) - (message.role == "tool"), 0)
        return Entry(message, step, message.link(self.link(index)), tokens, tuple(items))

    def _add(self, entry: Entry, state: Any) -> None:
        if self._opens_step(entry.message):
            self.steps.append(Step(len(self.steps), len(self), len(self)))
        step = self.steps[-1]
        step.end += 1
        step.frame += entry.tokens if entry.message.role != "system" else 0
        self.tokens += entry.tokens
        if entry.message.role == "system":
            self.systems.append(len(self))
            self.system_tokens += entry.tokens
        for call in entry.message.calls:
            step.calls[call.id] = call
        for item in entry.items:
            self.items[item.ref] = item
            self.chars += getsizeof(item.text)
            (step.results if item.role == "tool" else step.texts).append(item)
            if item.role == "user":
                self.users.append(item)
                step.spoken = True
            elif item.role == "tool":
                self.tokens += item.tokens
                if item.call:
                    self.by_tool.setdefault(item.call.name, []).append(item)
                    self.answers[item.call.name, item.call.arguments] = item
        self.entries.append(entry)
        self._states.append(state)
