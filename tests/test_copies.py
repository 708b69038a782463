"""Job runners copy and pickle whatever a task uses."""

import copy
import pickle

import pytest

from jevgc import JevGC, JevSearch, SkillLibrary, ToolSelector
from jevgc_aisdk import jev_prepare_step
from jevgc_langgraph import JevContextNode, JevMiddleware
from jevgc_strands import JevHooks
from tests.core.chats import Chat, log, logs, work

KEY = "sk-zebra-4471"
TOOLS = [{"name": "weather", "description": "The forecast for a city."}, {"name": "rates", "description": "Currency."}]
SKILLS = [{"name": "ports", "description": "Berths and tides.", "body": "Ask the harbour master."}]
WAYS = pytest.mark.parametrize("copied", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
ADAPTERS = [
    lambda gc: JevMiddleware(gc, select_tools=ToolSelector(top_k=2), skills=SkillLibrary(SKILLS)),
    lambda gc: JevContextNode(gc, output_key="view"),
    lambda gc: JevHooks(gc, select_tools=True, skills=SKILLS),
    lambda gc: jev_prepare_step(TOOLS, gc=gc),
]


@WAYS
def test_a_copy_goes_on_with_the_same_store_from_another_folder(copied, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gc, chat = JevGC(3000, "store.db", prices="openai"), Chat()
    view = work(gc, chat, logs(12))[-1]
    monkeypatch.chdir(tmp_path.parent)
    other = copied(gc)
    assert other.settings.prices == gc.settings.prices
    assert other.recall(ref=gc.span_id(log(1)), thread="t") == log(1)
    assert other.collect(chat.messages, "t").messages == view.messages


@WAYS
@pytest.mark.parametrize("make", ADAPTERS)
def test_an_adapters_copy_has_the_same_budget_and_store(copied, make, tmp_path):
    gc = JevGC(3000, tmp_path / "store.db")
    work(gc, Chat(), logs(12))
    other = copied(make(gc))
    assert other.gc.settings.budget_tokens == 3000
    assert other.gc.recall(ref=gc.span_id(log(1)), thread="t") == log(1)


@pytest.mark.parametrize("make", [lambda gc: gc, *ADAPTERS])
def test_no_key_is_in_a_pickle(make):
    data = pickle.dumps(make(JevGC(store="sqlite://", jev={"provider": "openrouter", "api_key": KEY})))
    assert KEY.encode() not in data
    assert pickle.loads(data) is not None


def test_a_pickled_search_has_its_catalog_and_no_key():
    data = pickle.dumps(JevSearch(iter(TOOLS), ranker="bm25", jev={"api_key": KEY}))
    assert KEY.encode() not in data
    assert pickle.loads(data).search("forecast").hits[0].name == "weather"
