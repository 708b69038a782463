"""Images, files and documents in every format's spelling. Gateways mix the spellings, so they have one reader."""

import re
from base64 import b64encode
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from typing import Any, NamedTuple

from jevgc_core.messages.format import BlockType
from jevgc_core.messages.model import Attachment
from jevgc_core.messages.raw import Fields, Path, blocks_of, dig, fields_of, fingerprint, first, has_fields, updated
from jevgc_core.messages.refs import encode
from jevgc_core.messages.sizes import UNKNOWN_TOKENS, binary_tokens, bytes_of
from jevgc_core.tokens import estimate_tokens

ATTACHMENT_TYPES = frozenset(
    {"image", "audio", "video", "document", "file", "media", "text-plain", "image_url", "audio_url", "video_url"}
    | {"input_image", "input_audio", "input_video", "input_file", "computer_screenshot"}
    | {"image-data", "image-url", "image-file-id", "file-data", "file-url", "file-id"}
)
# Under the same key, one format has the payload itself and another a dict around it.
_PAYLOAD_KEYS = (
    *("source", "image", "audio", "video", "document", "file", "input_audio", "image_url", "audio_url", "video_url"),
    *("inlineData", "inline_data", "fileData", "file_data", "fileUri", "file_uri", "file_url"),
    *("text", "content", "data", "base64", "bytes", "url"),
)
_MEDIA_TYPE_KEYS = ("media_type", "mediaType", "mime_type", "mimeType")
_FILE_NAME_KEYS = ("format", "filename")
_DOCUMENT_TYPES = {
    "txt": "text/plain",
    "md": "text/markdown",
    "csv": "text/csv",
    "html": "text/html",
    "json": "application/json",
    "pdf": "application/pdf",
}
_TEXT_TYPE = re.compile(r"text/|[^;]*[/+-](json|ndjson|xml|yaml|toml|javascript|sql|sh)(;|$)")
_DATA_URL = re.compile(r"data:([^;,]*)")
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]{0,30}:")  # base64 has no colon


class _Payload(NamedTuple):
    path: Path
    value: Any
    """Text, blocks, base64, bytes, a URL, or None if the provider holds the file."""
    media_type: str
    is_plain: bool
    """Whether the value is text or blocks, with no encoding."""

    @property
    def is_url(self) -> bool:
        return isinstance(self.value, str) and bool(_URL.match(self.value)) and not self.value.startswith("data:")

    def file_text(self) -> str | None:
        """Decode the content of a text file, or give None for anything else."""
        if self.value is None or self.is_url or not _TEXT_TYPE.match(self.media_type):
            return None
        try:
            content = bytes_of(self.value)
        except ValueError:
            return None
        return content.decode("utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig", "replace")


def read_attachment(block: Any) -> Attachment:
    payload, name = _payload(block), fingerprint(block)
    media_type, value = payload.media_type, payload.value
    citable = not media_type.startswith(("image/", "audio/", "video/"))
    labels = " ".join(filter(None, (dig(block, "title"), dig(block, "context"))))
    tokens = estimate_tokens(labels) if labels else 0
    if payload.is_plain:
        texts = []
        for inner in blocks_of(value):
            text = inner if isinstance(inner, str) else dig(inner, "text")
            if text is None:
                tokens += read_attachment(inner).tokens
            else:
                texts.append(text)
        return Attachment(media_type, name, "\n".join(texts), tokens, citable=citable)
    if value is None or payload.is_url:
        return Attachment(media_type, name, tokens=tokens + UNKNOWN_TOKENS, url=value, citable=citable)
    if (text := payload.file_text()) is not None:
        return Attachment(media_type, name, text, tokens, data=value, citable=citable)
    return Attachment(media_type, name, tokens=tokens + binary_tokens(value), data=value, citable=citable)


def _with_file_text(block: Any, text: str, kept: int) -> Any:
    """Give a text file new content, in the encoding that it came in."""
    payload = _payload(block)
    new: Any
    if payload.is_plain:
        new = text if isinstance(payload.value, str) else [{"type": "text", "text": text}]
    elif payload.file_text() is None:
        return None
    elif not isinstance(payload.value, str):
        new = encode(text)
    elif payload.value.startswith("data:"):
        new = f"data:{payload.media_type.partition(';')[0]};base64,{b64encode(encode(text)).decode()}"
    else:
        new = b64encode(encode(text)).decode()
    return updated(block, payload.path, lambda old: new)


ATTACHMENT = BlockType(Attachment, read_attachment, _with_file_text)


def _payload(block: Any) -> _Payload:
    path: list[str] = []
    layers: dict[str, Any] = {}
    value = block
    while has_fields(value):
        fields = {key: item for key, item in fields_of(value).items() if item is not None}
        layers.update(fields)
        path.append(next((key for key in _PAYLOAD_KEYS if key in fields), ""))
        value = fields.get(path[-1])
    is_plain = path[-1] in ("text", "content") or "text" in (layers.get("type"), layers.get("source_type"))
    if not isinstance(value, (str, list, tuple) if is_plain else (str, bytes, bytearray)):
        value, is_plain = None, False
    media_type = _stated_media_type(layers, value)
    if not media_type:
        media_type = "text/plain" if is_plain else _implied_media_type(layers, f"{dig(block, 'type')} {path}")
    return _Payload(tuple(path), value, media_type, is_plain)


def _stated_media_type(layers: Fields, value: Any) -> str:
    if stated := first(layers, *_MEDIA_TYPE_KEYS):
        return str(stated).lower()
    if isinstance(value, str) and (in_url := _DATA_URL.match(value)):
        return in_url[1].lower()
    return ""


def _implied_media_type(layers: Fields, names: str) -> str:
    """Go by the file's extension, and by what the block and its keys are called."""
    extension = str(first(layers, *_FILE_NAME_KEYS) or "*").rpartition(".")[2].lower()
    for family in ("image", "audio", "video"):
        if family in names:
            return f"{family}/{extension}"
    return _DOCUMENT_TYPES.get(extension, "application/octet-stream")
