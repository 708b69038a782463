"""A token estimate that needs no vocabulary and errs high against `o200k_base`.

A token tends to start where the kind of character changes, or between letters that seldom meet in English or code.
So each byte is sorted into a class, and each short window of classes has a price. There are four such views of
the text, and their prices add up. A character outside printable ASCII also pays the price of its script, or one
token a byte, the most there can be, if its script has none.

No Python loop touches a byte: `translate` sorts and prices, one multiplication of a long integer packs every window
into a byte, and Adler-32 adds the prices up. `benchmarks/tokens.py` fits the prices.
"""

from functools import cache
from zlib import adler32

UNIT = 64  # prices are in 64ths of a token
BLOCK = 1020  # Adler-32 is a plain sum below 65521, and a window's price is at most UNIT

_LOWER, _DIGITS = b"abcdefghijklmnopqrstuvwxyz", b"0123456789"
_PRINTABLE = bytes(range(32, 127)) + b"\t\n\r"
# UTF-8 bytes that continue a character, or start one in a script whose words absorb the blank before them.
_ALPHABETIC = bytes((*range(0x80, 0xC7), *range(0xCE, 0xDC), 0xE0, 0xE1, *range(0xEA, 0xEE)))
_MARKS = (b'"', b"-=", b"_./", b",:;", b"([{<", b")]}>", b"*#+%!", b"\\'`$&?@^|~")
_LETTERS = b"a e i o u t s r n l h cp dm bfg jkqvwxyz".split()

# Each view is a window's width and its classes. Bytes that no class names form class 0.
VIEWS: tuple[tuple[int, tuple[bytes, ...]], ...] = (
    (2, (_LOWER, _LOWER.upper(), _DIGITS, b" ", b"\n", b"\t\r", _ALPHABETIC, *_MARKS)),
    (2, tuple(group + group.upper() for group in _LETTERS)),
    (3, (b"aeiou", b"bcdfghjklmnpqrstvwxyz", _LOWER.upper(), _DIGITS, b" ")),
    (4, (_LOWER + _LOWER.upper(), _DIGITS, b" ")),
)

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

# fmt: off
WINDOW_PRICES = (
    "022b0812111c172107101d1d0e111018140006000034041b0000001600140e130f00050b00110e0b1407021c190d0f1700180c00"
    "071d160f0a1a11140f0506152000002c00001b000d082a2021001000251b230f01000f4011123a32141b201e2c080b1600171f1b"
    "254040404040404008090a0d02401f08081425260d0d0c1f060001000208290c0d1a291b1510202f100c0006081240152c001723"
    "0d1d2a3025040c1b000040220d1600312b1d3240251416181f24401e1d1f1d0d213c3b401100171c101b400e003821351f00292c"
    "001f150e08274010091c151a321f2a350e24000603264010211a31392826004029181c1d172e4013073233354040401f",
    "00000000000000001000261400071a264000260a1515000e0100042500001718000c211b1a2d000d0f15001500000d152d092016"
    "0019001a2e06051e0000100c0a17231b0c00063e00001b141400000f24170014181701220927001600110040002f040000190606"
    "071404000822341700220016110000043712210d042f401a081b0007001e1601160d0a1e240f1a1c1112002b1a22000e18121819"
    "0000002a0613000605000003161800150f00351f02160000001b001411131a12191c1f283f1a0024001d0003000c000005292806"
    "000007121237160011120b320003001411220b03000a2e100c12071b40242f3a110926042322200a2d2120221f244010",
    "001c070007000d3100100b0e1a0018000d0301041a02030a1a111b0c070c070d04001611000c020a0e0f1d070111121400010000"
    "0216150e15160f16010f0e12070f26000d061212000b0412140600000008002011001a0118001f000119101f0c100d0e12050000"
    "0c1412080118021c17100f00002111011e0023210f0f1013280c1300091111100b13170a00130d1c060c002b1c03121011100d12"
    "190b12110c130f0f140414110d100908090b04110015171e040b120e0a0f123400181100180006220c1c0b000008120d1c101617"
    "0d181d130e0d1e0010101010101010101010101010101010101010101010101010101010101010101010101010101010",
    "04041000000006160c15050f08000f121e000f1016040a0011110011190017011812150b190f0e12071c0c09100c10100b120f0d"
    "110010000b151313151323060002050517050c001f130a0e16010d1500001203000003010008220501000b1f00130a08140a0c12"
    "0d0a0f0e060e1112070c050e10000d031c110a0b270b10040003171c0b190e13140f1c0d0d0019111014161112090b10110e0d12"
    "0e111214121012090c060e1019000e160d041217050e110f1100110f0f1212141013111a1f000b0c20020a180b120d11120e110d"
    "04181318130010000b160f0f03000f130c0f1a16111715110f0e130e100f1416151315141408121216160c16060c0800",
)
SCRIPT_PRICES = "43393f0a3952041112410e0005240f3b040c0803250a7f1105174619607840051d"
# fmt: on


def estimate_tokens(text: str) -> int:
    """Estimate the tokens in `text`, in linear time. See `docs/tokens.md` for where it errs high, and by how much."""
    raw = text.encode("utf-8", "surrogatepass")
    total = 0
    for start in range(0, len(raw), BLOCK):
        block = raw[start : start + BLOCK]
        for classes, packer, overhang, prices in _TABLES:
            windows = int.from_bytes(block.translate(classes), "little") * packer
            total += adler32(windows.to_bytes(len(block) + overhang, "little").translate(prices), 0) & 0xFFFF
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
def _character_prices() -> bytes:
    return bytes(character_table(bytes.fromhex(SCRIPT_PRICES)))


_TABLES = [(*window_layout(*view), bytes.fromhex(prices)) for view, prices in zip(VIEWS, WINDOW_PRICES, strict=True)]
