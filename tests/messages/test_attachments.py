"""Images, files and documents: how they are counted, read and rewritten, in each spelling."""

import tracemalloc
from base64 import urlsafe_b64encode

import pytest

from jevgc_core.messages import Attachment, Text, bytes_of
from jevgc_core.messages.sizes import PAGE_TOKENS, UNKNOWN_TOKENS, binary_tokens
from jevgc_core.tokens import estimate_tokens
from tests.messages.helpers import (
    MARK,
    NOTES,
    base64,
    data_url,
    document,
    image,
    only_part,
    pdf,
    png,
    text,
    user,
    write,
)


def gemini(part):
    return {"role": "user", "parts": [part]}


def strands(media_type, data):
    family, kind = media_type.split("/")
    file = {"format": "txt" if kind == "plain" else kind, "source": {"bytes": data}}
    return user({"image": file} if family == "image" else {"document": {**file, "name": "a"}})


SPELLINGS = {
    "Anthropic": lambda kind, data: user(
        {"type": "document", "source": {"type": "base64", "media_type": kind, "data": base64(data)}}
    ),
    "OpenAI file": lambda kind, data: user({"type": "file", "file": {"file_data": data_url(kind, data)}}),
    "OpenAI image": lambda kind, data: user({"type": "image_url", "image_url": {"url": data_url(kind, data)}}),
    "Responses": lambda kind, data: user({"type": "input_file", "file_data": data_url(kind, data)}),
    "LangChain": lambda kind, data: user({"type": "file", "base64": base64(data), "mime_type": kind}),
    "LangChain 0.3": lambda kind, data: user(
        {"type": "file", "source_type": "base64", "data": base64(data), "mime_type": kind}
    ),
    "AI SDK": lambda kind, data: user({"type": "file", "data": base64(data), "mediaType": kind}),
    "AI SDK bytes": lambda kind, data: user({"type": "file", "data": data, "mediaType": kind}),
    "UI": lambda kind, data: {
        "role": "user",
        "parts": [{"type": "file", "mediaType": kind, "url": data_url(kind, data)}],
    },
    "Strands": strands,
    "Gemini": lambda kind, data: gemini({"inlineData": {"mimeType": kind, "data": base64(data)}}),
    "Gemini SDK": lambda kind, data: gemini(
        {"inline_data": {"mime_type": kind, "data": urlsafe_b64encode(data).decode()}}
    ),
}
spellings = pytest.mark.parametrize("attached", SPELLINGS.values(), ids=SPELLINGS)


@spellings
def test_an_image_is_counted_by_its_size(attached):
    picture = png(560, 280)
    part = only_part(attached("image/png", picture))
    assert (part.media_type, part.text, part.tokens, part.citable) == ("image/png", "", 200, False)
    assert bytes_of(part.data) == picture


@pytest.mark.parametrize(
    ("size", "tokens"), [((16, 16), 85), ((1000, 1000), 1296), ((4000, 3000), 4784), ((8000, 200), 276)]
)
def test_an_image_is_scaled_as_the_provider_scales_it(size, tokens):
    assert only_part(user(image(*size))).tokens == tokens


def test_a_jpeg_is_measured_past_its_metadata():
    metadata = b"\xff\xe2\xff\xff" + bytes(0xFFFF - 2)
    frame = b"\xff\xc0\x00\x0b\x08" + (280).to_bytes(2, "big") + (560).to_bytes(2, "big") + b"\x01\x01\x11\x00"
    assert binary_tokens(base64(b"\xff\xd8" + metadata * 2 + frame + b"\xff\xd9")) == 200


@spellings
def test_a_pdf_is_counted_by_its_pages(attached):
    part = only_part(attached("application/pdf", pdf(7)))
    assert (part.media_type, part.text, part.tokens, part.citable) == ("application/pdf", "", 7 * PAGE_TOKENS, True)


@spellings
@pytest.mark.parametrize("data", [b"", b"junk", b"%PDF-1.7 and no more", png(99, 99)[:12]], ids=repr)
def test_damaged_data_gets_a_fixed_count(attached, data):
    assert only_part(attached("image/png", data)).tokens == UNKNOWN_TOKENS


