"""Stores know views and results by their hashes. These are the ones that version 0.1.0 gave the samples."""

import pytest

from jevgc_core.archive.format_1_messages import read_as_format_1
from jevgc_core.messages import codec_of, read_messages
from tests.messages import samples
from tests.store.released.shapes import SHAPES, opening

HASHES = {
    "openai": ("5ffc6e192ced19741aa7919329155679", "r400864523352 r142513605116 r521658000595"),
    "anthropic": (
        "729a40bea2ea37923610d191925a048e",
        "r400864523352 r359964488077 r833870997389 r113597542585 r400864523352",
    ),
    "aisdk": ("2d08cb5c41c75865a71a20226224dc2d", "r561682734991 r362081414744 r171627006282"),
    "strands": ("197381b2b552d656f293a874c1d79224", "r561682734991 r732003434851 r138047426017"),
    "anthropic_objects": ("c912a6c9293832bebbc6de54bae7ce9b", "r959886094693"),
    "openai_objects": ("5ffc6e192ced19741aa7919329155679", "r400864523352 r142513605116 r521658000595"),
    "langchain": ("a3a89fd9418f5cba65666582dc9a4231", "r400864523352 r534332205504 r127818954699"),
    "vercel": ("f9184f773248a30981ab4f6a87f76f0d", "r561682734991 r362081414744 r748626161918"),
}
SHAPE_HASHES = {
    "failed_status": "6c7ee9156d2900ca38dc4e5ea68c5ad9",
    "denied_with_reason": "a73acde0e22dc1256cfe39e39441cfd7",
    "wrapped_redacted_thinking": "d62be2db4bc1357c77d56dd371d8e3a4",
    "call_only_in_content": "9e3291ec976410571defb0fa23d91f15",
    "repeated_call_id": "f8af26497189c19cc48b821010eb2a56",
    "content_and_parts": "57ff0bebccf27d975513ac071ecc1fbc",
    "second_call_id": "3d2fd1583c4ac03837b9d25404292605",
    "several_texts": "5dbcc98ecb7dfbae2b7bbdd643ec7de1",
}


def format_1_hash(raws):
    link, codec = b"", codec_of(raws)
    for raw in raws:
        link = read_as_format_1(codec, raw).link(link)
    return link.hex()


@pytest.mark.parametrize("sample", samples.RELEASED, ids=lambda sample: sample.__name__)
def test_links_and_refs_are_those_of_the_release(sample):
    link, refs = b"", []
    for message in read_messages(sample()):
        link = message.link(link)
        refs += [result.ref for result in message.results]
    assert (link.hex(), " ".join(refs)) == HASHES[sample.__name__]
    assert format_1_hash(sample()) == link.hex()


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.__name__)
def test_what_is_now_read_in_another_way_keeps_its_hash_for_format_1(shape):
    assert format_1_hash([opening(shape), *shape("c1", "At berth 4.\nSince noon.")]) == SHAPE_HASHES[shape.__name__]


@pytest.mark.parametrize("sample", samples.ALL[len(samples.RELEASED) :], ids=lambda sample: sample.__name__)
def test_a_newer_format_passes_for_no_released_history(sample):
    assert format_1_hash(sample()) not in [link for link, _ in HASHES.values()]
