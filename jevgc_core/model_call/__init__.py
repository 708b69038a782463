"""What goes into one model call, and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jevgc_core.conversation.metering import Receipt
from jevgc_core.messages import PLAIN, Codec, Marker
from jevgc_core.model_call.marking import Marking, Spot

__all__ = ["Marking", "ModelCall", "View"]


@dataclass
class ModelCall:
    """What an adapter knows about the model call that is about to be made, and how earlier tries of it went."""

    # The request.
    messages: Sequence[Any]
    thread: str | None = None
    system: str = ""
    """A system prompt that is not among the messages."""
    tools: Sequence[Any] = ()
    """All the tools that the application offers on this call."""
    forced_tools: Sequence[str] = ()
    """The names of the tools that this call must declare."""
    other_schemas: Sequence[Any] = ()
    """Schemas that take room without being among the tools, such as that of a structured output."""
    runs_call_tool: bool = False
    """Whether the adapter passes each reply through `Adapter.real_calls`. Choosing tools then keeps the cache."""
    tools_message: Callable[[Sequence[Mapping[str, Any]]], Any] | None = None
    """Makes the provider's own message for adding tools in mid-conversation, if it has one. It beats `call_tool`."""
    offers_recall: bool | None = None
    """Whether stubs may name the recall tool. By default they do if it is among `tools`."""

    # The model.
    model: str | None = None
    """The model's name, which gives its prices, its cache and its window."""
    window: int | None = None
    """The model's context window in tokens, in place of what its name gives."""
    cache_seconds: float | None = None
    """How long the cache lives, in place of what the model's name gives."""
    cache_minimum: int | None = None
    """The fewest tokens that are cached, in place of what the model's name gives."""
    keep_thinking: bool = False
    """Whether the model needs its signed thinking kept, as Claude does with a manual thinking budget."""
    marking: Marking | None = field(default_factory=Marking)
    """Where cache markers may go. With None, jev-gc places none."""
    has_server_tools: bool = False
    """Whether the provider may run a tool of its own without the usage saying so."""

    # How to collect.
    codec: Codec | None = None
    """Reads and writes the messages. By default it is found from them."""
    keeps_originals: bool = False
    """Whether the caller never hands a view back, so that nothing need be stored for `restore`."""
    budget: int | None = None
    """The budget for this call, in place of the setting `budget_tokens`."""
    fill_budget: bool = False
    """Whether to show all that fits, and so to collect only when the budget forces it."""
    strict: bool = False
    """Whether messages that cannot be read raise `InputError`, rather than go out as they are."""

    # Set by `Adapter` once it has chosen the tools. A framework's adapter leaves these alone.
    added_tokens: int = 0
    """The tokens that `Adapter` adds to the view's messages, to describe tools that are not declared."""
    cache_lost: bool = False
    """Whether `Adapter` has changed what it added to earlier calls, so that the prompt is written anew."""

    # Set by `Adapter` when it tries the call again. A framework's adapter leaves these alone too.
    refused_as_too_long: bool = False
    """Whether the provider refused the last try as too long."""
    refused_for_thinking: bool = False
    """Whether the provider refused an earlier try because its signed thinking was void."""
    instead_of: "View | None" = None
    """An earlier view of these messages that the model never answered. This call takes its place in the statistics."""


@dataclass(frozen=True)
class View:
    """The messages to send."""

    messages: list[Any]
    tokens: int
    """The size of the prompt, with the system prompt and the tool schemas."""
    original_tokens: int
    """The size that the prompt would have had with nothing collected."""
    over_budget: bool = False
    collected: bool = False
    """Whether this call rewrote what was sent before."""
    originals: Sequence[Any] = field(default=(), repr=False, compare=False)
    sources: Sequence[int] = field(default=(), repr=False, compare=False)
    """For each message, its index in `originals`. A message that is unchanged is the same object."""
    receipt: Receipt | None = field(default=None, repr=False, compare=False)
    """The call as it was counted. It is None if the collector failed, and the messages go out as they came."""
    cache_lost: bool = field(default=False, repr=False, compare=False)
    """Whether little of the prompt can be read from the cache, so that changing the tools costs no more."""
    end_marker: Marker | None = field(default=None, repr=False, compare=False)
    """The cache marker for the request's own field, if `Marking.by_field` is set."""
    has_markers: bool = field(default=False, repr=False, compare=False)
    """Whether jev-gc has placed any cache marker."""
    spots: Sequence[Spot] = field(default=(), repr=False, compare=False)
    codec: Codec = field(default=PLAIN, repr=False, compare=False)
    items: Sequence[Any] = field(default=(), repr=False, compare=False)
    """The messages before `codec` has packed them."""

    def with_items(self, items: list[Any], **changes: Any) -> "View":
        return replace(self, messages=self.codec.pack(items), items=items, **changes)

    def without_messages(self) -> "View":
        """Give a copy that can be kept without holding any message in memory."""
        return View(
            [],
            self.tokens,
            self.original_tokens,
            self.over_budget,
            self.collected,
            receipt=self.receipt,
            cache_lost=self.cache_lost,
            spots=self.spots,
            codec=self.codec,
        )

    def history_index(self, at: int) -> int:
        """Give the index of a message's original, counted from after the opening system messages."""
        return self.sources[at] - self.codec.opening_length(self.items)
