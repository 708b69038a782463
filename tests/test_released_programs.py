"""What programs written for version 0.1.0 rely on, beyond the samples that the docs still show."""

from importlib import import_module

import pytest

from jevgc import JevGC
from tests.core.chats import Chat, logs, work

IMPORT_PATHS = {
    "jevgc.demo": ["sample_run"],
    "jevgc_core.jev": ["JevSettings", "Judge", "NoulAnswer", "Reply", "connect", "judge_relevance", "resolve_route"],
    "jevgc_core.replay": ["score"],
    "jevgc_core.search.text": ["terms"],
    "jevgc_core.tokens": ["estimate_tokens"],
}


@pytest.mark.parametrize("module", IMPORT_PATHS)
def test_the_import_paths_of_its_docs_and_examples_stay(module):
    assert set(IMPORT_PATHS[module]) <= set(dir(import_module(module)))


def test_a_conversation_without_a_name_can_start_again_once_it_is_forgotten():
    with JevGC(3000, "sqlite://") as gc:
        work(gc, Chat(), logs(8), thread=None)
        gc.forget(None)
        assert gc.cold_index() == []
        work(gc, Chat(), logs(8, start=50), thread=None)
        assert gc.rehydrate(gc.search_cold("qzx50-1")[0].span_id).startswith("qzx50-0")
