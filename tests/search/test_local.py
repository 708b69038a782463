import asyncio
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevgc import InputError, JevSearch, SettingsError, to_find_tools_result
from jevgc_core.search import encoder
from tests.search.helpers import TOOLS, assistant, names, numbered, step, user


@pytest.fixture(params=["bm25", "hybrid"])
def ranker(request):
    if request.param == "hybrid":
        request.getfixturevalue("embedding_model")
    return request.param


@pytest.fixture
def search(ranker):
    return JevSearch(TOOLS, ranker=ranker)


def test_local_scores_are_not_passed_off_as_probabilities(search, ranker):
    result = search.search("pause meta ads")
    best = result.hits[0]
    assert (best.name, best.bm25_rank, best.probability) == ("pauseCampaign", 1, None)
    assert (result.source, result.none, result.cost_usd) == (ranker, None, 0)
    assert asyncio.run(search.asearch("pause meta ads")) == result


def test_a_request_for_several_things(search):
    found = search.search("Book a flight to Oslo, check the weather there and email me the plan", top_k=3)
    assert set(names(found)) == {"book_flight", "get_forecast", "send_email"}


@pytest.mark.parametrize("reply", ["ok, do it", "Yes please, go ahead", "and for Paris?", "好的", ""])
def test_a_follow_up_is_explained_by_earlier_turns(search, reply):
    history = [user("Will it rain in Oslo?"), assistant("I can look up the forecast."), user("hm"), assistant("Well?")]
    assert names(search.search(messages=[*history, user(reply)]))[0] == "get_forecast"


def test_a_go_ahead_in_another_language_keeps_the_tool_near_the_top(search):
    assert "get_forecast" in names(search.search(messages=[user("Oslo weather?"), user("ja, mach das")], top_k=2))


@pytest.mark.parametrize("text", ["now play a song", "music", "refund it"])
def test_a_short_new_request_outweighs_earlier_turns(search, text):
    history = [user("Get the weather forecast for the city of Oslo"), assistant("The forecast is rain."), user(text)]
    assert names(search.search(messages=history))[0] == names(search.search(text))[0] != "get_forecast"


def test_only_the_tail_is_read_and_results_choose_nothing():
    history = ["not a message", user("weather forecast"), *step("fetch", "refund payment " * 50), user("ok")]
    assert names(JevSearch(TOOLS).search(messages=history)) == ["get_forecast"]


@pytest.mark.parametrize(
    ("description", "query"),
    [
        ("查询火车票余票", "帮我查一下明天的火车票"),
        ("열차 시간표를 조회합니다", "내일 시간표 알려줘"),
        ("ค้นหาตั๋วรถไฟ", "ฉันต้องการตั๋วรถไฟ"),
        ("Расписание поездов", "покажи расписание"),
    ],
)
def test_any_script(ranker, description, query):
    others = ["播放音乐", "음악을 재생합니다", "เล่นเพลง", "Включить музыку"]
    items = [*TOOLS, *({"name": f"t{n}", "description": text} for n, text in enumerate([*others, description]))]
    assert names(JevSearch(items, ranker=ranker).search(query))[0] == "t4"


def test_a_tool_that_is_named_comes_first(ranker):
    items = [{"name": "get_user_list", "description": "Get user, get user list"}, {"name": "get_user"}, *TOOLS]
    assert names(JevSearch(items, ranker=ranker).search("call get_user"))[0] == "get_user"


@pytest.mark.parametrize("query", ["\ud800 weather", "weather " + "lorem ipsum " * 200_000], ids=["surrogate", "huge"])
def test_awkward_queries(search, query):
    assert "get_forecast" in names(search.search(query))


def test_nothing_to_find(ranker):
    assert JevSearch([], ranker=ranker).search("x").hits == []
    assert JevSearch([{"name": "_"}], ranker=ranker).search(" ").hits == []
    assert JevSearch(TOOLS, ranker=ranker).search(messages=[]).hits == []


