"""Where each provider's cache writes, where it reads, when it forgets, and what it bills."""

import pytest

from jevgc_core.billing import Tariff
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import Reply
from tests.providers.bedrock import BedrockServer
from tests.providers.bodies import (
    BEDROCK_PATH,
    BREAKPOINT,
    HOUR_MARK,
    MARK,
    assistant,
    call,
    post,
    result,
    says_done,
    system,
    text,
    tool,
    user,
    words,
)
from tests.providers.content import o200k_times
from tests.providers.openai_chat import OpenAIChatServer
from tests.providers.openai_responses import OpenAIResponsesServer

A, B, C = (words(2000, letter) for letter in "abc")
ONE = words(1)

on_both_apis = pytest.mark.parametrize("serve", [OpenAIChatServer, OpenAIResponsesServer])


def cached(request):
    assert not request.refusal
    return request.cache_read, request.cache_write


def marked(words, marker=MARK):
    return text(words, cache_control=marker)


def ask_claude(server, *content, **body):
    return cached(post(server, messages=[user(*content)], **body))


def test_claude_caches_nothing_without_a_marker():
    server = AnthropicServer(says_done)
    assert [ask_claude(server, text(A)) for _ in range(2)] == [(0, 0), (0, 0)]
    assert server.accepted[-1].ideal.cache_reads == 2000


def test_claude_reads_only_where_an_earlier_request_wrote():
    server = AnthropicServer(says_done)
    assert ask_claude(server, text(A), marked(B), text(ONE)) == (0, 4000)
    assert ask_claude(server, marked(A), marked(C)) == (0, 4000)
    assert ask_claude(server, text(A), marked(ONE)) == (2000, 1)
    assert ask_claude(server, marked(A), text(B)) == (2000, 0)


@pytest.mark.parametrize(
    ("first", "added", "expected"),
    [(512, 19, (512, 19)), (512, 20, (0, 532)), (500, 1, (0, 0))],
    ids=["within the look-back", "past the look-back", "under the minimum"],
)
def test_claudes_look_back_and_minimum(first, added, expected):
    server = AnthropicServer(says_done)
    ask_claude(server, text(words(first)), cache_control=MARK)
    assert ask_claude(server, text(words(first)), *[text(ONE)] * added, cache_control=MARK) == expected


def test_a_run_of_calls_or_results_is_one_position():
    server, names = AnthropicServer(says_done), [f"call_{n}" for n in range(30)]
    ask_claude(server, marked(A))
    messages = [user(text(A)), assistant(*map(call, names)), user(*map(result, names))]
    assert post(server, messages=messages, cache_control=MARK).cache_read == 2000


@pytest.mark.parametrize(("marker", "life"), [(MARK, 300), (HOUR_MARK, 3600)], ids=["5m", "1h"])
def test_a_read_renews_an_entry_and_idling_ends_it(marker, life):
    server, reads = AnthropicServer(says_done), []
    for idle in (0, life, life, life + 1):
        server.clock.advance(idle)
        reads.append(ask_claude(server, marked(A, marker))[0])
    assert reads == [0, 2000, 2000, 0] == [request.ideal.cache_reads for request in server.accepted]


def test_life_runs_from_the_start_of_the_request():
    def slow(number, request):
        server.clock.advance(301)
        return Reply("done")

    server = AnthropicServer(slow)
    assert [ask_claude(server, marked(A)) for _ in range(2)] == [(0, 2000), (0, 2000)]


@pytest.mark.parametrize(("head", "read"), [(marked(A), 2000), (text(A), 0)], ids=["still marked", "unmarked"])
def test_a_hit_renews_a_shorter_entry_only_if_that_is_marked(head, read):
    server = AnthropicServer(says_done)
    ask_claude(server, marked(A), marked(B))
    server.clock.advance(200)
    ask_claude(server, head, marked(B))
    server.clock.advance(200)
    assert ask_claude(server, marked(A), marked(C))[0] == read


