"""The one message model. Every format is read into it, and every decision is made on it."""

from dataclasses import dataclass, field
from hashlib import sha256
from typing import Literal, NamedTuple

Role = Literal["system", "user", "assistant", "tool"]


class Call(NamedTuple):
    id: str
    name: str
    arguments: str
    """JSON text."""


class Media(NamedTuple):
    """Content that is not text: images, files, a provider's own blocks."""

    tokens: int = 0
    fingerprint: str = ""


class Result(NamedTuple):
    call_id: str
    text: str
    failed: bool = False
    media: Media = Media()
    ref: str | None = None
    """A name that the user chose, in place of the content's hash."""


class Message(NamedTuple):
    """A message that holds nothing but results has the role `tool`, whatever its format calls it."""

    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    media: Media = Media()
    reasoning: str = ""
    bound: bool = False
    """Its reasoning is signed over all that was sent before it, so an earlier edit voids it."""

    def link(self, prefix: bytes) -> bytes:
        """The hash of a history that ends in this message, given the hash of what came before."""
        fields = [self.role, self.text, self.media.fingerprint]
        for call in self.calls:
            fields += call
        for result in self.results:
            fields += (result.call_id, result.text, result.media.fingerprint, result.ref or "", "!" * result.failed)
        sizes = str([len(self.calls), *map(len, fields)])
        return sha256(prefix + encode(sizes + "".join(fields))).digest()[:16]


@dataclass
class Edit:
    """What changes in one message. Whatever it does not name carries over."""

    text: str | None = None
    results: dict[int, str] = field(default_factory=dict)
    """New text by the result's place in its message. It stands for the result's media too."""
    drop_reasoning: bool = False


def encode(text: str) -> bytes:
    """UTF-8 that keeps lone surrogates, which JSON can carry and tools do emit."""
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def ref_of(text: str, digits: int = 12) -> str:
    """The short name of a text. It is decimal because digits take fewer tokens than hex."""
    return f"r{int.from_bytes(sha256(encode(text)).digest(), 'big') % 10**digits:0{digits}}"
