import pytest

from jevgc import InputError, JevGC, SpanRecord, Tier
from tests.core.chats import Chat, log, logs, work
from tests.spans.helpers import INVOICE, TASK, noise, observe

MAIL = SpanRecord("read_mail", INVOICE, span_id="mail-1")


def test_the_users_own_id_is_the_ref(gc):
    assert observe(gc, MAIL, *noise(40))[0] == "mail-1"
    assert INVOICE not in gc.build_context(TASK, 3000)
    cold = {entry.span_id: entry for entry in gc.cold_index()}
    assert cold["mail-1"].tier is Tier.COLD
    assert "1834.20" not in repr(cold)
    assert gc.search_cold("Maersk")[0] == cold["mail-1"]
    assert gc.recall("mail-1") == gc.rehydrate("mail-1") == INVOICE
    assert INVOICE in gc.build_context(TASK, 3000)
    with pytest.raises(KeyError):
        gc.rehydrate("mail-2")


def test_a_span_that_is_still_hot_can_be_found_rehydrated_and_pinned(gc):
    observe(gc, MAIL)
    assert gc.cold_index() == []
    assert [(entry.span_id, entry.tier) for entry in gc.search_cold("Maersk")] == [("mail-1", Tier.HOT)]
    assert gc.archive_stats().retained_bytes == len(INVOICE)
    assert gc.rehydrate("mail-1") == INVOICE
    gc.pin("mail-1")
    for start in range(0, 60, 10):
        observe(gc, *noise(10, start))
        assert INVOICE in gc.build_context(TASK, 3000)


def test_spans_age_before_any_context_is_built(gc):
    refs = observe(gc, MAIL, *noise(6))
    gc.pin(refs[1])
    assert [entry.span_id for entry in gc.cold_index()] == [refs[0], *refs[2:4]]
    assert gc.search_cold("Maersk")[0].tier is Tier.COLD
    assert INVOICE in gc.build_context(TASK, 50_000)
    assert gc.cold_index() == []


def test_the_cold_index_lists_spans_and_not_tasks_or_inputs(gc):
    refs = []
    for n in range(40):
        refs += observe(gc, SpanRecord("lookup", log(n, 12), log(n + 100, 3)))
        gc.build_context(f"Look at shelf {n}", 1500)
    assert gc.cold_index()
    assert {entry.span_id for entry in (*gc.cold_index(), *gc.search_cold("shelf"))} <= set(refs)


def test_a_snapshot_does_not_follow_later_changes(gc):
    output = {"port": "Rotterdam"}
    (ref,) = observe(gc, SpanRecord("ports", output, error="Only half was read"))
    output["port"] = "Antwerp"
    assert gc.rehydrate(ref) == 'Only half was read\n{"port": "Rotterdam"}'


def test_an_id_that_comes_again_with_other_text_loses_neither(gc, caplog):
    refs = observe(gc, MAIL, MAIL, SpanRecord("read_mail", "No mail", span_id="mail-1"))
    assert [gc.rehydrate(ref) for ref in refs] == [INVOICE, INVOICE, "No mail"]
    assert "span_id came again" in caplog.text


def test_another_instance_builds_the_same_context_and_sees_later_spans(new_gc):
    first, second = new_gc(), new_gc()
    for start in range(0, 40, 4):
        observe(first, *noise(4, start, thread="t"))
        context = first.build_context(TASK, 3000, "t")
    assert second.build_context(TASK, 3000, "t") == context
    assert second.stats().collections == 0
    observe(second, SpanRecord("ports", "Rotterdam is closed", thread="t"))
    assert "Rotterdam is closed" in first.build_context(TASK, 3000, "t")


def test_threads_are_apart(gc):
    observe(gc, SpanRecord("a", "apples", thread="a", span_id="s"), SpanRecord("b", "pears", thread="b", span_id="s"))
    assert "pears" not in gc.build_context(TASK, thread="a")
    assert gc.rehydrate("s", "b") == "pears"
    assert gc.search_cold("pears", "a") == []
    for unnamed in (gc.build_context, gc.cold_index, gc.analyze_regret, lambda: gc.rehydrate("s")):
        with pytest.raises(InputError, match="pass thread"):
            unnamed()
    observe(gc, SpanRecord("c", "plums"))
    assert [fruit in gc.build_context(TASK) for fruit in ("apples", "pears", "plums")] == [False, False, True]


def test_spans_without_an_id_belong_to_one_instance(new_gc):
    first, second = new_gc(), new_gc()
    observe(first, MAIL)
    observe(second, *noise(1))
    assert "Maersk" not in second.build_context(TASK)
    with pytest.raises(KeyError):
        second.rehydrate("mail-1")


def test_unnamed_spans_and_an_unnamed_chat_are_not_mixed_up(gc):
    observe(gc, MAIL)
    work(gc, Chat(), logs(1), thread=None)
    assert INVOICE in gc.build_context(TASK)
    with pytest.raises(InputError, match="pass thread"):
        gc.cold_index()


def test_a_recall_with_messages_sees_no_span_of_the_same_thread(gc):
    observe(gc, SpanRecord("read_mail", INVOICE, thread="t", span_id="mail-1"))
    work(gc, chat := Chat(), logs(20))
    assert "1834.20" in gc.recall(query="Maersk", thread="t")
    for messages in (chat.messages, []):
        for ask in ({"ref": "mail-1"}, {"query": "Maersk"}, {"ref": "mail-1", "query": "Maersk"}):
            assert "1834.20" not in gc.recall(**ask, thread="t", messages=messages)


def test_forget_starts_the_thread_afresh(gc):
    observe(gc, MAIL, *noise(30))
    gc.build_context(TASK, 2000)
    gc.forget(None)
    assert gc.archive_stats().original_count == 0
    observe(gc, SpanRecord("ports", "Rotterdam is closed"))
    assert "qzx" not in gc.build_context(TASK, 2000)
    assert gc.search_cold("Maersk") == []


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("build", [False, True])
def test_under_a_cap_old_spans_are_released_and_still_found(new_gc, build, restart):
    gc = new_gc(archive={"max_content_bytes": 12_000})
    for record in [SpanRecord("read_mail", INVOICE, thread="t", span_id="mail-1"), *noise(30, thread="t")]:
        (newest,) = observe(gc, record)
        if build:
            gc.build_context(TASK, 100_000, "t")
        assert gc.archive_stats().retained_bytes <= 12_000
    gc = new_gc(archive={"max_content_bytes": 12_000}) if restart else gc
    gc.build_context(TASK, 1500, "t")
    assert gc.archive_stats().retained_bytes <= 12_000
    assert gc.search_cold("Maersk", "t")[0].span_id == "mail-1"
    with pytest.warns(UserWarning, match="released"):
        assert 0 < len(gc.rehydrate("mail-1", "t")) < len(INVOICE)
    assert gc.rehydrate(newest, "t") == record.output


def test_a_store_that_cannot_be_written_costs_no_span(tmp_path):
    (tmp_path / "file").touch()
    gc = JevGC(store=tmp_path / "file" / "store.db")
    observe(gc, MAIL, *noise(30))
    assert log(29, 12) in gc.build_context(TASK, 3000)
    assert gc.rehydrate("mail-1") == INVOICE
    assert gc.stats().failures > 0
