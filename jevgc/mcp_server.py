"""Tool search, skill search, compaction and raw Jev questions, for any MCP client."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from typing import Annotated, Any, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations
from pydantic import BaseModel, ConfigDict, Field
from starlette.types import ASGIApp

from jevgc._catalogs import result_data
from jevgc.web.serving import Guard
from jevgc_core import limits
from jevgc_core.digest import compaction
from jevgc_core.errors import InputError, JevGCError
from jevgc_core.jev import Ask, Asking, Choice, Judge, Noul, Question, Reply, Score
from jevgc_core.search.engine import JevSearch
from jevgc_core.search.results import to_find_tools_result

MAX_QUESTIONS = 1000

Content = str | dict[str, Any] | list[Any]
Query = Annotated[str | None, Field(description="What needs doing, in a few words.")]
Conversation = Annotated[
    list[dict[str, Any]] | None, Field(description="The conversation, in place of a query or as its context.")
]
TopK = Annotated[int, Field(ge=1, le=100, description="How many to return.")]


class RawQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid")

    type: Literal["noul", "choice", "score"] = Field(description="Yes or no; one of several; a place on a scale.")
    instructions: Content | None = Field(None, description="The question.")
    criteria: dict[str, Any] | list[Content] | None = Field(
        None, description="For a choice, each option's description by its name. For a score, the levels, low to high."
    )

    def typed(self) -> Question:
        match self.type, self.criteria:
            case "noul", (dict() | None) as criteria if criteria or self.instructions:
                return Noul(self.instructions, criteria)
            case "choice", dict(options) if options:
                return Choice(self.instructions, options)
            case "score", list(levels) if levels:
                return Score(self.instructions, levels)
        needs = {"noul": "instructions", "choice": "criteria: an object of options", "score": "criteria: a list"}
        raise InputError(f"a {self.type} question needs {needs[self.type]}")


def build_server(tools: JevSearch, skills: JevSearch | None = None) -> MCPServer:
    server = MCPServer("jev-gc", version=version("jev-gc"), log_level="WARNING")
    tool = server.tool(annotations=ToolAnnotations(read_only_hint=True))

    @tool
    async def search_tools(query: Query = None, messages: Conversation = None, top_k: TopK = 5) -> dict[str, Any]:
        """Find the tools that a request needs, best first, each with its parameters."""
        return await _search(tools, query, messages, top_k)

    if skills is not None:

        @tool
        async def search_skills(query: Query = None, messages: Conversation = None, top_k: TopK = 5) -> dict[str, Any]:
            """Find the skills that a request needs, best first."""
            return await _search(skills, query, messages, top_k)

    @tool
    async def compact_history(
        messages: Annotated[list[dict[str, Any]], Field(description="OpenAI, Anthropic or AI SDK messages.")],
        max_tokens: Annotated[int, Field(ge=1)] = 3000,
        keep_turns: Annotated[int, Field(ge=0, description="The newest turns, which stay close to verbatim.")] = 3,
        previous_summary: str | None = None,
    ) -> dict[str, Any]:
        """Squeeze a conversation into max_tokens. It is deterministic, and calls no model."""
        with _told():
            limits.check_history(messages)
            arguments = (messages, max_tokens, keep_turns, previous_summary)
            return asdict(await asyncio.to_thread(compaction.compact_history, *arguments))

    @tool
    async def evaluate(
        state: Annotated[Content, Field(description="What the questions are about.")],
        questions: Annotated[dict[str, RawQuestion], Field(min_length=1, max_length=MAX_QUESTIONS)],
    ) -> dict[str, Any]:
        """Ask Jev typed questions, by id, about a state, and get probabilities. It needs a Jev key."""
        with _told():
            limits.check_depth([state, *(question.model_dump() for question in questions.values())])
            return await _evaluate(tools.judge, Ask(state, {key: raw.typed() for key, raw in questions.items()}))

    return server


def http_app(server: MCPServer, token: str | None) -> ASGIApp:
    """With a token it may stand behind any host name. With none it answers only to a loopback one."""
    app = server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=limits.MAX_REQUEST_BYTES,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),  # Guard does it
    )
    return Guard(app, token=token, local_only=not token)


@contextmanager
def _told() -> Iterator[None]:
    """The SDK hides the message of any exception but its own."""
    try:
        yield
    except JevGCError as error:
        raise ToolError(str(error)) from error


async def _search(search: JevSearch, query: str | None, messages: list[Any] | None, top_k: int) -> dict[str, Any]:
    with _told():
        limits.check_query(query or "")
        limits.check_history(messages or [])
        result = await search.asearch(query, messages, top_k)
    found, data = to_find_tools_result(result), result_data(result)
    hits = [hit | tool for hit, tool in zip(data.pop("hits"), found["tools"], strict=True)]
    return {f"{search.kind}s": hits, "note": found["note"], **data}


async def _evaluate(judge: Judge, ask: Ask) -> dict[str, Any]:
    def flow() -> Asking[Reply | None]:
        return (yield ask)

    if judge.client is None:
        raise ToolError("evaluate needs a Jev key: start the server with JEV_API_KEY set. The other tools need none.")
    reply = await judge.arun(flow())
    if reply is None:
        raise ToolError(f"Jev gave no answer ({judge.stats().last_error or 'the request does not fit its limits'})")
    answers = {key: {"type": ask.questions[key].type, **asdict(answer)} for key, answer in reply.answers.items()}
    unanswered = [key for key in ask.questions if key not in answers]
    return {"answers": answers, "unanswered": unanswered, "model": reply.model, "cost_usd": reply.cost_usd}