@pytest.mark.parametrize(
    ("change", "read"),
    [
        ({"tool_choice": {"type": "auto"}}, 4000),
        ({"tool_choice": {"type": "none"}}, 2000),
        ({"thinking": {"type": "adaptive"}}, 2000),
        ({"output_config": {"effort": "low"}}, 2000),
        ({"tools": [tool("read")]}, 0),
        ({"model": "claude-opus-5"}, 0),
    ],
    ids=["default choice", "tool choice", "thinking", "effort", "tools", "model"],
)
def test_what_a_change_of_settings_loses(change, read):
    server = AnthropicServer(says_done)
    ask_claude(server, marked(B), system=[marked(A)])
    assert ask_claude(server, marked(B), system=[marked(A)], **change)[0] == read


def test_a_deferred_tool_is_not_in_the_cached_prefix():
    server = AnthropicServer(says_done)
    _, written = ask_claude(server, marked(A), tools=[tool("read")])
    assert ask_claude(server, marked(A), tools=[tool("refund", defer_loading=True), tool("read")]) == (written, 0)


def test_the_top_level_marker_skips_a_passing_message():
    server, messages = AnthropicServer(says_done), [user(text(A)), system(text(B), clear_at="next_user_message")]
    assert cached(post(server, messages=messages, cache_control=MARK)) == (0, 2000)
    messages += [assistant(text(ONE)), user(text(ONE))]
    assert cached(post(server, messages=messages, cache_control=MARK)) == (2000, 2)


def test_bedrock_caches_at_cache_points():
    server, point = BedrockServer(says_done), {"cachePoint": {"type": "default"}}

    def ask(*content):
        return cached(post(server, BEDROCK_PATH, messages=[user(*content)]))

    assert ask({"text": A}, point, {"text": B}) == (0, 2000)
    assert ask({"text": A}, {"text": B}, point) == (2000, 2000)
    server.clock.advance(301)
    assert ask({"text": A}, {"text": B}, point) == (0, 4000)


def ask_gpt(server, *messages, model="gpt-5.6", **body):
    return cached(post(server, model=model, messages=messages, input=messages, **body))


def with_breakpoint(words, **fields):
    return text(words, prompt_cache_breakpoint=BREAKPOINT | fields)


@on_both_apis
def test_gpt_writes_at_the_newest_user_message_and_nowhere_before(serve):
    server = serve(says_done)
    assert ask_gpt(server, user(text(A)), user(text(B))) == (0, 4000)
    assert ask_gpt(server, user(text(A)), {"role": "user", "content": B}, assistant(text(C))) == (4000, 0)
    assert ask_gpt(server, user(text(A)), user(text(C))) == (0, 4000)


def test_gpt_writes_at_the_newest_result():
    server = OpenAIResponsesServer(says_done)
    made = {"type": "function_call", "call_id": "c", "name": "ab", "arguments": "{}"}
    items = user(text(A)), made, {"type": "function_call_output", "call_id": "c", "output": B}
    assert [ask_gpt(server, *items) for _ in range(2)] == [(0, 4001), (4001, 0)]


@on_both_apis
@pytest.mark.parametrize(
    ("first", "added", "read"),
    [(text(A), 20, 2000), (text(A), 21, 0), (with_breakpoint(A), 21, 2000), (text(words(1023)), 1, 0)],
    ids=["within the look-back", "past the look-back", "at a breakpoint", "under the minimum"],
)
def test_gpts_look_back_and_minimum(serve, first, added, read):
    server = serve(says_done)
    ask_gpt(server, user(first))
    assert ask_gpt(server, user(first), *[assistant(text(ONE)), user(text(ONE))] * added)[0] == read


@on_both_apis
@pytest.mark.parametrize(("mode", "read"), [("implicit", 0), ("explicit", 2000)])
def test_gpt_writes_four_breakpoints_of_which_one_may_be_implicit(serve, mode, read):
    server, options = serve(says_done), {"prompt_cache_options": {"mode": mode}}
    ask_gpt(server, user(with_breakpoint(A), *[with_breakpoint(ONE)] * 3, text(B)), **options)
    assert ask_gpt(server, user(with_breakpoint(A), text(C)), **options)[0] == read


