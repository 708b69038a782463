"""Counting the cache markers that later middleware adds, since Claude refuses a request with more than four."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.tracers.context import register_configure_hook

from jevgc.adapters import MOST_MARKERS
from jevgc_core.messages import lives_in

_OURS = 2  # the system prompt's and the request's own
_CACHING_MIDDLEWARE = 3  # AnthropicPromptCachingMiddleware marks the same two, and a tool

_watching: ContextVar[BaseCallbackHandler | None] = ContextVar("jevgc_later_markers", default=None)
register_configure_hook(_watching, inheritable=False)


class LaterMarkers(BaseCallbackHandler):
    """Sees each request as the model gets it. Until it has seen one, it leaves room for the caching middleware."""

    run_inline = True

    def __init__(self) -> None:
        self._most: int | None = None

    @property
    def free_slots(self) -> int:
        """How many markers the conversation's messages can take."""
        return MOST_MARKERS - (_CACHING_MIDDLEWARE if self._most is None else self._most)

    @contextmanager
    def watching(self) -> Iterator[None]:
        token = _watching.set(self)
        try:
            yield
        finally:
            _watching.reset(token)

    def on_chat_model_start(self, serialized: dict[str, Any], messages: list[list[BaseMessage]], **run: Any) -> None:
        request = run.get("invocation_params") or {}
        system = [life for message in messages[0] if message.type == "system" for life in lives_in(message.content)]
        if seen := len(system) + len(lives_in([*request.get("tools", ()), request])):
            self._most = min(max(seen, self._most or _OURS), MOST_MARKERS)
