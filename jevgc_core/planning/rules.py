"""What has to stay in the prompt, whatever it costs."""

from collections.abc import Iterable, Sequence

from jevgc_core.conversation.history import Item, Step
from jevgc_core.conversation.layout import Layout
from jevgc_core.messages import ProviderBlock, Result
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.skill_files import is_kept_skill_file, kept_skill_files

SKILL_TOOLS = frozenset({"load_skill", "skills", "Skill"})
TODO_TOOL = "write_todos"
"""LangChain's tool. Each call holds the whole list, and the model has no other way to see it."""
WORKING_STEPS = 3
"""How many of the newest steps the agent is taken to be working with."""
REVIVED_STEPS = 3
"""For how many steps a rehydrated item is shown whole."""
STUB_TOKENS = 60
"""What a result takes when only its size and its ref are left."""
EXCERPTS_SHARE = 0.3
"""The share of the budget that an outsize result or pasted document is cut down to."""
NEWEST_STEP_TOKENS = 4000
"""What the newest results get even where that takes the prompt over its budget."""
_LEAST_PASTE_TOKENS = 300
_MOST_WITH_REVIVED = 0.8  # of the budget, since the ledger and the newest results need the rest


def stays_verbatim(situation: Situation, item: Item) -> bool:
    """Tell whether the item is pinned, a loaded skill, or the result of a tool that is never collected."""
    is_newest_copy = situation.history.items[item.ref] is item
    if item.ref in situation.pins and is_newest_copy:
        return True
    if is_kept_skill_file(situation, item):
        return True
    if item.role != "tool":
        return False
    if item.source in SKILL_TOOLS:
        return is_newest_copy
    return situation.settings.tools.get(item.source) == "never"


def is_untouchable(situation: Situation, item: Item) -> bool:
    """Tell whether an item keeps its bytes for as long as its step stays, as one must that a program parses."""
    if isinstance(item.part, ProviderBlock) or (
        isinstance(item.part, Result) and item.part.loads_tools and not item.text
    ):
        return True
    return bool(item.call and item.call.program) or stays_verbatim(situation, item)


def is_collected_early(situation: Situation, item: Item) -> bool:
    return situation.settings.tools.get(item.source) == "early" and not is_untouchable(situation, item)


def revived_items(layout: Layout, rehydrations: Sequence[str]) -> dict[str, int]:
    """Give the rehydrated refs that still count, each with the number of steps that there were when it came back."""
    steps, last = len(layout.history.steps), layout.collection
    revived = {ref: then for ref, then in last.revived.items() if steps - then <= REVIVED_STEPS}
    return revived | {ref: steps for ref in rehydrations[last.rehydrations_seen :] if ref in layout.history.items}


def required_steps(situation: Situation) -> set[int]:
    """List the steps that cannot fold: the first and the newest, the user's request, and what is kept verbatim."""
    history, layout = situation.history, situation.layout
    numbers = {0, len(history.steps) - 1}
    numbers.update(step.number for step in history.user_steps[:1] + history.user_steps[-1:])
    numbers.update(history.items[ref].step for ref in situation.pins if ref in history.items)
    numbers.update(item.step for item in kept_skill_files(situation))
    for tool in SKILL_TOOLS.union(situation.settings.tools).intersection(history.by_tool):
        numbers.update(item.step for item in history.by_tool[tool] if stays_verbatim(situation, item))
    for item in reversed(history.by_tool.get(TODO_TOOL, [])):
        if isinstance(item.part, Result) and not item.part.failed:
            numbers.add(item.step)
            break

    if (request := history.turn_start) is not None:
        numbers.add(request)
        # With a fixed thinking budget, Claude requires the thinking that opens the turn.
        opener = history.steps[request + 1 : request + 2]
        if opener and not situation.strips_thinking and layout.signed_thinking(opener[0]):
            numbers.update({opener[0].number}.difference(layout.folded))

    loaders: dict[str, int] = {}
    for item in history.tied:
        if isinstance(item.part, Result):
            loaders.update(dict.fromkeys(item.part.loads_tools, item.step))
        elif isinstance(item.part, ProviderBlock) and item.part.lasting:
            numbers.add(item.step)
    required = with_ties(situation, numbers.union(loaders.values()))
    return _with_revived(situation, required) if situation.revived else required


