"""One model call: the history, what it must fit in, and what the agent is about."""

from dataclasses import dataclass, field
from functools import cached_property

from jevgc_core import policy
from jevgc_core.excerpts import Focus, Outline, outline_of, values_in
from jevgc_core.history import History, Item, Step
from jevgc_core.layout import Layout
from jevgc_core.rules import names_file, spell_arguments
from jevgc_core.settings import Settings

SKILL_TOOLS = frozenset({"load_skill", "skills", "Skill"})
STUB_TOKENS = 45  # a result cut down to its size and ref
NEWEST_STEP_TOKENS = 4000
_FOCUS_CHARS = 3000
_TASK_HORIZON = 16


@dataclass
class Turn:
    layout: Layout
    settings: Settings
    budget: int
    overhead: int
    """The system prompt and the tool schemas."""
    recall_tool: str | None
    """Its name, if the model is offered it."""
    pins: set[str]
    revived: dict[str, int] = field(default_factory=dict)
    """Rehydrated refs, each with the number of steps that there were then."""
    verdicts: dict[str, float] = field(default_factory=dict)
    fills: bool = False
    preamble: int = 0
    """A hash of the tools and the system prompt."""
    cache_lost: bool = False
    regrows: bool = False
    """Whether folded steps may come back, because the budget has grown."""
    shallow: int = 0
    """If set, the collection is only for this step, and leaves all before it alone."""
    reopens: bool = False
    """Whether a collection has to look at the older part of the prompt too."""

    @property
    def history(self) -> History:
        return self.layout.history

    def is_pinned(self, item: Item) -> bool:
        if item.ref in self.pins and self.history.items[item.ref] is item:
            return True
        if item.role != "tool" or item.call is None:
            return False
        if item.call.name in SKILL_TOOLS:  # of a skill that was loaded twice, one copy is enough
            return self.history.items[item.ref] is item
        return self.settings.tools.get(item.call.name) == "never"

    def has_early(self, step: Step) -> bool:
        return bool(self.settings.tools) and any(map(self.is_early, step.results))

    def is_early(self, item: Item) -> bool:
        return self.settings.tools.get(item.source) == "early"

    @cached_property
    def required(self) -> set[int]:
        """The steps that do not fold: the first, the newest, the first and newest user message's, and the pinned."""
        history, items = self.history, self.history.items
        numbers = {0, len(history.steps) - 1, *(item.step for item in history.users[:1] + history.users[-1:])}
        numbers.update(items[ref].step for ref in (*self.pins, *self.revived) if ref in items)
        for tool, results in history.by_tool.items():
            if tool in SKILL_TOOLS or self.settings.tools.get(tool) == "never":
                numbers.update(item.step for item in results if self.is_pinned(item))
        if opener := self.thinking_opener:
            numbers.add(opener.number)
        return numbers

    @cached_property
    def thinking_opener(self) -> Step | None:
        """This turn's first step, if its thinking is signed. With a fixed thinking budget, Claude requires it."""
        history, layout = self.history, self.layout
        number = self.asked_step + 1
        if number >= len(history.steps) or number in layout.gone or number in layout.hosts:
            return None
        step = history.steps[number]
        return step if history.entries[step.start].message.bound and step.start not in layout.bare else None

    @cached_property
    def task(self) -> Item | None:
        """The user message that set the present task. A much shorter one after it is taken for a nudge."""
        recent = self.history.users[-_TASK_HORIZON:]
        longest = max((item.tokens for item in recent), default=0)
        return next((item for item in reversed(recent) if item.tokens >= longest * policy.NUDGE), None)

    @property
    def task_step(self) -> int:
        return self.task.step if self.task else 0

    @property
    def asked_step(self) -> int:
        """The step of the newest user message."""
        return self.history.users[-1].step if self.history.users else 0

    def is_recent(self, step: Step) -> bool:
        """Whether it belongs to the present task, or came just before."""
        return self.fills or step.number >= self.task_step - policy.STEPS_BEFORE_TASK

    def least(self, step: Step) -> int:
        """The fewest tokens that the step can take while it stays."""
        results = (item.tokens if self.is_pinned(item) else min(item.tokens, STUB_TOKENS) for item in step.results)
        return self.layout.frame(step) + sum(results)

    def limit(self) -> int:
        """The budget, unless what may not be touched all but fills it."""
        untouchable = self.overhead + sum(self.least(self.history.steps[number]) for number in self.required)
        crowded = self.budget - untouchable < max(min(NEWEST_STEP_TOKENS, self.budget // 20), STUB_TOKENS)
        return untouchable + NEWEST_STEP_TOKENS * 5 // 4 if crowded else self.budget

    @cached_property
    def focus(self) -> Focus:
        history, focus = self.history, Focus()
        for item in history.users[-4:-1]:
            focus.add(item.text[:_FOCUS_CHARS], policy.TASK_FOCUS * 0.3)
        for text in {item.text[:_FOCUS_CHARS] for item in (self.task, *history.users[-1:]) if item}:
            focus.add(text, policy.TASK_FOCUS * min(1.0, 600 / (len(text) + 1)) ** 0.5)
        for age, step in enumerate(reversed(history.steps[max(len(history.steps) - policy.USED_STEPS, 1) :])):
            if step.used is None or age < 3:
                message = history.entries[step.start].message
                calls = (spell_arguments(call)[:_FOCUS_CHARS] for call in message.calls)
                text = " ".join([message.text[-_FOCUS_CHARS:], *calls])
                step.used = step.used or values_in(text)
                if age < 3:
                    focus.add(text, policy.STEP_FOCUS * 0.7**age * min(1.0, 600 / (len(text) + 1)) ** 0.5)
            focus.used |= step.used
        return focus

    def outline(self, item: Item) -> Outline:
        if item.outline is None:
            item.outline = outline_of(item.text, self.focus, verbatim=names_file(item.call))
        return item.outline

    def how_to_recall(self, ref: str) -> str:
        return f"ref {ref}" if self.recall_tool is None else f'{self.recall_tool}(ref="{ref}")'


def size_words(tokens: int) -> str:
    return f"{tokens} tokens" if tokens < 1000 else f"{tokens / 1000:.1f}k tokens"
