"""A long history is not read again on every call."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevgc import JevSearch, SkillLibrary, ToolSelector
from jevgc_core.messages import PLAIN
from jevgc_core.search.prefixes import Prefixes
from tests.search.helpers import TOOLS, assistant, step, user

SKILLS = [{"name": "pdf-forms", "description": "Fill in PDF forms"}]


@pytest.fixture
def reads(monkeypatch):
    seen, read = [], type(PLAIN).read
    monkeypatch.setattr(type(PLAIN), "read", lambda self, raw: seen.append(raw) or read(self, raw))
    return seen


def test_a_conversation_without_an_id_is_not_read_again(reads):
    selector, history = ToolSelector(JevSearch(TOOLS), top_k=1), []
    for number in range(200):
        history += [user(f"weather forecast for town {number}"), *step("get_forecast"), assistant("Snow.")]
    selector.select(history)
    reads.clear()
    assert selector.select([*history, user("play some music")]).names == ["get_forecast", "play_song"]
    assert len(reads) < 30


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from("ab"), st.booleans()), max_size=12))
def test_remembered_keys_follow_forks_and_edits_in_place(changes):
    prefixes, history = Prefixes(), [user("start")]
    for place, text, in_place in changes:
        if in_place:
            history[place % len(history)]["content"] = text
        else:
            history = [*history[: place + 1], assistant(text), *step("get_forecast", text)]
        assert prefixes.keys(history) == Prefixes().keys(history)


def test_hints_read_only_what_the_user_said(reads):
    result = {"toolResult": {"toolUseId": "c", "content": [{"text": "fill this PDF form"}]}}
    asked = user([result, {"text": "fill this PDF form"}])
    history = [user("hello"), *step("get_forecast"), assistant("Snow."), user([result]), asked]
    assert list(SkillLibrary(SKILLS).hints(history)) == [5]
    assert reads == [history[0], asked]
