"""`jev-gc serve`: try tool search and compaction in a browser. Nothing is stored, and the key stays here."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from jevgc._catalogs import result_data
from jevgc.demo import SAMPLE_BUDGET, SAMPLE_REQUESTS, sample_run
from jevgc.web.pages import playground_page, report_page
from jevgc.web.report import report_of_replay
from jevgc.web.serving import TOO_LARGE, Guard
from jevgc.web.timeline import Timeline, timeline_of
from jevgc_core.digest.compaction import compact_history
from jevgc_core.errors import InputError
from jevgc_core.limits import MAX_REQUEST_BYTES, check_query
from jevgc_core.messages import PLAIN, Message, Text, read_messages
from jevgc_core.messages.format import ROLES
from jevgc_core.replay import Baseline, Replay, Transcript, replay, totals_of, wording
from jevgc_core.replay.logs import LogReader
from jevgc_core.replay.logs.files import parse_json
from jevgc_core.replay.transcript import TranscriptBuilder
from jevgc_core.search.engine import JevSearch
from jevgc_core.settings import Settings

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class _Search(BaseModel):
    query: str


class _Compact(BaseModel):
    history: str
    budget: int = Field(ge=100, le=10_000_000)
    method: Literal["collect", "compact_history"] = "collect"


def playground(search: JevSearch, settings: Settings, token: str, *, demo: bool) -> ASGIApp:
    keywords = JevSearch(search.items, ranker="bm25", jev={"enabled": False})
    sample = sample_run()

    def home(_: Request) -> Response:
        page = playground_page(
            token=token,
            tools=len(search.items),
            demo=demo,
            requests=SAMPLE_REQUESTS if demo else (),
            has_jev=search.judge.client is not None,
            history="\n".join(map(json.dumps, sample.messages)),
            budget=SAMPLE_BUDGET // 2,
        )
        return Response(page, media_type="text/html", headers=_HEADERS)

    @cache
    def sample_report() -> bytes:
        return report_page([report_of_replay(_replayed(sample, settings, SAMPLE_BUDGET))])

    def rank(asked: _Search) -> dict[str, Any]:
        check_query(asked.query)
        return {"keywords": _timed(keywords, asked.query), "ours": _timed(search, asked.query)}

    def compact(asked: _Compact) -> dict[str, Any]:
        reader = LogReader()
        pasted = list(reader.read(parse_json(asked.history, "The history")))
        if reader.errors:
            raise InputError(reader.errors[0])
        if len(pasted) > 1:
            raise InputError(f"Paste one conversation; this is {len(pasted):,}. `jev-gc replay` takes many.")
        if asked.method == "collect":
            timeline, findings = _collected(pasted[0], settings, asked.budget)
        else:
            timeline, findings = _compacted(pasted[0], asked.budget)
        return {"timeline": timeline.data(), "findings": findings + reader.notes("the history")}

    routes = [
        Route("/", home),
        Route("/report", lambda _: Response(sample_report(), media_type="text/html", headers=_HEADERS)),
        _api("/api/search", _Search, rank),
        _api("/api/compact", _Compact, compact),
    ]
    return Guard(Starlette(routes=routes), token=token, local_only=True, token_in_url=True)


def _api(path: str, model: type[BaseModel], answer: Callable[[Any], dict[str, Any]]) -> Route:
    async def endpoint(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                return PlainTextResponse(TOO_LARGE, 413, _HEADERS)
        try:
            data = await run_in_threadpool(lambda: answer(model.model_validate_json(body)))
        except ValidationError as error:
            problem = error.errors()[0]
            return PlainTextResponse(f"{next(iter(problem['loc']), 'The request')}: {problem['msg']}", 400, _HEADERS)
        except InputError as error:
            return PlainTextResponse(str(error).encode("utf-8", "backslashreplace"), 400, _HEADERS)
        return Response(json.dumps(data), media_type="application/json", headers=_HEADERS)

    return Route(path, endpoint, methods=["POST"])


def _timed(search: JevSearch, query: str) -> dict[str, Any]:
    search.prepare()
    started = time.perf_counter()
    result = search.search(query)
    return result_data(result) | {"milliseconds": 1000 * (time.perf_counter() - started)}


def _collected(transcript: Transcript, settings: Settings, budget: int) -> tuple[Timeline, list[str]]:
    """Jev stays off: each move of the slider would send it the pasted text."""
    run = _replayed(_with_next_call(transcript), settings, budget)
    totals = totals_of(run)
    return timeline_of(run), [wording.outcome(totals), *wording.warnings(totals)]


def _replayed(transcript: Transcript, settings: Settings, budget: int) -> Replay:
    baseline = Baseline(transcript, settings.model, settings.prices)
    return replay(baseline, settings.model_copy(update={"budget_tokens": budget}))


def _with_next_call(transcript: Transcript) -> Transcript:
    """Add the call that is due, if the history ends before the model's reply."""
    calls, builder = transcript.calls, TranscriptBuilder(tools=transcript.tools, model=transcript.model)
    if read_messages(transcript.messages)[-1].role == "assistant" or (calls and not calls[-1].reply):
        return transcript
    for message in PLAIN.unpack(transcript.messages):
        builder.append(message)
    return replace(transcript, logged_calls=[*calls, builder.begin_call()])


def _compacted(transcript: Transcript, budget: int) -> tuple[Timeline, list[str]]:
    short, timeline = compact_history(transcript.messages, max_tokens=budget), Timeline()
    messages = (Message(ROLES[message["role"]], (Text(message["content"]),)) for message in short.messages)
    sizes = {"tokens": short.tokens, "original_tokens": short.original_tokens, "over_budget": short.tokens > budget}
    timeline.calls.append({"prompt": timeline.change(0, messages), **sizes})
    return timeline, ["What this transcript leaves out cannot be recalled."]
