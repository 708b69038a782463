"""Where cache markers go. A provider writes its cache only at markers, and reads only what was written there."""

from bisect import bisect_left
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
    """How many markers jev-gc may place. By default one is left for a request's own field, which it cannot see."""
    other_lifetimes: Sequence[str] = ()
    """The `ttl` of each marker that the application has placed elsewhere, in the prompt's order, or "" for none."""
    claude_kind: MarkerKind | None = None
    """How the client spells Claude's markers, where the model's name does not tell."""
    by_field: bool = False
    """Whether the adapter marks the prompt's end by a field of the request, from `View.end_marker`.

    That field and the system prompt's marker then take none of `slots`.
    """


class Purpose(Enum):
    """Which part of the prompt a marker is to keep in the cache."""

    END = auto()
    """The end of the prompt, which the next call reads."""
    LASTING_END = auto()
    """The end of the prompt without a closing note, which is gone on the next call."""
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
    """A place in a view that is worth a cache marker."""

    purpose: Purpose
    places: Sequence[int]
    """The messages that may take the marker, best first. They are counted from after the opening system messages."""


class Marked(NamedTuple):
    messages: list[Any]
    places: list[int]
    """The messages that were given a marker, themselves or by `end_marker`."""
    end_marker: Marker | None


class SpotFinder:
    """Finds the spots in one view. `sources` are the history's messages that it shows."""

    def __init__(self, situation: Situation, opened: Opened, sources: Sequence[int], tariff: Tariff) -> None:
        self._situation, self._opened, self._sources, self._tariff = situation, opened, sources, tariff
        self._layout, self._history = situation.layout, situation.history

    def spots(self) -> list[Spot]:
        """List the spots that are worth a marker, the most valuable first."""
        end, unchanged = self._end(), self._unchanged()
        ledger = self._before(self._history.steps[minor_start(self._situation)].start, Purpose.LEDGER)
        if self._tariff.needs_markers:
            wants_end, wants_unchanged = True, not self._is_found_from(unchanged, [end, ledger])
        else:  # OpenAI marks the end by itself, and looks back over its own last markers
            wants_end, wants_unchanged = end.purpose is Purpose.LASTING_END, self._situation.is_just_collected
        wanted = [spot for spot, is_wanted in ((end, wants_end), (unchanged, wants_unchanged)) if is_wanted]
        return [*wanted, ledger, *self._openings()]

    def _end(self) -> Spot:
        history, newest = self._history, self._history.steps[-1]
        if self._opened.dropped_tokens or (newest.user and not newest.opens_turn):  # it ends in a note
            return self._before(history.anchor(len(history)).length, Purpose.LASTING_END)
        return self._before(len(history), Purpose.LASTING_END if self._opened.after else Purpose.END)

    def _unchanged(self) -> Spot:
        step = self._history.steps[-1].number
        if self._situation.is_just_collected:
            step = min(step, self._layout.collection.start)
        return self._before(self._history.steps[step].start, Purpose.UNCHANGED)

    def _openings(self) -> list[Spot]:
        layout, history = self._layout, self._history
        first_page = min((history.entries[page.message].step for page in layout.pages), default=1)
        end = history.steps[max(first_page - 1, 0)].end
        tokens = layout.tokens_before(end) if layout.pages else history.steps[0].tokens
        start, system = self._before(end, Purpose.START), Spot(Purpose.SYSTEM, ())
        if self._situation.overhead + tokens < self._tariff.cache_minimum:
            return [system]
        return [system, start] if tokens < _SHORT_START else [start, system]

    def _before(self, end: int, purpose: Purpose) -> Spot:
        """Give the spot before the history's message `end`."""
        sources, entries = self._sources, self._history.entries
        earlier = (at for at in reversed(range(bisect_left(sources, end))) if _takes_marker(entries[sources[at]]))
        return Spot(purpose, list(islice(earlier, _MESSAGES_TRIED)))

    def _is_found_from(self, unchanged: Spot, others: Sequence[Spot]) -> bool:
        if not unchanged.places:
            return True
        place = unchanged.places[0]
        nearest = min((other.places[0] for other in others if other.places and other.places[0] >= place), default=place)
        between = self._sources[place + 1 : nearest + 1]
        return sum(len(self._history.entries[index].message.parts) for index in between) <= _LOOK_BACK


def place_markers(
    messages: Sequence[Any], codec: Codec, spots: Sequence[Spot], marking: Marking, tariff: Tariff
) -> Marked:
    """Mark copies of the messages. If the application has markers, add only those that collections need."""
    kind = marking.claude_kind if tariff.needs_markers and marking.claude_kind else tariff.marker
    assert kind
    lifetimes = {at: found for at, message in enumerate(messages) if (found := codec.marker_lifetimes(message))}
    taken = len(marking.other_lifetimes) + sum(map(len, lifetimes.values()))
    if taken:
        has_ledger = any(spot.purpose is Purpose.LEDGER and spot.places for spot in spots)
        spots = [spot for spot in spots if has_ledger and spot.purpose in _FOR_COLLECTIONS]
    free = min(marking.slots, MOST_MARKERS - taken)
    start = codec.opening_length(messages)

    marked, places, end_marker = list(messages), [], None
    for spot in spots:
        is_spare = marking.by_field and spot.purpose in (Purpose.END, Purpose.SYSTEM)
        if is_spare and spot.purpose is Purpose.END:
            end_marker = Marker(kind, _lifetime_at(len(messages), lifetimes, marking, tariff))
            places.append(len(messages) - 1)
            continue
        if free <= 0 and not is_spare:
            continue
        for at in _candidates(spot, start, len(messages)):
            if at in lifetimes or at in places:
                break
            if copy := codec.marked(marked[at], Marker(kind, _lifetime_at(at, lifetimes, marking, tariff)), messages):
                marked[at] = copy
                places.append(at)
                free -= 0 if is_spare else 1
                break
    return Marked(marked, places, end_marker)


def _takes_marker(entry: Entry) -> bool:
    """Claude refuses a marker on a result that goes to its own running code."""
    return entry.message.role in ("user", "tool") and not any(item.call and item.call.program for item in entry.items)


def _candidates(spot: Spot, start: int, length: int) -> Iterator[int]:
    if spot.purpose is Purpose.SYSTEM:
        yield from range(start)  # the first, since a later one is likelier to change
    else:
        yield from (start + place for place in spot.places if start + place < length)


def _lifetime_at(at: int, lifetimes: dict[int, list[str]], marking: Marking, tariff: Tariff) -> str:
    """Follow the application's markers, since Claude refuses a longer life after a shorter one."""
    if not tariff.needs_markers:
        return ""  # OpenAI's follow the request's options
    if following := [found[0] for place, found in lifetimes.items() if place > at]:
        return following[0]
    if earlier := [*marking.other_lifetimes, *(found[-1] for found in lifetimes.values())]:
        return earlier[-1]
    return "1h" if tariff.cache_seconds >= HOUR else ""
