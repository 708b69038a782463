import pytest

from jevgc import JevGC
from tests.core.chats import FORMATS, Chat


@pytest.fixture
def new_gc(tmp_path):
    """Makes instances on one store. The collector fails open, so a failure would otherwise go unseen."""
    made = []

    def make(budget_tokens=4000, **settings):
        made.append(JevGC(budget_tokens, **{"store": tmp_path / "store.db", **settings}))
        return made[-1]

    yield make
    for gc in made:
        gc.close()
    assert [gc.stats().failures for gc in made] == [0] * len(made)


@pytest.fixture
def gc(new_gc):
    return new_gc()


@pytest.fixture(params=FORMATS)
def chat(request):
    return Chat(request.param)
