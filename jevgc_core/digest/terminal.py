"""Terminal codes: colours, cursor moves and links."""

import re

_CODES = re.compile(r"(?:\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|[78=>M]))+")
_STYLES = re.compile(r"\x1b\[(?:[\d;]*m|0?K|\?25[hl])")
_ONE_VALUE = re.compile(r"\w\w|\d[-+.]\d")


def strip_terminal_codes(text: str) -> str:
    """Remove terminal codes. A blank takes the place of those that alone keep two values apart."""
    return _CODES.sub(_replacement, text) if "\x1b" in text else text


def without_styling(text: str) -> str:
    """Remove terminal codes if they only decorate. In a diff, or between two values, they may carry meaning."""
    if "\x1b" not in text or "@@ -" in text:
        return text
    plain = _STYLES.sub("", text)
    return plain if plain == strip_terminal_codes(text) else text


def _replacement(codes: re.Match[str]) -> str:
    start, end = codes.span()
    before, after = codes.string[max(start - 1, 0) : start], codes.string[end : end + 2]
    if not before.strip() or not after[:1].strip():
        return ""
    moves_cursor = _STYLES.sub("", codes[0])
    return " " if moves_cursor or _ONE_VALUE.match(before + after) else ""
