"""Looking things up and changing what is kept, between model calls."""

import dataclasses

import pytest

from jevgc import InputError, StoreError
from tests.core.chats import TOOL_WORD, Chat, log, logs, read_all, shown, texts, work

FACT = "The Rotterdam manifest for the zebrafish tank is MAN-48213."
FIRST = f"{log(98, 15)}\n{FACT}\n{log(99, 15)}"


@pytest.fixture
def chat():
    return Chat()


@pytest.fixture
def ref(gc, chat):
    """Of a result that has been folded away."""
    assert FIRST not in shown(work(gc, chat, [FIRST, *logs(20)])[-1].messages)
    return gc.span_id(FIRST)


@pytest.mark.parametrize("with_history", [True, False])
def test_recall_by_ref_and_by_query(new_gc, chat, ref, with_history):
    gc, where = new_gc(), {"thread": "t", "messages": chat.messages if with_history else None}
    assert gc.recall(ref, **where) == FIRST
    answer = gc.recall(query="zebrafish manifest", **where)
    assert FACT in answer
    assert ref in answer
    assert FACT in gc.recall(ref, query="zebrafish", **where)
    assert FACT in gc.recall(ref, lines="16", **where)
    assert gc.recall(query="giraffe", **where).startswith("Not found")
    assert gc.stats().recalls == 5


@pytest.mark.parametrize(
    "arguments",
    [{}, {"ref": ""}, {"ref": 7}, {"ref": "r0\x00\ud83d"}, {"ref": ["a"]}, {"query": "?!"}, {"query": "x" * 10**6}],
)
def test_a_models_mistake_gets_a_short_answer(gc, ref, arguments):
    assert gc.recall(**arguments, thread="t").startswith(("Not found", "Give a ref"))


@pytest.mark.parametrize(("offset", "start"), [(10, 10), ("10", 10), (10.0, 10), (-5, 0), (None, 0), ("²", 0)])
def test_offsets_as_models_write_them(gc, ref, offset, start):
    assert gc.recall(ref, offset=offset, thread="t") == FIRST[start:]


def test_the_recall_tool_takes_what_recall_takes(gc):
    function = gc.recall_tool["function"]
    assert (function["name"], list(function["parameters"]["properties"])) == (
        "recall",
        ["ref", "query", "lines", "offset"],
    )


def test_an_abandoned_fork_cannot_be_recalled(gc, ref):
    fork = Chat().step("another way").messages
    assert gc.recall(ref, thread="t", messages=fork).startswith("Not found")
    assert gc.recall(query="zebrafish", thread="t", messages=fork).startswith("Not found")


def test_the_cold_index_holds_keywords_and_no_content(new_gc, ref):
    entry = next(entry for entry in new_gc().cold_index("t") if entry.span_id == ref)
    assert [field.name for field in dataclasses.fields(entry)] == ["span_id", "tier", "keywords"]
    assert entry.tier == "cold"
    assert entry.keywords
    assert all(word in FIRST.lower() and " " not in word for word in entry.keywords)


@pytest.mark.parametrize(
    ("sentence", "query"),
    [
        (FACT, "rotterdam manifests"),
        ("货物已经到达上海港口仓库", "上海港口"),
        ("Груз задержан на таможне", "таможне"),
        ("สินค้าถึงท่าเรือแล้ว", "ท่าเรือ"),
        ('{"city": "Z\\u00fcrich"}', "Zürich"),
    ],
)
def test_search_cold_finds_words_anywhere_in_any_script(new_gc, chat, sentence, query):
    text = f"{log(98, 300)}\n{sentence}\n{log(99, 300)}"
    work(new_gc(), chat, [*logs(5), text, *logs(10, start=5)])
    assert new_gc().search_cold(query, "t")[0].span_id == new_gc().span_id(text)


def test_search_cold_keeps_to_its_limit(gc, ref):
    assert len(gc.search_cold("harbour", "t", limit=3)) == 3
    assert gc.search_cold("", "t") == gc.search_cold("giraffe", "t") == []


def test_a_rehydrated_item_is_shown_whole_and_ages_again(gc, new_gc, chat, ref):
    assert new_gc().rehydrate(ref, "t") == FIRST
    assert FIRST in texts(gc.collect(chat.messages, "t").messages, "result")
    assert ref not in [entry.span_id for entry in gc.cold_index("t")]
    assert FIRST not in shown(work(gc, chat, logs(20, start=20))[-1].messages)


def test_a_pin_brings_an_item_back_for_good(gc, new_gc, chat, ref):
    gc.pin(ref, "t")
    for view in work(new_gc(), chat, logs(20, start=20)):
        assert FIRST in texts(view.messages, "result")
        assert view.tokens <= 4000


