"""Shorten a text without making it say anything false. docs/shortening.md shows what the model sees."""

from jevgc_core.digest.dense import dense
from jevgc_core.digest.families import outline_of
from jevgc_core.digest.fitting import digest
from jevgc_core.digest.outline import GAP, Outline
from jevgc_core.digest.terminal import strip_terminal_codes
from jevgc_core.digest.words import Focus, values_in
from jevgc_core.digest.wrapping import sentences

__all__ = [
    "GAP",
    "Focus",
    "Outline",
    "dense",
    "digest",
    "outline_of",
    "sentences",
    "strip_terminal_codes",
    "values_in",
]
