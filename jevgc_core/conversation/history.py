"""The original history, read once: its steps, its items, their sizes and the hash of every prefix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
from operator import ne
from sys import getsizeof
from typing import Any, NamedTuple

from jevgc_core.errors import InputError
from jevgc_core.messages import (
    Attachment,
    Call,
    Codec,
    Message,
    Part,
    ProviderBlock,
    Reasoning,
    Result,
    Role,
    Text,
    TokenCounter,
    ref_of,
    snapshot,
)

FRAME_TOKENS = 6  # the role, ids and delimiters around each message, call and result
BRIEF_CHARS = 100
_BYTES_PER_MESSAGE = 2800  # what the objects around its text take, as measured


class Anchor(NamedTuple):
    """The start of a history, by its number of messages and their hash."""

    length: int
    hash: str


EMPTY_START = Anchor(0, "")
"""The anchor that every history starts with."""


@dataclass(slots=True, eq=False, repr=False)
class Item:
    """A part at its place in the history. It can be hidden, and given back by its ref."""

    part: Part
    ref: str
    text: str
    tokens: int
    role: Role
    """Who wrote it. A result is the tool's, whichever message holds it."""
    step: int
    message: int
    place: int
    """Its index among the message's parts."""
    call: Call | None = None
    """The call that it is, or that it answers."""
    earlier_twin: "Item | None" = None
    """The last earlier item with the same ref."""
    earlier_answer: "Item | None" = None
    """The last earlier result of the very same call."""
    dense: str | None = None
    """Its dense spelling, once that has been made."""
    failed: bool | None = None
    """Whether it states a failure, once that has been looked for."""

    @property
    def source(self) -> str:
        """The tool's name for a result, and the role for anything else."""
        return self.call.name if self.call and self.role == "tool" else self.role

    @property
    def attachments(self) -> Sequence[Attachment]:
        """What it holds that is not text."""
        if isinstance(self.part, Result):
            return self.part.attachments
        return [self.part] if isinstance(self.part, Attachment) and not self.text else []

    @property
    def is_archived(self) -> bool:
        """Whether it came with a ref of its own, as a span does, and so is in the archive already."""
        return isinstance(self.part, Result) and self.part.given_ref is not None

    @property
    def is_brief(self) -> bool:
        """Whether it is short words of the model's, which are quoted whole wherever they are listed."""
        return self.role == "assistant" and len(self.text) <= BRIEF_CHARS and isinstance(self.part, (Text, Call))


class Entry(NamedTuple):
    """One message of the history."""

    message: Message
    step: int
    link: bytes
    """The hash of the history up to and with this message."""
    items: tuple[Item, ...]
    tokens: int
    signed_tokens: int
    """The part of `tokens` that is signed thinking."""


@dataclass(slots=True, eq=False, repr=False)
class Step:
    """The model's reply and all up to its next: the results, and what the user said after them.

    Each step opens on the model's side and closes on the other, so any step can go and the roles still alternate.
    """

    number: int
    start: int
    end: int
    tokens: int = 0
    """Its original size, without system messages."""
    reply: list[Item] = field(default_factory=list)
    """The model's words, its calls and the provider's blocks."""
    results: list[Item] = field(default_factory=list)
    user: list[Item] = field(default_factory=list)

    def items(self) -> Iterator[Item]:
        yield from self.reply
        yield from self.results
        yield from self.user

    @property
    def has_calls(self) -> bool:
        return bool(self.results) or any(item.call or item.role == "tool" for item in self.reply)

    @property
    def opens_turn(self) -> bool:
        """Whether the user speaks after the model has finished, rather than in the middle of its work."""
        return bool(self.user) and not self.has_calls


