"""Small files of real kinds, and short ways to read and edit one message."""

import struct
import zlib
from base64 import b64encode
from io import BytesIO

from pypdf import PdfWriter

from jevgc_core.messages import Edit, codec_of

MARK = {"cache_control": {"type": "ephemeral"}}
NOTES = "Crate 7 is in the harbour.\nКоносамент 港口 is late."


def png(width, height, padding=0):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes((1 + (width + 7) // 8) * height), level=0))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"tEXt", bytes(padding)) + chunk(b"IEND", b"")


def pdf(pages, padding=0):
    writer, file = PdfWriter(), BytesIO()
    for _ in range(pages):
        writer.add_blank_page(595, 842)
    writer.add_attachment("padding", bytes(padding))
    writer.write(file)
    return file.getvalue()


def base64(data):
    return b64encode(data.encode() if isinstance(data, str) else data).decode()


def data_url(media_type, data):
    return f"data:{media_type};base64,{base64(data)}"


def image(width=280, height=280):
    return {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": base64(png(width, height))},
    }


def document(text=NOTES, **fields):
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}, **fields}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks, **fields):
    return {"role": "assistant", "content": list(blocks), **fields}


def read(raw):
    return codec_of([raw]).read(raw)


def only_part(raw):
    (part,) = read(raw).parts
    return part


def write(raw, texts=None, **edit):
    return codec_of([raw]).write(raw, Edit(texts or {}, **edit))