def test_an_item_in_view_can_be_pinned(gc, chat):
    work(gc, chat, [FIRST])
    gc.pin(gc.span_id(FIRST), "t")
    assert all(FIRST in texts(view.messages, "result") for view in work(gc, chat, logs(20)))


@pytest.mark.parametrize("method", ["pin", "rehydrate"])
def test_an_unknown_or_foreign_ref_is_a_key_error(gc, ref, method):
    for span_id, thread in (("r000000000000", "t"), (ref, "other")):
        with pytest.raises(KeyError):
            getattr(gc, method)(span_id, thread)


def test_transitions_tell_each_move_and_why(gc, new_gc, ref):
    moves = [move for move in gc.transitions("t") if move.span_id == ref]
    assert (moves[0].source, moves[0].from_tier, moves[-1].to_tier) == ("lookup", "hot", "cold")
    assert all(move.reason for move in gc.transitions("t"))
    assert new_gc().transitions("t") == gc.transitions("t")


def test_stats_add_up_the_views(gc, chat):
    views, stats = work(gc, chat, logs(40)), gc.stats()
    assert (stats.calls, stats["collections"]) == (40, sum(view.collected for view in views))
    assert stats.tokens_sent == sum(view.tokens for view in views)
    assert stats.tokens_saved_estimate == sum(view.original_tokens - view.tokens for view in views)
    assert stats.cache_read_estimate + stats.cache_write_estimate == stats.tokens_sent


def test_archive_stats_count_what_is_hidden(gc, ref):
    hidden, stats = gc.cold_index("t"), gc.archive_stats()
    assert (stats.original_count, stats["released_count"]) == (len(hidden), 0)
    assert stats.retained_bytes >= sum(len(read_all(gc, entry.span_id, thread="t")) for entry in hidden)


def test_restore_gives_copies_and_leaves_what_is_not_a_view(gc, chat, ref):
    sent = gc.collect(chat.messages, "t").messages
    assert gc.restore(chat.messages, "t") == chat.messages
    assert gc.restore(sent, "other") == sent
    gc.restore(sent, "t")[3]["content"] = "scribbled on"
    assert gc.restore(sent, "t") == chat.messages


def test_the_system_prompt_may_change_between_calls(gc, chat, ref):
    sent = gc.collect(chat.messages, "t").messages
    today = {"role": "system", "content": "It is Tuesday."}
    assert gc.restore([today, *sent[1:]], "t") == [today, *chat.messages[1:]]


def test_forget_removes_a_thread_from_the_store_the_index_and_other_instances(gc, new_gc, chat, ref, tmp_path):
    other = new_gc()
    work(gc, Chat(), [text.replace(TOOL_WORD, "stays") for text in logs(10)], "u")
    assert gc.search_cold("zebrafish", "t") == other.search_cold("zebrafish", "t") != []
    gc.forget("t")
    for instance in (gc, other):
        assert instance.search_cold("zebrafish", "t") == instance.cold_index("t") == instance.transitions("t") == []
        assert instance.recall(ref, thread="t").startswith("Not found")
        assert instance.cold_index("u")
    assert not any(TOOL_WORD.encode() in path.read_bytes() for path in tmp_path.glob("store.db*"))


def test_one_conversation_needs_no_thread_name_and_two_do(gc, chat):
    sent = work(gc, chat, [FIRST, *logs(20)], None)[-1].messages
    assert gc.recall(gc.span_id(FIRST)) == FIRST
    assert gc.restore(sent) == chat.messages
    stranger = Chat(task="Hello there.").messages
    gc.collect(stranger)
    assert gc.recall(gc.span_id(FIRST), messages=stranger).startswith("Not found")
    with pytest.raises(InputError, match="thread="):
        gc.cold_index()


class TestTheCap:
    @pytest.fixture
    def gc(self, new_gc):
        return new_gc(archive={"max_content_bytes": 20_000})

    def test_a_released_original_still_answers_a_search_and_gives_its_digest(self, gc, new_gc, ref):
        assert gc.archive_stats().retained_bytes <= 20_000
        assert gc.archive_stats().released_count
        assert new_gc().search_cold("zebrafish", "t")[0].span_id == ref
        assert "released" in gc.recall(ref, thread="t")
        with pytest.warns(UserWarning, match="max_content_bytes"):
            assert 0 < len(gc.rehydrate(ref, "t")) < len(FIRST) / 2

    def test_the_history_still_gives_it_whole(self, gc, chat, ref):
        assert gc.recall(ref, thread="t", messages=chat.messages) == FIRST

    def test_restore_says_that_it_cannot(self, gc, new_gc, chat, ref):
        with pytest.raises(StoreError, match="max_content_bytes"):
            new_gc().restore(gc.collect(chat.messages, "t").messages, "t")
