"""LangSmith's runs, as its client lists, exports or uploads them."""

from collections.abc import Iterable, Iterator
from typing import Any

from jevgc_core.replay.logs.bodies import request_of
from jevgc_core.replay.logs.fields import pick, pick_text, time_in, usage_in
from jevgc_core.replay.logs.kind import LogFile, LoggedRequest, LogKind
from jevgc_core.replay.logs.traces import TraceNode, model_calls


class LangSmithExport(LogKind):
    name = "LangSmith"

    def claims(self, record: dict[str, Any]) -> bool:
        return "run_type" in record

    def read(self, log: LogFile) -> Iterator[LoggedRequest]:
        # A run may come in two records: one when it starts, and one when it ends.
        runs: dict[str, dict[str, Any]] = {}
        for number, record in enumerate(_with_children(log.records())):
            run = runs.setdefault(pick_text(record, "id", "run_id") or str(number), {})
            run.update((key, value) for key, value in record.items() if value)
        return model_calls(map(_node, runs, runs.values()), _request, log)


def _with_children(runs: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for run in runs:
        yield run
        yield from _with_children(run.get("child_runs") or ())


def _node(run_id: str, run: dict[str, Any]) -> TraceNode:
    parent = pick_text(run, "parent_run_id")
    if run.get("run_type") in ("llm", "chat_model"):
        return TraceNode(run_id, parent, "model", run, failed="error" in run and not pick(run, "outputs.generations"))
    return TraceNode(run_id, parent, "tool" if run.get("run_type") == "tool" else "other", run)


def _request(run: dict[str, Any]) -> LoggedRequest | None:
    if "inputs" not in run:
        return None
    request = request_of(run["inputs"], run.get("outputs"), pick(run, "extra.invocation_params"))
    metadata = pick(run, "extra.metadata", "custom_metadata", "metadata")
    request.model = request.model or pick_text(metadata, "ls_model_name")
    request.usage = request.usage or usage_in(pick(run, "outputs.llm_output.token_usage", "token_usage"), metadata, run)
    request.at = time_in(run)
    return request
