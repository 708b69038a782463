"""A model's name gives its tariff. Prices are asserted only for models that every supported price list holds."""

import subprocess
import sys
from dataclasses import replace

import pytest
from genai_prices.data import providers

from jevgc_core.billing import Tariff, default_budget, tariff_for
from jevgc_core.settings import Prices, load_settings


@pytest.mark.parametrize("model", [None, "", "scripted", "ollama:gpt-oss:20b", "a:b/c::", "hosted_vllm/gpt-oss-120b"])
def test_an_unknown_or_self_hosted_model_has_the_defaults(model):
    tariff = tariff_for(model)
    assert tariff == Tariff()
    assert (tariff.cache_read, tariff.cache_write, tariff.cache_minimum, tariff.cache_seconds) == (0.1, 1.25, 1024, 300)
    assert tariff.usd_per_token is None


@pytest.mark.parametrize(
    ("model", "read", "write", "minimum", "seconds", "ratio"),
    [
        ("claude-sonnet-4-5", 0.1, 1.25, 1024, 300, 1.2),
        ("claude-sonnet-4-20250514", 0.1, 1.25, 1024, 300, 1.2),
        ("claude-haiku-4-5", 0.1, 1.25, 4096, 300, 1.2),
        ("claude-opus-4-6", 0.1, 1.25, 4096, 300, 1.2),
        ("claude-opus-4-7", 0.1, 1.25, 2048, 300, 1.5),
        ("us.anthropic.claude-opus-4-7", 0.1, 1.25, 4096, 300, 1.5),
        ("claude-opus-4-8", 0.1, 1.25, 1024, 300, 1.5),
        ("claude-sonnet-5", 0.1, 1.25, 1024, 300, 1.5),
        ("claude-opus-5", 0.1, 1.25, 512, 300, 1.5),
        ("claude-sonnet-5-5", 0.05, 1.25, 512, 300, 1.5),
        ("claude-fable-5-1", 0.025, 1.25, 512, 300, 1.5),
        ("gpt-4o", 0.5, 1, 1024, 300, 1),
        ("gpt-4.1", 0.25, 1, 1024, 300, 1),
        ("gpt-5.5", 0.1, 1, 1024, 300, 1),
        ("gpt-5.6-terra", 0.1, 1.25, 1024, 1800, 1),
        ("gpt-6.1-sol", 0.05, 1.25, 1024, 1800, 1),
        ("gemini-3-pro-preview", 0.1, 1, 1024, 300, 1),
        ("deepseek-v4-flash", 0.02, 1, 1024, 7200, 1),
    ],
)
def test_families(model, read, write, minimum, seconds, ratio):
    tariff = tariff_for(model)
    assert (tariff.cache_read, tariff.cache_write) == (read, write)
    assert (tariff.cache_minimum, tariff.cache_seconds, tariff.token_ratio) == (minimum, seconds, ratio)
    assert tariff.usd_per_token > 0


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("anthropic:claude-sonnet-5-5", "claude-sonnet-5-5"),
        ("gateway/anthropic:claude-sonnet-5-5", "claude-sonnet-5-5"),
        ("litellm_proxy/claude-sonnet-5-5", "claude-sonnet-5-5"),
        ("openai/claude-sonnet-5-5", "claude-sonnet-5-5"),
        ("Claude-Opus-4-6[1m]", "claude-opus-4-6"),
        ("claude-sonnet-4-5-20250929", "claude-sonnet-4-5"),
        ("claude-opus-4-5@20251101", "claude-opus-4-5"),
        ("openrouter/anthropic/claude-opus-4.7", "claude-opus-4-7"),
        ("openai/gpt-5.2", "gpt-5.2"),
        ("azure_openai:gpt-4.1", "gpt-4.1"),
        ("gpt-5.2-20251211", "gpt-5.2"),
        ("gpt-5-2025-08-07", "gpt-5"),
        ("gpt-5.1-codex-max", "gpt-5.1"),
        ("codex-mini-latest", "openai:codex-mini"),
        ("models/gemini-3-pro-preview", "gemini-3-pro-preview"),
        ("google_genai:gemini-2.5-flash", "gemini-2.5-flash"),
        ("projects/p/locations/global/publishers/google/models/gemini-2.5-flash", "gemini-2.5-flash"),
    ],
)
def test_names_as_frameworks_give_them(name, model):
    assert tariff_for(name) == tariff_for(model)
    assert tariff_for(name).usd_per_token


