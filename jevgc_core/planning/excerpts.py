"""Which lines of old results and arguments the ledger could quote: those that tell what happened, and those in use."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jevgc_core.digest import Outline
from jevgc_core.planning.blocks import Block, blocks_of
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
_EXCERPTED_CHARS = 150_000
_TOKENS_PER_CHAR = 0.33
_GAP_TOKENS = 4
_FIRST_LINES = 0.3  # a factor, for the start of a command's output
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
    situation: Situation, calls: Sequence[ToldCall], shown: Sequence[str], least: float
) -> list[Detail]:
    """What the `shown` texts hold is not kept again for its values."""
    recent = len(situation.history.steps) - EXCERPTED_STEPS
    sources = [source for call in calls for source in _sources(situation, call, least, recent)]
    told: set[str] = set()
    worths = [_telling_blocks(source, least, told) for source in sources]

    live = [place for place, source in enumerate(sources) if _may_be_in_use(source, recent)]
    lines = "\n".join(call.line.text for call in calls if call.line.worth >= least)
    liveness = Liveness(situation, [sources[place].text for place in live], [*shown, lines])
    for source, telling in zip(sources, worths, strict=True):
        liveness.unseen.difference_update(*(source.text.blocks[place].values for place in telling))
    for number, place, worth in liveness.blocks_in_use(least):
        found = worths[live[number]]
        found[place] = max(worth, found.get(place, 0))

    details = []
    for (call, argument, outline, text), found in zip(sources, worths, strict=True):
        for place, worth in found.items():
            block = text.blocks[place]
            if places := _still_holding(block, outline, call.replaced):
                tokens = block.chars * text.tokens_per_char + (0 if place - 1 in found else _GAP_TOKENS)
                details.append(
                    Detail("excerpt", text.result, worth, tokens, argument or "", places, outline, call.line)
                )
    return details


def _sources(situation: Situation, call: ToldCall, least: float, recent: int) -> list[_Source]:
    exchange, result = call.exchange, call.line.item
    texts: list[tuple[str | None, str]] = list(exchange.written.items())
    texts += [] if exchange.is_short else [(None, exchange.body)]
    sources = []
    for name, text in texts if call.replaced is not None else ():
        worth = call.result_worth if name is None else call.argument_worth
        if len(text) <= _EXCERPTED_CHARS and (worth >= least or (call.is_newest and result.step >= recent)):
            outline, blocks = blocks_of(situation, text, verbatim=name is not None or exchange.reads_file)
            tokens_per_char = min(result.tokens / (len(result.text) + 1), 1.5) if name is None else _TOKENS_PER_CHAR
            is_file = exchange.reads_file if name is None else exchange.changes_files
            sources.append(
                _Source(call, name, outline, OldText(result, blocks, tokens_per_char, is_file, name is not None))
            )
    return sources


def _may_be_in_use(source: _Source, recent: int) -> bool:
    return source.call.is_newest and source.text.result.step >= recent and not names_old_text(source.argument or "")


def _telling_blocks(source: _Source, least: float, told: set[str]) -> dict[int, float]:
    """Give the worth of the blocks that tell what happened: what changed, how a command ended, or else the start.

    `told` holds what newer calls tell, which is not told again, and takes in what this one does.
    """
    call, places = source.call, range(len(source.text.blocks))
    worth = call.result_worth if source.argument is None else call.argument_worth
    if call.exchange.asks_user:
        return dict.fromkeys(places, worth)
    if worth < least:
        return {}
    if source.argument is not None and call.exchange.changes_files:
        return _fading(source, _changed_blocks(source), worth, least, told)
    if source.argument is not None or source.outline.unit != "lines" or call.exchange.reads_file:
        return _fading(source, places, worth, least, told)
    telling = _fading(source, places[::-1], worth, least, told)
    if call.exchange.may_have_failed:
        first_error = next((place for place in places if ERROR_LINE.search(source.block_text(place))), len(places))
        telling |= _fading(source, places[first_error : first_error + 2], worth, least, told)
    return _fading(source, places, worth * _FIRST_LINES, least, told) | telling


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


def _fading(source: _Source, order: Iterable[int], worth: float, least: float, told: set[str]) -> dict[int, float]:
    found, chars = {}, 0
    for place in order:
        if (faded := worth / (1 + (chars / HALF_AT_CHARS) ** 2)) < least:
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
