"""The AI SDK's UI messages, of which one holds many steps."""

import json

from jevgc_core.messages import PLAIN, Call, Edit, Result, read_messages, snapshot
from tests.core.chats import Chat
from tests.messages import samples
from tests.messages.helpers import text


def loop(steps):
    chat = Chat("ui", system=None)
    for number in range(steps):
        chat.step(f"Result {number}.")
    return chat


def test_a_turn_is_read_as_steps():
    messages = read_messages(samples.ui())
    roles = ["system", "user", "assistant", "tool", "assistant", "tool", "assistant", "user"]
    assert [message.role for message in messages] == roles
    assert messages[3].parts == (Result("c1", '{"berth": 4}'), Result("c2", "No such crate.", failed=True))
    assert messages[4].calls == [Call("c4", "find", '{"crate": 4}'), Call("c5", "berth", '{"crate": 5}')]
    assert messages[4].parts[0].tie == "c3"


def test_one_long_turn_can_lose_steps_and_have_outputs_shortened():
    history = loop(4).messages
    items = PLAIN.unpack(history)
    request, turn = PLAIN.pack([items[0], items[5], PLAIN.write(items[6], Edit({0: "Short."})), *items[7:]])
    start, third, _, fourth = history[1]["parts"][4:]
    assert request is history[0]
    assert turn == {**history[1], "parts": [start, third | {"output": "Short."}, start, fourth]}


def test_stored_steps_join_a_view_that_has_grown_since():
    chat = loop(4)
    items = PLAIN.unpack(chat.messages)
    stored = json.loads(json.dumps([PLAIN.dump(item) for item in items[1:5]]))
    view = loop(4)
    view.messages = PLAIN.pack([items[0], *items[5:]])
    for each in (chat, view):
        each.step("One more.").turn("Done.", "Thanks.")
    first, *rest = PLAIN.unpack(view.messages)
    assert PLAIN.pack([first, *map(PLAIN.load, stored), *rest]) == chat.messages


def test_earlier_steps_look_unchanged_while_the_turn_grows():
    chat = loop(2)
    known = snapshot(list(PLAIN.states(PLAIN.unpack(chat.messages))))
    assert PLAIN.states(PLAIN.unpack(chat.step("More.").messages))[: len(known)] == known


def test_neighbouring_answers_without_ids_stay_apart():
    history = [{"role": "assistant", "parts": [text(words)]} for words in ("One.", "Two.")]
    history.append({"role": "assistant", "parts": []})
    assert list(map(id, PLAIN.pack(list(PLAIN.unpack(history))))) == list(map(id, history))


def test_a_call_that_waits_has_no_result():
    part = {
        "type": "tool-find",
        "toolCallId": "c1",
        "state": "approval-requested",
        "input": {},
        "approval": {"id": "a"},
    }
    (message,) = read_messages([{"id": "m1", "role": "assistant", "parts": [part]}])
    assert message.parts == (Call("c1", "find", "{}"),)
