"""A token estimate that needs no vocabulary and errs high against `o200k_base`.

Each window of a few bytes has a price, looked up by its hash, and the prices add up. Windows over classes of bytes say
where tokens tend to start in any text. Windows over the bytes themselves tell a common word, which is one token, from
a rare one, which is several. A character outside printable ASCII also pays the price of its script, or one token a
byte, the most there can be, if its script has none.

`benchmarks/tokens.py` fits the prices and writes them to `token_prices.bin`.
"""

import zlib
from collections.abc import Iterator
from functools import cache
from math import ceil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

UNIT = 64  # prices are in 64ths of a token
PRICES_FILE = Path(__file__).with_name("token_prices.bin")
"""Compressed: a signed byte for each slot of each view, then an unsigned one for each of `SCRIPTS` and `EVERYDAY`."""

_LOWER, _DIGITS = b"abcdefghijklmnopqrstuvwxyz", b"0123456789"
PRINTABLE = bytes(range(32, 127)) + b"\t\n\r"
# UTF-8 bytes that continue a character, or start one in a script whose words absorb the blank before them.
_ALPHABETIC = bytes((*range(0x80, 0xC7), *range(0xCE, 0xDC), 0xE0, 0xE1, *range(0xEA, 0xEE)))
_MARKS = (b'"', b"-=", b"_./", b",:;", b"([{<", b")]}>", b"*#+%!", b"\\'`$&?@^|~")
_LETTERS = b"a e i o u t s r n l h cp dm bfg jkqvwxyz".split()


def _classes(*groups: bytes) -> bytes:
    """A table for `translate` that gives each group a number. Bytes that no group names are 0."""
    numbers = {byte: number for number, group in enumerate(groups, 1) for byte in group}
    return bytes(numbers.get(byte, 0) for byte in range(256))


_SPELLING = _classes(*(bytes([byte]) for byte in range(128)), _DIGITS)
# Each view is a window's width, and the classes that it sees.
SPELLING_VIEWS = ((2, _SPELLING), (4, _SPELLING), (6, _SPELLING))
VIEWS = (
    *SPELLING_VIEWS,
    (2, _classes(_LOWER, _LOWER.upper(), _DIGITS, b" ", b"\n", b"\t\r", _ALPHABETIC, *_MARKS)),
    (2, _classes(*(group + group.upper() for group in _LETTERS))),
    (3, _classes(b"aeiou", b"bcdfghjklmnpqrstvwxyz", _LOWER.upper(), _DIGITS, b" ")),
    (4, _classes(_LOWER + _LOWER.upper(), _DIGITS, b" ")),
)
HASH_BITS = 16
WINDOW_SLOTS = len(VIEWS) << HASH_BITS
PADDING = b"\xff" * 3
"""Stands around a text, so that its first and last bytes lie in the middle of windows too."""

_BLOCK = 2048  # windows at a time, which keeps the arrays in the processor's cache
# Multiplying eight bytes by one of these hashes the first `width` of them: the others overflow.
_MULTIPLIERS = np.array([[(0x9E3779B97F4A7C15 << (64 - 8 * width)) % 2**64] for width, _ in VIEWS], np.uint64)
_SHIFT = np.uint64(64 - HASH_BITS)
_FIRST_SLOTS = np.arange(0, WINDOW_SLOTS, 1 << HASH_BITS, dtype=np.int64).reshape(-1, 1)

