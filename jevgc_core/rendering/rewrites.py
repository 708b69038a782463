"""Turn what was planned into records."""

from collections.abc import Iterator, Mapping, Sequence

from jevgc_core.archive.store import Original
from jevgc_core.conversation.history import Item, Step
from jevgc_core.conversation.records import Admission, Change, Collection, Move, Page, Tier, rewrite_id, tier_of
from jevgc_core.messages import ref_of
from jevgc_core.messages.calls import describe
from jevgc_core.planning.admission import Showing
from jevgc_core.planning.pages import can_carry
from jevgc_core.planning.plan import Plan, make_plan
from jevgc_core.planning.rules import WORKING_STEPS
from jevgc_core.planning.schedule import Reason
from jevgc_core.planning.situation import Situation
from jevgc_core.recall.news import RecalledPassage
from jevgc_core.rendering.fitting import WrittenLedger, fitted_ledger
from jevgc_core.rendering.ledger import fenced
from jevgc_core.rendering.stubs import change_for

_NOTE_FRAME_TOKENS = 20
_OLD_NOTE_SHARE = 0.25  # of the room for the ledger


def admission_record(situation: Situation, showings: Mapping[Item, Showing]) -> Admission:
    history = situation.history
    changes = tuple(change_for(situation, item, showing) for item, showing in showings.items())
    anchor = history.anchor(len(history))
    return Admission(
        id=rewrite_id(situation.layout.head, anchor, changes),
        parent=situation.layout.head,
        anchor=anchor,
        history_length=len(history),
        budget=situation.budget,
        changes=changes,
        moves=tuple(_move(item, Tier.HOT, tier_of(showing.form), showing.reason) for item, showing in showings.items()),
    )


def collection_record(
    situation: Situation, reason: Reason, plan: Plan | None, passages: Sequence[RecalledPassage], rehydrations: int
) -> tuple[Collection, Original | None]:
    """Give the record, and the listing of the steps that it folds. With no plan, all steps stay as they are."""
    layout, history = situation.layout, situation.history
    note = _recalled_note(passages) if passages else _lasting_note(situation, plan)
    note_tokens = history.count(note) + _NOTE_FRAME_TOKENS if note else 0
    if note and not plan and situation.tokens + note_tokens > situation.budget:
        plan = make_plan(situation, 0, note_tokens)
    ledger = fitted_ledger(situation, plan, note_tokens) if plan else WrittenLedger(None)
    if note and ledger.excess > 0:  # the budget comes before what was only asked about
        note, ledger = "", fitted_ledger(situation, make_plan(situation, 0), 0)
    plan = ledger.plan
    start = plan.start if plan else len(history.steps)
    hosts = [page.host for page in plan.pages if page.host] if plan else []
    listed = [step for step in layout.live if step.number < start]
    listed += sorted([*plan.kept, *hosts], key=lambda step: step.number) if plan else []

    showings = plan.showings if plan else {}
    changes = [change_for(situation, item, showing) for item, showing in showings.items()]
    changes += [change for host in hosts for change in _host_changes(host)]
    changes = [c for c in changes if c != layout.change(layout.item_at(c.message, c.place)) or c.form == "excerpts"]
    recalled = _placed(
        situation, note, listed, any(passage.item.role == "tool" for passage in passages) or not passages
    )

    first_edit = _first_edit(situation, start, listed, changes, ledger.pages, recalled)
    void_from = 0 if situation.preamble_changed or situation.upgraded else min(start, _step_at(situation, first_edit))
    signed = (at for step in listed if step.number >= void_from for at in layout.signed_thinking(step))
    stripped = tuple(signed) if situation.strips_thinking else ()
    unfolded = tuple(step.number for step in listed if step.number in layout.folded and plan and step in plan.kept)
    touched = [change.message for change in changes] + [page.message for page in (*ledger.pages, recalled) if page]
    anchor = history.anchor(len(history), covering=max(touched, default=0) + 1)
    ceiling = situation.budget if situation.refused else layout.collection.ceiling

    record = Collection(
        id=rewrite_id(layout.head, anchor, changes, ledger.pages, recalled, stripped, unfolded, ceiling, rehydrations),
        parent=layout.head,
        anchor=anchor,
        history_length=len(history),
        budget=situation.budget,
        changes=tuple(changes),
        moves=tuple(_moves(situation, reason, ledger.folding, showings, unfolded)),
        reason=reason.value,
        made_for=history.link(len(history)).hex(),
        start=start,
        first_edit=min([first_edit, *stripped]),
        folded=tuple(step.number for step in ledger.folding),
        unfolded=unfolded,
        pages=ledger.pages,
        told=plan.told if plan else (),
        recalled=recalled,
        passages=len(passages) if recalled else 0,
        listing=ref_of(ledger.listing) if ledger.listing else "",
        summary=situation.summary,
        stripped=stripped,
        verdicts={ref: chance for ref, chance in situation.verdicts.items() if layout.verdicts.get(ref) != chance},
        revived=dict(situation.revived),
        expiries=situation.expiries,
        rehydrations_seen=rehydrations,
        least_worth=plan.least_worth if plan else 0,
        free_tokens=int(plan.free) if plan else 0,
        ceiling=ceiling,
        ceiling_model=layout.model if situation.refused else layout.collection.ceiling_model,
        tokens_before=situation.tokens,
    )
    return record, Original(record.listing, ledger.listing, kind="index") if ledger.listing else None


