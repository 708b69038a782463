"""A token estimate that needs no vocabulary and errs high against `o200k_base`.

A token tends to start where the kind of character changes, or between letters that seldom meet in English or code.
So each byte is sorted into a class, and each short window of classes has a price. There are three such views of
the text, and their prices add up. A character outside printable ASCII also pays the price of its script, or one
token a byte, the most there can be, if its script has none.

No Python loop touches a byte: `translate` sorts and prices, one multiplication of a long integer packs every window
into a byte, and Adler-32 adds the prices up. `benchmarks/tokens.py --fit` writes the prices.
"""

from functools import cache
from zlib import adler32

UNIT = 64  # prices are in 64ths of a token
REBATE = 16  # taken off each window's stored price, so that a very common window can lower the total
BLOCK = 800  # Adler-32 is a plain sum below 65521, and a stored price is at most UNIT + REBATE

_LOWER, _DIGITS = b"abcdefghijklmnopqrstuvwxyz", b"0123456789"
_PRINTABLE = bytes(range(32, 127)) + b"\t\n\r"
_ALPHABETIC = bytes(range(0x80, 0xE1))  # UTF-8 bytes that start a letter below U+1000, or continue any character
_MARKS = (b'"', b"-=", b"_./", b",:;", b"([{<", b")]}>", b"*#+%!", b"\\'`$&?@^|~")
_LETTERS = b"a e i o u t s r n l h cp dm bfg".split()

# Each view is a window's width and its classes. Bytes that no class names form class 0.
VIEWS: tuple[tuple[int, tuple[bytes, ...]], ...] = (
    (2, (_LOWER, _LOWER.upper(), _DIGITS, b" ", b"\n", b"\t\r", _ALPHABETIC, *_MARKS)),
    (2, tuple(group + group.upper() for group in (*_LETTERS, b"jkqvwxyz"))),
    (4, (_LOWER + _LOWER.upper(), _DIGITS, b" ")),
)

# Scripts, as ranges of code points. A later entry overrides an earlier one.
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

# fmt: off
WINDOW_PRICES = (
    "0050292a31271b00082120280122221e3f13220d164522330f000f2800272419171b1d1c0e2a131f0908112a3e362438133a2318"
    "1b372e1e14291e281e0e18362811193a0c0d3a17250f39272900180c191e381f0f021238262e49391c371c102a0f20290b111f24"
    "223436473b3e4550000d141d093c190009241d2918211719000315120818231a0f2a2f1c19181c2123210014160534261e021d33"
    "113b40272a101d25130231292a1c002d363138451921252f2c2936181d35350f1d3c4938220c29382413391e033902401f04362c"
    "012d1e241b4136200e1e17123b1f252d1b3a001506314420282d33502b2602502a292d1b2d0e501d0f2923144f2f501f",
    "201d242410241e1c2725361b1c1e2d2f504950093e45050a05011e2900002128151a361a2f5016110c1c0a210c0511154d253219"
    "133809231c1c0c2e01000f14463d503c1000164700001e171e040a1b33410032252a090b0830002900310b5015320f0006322a1e"
    "141924002c3746480b38071e2300112050163c120f324d201f21071b0d2717002013243041241b10152d0b382321061d1c2a1321"
    "1a150033121a12110a0019032d37102618073d36141e0e00001a0b471a212f20313a384f3f1c001b0209162b0f15011c2050491b"
    "11101217163619101915225011200026251c0d1300054e182c2c1d3650432a50240f27092d20211c50262b3e32505050",
    "1223110c10181e1f1528092b1b021e1c29112c2022153b0b0e23031e280822173d231e2d382d1d211b16061e281a1f200d1a152d"
    "1a09221419231d272d2b41161526111a23210a014f3213261617192d0f1c33180e1416160e2145191815183601271837221a2727"
    "1d2118220d1c26272221141029131818302417153c2a28151c122f2327341a2b2f21241a13052a2e2c1f2b1e2a1e1921361f1726"
    "1a152b271b3326001c001f1d14001311101c182a0319201f22151f251f28162321282d2523091e13341910330f271316101e2026"
    "073433251a0e1b1e20271a19191823261e2228261e432c1d1a1b111d1630232b28251b25281821272d3b193418191704",
)
SCRIPT_PRICES = "502942133a560e0d16571015152313431d191712231d7f1d0f25794c98af582d1c"
# fmt: on


def estimate_tokens(text: str) -> int:
    """Estimate the tokens in `text`, in linear time. See `docs/tokens.md` for where it errs high, and by how much."""
    raw = text.encode("utf-8", "surrogatepass")
    total = 0
    for start in range(0, len(raw), BLOCK):
        block = raw[start : start + BLOCK]
        for classes, packer, overhang, prices in _TABLES:
            size = len(block) + overhang
            windows = (int.from_bytes(block.translate(classes), "little") * packer).to_bytes(size, "little")
            total += (adler32(windows.translate(prices), 0) & 0xFFFF) - REBATE * size
    if unusual := raw.translate(None, _PRINTABLE):
        total += sum(unusual.decode("utf-8", "surrogatepass").translate(_character_prices()).encode("latin-1"))
    return max(-(-total // UNIT), -(-len(raw) // 128))  # no token is longer than 128 bytes


def window_layout(width: int, groups: tuple[bytes, ...]) -> tuple[bytes, int, int]:
    """A view's class of each byte, the factor that packs its windows, and how many windows hang over the end."""
    classes = bytearray(256)
    for number, group in enumerate(groups, 1):
        for byte in group:
            classes[byte] = number
    return bytes(classes), sum((256 * (len(groups) + 1)) ** place for place in range(width)), width - 1


def character_table(script_prices: bytes) -> bytearray:
    """The price of every code point, given those of `SCRIPTS` and `EVERYDAY`."""
    table = bytearray()
    for size, end in enumerate((0x80, 0x800, 0x10000, 0x110000), 1):
        table += bytes([min(size * UNIT, 255)]) * (end - len(table))
    for ranges, price in zip(SCRIPTS.values(), script_prices, strict=False):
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
def _character_prices() -> bytes:
    return bytes(character_table(bytes.fromhex(SCRIPT_PRICES)))


_TABLES = [(*window_layout(*view), bytes.fromhex(prices)) for view, prices in zip(VIEWS, WINDOW_PRICES, strict=False)]