class History:
    """A conversation's original messages, read and indexed. It changes only at its end."""

    def __init__(self, codec: Codec, counter: TokenCounter) -> None:
        self.codec, self.count = codec, counter
        self.entries: list[Entry] = []
        self.steps = [Step(0, 0, 0)]
        self.items: dict[str, Item] = {}
        """The newest item with each ref."""
        self.answers: dict[tuple[str, str], Item] = {}
        """The newest result of each distinct call."""
        self.by_tool: dict[str, list[Item]] = {}
        self.user_steps: list[Step] = []
        self.tied: list[Item] = []
        """The items that a provider does not let go by themselves."""
        self.systems: list[int] = []
        """The indexes of the system messages."""
        self.tokens = 0
        """The size of the whole history, without its system messages."""
        self.bytes = 0
        self.format_1_links: list[bytes] = []
        """In a thread of store format 1, the hash that it gave each prefix of the caller's messages."""
        self._states: list[Any] = []

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def newest_user_message(self) -> int:
        return self.user_steps[-1].user[-1].message if self.user_steps else 0

    @property
    def turn_start(self) -> int | None:
        """The number of the step in which the user opened the present turn."""
        return next((step.number for step in reversed(self.user_steps) if step.opens_turn), None)

    def link(self, length: int) -> bytes:
        return self.entries[length - 1].link if length else b""

    def anchor(self, length: int, covering: int = 1) -> Anchor:
        """Name the first `length` messages, without the user's words at their end that lie past `covering`.

        Applications often end each call with a note that is gone on the next, and a record must outlast it.
        """
        while length > covering and not self._has_lasting_part(length - 1):
            length -= 1
        return Anchor(length, self._anchor_hash(length))

    def starts_with(self, anchor: Anchor) -> bool:
        return anchor.length <= len(self.entries) and self._anchor_hash(anchor.length) == anchor.hash

    def _has_lasting_part(self, index: int) -> bool:
        message = self.entries[index].message
        return message.role in ("assistant", "tool") or bool(message.results)

    def _anchor_hash(self, length: int) -> str:
        if length and (message := self.entries[length - 1].message).role == "user" and message.results:
            return Message("tool", tuple(message.results)).link(self.link(length - 1)).hex()
        return self.link(length).hex()

    def state(self, index: int) -> Any:
        """Give an object that is replaced whenever the message changes."""
        return self._states[index]

    def live_systems(self) -> list[int]:
        """List the system messages that the model still sees."""
        return [at for at in self.systems if not self.entries[at].message.expires or at > self.newest_user_message]

    def shared_length(self, raws: Sequence[Any], states: Sequence[Any]) -> int:
        """Count the messages that this history and `raws` have in common, from the start."""
        for index in compress(count(), map(ne, states, self._states)):
            if self._read(raws, index) != self.entries[index].message:
                return index
            self._states[index] = snapshot(states[index])  # only a cache marker or the like has moved
            self._drop_format_1_links(index)
        return min(len(states), len(self))

    def fork(self, length: int) -> "History":
        """Give a new history that shares the first `length` messages."""
        other = History(self.codec, self.count)
        for entry, state in zip(self.entries[:length], self._states, strict=False):
            other._add(entry, state)
        other.bytes = 0
        return other

    def extend(self, raws: Sequence[Any], states: Sequence[Any], other: "History | None" = None) -> None:
        """Read the new messages. Where a trimmer has moved them up from their place in `other`, they are known."""
        if other and other is not self and len(self) < len(raws) and states[len(self)] in other._states:
            start = other._states.index(states[len(self)])
            for entry, state in zip(other.entries[start:], other._states[start:], strict=True):
                if len(self) == len(raws) or state != states[len(self)]:
                    break
                self._add(self._measure(entry.message, entry.items), state)
        for index in range(len(self), len(raws)):
            self._add(self._measure(self._read(raws, index)), snapshot(states[index]))

    def ends_in_user_words(self, length: int) -> bool:
        """Tell whether all past `length` messages is in the newest step, and holds words of the user's."""
        step = self.steps[-1]
        return step.start < length < len(self) and all(entry.message.role == "user" for entry in self.entries[length:])

    def drop_user_words(self, length: int) -> int:
        """Cut the history back to a `length` for which `ends_in_user_words` holds, and count the tokens that go."""
        step, before = self.steps[-1], self.tokens
        self._drop_format_1_links(length)
        while len(self) > length:
            entry = self.entries.pop()
            self._states.pop()
            step.end -= 1
            step.tokens -= entry.tokens
            self.tokens -= entry.tokens
            self.bytes -= _bytes_of(entry)
            for item in reversed(entry.items):
                self._remove(item, step)
        return before - self.tokens

    def _drop_format_1_links(self, start: int) -> None:
        """Count from the end, since one of the caller's messages may be several of the history's."""
        del self.format_1_links[start - len(self) :]

    def _read(self, raws: Sequence[Any], index: int) -> Message:
        try:
            return self.codec.read(raws[index])
        except InputError as error:
            raise InputError(f"message {index + 1} after the system prompt: {error}") from error

    def _opens_step(self, message: Message) -> bool:
        return message.role == "assistant" and not (self.entries and self.entries[-1].message.role == "assistant")

    def _measure(self, message: Message, measured: Sequence[Item] = ()) -> Entry:
        known = {item.place: item for item in measured}
        index, step = len(self.entries), len(self.steps) - 1
        if self._opens_step(message):
            step += 1
        items: list[Item] = []
        tokens = signed_tokens = 0
        for place, part in enumerate(message.parts):
            size = known[place].tokens if place in known else part.size(self.count)
            tokens += size + (FRAME_TOKENS if isinstance(part, (Call, Result)) else 0)
            if isinstance(part, Reasoning):
                signed_tokens += size if part.signed else 0
            elif message.role != "system":
                role = "tool" if isinstance(part, Result) or message.role == "tool" else message.role
                items.append(self._item(part, size, role, step, place))
                items[-1].dense = known[place].dense if place in known else None
        if message.role != "tool":
            tokens += FRAME_TOKENS
        return Entry(message, step, message.link(self.link(index)), tuple(items), tokens, signed_tokens)

    def _item(self, part: Part, tokens: int, role: Role, step: int, place: int) -> Item:
        ref = part.ref
        if ref in self.items and self.items[ref].text != part.text and not self.items[ref].is_archived:
            ref = ref_of(part.text + ref, digits=30)  # two texts with one short hash
        item = Item(part, ref, part.text, tokens, role, step, len(self.entries), place)
        if isinstance(part, Call):
            item.call = part
        elif isinstance(part, Result):
            calls = (other.call for other in self.steps[-1].reply if other.call)
            item.call = next((call for call in calls if call.id == part.call_id), None)
        return item

    def _add(self, entry: Entry, state: Any) -> None:
        if self._opens_step(entry.message):
            self.steps.append(Step(len(self.steps), len(self), len(self)))
        step = self.steps[-1]
        step.end += 1
        if entry.message.role == "system":
            self.systems.append(len(self))
        else:
            step.tokens += entry.tokens
            self.tokens += entry.tokens
        for item in entry.items:
            self._index(item, step)
        self.bytes += _bytes_of(entry)
        self.entries.append(entry)
        self._states.append(state)

    def _index(self, item: Item, step: Step) -> None:
        item.earlier_twin = self.items.get(item.ref)
        self.items[item.ref] = item
        if _is_tied(item.part):
            self.tied.append(item)
        if isinstance(item.part, Result):
            step.results.append(item)
            if item.call:
                self.by_tool.setdefault(item.call.name, []).append(item)
                item.earlier_answer = self.answers.get((item.call.name, item.call.arguments))
                self.answers[item.call.name, item.call.arguments] = item
        elif item.role == "user":
            if not step.user:
                self.user_steps.append(step)
            step.user.append(item)
        else:
            step.reply.append(item)

    def _remove(self, item: Item, step: Step) -> None:
        """Undo `_index` for the newest item, a result or the user's."""
        _put_back(self.items, item.ref, item.earlier_twin)
        if _is_tied(item.part):
            self.tied.pop()
        if isinstance(item.part, Result):
            step.results.pop()
            if item.call:
                self.by_tool[item.call.name].pop()
                _put_back(self.answers, (item.call.name, item.call.arguments), item.earlier_answer)
        else:
            step.user.pop()
            if not step.user:
                self.user_steps.pop()

    def newest_answer(self, result: Item) -> Item:
        """Give the newest result of the same call."""
        return self.answers[result.call.name, result.call.arguments] if result.call else result


def _put_back(index: dict[Any, Item], key: Any, earlier: Item | None) -> None:
    if earlier:
        index[key] = earlier
    else:
        del index[key]


def _is_tied(part: Part) -> bool:
    match part:
        case Text():
            return part.cites
        case Call():
            return bool(part.program or part.tie)
        case Result():
            return bool(part.loads_tools) or part.citable
        case Attachment():
            return part.citable
        case ProviderBlock():
            return bool(part.tie) or part.lasting or part.citable or part.cites
    return False


def _bytes_of(entry: Entry) -> int:
    size = _BYTES_PER_MESSAGE
    for part in entry.message.parts:
        size += getsizeof(part.text) * 3 // 2  # its snapshot and its dense spelling take some more
        attachments = part.attachments if isinstance(part, Result) else [part]
        size += sum(len(each.data or "") for each in attachments if isinstance(each, Attachment))
    return size
