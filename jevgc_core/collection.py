"""Carry out one collection: turn a plan into a record of what is folded, digested and brought back."""

from collections.abc import Iterator, Sequence
from functools import partial

from jevgc_core import policy
from jevgc_core.admission import MIN_TWIN_TOKENS, TOO_LARGE, respell
from jevgc_core.chat import ref_of
from jevgc_core.history import Item, Step
from jevgc_core.layout import tier_of
from jevgc_core.ledger import index_of, write_ledger
from jevgc_core.lookup import original_of
from jevgc_core.records import Change, How, Move, Record, Tier
from jevgc_core.rules import is_stale
from jevgc_core.schedule import choose_plan
from jevgc_core.stubs import digest_of, page_of, twin_of
from jevgc_core.tiers import Plan, apply_rules, rank_open, result_size
from jevgc_core.turn import Turn

HOST_CANDIDATES, HOST_TRIES = 6, 4
HOST_SHARE = 0.08
POINTER_TOKENS = 20

Passages = Sequence[tuple[str, str]]
Showing = dict[Item, tuple[How, str]]


def collect(turn: Turn, reason: str, recalled: Passages) -> Record:
    layout, history = turn.layout, turn.history
    notes = _notes(turn, recalled)
    plan, host = _plan(turn, sum(map(history.count, notes.values())))

    record = Record("collection", reason, recalled=list(recalled), revived=turn.revived)
    record.gone = [step.number for step in layout.live if step.number not in plan.kept and step is not host]
    record.back = sorted(layout.gone & {*plan.kept, host.number if host else 0})
    showing = _show_kept(turn, plan)
    for item, (how, text) in showing.items():
        if item.ref in notes and how in ("paged", "digest"):
            showing[item] = how, text + notes.pop(item.ref)

    leaving = [step for step in layout.live if step.number not in plan.kept and step.number not in layout.hosts]
    folded = {step.number for step in leaving}
    if not plan.frozen or any(number >= plan.frozen for number in layout.hosts):
        folded = (folded | layout.gone | set(layout.hosts)) - plan.kept.keys()
    record.host = next((number for number in reversed(layout.hosts) if number < plan.frozen), None)
    if folded:
        record.index = index_of(turn, leaving) if leaving else ""
        index_ref = ref_of(record.index) if leaving else next(reversed(layout.indexes))
        steps = [history.steps[number] for number in sorted(folded)]
        visible = "\n".join(_lasting_texts(turn, plan))
        ledger = write_ledger(turn, steps, index_ref, plan.ledger, visible, with_tools=host is not None)
        ledger += "".join(note for ref, note in notes.items() if host or history.items[ref].role != "tool")
        record.host = _place_ledger(turn, host, ledger, showing)

    for item, (how, text) in showing.items():
        unchanged = how == layout.how(item) and (how in ("whole", "dense") or text == layout.text(item))
        if not unchanged:
            record.changes.append(Change(item.index, item.slot, how, "" if how in ("whole", "dense") else text))
    record.moves = _moves(turn, plan, record, leaving, showing)
    return record


def _lasting_texts(turn: Turn, plan: Plan) -> Iterator[str]:
    """What stays in view for as long as the new page does, which therefore need not repeat it."""
    layout, steps = turn.layout, turn.history.steps
    yield from (layout.text(item) for item in (*turn.history.users[:1], turn.task) if item and item.step in plan.kept)
    yield from (layout.text(item) for number in layout.hosts if number < plan.frozen for item in steps[number].results)


def void_reasoning(turn: Turn, record: Record, start: int) -> None:
    """Claude signs its thinking over all that came before, so thinking after an edit can no longer be sent."""
    entries, layout = turn.history.entries, turn.layout
    staying = [step for step in layout.live if step.number not in record.gone]
    for step in (*staying, *(turn.history.steps[number] for number in record.back)):
        signed = (at for at in range(max(step.start, start), step.end) if entries[at].message.bound)
        record.bare += [at for at in signed if at not in layout.bare]


def _plan(turn: Turn, reserve: int) -> tuple[Plan, Step | None]:
    """The plan, and the folded step that stays to carry the ledger. Its own size comes out of the plan."""
    frozen, host_tokens = choose_plan(turn, reserve).frozen, 0
    for _ in range(HOST_TRIES):
        plan = apply_rules(turn, frozen, reserve + host_tokens)
        rank_open(turn, plan, turn.verdicts)
        if turn.shallow and all(step.number in plan.kept for step in turn.layout.live):
            return plan, None
        host = _choose_host(turn, plan)
        if frozen and (host is None or (host_tokens and plan.cramped)):
            frozen = host_tokens = 0  # a new page has nowhere to go, so the ledger is written anew
        elif host is None or _host_tokens(turn, host) <= plan.room + host_tokens:
            return plan, host
        else:
            host_tokens = _host_tokens(turn, host)
    plan = apply_rules(turn, 0, reserve)
    rank_open(turn, plan, turn.verdicts)
    return plan, None


