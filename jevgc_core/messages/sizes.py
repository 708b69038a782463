"""The tokens that binary content takes. Providers differ, so the figures are Claude's, which are the highest."""

from base64 import urlsafe_b64decode
from io import BytesIO
from math import ceil
from urllib.parse import unquote_to_bytes

from jevgc_core.messages.refs import encode

UNKNOWN_TOKENS = 1600  # for what cannot be measured: a link, a file's id, a recording, damaged data
PAGE_TOKENS = 3000  # a PDF's page is sent both as text and as an image
_PATCH_PIXELS = 28  # an image takes a token for each square of this width
_LONGEST_EDGE = 2576  # a larger image is scaled down
_MOST_IMAGE_TOKENS = 4784
_LEAST_IMAGE_TOKENS = 85  # OpenAI's base price
_HEADER_BYTES = 3 * 2**16  # a JPEG's size follows its metadata
_SEALED_CHARS_PER_TOKEN = 5  # base64 makes four characters of three bytes, and a token is about four bytes


def bytes_of(data: str | bytes, limit: int | None = None) -> bytes:
    """Decode base64 or a data URL, or only enough for its first `limit` bytes. Damaged data raises `ValueError`."""
    if not isinstance(data, str):
        return bytes(data[:limit])
    start = data.index(",") + 1 if data.startswith("data:") else 0
    if start and not data.endswith(";base64,", 0, start):
        return unquote_to_bytes(encode(data[start:]))[:limit]
    if limit is None:
        return urlsafe_b64decode(data[start:] + "==")  # this reads both alphabets, and spare padding is ignored
    head = "".join(data[start : start + limit * 4 // 3].split())
    return urlsafe_b64decode(head[: len(head) // 4 * 4])


def binary_tokens(data: str | bytes) -> int:
    """Count a PDF by its pages and an image by its size. The content tells which it is."""
    try:
        head = bytes_of(data, _HEADER_BYTES)
        return _pdf_tokens(bytes_of(data)) if b"%PDF-" in head[:1024] else _image_tokens(head)
    except Exception:  # neither library keeps to one class of error for damaged files
        return UNKNOWN_TOKENS


def sealed_tokens(data: str | bytes | None) -> int:
    """Estimate what encrypted text takes once the provider has opened it."""
    return len(data or "") // _SEALED_CHARS_PER_TOKEN


def _pdf_tokens(content: bytes) -> int:
    from pypdf import PdfReader

    return PAGE_TOKENS * max(len(PdfReader(BytesIO(content)).pages), 1)


def _image_tokens(head: bytes) -> int:
    import imagesize

    width, height = imagesize.get(BytesIO(head))
    if width <= 0 or height <= 0:
        return UNKNOWN_TOKENS
    scale = min(1, _LONGEST_EDGE / max(width, height)) / _PATCH_PIXELS
    patches: int = ceil(width * scale) * ceil(height * scale)
    return max(_LEAST_IMAGE_TOKENS, min(patches, _MOST_IMAGE_TOKENS))