def _with_revived(situation: Situation, required: set[int]) -> set[int]:
    """Add the steps of the rehydrated items, latest first, for as long as they leave the budget room to hold."""
    history, share = situation.history, situation.budget * EXCERPTS_SHARE
    spare = situation.budget * _MOST_WITH_REVIVED - _least_prompt(situation, required)
    refs = [ref for ref in situation.revived if ref in history.items]
    for number in dict.fromkeys(history.items[ref].step for ref in reversed(refs)):
        added = with_ties(situation, [number]) - required
        # Twice, since a step that comes back splits the ledger, and the new page keeps a step to carry it.
        tokens = 2 * sum(_least_step(situation, history.steps[each]) for each in added)
        if share > 0 and tokens <= spare:
            required = required | added
            share, spare = share - tokens, spare - tokens
    return required


def with_ties(situation: Situation, numbers: Iterable[int]) -> set[int]:
    """Add to some steps all those that a provider would refuse them without."""
    tied, steps = situation.history.tied, set(numbers)
    while tied:
        own = [item for item in tied if item.step in steps]
        ties = {getattr(item.part, name, "") for item in own for name in ("tie", "program")} - {""}
        needed = {item.step for item in tied if getattr(item.part, "tie", "") in ties}
        # Citations number the documents that were sent, so one that was folded by then must stay away.
        last_citation = max((item.message for item in own if getattr(item.part, "cites", False)), default=-1)
        cited = {item.step for item in tied if getattr(item.part, "citable", False) and item.message <= last_citation}
        needed |= cited.difference(situation.layout.folded)
        if needed <= steps:
            break
        steps |= needed
    return steps


def working_steps(situation: Situation) -> list[Step]:
    """List the newest steps of the present turn, newest first."""
    steps = []
    for step in reversed(situation.history.steps[-WORKING_STEPS:]):
        if not step.has_calls or step.number in situation.layout.folded:
            break
        steps.append(step)
    return steps


def paste_tokens(situation: Situation) -> float:
    """Give the size under which the user's words are never cut."""
    return max(situation.budget * EXCERPTS_SHARE, _LEAST_PASTE_TOKENS)


def frame_tokens(situation: Situation, step: Step) -> int:
    """Count a step without its results and the user's parts, as a collection would leave it."""
    layout = situation.layout
    return layout.frame(step) - (sum(layout.signed_thinking(step).values()) if situation.strips_thinking else 0)


def least_tokens(situation: Situation, item: Item) -> float:
    """Give the fewest tokens that a result or a part of the user's can take while its step stays."""
    if is_untouchable(situation, item):
        return item.tokens
    return min(item.tokens, paste_tokens(situation) if item.role == "user" else STUB_TOKENS)


def prompt_limit(situation: Situation) -> float:
    """Give the budget, unless what may not be touched all but fills it."""
    least = _least_prompt(situation, required_steps(situation))
    if situation.budget - least >= max(min(NEWEST_STEP_TOKENS, situation.budget / 20), STUB_TOKENS):
        return situation.budget
    return max(least + NEWEST_STEP_TOKENS * 1.25, situation.budget)


def _least_step(situation: Situation, step: Step) -> float:
    return frame_tokens(situation, step) + sum(least_tokens(situation, item) for item in step.results + step.user)


def _least_prompt(situation: Situation, numbers: Iterable[int]) -> float:
    return situation.overhead + sum(_least_step(situation, situation.history.steps[number]) for number in numbers)
