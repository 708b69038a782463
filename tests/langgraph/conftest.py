import pytest

from jevgc import JevGC
from tests.history_faults import BUDGET
from tests.langgraph.helpers import agent, node_graph, view_graph


@pytest.fixture
def gc():
    with JevGC(budget_tokens=BUDGET) as gc:
        yield gc
    assert gc.stats().failures == 0


@pytest.fixture(params=[node_graph, view_graph, agent], ids=lambda build: build.__name__)
def build(request):
    """Each way to put jev-gc into a graph."""
    return request.param
