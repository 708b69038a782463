"""When the embedding model has a say, and what it is shown."""

import importlib
import json
import random
import shutil
import string
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from jevgc import JevSearch, load_catalog
from jevgc_core.search.encoder import HUB_FILES, MODEL, REVISION
from jevgc_core.search.values import implied_needs, without_addresses, without_values
from tests.search.helpers import TOOLS, names, numbered, user

pytestmark = pytest.mark.usefixtures("embedding_model")

DESCRIPTIONS = [
    *(
        "查询火车票余票",
        "查询火车中转方案",
        "查询火车经停车站",
        "获取游戏角色的技能",
        "查询游戏角色的皮肤",
        "今天吃什么",
    ),
    *("Расписание поездов", "Купить билет на поезд", "Включить музыку"),
    *("열차 시간표를 조회합니다", "음악을 재생합니다", "電車の時刻表を調べる", "おすすめのゲームをさがす"),
    *("Zugverbindung zwischen zwei Bahnhöfen suchen", "Eine Rechnung erstellen", "Tren bileti satın al", "Şarkı çal"),
]
MANY_LANGUAGES = [*TOOLS, *({"name": f"t{n}", "description": text} for n, text in enumerate(DESCRIPTIONS))]


def gibberish(count):
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(5, 9))) for _ in range(3 * count)]
    return [" ".join(chance.sample(words, chance.randint(1, 3))) for _ in range(count)]


@pytest.mark.parametrize(
    "query",
    [
        "帮我看看明天北京到上海的火车",
        "用 Python 帮我查火车票",
        "когда поезд, покажи расписание",
        "내일 열차 알려줘",
        "あしたの電車をおしえて",
        "Suche eine Zugverbindung nach München",
        "yarın için tren bileti",
    ],
)
def test_a_language_that_the_model_does_not_know_is_ranked_by_words(query):
    by_words = names(JevSearch(MANY_LANGUAGES, ranker="bm25").search(query))
    assert by_words
    assert names(JevSearch(MANY_LANGUAGES, ranker="hybrid").search(query)) == by_words


def test_a_foreign_word_in_an_english_request_does_not_attract_its_script():
    found = JevSearch(MANY_LANGUAGES, ranker="hybrid").search("how do you say 大学生 in French")
    assert names(found)[0] == "translate_text"


@pytest.mark.parametrize("catalog", [TOOLS[:1], TOOLS, MANY_LANGUAGES], ids=["one", "ten", "languages"])
def test_gibberish_gets_no_hits(catalog):
    search = JevSearch(catalog, ranker="hybrid")
    for query in ["asdfghjkl", "qwer zxcv", "blorptastic snarfle", "?!#", "98765", "😀", "龘靐齉", *gibberish(30)]:
        assert names(search.search(query)) == [], query


def test_a_large_public_catalog_with_chinese_tools(data):
    catalog = load_catalog(data / "tools/livemcp/catalog.json")
    search = JevSearch(catalog, ranker="hybrid")
    request = "查一下后天去杭州的火车余票"
    assert names(search.search(request)) == names(JevSearch(catalog, ranker="bm25").search(request)) != []
    assert [query for query in gibberish(100) if search.search(query).hits] == []


@pytest.mark.parametrize(
    ("query", "tool"),
    [("I need to fly to Oslo", "book_flight"), ("reimburse", "refund_payment"), ("put on some jazz", "play_song")],
)
def test_real_words_are_not_taken_for_gibberish(query, tool):
    best = JevSearch(TOOLS, ranker="hybrid").search(query).hits[0]
    assert (best.name, best.bm25_rank) == (tool, None)


def test_gibberish_after_a_request_leaves_that_request_standing():
    found = JevSearch(TOOLS, ranker="hybrid").search(messages=[user("will it rain tomorrow?"), user("kkjh")])
    assert names(found)[0] == "get_forecast"


@pytest.mark.parametrize("ranker", ["bm25", "hybrid"])
def test_a_path_brings_in_the_tool_that_writes_it(ranker):
    writer = {"name": "write_file", "description": "Store text on disk"}
    search = JevSearch([*numbered(30, "Lists the sales of region {0} on disk"), writer], ranker=ranker)
    assert "write_file" not in names(search.search("Put the sales on disk", top_k=10))
    assert "write_file" in names(search.search("Put the sales on disk, in /srv/out/q3.md", top_k=10))


@pytest.mark.parametrize(
    ("text", "plain", "needs"),
    [
        ("Plot /data/2024/sales.v2.csv.", "Plot .csv file.", ["read file", "write file"]),
        (r"Open C:\docs\a.txt", "Open .txt file", ["read file", "write file"]),
        ("Send https://a.example/b/c to bo@a.example", "Send url to email", ["fetch url", "email"]),
        ("Post 'rain at last' and/or don't, by 3/4/25", "Post and/or don't, by", []),
        ('"Book a flight"', '"Book a flight"', []),
    ],
)
def test_values_are_set_aside(text, plain, needs):
    assert without_values(without_addresses(text)).split() == plain.split()
    assert implied_needs(text) == needs


def test_a_model_with_a_multilingual_vocabulary_is_shown_every_script(tmp_path):
    model, tokenizer = (Path(hf_hub_download(MODEL, name, revision=REVISION)) for name in HUB_FILES)
    spec = json.loads(tokenizer.read_bytes())
    vocabulary = spec["model"]["vocab"]
    for word in [word for word, number in vocabulary.items() if number > 20_000]:
        vocabulary[f"ж{word}"] = vocabulary.pop(word)
    vocabulary["дождь"] = vocabulary.pop("rain")
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    shutil.copy(model, tmp_path)
    assert names(JevSearch(TOOLS, ranker="hybrid").search("дождь")) == []
    assert names(JevSearch(TOOLS, ranker="hybrid", model=tmp_path).search("дождь"))[0] == "get_forecast"


def test_the_weights_can_be_fitted_to_other_sets(tmp_path, monkeypatch, capsys):
    for label, tools in {"first": TOOLS[:5], "second": TOOLS[5:]}.items():
        folder = tmp_path / label
        folder.mkdir()
        cases = [{"messages": [user(tool["description"])], "expected": [tool["name"]]} for tool in tools]
        (folder / "catalog.json").write_text(json.dumps(TOOLS))
        (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    importlib.import_module("fit_search").main([str(tmp_path)])
    assert "| mean | 100.0 |" in capsys.readouterr().out
