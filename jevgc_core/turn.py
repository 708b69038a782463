"""One model call: the history, what it must fit in, and what the agent is about."""

from dataclasses import dataclass, field
from functools import cached_property

from jevgc_core.digest import Focus, Outline, outline_of, values_in
from jevgc_core.history import History, Item, Step
from jevgc_core.layout import Layout
from jevgc_core.rules import names_file, spell_arguments
from jevgc_core.settings import Settings
from jevgc_core.tuning import T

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
    preamble: int = 0
    """A hash of the tools and the system prompt."""
    cache_lost: bool = False
    reopens: bool = False
    """Whether a collection has to look at the older part of the prompt too."""

    @property
    def history(self) -> History:
        return self.layout.history

    def is_pinned(self, item: Item) -> bool:
        if item.ref in self.pins and self.history.items[item.ref] is item:
            return True
        return item.role == "tool" and (item.source in SKILL_TOOLS or self.settings.tools.get(item.source) == "never")

    def anchors(self) -> set[int]:
        """The steps that never fold: the first, the newest, and those of the first and newest user message."""
        users = self.history.users
        return {0, len(self.history.steps) - 1, *((users[0].step, users[-1].step) if users else ())}

    @cached_property
    def task(self) -> Item | None:
        """The user message that set the present task. A much shorter one after it is taken for a nudge."""
        recent = self.history.users[-_TASK_HORIZON:]
        longest = max((item.tokens for item in recent), default=0)
        return next((item for item in reversed(recent) if item.tokens >= longest * T.nudge), None)

    def least(self, step: Step) -> int:
        """The fewest tokens that the step can take while it stays."""
        results = (item.tokens if self.is_pinned(item) else min(item.tokens, STUB_TOKENS) for item in step.results)
        return self.layout.frame(step) + sum(results)

    def limit(self, untouchable: int) -> int:
        """The budget, unless what may not be touched all but fills it."""
        crowded = self.budget - untouchable < max(min(NEWEST_STEP_TOKENS, self.budget // 20), 20)
        return untouchable + NEWEST_STEP_TOKENS * 5 // 4 if crowded else self.budget

    @cached_property
    def focus(self) -> Focus:
        history, focus = self.history, Focus()
        for item in history.users[-4:-1]:
            focus.add(item.text[:_FOCUS_CHARS], T.task * 0.3)
        for text in {item.text[:_FOCUS_CHARS] for item in (self.task, *history.users[-1:]) if item}:
            focus.add(text, T.task * min(1.0, 600 / (len(text) + 1)) ** 0.5)
        for age, step in enumerate(reversed(history.steps[-T.used_steps :])):
            message = history.entries[step.start].message if step.end > step.start else None
            if message and message.role == "assistant":
                text = " ".join(
                    [message.text[-_FOCUS_CHARS:], *(spell_arguments(c)[:_FOCUS_CHARS] for c in message.calls)]
                )
                focus.used |= values_in(text)
                if age < 3:
                    focus.add(text, T.recent * 0.7**age * min(1.0, 600 / (len(text) + 1)) ** 0.5)
        return focus

    def outline(self, item: Item) -> Outline:
        if item.outline is None:
            item.outline = outline_of(item.text, self.focus, verbatim=names_file(item.call))
        return item.outline

    def how_to_recall(self, ref: str, offset: int = 0) -> str:
        if self.recall_tool is None:
            return f"ref {ref}"
        return f'{self.recall_tool}(ref="{ref}"' + (f", offset={offset})" if offset else ")")


def size_words(tokens: int) -> str:
    return f"{tokens} tokens" if tokens < 1000 else f"{tokens / 1000:.1f}k tokens"
