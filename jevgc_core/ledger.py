"""The story of the folded steps: what was said, what was called, how it ended, and the refs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from jevgc_core import policy, reminders
from jevgc_core.excerpts import GAP, Outline, Part, fit, prose_outline, weights
from jevgc_core.excerpts.outline import Piece
from jevgc_core.history import TEXT, Item, Step
from jevgc_core.rules import changes_something, describe, error_of, is_stale
from jevgc_core.turn import Turn, size_words

CALL_CHARS, ACTION_CHARS = 90, 130
MAX_WINDOW_CHARS = 400_000
TINY_RESULT_TOKENS = 25
SENTENCES_PER_STEP = 6
_TAG = re.compile(r"<(\w+)>(?=[^<\n]+</\1>)|</?[a-z_]+>")


def index_of(turn: Turn, steps: Sequence[Step]) -> str:
    """Every ref of some newly folded steps. Each listing links to the one before, so the ledger needs one ref."""
    lines = []
    for step in steps:
        lines.append(f"Step {step.number}")
        for entry in turn.history.entries[step.start : step.end]:
            message, refs = entry.message, {item.slot: _sized(item) for item in entry.items}
            if message.text and message.role != "system":
                lines.append(f"  {message.role}: {_quoted(message.text, refs.get(TEXT))}")
            lines += [
                f"  called {c.name} {_quoted(c.arguments, refs.get(-2 - at))}" for at, c in enumerate(message.calls)
            ]
            lines += [f"  result of {item.source}: {_sized(item)}" for item in entry.items if item.role == "tool"]
    earlier = next(reversed(turn.layout.indexes), None)
    return "\n".join([*lines, *([f"Steps folded earlier: {earlier}"] if earlier else [])])


def _sized(item: Item) -> str:
    return f"{item.ref}, {size_words(item.tokens)}"


def _quoted(text: str, ref: str | None) -> str:
    return text if ref is None or len(text) <= 100 else f"{' '.join(text[:100].split())}{GAP} [{ref}]"


@dataclass
class _Story:
    """The candidates for the ledger, as parts to choose from and the way to print each."""

    quoted: set[str]
    """User messages that the page gives whole, apart from the story."""
    parts: list[Part] = field(default_factory=list)
    rows: list[tuple[int, str]] = field(default_factory=list)
    """Per part: its step, and what goes before its text."""

    def add(self, step: Step, prefix: str, part: Part) -> int:
        self.parts.append(part)
        self.rows.append((step.number, prefix))
        return len(self.parts) - 1

    def tell(self, texts: Sequence[str]) -> list[str]:
        lines, current = [], None
        for (number, prefix), text in zip(self.rows, texts, strict=True):
            if text := text.strip("\n"):
                lines.append(f"{number}. " * (number != current) + prefix + text)
                current = number
        return lines


def write_ledger(
    turn: Turn, folded: Sequence[Step], index_ref: str, tokens: float, visible: str, *, with_tools: bool
) -> str:
    """Older entries thin out to fit `tokens`. Without `with_tools` it holds nothing that a tool wrote."""
    count = turn.history.count
    size = sum(step.frame + sum(item.tokens for item in step.results) for step in folded)
    span = f"steps {folded[0].number}-{folded[-1].number}" if len(folded) > 1 else f"step {folded[0].number}"
    place = ", in place of this call's result" if with_tools else ""
    head = f"[Ledger of {span} ({size_words(size)}){place}. Full list: {turn.how_to_recall(index_ref)}]"
    room = tokens - count(head)
    user_room = min(room * policy.USER_OF_LEDGER, max(policy.USER_TOKENS, turn.budget * policy.USER))
    quoted = reminders.user_messages(turn, folded, user_room)
    errors = reminders.errors(turn, folded, room * policy.ERRORS_OF_LEDGER) if with_tools else {}
    story = _Story({item.text for item in quoted})
    for step in _window(folded, tokens):
        _add_step(turn, story, step, with_tools)

    def compose(texts: list[str]) -> str:
        told = "\n".join(story.tell(texts))
        untold = [line for error, line in errors.items() if error not in told]
        lists = (("The user said:", [*quoted.values()]), ("Errors:", untold))
        return "\n".join([head, *(line for title, lines in lists if lines for line in (title, *lines)), told]).rstrip()

    return fit(story.parts, turn.focus, tokens, count, compose, visible=visible, price=weights.LEDGER_PRICE)


def _window(folded: Sequence[Step], tokens: float) -> Sequence[Step]:
    """The newest folded steps, as many as could have an entry. It bounds the work of a collection."""
    window = folded[-max(int(tokens / weights.ENTRY_TOKENS), 4) :]
    chars = 0
    for place in range(len(window) - 1, 0, -1):
        chars += sum(min(len(item.text), MAX_WINDOW_CHARS // 4) for item in window[place].results)
        if chars > MAX_WINDOW_CHARS:
            window = window[place:]
            break
    for step in reversed(folded[: len(folded) - len(window)]):
        if not step.told:
            break
        step.told.clear()  # it will not be told again
        for item in step.results:
            item.outline = None
    return window


def _add_step(turn: Turn, story: _Story, step: Step, with_tools: bool) -> None:
    age = len(turn.history.steps) - step.number
    current = step.number >= turn.task_step
    weight = 1 / (1 + age / policy.HALF_WEIGHT_AGE)
    weight *= weights.JUST_NOW if age <= weights.JUST_NOW_STEPS else 1.0 if current else weights.EARLIER_TASK

    # Of a task that is long over, the results would not be chosen, and need not be ranked.
    faded = not current and age > policy.EARLIER_TASK_STEPS

    for index, entry in enumerate(turn.history.entries[step.start : step.end], step.start):
        role, text = entry.message.role, entry.message.text
        if text and role in ("user", "assistant") and text not in story.quoted and (step.spoken or not faded):
            if (index, TEXT) not in step.told:
                step.told[index, TEXT] = prose_outline(text, None if step.spoken else SENTENCES_PER_STEP)
            own = weights.FINAL_ANSWER if step.spoken else weights.AGENT_SAID
            prefix, factor = ("User: ", weights.USER_SAID) if role == "user" else ("I said: ", own)
            story.add(step, prefix, Part(step.told[index, TEXT], weight * factor))
        for item in entry.items if with_tools else ():
            if item.role == "tool":
                _add_result(turn, story, step, item, weight, current, faded)


def _add_result(turn: Turn, story: _Story, step: Step, item: Item, weight: float, current: bool, faded: bool) -> None:
    tiny = item.tokens <= TINY_RESULT_TOKENS and not item.has_media
    if (item.index, item.slot) not in step.told:
        outcome = (" ".join(_TAG.sub(r"\1 ", item.text).split()) or "nothing") if tiny else item.ref
        acts = changes_something(item.call)
        call = describe(item.call, ACTION_CHARS if acts else CALL_CHARS)
        line = f"{call} -> {'failed ' * bool(error_of(item))}{outcome}"
        step.told[item.index, item.slot] = Outline(
            [Piece(line, weights.ACTION if acts else weights.CALL)], lambda _: line
        )
    weight *= (weights.STALE if is_stale(item, turn.history) else 1) * (0.5 + turn.verdicts.get(item.ref, 0.5))
    told = story.add(step, "", Part(step.told[item.index, item.slot], weight))
    if not tiny and not faded:
        outline = turn.outline(item)
        weight *= weights.DATA_RESULT if outline.data else weights.TEXT_RESULT
        weight *= min(max(weights.SHORT_RESULT_TOKENS / item.tokens, 0.6), 6.0) ** 0.5
        story.add(step, "", Part(outline, weight, under=told, names=current))
