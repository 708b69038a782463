"""What the store keeps of each decision. A record never changes once it is made."""

import json
import time
from dataclasses import dataclass, field
from enum import Enum
from hashlib import sha256
from typing import Literal, NamedTuple

How = Literal["whole", "dense", "twin", "paged", "digest", "ledger"]
Kind = Literal["admission", "collection", "pin", "rehydrate", "recall", "observation"]


class Tier(str, Enum):
    HOT = "hot"
    WARM = "warm"
    COLD = "cold"

    def __str__(self) -> str:
        return self.value


class Change(NamedTuple):
    """How one item is shown from now on."""

    message: int
    slot: int
    how: How
    text: str = ""
    """Empty for `whole` and `dense`, which follow from the original."""


class Move(NamedTuple):
    ref: str
    source: str
    before: str
    after: str
    reason: str
    tokens: int


@dataclass
class Record:
    """It applies to a history that starts with the `length` messages hashed in `prefix`, after record `parent`."""

    kind: Kind
    reason: str = ""
    parent: str = ""
    length: int = 0
    prefix: str = ""
    changes: list[Change] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    gone: list[int] = field(default_factory=list)
    """Steps that leave the message list."""
    back: list[int] = field(default_factory=list)
    host: int | None = None
    """The folded step that stays to carry the ledger; 0 for the first user message."""
    index: str = ""
    """A listing of the newly folded steps with all their refs."""
    bare: list[int] = field(default_factory=list)
    """Messages whose signed reasoning is no longer sent."""
    verdicts: dict[str, float] = field(default_factory=dict)
    recalled: list[tuple[str, str]] = field(default_factory=list)
    """The passages, each with its ref, that the newest user message asked about."""
    revived: dict[str, int] = field(default_factory=dict)
    wishes: int = 0
    """How many of the thread's `rehydrate` records have been honoured."""
    budget: int = 0
    ceiling: int = 0
    """A budget learnt from a provider's refusal."""
    ref: str = ""
    """What a pin, a rehydration, a recall or an observation is about."""
    tokens: tuple[int, int] = (0, 0)
    """The prompt before and after."""
    view: str = ""
    """The hash of the view's first `view_length` messages, which stand for the first `covers` originals."""
    view_length: int = 0
    covers: int = 0
    id: str = ""
    created: float = field(default_factory=time.time)

    def seal(self) -> "Record":
        """Name it by what it does, so that two processes that decide alike make one record."""
        unique = self.created if self.ref else ""
        decision = (self.kind, self.parent, self.prefix, self.changes, self.gone, self.bare, self.ceiling, self.wishes)
        self.id = sha256(json.dumps([*decision, self.back, self.ref, unique]).encode()).hexdigest()[:16]
        return self

    def dumps(self) -> str:
        """Without the fields that have their default."""
        return json.dumps({key: value for key, value in vars(self).items() if value != _DEFAULTS.get(key, self)})

    @classmethod
    def loads(cls, text: str) -> "Record":
        record = cls(**json.loads(text))
        record.changes = [Change(*change) for change in record.changes]
        record.moves = [Move(*move) for move in record.moves]
        record.recalled = [(ref, passage) for ref, passage in record.recalled]
        record.tokens = (record.tokens[0], record.tokens[1])
        return record


_DEFAULTS = {key: value for key, value in vars(Record("admission")).items() if key not in ("kind", "created")}
