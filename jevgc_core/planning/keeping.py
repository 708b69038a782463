"""The steps that a collection leaves as messages, and the room that they leave for the ledger."""

from jevgc_core.conversation.history import Item, Step
from jevgc_core.conversation.records import Tier
from jevgc_core.planning import rules
from jevgc_core.planning.admission import TOO_LARGE, WHOLE_SHARE, Showing, cut_to, in_full, room_for
from jevgc_core.planning.situation import Situation

_SHORTENED_TOKENS = 250
"""What an old result is cut down to where its step has to stay."""
_LEAST_LEDGER_TOKENS = 200
_WORKING_SHARE = WHOLE_SHARE + 0.05
_FILLED_SHARE = 0.3
GROWN = 1.2
"""A budget has grown when it is this many times what it was."""


class Keeper:
    """Starts with what the rules keep from step `start` on: the required steps, and those in use."""

    def __init__(self, situation: Situation, start: int, reserve: float) -> None:
        self._situation, self.start = situation, start
        layout, steps = situation.layout, situation.history.steps
        self.frozen = [step for step in layout.live if step.number < start]
        self.limit = rules.prompt_limit(situation)
        self.room = self.limit - situation.overhead - reserve - sum(map(layout.size, self.frozen))
        self.kept: dict[int, Step] = {}
        self.showings: dict[Item, Showing] = {}
        self._tied = {item.step for item in situation.history.tied}
        self._working = rules.working_steps(situation)

        required = rules.with_ties(situation, rules.required_steps(situation).union(s.number for s in self.frozen))
        self.is_cramped = False
        needed = [steps[number] for number in sorted(required) if number >= start]
        ledger = min(_LEAST_LEDGER_TOKENS, situation.budget / 10) if len(needed) < len(steps) - start else 0
        self.room -= ledger
        self._keep_required(needed)
        if self.limit > situation.budget:  # the extra room is for the newest step alone
            self.limit -= max(self.room - rules.NEWEST_STEP_TOKENS / 4, 0)
            self.room = min(self.room, rules.NEWEST_STEP_TOKENS / 4)
        self._keep_working()
        if situation.fill_budget:
            self._fill()
        self.room += ledger
        self.is_cramped |= self.room < 0

    def is_tied(self, step: Step) -> bool:
        return step.number in self._tied

    def size_if_kept(self, step: Step) -> float:
        showings = [self._wanted(item) for item in step.results + step.user]
        return rules.frame_tokens(self._situation, step) + sum(showing.tokens for showing in showings)

    def keep(self, step: Step) -> None:
        self._take(step, {item: self._wanted(item) for item in step.results + step.user})

    def _take(self, step: Step, showings: dict[Item, Showing]) -> None:
        self.kept[step.number] = step
        self.room -= rules.frame_tokens(self._situation, step)
        for item, showing in showings.items():
            if self._is_shown_so(item, showing):
                self.room -= self._situation.layout.tokens(item)
            else:
                self.room -= showing.tokens
                self.showings[item] = showing

    def _is_shown_so(self, item: Item, showing: Showing) -> bool:
        layout = self._situation.layout
        if showing.form != layout.form(item) or item.step in layout.folded:
            return False
        return showing.form != "excerpts" or (layout.tokens(item) <= showing.tokens and not self._has_grown(item))

    def _has_grown(self, item: Item) -> bool:
        return self._situation.budget > self._situation.layout.cut_under[item.ref] * GROWN

    def _wanted(self, item: Item) -> Showing:
        """Say how an item would be shown if there were room."""
        situation, layout = self._situation, self._situation.layout
        if rules.is_untouchable(situation, item):
            return Showing("whole", item.tokens, "pinned")
        if item.ref in situation.revived:
            return Showing("whole", item.tokens, "rehydrated")
        if layout.form(item) == "excerpts" and not self._has_grown(item):
            return Showing("excerpts", layout.tokens(item), TOO_LARGE)
        twin = item.earlier_twin
        if layout.form(item) == "repeat" and twin and twin.step < self.start and layout.tier(twin) is Tier.HOT:
            return Showing("repeat", layout.tokens(item))
        full = in_full(situation, item)
        is_old = item.step <= len(situation.history.steps) - rules.WORKING_STEPS
        if is_old and rules.is_collected_early(situation, item) and full.tokens > _SHORTENED_TOKENS:
            return Showing("excerpts", min(_SHORTENED_TOKENS, full.tokens / 2), "its tool is collected early")
        return full

    def _keep_required(self, steps: list[Step]) -> None:
        """Give each item its least, and then more as far as there is room: the user's first, and the newest first."""
        situation = self._situation
        least = {item: rules.least_tokens(situation, item) for step in steps for item in step.results + step.user}
        room = self.room - sum(least.values()) - sum(rules.frame_tokens(situation, step) for step in steps)
        showings = {item: self._wanted(item) for item in least}
        for item in (item for step in reversed(steps) for item in reversed(step.user)):
            more = showings[item].tokens - least[item]
            if more > max(room - situation.budget / 20, 0):
                showings[item] = Showing("excerpts", least[item], TOO_LARGE)
                self.is_cramped = True
            else:
                room -= more
        for step in reversed(steps):
            results = {item: showings[item] for item in step.results if not rules.is_untouchable(situation, item)}
            room += sum(least[item] for item in results)
            allowed, reason = self._allowed(step, results)
            self.is_cramped |= room < min(allowed, sum(showing.tokens for showing in results.values()))
            results = cut_to(results, min(allowed, room), reason)
            room -= sum(showing.tokens for showing in results.values())
            showings.update(results)
            self._take(step, {item: showings[item] for item in step.results + step.user})

    def _allowed(self, step: Step, results: dict[Item, Showing]) -> tuple[float, str]:
        """Give the most that a required step's results may take, and the reason for any cut."""
        if any(item.ref in self._situation.revived for item in results):
            return self._situation.budget, TOO_LARGE
        if step in self._working:
            return room_for(self._situation, results), TOO_LARGE
        return _SHORTENED_TOKENS * len(results), "aged"

    def _keep_working(self) -> None:
        share = self._situation.budget * _WORKING_SHARE
        for step in self._working:
            size = self.size_if_kept(step)
            share -= size
            if step.number in self.kept or step.number < self.start:
                continue
            if share < 0 or not self._keep_with_ties(step):
                self.is_cramped |= share >= 0
                return

    def _keep_with_ties(self, step: Step) -> bool:
        steps = self._situation.history.steps
        numbers = rules.with_ties(self._situation, [step.number]) - self.kept.keys()
        group = [steps[number] for number in numbers if number >= self.start]
        if sum(map(self.size_if_kept, group)) > self.room:
            return False
        for each in group:
            self.keep(each)
        return True

    def _fill(self) -> None:
        """Keep the newest steps whole in a part of the room. Folded ones come back only where the budget has grown."""
        layout, floor = self._situation.layout, self.room * (1 - _FILLED_SHARE)
        has_grown = self._situation.budget > layout.collection.budget * GROWN
        for step in reversed(self._situation.history.steps[self.start :]):
            if step.number in self.kept:
                continue
            if (step.number in layout.folded and not has_grown) or self.room - self.size_if_kept(step) < floor:
                return
            self.keep(step)
