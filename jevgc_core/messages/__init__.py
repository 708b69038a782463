"""Messages of every format, read into one typed model and written back.

`model` is what the rest of the core sees. `formats` has a file for each format, built on `format.Format` and on the
readers that formats share: `content`, `results`, `attachments`, `reasoning` and `provider_blocks`.
"""

from jevgc_core.messages.codec import Codec
from jevgc_core.messages.markers import Marker, MarkerKind, marker_lifetimes_in
from jevgc_core.messages.model import (
    Attachment,
    Call,
    Edit,
    Message,
    NamedCall,
    Part,
    ProviderBlock,
    Reasoning,
    Result,
    Role,
    Text,
    TokenCounter,
)
from jevgc_core.messages.plain import PLAIN
from jevgc_core.messages.raw import snapshot, to_json
from jevgc_core.messages.refs import decode, encode, ref_of
from jevgc_core.messages.registry import codec_of, read_messages, register
from jevgc_core.messages.sizes import bytes_of
from jevgc_core.messages.tools import OfferedTools, offered_tools

__all__ = [
    "PLAIN",
    "Attachment",
    "Call",
    "Codec",
    "Edit",
    "Marker",
    "MarkerKind",
    "Message",
    "NamedCall",
    "OfferedTools",
    "Part",
    "ProviderBlock",
    "Reasoning",
    "Result",
    "Role",
    "Text",
    "TokenCounter",
    "bytes_of",
    "codec_of",
    "decode",
    "encode",
    "marker_lifetimes_in",
    "offered_tools",
    "read_messages",
    "ref_of",
    "register",
    "snapshot",
    "to_json",
]
