"""Reading a Strands model call for the core, and writing the core's answers back."""

from collections.abc import Mapping
from typing import Any

from strands.middleware import InvokeModelContext
from strands.types.content import ContentBlock, Message, Messages
from strands.types.event_loop import Usage

from jevgc_core.collector import Request, View

# Strands' own plugins tell the model to call these.
_PLUGIN_TOOLS = ("retrieve_context", "retrieve_offloaded_content", "skills")


def split_history(context: InvokeModelContext) -> tuple[Messages, list[ContentBlock]]:
    """The lasting history, and the blocks that a plugin adds to its last message for this call only."""
    if not (count := context.dynamic_trailing_blocks):
        return context.messages, []
    *earlier, last = context.messages
    return [*earlier, {**last, "content": last["content"][:-count]}], last["content"][-count:]


def with_hints(messages: Messages, hints: Mapping[int, str]) -> Messages:
    return [
        _extended(message, [{"text": "\n\n" + hints[at]}]) if at in hints else message
        for at, message in enumerate(messages)
    ]


def request_of(context: InvokeModelContext, thread: str, history: Messages, passing: list[ContentBlock]) -> Request:
    prompt = context.system_prompt or ""
    # As a closing system message, the passing blocks are counted but do not become part of the history.
    closing = [{"role": "system", "content": passing}] if passing else []
    return Request(
        [*history, *closing],
        thread,
        prompt if isinstance(prompt, str) else "\n".join(block["text"] for block in prompt if "text" in block),
        context.tool_specs,
        window=context.model.context_window_limit,
        keeps_originals=True,
        keep_thinking=_has_thinking_budget(context.model.get_config()),
    )


def messages_of(view: View) -> Messages:
    if view.messages and view.messages[-1]["role"] == "system":
        *earlier, last, closing = view.messages
        return [*earlier, _extended(last, closing["content"])]
    return view.messages


def required_tools(context: InvokeModelContext) -> list[str]:
    """The forced tool, the structured-output tool, hand-offs to other agents, and those of Strands' plugins."""
    registry = context.agent.tool_registry
    names = [
        name
        for name, tool in (registry.registry | registry.dynamic_tools).items()
        if tool.tool_type == "structured_output" or getattr(tool, "delegate", False)
    ]
    choice: Mapping[Any, Any] = context.tool_choice or {}
    return [*names, *_PLUGIN_TOOLS, *([choice["tool"]["name"]] if "tool" in choice else [])]


def billed(usage: Usage) -> tuple[int, int, int]:
    """All input tokens, cache reads and cache writes. Only some providers count the last two in the first."""
    read, written = usage.get("cacheReadInputTokens", 0), usage.get("cacheWriteInputTokens", 0)
    counted = usage["inputTokens"] + usage["outputTokens"] == usage["totalTokens"]
    return usage["inputTokens"] + (0 if counted else read + written), read, written


def _extended(message: Message, blocks: list[ContentBlock]) -> Message:
    return {**message, "content": [*message["content"], *blocks]}


def _has_thinking_budget(config: object) -> bool:
    """With a manual budget, Claude needs the thinking that opens the turn."""
    fields = (config.get("params") or config.get("additional_request_fields")) if isinstance(config, Mapping) else None
    return bool(fields and (fields.get("thinking") or {}).get("type") == "enabled")
