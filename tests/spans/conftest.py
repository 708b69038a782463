from tests.core.conftest import gc, new_gc  # noqa: F401
