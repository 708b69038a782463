"""Each provider's own SDK assembles the same reply from a stream as without, and its usage is what was billed."""

from dataclasses import asdict, astuple, replace

import anthropic
import boto3
import openai
import pytest
from google import genai

from jevgc_core.billing import read_usage
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import Call, Reply
from tests.providers.bedrock import BedrockServer
from tests.providers.bodies import BREAKPOINT, HOUR_MARK, MARK, text, user, words
from tests.providers.clients import KEY
from tests.providers.gemini import GeminiServer
from tests.providers.openai_chat import OpenAIChatServer
from tests.providers.openai_responses import OpenAIResponsesServer

LONG, MORE = words(2000), words(500, "m")
CLAUDE_BLOCKS = [
    {"type": "compaction", "content": "What happened so far."},
    {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "gates"}},
    {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
    text("Gate 4.", citations=[{"type": "char_location", "document_index": 0, "cited_text": "Gate 4"}]),
]
RESPONSES_ITEMS = [{"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": "+ a line"}]

both_ways = pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])


def replies(*blocks):
    return lambda number, request: Reply("Reading.", [Call("read", {"n": 1})], blocks=blocks)


def assert_billed(server, response):
    assert asdict(read_usage(response)).items() >= asdict(server.accepted[-1].billed).items()


@both_ways
def test_anthropic(streams):
    content = [text(LONG, cache_control=HOUR_MARK), text(MORE, cache_control=MARK)]
    request = {"model": "claude-sonnet-5-5", "max_tokens": 100, "messages": [user(*content)]}
    with AnthropicServer(replies(*CLAUDE_BLOCKS)) as server:
        api = anthropic.Anthropic(base_url=server.url, api_key=KEY).beta.messages
        if streams:
            with api.stream(**request) as stream:
                message = stream.get_final_message()
        else:
            message = api.create(**request)
    thinking, *blocks, said, called = message.model_dump(exclude_none=True)["content"]
    assert (thinking["type"], blocks, said, called["input"]) == ("thinking", CLAUDE_BLOCKS, text("Reading."), {"n": 1})
    assert_billed(server, message)
    assert (read_usage(message).cache_writes, read_usage(message).long_cache_writes) == (2500, 2000)


@both_ways
def test_openai_responses(streams):
    marked = {"type": "input_text", "text": LONG, "prompt_cache_breakpoint": BREAKPOINT | {"ttl": "12h"}}
    request = {"model": "gpt-5.6", "input": [user(marked, {"type": "input_text", "text": MORE})]}
    with OpenAIResponsesServer(replies(*RESPONSES_ITEMS)) as server:
        api = openai.OpenAI(base_url=server.url, api_key=KEY).responses
        if streams:
            with api.stream(**request) as stream:
                response = stream.get_final_response()
        else:
            response = api.create(**request)
    _, patch, message, called = response.output
    assert (patch.input, message.phase, response.output_text) == ("+ a line", "commentary", "Reading.")
    assert called.arguments == '{"n": 1}'
    assert_billed(server, response)
    assert (read_usage(response).cache_writes, read_usage(response).long_cache_writes) == (2500, 2000)


def test_encrypted_reasoning_may_be_whole_only_when_its_item_is_done():
    with OpenAIResponsesServer(replies(), seals_late=True) as server:
        api = openai.OpenAI(base_url=server.url, api_key=KEY).responses
        events = list(api.create(model="gpt-5.6", input="Go", stream=True))
    added, done = (event.item for event in events if "output_item" in event.type and event.output_index == 0)
    assert added.encrypted_content != done.encrypted_content == events[-1].response.output[0].encrypted_content


@both_ways
def test_openai_chat(streams):
    request = {"model": "gpt-5.6", "messages": [user(text(LONG))]}
    with OpenAIChatServer(replies()) as server:
        api = openai.OpenAI(base_url=server.url, api_key=KEY).chat.completions
        if streams:
            with api.stream(**request, stream_options={"include_usage": True}) as stream:
                completion = stream.get_final_completion()
        else:
            completion = api.create(**request)
    message = completion.choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("Reading.", '{"n": 1}')
    assert_billed(server, completion)


@both_ways
def test_gemini(streams):
    request = {"model": "gemini-3-pro-preview", "contents": LONG}
    with GeminiServer(replies(), call_ids=False) as server:
        client = genai.Client(api_key=KEY, vertexai=False, http_options={"base_url": server.url})
        api = client.models
        api.generate_content(**request)
        last = list(api.generate_content_stream(**request))[-1] if streams else api.generate_content(**request)
    assert [(called.id, called.args) for called in last.function_calls] == [(None, {"n": 1})]
    assert_billed(server, last)
    assert read_usage(last).cache_reads == 1920


@both_ways
def test_bedrock(streams):
    content = [{"text": LONG}, {"cachePoint": {"type": "default", "ttl": "1h"}}, {"text": MORE}]
    request = {"modelId": "us.anthropic.claude-sonnet-5-5", "messages": [user(*content)]}
    with BedrockServer(replies()) as server:
        session = boto3.Session(aws_access_key_id=KEY, aws_secret_access_key=KEY, region_name="us-east-1")
        api = session.client("bedrock-runtime", endpoint_url=server.url)
        response = (
            list(api.converse_stream(**request)["stream"])[-1]["metadata"] if streams else api.converse(**request)
        )
    assert (
        asdict(read_usage(response)).items() >= asdict(replace(server.accepted[-1].billed, thinking_tokens=0)).items()
    )
    assert astuple(read_usage(response))[:4] == (2500, 0, 2000, 2000)
