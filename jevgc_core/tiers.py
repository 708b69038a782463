"""Sort the steps into tiers. The budget says how much goes; the rules and the ranking only say what."""

from dataclasses import dataclass, field

from jevgc_core import policy
from jevgc_core.admission import TOO_LARGE
from jevgc_core.history import Item, Step
from jevgc_core.records import Tier
from jevgc_core.rules import is_stale
from jevgc_core.stubs import waterline
from jevgc_core.turn import STUB_TOKENS, Turn

WORKING_STEPS = 3
MIN_LEDGER_TOKENS = 90
REVIVED_STEPS = 3
FILLED_SHARE = 0.4
MAX_REGROWN_STEPS = 2000
SMALL_BUDGET = 16_000


@dataclass
class Plan:
    frozen: int
    """Steps before this one stay exactly as they are, and so stay cached."""
    limit: int
    room: float
    """What is left of `limit` after all that is kept so far."""
    kept: dict[int, Step] = field(default_factory=dict)
    caps: dict[Item, tuple[float, str]] = field(default_factory=dict)
    """Results of kept steps that are cut down: to what size, and why."""
    open: list[Step] = field(default_factory=list)
    """What no rule has settled, newest first."""
    ledger: float = 0
    """The most that the ledger's new page may take."""
    warm: float = 0
    cramped: bool = False
    """Whether the frozen part leaves too little room."""


def apply_rules(turn: Turn, frozen: int = 0, reserve: int = 0) -> Plan:
    """Keep what the rules keep, in order of need."""
    layout, steps, budget = turn.layout, turn.history.steps, turn.budget
    required = [steps[number] for number in sorted(turn.required, reverse=True)]
    limit = turn.limit()
    required = [step for step in required if step.number >= frozen]
    old = [step for step in layout.live if step.number < frozen]
    room = limit - turn.overhead - reserve - sum(map(turn.least, required)) - sum(map(layout.size, old))
    plan = Plan(frozen, limit, room, {step.number: step for step in (*old, *required)})
    others = [
        step for step in reversed(layout.live) if step.number not in plan.kept and step.number not in layout.hosts
    ]
    plan.ledger = min(MIN_LEDGER_TOKENS + budget * 0.02, room / 2) if others or layout.hosts else 0
    plan.room -= plan.ledger

    def keep(step: Step, room: float, digested: bool = False) -> bool:
        caps = {
            item: (digest_tokens(turn, item), "its tool is collected early" if turn.is_early(item) else "aged")
            for item in (step.results if digested or turn.settings.tools else ())
            if digested or turn.is_early(item)
        }
        size = full_size(turn, step, caps)
        if size > min(room, plan.room):
            plan.cramped |= size <= room
            return False
        plan.kept[step.number] = step
        plan.caps.update(caps)
        plan.room -= size
        return True

    for step in required:
        _fit_results(turn, plan, step)
    if limit > budget:  # the extra room is for the newest step alone
        plan.room = min(plan.room, budget * policy.HEADROOM)
    plan.cramped = any(reason == TOO_LARGE for _, reason in plan.caps.values())

    # The agent is still working with the newest steps of this turn.
    recent = layout.size(steps[-1])
    for step in others[: WORKING_STEPS - 1]:
        before = plan.room
        in_hand = step.number > turn.asked_step and step.number >= len(steps) - WORKING_STEPS
        if not in_hand or not keep(step, budget * policy.WORKING - recent):
            break
        recent += int(before - plan.room)

    # All else leaves room to grow, or the next call would have to collect again.
    headroom = min(plan.room * 0.4, budget * policy.HEADROOM)
    task = turn.task_step
    if task not in plan.kept and task not in layout.gone:
        keep(steps[task], plan.room, True)
    spoken, before_task = 0, next((step for step in others if step.spoken and step.number < task), None)
    for step in (step for step in others if step.spoken and step.number not in plan.kept):
        spoken += layout.frame(step)
        # The message before the task stays too, in case a long paste was taken for the task.
        wanted = frozen or step is before_task or spoken <= dialogue_tokens(turn)
        if wanted and not keep(step, plan.room - headroom / 2, True):
            plan.cramped = True
            break

    pages = sum(layout.size(step) for step in old if step.number in layout.hosts)
    share = (budget * policy.LEDGER - pages if frozen else budget * policy.LEDGER * policy.LEDGER_MERGED) * (
        0.6 if turn.fills else 1
    )
    if plan.ledger:
        leaving = sum(layout.size(step) for step in layout.live if step.number not in plan.kept)
        share = min(share, leaving + MIN_LEDGER_TOKENS)
        more = max(0.0, min(share - plan.ledger, plan.room - min(headroom, plan.room * 0.6)))
        plan.ledger, plan.room = plan.ledger + more, plan.room - more

    if turn.regrows:
        others = [step for step in steps[:-MAX_REGROWN_STEPS:-1] if step.number not in layout.hosts]
    newest = True
    for step in others:
        if step.number in plan.kept or step.spoken or all(is_stale(item, turn.history) for item in step.results):
            continue
        before = plan.room
        newest = newest and turn.is_recent(step) and keep(step, min(hot_tokens(turn) - recent, plan.room - headroom))
        recent += int(before - plan.room)
        if not newest and step.number not in layout.gone:
            plan.open.append(step)
    digests = sum(layout.size(step) for step in old[1:] if step.number not in layout.hosts and not step.spoken)
    plan.warm = max(0.0, min(plan.room - headroom, budget * policy.VOUCHED - digests))
    return plan


