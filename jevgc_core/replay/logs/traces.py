"""The model calls in a tracer's tree of runs, observations or spans."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

from jevgc_core.replay.logs.kind import LogFile, LoggedRequest


class TraceNode(NamedTuple):
    id: str
    parent: str | None
    kind: Literal["model", "tool", "other"]
    record: Any
    failed: bool = False


def model_calls(
    nodes: Iterable[TraceNode], read: Callable[[Any], LoggedRequest | None], log: LogFile
) -> Iterator[LoggedRequest]:
    """Read each model call once, though several layers may have recorded it.

    The innermost record counts. If `read` finds no prompt in it, the nearest one around it stands in.
    """
    by_id = {node.id: node for node in nodes}
    layers = {node.id: _around(node, by_id) for node in by_id.values() if node.kind == "model"}
    outer = {node.id for around in layers.values() for node in around}
    for node in by_id.values():
        if node.kind != "model":
            log.skipped["records that are not model calls"] += 1
        elif node.id in outer:
            log.skipped["records that repeat a model call"] += 1
        elif node.failed:
            log.skipped["calls that failed"] += 1
        else:
            with log.skipping_unreadable():
                requests = (read(layer.record) for layer in (node, *layers[node.id]))
                if request := next(filter(None, requests), None):
                    yield request
                else:
                    log.skipped["calls whose prompt was not recorded"] += 1


def _around(node: TraceNode, by_id: dict[str, TraceNode]) -> list[TraceNode]:
    """List the model records that enclose a node. One beyond a tool is another call, which led to that tool."""
    around, seen = [], {node.id}
    while (parent := by_id.get(node.parent or "")) and parent.kind != "tool" and parent.id not in seen:
        seen.add(parent.id)
        if parent.kind == "model":
            around.append(parent)
        node = parent
    return around
