"""The HTTP client. Only `connect` imports it, so httpx is not loaded where there is no route."""

import asyncio
import functools
import logging
from collections.abc import Mapping

import httpx
import tenacity

from jevgc_core.jev.background import on_shared_loop
from jevgc_core.jev.protocol import Ask, Content, JevError, Question, Reply
from jevgc_core.jev.routes import Route
from jevgc_core.jev.settings import JevSettings
from jevgc_core.jev.wire import decode_error, decode_reply, encode_request

logger = logging.getLogger("jevgc")

MAX_REPLY_BYTES = 8 * 2**20
_BACKOFF = tenacity.wait_exponential(multiplier=0.1, max=1) + tenacity.wait_random(0, 0.1)


class HttpClient:
    """One request a call, retried while the deadline allows.

    Sync and async calls both run on the shared loop. There one timeout covers name lookup, connecting and a slow
    body, which httpx's own timeouts, being per read, do not.
    """

    def __init__(self, route: Route, settings: JevSettings) -> None:
        self.route = route
        self.settings = settings

    def __repr__(self) -> str:
        return f"<HttpClient {self.route}>"

    def ask(self, state: Content, questions: Mapping[str, Question]) -> Reply:
        return on_shared_loop(self._ask(Ask(state, questions))).result()

    async def aask(self, state: Content, questions: Mapping[str, Question]) -> Reply:
        return await asyncio.wrap_future(on_shared_loop(self._ask(Ask(state, questions))))

    async def _ask(self, ask: Ask) -> Reply:
        deadline = self.settings.deadline
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_is_transient),
            wait=_pause,
            stop=tenacity.stop_after_attempt(self.settings.retries + 1) | tenacity.stop_before_delay(deadline),
            reraise=True,
        )
        try:
            return await asyncio.wait_for(retrying(self._try, ask, encode_request(ask, self.route)), deadline)
        except asyncio.TimeoutError:
            raise JevError(f"No answer within {deadline:g} s", "timeout") from None

    async def _try(self, ask: Ask, content: bytes) -> Reply:
        try:
            response, body = await self._post(content)
        except httpx.HTTPError as error:
            # The text of a protocol error can quote what was sent or received.
            raise JevError(f"{type(error).__name__} at {self.route.url}", "connection") from None
        request_id = response.headers.get("x-typesafe-request-id")
        logger.debug("Jev request %s: HTTP %d", request_id, response.status_code)
        if response.status_code != 200:
            raise decode_error(response.status_code, response.headers, body)
        reply = decode_reply(body, ask, self.route)
        logger.debug("Jev request %s: answered by %r", request_id, reply.model)
        return reply

    async def _post(self, content: bytes) -> tuple[httpx.Response, bytes]:
        headers = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "jev-gc"}
        if self.route.api_key:
            headers["Authorization"] = f"Bearer {self.route.api_key.get_secret_value()}"
        # A bare Request takes no cookie from the pool, which all routes share.
        request = httpx.Request("POST", self.route.url, headers=headers, content=content)
        request.extensions["timeout"] = httpx.Timeout(2 * self.settings.deadline).as_dict()
        response = await _pool(asyncio.get_running_loop()).send(request, stream=True, follow_redirects=False)
        body = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise JevError(f"The reply is larger than {MAX_REPLY_BYTES} bytes", "bad_reply")
        finally:
            await response.aclose()
        return response, bytes(body)


@functools.cache
def _pool(loop: asyncio.AbstractEventLoop) -> httpx.AsyncClient:
    """Give one event loop's connections. A forked worker has its own loop, and must not use its parent's sockets."""
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=60)
    return httpx.AsyncClient(limits=limits)


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, JevError) and error.kind in ("overloaded", "connection")


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked_for = error.retry_after if isinstance(error, JevError) else None
    return _BACKOFF(state) if asked_for is None else asked_for
