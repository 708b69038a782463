"""A model's tariff, from its name. Prices come from the list that ships with genai-prices, so nothing goes online."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from jevgc_core.billing.families import family_of
from jevgc_core.messages import MarkerKind
from jevgc_core.settings import DEFAULT_BUDGET, Prices

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

# A prompt's size is an estimate until the provider has counted it, and one token too many reprices all of it.
_SHARE_OF_DEARER_TIER = 0.9
_BEDROCK = re.compile(r"bedrock|(^|[:/.])(anthropic|amazon|meta|mistral|cohere|openai|deepseek|qwen)\.")
_SELF_HOSTED = re.compile(r"(ollama(_chat)?|(hosted_)?vllm|lm_?studio)[:/]")
_CONTEXT_SUFFIX = re.compile(r"\[\w+\]$")  # Claude Code writes claude-opus-5[1m]
_DURATION = re.compile(r"(\d+)([smhd])")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True)
class Tariff:
    """What a model charges for input, and how it caches. Cache prices are shares of the plain input price."""

    cache_read: float = 0.1
    cache_write: float = 1.25
    """The price of writing an entry that lives for `cache_seconds`."""
    cache_minimum: int = 1024
    """The fewest tokens that are cached."""
    cache_seconds: float = 300
    """How long an entry is sure to live, from the start of the last request that wrote or read it."""
    long_cache_write: float = 2.0
    """The price of a write that the provider reports as long-lived."""
    usd_per_token: float | None = None
    """The plain input price, or None if it is unknown."""
    dearer_above: int | None = None
    """Every token of a prompt that is longer than this costs `dearer_factor` times as much."""
    dearer_factor: float = 1.0
    window: int | None = None
    marker: MarkerKind | None = None
    """The kind of cache marker that the provider takes, if any."""
    needs_markers: bool = False
    """Whether nothing is cached without a marker. Otherwise the provider caches each prompt by itself."""
    token_ratio: float = 1.0
    """How many of the model's tokens one `o200k_base` token is, until reported usage says better."""

    @property
    def caches(self) -> bool:
        """Whether a cached token is any cheaper."""
        return self.cache_read < 1


def tariff_for(
    model: str | None,
    prices: Prices | None = None,
    *,
    cache_seconds: float | None = None,
    cache_minimum: int | None = None,
    window: int | None = None,
    long_lived: bool = False,
) -> Tariff:
    """The tariff of a model, named as any framework names it. An unknown model has the defaults and no dollars.

    The keywords win over what is known of the model, and the fields that the user set in `prices` win over both.
    `long_lived` takes the longer of the cache's lives, where the model has two.
    """
    overrides = tuple((name, getattr(prices, name)) for name in prices.model_fields_set) if prices else ()
    return _tariff(model or "", overrides, cache_seconds, cache_minimum, window, long_lived)


def seconds_of(ttl: object) -> float | None:
    """Read a cache's life as providers write it, such as `5m` or `1h`. Anything else gives None."""
    match = _DURATION.fullmatch(ttl) if isinstance(ttl, str) else None
    return int(match[1]) * _UNIT_SECONDS[match[2]] if match else None


def default_budget(tariff: Tariff) -> int:
    """The budget where the user set none: at most half the window, and safely under the dearer tier."""
    limits = [DEFAULT_BUDGET]
    if tariff.window:
        limits.append(tariff.window // 2)
    if tariff.dearer_above:
        limits.append(int(tariff.dearer_above * _SHARE_OF_DEARER_TIER))
    return min(limits)


@lru_cache(maxsize=256)
def _tariff(
    model: str,
    overrides: tuple[tuple[str, Any], ...],
    cache_seconds: float | None,
    cache_minimum: int | None,
    window: int | None,
    long_lived: bool,
) -> Tariff:
    name = _CONTEXT_SUFFIX.sub("", model.strip().lower())
    family = family_of(name, on_bedrock=bool(_BEDROCK.search(name)))
    if long_lived and family.long_cache_write:
        cache_seconds = family.long_cache_seconds
    tariff = Tariff(
        cache_minimum=family.cache_minimum if cache_minimum is None else cache_minimum,
        cache_seconds=family.cache_seconds if cache_seconds is None else cache_seconds,
        marker=family.marker,
        needs_markers=family.needs_markers,
        token_ratio=family.token_ratio,
    )
    if listing := _listing(name):
        tariff = replace(_with_listed_prices(tariff, listing), window=listing.model.context_window)
    if not tariff.caches:  # such a model may refuse a marker
        tariff = replace(tariff, marker=None, needs_markers=False)
    elif family.long_cache_write:
        tariff = replace(tariff, long_cache_write=family.long_cache_write)
        if tariff.cache_seconds >= family.long_cache_seconds:
            tariff = replace(tariff, cache_write=family.long_cache_write)
    return replace(tariff, window=window or tariff.window, **dict(overrides))


def _listing(name: str) -> "PriceCalculation | None":
    if not name or _SELF_HOSTED.match(name):
        return None
    import genai_prices  # a sixth of a second, which only those who name a model pay

    for provider, model in _readings(name):
        with suppress(LookupError):
            return genai_prices.calc_price(genai_prices.Usage(), model, provider_id=provider)
    return None


def _readings(name: str) -> Iterator[tuple[str | None, str]]:
    """Each provider and model that a name may stand for: the host that it names first, and the model's maker last."""
    routes = list(re.finditer(r"([^:/]+)[:/]", name))
    models = [name, *(name[route.end() :] for route in routes)]
    if _BEDROCK.search(name):
        for model in reversed(models):
            yield "aws", model
    for route in routes:
        yield route[1], name[route.end() :]
    for model in models:
        yield None, model
        yield "openai", model  # the list does not tell the maker of codex-mini or of a fine-tuned model
    if claude := re.search(r"claude[\w.-]*?(?=-v\d|[^\w.-]|$)", name):  # newer than its host's part of the list
        yield "anthropic", claude[0].replace(".", "-")


def _with_listed_prices(tariff: Tariff, listing: "PriceCalculation") -> Tariff:
    from genai_prices.types import TieredPrices

    def base(price: Any) -> float:
        return float(price.base if isinstance(price, TieredPrices) else price)

    listed = listing.model_price
    if listed.input_mtok is None or not base(listed.input_mtok):
        return tariff
    plain = base(listed.input_mtok)

    def share(price: Any) -> float:
        """A token with no price of its own costs the plain price."""
        return 1.0 if price is None else round(base(price) / plain, 6)

    if isinstance(listed.input_mtok, TieredPrices) and listed.input_mtok.tiers:
        tier = listed.input_mtok.tiers[0]
        if share(tier.price) > 1:
            tariff = replace(tariff, dearer_above=tier.start, dearer_factor=share(tier.price))
    return replace(
        tariff,
        cache_read=min(1.0, share(listed.cache_read_mtok)),
        cache_write=max(1.0, share(listed.cache_write_mtok)),  # a few hosts list only a fee for storage here
        usd_per_token=plain / 1_000_000,
    )
