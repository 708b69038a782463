"""Each rule refuses a bad rewrite of what a real client sent, and lets the allowed ones through.

What no client sends by itself is written by hand. test_caching.py has the rules of reading and writing the cache.
"""

import copy
from contextlib import ExitStack
from dataclasses import replace

import httpx
import pytest

from tests.providers import clients
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import Call, Reply, tool_loop
from tests.providers.bedrock import BedrockServer
from tests.providers.bodies import (
    BEDROCK_PATH,
    BREAKPOINT,
    HOUR_MARK,
    MARK,
    assistant,
    broken_rule,
    call,
    post,
    reference,
    result,
    says_done,
    system,
    text,
    tool,
    user,
    words,
)
from tests.providers.claude import BINDING_BETA
from tests.providers.gemini import NO_SIGNATURE, GeminiServer
from tests.providers.openai_chat import OpenAIChatServer
from tests.providers.openai_responses import CALLS, OpenAIResponsesServer
from tests.providers.test_clients import INPUT, TASK, langchain_agent, strands_agent

CHAT, RESPONSES = clients.LANGCHAIN_OPENAI_CHAT, clients.LANGCHAIN_OPENAI_RESPONSES
ANTHROPIC, GEMINI, BEDROCK = clients.LANGCHAIN_ANTHROPIC, clients.LANGCHAIN_GEMINI, clients.STRANDS_BEDROCK
GONE = object()


def run_loop(client, server):
    model = client.model(server)
    strands_agent(model)(TASK) if client is BEDROCK else langchain_agent(model).invoke(INPUT)
    return server.accepted[-1]


@pytest.fixture(scope="module")
def recorded():
    """For each client, its server and the last request of a loop of three steps."""
    with ExitStack() as stack:
        servers = {client: stack.enter_context(client.serve(tool_loop(3))) for client in (*clients.LANGCHAIN, BEDROCK)}
        yield {client: (server, run_loop(client, server)) for client, server in servers.items()}


@pytest.fixture(scope="module")
def send():
    """Sends a request again with edits, {"path.to.0": value or GONE}, in order. "+" in a path appends."""

    def send(server, request, edits):
        body = copy.deepcopy(request.body)
        for path, value in edits.items():
            *parents, key = (int(key) if key.isdigit() else key for key in path.split("."))
            holder = body
            for parent in parents:
                holder = holder[parent]
            if value is GONE:
                del holder[key]
            elif key == "+":
                holder.append(value)
            else:
                holder[key] = value
        headers = {"anthropic-beta": request.headers.get("anthropic-beta", "")}
        response = http.post(server.url + request.path, json=body, headers=headers)
        assert response.status_code == (400 if server.requests[-1].refusal else 200)
        return server.requests[-1]

    with httpx.Client() as http:
        yield send


def without(*paths):
    return dict.fromkeys(paths, GONE)


def without_thinking(*messages):
    return without(*(f"messages.{index}.content.0" for index in messages))


