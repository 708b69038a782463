"""Which lines of old results and arguments the ledger could quote: those that tell what happened, and those in use."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from jevgc_core.digest import Outline
from jevgc_core.planning.blocks import Block, quotable_blocks
from jevgc_core.planning.edits import names_old_text
from jevgc_core.planning.liveness import Liveness, OldText
from jevgc_core.planning.outcomes import ERROR_LINE
from jevgc_core.planning.situation import Situation
from jevgc_core.planning.telling import ToldCall
from jevgc_core.planning.worth import Detail

EXCERPTED_STEPS = 150
"""How far back a text can be in use."""
HALF_AT_CHARS = 200
"""What stands this far from the start of an argument, or from the end of a command's output, is worth half."""
_LIST_CHARS = 2000
_EXCERPTED_CHARS = 150_000
_TOKENS_PER_CHAR = 0.33
_GAP_TOKENS = 4
_FIRST_LINES = 0.3  # a factor, for the start of a command's output
_ID_FIELD = re.compile(r"(?:\b|_)(?:id|key|number|url)\W{1,4}\w", re.IGNORECASE)
_WORDS = re.compile(r"\w\W+\w")


class _Source(NamedTuple):
    call: ToldCall
    argument: str | None
    """Its name, or None for the result."""
    outline: Outline
    text: OldText

    def block_text(self, place: int) -> str:
        places = self.text.blocks[place].places
        return "\n".join(self.outline.pieces[places.start : places.stop])


def excerpt_details(
    situation: Situation, calls: Sequence[ToldCall], shown: Sequence[str], least: float, room_in_use: float
) -> list[Detail]:
    """Give the excerpts that tell what happened, and those in use. What the `shown` texts hold is not kept again."""
    recent = len(situation.history.steps) - EXCERPTED_STEPS
    may_be_in_use = {call.line for call in calls if call.is_newest and call.line.item.step >= recent}
    sources = [s for call in calls for s in _sources(situation, call, 0 if call.line in may_be_in_use else least)]
    told: set[str] = set()
    worths = [_telling_blocks(source, least, told) | _naming_blocks(source, least) for source in sources]

    live = [
        place for place, source in enumerate(sources) if source.call.line in may_be_in_use and not _is_outdated(source)
    ]
    lines = "\n".join(call.line.text for call in calls if call.line.worth >= least)
    liveness = Liveness(situation, [sources[place].text for place in live], [*shown, lines])
    for source, telling in zip(sources, worths, strict=True):
        liveness.unseen.difference_update(*(source.text.blocks[place].values for place in telling))
    for number, place, worth in liveness.blocks_in_use(least):
        found, text = worths[live[number]], liveness.texts[number]
        room_in_use -= text.blocks[place].chars * text.tokens_per_char
        if room_in_use < 0:
            break
        found[place] = max(worth, found.get(place, 0))
    return [detail for source, found in zip(sources, worths, strict=True) for detail in _details(source, found)]


def _is_outdated(source: _Source) -> bool:
    """Tell whether it is the text that an edit took out, or a list that a later one has replaced."""
    is_old_list = source.argument is not None and source.call.exchange.sets_list and not source.call.worths.argument
    return is_old_list or names_old_text(source.argument or "")


def _details(source: _Source, worths: dict[int, float]) -> Iterator[Detail]:
    call, argument, outline, text = source
    for place, worth in worths.items():
        if places := _still_holding(text.blocks[place], outline, call.replaced):
            tokens = text.blocks[place].chars * text.tokens_per_char + (0 if place - 1 in worths else _GAP_TOKENS)
            yield Detail("excerpt", text.result, worth, tokens, argument or "", places, outline, call.line)


