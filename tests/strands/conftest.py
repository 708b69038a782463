from tests.search.conftest import words_only  # noqa: F401