CLAUDE_EDITS = [
    (None, {}),
    (None, without_thinking(1)),
    (None, without_thinking(5)),
    (None, without_thinking(1, 3, 5)),
    (None, without_thinking(3, 5) | without("messages.2", "messages.1")),
    (None, without("messages.6", "messages.5")),
    ("binding", without_thinking(3)),
    ("binding", without("messages.2", "messages.1")),
    ("pairing", without("messages.2")),
    ("pairing", without("messages.1")),
    ("roles", without("messages.0")),
    ("empty", {"messages.0.content": []}),
]
ANTHROPIC_RESULT = "messages.{}.content.0.content"
BEDROCK_RESULT = "messages.{}.content.0.toolResult.content.0.text"
EDITS = {
    CHAT: [
        (None, {"messages.3.content": "short"}),
        (None, without("messages.3", "messages.2")),
        ("pairing", without("messages.3")),
        ("pairing", without("messages.2")),
        ("empty", {"messages.3.content": None}),
    ],
    RESPONSES: [
        (None, {"input.4.output": "short"}),
        (None, without("input.7", "input.6", "input.5")),
        (None, without("input.3.id", "input.2")),
        ("pairing", without("input.4")),
        ("pairing", without("input.3", "input.2")),
        ("signature", {"input.2.encrypted_content": "unfinished"}),
        ("unserved", {"previous_response_id": "resp_1"}),
        ("reasoning", without("input.2")),
        ("reasoning", without("input.4", "input.3")),
    ],
    GEMINI: [
        (None, without("contents.4", "contents.3")),
        (None, {"contents.1.parts.1.thoughtSignature": NO_SIGNATURE}),
        (
            None,
            without("contents.1.parts.1.thoughtSignature")
            | {"contents.+": {"role": "user", "parts": [{"text": "Go"}]}},
        ),
        ("signature", without("contents.1.parts.1.thoughtSignature")),
        ("signature", {"contents.1.parts.1.thoughtSignature": "AAAA"}),
        ("pairing", without("contents.2")),
        ("pairing", without("contents.1")),
        ("roles", without("contents.0")),
        ("roles", {"contents.0.role": "model"}),
        ("empty", {"contents.0.parts": []}),
        ("response", {"contents.2.parts.0.functionResponse.response": "short"}),
    ],
    ANTHROPIC: [
        *CLAUDE_EDITS,
        (None, {ANTHROPIC_RESULT.format(6): "short"}),
        (None, {ANTHROPIC_RESULT.format(2): "short"} | without_thinking(3, 5)),
        (None, {"messages.+": {"role": "user", "content": "Go"}}),
        (None, {"messages.0.content": [text(TASK, cache_control=MARK)], "tool_choice": {"type": "none"}}),
        (None, {"tools.+": {"name": "later", "input_schema": {}, "defer_loading": True}}),
        ("binding", {ANTHROPIC_RESULT.format(2): "short"}),
        ("binding", {"system": "Be long."}),
        ("binding", {"tools.+": {"name": "later", "input_schema": {}}}),
        ("breakpoints", {"messages.5.content.0.cache_control": MARK}),
        ("signature", {"messages.5.content.0.thinking": "Edited."}),
        ("beta", {"thinking.block_binding": {"prefix_mismatch_behavior": "drop_block"}}),
        ("empty", {ANTHROPIC_RESULT.format(6): [text("")]}),
        ("roles", {"messages.+": {"role": "assistant", "content": "So"}}),
        ("breakpoints", {"messages.+": {"role": "user", "content": [text("Go", cache_control=MARK)] * 5}}),
    ],
    BEDROCK: [
        *CLAUDE_EDITS,
        (None, {BEDROCK_RESULT.format(6): "short"}),
        (None, {"messages.0.content.+": {"cachePoint": {"type": "default"}}}),
        ("binding", {BEDROCK_RESULT.format(2): "short"}),
        ("binding", {"toolConfig.tools.0.toolSpec.description": "Changed."}),
        ("empty", {BEDROCK_RESULT.format(6): " "}),
        ("roles", {"messages.+": {"role": "user", "content": [{"text": "Go"}]}}),
        ("breakpoints", {"messages.5.content.1": {"cachePoint": {}}, "messages.6.content": [{"text": "Go"}]}),
        ("tool_config", without("toolConfig")),
        ("breakpoints", {f"messages.{i}.content.+": {"cachePoint": {"type": "default"}} for i in range(5)}),
    ],
}


@pytest.mark.parametrize(
    ("client", "rule", "edits"),
    [pytest.param(c, rule, edits, id=f"{c}-{rule}-{','.join(edits)}") for c in EDITS for rule, edits in EDITS[c]],
)
def test_rewrite(recorded, send, client, rule, edits):
    assert broken_rule(send(*recorded[client], edits)) == rule


def test_text_may_follow_a_result_but_not_precede_it(recorded, send):
    server, last = recorded[ANTHROPIC]
    [result] = last.body["messages"][6]["content"]
    assert broken_rule(send(server, last, {"messages.6.content": [result, text("Go")]})) is None
    assert broken_rule(send(server, last, {"messages.6.content": [text("Go"), result]})) == "pairing"


