"""A format that is added to `FORMATS` has its own way in all that it overrides."""

import pytest

from jevgc_core.messages import plain
from jevgc_core.messages.formats.anthropic import AnthropicMessages

MARKED = {"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}


class Letters(AnthropicMessages):
    content_key = "pages"

    def claims(self, fields):
        return "pages" in fields

    def is_system(self, raw):
        return raw["role"] == "rules"

    def load(self, data):
        return data | {"pages": tuple(data["pages"])}


@pytest.fixture
def codec(monkeypatch):
    monkeypatch.setattr(plain, "FORMATS", [Letters(), *plain.FORMATS])
    return plain.PlainCodec()


def test_it_tells_its_system_messages(codec):
    assert codec.opening_length([{"role": "rules", "pages": []}, {"role": "user", "pages": []}]) == 1


def test_its_markers_are_found_where_it_keeps_them(codec):
    assert codec.marker_lifetimes({"role": "user", "pages": [MARKED]}) == ["1h"]
    assert codec.marker_lifetimes({"role": "user", "pages": [], "content": [MARKED]}) == []


def test_it_loads_its_messages(codec):
    assert codec.load({"role": "user", "pages": [MARKED]})["pages"] == (MARKED,)