# Scripts with a fitted price, as ranges of code points. A later entry overrides an earlier one.
SCRIPTS = {
    "Latin": "a0-17f",
    "Vietnamese": "1a0-1b0 1ea0-1ef9",
    "Greek capitals": "386-3ab",
    "Greek": "3ac-3ce",
    "Cyrillic, other": "400-4ff",
    "Cyrillic capitals": "410-42f",
    "Cyrillic": "430-44f",
    "Armenian": "561-586",
    "Hebrew": "5d0-5ea",
    "Arabic, other": "600-6ff",
    "Arabic": "621-64a",
    "Devanagari": "900-97f",
    "Bengali": "980-9ff",
    "Gurmukhi": "a00-a7f",
    "Gujarati": "a80-aff",
    "Odia": "b00-b7f",
    "Tamil": "b80-bff",
    "Telugu": "c00-c7f",
    "Kannada": "c80-cff",
    "Malayalam": "d00-d7f",
    "Sinhala": "d80-dff",
    "Thai": "e00-e7f",
    "Lao, Tibetan, Ethiopic": "e80-fbf 1200-137f",
    "Burmese": "1000-104f",
    "Georgian": "10d0-10f0",
    "Khmer": "1780-17ff",
    "Symbols": "2000-203f 2190-22bf 2500-267f 2700-27bf 3000-303f ff00-ff9f",
    "Kana": "3041-30ff",
    "Han, rare": "4e00-9fff",
    "Emoji": "1f300-1f6ff 1f900-1faff",
}
# The national character sets put the characters in daily use first: codec, first and last lead byte.
EVERYDAY = {
    "Han, traditional": ("big5", 0xA4, 0xC5),
    "Han, simplified": ("gb2312", 0xB0, 0xD7),
    "Hangul": ("euc_kr", 0xB0, 0xC8),
}
_ONE_TOKEN = "\u00a0\u200b\u200c\u200d\ufe0f–—‘’“”„•…€™→←↑↓─│├━═║█■●★✓、。「」【】《》，：；！？（）"


def estimate_tokens(text: str) -> int:
    """Estimate the tokens in `text`, in linear time. See `docs/tokens.md` for where it errs high, and by how much."""
    if not text:
        return 0
    raw = text.encode("utf-8", "surrogatepass")
    total = 0
    for slots in window_slots(raw):
        total += int(_window_prices().take(slots).sum())
    if unusual := raw.translate(None, PRINTABLE):
        total += sum(unusual.decode("utf-8", "surrogatepass").translate(_character_prices()).encode("latin-1"))
    return max(ceil(total / UNIT), ceil(len(raw) / 128))  # no token is longer than 128 bytes


def window_slots(raw: bytes) -> Iterator[NDArray[np.int64]]:
    """Give the slot of each window's price, in blocks: a row for each view, a column for each starting byte."""
    padded = PADDING + raw + PADDING[:1] * 7
    for start in range(0, len(PADDING) + len(raw), _BLOCK):
        block = padded[start : start + _BLOCK + 7]
        rows = b"".join([block.translate(classes) for _, classes in VIEWS])
        # The eight bytes from each place on, as one number.
        eights = np.ndarray((len(VIEWS), len(block) - 7), "<u8", rows, strides=(len(block), 1))
        hashes = eights * _MULTIPLIERS
        hashes >>= _SHIFT
        yield hashes.view(np.int64) + _FIRST_SLOTS


def character_table(script_prices: bytes) -> bytearray:
    """The price of every code point, given those of `SCRIPTS` and `EVERYDAY`."""
    table = bytearray()
    for size, end in enumerate((0x80, 0x800, 0x10000, 0x110000), 1):
        table += bytes([min(size * UNIT, 255)]) * (end - len(table))
    for ranges, price in zip(SCRIPTS.values(), script_prices[: len(SCRIPTS)], strict=True):
        for span in ranges.split():
            first, last = (int(end, 16) for end in span.split("-"))
            table[first : last + 1] = bytes([price]) * (last + 1 - first)
    for (codec, first, last), price in zip(EVERYDAY.values(), script_prices[len(SCRIPTS) :], strict=True):
        codes = (bytes((lead, trail)) for lead in range(first, last + 1) for trail in range(0x40, 0xFF))
        for character in b"  ".join(codes).decode(codec, "ignore"):
            if character >= "\u4e00":
                table[ord(character)] = price
    for character in _ONE_TOKEN:
        table[ord(character)] = UNIT
    return table


@cache
def _prices() -> bytes:
    return zlib.decompress(PRICES_FILE.read_bytes())


@cache
def _window_prices() -> NDArray[np.int8]:
    return np.frombuffer(_prices(), np.int8, WINDOW_SLOTS)


@cache
def _character_prices() -> bytes:
    return bytes(character_table(_prices()[WINDOW_SLOTS:]))


def size_words(tokens: int) -> str:
    """Write a size as the model is told it."""
    return f"{tokens} tokens" if tokens < 1000 else f"{tokens / 1000:.1f}k tokens"
