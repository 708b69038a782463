import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jevgc import InputError, compact_history
from jevgc_core.tokens import estimate_tokens
from tests.core.chats import FORMATS, TASK, TOOL_WORD, Chat, Use, log, prose, shown, texts


def conversation(format="openai", turns=8, lines=100, words=30):
    chat = Chat(format)
    for at in range(turns):
        chat.step(Use(log(at, lines), f"tool{at}"), signature="signed")
        chat.turn(f"Answer {at}: {prose(at, words)}", f"Question {at}: {prose(at + 50, words)}")
    return chat.messages


@pytest.mark.parametrize("format", FORMATS)
def test_a_history_of_17k_tokens_fits_in_2k(format):
    history = conversation(format, turns=10)
    before, compacted = copy.deepcopy(history), compact_history(history, max_tokens=2000)
    assert compacted.tokens == estimate_tokens(compacted.text) <= 2000
    assert compacted.original_tokens >= 17_000
    assert compacted.messages == compact_history(conversation(turns=10), max_tokens=2000).messages
    assert history == before


def test_recent_turns_keep_short_results_and_older_ones_only_words_and_tool_names():
    history = conversation("anthropic")
    compacted = compact_history(history, keep_turns=3)
    for role in ("user", "assistant"):
        assert all(text in shown(compacted.messages, role) for text in texts(history, role))
    assert all(f"tool{at}" in compacted.text for at in range(8))
    results = texts(compacted.messages, "tool")
    assert [text.partition(":")[0] for text in results] == ["tool6", "tool7"]
    assert all(200 < len(text) <= 600 for text in results)
    assert "Hm." not in compacted.text
    assert TOOL_WORD not in shown(compacted.messages, "user", "assistant")


def test_what_gives_way_first():
    history = conversation(words=150)
    stages = []
    for tokens in (6000, 3000, *range(2600, 1200, -100), 700):
        text = compact_history(history, max_tokens=tokens).text
        stages.append((prose(1, 150) in text, "Answer 0" in text, f"{TOOL_WORD}7" in text, prose(7, 150) in text))
    assert all(list(stage) == sorted(stage) for stage in stages)
    assert {sum(stage) for stage in stages} >= {4, 3, 2, 0}


def test_a_previous_summary_comes_first():
    compacted = compact_history(conversation(), previous_summary="The order is 4471.")
    assert compacted.messages[0]["content"] == "The order is 4471."


def test_results_are_named_rightly_when_call_ids_repeat():
    chat = Chat().step(Use("sunny", "weather"))
    chat.calls = 0
    compacted = compact_history(chat.step(Use("4 EUR", "price")).messages)
    assert texts(compacted.messages, "tool") == ["weather: sunny", "price: 4 EUR"]


def test_a_newest_message_that_is_too_long_keeps_its_start_and_end():
    compacted = compact_history(Chat().turn("Yes?", f"Read this. {prose(1, 9000)} Is it late?").messages, 300)
    assert compacted.tokens <= 300
    assert compacted.messages[-1]["content"].startswith("Read this.")
    assert compacted.text.endswith("Is it late?")


@settings(max_examples=40)
@given(
    st.integers(0, 12), st.sampled_from([1, 30, 300]), st.integers(150, 3000), st.integers(0, 5), st.integers(0, 900)
)
def test_it_fits_and_the_first_and_newest_user_message_stay(turns, lines, max_tokens, keep_turns, summary_words):
    history = conversation(turns=turns, lines=lines)
    compacted = compact_history(history, max_tokens, keep_turns, prose(0, summary_words))
    assert compacted.tokens <= max_tokens
    asked = texts(compacted.messages, "user")
    assert (asked[0], asked[-1]) == (TASK, texts(history, "user")[-1])


def test_nothing_gives_nothing_and_bad_input_is_refused():
    assert compact_history([]).messages == []
    for arguments in (("hello",), ([], 0), ([], 100, -1)):
        with pytest.raises(InputError):
            compact_history(*arguments)


def test_a_long_result_keeps_its_start_its_size_and_how_it_ended():
    [result] = texts(compact_history(Chat().step(f"{log(1, 200)}\n3 failed").messages).messages, "tool")
    assert result.startswith(f"lookup: {log(1, 3)}\n")
    assert result.endswith("\n… [201 lines in all; the last: 3 failed]")