def test_removed_thinking_cannot_be_put_back(recorded, send):
    server, last = recorded[ANTHROPIC]
    stripped = send(server, last, without_thinking(1))
    reply = httpx.post(server.url + last.path, json=stripped.body).json()
    messages = [{"role": "assistant", "content": reply["content"]}, {"role": "user", "content": "Go"}]
    next_turn = {"messages": [*last.body["messages"], *messages]}
    assert broken_rule(send(server, last, copy.deepcopy(next_turn) | without_thinking(1))) is None
    assert broken_rule(send(server, last, next_turn)) == "binding"


def test_drop_block_drops_thinking_from_the_edit_on(recorded, send):
    server, last = recorded[ANTHROPIC]
    edits = {ANTHROPIC_RESULT.format(2): "short", "thinking.block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    sent = send(server, replace(last, headers={"anthropic-beta": BINDING_BETA}), edits)
    assert (sent.refusal, sent.dropped_thinking) == (None, ["messages.3.content.0", "messages.5.content.0"])


def test_an_older_account_lets_an_edit_through(send):
    with ANTHROPIC.serve(tool_loop(3), enforce_binding=False) as server:
        assert broken_rule(send(server, run_loop(ANTHROPIC, server), {"system": "Be long."})) is None


@pytest.mark.parametrize("client", [ANTHROPIC, BEDROCK], ids=str)
def test_manual_thinking_must_open_the_current_turn(client, send):
    with client.serve(tool_loop(3), thinking="manual") as server:
        last = run_loop(client, server)
        assert broken_rule(send(server, last, without("messages.4", "messages.3"))) is None
        assert broken_rule(send(server, last, without_thinking(1))) == "reasoning"
        assert broken_rule(send(server, last, without("messages.2", "messages.1"))) == "reasoning"


GO, SO = user(text("Go")), assistant(text("So"))
MARKED, MARKED_FOR_AN_HOUR = text("Go", cache_control=MARK), text("Go", cache_control=HOUR_MARK)
FETCH = {"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {}}
FETCHED = {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": {"type": "web_fetch_result", "url": "u"}}
MCP_CALL = FETCH | {"type": "mcp_tool_use", "server_name": "shop"}
MCP_RESULT = {"type": "mcp_tool_result", "tool_use_id": "s", "content": [text("ok")]}
CODE = FETCH | {"name": "code_execution"}
RAN = {"type": "code_execution_tool_result", "tool_use_id": "s", "content": {"stdout": "3"}}
BY_CODE = {"caller": {"type": "code_execution_20260120", "tool_id": "s"}}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
COMPACTION = {"type": "compaction", "content": "What happened so far."}
PASSING = {"clear_at": "next_user_message"}
CITATION = {"type": "char_location", "document_index": 0, "cited_text": "Gate 4"}
CITING = assistant(text("It is gate 4.", citations=[CITATION]))
SEARCH_CITING = assistant(text("So", citations=[{"type": "search_result_location", "search_result_index": 0}]))


def document(words):
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": words}}


def step(name, *before, **fields):
    return assistant(*before, call(name, **fields)), user(result(name))


CLAUDE_MESSAGES = {
    "four markers": (None, [user(MARKED_FOR_AN_HOUR, *[MARKED] * 3)]),
    "markers inside a result": ("breakpoints", [GO, assistant(call("a")), user(result("a", *[MARKED] * 5))]),
    "an hour after five minutes": ("breakpoints", [user(MARKED, MARKED_FOR_AN_HOUR)]),
    "an unknown life": ("breakpoints", [user(text("Go", cache_control=MARK | {"ttl": "2h"}))]),
    "a marker on empty text": ("breakpoints", [user(text("Go"), text("", cache_control=MARK))]),
    "a marker on a passing message": ("breakpoints", [GO, system(MARKED, **PASSING)]),
    "a server pair in one message": (None, [GO, assistant(FETCH, FETCHED), GO]),
    "a server pair in two messages": (None, [GO, *step("a", FETCH), *step("b", FETCHED)]),
    "an mcp pair in two messages": (None, [GO, *step("a", MCP_CALL), *step("b", MCP_RESULT)]),
    "a server call that still runs": (None, [GO, *step("a", FETCH)]),
    "a paused turn": (None, [GO, assistant(FETCH)]),
    "a server call alone": ("server_tools", [GO, *step("a", FETCH), *step("b")]),
    "an mcp call alone": ("server_tools", [GO, *step("a", MCP_CALL), *step("b")]),
    "a server result alone": ("server_tools", [GO, *step("b", FETCHED)]),
    "an mcp result alone": ("server_tools", [GO, *step("b", MCP_RESULT)]),
    "text while a server call runs": ("server_tools", [GO, *step("a", FETCH), GO]),
    "a program": (None, [GO, *step("a", CODE, **BY_CODE), *step("b", **BY_CODE), assistant(RAN), GO]),
    "a direct call": (None, [GO, *step("a", caller={"type": "direct"})]),
    "a call without its program": ("caller", [GO, *step("b", **BY_CODE)]),
    "an image for code": ("caller", [GO, assistant(CODE, call("a", **BY_CODE)), user(result("a", IMAGE))]),
    "a compaction first": (None, [assistant(COMPACTION, text("So")), GO]),
    "an orphan before a compaction": (None, [user(result("a")), assistant(COMPACTION), GO]),
    "a call cut off by a compaction": ("pairing", [GO, assistant(call("a"), COMPACTION), user(result("a"))]),
    "an empty compaction": ("empty", [GO, assistant(COMPACTION | {"content": ""}), GO]),
    "a citation": (None, [user(document("Gate 4 is shut.")), CITING, GO]),
    "a citation of a result": (None, [GO, assistant(call("a")), user(result("a", document("Gate 4"))), CITING, GO]),
    "a citation of nothing": ("citation", [GO, CITING, GO]),
    "a citation of another document": ("citation", [user(document("Gate 5 is open.")), CITING, GO]),
    "a citation of no search result": ("citation", [user(document("Gate 4")), SEARCH_CITING, GO]),
    "a system message last": (None, [GO, system(text("Be brief."))]),
    "a system message after results": (None, [GO, *step("a"), system(text("Be brief."), **PASSING), SO, GO]),
    "a system message first": ("system", [system(text("Be brief.")), GO]),
    "a system message before the user": ("system", [GO, system(text("Be brief.")), GO]),
    "a cleared message before the user": ("system", [GO, system(text("Be brief."), **PASSING), GO]),
    "a system message after the assistant": ("system", [GO, SO, system(text("Be brief."))]),
    "clear_at on a user message": ("system", [GO | PASSING]),
}


@pytest.mark.parametrize("case", CLAUDE_MESSAGES)
def test_claude_messages(case):
    rule, messages = CLAUDE_MESSAGES[case]
    assert broken_rule(post(AnthropicServer(says_done), messages=messages)) == rule


@pytest.mark.parametrize(
    ("rule", "content"),
    [(None, [MARKED] * 3), ("breakpoints", [*[MARKED] * 4, text("Go")]), ("breakpoints", [MARKED_FOR_AN_HOUR])],
    ids=["three more", "four more", "another life on the last block"],
)
def test_the_top_level_marker_takes_a_slot(rule, content):
    assert broken_rule(post(AnthropicServer(says_done), messages=[user(*content)], cache_control=MARK)) == rule


def test_bedrock_orders_lives_and_checks_citations():
    def rule(*messages):
        return broken_rule(post(BedrockServer(says_done), BEDROCK_PATH, messages=messages))

    go, short, long = {"text": "Go"}, {"cachePoint": {"type": "default"}}, {"cachePoint": {"ttl": "1h"}}
    assert (rule(user(go, long, go, short)), rule(user(go, short, go, long))) == (None, "breakpoints")
    citation = {"location": {"documentChar": {"documentIndex": 0}}, "sourceContent": [{"text": "Gate 4"}]}
    citing = assistant({"citationsContent": {"content": [go], "citations": [citation]}})
    attached = {"document": {"name": "gates", "source": {"text": "Gate 4 is shut."}}}
    assert (rule(user(attached, go), citing, user(go)), rule(user(go), citing, user(go))) == (None, "citation")


@pytest.mark.parametrize(
    ("messages", "tokens"),
    [
        ([user(text(words(50))), assistant(text(words(50)), COMPACTION | {"content": words(7)}), GO], 8),
        ([user(text(words(50))), assistant(COMPACTION | {"content": None}), GO], 51),
        ([GO, system(text(words(50)), **PASSING)], 51),
        ([GO, system(text(words(50)), **PASSING), SO, GO], 3),
        ([GO, system(text(words(50))), SO, GO], 53),
        ([user(document(words(50)), IMAGE)], 1050),
        ([GO, assistant(CODE, RAN | {"content": {"stdout": words(50)}}), GO], 56),
    ],
    ids=["compaction", "failed compaction", "passing", "cleared", "lasting", "attachments", "server result"],
)
def test_only_what_claude_sees_is_counted(messages, tokens):
    assert post(AnthropicServer(says_done, media_tokens=1000), messages=messages).tokens == tokens


DEFERRED = [tool("read"), tool("refund", defer_loading=True)]
SEARCH = {"type": "server_tool_use", "id": "s", "name": "tool_search_tool_bm25", "input": {}}
FOUND = {"type": "tool_search_tool_result", "tool_use_id": "s", "content": {"tool_references": [reference("refund")]}}
ADDITION = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "refund"}}
LOADED = [GO, assistant(call("a")), user(result("a", reference("refund")))]


def refunds(*blocks):
    return lambda number, request: Reply(calls=[Call("refund")], blocks=blocks)


@pytest.mark.parametrize(
    ("rule", "tools", "messages"),
    [
        (None, DEFERRED, LOADED),
        (None, DEFERRED, [GO, assistant(SEARCH, FOUND), GO]),
        (None, DEFERRED, [GO, system(ADDITION)]),
        ("deferred", DEFERRED, [GO]),
        ("deferred", DEFERRED, [*LOADED, system(ADDITION | {"type": "tool_removal"})]),
        ("deferred", DEFERRED, [*LOADED, assistant(COMPACTION), GO]),
        ("deferred", DEFERRED, [*LOADED[:2], user(result("a", reference("refund"), text("Loaded.")))]),
        ("deferred", DEFERRED[:1], LOADED),
        ("deferred", DEFERRED[1:], LOADED),
        ("breakpoints", [tool("read"), tool("refund", defer_loading=True, cache_control=MARK)], LOADED),
    ],
    ids=["reference", "search", "addition", "unloaded", "removal", "compacted", "mixed", "undeclared", "all", "marked"],
)
def test_claude_calls_a_deferred_tool_only_while_it_is_loaded(rule, tools, messages):
    assert broken_rule(post(AnthropicServer(refunds()), tools=tools, messages=messages)) == rule


def test_claude_may_call_what_its_own_search_has_just_loaded():
    assert broken_rule(post(AnthropicServer(refunds(SEARCH, FOUND)), tools=DEFERRED, messages=[GO])) is None


def test_a_deferred_tool_takes_room_only_where_it_is_loaded():
    def tokens(tools, messages):
        return post(AnthropicServer(says_done), tools=tools, messages=messages).tokens

    assert tokens(DEFERRED, [GO]) == tokens(DEFERRED[:1], [GO])
    assert tokens(DEFERRED, LOADED) > tokens(DEFERRED, [GO]) + 100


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


def test_too_much_media():
    server = AnthropicServer(says_done, max_media=2)
    assert broken_rule(post(server, messages=[user(IMAGE, IMAGE)])) is None
    refusal = post(server, messages=[user(IMAGE, IMAGE), assistant(call("a")), user(result("a", IMAGE))]).refusal
    assert (refusal.rule, str(refusal)) == ("media", "Too much media: 0 document pages + 3 images > 2")


def test_too_many_bytes():
    with AnthropicServer(says_done, max_bytes=1000) as server:
        small, large = (
            httpx.post(server.url, json={"model": "m", "messages": [user(text(words(n)))]}) for n in (9, 900)
        )
    assert (small.status_code, large.status_code, large.json()["error"]["type"]) == (200, 413, "request_too_large")
