"""The families of digests. To add one, write its file and list it here."""

from collections.abc import Callable
from contextlib import suppress

from jevgc_core.digest.fields import field_outline
from jevgc_core.digest.lines import line_outline
from jevgc_core.digest.outline import Outline
from jevgc_core.digest.parsing import unwrapped_string
from jevgc_core.digest.prose import prose_outline
from jevgc_core.digest.records import record_outline
from jevgc_core.digest.stanzas import stanza_outline
from jevgc_core.digest.terminal import without_styling

Family = Callable[[str, bool], Outline | None]
"""It takes a text and whether that must stay verbatim, and gives None for a text of another family."""

FAMILIES: list[Family] = [record_outline, field_outline, stanza_outline, prose_outline]


def outline_of(text: str, *, verbatim: bool = False) -> Outline:
    """Cut a text into pieces, by the first family that takes it. With `verbatim`, no piece is respelt."""
    if not verbatim:
        text = without_styling(unwrapped_string(text))
    for family in FAMILIES:
        with suppress(RecursionError):  # data nested that deeply is left to be cut as lines
            if outline := family(text, verbatim):
                return outline
    return line_outline(text, verbatim)
