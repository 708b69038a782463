"""Logs with one request and its response in each record, as LiteLLM and other gateways write them."""

from collections.abc import Iterator
from typing import Any

from jevgc_core.replay.logs.bodies import PROMPT_KEYS, request_of
from jevgc_core.replay.logs.fields import opened, pick, pick_text, time_in, time_of, usage_in
from jevgc_core.replay.logs.kind import LogFile, LoggedRequest, LogKind

_REQUESTS = (
    *("proxy_server_request.body", "proxy_server_request", "request.body", "request", "request_body", "requestBody"),
    *("reqPayload", "input.inputBodyJson", "body", "kwargs"),
)
_RESPONSES = (
    *("response.body", "response", "response_body", "responseBody"),
    *("respPayload", "output.outputBodyJson", "response_obj"),
)


class RequestLog(LogKind):
    name = "requests, as LiteLLM and gateways log them"

    def claims(self, record: dict[str, Any]) -> bool:
        body = _body(record)
        if body is not record:
            return body is not None
        return "call_type" in record or isinstance(_response(record), dict)

    def read(self, log: LogFile) -> Iterator[LoggedRequest]:
        for record in log.records():
            if _body(record) is None or "embedding" in str(record.get("call_type")):
                log.skipped["records that are not model calls"] += 1
            elif _failed(record):
                log.skipped["calls that failed"] += 1
            elif record.get("cache_hit") in (True, "True"):
                log.skipped["calls that the gateway answered from its own cache"] += 1
            else:
                with log.skipping_unreadable():
                    yield _request(record)


def _body(record: dict[str, Any]) -> dict[str, Any] | None:
    bodies = (opened(pick(record, path)) for path in _REQUESTS)
    return next((body for body in (*bodies, record) if pick(body, *PROMPT_KEYS)), None)


def _response(record: dict[str, Any]) -> Any:
    """A record with a list under `output` is itself a response of OpenAI's Responses API, with its input added."""
    return record if isinstance(record.get("output"), list) else opened(pick(record, *_RESPONSES))


def _failed(record: dict[str, Any]) -> bool:
    code = pick(record, "status_code", "statusCode", "response.status_code", "response_status", "status")
    if isinstance(code, int):
        return code >= 400
    return code in ("failure", "error") or bool(pick(record, "error", "errorCode", "response.error"))


def _request(record: dict[str, Any]) -> LoggedRequest:
    response = _response(record)
    request = request_of(_body(record), response, pick(record, "model_parameters", "optional_params"))
    request.model = request.model or pick_text(record, "model", "modelId")
    request.usage = request.usage or usage_in(record)
    request.at = time_in(record) or time_in(record.get("request")) or time_of(pick(response, "created", "created_at"))
    return request
