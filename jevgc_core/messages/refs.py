"""Names for content, made from its hash."""

from hashlib import sha256


def encode(text: str) -> bytes:
    """Encode as UTF-8, keeping lone surrogates, which JSON can carry and tools do emit."""
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def ref_of(text: str, digits: int = 12) -> str:
    """Give the short name of a text. It is decimal because digits take fewer tokens than hex."""
    return f"r{int.from_bytes(sha256(encode(text)).digest(), 'big') % 10**digits:0{digits}}"
