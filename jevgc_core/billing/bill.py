"""The one model of the bill: what a call used, what it would use, and what that costs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from jevgc_core.billing.prices import Tariff
from jevgc_core.errors import InputError

_SERVER_CALLS = (
    *("server_tool_use", "mcp_tool_use"),  # Anthropic
    *("web_search_call", "file_search_call", "code_interpreter_call", "mcp_call"),  # OpenAI
    "server_tool_call",  # LangChain
)


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens of one model call. A count that the provider does not report is zero."""

    input_tokens: int = 0
    """All of the prompt, cached or not."""
    cache_reads: int = 0
    cache_writes: int = 0
    long_cache_writes: int = 0
    """The part of `cache_writes` that was reported as long-lived."""
    output_tokens: int = 0
    thinking_tokens: int = 0
    """The part of `output_tokens` that was spent on thinking."""
    ran_server_tool: bool = False
    """Whether the provider ran a tool of its own. It then read the prompt again, and `input_tokens` is the sum."""


def cost(tariff: Tariff, usage: Usage) -> float:
    """What one call's input costs, in tokens at the plain input price."""
    total = usage.input_tokens - usage.cache_reads - usage.cache_writes + usage.cache_reads * tariff.cache_read
    total += (usage.cache_writes - usage.long_cache_writes) * tariff.cache_write
    total += usage.long_cache_writes * tariff.long_cache_write
    if tariff.dearer_above is not None and usage.input_tokens > tariff.dearer_above:
        return total * tariff.dearer_factor
    return total


def usd(tariff: Tariff, usage: Usage) -> float | None:
    """What one call's input costs in dollars, or None if the model's price is unknown."""
    return None if tariff.usd_per_token is None else cost(tariff, usage) * tariff.usd_per_token


def expected_usage(tariff: Tariff, tokens: int, unchanged: int, idle_seconds: float = 0) -> Usage:
    """The usage of a prompt whose first `unchanged` tokens were cached by a call that began `idle_seconds` ago."""
    if not tariff.caches or tokens < tariff.cache_minimum:
        return Usage(tokens)
    reads = min(unchanged, tokens)
    if reads < tariff.cache_minimum or idle_seconds > tariff.cache_seconds:
        reads = 0
    return Usage(tokens, reads, tokens - reads)


def read_usage(reported: object) -> Usage:
    """The usage of one call, from a provider's or a framework's response, or from the usage in it."""
    if isinstance(reported, Usage):
        return reported
    for input_field, read in _READERS.items():
        if _field(reported, input_field) is not None:
            return _noting_server_tools(read(reported), reported)
    for holder in ("usage", "usage_metadata", "usageMetadata"):
        if (usage := _field(reported, holder)) is not None:
            return _noting_server_tools(read_usage(usage), reported)
    raise InputError(
        f"found no token usage in this {type(reported).__name__}: pass a model's response or its usage, "
        f"with one of {', '.join(_READERS)}. A stream has usage only at its end, and some only if asked."
    )


def _noting_server_tools(usage: Usage, reported: object) -> Usage:
    """Anthropic's usage counts only some of its tools, so a response's own blocks are looked at too."""
    blocks = _field(reported, "content") or _field(reported, "output")
    in_blocks = isinstance(blocks, list) and any(_field(block, "type") in _SERVER_CALLS for block in blocks)
    if in_blocks or _count(_field(reported, "server_tool_use"), "web_search_requests", "web_fetch_requests"):
        return replace(usage, ran_server_tool=True)
    return usage


