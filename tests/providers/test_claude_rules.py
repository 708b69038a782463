"""Claude's rules, on requests that no client sends by itself."""

import httpx
import pytest

from tests.providers.anthropic import AnthropicServer
from tests.providers.bedrock import BedrockServer
from tests.providers.bodies import (
    BEDROCK_PATH,
    HOUR_MARK,
    MARK,
    assistant,
    broken_rule,
    call,
    post,
    reference,
    refunds,
    result,
    says_done,
    system,
    text,
    tool,
    user,
    words,
)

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