def _choose_host(turn: Turn, plan: Plan) -> Step | None:
    """A small step near the end of what leaves. Its assistant message stays, so a large one would undo the gain."""
    layout, size = turn.layout, partial(_host_tokens, turn)
    leaving = [step for step in reversed(layout.live) if step.number not in plan.kept and _can_host(step)]
    host = min(leaving[:HOST_CANDIDATES], key=size, default=None)
    if host and size(host) <= turn.budget * HOST_SHARE:
        return host
    if plan.frozen and (layout.hosts or not host):
        return None
    folded = (turn.history.steps[number] for number in sorted(layout.gone - plan.kept.keys(), reverse=True))
    host = min([*leaving, *filter(_can_host, folded)], key=size, default=None)
    return host if host and size(host) <= plan.limit // 2 else None


def _can_host(step: Step) -> bool:
    return any(item.call for item in step.results)


def _host_tokens(turn: Turn, step: Step) -> int:
    return turn.layout.frame(step) + POINTER_TOKENS * (len(step.results) - 1)


def _show_kept(turn: Turn, plan: Plan) -> Showing:
    layout, showing = turn.layout, Showing()
    in_full: dict[str, Item] = {}
    old_notes = _notes(turn, layout.collection.recalled)
    for number in sorted(plan.kept):
        if number < plan.frozen:
            in_full.update(
                (item.ref, item) for item in plan.kept[number].results if layout.how(item) in ("whole", "dense")
            )
            continue
        for item in plan.kept[number].results:
            how, text = layout.how(item), layout.text(item)
            cap, reason = plan.caps.get(item, (float("inf"), ""))
            if how == "twin" and item.ref in in_full and item.ref not in turn.revived and not turn.is_pinned(item):
                text = twin_of(item, in_full[item.ref])
            elif result_size(turn, item) > cap:
                unread = reason == TOO_LARGE
                how, text = ("paged", page_of(turn, item, cap)) if unread else ("digest", digest_of(turn, item, cap))
            elif turn.is_pinned(item) or item.ref in turn.revived:
                how, text = "whole", item.text
            elif how in ("twin", "ledger"):
                spelling = respell(turn, item)
                how, text = ("dense", spelling[0]) if spelling else ("whole", item.text)
            elif how in ("paged", "digest"):
                text = text.removesuffix(old_notes.get(item.ref, ""))
            if how in ("whole", "dense") and item.tokens >= MIN_TWIN_TOKENS:
                in_full.setdefault(item.ref, item)
            showing[item] = how, text
        for item in plan.kept[number].texts:
            if item.role == "user" and item.tokens > turn.budget:
                text, size = layout.text(item).removesuffix(old_notes.get(item.ref, "")), turn.budget * policy.PAGE
                reusable = layout.how(item) == "paged" and layout.hosts != [0] and turn.history.count(text) <= size
                showing[item] = "paged", text if reusable else page_of(turn, item, size)
            elif item.role == "user" and layout.how(item) != "whole":
                showing[item] = "whole", item.text
    return showing


def _notes(turn: Turn, recalled: Passages) -> dict[str, str]:
    notes = dict.fromkeys((ref for ref, _ in recalled), "")
    for ref, passage in recalled:
        source = turn.history.items[ref]
        notes[ref] += f"\n[Recalled from {original_of(source).label}, {ref}]\n{passage}"
    return notes


def _place_ledger(turn: Turn, host: Step | None, ledger: str, showing: Showing) -> int | None:
    if host:
        carrier = next(item for item in host.results if item.call)
        for item in host.results:
            showing[item] = "ledger", ledger if item is carrier else f"[In the ledger; ref {item.ref}]"
        return host.number
    if not turn.history.users:
        return None
    first = turn.history.users[0]
    how, text = showing.get(first, ("whole", first.text))
    showing[first] = "ledger" if how == "whole" else how, f"{text}\n\n{ledger}"
    return 0


def _moves(turn: Turn, plan: Plan, record: Record, leaving: Sequence[Step], showing: Showing) -> list[Move]:
    layout, moves = turn.layout, []

    def move(item: Item, after: Tier, reason: str) -> None:
        if (before := layout.tier(item)) is not after:
            moves.append(Move(item.ref, item.source, before.value, after.value, reason, item.tokens))

    for step in leaving:
        for item in (*step.results, *step.texts):
            verdict = f"; Jev gave {turn.verdicts[item.ref]:.2f}" if item.ref in turn.verdicts else ""
            stale = item.role == "tool" and is_stale(item, turn.history)
            move(item, Tier.COLD, f"{'stale' if stale else 'aged'}{verdict}; {record.reason}")
    for item, (how, _) in showing.items():
        if how != "ledger":
            if item in plan.caps:
                why = f"{plan.caps[item][1]}; {record.reason}"
            else:
                why = "pinned" if turn.is_pinned(item) else "rehydrated" if item.ref in turn.revived else record.reason
            move(item, tier_of(how), why)
    for number in plan.kept.keys() & record.back:
        for item in turn.history.steps[number].texts:
            move(item, Tier.HOT, "its step was brought back")
    return moves
