"""What a model can still read after many collections, and what a question brings back."""

import json
import re

import pytest

from tests.core.chats import Chat, Use, logs, prose, rows, shown, work

ORDER = "From now on always answer in French."
CRATES = "\n".join(
    ["port,container,crates", *(f"{'Rotterdam' if n == 140 else 'depot'},MSKU{n}77,{n}" for n in range(100, 200))]
)


def after_much_work(gc, chat, steps=60):
    return work(gc, chat, logs(steps, lines=20))[-1]


@pytest.mark.parametrize("budget", [2000, 32_000])
def test_an_early_instruction_outlasts_a_long_chat(new_gc, budget):
    gc, chat = new_gc(budget), Chat().turn("Hello.", ORDER)
    for number in range(120):
        view = gc.collect(chat.turn(prose(number, 250), f"Tell me about case {number}.").messages, "t")
    assert len(view.messages) < len(chat.messages) / 2
    assert ORDER in shown(view.messages)


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("HTTP 404 Not Found: /zeta", "/zeta"),
        ("bash: zeta: command not found", "zeta: command not found"),
        ('{"status": "error", "detail": "zeta is down"}', "zeta is down"),
        ("Error:\nzeta is down", "zeta is down"),
        ("""content=[Text(text='{"error": "zeta is down"}')] isError=False""", "zeta is down"),
        ("a.BeanException: no bean\n\tat a.B.c(B.java:1)\nCaused by: a.HostException: zeta", "HostException: zeta"),
    ],
)
def test_an_error_that_no_flag_marks_is_still_named(gc, result, cause):
    view = after_much_work(gc, Chat().step(result), steps=150)
    assert cause in shown(view.messages)


def test_the_ledger_says_how_a_run_ended_and_what_was_changed(gc):
    chat = Chat().step(Use("".join(f"step {n} of the build\n" for n in range(60)) + "Final price: 20", "run"))
    chat.step(
        Use("ok", "cancel_order"),
        text="The build gave the price that the customer was quoted, so it is right. Now let me tidy up.",
    )
    ledger = shown(after_much_work(gc, chat, steps=12).messages, "result")
    assert "step 30 of the build" not in ledger
    assert "Final price: 20" in ledger
    assert "cancel_order(" in ledger
    assert "The build gave the price that the customer was quoted, so it is right." in ledger


def test_a_long_list_is_paged_as_whole_records(gc):
    items = [{"id": n, "owner": f"user{n}", "note": prose(n, 12)} for n in range(1500)]
    items[900]["note"] = "the zebrafish tank"
    chat = Chat(task="Who owns the zebrafish tank?").step(json.dumps({"items": items, "next_cursor": "c-77"}))
    page = shown(gc.collect(chat.messages, "t").messages, "result")
    assert items[0]["note"] in page
    assert "user900" in page
    assert re.search(r"next_cursor\W+c-77", page)


@pytest.mark.parametrize(
    "question", ["What about Rotterdam?", "How many crates went to Rotterdam?", "Book the Rotterdam container."]
)
def test_a_named_row_comes_back_with_its_header(gc, question):
    chat = Chat().step(CRATES)
    assert "MSKU14077" not in shown(after_much_work(gc, chat, steps=150).messages)
    text = shown(gc.collect(chat.turn("Done.", question).messages, "t").messages, "result")
    assert "Rotterdam,MSKU14077,140" in text
    assert "port,container,crates" in text


@pytest.mark.parametrize(("system_words", "lasts"), [(10, True), (2400, False)])
def test_a_recalled_row_lasts_for_its_turn_unless_it_crowds_out_the_ledger(new_gc, system_words, lasts):
    gc, chat = new_gc(8000), Chat(system=prose(1, system_words)).step(CRATES)
    after_much_work(gc, chat)
    gc.collect(chat.turn("Done.", "How many crates went to Rotterdam?").messages, "t")
    views = work(gc, chat, logs(12, lines=45, start=100))
    assert any(view.collected for view in views[6:])
    assert all("Rotterdam,MSKU14077,140" in shown(view.messages) for view in views[:3])
    assert ("[Brought back" in shown(views[-1].messages)) == lasts


def test_a_question_in_everyday_words_causes_no_rewrite(new_gc):
    gc, chat = new_gc(8000), Chat()
    for number in range(80):
        gc.collect(chat.turn(prose(number, 150), f"And what of the {prose(number + 1000, 2)}?").messages, "t")
    assert gc.stats().collections > 0
    assert gc.stats().auto_recalls == 0


def test_a_name_is_found_in_another_grammatical_case(gc):
    chat = Chat().step(f"{prose(1, 150)}\nВ Роттердаме стоит контейнер МСК-4471.\n{prose(2, 150)}")
    assert "МСК-4471" not in shown(after_much_work(gc, chat, steps=150).messages)
    view = gc.collect(chat.turn("Готово.", "Какой контейнер идёт в Роттердам?").messages, "t")
    assert "МСК-4471" in shown(view.messages)


def test_a_paste_that_a_smaller_budget_pages_is_stored(new_gc):
    paste = prose(1, 3000)
    chat = Chat(task=paste).step(rows(1))
    assert paste in shown(new_gc(32_000).collect(chat.messages, "t").messages)
    assert paste not in shown(new_gc(2000).collect(chat.messages, "t").messages)
    restarted = new_gc(2000)
    assert restarted.rehydrate(restarted.span_id(paste), "t") == paste


@pytest.mark.parametrize(("tool", "more"), [("track", {"fresh": True}), ("reroute", {})])
def test_a_recalled_status_comes_with_later_news_of_the_same_id(gc, tool, more):
    def answer(seed, news):
        return f"{prose(seed, 150)}\n{news}\n{prose(seed + 1, 150)}"

    chat = Chat().step("ok").step(Use(answer(1, "Box MSKU7731 waits in Tallinn."), "track", {"box": "MSKU7731"}))
    chat.step(Use(answer(3, "It was sent on to Oslo."), tool, {"box": "MSKU7731"} | more))
    after_much_work(gc, chat, steps=150)
    text = shown(gc.collect(chat.turn("Done.", "Is anything waiting in Tallinn?").messages, "t").messages)
    assert "waits in Tallinn" in text
    assert "sent on to Oslo" in text
