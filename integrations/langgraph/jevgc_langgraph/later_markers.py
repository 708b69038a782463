"""Counting the cache markers that later middleware adds, since Claude refuses a request with more than four."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.tracers.context import register_configure_hook

from jevgc.adapters import MOST_MARKERS, ModelCall, marker_lifetimes_in, seconds_of

_OURS = 2  # the system prompt's and the request's own, which AnthropicPromptCachingMiddleware would replace

_watching: ContextVar[BaseCallbackHandler | None] = ContextVar("jevgc_later_markers", default=None)
register_configure_hook(_watching, inheritable=False)


class LaterMarkers(BaseCallbackHandler):
    """Sees each request as the model gets it. Until it has seen one with markers, the other messages get none."""

    run_inline = True

    def __init__(self) -> None:
        self._most: int | None = None
        self._seconds: float | None = None

    def leave_room(self, call: ModelCall) -> None:
        """Keep a call's markers to the slots that stay free, and to the life of those that follow them."""
        if call.marking and call.marking.by_field:
            call.marking = replace(call.marking, slots=MOST_MARKERS - self._most if self._most else 0)
            call.cache_seconds = self._seconds or call.cache_seconds

    @contextmanager
    def watching(self) -> Iterator[None]:
        token = _watching.set(self)
        try:
            yield
        finally:
            _watching.reset(token)

    def on_chat_model_start(self, serialized: dict[str, Any], messages: list[list[BaseMessage]], **run: Any) -> None:
        request = run.get("invocation_params") or {}
        lifetimes = marker_lifetimes_in(list(request.get("tools") or ()))
        for message in messages[0]:
            if message.type == "system":
                lifetimes += marker_lifetimes_in(message.content)
        lifetimes += marker_lifetimes_in([request])
        if lifetimes:
            self._most = min(max(len(lifetimes), self._most or _OURS), MOST_MARKERS)
            self._seconds = seconds_of(lifetimes[-1])