def _read_input_tokens(usage: object) -> Usage:
    """Anthropic, OpenAI Responses, LangChain, pydantic-ai and the Python AI SDK all say `input_tokens`."""
    tokens, output = _count(usage, "input_tokens"), _count(usage, "output_tokens")
    if (details := _field(usage, "input_token_details")) is not None:
        # LangChain puts OpenAI's service tier before each name, and splits Anthropic's writes by their life.
        reads = _count(details, "cache_read", "priority_cache_read", "flex_cache_read")
        long_writes = _count(details, "ephemeral_1h_input_tokens")
        writes = _count(details, "cache_creation", "priority_cache_creation", "flex_cache_creation")
        writes = max(writes, long_writes + _count(details, "ephemeral_5m_input_tokens"))
    elif (details := _field(usage, "input_tokens_details")) is not None:
        reads, writes = _count(details, "cached_tokens"), _count(details, "cache_write_tokens")
        long_writes = _count(details, "cache_write_tokens_details.ttl_12h_tokens")
    else:
        reads, writes = _count(usage, "cache_read_input_tokens"), _count(usage, "cache_creation_input_tokens")
        tokens += reads + writes  # only Anthropic has these two, and leaves them out of the input
        reads = reads or _count(usage, "cache_read_tokens")
        writes = writes or _count(usage, "cache_write_tokens")
        long_writes = _count(usage, "cache_creation.ephemeral_1h_input_tokens", "cache_write_1h_tokens")
    thinking = _count(_field(usage, "output_tokens_details"), "thinking_tokens", "reasoning_tokens")
    thinking += _count(_field(usage, "output_token_details"), "reasoning", "priority_reasoning", "flex_reasoning")
    thinking = thinking or _count(usage, "output_reasoning_tokens", "reasoning_tokens")
    return _consistent(tokens, reads, writes, long_writes, output, thinking)


def _read_chat(usage: object) -> Usage:
    """OpenAI chat, with the fields that DeepSeek and LiteLLM add."""
    details = _field(usage, "prompt_tokens_details")
    return _consistent(
        _count(usage, "prompt_tokens"),
        _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens", "cache_read_input_tokens"),
        _count(details, "cache_write_tokens", "cache_creation_tokens") or _count(usage, "cache_creation_input_tokens"),
        _count(details, "cache_creation_token_details.ephemeral_1h_input_tokens"),
        _count(usage, "completion_tokens"),
        _count(usage, "completion_tokens_details.reasoning_tokens"),
    )


def _read_camel_case(usage: object) -> Usage:
    """Bedrock Converse, Strands and the JavaScript AI SDK all say `inputTokens`."""
    tokens, output = _count(usage, "inputTokens"), _count(usage, "outputTokens")
    reads, writes = _count(usage, "cacheReadInputTokens"), _count(usage, "cacheWriteInputTokens")
    if tokens + output != _count(usage, "totalTokens"):  # Strands passes on each provider's own way of counting
        tokens += reads + writes
    reads = reads or _count(usage, "inputTokenDetails.cacheReadTokens", "cachedInputTokens")
    writes = writes or _count(usage, "inputTokenDetails.cacheWriteTokens")
    lives = _field(usage, "cacheDetails")
    long_lives = [life for life in lives if _field(life, "ttl") == "1h"] if isinstance(lives, list) else []
    long_writes = sum(_count(life, "inputTokens") for life in long_lives)
    thinking = _count(usage, "outputTokenDetails.reasoningTokens", "reasoningTokens")
    return _consistent(tokens, reads, writes, long_writes, output, thinking)


def _read_gemini(usage: object) -> Usage:
    """Gemini's SDK and its REST API. Both leave thinking out of the output."""
    tokens = _count(usage, "prompt_token_count", "promptTokenCount")
    reads = _count(usage, "cached_content_token_count", "cachedContentTokenCount")
    thinking = _count(usage, "thoughts_token_count", "thoughtsTokenCount")
    output = _count(usage, "candidates_token_count", "candidatesTokenCount") + thinking
    return _consistent(tokens, reads, 0, 0, output, thinking)


_READERS = {
    "input_tokens": _read_input_tokens,
    "prompt_tokens": _read_chat,
    "inputTokens": _read_camel_case,
    "prompt_token_count": _read_gemini,
    "promptTokenCount": _read_gemini,
}


def _consistent(tokens: int, reads: int, writes: int, long_writes: int, output: int, thinking: int) -> Usage:
    if reads + writes > tokens:  # a gateway passed on Anthropic's count, which leaves them out
        tokens += reads + writes
    return Usage(tokens, reads, writes, min(long_writes, writes), output, thinking)


def _field(holder: object, name: str) -> object:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _count(holder: object, *paths: str) -> int:
    """The first count above zero at one of these dotted paths, or zero."""
    if holder is None:
        return 0
    for path in paths:
        name, _, rest = path.partition(".")
        value = _count(_field(holder, name), rest) if rest else _field(holder, name)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if value is not None and (not isinstance(value, int) or value < 0):
            raise InputError(f"{path} in the usage must be a count of tokens, not {value!r:.40}")
        if value:
            return value
    return 0
