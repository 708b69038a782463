"""OpenAI's and Gemini's rules, and the wordings of an overflow, on requests that no client sends by itself."""

import pytest

from tests.providers.anthropic import AnthropicServer
from tests.providers.bodies import (
    BREAKPOINT,
    assistant,
    broken_rule,
    post,
    refunds,
    says_done,
    text,
    user,
    words,
)
from tests.providers.gemini import GeminiServer
from tests.providers.openai_chat import OpenAIChatServer
from tests.providers.openai_responses import CALLS, OpenAIResponsesServer

ASK = {"role": "user", "content": "Go"}
PROGRAM = {"type": "program", "call_id": "p", "code": "await read()"}
PROGRAM_OUTPUT = {"type": "program_output", "call_id": "p", "result": "3"}
BY_PROGRAM = {"caller": {"type": "program", "caller_id": "p"}}
REFUND = {"type": "function", "name": "refund", "description": "Refund.", "parameters": {"title": words(100)}}
SEARCHABLE = [{"type": "tool_search"}, REFUND | {"defer_loading": True}]
NAMESPACE = {"type": "namespace", "name": "shop", "description": "The shop.", "tools": SEARCHABLE[1:]}
SEARCH_CALL = {"type": "tool_search_call", "call_id": "s", "execution": "client", "arguments": {}}
SEARCH_OUTPUT = {"type": "tool_search_output", "call_id": "s", "execution": "client", "tools": [REFUND]}
BY_SERVER = {"call_id": None, "execution": "server"}


def pair(kind="function_call", **fields):
    made = {"type": kind, "call_id": "c", "name": "read", "arguments": "{}", **fields}
    name = "id" if kind == "local_shell_call" else "call_id"
    return made, {"type": f"{kind}_output", name: "c", "output": "ok", **fields}


def responses_rule(*items, script=says_done, **body):
    return broken_rule(post(OpenAIResponsesServer(script), model="gpt-5.6", input=[ASK, *items], **body))


@pytest.mark.parametrize(("made", "output"), [*map(pair, CALLS), (SEARCH_CALL, SEARCH_OUTPUT)], ids=[*CALLS, "search"])
def test_every_kind_of_call_pairs_with_its_output(made, output):
    assert responses_rule(made, output) is None
    assert responses_rule(made) == responses_rule(output) == responses_rule(output, made) == "pairing"


@pytest.mark.parametrize(
    ("rule", "items"),
    [
        ("pairing", [pair("shell_call")[0], pair()[1]]),
        (None, [PROGRAM, *pair(**BY_PROGRAM)]),
        (None, [PROGRAM, *pair(**BY_PROGRAM), PROGRAM_OUTPUT, ASK]),
        ("caller", pair(**BY_PROGRAM)),
        ("pairing", [PROGRAM, *pair(**BY_PROGRAM), ASK]),
        ("pairing", [PROGRAM_OUTPUT, ASK]),
        (None, [{"type": "compaction", "encrypted_content": "AAAA"}, {"type": "of_next_year"}, ASK]),
        ("breakpoints", [assistant({"type": "output_text", "text": "So", "prompt_cache_breakpoint": BREAKPOINT}), ASK]),
    ],
    ids=["other kind", "running", "finished", "no program", "no output", "only output", "unknown", "marked reply"],
)
def test_responses_items(rule, items):
    assert responses_rule(*items) == rule


@pytest.mark.parametrize(
    ("rule", "tools", "items"),
    [
        (None, SEARCHABLE, [SEARCH_CALL, SEARCH_OUTPUT]),
        (None, SEARCHABLE, [SEARCH_CALL | BY_SERVER, SEARCH_OUTPUT | BY_SERVER, ASK]),
        (None, SEARCHABLE, [{"type": "additional_tools", "role": "developer", "tools": [REFUND]}]),
        (None, [SEARCHABLE[0], NAMESPACE], [SEARCH_CALL, SEARCH_OUTPUT | {"tools": [NAMESPACE]}]),
        ("deferred", SEARCHABLE, []),
        ("deferred", [SEARCHABLE[0], NAMESPACE], []),
        ("deferred", SEARCHABLE[1:], [SEARCH_CALL, SEARCH_OUTPUT]),
    ],
    ids=["client search", "server search", "added", "namespace", "unloaded", "unloaded namespace", "no search tool"],
)
def test_gpt_calls_a_deferred_tool_only_while_it_is_loaded(rule, tools, items):
    assert responses_rule(*items, tools=tools, script=refunds()) == rule


def test_a_deferred_function_shows_its_description_unless_it_is_in_a_namespace():
    def tokens(*tools):
        return post(OpenAIResponsesServer(says_done), input="Go", tools=[SEARCHABLE[0], *tools]).tokens

    assert tokens() < tokens(SEARCHABLE[1]) < tokens(REFUND) - 100
    assert tokens(NAMESPACE) == tokens(NAMESPACE | {"tools": SEARCHABLE[1:] * 50})


@pytest.mark.parametrize(("model", "rule"), [("gpt-5.5", "breakpoints"), ("gpt-5.6-sol", None), ("gpt-6-luna", None)])
def test_only_newer_gpt_models_take_a_breakpoint(model, rule):
    messages = [user(text("Go", prompt_cache_breakpoint=BREAKPOINT))]
    assert broken_rule(post(OpenAIChatServer(says_done), model=model, messages=messages)) == rule


@pytest.mark.parametrize(("names", "rule"), [("ab", None), ("ba", "pairing"), ("ac", "pairing")])
def test_gemini_pairs_by_name_and_order_without_ids(names, rule):
    contents = [
        {"role": "user", "parts": [{"text": "Go"}]},
        {"role": "model", "parts": [{"functionCall": {"name": name}} for name in "ab"]},
        {"role": "user", "parts": [{"functionResponse": {"name": name, "response": {}}} for name in names]},
    ]
    assert broken_rule(post(GeminiServer(says_done, thinking=False), contents=contents)) == rule


@pytest.mark.parametrize(
    ("serve", "overflow", "says"),
    [
        (AnthropicServer, "context limit", "exceed context limit: 90 + 20 > 100"),
        (OpenAIChatServer, "configured limit", "exceed the configured limit of 80 tokens"),
        (OpenAIChatServer, "available context", "(90 tokens) exceeds the available context size (80 tokens)"),
        (OpenAIChatServer, "model maximum", "(90) exceed model maximum (80)"),
        (OpenAIResponsesServer, "model maximum", "(90) exceed model maximum (80)"),
    ],
)
def test_other_wordings_of_an_overflow(serve, overflow, says):
    server = serve(says_done, window=100 if serve is AnthropicServer else 80, overflow=overflow)
    messages = [user(text(words(90)))]
    refusal = post(server, messages=messages, input=messages, max_tokens=20).refusal
    assert refusal.rule == "overflow"
    assert says in server.error_body(refusal)["error"]["message"]