def rank_open(turn: Turn, plan: Plan, verdicts: dict[str, float]) -> None:
    """Give the room that is left to the best of the open steps."""
    newest, threshold = len(turn.history.steps), turn.settings.relevance_keep_threshold
    scores, judged = {}, {}
    for step in plan.open[: policy.RANKED_STEPS]:
        overlap = max(max(turn.outline(item).relevance(turn.focus), default=0.0) for item in step.results)
        scores[step.number] = 1 / (1 + (newest - step.number) / policy.HALF_WEIGHT_AGE) + 0.5 * overlap / (2 + overlap)
        if chances := [verdicts[item.ref] for item in step.results if item.ref in verdicts]:
            judged[step.number] = max(chances)
    # Jev's scale drifts, so what counts is how a step stands among the others, and "drop all" changes nothing.
    middle = sum(judged.values()) / len(judged) if judged else 0.0
    for number, chance in judged.items():
        scores[number] += chance - middle

    room, hot, warm = plan.warm, turn.budget * policy.VOUCHED, _warm_tokens(turn)
    spare = plan.ledger / 2  # the ledger seldom fills its room, and what stays needs none of it
    for number in sorted(scores, key=lambda number: -scores[number]):
        step, caps = turn.history.steps[number], {}
        size = full_size(turn, step, {})
        if judged.get(number, 0) > threshold and size <= min(room + spare, hot):
            hot -= size
        else:
            reason = f"aged; Jev gave {judged[number]:.2f}" if number in judged else "aged"
            caps = {item: (digest_tokens(turn, item), reason) for item in step.results}
            size = full_size(turn, step, caps)
            # The ledger tells a step of small results more briefly, and has more room for a very large one.
            least = 0.3 if any(turn.outline(item).data for item in step.results) else 0.15
            if size > min(room + spare / 2, warm) or not least < size / turn.layout.size(step) < 0.7:
                continue
            warm -= size
        borrowed = max(size - room, 0)
        room, spare = room - size + borrowed, spare - borrowed
        plan.room, plan.ledger = plan.room - size + borrowed, plan.ledger - borrowed
        plan.kept[number] = step
        plan.caps.update(caps)


def digest_tokens(turn: Turn, item: Item) -> float:
    return float(max(2 * STUB_TOKENS, min(item.tokens * policy.DIGEST_OF_ORIGINAL, turn.budget * policy.DIGEST)))


def result_size(turn: Turn, item: Item) -> int:
    """Its size if it stays. A repeat may lose its twin, and what is brought back comes back whole."""
    layout = turn.layout
    whole = layout.how(item) in ("twin", "ledger") or item.ref in turn.revived or turn.is_pinned(item)
    return item.tokens if whole else layout.tokens(item)


def full_size(turn: Turn, step: Step, caps: dict[Item, tuple[float, str]]) -> float:
    sizes = (
        min(result_size(turn, item), caps[item][0]) if item in caps else result_size(turn, item)
        for item in step.results
    )
    return turn.layout.frame(step) + sum(sizes)


def _warm_tokens(turn: Turn) -> float:
    return max(turn.budget * policy.WARM, min(turn.budget * policy.WARM_IF_SMALL, policy.WARM_TOKENS))


def hot_tokens(turn: Turn) -> float:
    """How much of the newest steps stays verbatim. A large budget can afford a larger share."""
    if turn.fills:
        return turn.budget * FILLED_SHARE
    return float(turn.budget * policy.HOT + max(turn.budget - SMALL_BUDGET, 0) * policy.HOT_IF_LARGE)


def dialogue_tokens(turn: Turn) -> float:
    """How much of what the user said, with the answers, stays while the budget allows."""
    return float(max(turn.budget * policy.DIALOGUE, policy.DIALOGUE_TOKENS))


def _fit_results(turn: Turn, plan: Plan, step: Step) -> None:
    """Let a required step's results grow from their stubs, as far as there is room."""
    sizes = {item: result_size(turn, item) for item in step.results if not turn.is_pinned(item)}
    if not sizes:
        return
    room = plan.room + sum(min(item.tokens, STUB_TOKENS) for item in sizes)
    wanted = step.number >= len(turn.history.steps) - WORKING_STEPS or any(item.ref in turn.revived for item in sizes)
    cap = waterline(list(sizes.values()), room)
    for item, size in sizes.items():
        own = min(cap, size if wanted or turn.layout.tier(item) is Tier.WARM else digest_tokens(turn, item))
        if own < size:
            plan.caps[item] = (max(own, STUB_TOKENS), TOO_LARGE if wanted else "aged")
        room -= min(size, max(own, STUB_TOKENS))
    plan.room = room