@pytest.mark.parametrize(
    ("name", "usd_per_million"),
    [
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", 3),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("bedrock_converse:eu.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("bedrock/converse/us.anthropic.claude-sonnet-5-5", 2.2),
        ("arn:aws:bedrock:us-east-1:123456789012:inference-profile/global.anthropic.claude-sonnet-5-5", 2),
        ("arn:aws:bedrock:us-east-1::foundation-model/anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("us.anthropic.claude-sonnet-4-5", 3),
    ],
)
def test_bedrock_has_its_own_prices_and_markers(name, usd_per_million):
    tariff = tariff_for(name)
    assert tariff.usd_per_token * 1e6 == pytest.approx(usd_per_million)
    assert (tariff.marker, tariff.needs_markers) == ("cachePoint", True)


@pytest.mark.parametrize(
    ("model", "marker", "needed"),
    [
        ("claude-sonnet-5-5", "cache_control", True),
        ("claude-of-next-year", "cache_control", True),
        ("eu.anthropic.claude-of-next-year-v1:0", "cachePoint", True),
        ("anthropic.claude-3-haiku-20240307-v1:0", None, False),
        ("gpt-5.6-sol", "prompt_cache_breakpoint", False),
        ("gpt-6-luna", "prompt_cache_breakpoint", False),
        ("gpt-5.5", None, False),
        ("gemini-2.5-flash", None, False),
    ],
)
def test_markers(model, marker, needed):
    assert (tariff_for(model).marker, tariff_for(model).needs_markers) == (marker, needed)


def test_an_unlisted_claude_has_no_dollars():
    tariff = tariff_for("claude-of-next-year")
    assert (tariff.usd_per_token, tariff.cache_read, tariff.cache_write) == (None, 0.1, 1.25)


def test_a_model_with_no_cache_price_has_no_cache():
    assert (tariff_for("gpt-4").cache_read, tariff_for("gpt-4").cache_write) == (1, 1)
    assert not tariff_for("gpt-4").caches


@pytest.mark.parametrize(
    ("model", "seconds", "write"),
    [
        ("claude-sonnet-5-5", 300, 1.25),
        ("claude-sonnet-5-5", 3600, 2),
        ("us.anthropic.claude-sonnet-5-5", 3600, 2),
        ("claude-of-next-year", 3600, 2),
        ("gpt-5.6-terra", 3600, 1.25),
        ("gpt-5.6-terra", 12 * 3600, 2.5),
        ("gpt-5.2", 24 * 3600, 1),
    ],
)
def test_a_long_life_has_its_own_write_price(model, seconds, write):
    tariff = tariff_for(model, cache_seconds=seconds)
    assert (tariff.cache_seconds, tariff.cache_write) == (seconds, write)


def test_keywords_win_over_the_table():
    expected = replace(tariff_for("claude-haiku-4-5"), cache_minimum=0, window=50_000)
    assert tariff_for("claude-haiku-4-5", cache_minimum=0, window=50_000) == expected


@pytest.mark.parametrize(
    ("setting", "changes"),
    [
        (None, {}),
        ({"cache_read": 0.1}, {"cache_read": 0.1}),
        ({"cache_minimum": 1024}, {"cache_minimum": 1024}),
        ("anthropic-1h", {"cache_read": 0.1, "cache_write": 2, "cache_seconds": 3600}),
        (Prices(cache_write=3), {"cache_write": 3}),
    ],
)
def test_prices_override_only_what_the_user_set(setting, changes):
    prices = load_settings({"prices": setting}).prices
    known = tariff_for("claude-sonnet-5-5", cache_minimum=100)
    assert tariff_for("claude-sonnet-5-5", prices, cache_minimum=100) == replace(known, **changes)


@pytest.mark.parametrize(
    ("model", "window", "budget"),
    [
        (None, None, 100_000),
        (None, 32_000, 16_000),
        ("gpt-4o", None, 64_000),
        ("claude-sonnet-4-5", None, 100_000),
        ("claude-haiku-5-5", None, 90_000),
    ],
)
def test_default_budget(model, window, budget):
    assert default_budget(tariff_for(model, window=window)) == budget


def test_the_dearer_tier():
    tariff = tariff_for("claude-haiku-5-5")
    assert (tariff.dearer_above, tariff.dearer_factor) == (100_000, 5)


def test_every_listed_model_has_a_tariff_that_a_schedule_can_use():
    for provider in providers:
        for model in provider.models:
            tariff = tariff_for(f"{provider.id}:{model.id}")
            assert 0 <= tariff.cache_read <= 1 <= tariff.cache_write, model.id
            assert (tariff.dearer_above is None) == (tariff.dearer_factor <= 1), model.id


def test_the_price_list_is_loaded_only_for_a_named_model():
    program = "import sys, jevgc_core.billing as b; b.tariff_for(None); print('genai_prices' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
