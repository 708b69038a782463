"""What every family of digests gives: a text as whole pieces, and a true way to show some of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence


class Outline(ABC):
    """A text cut into pieces that can each be shown or left out without misleading."""

    unit: str
    """What the pieces are, in the plural: `lines`, `rows`, `sentences` or `fields`."""
    pieces: Sequence[str]
    """The text of each piece, in the original's order."""

    @abstractmethod
    def render(self, chosen: Sequence[int]) -> str:
        """Show the pieces at these ascending places, each under its headings, with a mark at every gap."""
