"""What goes into one model call, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from jevgc_core.conversation.metering import Receipt
from jevgc_core.messages import Codec


@dataclass
class ModelCall:
    """What an adapter knows about the model call that is about to be made."""

    messages: Sequence[Any]
    thread: str | None = None
    system: str = ""
    """A system prompt that is not among the messages."""
    tools: Sequence[Any] = ()
    """All that the application offers on this call."""
    forced_tools: Sequence[str] = ()
    """The names of the tools that this call must declare."""
    other_schemas: Sequence[Any] = ()
    """Schemas that take room without being among the tools, such as that of a structured output."""
    offers_recall: bool | None = None
    """Whether stubs may name the recall tool. By default they do if it is among `tools`."""

    model: str | None = None
    """The model's name, which gives its prices, its cache and its window."""
    window: int | None = None
    cache_seconds: float | None = None
    cache_minimum: int | None = None
    """These three win over what is known of the model."""
    keep_thinking: bool = False
    """Whether the model needs its signed thinking kept, as Claude does with a manual thinking budget."""

    codec: Codec | None = None
    """By default it is found from the messages."""
    keeps_originals: bool = False
    """Whether the caller never hands a view back, so that nothing need be stored for `restore`."""
    budget: int | None = None
    """In place of the setting."""
    fill_budget: bool = False
    """Whether to show all that fits, and so to collect only when the budget forces it."""
    strict: bool = False
    """Whether messages that cannot be read raise `InputError`, rather than go out as they are."""

    refused_as_too_long: bool = False
    refused_for_thinking: bool = False
    instead_of: "View | None" = None
    """An earlier view of these messages that the model never answered. This call takes its place in the statistics."""


@dataclass(frozen=True)
class View:
    """The messages to send."""

    messages: list[Any]
    tokens: int
    """With the system prompt and the tool schemas."""
    original_tokens: int
    over_budget: bool = False
    collected: bool = False
    """Whether this call rewrote what was sent before."""
    originals: Sequence[Any] = field(default=(), repr=False, compare=False)
    sources: Sequence[int] = field(default=(), repr=False, compare=False)
    """For each message, its index in `originals`. A message that is unchanged is the same object."""
    receipt: Receipt | None = field(default=None, repr=False, compare=False)
    """None if the collector failed, and the messages go out as they came."""