def _sources(situation: Situation, call: ToldCall, least: float) -> Iterator[_Source]:
    """Cut up those of a call's texts that are worth `least` or more for what they tell."""
    exchange, result = call.exchange, call.line.item
    if call.replaced is None:
        return
    for name, text in exchange.written.items():
        if call.worths.argument >= least and len(text) <= _EXCERPTED_CHARS:
            outline, blocks = quotable_blocks(situation, text, verbatim=True)
            yield _Source(call, name, outline, OldText(result, blocks, _TOKENS_PER_CHAR, exchange.changes_files, True))
    if (
        max(call.worths.result, call.worths.ids) >= least
        and not exchange.is_short
        and len(exchange.body) <= _EXCERPTED_CHARS
    ):
        outline, blocks = quotable_blocks(situation, exchange.body, verbatim=exchange.reads_file)
        tokens_per_char = min(result.tokens / (len(result.text) + 1), 1.5)
        yield _Source(call, None, outline, OldText(result, blocks, tokens_per_char, exchange.reads_file, False))


def _telling_blocks(source: _Source, least: float, told: set[str]) -> dict[int, float]:
    """Give the worth of the blocks that tell what happened: what changed, how a command ended, or else the start.

    `told` holds what newer calls tell, which is not told again, and takes in what this one does.
    """
    call, places = source.call, range(len(source.text.blocks))
    worth = call.worths.result if source.argument is None else call.worths.argument
    if call.exchange.asks_user:
        return dict.fromkeys(places, worth)
    if worth < least:
        return {}
    if source.argument is not None and call.exchange.sets_list:
        return _fading(source, places, worth, least, set(), half_at=_LIST_CHARS)
    if source.argument is not None and call.exchange.changes_files:
        return _fading(source, _changed_blocks(source), worth, least, told)
    if source.argument is not None or not source.outline.ends_with_outcome or call.exchange.reads_file:
        return _fading(source, places, worth, least, told)
    telling = _fading(source, places[::-1], worth, least, told)
    if call.exchange.may_have_failed:
        first_error = next((place for place in places if ERROR_LINE.search(source.block_text(place))), len(places))
        telling |= _fading(source, places[first_error : first_error + 2], worth, least, told)
    return _fading(source, places, worth * _FIRST_LINES, least, told) | telling


def _naming_blocks(source: _Source, least: float) -> dict[int, float]:
    """Give the worth of the first blocks that hold an id or an address."""
    worth = source.call.worths.ids
    if source.argument is not None or worth < least:
        return {}
    naming = (place for place in range(len(source.text.blocks)) if _ID_FIELD.search(source.block_text(place)))
    return dict.fromkeys(islice(naming, 2), worth)


def _changed_blocks(source: _Source) -> list[int]:
    """List the blocks with lines that the call changes, the least indented first, since those outline the rest."""
    change, indents = source.call.exchange.change, {}
    changed = change and (change.removed if names_old_text(source.argument or "") else change.added or change.removed)
    for place in range(len(source.text.blocks)):
        lines = [line.lstrip("+-") if change else line for line in source.block_text(place).split("\n")]
        lines = [line for line in lines if _WORDS.search(line) and (not changed or line.strip() in changed)]
        if lines:
            indents[place] = min(len(line) - len(line.lstrip()) for line in lines)
    return sorted(indents, key=indents.__getitem__)


def _fading(
    source: _Source, order: Iterable[int], worth: float, least: float, told: set[str], half_at: int = HALF_AT_CHARS
) -> dict[int, float]:
    found, chars = {}, 0
    for place in order:
        if (faded := worth / (1 + (chars / half_at) ** 2)) < least:
            break
        text = source.block_text(place)
        if text not in told or not chars:
            found[place] = faded
            told.add(text)
        chars += len(text) + 1
    return found


def _still_holding(block: Block, outline: Outline, replaced: frozenset[str] | None) -> Sequence[int]:
    """Leave out the lines that a later call has replaced."""
    if not replaced:
        return block.places
    return [place for place in block.places if not any(map(outline.pieces[place].__contains__, replaced))]