@given(st.text(), st.integers(1, 40))
def test_a_longer_list_starts_with_the_shorter(query, top_k):
    search = JevSearch([*TOOLS, *numbered(20)], ranker="bm25")
    longer = names(search.search(f"{query} widget", top_k=top_k + 3))
    assert names(search.search(f"{query} widget", top_k=top_k)) == longer[:top_k]
    assert len(set(longer)) == len(longer)


def test_find_tools_result():
    search = JevSearch([{"name": "ping", "params": ["host"]}])
    answer = json.loads(json.dumps(to_find_tools_result(search.search("ping"))))
    assert [(tool["name"], list(tool["parameters"]["properties"])) for tool in answer["tools"]] == [("ping", ["host"])]
    assert "No tool matched" in to_find_tools_result(search.search("zebra"))["note"]


def test_mistakes_are_named(monkeypatch):
    for arguments, message in [({}, "query= or"), ({"query": [user("x")]}, "messages="), ({"top_k": 0}, "top_k")]:
        with pytest.raises(InputError, match=message):
            JevSearch(TOOLS).search(**arguments)
    for arguments, message in [({"kind": "tools"}, "kind"), ({"jev": {"apikey": "x"}}, "api_key")]:
        with pytest.raises(SettingsError, match=message):
            JevSearch(TOOLS, **arguments)
    monkeypatch.setenv("JEV_SEARCH_RANKER", "dense")
    with pytest.raises(SettingsError, match="JEV_SEARCH_RANKER"):
        JevSearch(TOOLS)


def test_meaning_finds_what_shares_no_word(embedding_model):
    best = JevSearch(TOOLS, ranker="hybrid").search("will it rain tomorrow?").hits[0]
    assert (best.name, best.bm25_rank) == ("get_forecast", None)


def test_only_new_items_are_embedded(embedding_model, monkeypatch):
    expected = JevSearch(TOOLS, ranker="hybrid").search("rain")
    embedded, encode = [], encoder.Encoder.encode
    monkeypatch.setattr(encoder.Encoder, "encode", lambda self, text: embedded.append(text) or encode(self, text))
    JevSearch([*TOOLS, {"name": "ping"}], ranker="hybrid").prepare()
    assert embedded == ["ping: "]
    assert JevSearch(TOOLS, ranker="hybrid").search("rain") == expected


def test_a_damaged_cache_costs_only_time(embedding_model, tmp_path, caplog):
    expected = JevSearch(TOOLS, ranker="hybrid").search("rain")
    next((tmp_path / "cache").iterdir()).write_bytes(b"rubbish" * 100)
    assert JevSearch(TOOLS, ranker="hybrid").search("rain") == expected
    assert "cannot be used" in caplog.text


def test_a_model_folder(embedding_model, monkeypatch):
    from huggingface_hub import hf_hub_download

    expected = JevSearch(TOOLS, ranker="hybrid").search("rain")
    tokenizer = hf_hub_download(encoder.MODEL, "tokenizer.json", revision=encoder.REVISION)
    monkeypatch.setenv("JEV_SEARCH_MODEL", tokenizer.removesuffix("tokenizer.json"))
    assert JevSearch(TOOLS, ranker="auto").search("rain") == expected


def test_a_model_that_does_not_load_warns_once(tmp_path, caplog):
    for _ in range(2):
        result = JevSearch(TOOLS, ranker="hybrid", model=tmp_path).search("weather")
        assert (result.source, names(result)) == ("bm25", ["get_forecast"])
    assert caplog.text.count("did not load") == 1


def test_the_base_install_does_not_touch_the_hub():
    code = (
        "import sys; sys.modules['onnxruntime'] = None; from jevgc import JevSearch;"
        "print(JevSearch([{'name': 'a'}], ranker='auto').search('a').source, 'huggingface_hub' in sys.modules);"
        "JevSearch([], ranker='hybrid')"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout.split() == ["bm25", "False"]
    assert "[semantic] extra" in run.stderr
