"""How parallel results share the room, when together they are too large."""

from jevgc import JevGC
from tests.core.chats import Chat, log, texts


def sent_for(*results):
    view = JevGC(8000, "sqlite://").collect(Chat().step(*results).messages)
    assert view.tokens < 2800
    return texts(view.messages, "result")


def test_a_result_that_nearly_fits_its_share_stays_whole_beside_a_huge_one():
    small, nearly, huge = log(1, 5), log(2, 64), log(3, 900)
    sent = sent_for(small, nearly, huge)
    assert sent[:2] == [small, nearly]
    assert sent[2].startswith("[Excerpts")


def test_results_of_one_size_share_the_room_alike():
    sizes = [len(text) for text in sent_for(*(log(seed, 100) for seed in range(4)))]
    assert max(sizes) < 1.2 * min(sizes)
