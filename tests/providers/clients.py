"""The real clients, aimed at the loopback servers.

@pytest.mark.parametrize("client", LANGCHAIN, ids=str)
def test_something(client):
    with client.serve(tool_loop(3)) as server:
        create_agent(client.model(server), tools).invoke(...)

Each factory imports its own library, so a test loads only the clients that it uses.
"""

from collections.abc import Callable
from dataclasses import dataclass

from tests.providers.anthropic import AnthropicServer
from tests.providers.base import Server
from tests.providers.bedrock import BedrockServer
from tests.providers.gemini import GeminiServer
from tests.providers.openai_chat import OpenAIChatServer
from tests.providers.openai_responses import OpenAIResponsesServer

KEY = "dummy"
GPT = "gpt-5.2"
MAX_TOKENS = 2048


@dataclass(frozen=True)
class Client:
    serve: type[Server]
    model: Callable  # (server, **options of the model's constructor) -> model

    def __str__(self):
        return self.model.__name__


def _claude(server):
    """The name of a model that thinks as the server does, and the request fields that ask it to."""
    if server.thinking == "manual":
        return "claude-sonnet-4-5", {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    return ("claude-sonnet-5-5", {"thinking": {"type": "adaptive"}}) if server.thinking else ("claude-sonnet-4-5", {})


def langchain_openai_chat(server, **options):
    from langchain_openai import ChatOpenAI

    defaults = {"model": GPT, "use_responses_api": False, "stream_usage": True}
    return ChatOpenAI(base_url=server.url, api_key=KEY, max_retries=0, **defaults | options)


def langchain_openai_responses(server, **options):
    reasoning = {"reasoning": {"effort": "low", "summary": "auto"}} if server.thinking else {}
    return langchain_openai_chat(server, use_responses_api=True, **reasoning | options)


def langchain_anthropic(server, **options):
    from langchain_anthropic import ChatAnthropic

    name, thinking = _claude(server)
    defaults = {"model": name, "max_tokens": MAX_TOKENS, **thinking}
    return ChatAnthropic(base_url=server.url, api_key=KEY, max_retries=0, **defaults | options)


def langchain_gemini(server, **options):
    from langchain_google_genai import ChatGoogleGenerativeAI

    defaults = {"model": "gemini-3-pro-preview", "include_thoughts": bool(server.thinking), "vertexai": False}
    return ChatGoogleGenerativeAI(base_url=server.url, api_key=KEY, max_retries=1, **defaults | options)


def _client_args(server):
    return {"base_url": server.url, "api_key": KEY, "max_retries": 0}


def strands_openai(server, **options):
    from strands.models.openai import OpenAIModel

    return OpenAIModel(client_args=_client_args(server), **{"model_id": GPT} | options)


def strands_anthropic(server, **options):
    from strands.models.anthropic import AnthropicModel

    name, thinking = _claude(server)
    defaults = {"model_id": name, "max_tokens": MAX_TOKENS, "params": thinking}
    return AnthropicModel(client_args=_client_args(server), **defaults | options)


def strands_bedrock(server, **options):
    import boto3
    from strands.models import BedrockModel

    name, thinking = _claude(server)
    session = boto3.Session(aws_access_key_id=KEY, aws_secret_access_key=KEY, region_name="us-east-1")
    defaults = {"model_id": f"us.anthropic.{name}", "additional_request_fields": thinking}
    return BedrockModel(boto_session=session, endpoint_url=server.url, **defaults | options)


LANGCHAIN_OPENAI_CHAT = Client(OpenAIChatServer, langchain_openai_chat)
LANGCHAIN_OPENAI_RESPONSES = Client(OpenAIResponsesServer, langchain_openai_responses)
LANGCHAIN_ANTHROPIC = Client(AnthropicServer, langchain_anthropic)
LANGCHAIN_GEMINI = Client(GeminiServer, langchain_gemini)
STRANDS_OPENAI = Client(OpenAIChatServer, strands_openai)
STRANDS_ANTHROPIC = Client(AnthropicServer, strands_anthropic)
STRANDS_BEDROCK = Client(BedrockServer, strands_bedrock)

LANGCHAIN = [LANGCHAIN_OPENAI_CHAT, LANGCHAIN_OPENAI_RESPONSES, LANGCHAIN_ANTHROPIC, LANGCHAIN_GEMINI]
STRANDS = [STRANDS_OPENAI, STRANDS_ANTHROPIC, STRANDS_BEDROCK]