@spellings
def test_a_text_file_is_read_and_stays_a_file_of_its_kind(attached):
    raw = attached("text/plain", NOTES.encode())
    part = only_part(raw)
    assert (part.text, part.size(estimate_tokens)) == (NOTES, estimate_tokens(NOTES))
    assert write(raw, {0: "Seite 1 für Kai."}) == attached("text/plain", "Seite 1 für Kai.".encode())


@pytest.mark.parametrize(
    "block",
    [
        lambda words: document(words, citations={"enabled": True}, **MARK),
        lambda words: {"type": "document", "source": {"type": "content", "content": [text(words)]}},
        lambda words: {"type": "file", "source_type": "text", "text": words, "mime_type": "text/plain"},
        lambda words: {"type": "text-plain", "text": words, "mime_type": "text/plain"},
        lambda words: {"document": {"format": "txt", "name": "a", "source": {"text": words}}},
        lambda words: {"type": "input_file", "filename": "rows.CSV", "file_data": base64(words)},
        lambda words: {"type": "file", "data": base64(words), "mediaType": "application/json; charset=utf-8"},
    ],
)
def test_other_spellings_of_a_text_document(block):
    assert only_part(user(block(NOTES))).text == NOTES
    assert write(user(block(NOTES)), {0: "Page 1."}) == user(block("Page 1."))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_text_file_saved_on_windows_is_read(encoding):
    assert only_part(SPELLINGS["AI SDK"]("text/csv", NOTES.encode(encoding))).text == NOTES


def test_base64_in_lines_and_a_data_url_without_base64_are_read():
    wrapped = "\r\n".join(base64(png(560, 280))[at : at + 76] for at in range(0, 30_000, 76))
    assert binary_tokens(wrapped) == 200
    assert only_part(user({"type": "file", "url": "data:text/plain,berth%204"})).text == "berth 4"


def test_a_document_of_blocks_counts_its_images_and_its_title():
    block = {"type": "document", "title": "Berths", "source": {"type": "content", "content": [text("Four."), image()]}}
    part = only_part(user(block))
    assert (part.text, part.tokens) == ("Four.", 100 + estimate_tokens("Berths"))


@pytest.mark.parametrize(
    ("block", "url"),
    [
        ({"type": "image_url", "image_url": "https://port.example/a.png"}, "https://port.example/a.png"),
        (
            {"type": "file", "data": "https://port.example/a.txt", "mediaType": "text/plain"},
            "https://port.example/a.txt",
        ),
        ({"type": "document", "source": {"type": "file", "file_id": "file_1"}}, None),
        ({"video": {"format": "mp4", "source": {"location": {"type": "s3", "uri": "s3://port/a.mp4"}}}}, None),
    ],
)
def test_a_file_that_lies_elsewhere_gets_a_fixed_count(block, url):
    part = only_part(user(block))
    assert isinstance(part, Attachment)
    assert (part.text, part.tokens, part.url, part.data) == ("", UNKNOWN_TOKENS, url, None)


@spellings
def test_an_image_with_new_text_becomes_text(attached):
    assert only_part(write(attached("image/png", png(28, 28)), {0: "[An image.]"})) == Text("[An image.]")


def test_the_text_in_an_images_place_is_of_its_format_and_keeps_its_marker():
    assert write(user(image() | MARK), {0: "Gone."}) == user(text("Gone.", **MARK))
    linked = user({"type": "input_image", "image_url": "https://port.example/a.png"})
    assert write(linked, {0: "Gone."}) == user({"type": "input_text", "text": "Gone."})
    assert write(strands("image/png", b""), {0: "Gone."}) == user({"text": "Gone."})


def test_a_large_image_is_shared_and_only_its_header_is_decoded():
    data = base64(png(560, 280, padding=8_000_000))
    assert only_part(user({"type": "image", "base64": data})).data is data
    tracemalloc.start()
    tokens = binary_tokens(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tokens == 200
    assert peak < 2_000_000
