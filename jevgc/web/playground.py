"""`jev-gc serve`: try tool search and compaction in a browser. Nothing is stored, and the key stays here."""

import json
import time
from collections.abc import Callable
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
from jevgc._gc import JevGC
from jevgc.demo import SAMPLE_BUDGET, SAMPLE_REQUESTS, sample_run
from jevgc.web.pages import clipped, playground_page, report_page
from jevgc.web.report import report_of_replay
from jevgc.web.serving import TOO_LARGE, Guard
from jevgc_core.digest.compaction import compact_history
from jevgc_core.errors import InputError
from jevgc_core.limits import MAX_REQUEST_BYTES, check_query
from jevgc_core.messages import PLAIN
from jevgc_core.messages.calls import describe
from jevgc_core.replay import replay
from jevgc_core.replay.transcripts import Transcript, parse_transcripts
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
        run = replay(sample, settings.model_copy(update={"budget_tokens": SAMPLE_BUDGET}))
        return report_page([report_of_replay(run)])

    def rank(asked: _Search) -> dict[str, Any]:
        check_query(asked.query)
        return {"keywords": _timed(keywords, asked.query), "ours": _timed(search, asked.query)}

    def compact(asked: _Compact) -> dict[str, Any]:
        first, *others = parse_transcripts(asked.history, "The history")
        if others:
            raise InputError(f"Paste one conversation; this is {len(others) + 1:,}. `jev-gc replay` takes many.")
        if asked.method == "collect":
            return _collected(first, settings, asked.budget)
        short = compact_history(first.messages, max_tokens=asked.budget)
        rows = [{"role": m["role"], "text": clipped(m["content"]), "changed": False} for m in short.messages]
        return _shown(first, rows, short.tokens, short.original_tokens, asked.budget)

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


def _collected(transcript: Transcript, settings: Settings, budget: int) -> dict[str, Any]:
    """Jev stays off: each move of the slider would send it the pasted text."""
    values: dict[str, Any] = {
        **dict(settings),
        "budget_tokens": budget,
        "store": "sqlite://",
        "jev": {"enabled": False},
    }
    with JevGC(**values) as gc:
        view = gc.collect(transcript.messages, tools=[*transcript.tools, gc.recall_tool])
    rows = []
    for raw, source in zip(view.messages, view.sources, strict=True):
        message = PLAIN.read(raw)
        texts = [*(result.text for result in message.results), message.text, *map(describe, message.calls)]
        text = clipped("\n".join(filter(None, texts)))
        rows.append({"role": message.role, "text": text, "changed": raw is not view.originals[source]})
    return _shown(transcript, rows, view.tokens, view.original_tokens, budget)


def _shown(given: Transcript, rows: list[dict[str, Any]], tokens: int, original: int, budget: int) -> dict[str, Any]:
    sizes = {"tokens": tokens, "original_tokens": original, "original_messages": len(given.messages)}
    return {"messages": rows, **sizes, "over_budget": tokens > budget}
