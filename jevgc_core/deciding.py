"""What one model call changes: admit what is new, and collect if that is due."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jevgc_core import policy
from jevgc_core.admission import admit
from jevgc_core.archive.index import Passage
from jevgc_core.archive.store import Original
from jevgc_core.chat import ref_of
from jevgc_core.collection import collect, void_reasoning
from jevgc_core.jev import Flow
from jevgc_core.lookup import asked_about, original_of
from jevgc_core.records import Record, Tier
from jevgc_core.restore import make_restorable
from jevgc_core.schedule import choose_plan, is_due
from jevgc_core.threads import Thread
from jevgc_core.turn import Turn
from jevgc_core.verdicts import Advice, consult

OVERFLOW_SHARE = 0.7
ASKED = "the user asked about something hidden"


@dataclass(slots=True)
class Decision:
    thread: Thread
    turn: Turn
    raws: Sequence[Any]
    restorable: bool
    overflowed: bool
    strips_thinking: bool

    def make(self, advice: Advice | None) -> Flow[Advice] | None:
        """Apply the call's records. With no advice yet, it may stop short and give what to ask Jev."""
        turn, layout = self.turn, self.turn.layout
        admission = admit(turn)
        if admission:
            self._keep(Record("admission", changes=admission.changes, moves=admission.moves))
            for item, spelling in admission.spellings.items():
                layout.prime(item, *spelling)
        layout.settled = len(turn.history)

        tokens = turn.overhead + layout.total()
        reason = self._forced(tokens) or is_due(turn, tokens)
        found = self._asked_about(collecting=reason is not None)
        last, reason = layout.collection, reason or (ASKED if found else None)
        if reason is None and not (turn.cache_lost and self.strips_thinking):
            return None

        recalled = [] if self._is_new_turn() else last.recalled
        if reason is None:
            record = Record("collection", "the tools or the system prompt changed", host=last.host)
            record.recalled, record.revived = recalled, last.revived
        else:
            turn.verdicts = {} if self._is_new_turn() else dict(layout.verdicts)
            if advice is None and (asking := consult(turn, found)):
                return asking
            advice = advice or Advice()
            turn.verdicts.update(advice.verdicts)
            record = collect(
                turn, reason, advice.best(found, turn.budget * policy.RECALLED, turn.history.count) or recalled
            )
            record.verdicts = advice.verdicts
        record.length, record.wishes = len(turn.history), len(self.thread.rehydrations)
        record.budget, record.ceiling = turn.budget, turn.budget if self.overflowed else last.ceiling
        if self.strips_thinking:
            void_reasoning(turn, record, 0 if turn.cache_lost else layout.first_edit(record))
        if record.changes or record.gone or record.back or record.bare or self.overflowed:
            self._keep(record)
            record.tokens = (tokens, turn.overhead + layout.total())
        return None

    def _forced(self, tokens: int) -> str | None:
        turn, layout, items = self.turn, self.turn.layout, self.turn.history.items
        if self.overflowed:
            turn.budget, turn.reopens = int(min(turn.budget, tokens) * OVERFLOW_SHARE), True
            return "the provider refused the prompt as too long"
        for ref in (*self.thread.pins, *self.thread.rehydrations[layout.collection.wishes :]):
            item = items.get(ref)
            if item and (layout.tier(item) is Tier.COLD or (item.role == "tool" and layout.how(item) != "whole")):
                turn.reopens = True
                return "an item was pinned or rehydrated"
        if tokens > turn.budget and self._shows_outsize_paste():
            turn.reopens = True
            return "a pasted document no longer fits the budget"
        if turn.fills and layout.gone and turn.budget > 1.5 * layout.collection.budget:
            turn.reopens = turn.regrows = True
            return "the budget has grown"
        return None

    def _shows_outsize_paste(self) -> bool:
        """Admission pages a paste, so one is left only where the budget has shrunk since."""
        turn, layout = self.turn, self.turn.layout
        said = (item for step in layout.live for item in step.texts if item.role == "user")
        return any(item.tokens > turn.budget and layout.how(item) != "paged" for item in said)

    def _is_new_turn(self) -> bool:
        """Whether the user has spoken since the last collection."""
        users = self.turn.history.users
        return bool(users) and users[-1].index >= self.turn.layout.collection.length

    def _asked_about(self, *, collecting: bool) -> list[Passage]:
        """What a new user message asks about, among what is hidden or is about to be."""
        turn, layout = self.turn, self.turn.layout
        if not (turn.history.steps[-1].spoken and turn.settings.auto_recall and self._is_new_turn()):
            return []
        hidden, staying = layout.hidden, layout.live
        if collecting:
            plan = choose_plan(turn)
            staying = [step for step in staying if step.number in plan.kept and not plan.caps.keys() & step.results]
            numbers = {step.number for step in staying}
            leaving = (step for step in layout.live if step.number not in numbers)
            hidden = hidden | {item.ref: item for step in leaving for item in (*step.results, *step.texts)}
        return asked_about(layout, self.thread.index, hidden, staying) if hidden else []

    def _keep(self, record: Record) -> None:
        """Apply a record, and hand it to the thread with every original that it hides."""
        layout, history = self.turn.layout, self.turn.history
        record.parent, record.length, record.prefix = layout.head, len(history), history.link(len(history)).hex()
        layout.apply(record.seal())
        items = {move.ref: history.items[move.ref] for move in record.moves}
        originals = [original_of(item) for item in items.values() if not item.stored]
        if record.index:
            originals.append(Original(ref_of(record.index), record.index, kind="index"))
        if self.restorable:
            originals.append(make_restorable(layout, record, self.raws, items))
        self.thread.add(record, originals)
