"""Conversations without a name share a thread if their first lines are alike. Nothing crosses between them."""

import pytest

from jevgc import InputError, JevGC
from jevgc.adapters import Adapter, ModelCall, run
from tests.core.chats import Chat, log, logs, shown, texts, work
from tests.messages.helpers import base64, png

COMMON, OF_ANN, OF_BOB = log(900), log(901), log(902)


@pytest.fixture(params=["\n", "You are asked:\n"])
def chats(request):
    return Chat("anthropic", f"{request.param}Where is Ann's crate?"), Chat("anthropic", f"{request.param}And Bob's?")


def converse(gc, chat, own):
    return work(gc, chat, [COMMON, own, *logs(15)], None)[-1].messages


@pytest.mark.parametrize("show", [JevGC.pin, JevGC.rehydrate])
def test_what_one_wants_whole_stays_hidden_in_the_other(new_gc, chats, show):
    (ann, bob), anns, bobs = chats, new_gc(), new_gc()
    converse(anns, ann, OF_ANN)
    sent = converse(bobs, bob, OF_BOB)
    show(anns, JevGC.span_id(COMMON))
    assert bobs.collect(bob.messages).messages == sent
    assert COMMON not in shown(sent)
    assert COMMON in texts(new_gc().collect(ann.step(log(50)).messages).messages)


def test_an_image_that_one_recalls_stays_hidden_in_the_other(new_gc, chats):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": base64(png(50, 50))}}
    gc, (ann, bob) = new_gc(), chats
    for chat in chats:
        chat.step(COMMON).messages[-1]["content"][0]["content"] = [{"type": "text", "text": COMMON}, image]
    work(gc, ann, logs(15), None)
    ref = gc.transitions()[0].span_id
    sent = work(gc, bob, logs(15), None)[-1].messages
    assert "shown again" in gc.recall(ref, messages=ann.messages)
    assert gc.collect(bob.messages).messages == sent
    assert image["source"]["data"] in str(gc.collect(ann.messages).messages)


@pytest.mark.parametrize("show", [JevGC.pin, JevGC.rehydrate])
def test_a_strangers_ref_is_unknown(new_gc, chats, show):
    (ann, bob), anns = chats, new_gc()
    converse(new_gc(), bob, OF_BOB)
    converse(anns, ann, OF_ANN)
    with pytest.raises(KeyError):
        show(anns, JevGC.span_id(OF_BOB))


def test_a_lookup_stays_in_its_conversation_after_an_adapter_has_served_another(gc, chats):
    ann, bob = chats
    converse(gc, ann, OF_ANN)
    for text in [OF_BOB, *logs(15)]:
        run(Adapter(gc).prepare(ModelCall(bob.step(text).messages)))
    assert gc.recall(JevGC.span_id(OF_BOB)).startswith("Not found")
    assert gc.recall(JevGC.span_id(OF_ANN)) == OF_ANN
    assert JevGC.span_id(OF_BOB) not in [entry.span_id for entry in gc.cold_index()]


def test_forget_deletes_a_strangers_originals_only_when_it_is_given_the_threads_name(new_gc, chats):
    (ann, bob), anns = chats, new_gc()
    converse(anns, ann, OF_ANN)
    sent = converse(new_gc(), bob, OF_BOB)
    with pytest.raises(InputError, match="Nothing was deleted") as caught:
        anns.forget(None)
    assert new_gc().restore(sent) == bob.messages
    anns.forget(str(caught.value).split("'")[1])
    assert anns.archive_stats().retained_bytes == 0
    assert anns.cold_index() == []


def test_a_conversation_that_is_alone_is_forgotten_with_its_pins(gc, chats):
    ann, _ = chats
    converse(gc, ann, OF_ANN)
    gc.pin(JevGC.span_id(OF_ANN))
    work(gc, ann, logs(5, start=50), None)
    gc.forget(None)
    assert gc.archive_stats().retained_bytes == 0
