"""What the store keeps of a conversation beside its originals. A record never changes once it is made."""

import json
import time
from dataclasses import dataclass, field
from enum import Enum
from functools import cache
from hashlib import sha256
from typing import Annotated, Any, Literal, NamedTuple
from uuid import uuid4

from pydantic import Field, TypeAdapter

from jevgc_core.conversation.history import EMPTY_START, Anchor

Form = Literal["whole", "dense", "repeat", "excerpts", "folded"]
"""How an item is shown: as it is, respelt, as a pointer to an equal one, in part, or only in the ledger."""


class Tier(str, Enum):
    HOT = "hot"
    WARM = "warm"
    COLD = "cold"

    def __str__(self) -> str:
        return self.value


def tier_of(form: Form) -> Tier:
    return {"excerpts": Tier.WARM, "folded": Tier.COLD}.get(form, Tier.HOT)


class Change(NamedTuple):
    """How one item is shown from now on."""

    message: int
    place: int
    ref: str
    form: Form
    text: str = ""
    """The text to send. It is empty for `whole` and `dense`, which follow from the original."""
    attachments: int = 0
    """How many of a result's attachments are sent with the text."""


class Page(NamedTuple):
    """A page of the ledger. It goes before the text of a result, or after the words of the user."""

    message: int
    place: int
    text: str
    first_step: int
    """The earliest step that has to be told again if the page goes."""


class Move(NamedTuple):
    """One item's change of tier, for the log."""

    ref: str
    source: str
    before: str
    after: str
    reason: str
    tokens: int


class ViewHash(NamedTuple):
    """The hash of the first `length` messages that were sent, which stand for the first `covers` originals."""

    hash: str
    length: int
    covers: int


class Summary(NamedTuple):
    """A model's summary of the steps up to and with `last_step`."""

    last_step: int
    text: str


class CallEntry(NamedTuple):
    """One model call. Tokens are the model's, and bills are in tokens at the plain price.

    A later entry with the same anchor and time corrects an earlier one.
    """

    anchor: Anchor
    at: float
    preamble: int
    """A hash of the tools and the system prompt."""
    collection: str
    """The id of the last collection that shaped its prompt."""
    tokens: int
    original_tokens: int
    cache_reads: int
    bill: float
    original_bill: float
    scale: float
    """How many of the model's tokens one estimated token is."""
    uncached_calls: int = 0
    """How many calls in a row the provider reported no cache reads where some were due."""
    thinking_tokens: int = 0
    """What the provider reported for the thinking in its reply."""
    long_lived: bool = False
    """Whether the provider last reported writes to its long-lived cache."""
    marked: tuple[tuple[int, bool], ...] = ()
    """The messages that may come back with a cache marker of ours, each with whether its content was a string."""


@dataclass(frozen=True, kw_only=True)
class _Record:
    id: str = field(default_factory=lambda: uuid4().hex[:16])
    created: float = field(default_factory=time.time)


@dataclass(frozen=True, kw_only=True)
class Rewrite(_Record):
    """A decision on how to show any history that starts with `anchor`. It follows the rewrite `parent`."""

    parent: str
    anchor: Anchor
    history_length: int
    budget: int = 0
    changes: tuple[Change, ...] = ()
    moves: tuple[Move, ...] = ()
    view: ViewHash | None = None


@dataclass(frozen=True, kw_only=True)
class Admission(Rewrite):
    """How new results are first sent."""

    kind: Literal["admission"] = "admission"


@dataclass(frozen=True, kw_only=True)
class Collection(Rewrite):
    """A change to what has been sent before."""

    kind: Literal["collection"] = "collection"
    reason: str
    made_for: str = ""
    """The hash of the whole history, with the user's newest words."""
    start: int = 0
    """All before this step stays as it is. It is 0 in a major collection."""
    first_edit: int = 0
    """The first message that is sent otherwise than before. The cache holds up to there."""
    folded: tuple[int, ...] = ()
    """The steps that leave the message list."""
    unfolded: tuple[int, ...] = ()
    pages: tuple[Page, ...] = ()
    """The new pages of the ledger, which take the place of every page from `start` on."""
    told: tuple[int, ...] = ()
    """The steps that later ledgers may tell of, however old they are."""
    recalled: Page | None = None
    """Passages that the user has just asked about."""
    passages: int = 0
    listing: str = ""
    """The ref of the list of the newly folded steps."""
    summary: Summary | None = None
    stripped: tuple[int, ...] = ()
    """The messages whose signed thinking is no longer sent."""
    verdicts: dict[str, float] = field(default_factory=dict)
    revived: dict[str, int] = field(default_factory=dict)
    """The rehydrated refs, each with the number of steps that there were then."""
    rehydrations_seen: int = 0
    expiries: int = 0
    """How many collections have found the cache expired, up to this one."""
    least_worth: float = 0
    """What a detail had to be worth to stay in the ledger."""
    free_tokens: int = 0
    """The room that there was for the ledger."""
    ceiling: int = 0
    """A budget learnt from a provider's refusal."""
    ceiling_model: str = ""
    """The name of the model that refused, if it is known. The ceiling does not hold for a model of another name."""
    tokens_before: int = 0
    tokens_after: int = 0


@dataclass(frozen=True, kw_only=True)
class RetiredRewrite(Rewrite):
    """A rewrite from store format 1. It shapes no new prompt, but its view can be restored and its refs followed."""

    kind: Literal["retired"] = "retired"
    reason: str = ""
    """Why the collection was made. It is empty for an admission."""
    listing: str = ""
    tokens_before: int = 0
    tokens_after: int = 0


@dataclass(frozen=True, kw_only=True)
class Pin(_Record):
    """An item is to stay verbatim for good."""

    kind: Literal["pin"] = "pin"
    ref: str
    anchor: Anchor = EMPTY_START
    """The pin holds for the histories that start with this."""


@dataclass(frozen=True, kw_only=True)
class Rehydration(_Record):
    """An item is to be shown whole again."""

    kind: Literal["rehydration"] = "rehydration"
    ref: str
    anchor: Anchor = EMPTY_START
    """The item comes back in the histories that start with this."""


@dataclass(frozen=True, kw_only=True)
class Recall(_Record):
    """The model asked for something hidden."""

    kind: Literal["recall"] = "recall"
    ref: str


@dataclass(frozen=True, kw_only=True)
class Observation(_Record):
    """A span without its text, which is in the archive. With no name it is a task, held in `arguments`."""

    kind: Literal["observation"] = "observation"
    ref: str
    name: str
    arguments: str
    failed: bool = False
    content: str = ""
    """The hash of its text."""


@dataclass(frozen=True, kw_only=True)
class CallLog(_Record):
    """Some model calls, written together so that most calls need no write."""

    kind: Literal["calls"] = "calls"
    calls: tuple[CallEntry, ...]


Record = Admission | Collection | RetiredRewrite | Pin | Rehydration | Recall | Observation | CallLog


def rewrite_id(*decision: Any) -> str:
    """Name a rewrite by what it does, so that two processes that decide alike make one record."""
    return sha256(json.dumps(decision).encode()).hexdigest()[:16]


def dump_record(record: Record) -> str:
    return json.dumps(vars(record), separators=(",", ":"))


def load_record(body: str) -> Record:
    return _reader().validate_python(json.loads(body))


@cache
def _reader() -> TypeAdapter[Record]:
    return TypeAdapter(Annotated[Record, Field(discriminator="kind")])