@on_both_apis
def test_explicit_mode_without_a_breakpoint_caches_nothing(serve):
    assert ask_gpt(serve(says_done), user(text(A)), prompt_cache_options={"mode": "explicit"}) == (0, 0)


@on_both_apis
@pytest.mark.parametrize(
    ("body", "life"),
    [
        ({}, 1800),
        ({"prompt_cache_options": {"ttl": "12h"}}, 12 * 3600),
        ({"model": "gpt-5.2"}, 300),
        ({"model": "gpt-5.2", "prompt_cache_retention": "24h"}, 24 * 3600),
    ],
    ids=["30m", "12h", "older", "older, 24h"],
)
def test_gpts_entries_expire(serve, body, life):
    server, reads = serve(says_done), []
    for idle in (0, life, life + 1):
        server.clock.advance(idle)
        reads.append(ask_gpt(server, user(text(words(2048))), **body)[0])
    assert reads == [0, 2048, 0]


@on_both_apis
@pytest.mark.parametrize(("interval", "read"), [(128, 2944), (2048, 2048)])
def test_older_gpt_reads_at_intervals_even_inside_a_message(serve, interval, read):
    server = serve(says_done, cache_interval=interval)
    assert ask_gpt(server, user(text(words(3100) + A)), model="gpt-5.2") == (0, 0)
    assert ask_gpt(server, user(text(words(3100) + B)), model="gpt-5.2") == (read, 0)


@pytest.mark.parametrize(("model", "counted"), [("gpt-5.2", 0), ("gpt-5.6", 300)])
def test_only_newer_gpt_models_see_the_reasoning_of_earlier_turns(model, counted):
    server = OpenAIResponsesServer(lambda number, request: Reply(ONE), hidden_thinking=300)
    post(server, model=model, input=ONE)
    reasoning, message = {"type": "reasoning", "id": "rs_000002"}, assistant(text(ONE)) | {"id": "msg_000001"}
    assert post(server, model=model, input=[user(text(ONE)), reasoning, message, user(text(ONE))]).tokens == 3 + counted
    assert not server.refusals


def test_the_bill_on_the_wire_and_the_ideal_one():
    server = AnthropicServer(says_done)
    ask_claude(server, marked(A, HOUR_MARK), text(B), marked(ONE))
    ask_claude(server, marked(A, HOUR_MARK), text(B), marked(C), text(ONE))
    assert server.bill(Tariff()) == pytest.approx((2000 * 2 + 2001 * 1.25) + (2000 * 0.1 + 4000 * 1.25 + 1))
    assert server.ideal_bill(Tariff()) == pytest.approx(4001 * 1.25 + (4000 * 0.1 + 2001 * 1.25))
    assert server.bill(Tariff(dearer_above=0, dearer_factor=5)) == pytest.approx(5 * server.bill(Tariff()))


def test_a_provider_that_caches_nothing():
    server = AnthropicServer(says_done, caches=False)
    assert [ask_claude(server, marked(A)) for _ in range(2)] == [(0, 0), (0, 0)]
    assert server.bill(Tariff()) == server.ideal_bill(Tariff()) == 4000


def test_each_block_is_counted_once_by_the_given_counter():
    counted = []
    server = AnthropicServer(says_done, count_tokens=lambda words: counted.append(words) or len(words))
    assert [post(server, messages=[user(*map(text, texts))]).tokens for texts in ([A], [A, B])] == [8000, 16_000]
    assert counted.count(A) == 1


def test_counting_as_current_claude_does(data, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(data / "tokenizer"))
    server = AnthropicServer(says_done, count_tokens=o200k_times(1.5))
    assert post(server, messages=[user(text(" word" * 100))]).tokens == 150
