"""The bill agrees with the price list's own, and usage is read the same from every provider."""

import json
from types import SimpleNamespace

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevgc_core.billing import Tariff, Usage, cost, expected_usage, read_usage, tariff_for, usd
from jevgc_core.errors import InputError

COUNTS = st.integers(0, 150_000)


def test_cost():
    assert cost(Tariff(), Usage(1000, 600, 300, 100, output_tokens=50)) == 100 + 60 + 250 + 200
    assert usd(Tariff(), Usage(1000)) is None


def test_the_dearer_tier_reprices_the_whole_prompt():
    tariff = Tariff(dearer_above=1000, dearer_factor=5)
    assert cost(tariff, Usage(1000, 1000)) == pytest.approx(100)
    assert cost(tariff, Usage(1001, 1000)) == pytest.approx(505)


@pytest.mark.parametrize(
    "model", ["claude-haiku-5-5", "claude-sonnet-4-5", "gpt-6-sol", "gpt-4o", "gemini-3.1-pro-preview"]
)
@given(plain=COUNTS, reads=COUNTS, writes=COUNTS, long_writes=COUNTS)
def test_dollars_agree_with_genai_prices(model, plain, reads, writes, long_writes):
    long_writes = min(long_writes, writes) if "claude" in model else 0
    tokens = plain + reads + writes
    theirs = genai_prices.Usage(
        input_tokens=tokens, cache_read_tokens=reads, cache_write_tokens=writes, cache_write_1h_tokens=long_writes
    )
    listed = float(genai_prices.calc_price(theirs, model).input_price)
    assert usd(tariff_for(model), Usage(tokens, reads, writes, long_writes)) == pytest.approx(listed)


@pytest.mark.parametrize(
    ("tariff", "tokens", "unchanged", "idle", "reads", "writes"),
    [
        (Tariff(), 5000, 4000, 300, 4000, 1000),
        (Tariff(), 5000, 4000, 301, 0, 5000),
        (Tariff(), 5000, 1023, 0, 0, 5000),
        (Tariff(), 5000, 9000, 0, 5000, 0),
        (Tariff(), 1023, 1000, 0, 0, 0),
        (Tariff(cache_read=1, cache_write=1), 5000, 4000, 0, 0, 0),
    ],
    ids=["warm", "expired", "short prefix", "shorter than before", "short prompt", "no cache"],
)
def test_expected_usage(tariff, tokens, unchanged, idle, reads, writes):
    assert expected_usage(tariff, tokens, unchanged, idle) == Usage(tokens, reads, writes)


