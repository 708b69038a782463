import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(AWS_EC2_METADATA_DISABLED="true", LANGSMITH_TRACING="false")
os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="true", PYDANTIC_AI_NO_VERSION_CHECK="1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

DATA = os.environ.get("JEV_GC_TEST_DATA")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No key, no setting and no store of the person who runs the tests."""
    for name in list(os.environ):
        if name.startswith(("JEV_", "JEVGC_", "TYPESAFE_", "AI_GATEWAY_", "OPENROUTER_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("JEVGC_STORE", f"sqlite:///{tmp_path / 'default.db'}")
    monkeypatch.setenv("JEV_SEARCH_RANKER", "bm25")
    monkeypatch.setenv("JEV_SEARCH_CACHE", str(tmp_path / "embeddings"))


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings, which is not part of the project."""
    if not DATA or not Path(DATA).is_dir():
        pytest.skip("set JEV_GC_TEST_DATA to the folder of public recordings")
    return Path(DATA)


@pytest.fixture(scope="session")
def embedding_model():
    """Downloads the default model, or skips the test. A model that is there and does not load is a failure."""
    from huggingface_hub import hf_hub_download

    from jevgc_core.search.encoder import HUB_FILES, MODEL, REVISION

    try:
        for name in HUB_FILES:
            hf_hub_download(MODEL, name, revision=REVISION)
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        pytest.skip(f"the embedding model cannot be downloaded: {error}")
