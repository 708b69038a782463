"""The lower budget that a thread learns when a provider refuses a prompt as too long."""

import pytest

from jevgc.adapters import Adapter, ModelCall, run
from tests.core.chats import Chat, logs, prose

TOO_LONG = ValueError("prompt is too long")


def refuse(gc, chat, model, **call):
    """Have the model refuse one prompt, and give its size."""
    adapter = Adapter(gc)
    refused = run(adapter.prepare(ModelCall(chat.messages, "t", model=model, **call)))
    run(adapter.retry(refused, TOO_LONG))
    return refused.view.tokens


def largest_prompt(gc, chat, model, start):
    calls = (ModelCall(chat.step(text).messages, "t", model=model) for text in logs(20, start=start))
    return max(run(Adapter(gc).prepare(call)).view.tokens for call in calls)


@pytest.fixture
def chat():
    chat = Chat()
    for text in logs(8):
        chat.step(text)
    return chat


def test_it_holds_only_for_the_model_that_refused(new_gc, chat):
    refused = refuse(new_gc(100_000), chat, "small")
    restarted = new_gc(100_000)
    assert largest_prompt(restarted, chat, "small", 100) < refused
    assert largest_prompt(restarted, chat, "large", 200) > refused
    assert largest_prompt(restarted, chat, "small", 300) < refused


@pytest.mark.parametrize(("refusing", "later"), [("small", None), (None, "small"), (None, None)])
def test_it_holds_where_a_model_has_no_name(new_gc, chat, refusing, later):
    gc = new_gc(100_000)
    refused = refuse(gc, chat, refusing)
    assert largest_prompt(gc, chat, later, 100) < refused


def test_the_warning_says_that_a_refusal_lowered_the_budget(new_gc, chat, caplog):
    refuse(new_gc(100_000), chat, "small", system=prose(1, 20_000))
    assert "over the budget of 100000, which a provider's refusal has lowered to " in caplog.text
