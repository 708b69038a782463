"""The README's and the docs' code runs, and their links lead somewhere."""

import builtins
import re
import socket
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import strands
from markdown_it import MarkdownIt

from jevgc import JevGC
from tests.core.chats import Chat, Use, shown
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import Call, Reply
from tests.providers.clients import KEY, langchain_openai_chat, strands_openai
from tests.providers.openai_chat import OpenAIChatServer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def samples(page):
    return [token for token in parse(page) if token.type == "fence" and token.info == "python"]


def links(page):
    for token in (child for block in parse(page) for child in block.children or ()):
        if target := token.attrs.get("href") or token.attrs.get("src"):
            yield urlsplit(target)


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = parse(page)
    titles = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def lookup(query: str) -> str:
    """Look something up."""
    return f"Nothing is known of {query}."


def recall_once(number, request):
    calls_recall = number == 0 and "recall" in request.tools
    return Reply(calls=[Call("recall", {"query": "crate"})]) if calls_recall else Reply("done")


def readers_names(code, server):
    """What a sample may take for granted that its reader has, in the framework that it shows."""
    names = {"messages": [{"role": "user", "content": "Which crates were held up?"}]}
    if "JevHooks" in code:
        return names | {"model": strands_openai(server), "tools": [strands.tool(lookup)]}
    if "JevMiddleware" in code or "JevContextNode" in code:
        return names | {"model": langchain_openai_chat(server), "tools": [lookup]}
    function = {"name": "lookup", "description": lookup.__doc__, "parameters": {"type": "object"}}
    return names | {"model": "gpt-5.2", "tools": [{"type": "function", "function": function}]}


@pytest.fixture
def server(monkeypatch):
    """The providers' clients find scripted models on loopback, and no other host can be found."""
    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        if host != "127.0.0.1":
            pytest.fail(f"a sample reaches for {host}")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    with OpenAIChatServer(recall_once) as openai, AnthropicServer(recall_once) as anthropic:
        for name, provider in (("OPENAI", openai), ("ANTHROPIC", anthropic)):
            monkeypatch.setenv(f"{name}_API_KEY", KEY)
            monkeypatch.setenv(f"{name}_BASE_URL", provider.url)
        yield openai
    assert openai.refusals + anthropic.refusals == []


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page)], ids=lambda page: page.name)
def test_the_samples_of_a_page_run_in_order(page, server, monkeypatch, tmp_path, caplog):
    monkeypatch.chdir(tmp_path)
    given = dict(vars(builtins))  # the page's own names hide these
    namespace = {"__name__": "__main__", "__builtins__": given}
    for sample in samples(page):
        given.update(readers_names(sample.content, server))
        padding = "\n" * (sample.map[0] + 1)  # so that a traceback names the page's line
        exec(compile(padding + sample.content, page, "exec"), namespace)
    assert [record.message for record in caplog.records if record.name == "jevgc" and record.exc_info] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    def resolves(link):
        target = page.parent / unquote(link.path) if link.path else page
        return target.exists() and (not link.fragment or target.suffix != ".md" or link.fragment in anchors(target))

    assert [link.geturl() for link in links(page) if not link.scheme and not resolves(link)] == []


def test_the_readmes_before_and_after_is_what_the_model_is_sent():
    def logs_of(days):
        for day in days:
            lines = (f"03-{day:02} 10:{minute % 60:02} GET /health ok" for minute in range(150))
            chat.step(Use("\n".join(lines), "read_log", {"day": day}))

    chat = Chat("openai", "Customer 88 was charged twice. Find out why, and refund them.", None)
    logs_of(range(1, 9))
    finding = "The gateway timed out on 8 March, and the retry charged the card again."
    chat.step(Use('{"refund_id":"re_5b4b"}', "refund", {"charge": "ch_2587"}), text=finding)
    logs_of(range(9, 20))
    gc = JevGC(8000, "sqlite://")
    view = gc.collect(chat.messages, tools=[gc.recall_tool])

    [block] = [token.content for token in parse(ROOT / "README.md") if token.info == "text"]
    before, after = block.split("After, ")
    heading, *lines = after.splitlines()
    assert f"{len(chat.messages)} messages, {view.original_tokens:,} tokens" in before
    assert f"{len(view.messages)} messages, {view.tokens:,} tokens" in heading
    assert {line[8:] for line in lines} <= set(shown(view.messages).splitlines())
