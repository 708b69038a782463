"""The one message model. Every format is read into it, and every decision is made on it.

A message is a list of typed parts. Each part has a `text`, a `ref` and a `size`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from jevgc_core.messages.refs import encode, ref_of

Role = Literal["system", "user", "assistant", "tool"]
TokenCounter = Callable[[str], int]


@dataclass(frozen=True, slots=True)
class Text:
    """Words that the user, the model or the system prompt says."""

    text: str
    cites: bool = False
    """Whether it carries citations, which count the documents of the whole request."""

    @property
    def ref(self) -> str:
        return ref_of(self.text)

    def size(self, count: TokenCounter) -> int:
        return count(self.text)


@dataclass(frozen=True, slots=True)
class Call:
    """The model's call of one of the application's tools."""

    id: str
    name: str
    arguments: str
    """JSON text, or the free text that a custom tool takes."""
    program: str = ""
    """The `tie` of the model's own running code, if that made the call. Code then parses the result."""
    tie: str = ""
    """Set if the provider ran the tool itself. The answer is then a `ProviderBlock` with the same tie."""

    @property
    def text(self) -> str:
        return self.arguments

    @property
    def ref(self) -> str:
        return ref_of(self.arguments)

    def size(self, count: TokenCounter) -> int:
        return count(f"{self.name} {self.arguments}")


@dataclass(frozen=True, slots=True)
class Attachment:
    """An image, a file or a document."""

    media_type: str
    fingerprint: str
    text: str = ""
    """The content of a text file. It is empty for any other kind."""
    tokens: int = 0
    """What it takes beside `text`: an image by its size, a PDF by its pages."""
    data: str | bytes | None = field(default=None, repr=False, compare=False)
    """The message's own base64 text, data URL or bytes, shared and never copied. `bytes_of` decodes it."""
    url: str | None = None
    citable: bool = False
    """Whether citations count it among the request's documents."""

    @property
    def ref(self) -> str:
        return ref_of(self.text + self.fingerprint)

    def size(self, count: TokenCounter) -> int:
        return self.tokens + (count(self.text) if self.text else 0)


@dataclass(frozen=True, slots=True)
class Result:
    """A tool's answer to a call."""

    call_id: str
    text: str
    failed: bool = False
    """Whether the format's own flag or status says that the call failed."""
    attachments: tuple[Attachment, ...] = ()
    fingerprint: str = ""
    """Stands for all that it holds beside `text`."""
    structured: bool = False
    """Whether `text` spells out blocks, such as search results, that a rewrite would turn into plain text."""
    loads_tools: tuple[str, ...] = ()
    """Deferred tools that stay loaded only while this result is in the prompt.

    Claude refuses text beside their references, so an edit leaves a result that holds nothing else as it is.
    """
    given_ref: str | None = None
    """A name that the user chose, in place of the content's hash."""
    citable: bool = False
    """Whether it holds documents or search results that citations count."""

    @property
    def ref(self) -> str:
        return self.given_ref or ref_of(self.text + self.fingerprint)

    def size(self, count: TokenCounter) -> int:
        return count(self.text) + sum(attachment.size(count) for attachment in self.attachments)


@dataclass(frozen=True, slots=True)
class Reasoning:
    """The model's thinking."""

    text: str
    signed: bool = False
    """Whether it is signed over all that was sent before it, so that an earlier edit voids it."""
    tokens: int = 0
    """What it takes if it travels encrypted, and `text` is at most a summary."""

    @property
    def ref(self) -> str:
        return ref_of(self.text)

    def size(self, count: TokenCounter) -> int:
        return max(self.tokens, count(self.text)) if self.text else self.tokens


@dataclass(frozen=True, slots=True)
class ProviderBlock:
    """A provider's own block, or one that no codec knows. It is sent as it is or folded whole, and never edited."""

    kind: str
    """Its type, as its format names it."""
    text: str
    """All that can be read in it, for counting and for recall."""
    fingerprint: str
    tokens: int = 0
    """What it takes beside `text`, such as a fetched PDF."""
    tie: str = ""
    """Blocks with the same tie, such as a server tool's call and its result, stay or go together."""
    lasting: bool = False
    """Whether the provider needs it for the rest of the conversation, as it does a compaction."""
    citable: bool = False
    cites: bool = False

    @property
    def ref(self) -> str:
        return ref_of(self.text + self.fingerprint)

    def size(self, count: TokenCounter) -> int:
        return self.tokens + count(self.text)


Part = Text | Call | Result | Reasoning | Attachment | ProviderBlock


@dataclass(frozen=True, slots=True)
class Message:
    """One message. If it holds results and no words, its role is `tool`, whatever its format calls it."""

    role: Role
    parts: tuple[Part, ...] = ()
    expires: bool = False
    """Whether it is a system message that the model no longer sees once the user has spoken again."""

    @property
    def text(self) -> str:
        return "\n".join([part.text for part in self.parts if type(part) is Text])

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if type(part) is Call]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if type(part) is Result]

    def link(self, prefix: bytes) -> bytes:
        """Hash the history that ends in this message, given the hash of what came before.

        Stores know their views by this hash, so what goes into it must not change.
        """
        calls = self.calls
        others = [part.fingerprint for part in self.parts if isinstance(part, (Attachment, ProviderBlock))]
        fields = [self.role, self.text, "".join(others)]
        for call in calls:
            fields += (call.id, call.name, call.arguments)
        for result in self.results:
            fields += (result.call_id, result.text, result.fingerprint, result.given_ref or "", "!" * result.failed)
        sizes = str([len(calls), *map(len, fields)])
        return sha256(prefix + encode(sizes + "".join(fields))).digest()[:16]


class NamedCall(NamedTuple):
    """A call as a framework holds it, with its arguments parsed."""

    name: str
    arguments: Any


@dataclass(slots=True)
class Edit:
    """What changes in one message. Whatever it does not name carries over."""

    texts: Mapping[int, str] = field(default_factory=dict)
    """New text for a `Text`, a `Result` or an `Attachment`, by its place in `Message.parts`.

    A result loses its attachments. A text file stays a file, and any other attachment becomes plain text.
    """
    kept_attachments: Mapping[int, int] = field(default_factory=dict)
    """For a result in `texts`, how many of its first attachments stay."""
    appended: str = ""
    """Text to add at the end of a user's message, on a line of its own."""
    drop_signed_reasoning: bool = False