FULL = Usage(1000, 600, 300, 200, 50, 40)
ONE_LIFE = Usage(1000, 600, 300, 0, 50, 40)
NO_WRITES = Usage(1000, 600, 0, 0, 50, 40)
LIVES = {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}
ANTHROPIC_CACHE = {"cache_read_input_tokens": 600, "cache_creation_input_tokens": 300}
BEDROCK_CACHE = {"outputTokens": 50, "totalTokens": 1050, "cacheReadInputTokens": 600, "cacheWriteInputTokens": 300}
CHAT = {"prompt_tokens": 1000, "completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 40}}
TOTALS = {"input_tokens": 1000, "output_tokens": 50}
CAMEL_TOTALS = {"inputTokens": 1000, "outputTokens": 50, "totalTokens": 1050}
REPORTS = {
    "anthropic": (
        TOTALS
        | ANTHROPIC_CACHE
        | {"input_tokens": 100, "cache_creation": LIVES, "output_tokens_details": {"thinking_tokens": 40}},
        FULL,
    ),
    "anthropic, mostly uncached": (TOTALS | ANTHROPIC_CACHE, Usage(1900, 600, 300, 0, 50)),
    "anthropic, no cache": (TOTALS | dict.fromkeys(ANTHROPIC_CACHE), Usage(1000, output_tokens=50)),
    "openai chat": (CHAT | {"prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 300}}, ONE_LIFE),
    "deepseek": (CHAT | {"prompt_cache_hit_tokens": 600, "prompt_cache_miss_tokens": 400}, NO_WRITES),
    "litellm": (
        CHAT
        | ANTHROPIC_CACHE
        | {"prompt_tokens_details": {"cached_tokens": 600, "cache_creation_token_details": LIVES}},
        FULL,
    ),
    "a gateway that leaves the cache out": (CHAT | ANTHROPIC_CACHE | {"prompt_tokens": 100}, ONE_LIFE),
    "openai responses": (
        TOTALS
        | {
            "input_tokens_details": {
                "cached_tokens": 600,
                "cache_write_tokens": 300,
                "cache_write_tokens_details": {"ttl_30m_tokens": 100, "ttl_12h_tokens": 200},
            },
            "output_tokens_details": {"reasoning_tokens": 40},
        },
        FULL,
    ),
    "gemini rest": (
        {
            "promptTokenCount": 1000,
            "cachedContentTokenCount": 600,
            "candidatesTokenCount": 10,
            "thoughtsTokenCount": 40,
        },
        NO_WRITES,
    ),
    "bedrock": (
        BEDROCK_CACHE
        | {"inputTokens": 100, "cacheDetails": [{"ttl": "1h", "inputTokens": 200}, {"ttl": "5m", "inputTokens": 100}]},
        Usage(1000, 600, 300, 200, 50),
    ),
    "strands, cache counted inside": (BEDROCK_CACHE | {"inputTokens": 1000}, Usage(1000, 600, 300, 0, 50)),
    "langchain on anthropic": (
        TOTALS
        | {"input_token_details": {"cache_read": 600, "cache_creation": 0, **LIVES}}
        | {"output_token_details": {"reasoning": 40}},
        FULL,
    ),
    "langchain on a service tier": (
        TOTALS
        | {"input_token_details": {"flex_cache_read": 600, "flex_cache_creation": 300, "flex": 400}}
        | {"output_token_details": {"flex_reasoning": 40, "flex": 10}},
        ONE_LIFE,
    ),
    "python ai sdk": (TOTALS | {"cache_read_tokens": 600, "cache_write_tokens": 300, "reasoning_tokens": 40}, ONE_LIFE),
    "ai sdk 5": (CAMEL_TOTALS | {"cachedInputTokens": 600, "reasoningTokens": 40}, NO_WRITES),
    "ai sdk 6": (
        CAMEL_TOTALS
        | {"inputTokenDetails": {"noCacheTokens": 100, "cacheReadTokens": 600, "cacheWriteTokens": 300}}
        | {"outputTokenDetails": {"reasoningTokens": 40}},
        ONE_LIFE,
    ),
    "whole numbers as floats": ({"prompt_tokens": 1000.0}, Usage(1000)),
}


@pytest.mark.parametrize("source", REPORTS)
def test_usage_is_read_from_dicts_objects_and_responses(source):
    report, expected = REPORTS[source]
    as_object = json.loads(json.dumps(report), object_hook=lambda fields: SimpleNamespace(**fields))
    for reported in (report, as_object, {"usage": report}, SimpleNamespace(usage_metadata=as_object), expected):
        assert read_usage(reported) == expected


def test_usage_is_read_from_pydantic_ai():
    messages = pytest.importorskip("pydantic_ai.messages")
    from pydantic_ai.usage import RequestUsage

    usage = RequestUsage(
        **TOTALS, cache_read_tokens=600, cache_write_tokens=300, cache_write_1h_tokens=200, output_reasoning_tokens=40
    )
    assert read_usage(messages.ModelResponse(parts=[], usage=usage)) == FULL


@pytest.mark.parametrize("reported", [None, 7, "text", [], {}, {"usage": None}, {"usage": {"output_tokens": 1}}])
def test_no_usage_is_an_error(reported):
    with pytest.raises(InputError, match=r"found no token usage in this \w+: .*prompt_tokens"):
        read_usage(reported)


@pytest.mark.parametrize("count", ["12", -1, 1.5, float("nan"), {"total": 1}])
def test_a_malformed_count_is_an_error(count):
    with pytest.raises(InputError, match="prompt_tokens in the usage must be a count of tokens"):
        read_usage({"prompt_tokens": count})
