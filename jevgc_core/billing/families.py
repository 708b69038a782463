"""What the price list lacks about each family of models. docs/providers.md gives the sources."""

import re
from dataclasses import dataclass, replace

from jevgc_core.messages import MarkerKind

HOUR = 3600


@dataclass(frozen=True)
class Family:
    """How a family of models caches and counts. `Tariff` explains the fields that it shares."""

    cache_minimum: int = 1024
    cache_seconds: float = 300
    long_cache_seconds: float = HOUR
    long_cache_write: float | None = None  # None where a longer life costs no more
    marker: MarkerKind | None = None
    needs_markers: bool = False
    token_ratio: float = 1.0


_CLAUDE = Family(long_cache_write=2.0, marker="cache_control", needs_markers=True, token_ratio=1.5)
_OLDER_CLAUDE = replace(_CLAUDE, token_ratio=1.2)  # the tokenizer before Claude 4.7
_GPT = Family(cache_seconds=1800, long_cache_seconds=12 * HOUR, long_cache_write=2.5, marker="prompt_cache_breakpoint")

# The first match counts. Names are matched with dashes for dots, since gateways write claude-opus-4.5.
_FAMILIES = {
    r"claude-(opus-4-[56]|haiku-4-5)\b": replace(_OLDER_CLAUDE, cache_minimum=4096),
    r"claude-opus-4-7\b": replace(_CLAUDE, cache_minimum=2048),
    r"claude-(opus-4-8|sonnet-5(?!-\d\b))\b": _CLAUDE,
    r"claude-(v?[1-4]|instant|(opus|sonnet)-4)\b": _OLDER_CLAUDE,
    r"claude": replace(_CLAUDE, cache_minimum=512),
    r"gpt-(5-[6-9]|[6-9])\b": _GPT,
    r"deepseek": Family(cache_seconds=2 * HOUR),
}


def family_of(model: str, on_bedrock: bool) -> Family:
    """The family of the model with this lower-case name, or the defaults."""
    name = model.replace(".", "-")
    family = next((family for pattern, family in _FAMILIES.items() if re.search(pattern, name)), Family())
    if on_bedrock and "claude-opus-4-7" in name:
        family = replace(family, cache_minimum=4096)
    if on_bedrock and "claude" in name:
        family = replace(family, marker="cachePoint")
    return family
