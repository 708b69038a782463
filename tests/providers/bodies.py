"""Requests written by hand, and handed to a server with no client between."""

import json

from tests.providers.base import Call, Reply, Request

MARK = {"type": "ephemeral"}
HOUR_MARK = {"type": "ephemeral", "ttl": "1h"}
BREAKPOINT = {"mode": "explicit"}
BEDROCK_PATH = "/model/claude/converse"


def refunds(*blocks):
    return lambda number, request: Reply(calls=[Call("refund")], blocks=blocks)


def says_done(number, request):
    return Reply("done", thinks=False)


def post(server, path="/", **body):
    body = {"model": "claude-sonnet-5-5", **body}
    server.handle(Request(path, {}, body, size=len(json.dumps(body))))
    return server.requests[-1]


def broken_rule(request):
    return request.refusal and request.refusal.rule


def words(tokens, letter="w"):
    """A text that the default counter makes this many tokens."""
    return letter * 4 * tokens


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


def system(*content, **fields):
    return {"role": "system", "content": list(content), **fields}


def call(name, **fields):
    return {"type": "tool_use", "id": name, "name": "read", "input": {}, **fields}


def result(name, *content, **fields):
    return {"type": "tool_result", "tool_use_id": name, "content": list(content or [text("ok")]), **fields}


def tool(name, **fields):
    return {"name": name, "description": words(100), "input_schema": {}, **fields}


def reference(name):
    return {"type": "tool_reference", "tool_name": name}
