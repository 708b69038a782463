"""Terminal codes: colours, cursor moves and links."""

import re

_STYLE = r"\x1b(?:\[(?:[\d;:]*m|0?K|\?25[hl])|\(B)"
_OTHER = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|[78=>M])"
_STYLES = re.compile(f"{_STYLE}(?:{_STYLE})*")
_OTHERS = re.compile(f"{_OTHER}(?:{_OTHER})*")

# Codes are first replaced by one of these marks, so that what stands on each side of them can be seen.
_STYLED, _MOVED = "\x9b", "\x9c"
_PARTS_VALUES = re.compile(rf"{_STYLED}(?:(?<=\w.)(?=\w)|(?<=\d.)(?=[-+.]\d))")
_PARTS_TEXT = re.compile(rf"{_MOVED}(?<=\S.)(?=\S)")


def strip_terminal_codes(text: str) -> str:
    """Remove terminal codes. A blank takes the place of those that alone keep two values apart."""
    if "\x1b" not in text:
        return text
    marked = _OTHERS.sub(_MOVED, _STYLES.sub(_STYLED, text))
    marked = _PARTS_VALUES.sub(" ", marked).replace(_STYLED, "")
    return _PARTS_TEXT.sub(" ", marked).replace(_MOVED, "")


def without_styling(text: str) -> str:
    """Remove terminal codes if they only decorate. In a diff, or between two values, they may carry meaning."""
    if "\x1b" not in text or "@@ -" in text or _STYLED in text:
        return text
    marked = _STYLES.sub(_STYLED, text)
    if "\x1b" in marked or _PARTS_VALUES.search(marked):
        return text
    return marked.replace(_STYLED, "")
