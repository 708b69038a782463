import uuid

import pytest

from tests.store.postgres import Postgres, programs


@pytest.fixture(scope="session")
def postgres():
    if programs() is None:
        pytest.skip("PostgreSQL's server is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database(f"test_{uuid.uuid4().hex}")


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'store.db'}"


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    """Of an empty store."""
    return request.getfixturevalue(f"{request.param}_url")
