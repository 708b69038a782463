import pytest


@pytest.fixture(autouse=True)
def words_only(isolated, monkeypatch, tmp_path):
    monkeypatch.setenv("JEV_SEARCH_RANKER", "bm25")
    monkeypatch.setenv("JEV_SEARCH_CACHE", str(tmp_path / "cache"))
