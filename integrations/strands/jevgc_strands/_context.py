"""Reading a Strands model call for the core, and writing the core's answers back."""

from collections.abc import Mapping
from typing import Any

from strands.middleware import InvokeModelContext
from strands.types.content import Messages

from jevgc.adapters import ModelCall, Prepared

# Strands' own plugins tell the model to call these.
_PLUGIN_TOOLS = ("retrieve_context", "retrieve_offloaded_content", "skills")


def call_of(context: InvokeModelContext, thread: str) -> ModelCall:
    prompt, config = context.system_prompt or "", context.model.get_config()
    messages: list[Any] = context.messages
    if count := context.dynamic_trailing_blocks:
        # A plugin adds these for one call. As a closing system message they count, but are no part of the history.
        *earlier, last = messages
        lasting, passing = last["content"][:-count], last["content"][-count:]
        messages = [*earlier, {**last, "content": lasting}, {"role": "system", "content": passing}]
    return ModelCall(
        messages,
        thread,
        prompt if isinstance(prompt, str) else "\n".join(block["text"] for block in prompt if "text" in block),
        context.tool_specs,
        _required_tools(context),
        model=config.get("model_id") if isinstance(config, Mapping) else None,
        window=context.model.context_window_limit,
        keep_thinking=_has_thinking_budget(config),
        keeps_originals=True,
    )


def messages_of(prepared: Prepared) -> Messages:
    if prepared.messages and prepared.messages[-1]["role"] == "system":
        *earlier, last, closing = prepared.messages
        return [*earlier, last | {"content": [*last["content"], *closing["content"]]}]
    return prepared.messages


def _required_tools(context: InvokeModelContext) -> list[str]:
    """Name the forced tool, the structured-output tool, hand-offs to other agents, and those of Strands' plugins."""
    registry = context.agent.tool_registry
    names = [
        name
        for name, tool in (registry.registry | registry.dynamic_tools).items()
        if tool.tool_type == "structured_output" or getattr(tool, "delegate", False)
    ]
    choice: Mapping[Any, Any] = context.tool_choice or {}
    return [*names, *_PLUGIN_TOOLS, *([choice["tool"]["name"]] if "tool" in choice else [])]


def _has_thinking_budget(config: object) -> bool:
    """With a manual budget, Claude needs the thinking that opens the turn."""
    fields = (config.get("params") or config.get("additional_request_fields")) if isinstance(config, Mapping) else None
    return bool(fields and (fields.get("thinking") or {}).get("type") == "enabled")
