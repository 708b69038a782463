"""Stores know views and results by their hashes. These are the ones that version 0.1.0 gave the samples."""

import pytest

from jevgc_core.messages import read_messages
from tests.messages import samples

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


@pytest.mark.parametrize("sample", samples.RELEASED, ids=lambda sample: sample.__name__)
def test_links_and_refs_are_those_of_the_release(sample):
    link, refs = b"", []
    for message in read_messages(sample()):
        link = message.link(link)
        refs += [result.ref for result in message.results]
    assert (link.hex(), " ".join(refs)) == HASHES[sample.__name__]
