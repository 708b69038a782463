"""Reading a Strands model call for the core, and writing the core's answers back."""

from collections.abc import Mapping
from typing import Any

from strands.middleware import InvokeModelContext
from strands.models import Model

from jevgc.adapters import MOST_MARKERS, Marking, ModelCall, Prepared, class_names, marker_lifetimes_in, seconds_of

# Strands' own plugins tell the model to call these.
_PLUGIN_TOOLS = ("retrieve_context", "retrieve_offloaded_content", "skills")
_MODELS_WITH_POINTS = {"AnthropicModel", "BedrockModel", "LiteLLMModel"}  # the others skip a `cachePoint`, and warn


def call_of(context: InvokeModelContext, thread: str) -> ModelCall:
    given = context.model.get_config()
    config = given if isinstance(given, Mapping) else {}
    messages: list[Any] = context.messages
    if count := context.dynamic_trailing_blocks:
        # A plugin adds these for one call. As a closing system message they count, but are no part of the history.
        *earlier, last = messages
        lasting, passing = last["content"][:-count], last["content"][-count:]
        messages = [*earlier, {**last, "content": lasting}, {"role": "system", "content": passing}]
    if prompt := context.system_prompt:
        messages = [{"role": "system", "content": [{"text": prompt}] if isinstance(prompt, str) else prompt}, *messages]
    fields = config.get("params") or config.get("additional_request_fields") or {}
    return ModelCall(
        messages,
        thread,
        tools=context.tool_specs,
        forced_tools=_required_tools(context),
        model=config.get("model_id"),
        window=context.model.context_window_limit,
        cache_seconds=_cache_seconds(config),
        # With a manual budget, Claude needs the thinking that opens the turn.
        keep_thinking=(fields.get("thinking") or {}).get("type") == "enabled",
        marking=_marking(context.model, config, fields),
        has_server_tools=bool(config.get("anthropic_tools") or fields.get("tools")),
        keeps_originals=True,
    )


def context_of(context: InvokeModelContext, prepared: Prepared) -> InvokeModelContext:
    """Give the context to send: the reverse of `call_of`."""
    messages, prompt = prepared.messages, context.system_prompt
    if prompt:
        system, *messages = messages
        if system is not prepared.call.messages[0]:
            prompt = system["content"]
    if context.dynamic_trailing_blocks:
        *earlier, last, closing = messages
        messages = [*earlier, last | {"content": [*last["content"], *closing["content"]]}]
    return context.replace(messages=messages, system_prompt=prompt, tool_specs=list(prepared.tools))


def _marking(model: Model, config: Mapping[str, Any], fields: Mapping[str, Any]) -> Marking | None:
    """With a `cache_config`, Strands places its own points and takes out all others."""
    if config.get("cache_config") or not class_names(model) & _MODELS_WITH_POINTS:
        return None
    deprecated = [getattr(config[key], "ttl", None) or "" for key in ("cache_tools", "cache_prompt") if config.get(key)]
    return Marking(MOST_MARKERS, other_lifetimes=[*deprecated, *marker_lifetimes_in([dict(fields)])])


def _cache_seconds(config: Mapping[str, Any]) -> float | None:
    cache = config.get("cache_config")
    return seconds_of(getattr(cache, "messages_ttl", None)) or seconds_of(getattr(cache, "ttl", None))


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