def _host_changes(host: Step) -> Iterator[Change]:
    for place, item in enumerate(host.results):
        yield Change(item.message, item.place, item.ref, "folded", "[See the ledger above.]" if place else "")


def _lasting_note(situation: Situation, plan: Plan | None) -> str:
    """Give what was brought back for this turn's question. Some steps on, it yields to a ledger that needs the room."""
    if not plan:
        return ""
    layout, history = situation.layout, situation.history
    asked_at = history.turn_start or 0
    leaving = layout.recalled[len(layout.before_step(plan.start, layout.recalled)) :]
    note = next((page.text for page in leaving if page.first_step == asked_at), "")
    is_old = history.steps[-1].number - asked_at > WORKING_STEPS
    return "" if is_old and history.count(note) > plan.free * _OLD_NOTE_SHARE else note


def _recalled_note(passages: Sequence[RecalledPassage]) -> str:
    """Write the passages that the user asked about."""
    lines = ["[Brought back for the user's next message, oldest first.]"]
    for item, text in sorted(passages, key=lambda passage: passage.item.message):
        source = describe(item.call) if item.call else f"the {item.role}'s words"
        lines.append(f"From step {item.step}, {source}, {item.ref}:\n{fenced(text)}")
    return "\n".join(lines)


def _placed(situation: Situation, note: str, listed: Sequence[Step], has_tool_text: bool) -> Page | None:
    """Put a note as late in the prompt as it may stand, where it costs the least cache."""
    for step in reversed(listed) if note else ():
        carriers = [item for item in step.results[:1] if can_carry(situation, item)]
        if not has_tool_text and step is not listed[-1]:
            carriers += step.user[-1:]
        if carriers:
            return Page(carriers[-1].message, carriers[-1].place, note, situation.history.turn_start or 0)
    return None


def _first_edit(
    situation: Situation,
    start: int,
    listed: Sequence[Step],
    changes: Sequence[Change],
    pages: Sequence[Page],
    recalled: Page | None,
) -> int:
    layout = situation.layout
    before = layout.pages + layout.recalled
    after = {*layout.before_step(start, before), *pages, *([recalled] if recalled else [])}
    edits = [step.start for step in set(layout.live).symmetric_difference(listed)]
    edits += [page.message for page in after.symmetric_difference(before)]
    return min([*edits, *(change.message for change in changes)], default=len(situation.history))


def _step_at(situation: Situation, index: int) -> int:
    history = situation.history
    return history.entries[index].step if index < len(history) else len(history.steps)


def _moves(
    situation: Situation,
    reason: Reason,
    folding: Sequence[Step],
    showings: Mapping[Item, Showing],
    unfolded: Sequence[int],
) -> Iterator[Move]:
    layout, history = situation.layout, situation.history
    for item in (item for step in folding for item in step.items() if not item.is_brief):
        why = ["stale" if item.role == "tool" and history.newest_answer(item) is not item else "aged"]
        why += [f"Jev gave {situation.verdicts[item.ref]:.2f}"] if item.ref in situation.verdicts else []
        yield _move(item, layout.tier(item), Tier.COLD, "; ".join([*why, reason.value]))
    for item, showing in showings.items():
        if layout.tier(item) is not tier_of(showing.form):
            yield _move(item, layout.tier(item), tier_of(showing.form), showing.reason or reason.value)
    for item in (item for number in unfolded for item in history.steps[number].reply if not item.is_brief):
        yield _move(item, Tier.COLD, Tier.HOT, "its step was brought back")


def _move(item: Item, before: Tier, after: Tier, reason: str) -> Move:
    return Move(item.ref, item.source, before.value, after.value, reason, item.tokens)
