"""All that planning may know of one model call."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from jevgc_core.billing import Tariff
from jevgc_core.conversation.history import History, Item
from jevgc_core.conversation.layout import Layout
from jevgc_core.conversation.memo import Memo
from jevgc_core.conversation.records import Summary
from jevgc_core.digest import Focus
from jevgc_core.messages.calls import Action, action_of
from jevgc_core.settings import Settings

FADING_STEPS = 80
FADING_TURNS = 2
FADING_USER_TOKENS = 1500
"""What was said or done is worth half after each of these: so many steps, turns, or tokens of new requests."""
_FOCUS_CHARS = 3000
_WEIGHED_USER_STEPS = 200


@dataclass(frozen=True)
class Situation:
    """Sizes are in estimated tokens."""

    layout: Layout
    settings: Settings
    tariff: Tariff
    budget: int
    overhead: int
    """What the system messages and the tool schemas take."""
    memo: Memo
    recall_tool: str | None = None
    """Its name, if the model is offered it."""
    pins: Collection[str] = ()
    revived: Mapping[str, int] = field(default_factory=dict)
    """The rehydrated refs, each with the number of steps that there were then."""
    verdicts: Mapping[str, float] = field(default_factory=dict)
    """Jev's chance that a result is still needed, by ref."""
    summary: Summary | None = None
    fill_budget: bool = False
    """Whether the caller wants all that fits to be shown, whatever it costs."""
    strips_thinking: bool = True
    refused: bool = False
    """Whether the provider has just refused the prompt as too long."""
    upgraded: bool = False
    """Whether the last prompt was made under store format 1."""
    preamble_changed: bool = False
    """Whether the tools or the system prompt differ from those of the last call."""
    cache_expired: bool = False

    @property
    def history(self) -> History:
        return self.layout.history

    @property
    def tokens(self) -> int:
        """The prompt as it stands."""
        return self.overhead + self.layout.total()

    @property
    def cache_lost(self) -> bool:
        return self.preamble_changed or self.cache_expired or self.upgraded

    @property
    def expiries(self) -> int:
        """How many collections have found the cache expired, with one that is made now."""
        return self.layout.collection.expiries + self.cache_expired

    @property
    def is_just_collected(self) -> bool:
        """Whether the last collection was made for this very history."""
        made_for = self.layout.collection.made_for
        return bool(made_for) and made_for == self.history.link(len(self.history)).hex()

    def action(self, item: Item) -> Action:
        """Read the call that an item is or answers."""
        call = item.call
        return self.memo.remembered(("action", call.arguments), lambda: action_of(call)) if call else Action({})

    def arguments(self, item: Item) -> dict[str, str]:
        return self.action(item).arguments

    def texts_of(self, item: Item) -> Iterable[str]:
        """Give an item's text as it is shown, or a call's arguments without their escapes."""
        return self.arguments(item).values() if item.call is item.part else [self.layout.text(item)]

    def fading(self, step: int, *, by_turns: bool = True) -> float:
        """Give how much of its interest an old step has kept, from 1 down to 0.

        With `by_turns`, each turn that has ended since takes some, as the answer which ended it has summed it up.
        """
        numbers, asked_since = self._asked_since
        place = bisect_left(numbers, step)
        by_age = 1 + ((len(self.history.steps) - step) / FADING_STEPS) ** 2
        by_requests = 1 + (asked_since[place] / FADING_USER_TOKENS) ** 2
        turns = len(numbers) - place if by_turns else 0
        return 1 / (by_age * by_requests * (1 + turns / FADING_TURNS))

    @cached_property
    def _asked_since(self) -> tuple[list[int], list[int]]:
        """Give the numbers of the steps in which the user said something new, and its tokens from each one on."""
        sizes = {
            step.number: size
            for step in self.history.user_steps[-_WEIGHED_USER_STEPS:]
            if (size := sum(item.tokens for item in step.user if item.text and not item.earlier_twin))
        }
        return list(sizes), list(accumulate(reversed(sizes.values()), initial=0))[::-1]

    @cached_property
    def focus(self) -> Focus:
        """What the agent is about: the user's latest requests, and its own latest steps."""
        history, focus = self.history, Focus()
        for back, step in enumerate(reversed(history.user_steps[-3:])):
            focus.add(" ".join(item.text[-_FOCUS_CHARS:] for item in step.user), 0.5**back)
        for back, step in enumerate(reversed(history.steps[-3:])):
            texts = [text for item in step.reply for text in self.texts_of(item)]
            focus.add(" ".join(text[:_FOCUS_CHARS] for text in texts), 0.7 ** (back + 1))
        return focus
