"""Answering a generator that hands out questions for Jev."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Generator
from contextlib import closing
from typing import TypeVar

from jevgc_core import flows
from jevgc_core.flows import Flow, Wait
from jevgc_core.jev.background import on_own_thread, on_shared_loop
from jevgc_core.jev.health import Health, JevStats, RequestRecord
from jevgc_core.jev.masking import mask
from jevgc_core.jev.protocol import Ask, JevClient, JevError, Reply, is_answer_to
from jevgc_core.jev.routes import Route
from jevgc_core.jev.settings import JevSettings
from jevgc_core.jev.sizing import fit, rewrite, shrink

T = TypeVar("T")

Asking = Generator[Ask, Reply | None, T]
"""Yields an `Ask` and is sent its `Reply`, or None when Jev gave no answer."""

_Call = Callable[[JevClient, Ask], Awaitable[Reply]]
_MAX_SHRINKS = 4


class Judge:
    """Stands between such a generator and a client, so that no client can raise, stall or be sent a secret.

    All the waits of one generator share `settings.deadline`. Its own work does not count against it.
    """

    def __init__(
        self,
        client: JevClient | None,
        settings: JevSettings | None = None,
        *,
        observer: Callable[[RequestRecord], None] | None = None,
    ) -> None:
        route, client_settings = getattr(client, "route", None), getattr(client, "settings", None)
        if settings is None:
            settings = client_settings if isinstance(client_settings, JevSettings) else JevSettings()
        self.client = client
        self.observer = observer
        self.route = route if isinstance(route, Route) else None
        self.limits = self.route.limits if self.route else settings.limits
        self._deadline = settings.deadline
        self._health = Health(settings)

    @property
    def available(self) -> bool:
        """False with no client, and while Jev is left alone after failures."""
        return self.client is not None and not self._health.resting

    def stats(self) -> JevStats:
        return self._health.stats

    def run(self, asking: Asking[T]) -> T:
        """Run `asking` to its end. Only its own errors are raised."""
        return flows.run(self.answering(asking))

    async def arun(self, asking: Asking[T]) -> T:
        return await flows.arun(self.answering(asking))

    def answering(self, asking: Asking[T]) -> Flow[T]:
        """Turn each of the questions into a wait for Jev."""
        seconds_left, reply = self._deadline, None
        with closing(asking):
            while True:
                try:
                    ask = asking.send(reply)
                except StopIteration as stop:
                    return stop.value  # type: ignore[no-any-return]
                reply = None
                if self.available and seconds_left > 0 and (requests := self._prepare(ask)):
                    reply, seconds_left = yield self._wait_for(requests, seconds_left)

    def _wait_for(self, requests: list[Ask], seconds_left: float) -> Wait:
        return Wait(
            lambda: on_shared_loop(self._answer(requests, _call_sync, seconds_left)).result(),
            lambda: self._answer(requests, _call_async, seconds_left),
        )

    def _prepare(self, ask: Ask) -> list[Ask]:
        key = self.route.api_key.get_secret_value() if self.route and self.route.api_key else ""
        try:
            return fit(rewrite(ask, lambda content: mask(content, key)), self.limits)
        except (TypeError, ValueError, RecursionError) as error:
            self._health.warnings.once("not_json", f"A question for Jev is not JSON data, and was not sent: {error}")
            return []

    async def _answer(self, requests: list[Ask], call: _Call, seconds_left: float) -> tuple[Reply | None, float]:
        """The merged reply to `requests`, and the time that is left."""
        expiry = time.monotonic() + seconds_left
        replies = await self._send_all(requests, call, expiry, _MAX_SHRINKS)
        merged = Reply(
            answers={name: answer for reply in replies for name, answer in reply.answers.items()},
            cost_usd=sum(reply.cost_usd for reply in replies),
            input_tokens=sum(reply.input_tokens for reply in replies),
            model=replies[0].model if replies else "",
        )
        return merged if replies else None, expiry - time.monotonic()

    async def _send_all(self, requests: list[Ask], call: _Call, expiry: float, shrinks: int) -> list[Reply]:
        async def settle(ask: Ask) -> list[Reply]:
            if self.client is None or not self.available or time.monotonic() >= expiry:
                return []
            outcome = await self._send(ask, call(self.client, ask), expiry)
            if isinstance(outcome, Reply):
                return [outcome]
            if outcome.kind == "too_large" and shrinks:
                return await self._send_all(shrink(ask), call, expiry, shrinks - 1)
            return []

        return [reply for replies in await asyncio.gather(*map(settle, requests)) for reply in replies]

    async def _send(self, ask: Ask, pending: Awaitable[Reply], expiry: float) -> Reply | JevError:
        start, reply, error = time.time_ns(), Reply({}), None
        try:
            reply = _checked(ask, await asyncio.wait_for(pending, expiry - time.monotonic()))
        except JevError as raised:
            error = raised
        except asyncio.TimeoutError:
            error = JevError(f"No answer within {self._deadline:g} s", "timeout")
        except Exception as raised:
            # Another client's message may quote its key or the content.
            error = JevError(f"The client raised {type(raised).__name__}")
        kind = error.kind if error else None
        record = RequestRecord(
            start, time.time_ns(), len(ask.questions), reply.input_tokens, reply.cost_usd, reply.model, kind
        )
        self._health.count(record, error)
        if self.observer:
            try:
                self.observer(record)
            except Exception as raised:
                self._health.warnings.once("observer", f"The observer of Jev requests raised {raised!r}")
        return error or reply


def _checked(ask: Ask, reply: Reply) -> Reply:
    """Only the answers that fit their questions, since a user's client may return anything."""
    answers = {
        name: reply.answers[name]
        for name, question in ask.questions.items()
        if is_answer_to(question, reply.answers.get(name))
    }
    if not answers:
        raise JevError("The reply answers none of the questions", "bad_reply")
    return Reply(answers, float(reply.cost_usd), int(reply.input_tokens), str(reply.model))


async def _call_sync(client: JevClient, ask: Ask) -> Reply:
    return await on_own_thread(lambda: client.ask(ask.state, ask.questions))


async def _call_async(client: JevClient, ask: Ask) -> Reply:
    return await client.aask(ask.state, ask.questions)
