"""Real deep agents on the real clients. Their model is a script behind a loopback server."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, TodoListMiddleware
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from jevgc_langgraph import JevMiddleware, create_jev_deep_agent
from tests.history_faults import TASK, call, page, plan, read, reads
from tests.long_run import PAGES, check_hundred_steps, hundred_steps, recall_of, serving
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import Reply, tool_loop
from tests.providers.clients import LANGCHAIN, langchain_anthropic, langchain_openai_chat
from tests.providers.openai_chat import OpenAIChatServer

deepagents = pytest.importorskip("deepagents")
needs_newer_skills = pytest.mark.skipif(
    "pinned_skills" not in deepagents.middleware.skills.SkillsState.__annotations__,
    reason="the skills of this version cannot be pinned, and bring no tools",
)

BUDGET = 16_000
CONFIG = {"configurable": {"thread_id": "t1"}}
RULES = [f"Rule {n}: weigh crate W{n * 17} before it leaves the quay." for n in range(40)]
SKILL = "\n".join(
    ["---", "name: weighing", "description: How to weigh crates", "metadata:", "  include_tools: weigh", "---", *RULES]
)


@pytest.fixture
def backend(tmp_path):
    (tmp_path / "files/skills/weighing").mkdir(parents=True)
    (tmp_path / "files/skills/weighing/SKILL.md").write_text(SKILL)
    (tmp_path / "files/AGENTS.md").write_text(page(999, 200))
    return deepagents.backends.FilesystemBackend(root_dir=tmp_path / "files", virtual_mode=True)


def ask(agent, **state):
    return agent.invoke({"messages": [TASK], **state}, CONFIG)["messages"]


def ask_async(agent):
    return asyncio.run(agent.ainvoke({"messages": [TASK]}, CONFIG))["messages"]


def results(messages):
    return [message.text for message in messages if message.type == "tool"]


def has_skill(request):
    return all(rule in request.text for rule in RULES)


@pytest.mark.parametrize("client", LANGCHAIN, ids=str)
def test_a_hundred_steps(client):
    """The window is so small that the built-in summariser would send requests of its own."""
    with serving(client.serve, hundred_steps(), BUDGET) as (gc, server):
        model = client.model(server, profile={"max_input_tokens": 30_000})
        agent = create_jev_deep_agent(model, [read], gc=gc, checkpointer=InMemorySaver())
        ask(agent)
    check_hundred_steps(gc, server.accepted, results(agent.get_state(CONFIG).values["messages"]), BUDGET)


DECLARED = {"name": "reader", "description": "Reads the log.", "system_prompt": "Read."}


@pytest.mark.parametrize(
    ("name", "subagents", "play"),
    [("general-purpose", [], ask), ("reader", [DECLARED], ask_async), ("reader", [DECLARED | {"mode": "fork"}], ask)],
    ids=["built in", "declared", "forked"],
)
def test_a_subagent_has_the_budget_and_recall(name, subagents, play):
    delegate = call("task", description="Read the whole log.", subagent_type=name)
    script = plan(delegate, *reads(50), recall_of(page(3)), Reply("All crates cleared."), recall_of(page(3)))
    with serving(AnthropicServer, script, BUDGET) as (gc, server):
        model = langchain_anthropic(server, profile={"max_input_tokens": 30_000})
        messages = play(create_jev_deep_agent(model, [read], gc=gc, subagents=subagents))
    assert len(server.accepted) == 55
    assert max(request.tokens for request in server.accepted) <= BUDGET
    assert page(3) not in server.accepted[-4].text
    assert server.accepted[-3].texts("tool")[-1] == page(3)
    assert results(messages)[0] == "All crates cleared."
    assert results(messages)[1].startswith("Not found")


def test_a_compiled_subagent_keeps_its_own_middleware():
    script = plan(call("task", description="Read the whole log.", subagent_type="reader"), *reads(40))
    with serving(OpenAIChatServer, script, BUDGET) as (gc, server):
        model = langchain_openai_chat(server)
        reader = create_agent(model, [read], middleware=[JevMiddleware(gc)])
        ask(create_jev_deep_agent(model, gc=gc, subagents=[{"name": "reader", "description": "", "runnable": reader}]))
    assert gc.stats().calls == len(server.accepted) == 43
    assert max(request.tokens for request in server.accepted) <= BUDGET


@pytest.mark.parametrize("client", LANGCHAIN, ids=str)
def test_a_skill_and_the_latest_todos_stay(client, backend):
    def todos(done):
        titles = ["Read the log of the northern quay", "Weigh the crates of lot 7", "Write to the harbour master"]
        states = ["completed"] * done + ["in_progress"] + ["pending"] * 2
        return [{"content": title, "status": state} for title, state in zip(titles, states, strict=False)]

    load = call("read_file", file_path="/skills/weighing/SKILL.md", limit=1000)
    first, second = (call("write_todos", todos=todos(done)) for done in (0, 1))
    with serving(client.serve, plan(*reads(2), load, first, *reads(20, 2), second, *reads(70, 22)), BUDGET) as (
        gc,
        server,
    ):
        options = {"backend": backend, "skills": ["/skills/"], "middleware": [TodoListMiddleware()]}
        ask(create_jev_deep_agent(client.model(server), [read], gc=gc, **options))
    assert gc.stats().collections >= 5
    assert max(request.tokens for request in server.accepted) <= BUDGET
    assert all(map(has_skill, server.accepted[3:]))
    for request in server.accepted[25:]:
        calls = [made for message in request.messages for made in message.calls if made.name == "write_todos"]
        assert calls[-1].args == {"todos": todos(1)}


@needs_newer_skills
def test_a_pinned_skill_stays(backend):
    with serving(AnthropicServer, tool_loop(40), BUDGET) as (gc, server):
        options = {"backend": backend, "skills": ["/skills/"], "checkpointer": InMemorySaver()}
        agent = create_jev_deep_agent(langchain_anthropic(server), [read], gc=gc, **options)
        ask(agent, pinned_skills=["weighing"])
    assert gc.stats().collections
    assert all(map(has_skill, server.accepted))


@needs_newer_skills
def test_a_tool_that_a_skill_brings_stays_callable(backend):
    @tool
    def weigh(crate: str) -> str:
        """Weigh a crate."""
        return "40 kg"

    load = call("read_file", file_path="/skills/weighing/SKILL.md")
    with serving(AnthropicServer, plan(*reads(2), load, *reads(40, 2), call("weigh", crate="W0")), BUDGET) as (
        gc,
        server,
    ):
        skills = deepagents.middleware.SkillsMiddleware(backend=backend, sources=["/skills/"], tools=[weigh])
        messages = ask(
            create_jev_deep_agent(langchain_anthropic(server), [read], gc=gc, backend=backend, middleware=[skills])
        )
    assert gc.stats().collections
    assert results(messages)[-1] == "40 kg"


def test_memory_counts_and_the_prompt_cache_works(backend):
    with serving(AnthropicServer, tool_loop(40), 24_000) as (gc, server):
        options = {"backend": backend, "skills": ["/skills/"], "memory": ["/AGENTS.md"]}
        ask(create_jev_deep_agent(langchain_anthropic(server), [read], gc=gc, **options))
    sent = server.accepted
    assert all(page(999, 200) in request.texts("system")[0] for request in sent)
    assert sum(request.tokens for request in sent) <= gc.stats().tokens_sent
    assert gc.stats().collections
    assert sum(request.cache_read for request in sent) > 0.8 * sum(request.tokens for request in sent)


def test_your_own_prompt_caching_is_used():
    caching = AnthropicPromptCachingMiddleware(ttl="1h")
    with serving(AnthropicServer, tool_loop(30), BUDGET) as (gc, server):
        ask(create_jev_deep_agent(langchain_anthropic(server), [read], gc=gc, middleware=[caching]))
    assert gc.stats().collections
    assert all(request.billed.long_cache_writes == request.cache_write > 0 for request in server.accepted)


def test_a_model_writes_the_summary():
    with (
        serving(OpenAIChatServer, tool_loop(60), BUDGET) as (gc, server),
        OpenAIChatServer(lambda number, request: Reply("No crate was late so far.")) as summarizer,
    ):
        options = {"gc": gc, "summarizer": langchain_openai_chat(summarizer)}
        messages = ask(create_jev_deep_agent(langchain_openai_chat(server), [read], **options))
    assert "No crate was late so far." in server.accepted[-1].text
    assert results(messages) == PAGES[:60]


def plain_agent(model, gc, theirs):
    return create_agent(model, [read], middleware=[theirs, JevMiddleware(gc)])


def deep_agent(model, gc, theirs):
    return create_jev_deep_agent(model, [read], gc=gc, middleware=[theirs])


@pytest.mark.parametrize("build", [plain_agent, deep_agent])
def test_langchains_summariser_fires_on_the_whole_history_and_what_it_removes_is_gone(build):
    """Its summary voids the thinking that it keeps, which Claude refuses until jev-gc has taken that out."""
    with (
        serving(AnthropicServer, plan(*reads(45), recall_of(page(3))), BUDGET, ["binding"]) as (gc, server),
        OpenAIChatServer(lambda number, request: Reply("No crate was late so far.")) as summarizer,
    ):
        options = {"trigger": ("tokens", 20_000), "keep": ("messages", 6), "trim_tokens_to_summarize": None}
        theirs = SummarizationMiddleware(langchain_openai_chat(summarizer), **options)
        messages = ask(build(langchain_anthropic(server), gc, theirs))
    assert len(server.refusals) == len(summarizer.accepted) > 0
    assert max(request.tokens for request in server.accepted) <= BUDGET
    assert page(3) not in results(messages)
    assert results(messages)[-1].startswith("Not found")
