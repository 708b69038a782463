"""A page of the ledger: what was said and done in some folded steps, in order, and how much is not shown."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from jevgc_core.conversation.history import Item, Step
from jevgc_core.messages import Text
from jevgc_core.messages.calls import GAP, clip
from jevgc_core.planning.exchanges import exchanges_of, states_failure
from jevgc_core.planning.pages import PagePlan
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.words import sentences_of
from jevgc_core.planning.worth import Detail
from jevgc_core.rendering.stubs import how_to_recall
from jevgc_core.tokens import size_words

_BACKTICKS = re.compile("`{3,}")
_LINE_NUMBER = re.compile(r" *(\d{1,7})→| +(\d{1,7})\t")
_LISTED_TOOLS = 6
_LONG_MESSAGE_TOKENS = 200


def write_page(situation: Situation, page: PagePlan, listing: str, summary: str = "") -> str:
    """Write a page. One that goes with the user's words holds nothing that a tool wrote."""
    first, last = page.steps[0].number, page.steps[-1].number
    span = f"steps {first}-{last}" if last > first else f"step {first}"
    size = size_words(sum(step.tokens for step in page.steps))
    place = ", in place of this call's result" if page.host else ""
    lines = [f"[Ledger of {span} ({size}), shortened{place}. Full list: {how_to_recall(situation, listing)}]"]
    lines += [summary] if summary else []
    for step in page.steps:
        entry = "\n".join(_entry(situation, step, page.details.get(step.number, ()), page.carrier.role == "tool"))
        lines += [f"{step.number}. {entry}"] if entry else []
    return "\n".join([*lines, *_not_shown(situation, page)])


def fenced(text: str) -> str:
    """Put a tool's text in a fence that it cannot close, so that it cannot pass for anything else."""
    fence = max(_BACKTICKS.findall(text), key=len, default="``") + "`"
    return f"{fence}\n{text}\n{fence}"


def _entry(situation: Situation, step: Step, details: Sequence[Detail], with_tool_text: bool) -> Iterator[str]:
    by_item: dict[Item, list[Detail]] = {}
    for detail in details:
        by_item.setdefault(detail.item, []).append(detail)
    for item in (item for item in step.items() if item in by_item):
        own = by_item[item]
        if isinstance(item.part, Text):
            yield _said(situation, item, own)
        elif item in step.results and not with_tool_text:
            files = ", ".join(sorted(exchanges_of(situation, [step])[item].files)[:3])
            yield f"{item.source}({clip(files, 100) if files else GAP}) -> {size_words(item.tokens)}, {item.ref}"
        else:
            yield from (detail.text for detail in own if detail.kind == "call")
            yield from _excerpts([detail for detail in own if detail.kind == "excerpt"])


def _said(situation: Situation, item: Item, chosen: Sequence[Detail]) -> str:
    speaker = "The user said" if item.role == "user" else "I said"
    sentences, places = sentences_of(situation, item), {detail.places[0] for detail in chosen}
    if len(places) == len(sentences):
        return f"{speaker}: {item.text.strip()}"
    runs = groupby(enumerate(sentences), key=lambda pair: pair[0] in places)
    parts = [part for is_chosen, run in runs for part in ([text for _, text in run] if is_chosen else [GAP])]
    text = " ".join(f"\n{part}\n" if "\n" in part else part for part in parts).strip()
    if item.role == "user" or item.tokens > _LONG_MESSAGE_TOKENS:
        speaker += f" (in part; {size_words(item.tokens)}, {item.ref})"
    return f"{speaker}: {text}"


def _excerpts(details: Sequence[Detail]) -> Iterator[str]:
    """Show the excerpts of each argument under its name, and then those of the result."""
    arguments = dict.fromkeys(detail.text for detail in details if detail.text)
    for name in [*arguments, ""]:
        own = [detail for detail in details if detail.text == name]
        if own and own[0].outline:
            text = fenced(
                _numbered_once(own[0].outline.render(sorted(place for detail in own for place in detail.places)))
            )
            yield f"{name}:\n{text}" if name else f"result:\n{text}" if arguments else text


def _numbered_once(excerpt: str) -> str:
    """Where a listing numbers every line, give only the number with which each run of lines starts."""
    lines = excerpt.split("\n")
    numbered = [_LINE_NUMBER.match(line) for line in lines]
    if not all(found or line == GAP for found, line in zip(numbered, lines, strict=True)):
        return excerpt
    written: list[str] = []
    expected = None
    for line, found in zip(lines, numbered, strict=True):
        number = int(found[1] or found[2]) if found else None
        if number is not None and number != expected:
            mark = f"{written.pop()} " if written[-1:] == [GAP] else ""
            written.append(f"{mark}[line {number}]")
        written.append(line[found.end() :] if found else line)
        expected = None if number is None else number + 1
    return "\n".join(written)


def _not_shown(situation: Situation, page: PagePlan) -> Iterator[str]:
    told = {detail.item for details in page.details.values() for detail in details}
    untold = [item for step in page.steps for item in step.results if item not in told]
    if untold:
        tools = Counter(item.source for item in untold).most_common()
        counts = [f"{count} of {name}" for name, count in tools[:_LISTED_TOOLS]]
        counts += (
            [f"{sum(count for _, count in tools[_LISTED_TOOLS:])} of other tools"] if tools[_LISTED_TOOLS:] else []
        )
        failed = sum(states_failure(situation, item) for item in untold)
        yield f"Calls not shown: {', '.join(counts)}." + (f" {failed} of them reported a failure." if failed else "")
    if unquoted := sum(1 for step in page.steps if step.user and told.isdisjoint(step.user)):
        yield f"Messages of the user not shown: {unquoted}."
