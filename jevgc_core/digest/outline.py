"""What every family of digests gives: a text as whole pieces, and a true way to show some of them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence

from jevgc_core.digest.words import Focus

GAP = "…"


class Outline(ABC):
    """A text cut into pieces that can each be shown or left out without misleading."""

    unit: str
    """What the pieces are, in the plural: `lines`, `rows`, `sentences`, `fields` or `passages`."""
    pieces: Sequence[str]
    """The text of each piece, in the original's order."""
    rows: range = range(0)
    """The places of the pieces that are a table's rows. The others are then the text around the table."""

    @property
    def ends_with_outcome(self) -> bool:
        """Whether its end tells most, as that of a command's output does. Otherwise its start does."""
        return False

    @abstractmethod
    def render(self, chosen: Sequence[int]) -> str:
        """Show the pieces at these ascending places, each under its headings, with a mark at every gap."""

    def summary(self, focus: Focus) -> list[str]:
        """Give lines that describe the whole text. The first says how much there is in all."""
        return [f"[{len(self.pieces)} {self.unit} in all]"]

    def overview(self) -> Iterable[int]:
        """Give the places of the pieces that say what each of its parts is, so that none is left out altogether."""
        return ()

    def unusual(self) -> Iterable[int]:
        """Give the places of the few pieces that are unlike the rest."""
        return ()

    def finer(self, wanted: Sequence[int]) -> "Outline":
        """Give an outline with smaller pieces, for where these do not fit. The places in `wanted` matter most."""
        return self

    def within(self, places: Iterable[int], room: float) -> list[int]:
        """Give these places up to the first whose piece no longer fits in `room` characters."""
        taken = []
        for place in places:
            room -= len(self.pieces[place]) + 1
            if room < 0:
                break
            taken.append(place)
        return taken


def with_gaps(pieces: Sequence[str], shown: Iterable[int], continuing: Collection[int] = ()) -> str:
    """Join the pieces at the places in `shown`, and mark each gap. Those in `continuing` begin within a line."""
    written: list[str] = []
    expected = 0
    for place in sorted(shown):
        separator = "" if place in continuing else "\n"
        if place != expected:
            written.append(_gap(expected, continuing))
            separator = "\n"
        written += [separator, pieces[place]]
        expected = place + 1
    if expected < len(pieces):
        written.append(_gap(expected, continuing))
    return "".join(written).removeprefix("\n")


def _gap(place: int, continuing: Collection[int]) -> str:
    return GAP if place in continuing else f"\n{GAP}"
