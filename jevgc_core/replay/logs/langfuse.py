"""Langfuse's observations: in a downloaded trace, from its API, or from a batch export."""

from collections.abc import Iterator
from typing import Any

from jevgc_core.billing import Usage
from jevgc_core.replay.logs.bodies import request_of
from jevgc_core.replay.logs.fields import opened, pick, pick_text, time_in, usage_in
from jevgc_core.replay.logs.kind import LogFile, LoggedRequest, LogKind
from jevgc_core.replay.logs.traces import TraceNode, model_calls


class LangfuseExport(LogKind):
    name = "Langfuse"

    def claims(self, record: dict[str, Any]) -> bool:
        return any(observation.get("type") == "GENERATION" for observation in _observations(record))

    def read(self, log: LogFile) -> Iterator[LoggedRequest]:
        observations = (observation for record in log.records() for observation in _observations(record))
        return model_calls(map(_node, observations), _request, log)


def _observations(record: dict[str, Any]) -> list[dict[str, Any]]:
    listed = pick(record, "observations", "trace.observations")
    return [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else [record]


def _node(observation: dict[str, Any]) -> TraceNode:
    name, parent = (
        str(observation.get("id") or id(observation)),
        pick_text(observation, "parentObservationId", "parent_observation_id"),
    )
    if observation.get("type") == "GENERATION":
        failed = observation.get("level") == "ERROR" and not _usage_of(observation)
        return TraceNode(name, parent, "model", observation, failed)
    return TraceNode(name, parent, "tool" if observation.get("type") == "TOOL" else "other", observation)


def _request(observation: dict[str, Any]) -> LoggedRequest | None:
    if not observation.get("input"):
        return None
    request = request_of(observation["input"], observation.get("output"))
    request.model = pick_text(observation, "model", "providedModelName", "provided_model_name") or request.model
    request.usage = _usage_of(observation) or request.usage
    request.at = time_in(observation)
    return request


def _usage_of(observation: dict[str, Any]) -> Usage | None:
    return langfuse_usage(pick(observation, "usageDetails", "usage_details", "usage"))


def langfuse_usage(details: Any) -> Usage | None:
    """Read Langfuse's counts. Each token should be in one of them, but `total` shows where `input` holds all."""
    details = opened(details)
    if not isinstance(details, dict) or "input" not in details:
        return usage_in(details)
    counts = {name: count for name, count in details.items() if isinstance(count, int)}

    def added(*words: str) -> int:
        return sum(count for name, count in counts.items() if any(word in name for word in words))

    reads, tokens = added("cache_read", "cached"), counts.get("input", 0)
    writes = added("cache_creation", "cache_write")
    if counts.get("total") not in (tokens + counts.get("output", 0), tokens + added("output")):
        tokens = added("input", "cache")
    long_writes = {"ephemeral_1h_input_tokens": added("1h")}
    cached = {"cache_read": reads, "cache_creation": writes, **long_writes}
    return usage_in({"input_tokens": tokens, "input_token_details": cached})
