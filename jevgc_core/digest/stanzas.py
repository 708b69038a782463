"""The family of records that take several lines each, as in XML, TOML, YAML documents and expanded SQL output."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from jevgc_core.digest.lines import LONGEST_LINE, split_lines
from jevgc_core.digest.outline import Outline, with_gaps
from jevgc_core.digest.words import Focus

MIN_RECORDS = 8
MIN_FIELDS = 3
SAMPLE_LINES = 600
ALIKE_SHARE = 0.8

# A rule between records, a tag, a table's name, or a field's name.
_KEY = re.compile(r"\s*(?:-{3}$|-\[ RECORD|\*{3}|</?[\w:.-]+|\[\[[\w.]+|[^\W\d][\w .-]{0,40}(?=[:=|]))")


class StanzaOutline(Outline):
    """Each record is one piece, so that no value is shown under another record's id."""

    unit = "records"

    def __init__(self, lines: list[str], starts: Sequence[int]) -> None:
        self._lines = len(lines)
        edges = pairwise([*starts, len(lines)])
        self.pieces = [*lines[: starts[0]], *("\n".join(lines[start:end]) for start, end in edges)]
        self.rows = range(starts[0], len(self.pieces))

    def render(self, chosen: Sequence[int]) -> str:
        return with_gaps(self.pieces, chosen)

    def summary(self, focus: Focus) -> list[str]:
        return [f"[{len(self.rows)} records in all, in {self._lines} lines]"]


def stanza_outline(text: str, verbatim: bool) -> StanzaOutline | None:
    """Take a text in which the same fields come round again and again."""
    keys = list(map(_key, text[:50_000].split("\n")[:SAMPLE_LINES]))
    counts = Counter(keys)
    opener = next((key for key in keys if key and counts[key] >= MIN_RECORDS), None)
    if opener is None or not _repeats(keys, opener):
        return None
    lines = split_lines(text)
    starts = [number for number, line in enumerate(lines) if line.startswith(opener) and _key(line) == opener]
    outline = StanzaOutline(lines, starts) if starts else None
    return outline if outline and max(map(len, outline.pieces)) <= LONGEST_LINE else None


def _key(line: str) -> str:
    found = _KEY.match(line.rstrip("\r"))
    return found[0] if found else ""


def _repeats(keys: Sequence[str], opener: str) -> bool:
    """Tell whether nearly all that lies between two openers has the same few fields."""
    starts = [number for number, key in enumerate(keys) if key == opener]
    records = [set(keys[start:end]) - {""} for start, end in pairwise(starts)]
    counts = Counter(key for record in records for key in record)
    fields = {key for key, count in counts.items() if count >= len(records) * ALIKE_SHARE}
    in_fields = sum(key in fields for key in keys[starts[0] : starts[-1]])
    return len(fields) >= MIN_FIELDS and in_fields * 2 > starts[-1] - starts[0]
