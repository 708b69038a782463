"""Checks that a graph's state can take what the node writes, since LangGraph would mangle it in silence."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import HumanMessage, RemoveMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import BaseChannel

from jevgc import SettingsError
from jevgc_langgraph.carried import KEY


def channels_of(config: RunnableConfig) -> Mapping[str, BaseChannel[Any, Any, Any]] | None:
    """None outside a graph. LangGraph has no public way to a node's channels; its state reader is bound to them."""
    for argument in getattr(config.get("configurable", {}).get("__pregel_read"), "args", ()):
        if isinstance(argument, Mapping) and isinstance(next(iter(argument.values()), None), BaseChannel):
            return argument
    return None


def check_declared(channels: Mapping[str, Any], key: str) -> None:
    if key not in channels:
        raise SettingsError(
            f"JevContextNode writes to {key!r}, which the graph's state lacks. Add `{key}: list` to it."
        )


def check_replaces(channel: BaseChannel[Any, Any, Any], key: str) -> None:
    """For a separate view: each write must take the place of the last."""
    if len(_after(channel, [HumanMessage("old", id="1")], [HumanMessage("new", id="2")])) != 1:
        raise SettingsError(f"JevContextNode writes a whole view to {key!r}, so that key must have no reducer.")


def check_rewrites(channel: BaseChannel[Any, Any, Any], key: str) -> None:
    """For a rewrite: the reducer must replace and remove by id, and keep `response_metadata`."""
    first = [HumanMessage("old", id=name) for name in "123"]
    new = HumanMessage("new", id="1", response_metadata={KEY: {}})
    if _after(channel, first, [new, RemoveMessage(id="2")]) != [new, first[2]]:
        raise SettingsError(
            f"The reducer of {key!r} would duplicate or lose messages when JevContextNode rewrites them. Declare "
            f"`{key}: Annotated[list, add_messages]`, or leave the transcript alone with "
            'JevContextNode(output_key="llm_input_messages").'
        )


def _after(channel: BaseChannel[Any, Any, Any], *writes: list[Any]) -> list[Any]:
    trial = channel.from_checkpoint([])
    try:
        for write in writes:
            trial.update([write])
        return list(trial.get())
    except (ValueError, TypeError, KeyError, AttributeError, NotImplementedError):
        return []
