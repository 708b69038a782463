"""Whole runs as items of OpenAI's Responses API: an opening request, and one response with all that followed."""

from collections.abc import Iterator
from typing import Any

from jevgc_core.messages.raw import dig
from jevgc_core.replay.logs.bodies import request_of
from jevgc_core.replay.logs.fields import pick
from jevgc_core.replay.logs.kind import NO_MESSAGE, LogFile, LogKind
from jevgc_core.replay.transcript import Transcript, TranscriptBuilder


class ResponsesRuns(LogKind):
    name = "OpenAI Responses runs"

    def claims(self, record: dict[str, Any]) -> bool:
        """The output of a single call never holds what the application's own tools gave."""
        items = pick(record, "response.output", "output")
        has_results = isinstance(items, list) and any(dig(item, "type") == "function_call_output" for item in items)
        return "responses_create_params" in record or (has_results and bool(pick(_opening(record), "input")))

    def read(self, log: LogFile) -> Iterator[Transcript]:
        records = list(log.records())
        for number, record in enumerate(records, 1):
            if not pick(record, "response.output", "output"):
                log.skipped[NO_MESSAGE] += 1
                continue
            with log.skipping_unreadable():
                yield _run_of(record).finish(f"{log.short_name}#{number}" if len(records) > 1 else log.short_name)


def _opening(record: dict[str, Any]) -> Any:
    return pick(record, "responses_create_params", "request") or record


def _run_of(record: dict[str, Any]) -> TranscriptBuilder:
    response = record.get("response") or record
    request = request_of(_opening(record), response)
    builder = TranscriptBuilder(tools=request.tools, model=request.model)
    for message in request.prompt:
        builder.append(message)
    for item in response["output"]:
        builder.add(item)
    if request.usage:
        builder.other_usage.append(request.usage)
    return builder
