"""Each rule refuses a bad rewrite of what a real client sent, and lets the allowed ones through.

test_caching.py has the rules of reading and writing the cache.
"""

import copy
from contextlib import ExitStack
from dataclasses import replace

import httpx
import pytest

from tests.providers import clients
from tests.providers.base import tool_loop
from tests.providers.bodies import (
    MARK,
    broken_rule,
    text,
)
from tests.providers.claude import BINDING_BETA
from tests.providers.gemini import NO_SIGNATURE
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
