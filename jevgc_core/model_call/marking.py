"""Where cache markers go. A provider writes its cache only at markers, and reads only what was written there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from typing import Any, NamedTuple

from jevgc_core.billing import Tariff
from jevgc_core.billing.families import HOUR
from jevgc_core.conversation.history import Entry
from jevgc_core.conversation.opening import Opened
from jevgc_core.messages import Codec, Marker, MarkerKind
from jevgc_core.planning.schedule import minor_start
from jevgc_core.planning.situation import Situation

MOST_MARKERS = 4
_LOOK_BACK = 18  # from a marker, Claude finds an earlier entry up to 20 blocks back
_MESSAGES_TRIED = 3
_SHORT_START = 1000  # tokens; the system prompt's marker then saves nearly as much, and more often


@dataclass(frozen=True)
class Marking:
    """What an adapter knows about a request's cache markers, beyond those in its messages and tool schemas."""

    slots: int = MOST_MARKERS - 1
    """How many jev-gc may place. By default one is left for a request's own field, which it cannot see."""
    others: Sequence[str] = ()
    """The `ttl` of each marker that the application has placed elsewhere, in the prompt's order, or "" for none."""
    claude_kind: MarkerKind | None = None
    """How the client spells Claude's markers, where the model's name does not tell."""
    by_field: bool = False
    """Whether the adapter marks the prompt's end by a field of the request, from `View.end_marker`.

    That field and the system prompt's marker then take none of `slots`.
    """


class Purpose(Enum):
    END = auto()
    """The end of the prompt, which the next call reads."""
    LASTING_END = auto()
    """The same, before a note that is gone on the next call."""
    UNCHANGED = auto()
    """What an earlier call wrote and this one reads, where no other marker would find it."""
    LEDGER = auto()
    """The end of what the next minor collection leaves as it is."""
    START = auto()
    """What comes before the ledger, such as the user's first message. It outlasts most major collections too."""
    SYSTEM = auto()
    """The system prompt, which outlasts every collection, and which other conversations share."""


_FOR_COLLECTIONS = (Purpose.UNCHANGED, Purpose.LEDGER, Purpose.START)


class Spot(NamedTuple):
    purpose: Purpose
    places: Sequence[int]
    """The messages that may take the marker, best first. They are counted from after the opening system messages."""


class Marked(NamedTuple):
    messages: list[Any]
    places: list[int]
    """The messages that were given a marker, themselves or by `end_marker`."""
    end_marker: Marker | None


def find_spots(situation: Situation, opened: Opened, sources: Sequence[int], tariff: Tariff) -> list[Spot]:
    """List the spots that are worth a marker, the most valuable first."""
    layout, history = situation.layout, situation.history
    entries = [history.entries[index] for index in sources]

    def spot(purpose: Purpose, end: int) -> Spot:
        """Give the spot before the history's message `end`."""
        earlier = (at for at in reversed(range(len(sources))) if sources[at] < end and _takes_marker(entries[at]))
        return Spot(purpose, list(islice(earlier, _MESSAGES_TRIED)))

    newest, collection = history.steps[-1], layout.collection
    ends_in_note = opened.dropped_tokens or (newest.user and not newest.opens_turn)
    if ends_in_note or opened.after:
        end = spot(Purpose.LASTING_END, history.anchor(len(history)).length if ends_in_note else len(history))
    else:
        end = spot(Purpose.END, len(history))
    ledger = spot(Purpose.LEDGER, history.steps[minor_start(situation)].start)
    first_new_step = min(collection.start, newest.number) if situation.is_just_collected else newest.number
    unchanged = spot(Purpose.UNCHANGED, history.steps[first_new_step].start)

    if tariff.needs_markers:
        spots = [end, ledger] if _is_found_from(unchanged, [end, ledger], entries) else [end, unchanged, ledger]
    else:  # OpenAI marks the end by itself, and looks back over its own last markers
        spots = [unchanged, ledger] if situation.is_just_collected else [ledger]
        spots = spots if end.purpose is Purpose.END else [end, *spots]

    first_page = min((history.entries[page.message].step for page in layout.pages), default=1)
    start_end = history.steps[max(first_page - 1, 0)].end
    start, system = spot(Purpose.START, start_end), Spot(Purpose.SYSTEM, ())
    start_tokens = layout.tokens_before(start_end) if layout.pages else history.steps[0].tokens
    if situation.overhead + start_tokens < tariff.cache_minimum:
        return [*spots, system]
    return [*spots, system, start] if start_tokens < _SHORT_START and opened.before else [*spots, start, system]


def place_markers(
    messages: Sequence[Any], codec: Codec, spots: Sequence[Spot], marking: Marking, tariff: Tariff
) -> Marked:
    """Mark copies of the messages. Beside markers of the application's, only those that collections need."""
    kind = marking.claude_kind if tariff.needs_markers and marking.claude_kind else tariff.marker
    assert kind
    lives = {at: found for at, message in enumerate(messages) if (found := codec.marker_lives(message))}
    taken = len(marking.others) + sum(map(len, lives.values()))
    if taken:
        has_ledger = any(spot.purpose is Purpose.LEDGER and spot.places for spot in spots)
        spots = [spot for spot in spots if has_ledger and spot.purpose in _FOR_COLLECTIONS]
    free = min(marking.slots, MOST_MARKERS - taken)
    start = codec.opening_length(messages)

    marked, places, end_marker = list(messages), [], None
    for spot in spots:
        is_spare = marking.by_field and spot.purpose in (Purpose.END, Purpose.SYSTEM)
        if is_spare and spot.purpose is Purpose.END:
            end_marker = Marker(kind, _life_at(len(messages), lives, marking, tariff))
            places.append(len(messages) - 1)
            continue
        for at in _candidates(spot, start, len(messages)) if free > 0 or is_spare else ():
            if at in lives or at in places:
                break
            if copy := codec.marked(marked[at], Marker(kind, _life_at(at, lives, marking, tariff)), messages):
                marked[at] = copy
                places.append(at)
                free -= 0 if is_spare else 1
                break
    return Marked(marked, places, end_marker)


def _takes_marker(entry: Entry) -> bool:
    """Claude refuses a marker on a result that goes to its own running code."""
    return entry.message.role in ("user", "tool") and not any(item.call and item.call.program for item in entry.items)


def _is_found_from(unchanged: Spot, others: Sequence[Spot], entries: Sequence[Entry]) -> bool:
    if not unchanged.places:
        return True
    place = unchanged.places[0]
    nearest = min((other.places[0] for other in others if other.places and other.places[0] >= place), default=place)
    between = entries[place + 1 : nearest + 1]
    return sum(len(entry.message.parts) for entry in between) <= _LOOK_BACK


def _candidates(spot: Spot, start: int, length: int) -> Iterator[int]:
    if spot.purpose is Purpose.SYSTEM:
        yield from range(start)  # the first, since a later one is likelier to change
    else:
        yield from (start + place for place in spot.places if start + place < length)


def _life_at(at: int, lives: dict[int, list[str]], marking: Marking, tariff: Tariff) -> str:
    """Follow the application's markers, since Claude refuses a longer life after a shorter one."""
    if not tariff.needs_markers:
        return ""  # OpenAI's follow the request's options
    if following := [found[0] for place, found in lives.items() if place > at]:
        return following[0]
    if earlier := [*marking.others, *(found[-1] for found in lives.values())]:
        return earlier[-1]
    return "1h" if tariff.cache_seconds >= HOUR else ""
