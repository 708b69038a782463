"""Plain loops on the real clients. Their model is a script behind a loopback server."""

import inspect
import runpy
from pathlib import Path

import anthropic

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def claude_tool(function):
    properties = {name: {} for name in inspect.signature(function).parameters}
    schema = {"type": "object", "properties": properties}
    return {"name": function.__name__, "description": function.__doc__, "input_schema": schema}


def claude_loop(server, prepare, messages, functions, *, carry=False, **options):
    """With `carry`, each step goes on from the collected messages, as the AI SDK's does from version 7."""
    client = anthropic.Anthropic(base_url=server.url, api_key="dummy", max_retries=0)
    fields = {"model": "claude-sonnet-5-5", "max_tokens": 2048, "thinking": {"type": "adaptive"}}
    fields |= {"system": options["system"]} if options.get("system") else {}
    by_name = {function.__name__: function for function in functions}
    step = prepare(messages=messages, **options)
    while True:
        try:
            reply = client.messages.create(messages=step.messages, tools=step.tools, **fields)
        except anthropic.BadRequestError as error:
            step = step.retry(error)
            continue
        messages = [*(step.messages if carry else messages), {"role": "assistant", "content": reply.content}]
        results = [
            {
                "type": "tool_result",
                "tool_use_id": use.id,
                "content": step.answer(use.name, use.input) or by_name[use.name](**use.input),
            }
            for use in reply.content
            if use.type == "tool_use"
        ]
        if not results:
            return messages
        messages.append({"role": "user", "content": results})
        step = prepare(messages=messages, **options)
