"""The run that every framework must get through: a hundred steps, several collections and a recall."""

from contextlib import contextmanager

from jevgc import JevGC
from tests.history_faults import call, page, plan, reads

STEPS = 100
BUDGET = 8000
PAGES = [page(n) for n in range(STEPS)]


def recall_of(text):
    return call("recall", ref=JevGC.span_id(text))


def hundred_steps():
    return plan(*reads(STEPS), recall_of(page(3)))


@contextmanager
def serving(serve, script, budget=BUDGET, refused=(), **options):
    """Nothing may fail open, and a request may be refused only under the rules in `refused`."""
    with JevGC(budget) as gc, serve(script, **options) as server:
        yield gc, server
        assert [refusal for refusal in server.refusals if refusal.rule not in refused] == []
        assert gc.stats().failures == 0


def check_hundred_steps(gc, sent, kept, budget=BUDGET):
    """`sent` are the run's requests, and `kept` is the text of each result in the framework's own history."""
    assert len(sent) == STEPS + 2
    assert max(request.tokens for request in sent) <= budget
    assert not any(request.dropped_thinking for request in sent)
    assert [request.texts("tool")[-1] for request in sent[1:]] == [*PAGES, page(3)]
    assert page(3) not in sent[-2].text
    assert kept == [*PAGES, page(3)]
    stats = gc.stats()
    assert stats.collections >= 5
    assert (stats.recalls, stats.over_budget) == (1, 0)
    assert stats.usd < stats.usd_without
