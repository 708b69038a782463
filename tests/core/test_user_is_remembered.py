"""While there is room nothing that the user said is hidden, and a correction lasts as long as what it corrects."""

import pytest

from tests.core.chats import Chat, Use, log, logs, prose, shown, work

SAID = [
    "I live in Porto and I eat no fish.",
    "Ich bin nach Graz umgezogen.",
    "以后请不要再给供应商发邮件。",
    "لا تستخدم البطاقة القديمة",
    f"Some background. {prose(5, 400)} And my sister's name is Ines.",
]


def chat_on(gc, chat, turns, start=0):
    for number in range(start, start + turns):
        chat.step(log(number))
        view = gc.collect(chat.turn(prose(number, 60), f"Now look at case {number}, please.").messages, "t")
    return view


def test_with_room_every_word_stays(new_gc):
    gc, chat = new_gc(30_000), Chat()
    for number, words in enumerate(SAID):
        chat_on(gc, chat.turn("Noted.", words), 25, start=25 * number)
    text = shown(gc.collect(chat.messages, "t").messages)
    assert gc.stats().collections > 0
    assert all(words in text for words in SAID)
    assert all(f"Now look at case {number}, please." in text for number in range(125))


@pytest.mark.parametrize("budget", [2500, 5000])
def test_without_room_routine_goes_first_and_a_correction_stays(new_gc, budget):
    gc, chat = new_gc(budget), Chat(task="Ship everything by air from now on.")
    chat_on(gc, chat, 60)
    chat.turn("Sure.", "Air is too dear, so go by rail instead.")
    text = shown(chat_on(gc, chat, 340, start=60).messages)
    assert "go by rail instead" in text
    assert "Messages of the user not shown" in text


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("ask_user", {"prompt": "Name the port."}), ("confirm", {"text": "Which port?", "options": ["Riga", "Kiel"]})],
)
def test_an_answer_through_a_tool_is_the_users(gc, tool, arguments):
    answer = f"{prose(1, 60)} Never route through Kiel. {prose(2, 60)}"
    chat = Chat().step(log(1)).step(Use(answer, tool, arguments))
    assert "Never route through Kiel." in shown(work(gc, chat, logs(200, lines=20))[-1].messages)


def test_a_question_beside_a_command_is_not_put_to_the_user(gc):
    arguments = {"command": "make all", "why": "May I build the project?"}
    chat = Chat().step(log(1)).step(Use(log(7777, 20), "shell", arguments))
    assert shown(work(gc, chat, logs(200, lines=20))[-1].messages).count("qzx7777-") < 10


def test_the_task_stays_in_place_behind_short_follow_ups(gc):
    task = f"A new job. {prose(3, 300)}"
    chat = Chat().step(log(1)).turn("Done.", task)
    for number in range(12):
        view = work(gc, chat.turn(prose(number, 200), "Go on."), logs(5, start=5 * number))[-1]
    assert any(message["role"] == "user" and task in message["content"] for message in view.messages)


def test_a_brief_reply_keeps_the_question_that_it_answers(gc):
    chat = Chat().step(log(1)).turn(f"{prose(1, 1500)}\n\nShould it go by barge or by lorry?", "The first.")
    text = shown(chat_on(gc, chat, 20).messages)
    assert "The first." in text
    assert "Should it go by barge or by lorry?" in text


def test_a_sentence_that_recurs_in_another_place_is_not_dropped(new_gc):
    rules = f"{prose(1, 30)}. At the north quay: Never unload at night. At the south quay: Never unload at night."
    assert rules in shown(chat_on(new_gc(20_000), Chat().turn("Yes?", rules), 80).messages)


def test_a_correction_of_the_first_message_outlasts_newer_requests(gc):
    chat = Chat(task="Sort the yard, and telephone me after each crate.").turn("Yes.", "Could you stop telephoning?")
    for number in range(200):
        view = gc.collect(chat.turn(prose(number, 40), f"Take {prose(number + 500, 8)} {number}.").messages, "t")
    assert "Could you stop telephoning?" in shown(view.messages)
