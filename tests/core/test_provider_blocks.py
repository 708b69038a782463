"""The providers' own blocks, from `JevGC.collect` to the wire. The models are scripts behind the strict servers."""

import json
from dataclasses import replace
from functools import partial

import anthropic
import openai
import pytest

from jevgc.adapters import Adapter, ModelCall, Wait, run
from tests.core.chats import REF, Chat, log, logs, prose, reachable, read_all, rows, shown, work
from tests.history_faults import TASK, call, page, plan, reads
from tests.messages.helpers import base64, pdf, png
from tests.providers.anthropic import AnthropicServer
from tests.providers.base import THOUGHT, Call, Reply, tool_loop
from tests.providers.clients import GPT, KEY, MAX_TOKENS
from tests.providers.content import blocks_in
from tests.providers.openai_chat import OpenAIChatServer

BUDGET = 8000
READ = {"name": "read", "description": "Read a page.", "input_schema": {"type": "object"}}
SECRET = "The seal of crate QX-7731 was broken in Antwerp."
REPORT = "\n".join([page(900, 20), SECRET, page(901, 20)])


@pytest.fixture
def gc(new_gc):
    return new_gc(BUDGET)


class Conversation:
    """A plain loop around Anthropic's client. `answer(arguments)` gives the content of each tool's result."""

    def __init__(self, gc, server, tools=(), answer=lambda arguments: page(arguments["n"])):
        self.gc, self.answer, self.history, self.views = gc, answer, [], []
        self.client = anthropic.Anthropic(base_url=server.url, api_key=KEY, max_retries=0)
        recall = gc.recall_tool["function"]
        self.tools = [READ, {"name": "recall", "input_schema": recall["parameters"]}, *tools]

    def send(self, messages):
        options = {"model": "claude-sonnet-5-5", "max_tokens": MAX_TOKENS, "thinking": {"type": "adaptive"}}
        return self.client.messages.create(messages=messages, tools=self.tools, **options)

    def reply(self):
        self.views.append(self.gc.collect(self.history, "t", tools=self.tools))
        return self.send(self.views[-1].messages)

    def say(self, content):
        while content:
            self.history.append({"role": "user", "content": content})
            blocks = self.reply().to_dict(warnings=False)["content"]
            self.history.append({"role": "assistant", "content": blocks})
            content = [self._result(block) for block in blocks if block["type"] == "tool_use"]
        return self

    def _result(self, use):
        is_recall = use["name"] == "recall"
        content = self.gc.recall(**use["input"], thread="t") if is_recall else self.answer(use["input"])
        return {"type": "tool_result", "tool_use_id": use["id"], "content": content}


def blocks(request, kind):
    return [block for block in blocks_in(request.body["messages"]) if block.get("type") == kind]


def reading(n, *before, **fields):
    return Reply(calls=[Call("read", {"n": n}, fields=fields)], blocks=before)


def text(words):
    return {"type": "text", "text": words}


def document(content, **fields):
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": content}, **fields}


def binary(kind, media_type, data):
    return {"type": kind, "source": {"type": "base64", "media_type": media_type, "data": base64(data)}}


def fetch(number, content):
    url = f"https://port.example/{number}"
    use = {"type": "server_tool_use", "id": f"srv_{number}", "name": "web_fetch", "input": {"url": url}}
    fetched = {"type": "web_fetch_result", "url": url, "content": content}
    return use, {"type": "web_fetch_tool_result", "tool_use_id": use["id"], "content": fetched}


def assert_collected_within_budget(gc, server, budget=BUDGET):
    assert gc.stats().collections >= 3
    assert max(request.tokens for request in server.accepted) <= budget


# Blocks that tie steps together


@pytest.mark.parametrize("gap", [0, 1, 2])
def test_a_server_call_and_its_later_result_stay_or_go_together(gc, gap):
    replies = []
    for number in range(16):
        use, result = fetch(number, document(page(500 + number, 5)))
        replies += [reading(10 * number, use), reading(10 * number + 1, result), *reads(gap, 10 * number + 2)]
    with AnthropicServer(plan(*replies)) as server:
        Conversation(gc, server).say(TASK)
    assert_collected_within_budget(gc, server)
    assert len(blocks(server.accepted[-1], "server_tool_use")) < 16


def test_the_models_code_gets_each_result_byte_for_byte(gc):
    code = {"type": "server_tool_use", "id": "srv_1", "name": "code_execution", "input": {"code": "await read()"}}
    caller = {"type": "code_execution_20260120", "tool_id": "srv_1"}
    ran = {"type": "code_execution_result", "stdout": "ok", "stderr": "", "return_code": 0, "content": []}
    ended = {"type": "code_execution_tool_result", "tool_use_id": "srv_1", "content": ran}
    by_code = [reading(0, code, caller=caller), *(reading(n, caller=caller) for n in range(1, 25))]
    with AnthropicServer(plan(*by_code, reading(25, ended), *reads(25, 26))) as server:
        Conversation(gc, server, answer=lambda arguments: rows(arguments["n"])).say(TASK)
    assert [request.texts("tool")[-1] for request in server.accepted[1:26]] == [rows(n) for n in range(25)]
    assert server.accepted[-1].texts("tool")[-1] != rows(50)  # the model's own is spelt densely
    assert max(request.tokens for request in server.accepted[26:]) <= BUDGET  # once the code has ended


def test_a_compaction_block_stays(gc):
    compaction = {"type": "compaction", "content": REPORT}
    with AnthropicServer(plan(*reads(3), replace(reading(3, compaction), thinks=False), *reads(40, 4))) as server:
        Conversation(gc, server).say(TASK)
    assert all(blocks(request, "compaction") == [compaction] for request in server.accepted[4:])
    assert_collected_within_budget(gc, server)


def assert_recalled_by_a_ref(gc, request):
    assert page(900, 20) not in request.text
    assert any(
        REPORT in found for found in reachable(gc, [{"role": "user", "content": request.text}], thread="t").values()
    )
    assert SECRET in gc.recall(query="broken seal Antwerp", thread="t")


def test_a_server_tools_output_leaves_a_ref(gc):
    with AnthropicServer(plan(*reads(2), reading(2, *fetch(1, document(REPORT))), *reads(40, 3))) as server:
        Conversation(gc, server).say(TASK)
    assert_recalled_by_a_ref(gc, server.accepted[-1])


def test_an_attached_document_leaves_a_ref(gc):
    with AnthropicServer(lambda number, request: Reply(prose(number, 200))) as server:
        chat = Conversation(gc, server).say("Hello.").say([document(REPORT), text("File this.")])
        for number in range(60):
            chat.say(prose(1000 + number, 60))
    assert_recalled_by_a_ref(gc, server.accepted[-1])


def test_a_loaded_tool_stays_callable_and_the_others_take_no_room(gc):
    def answer(arguments):
        return (
            [{"type": "tool_reference", "tool_name": "tool_7"}] if arguments["n"] == "search" else page(arguments["n"])
        )

    deferred = [READ | {"name": f"tool_{n}", "description": prose(n, 200), "defer_loading": True} for n in range(500)]
    script = plan(*reads(2), call("read", n="search"), *reads(40, 2), call("tool_7", n=99))
    with AnthropicServer(script) as server:
        chat = Conversation(gc, server, deferred, answer).say(TASK)
    assert server.accepted[-1].texts("tool")[-1] == page(99)
    assert chat.views[0].tokens < 500
    assert_collected_within_budget(gc, server)


def test_citations_keep_their_documents_and_their_numbers(gc):
    def cite_the_newest(number, request):
        documents = blocks(request, "document")
        if number % 10 > 3 or not documents:
            return Reply(prose(number, 250))
        quote = documents[-1]["source"]["data"][:30]
        place = {"document_index": len(documents) - 1, "start_char_index": 0, "end_char_index": len(quote)}
        citation = {"type": "char_location", "cited_text": quote, "document_title": None, **place}
        return Reply(blocks=[text(prose(number, 250)) | {"citations": [citation]}])

    with AnthropicServer(cite_the_newest) as server:
        chat = Conversation(gc, server)
        for number in range(80):
            attached = [document(page(number), citations={"enabled": True})] if number % 10 == 1 else []
            chat.say([*attached, text(f"What of lot {number}?")])
    assert blocks(server.accepted[-6], "char_location")
    assert_collected_within_budget(gc, server)


# What no longer takes room


def test_stripped_thinking_is_not_counted(gc):
    chat, views = Chat("anthropic"), []
    for number in range(60):
        chat.step(log(number, 5), signature=f"s{number}")
        chat.messages[-2]["content"][0]["thinking"] = prose(number, 500)
        views.append(gc.collect(chat.messages, "t"))
    assert 3 <= gc.stats().collections <= 15
    assert all(view.tokens < len(json.dumps(view.messages)) / 2.5 for view in views)


@pytest.mark.parametrize(
    ("field", "block"),
    [
        ("thinking_blocks", {"type": "thinking", "thinking": "Hm."}),
        ("reasoning_details", {"type": "reasoning.text", "text": "Hm.", "format": "anthropic-claude-v1"}),
    ],
)
def test_a_gateways_thinking_is_stripped_once_it_is_void(gc, field, block):
    """The gateway here passes each request on to the strict Claude server."""

    def for_claude(message):
        if message["role"] == "tool":
            result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
            return {"role": "user", "content": [result]}
        if message["role"] == "user":
            return message
        thoughts = [
            {"type": "thinking", "thinking": THOUGHT, "signature": b["signature"]} for b in message.get(field) or ()
        ]
        uses = [{"type": "tool_use", "id": use["id"], "name": "read", "input": {}} for use in message["tool_calls"]]
        return {"role": "assistant", "content": thoughts + uses}

    chat = Chat(system=None)
    with AnthropicServer(tool_loop(40)) as server:
        claude = Conversation(gc, server)
        for number in range(40):
            thinking, _ = claude.send(list(map(for_claude, gc.collect(chat.messages, "t").messages))).content
            chat.step(page(number)).messages[-2][field] = [block | {"signature": thinking.signature}]
    assert any(message.thinking for request in server.accepted[-5:] for message in request.messages)
    assert_collected_within_budget(gc, server)


def test_a_cleared_system_message_is_not_counted(gc):
    with AnthropicServer(plan(), thinking=False) as server:
        chat = Conversation(gc, server)
        for number in range(40):
            note = {"role": "system", "content": [text(page(number))], "clear_at": "next_user_message"}
            chat.history += [{"role": "user", "content": f"What of lot {number}?"}, note]
            chat.history.append({"role": "assistant", "content": chat.reply().to_dict(warnings=False)["content"]})
    assert [request.texts("system") for request in server.accepted] == [[page(n)] for n in range(40)]
    assert chat.views[-1].tokens < 3000
    assert gc.stats().collections == 0


# Sizes


def test_a_large_text_file_is_paged_and_can_be_read_to_its_end(gc):
    content = "\n".join([page(1, 5000), SECRET, page(2, 5000)])
    with AnthropicServer(plan(call("recall", query="broken seal Antwerp"), *reads(30))) as server:
        chat = Conversation(gc, server).say([document(content), text(TASK)])
    assert chat.views[0].original_tokens > 140_000
    assert SECRET in server.accepted[1].texts("tool")[-1]
    assert read_all(gc, REF.search(server.accepted[0].text)[0], thread="t") == content
    assert_collected_within_budget(gc, server)


def test_a_fetched_pdf_is_counted_by_its_pages(gc):
    fetched = fetch(1, binary("document", "application/pdf", pdf(1, padding=10**6)))
    with AnthropicServer(plan(reading(0, *fetched), *reads(30, 1)), media_tokens=3000) as server:
        chat = Conversation(gc, server).say(TASK)
    assert 3000 < chat.views[1].tokens < 5000
    assert blocks(server.accepted[1], "document")
    assert_collected_within_budget(gc, server)


@pytest.mark.parametrize(("side", "tokens"), [(200, 64), (1120, 1600), (2500, 4784)])
def test_images_are_counted_by_their_size(new_gc, side, tokens):
    budget = 4 * tokens + 3000
    gc = new_gc(budget)

    def screenshot(arguments):
        return [text(page(arguments["n"], 10)), binary("image", "image/png", png(side, side, arguments["n"]))]

    with AnthropicServer(tool_loop(30), media_tokens=tokens) as server:
        chat = Conversation(gc, server, answer=screenshot).say(TASK)
    assert tokens < chat.views[1].original_tokens < tokens + 700
    assert all(blocks(request, "image") for request in server.accepted[1:])
    assert_collected_within_budget(gc, server, budget)


@pytest.mark.parametrize("steps_between", [None, 0, 10], ids=["in one message", "in two turns", "far apart"])
def test_two_pastes_that_do_not_fit_together_are_paged(gc, steps_between):
    first, second = page(700, 220), page(701, 220)
    with AnthropicServer(plan(*reads(steps_between or 0), Reply("Got it."), *reads(20, 20))) as server:
        chat = Conversation(gc, server)
        if steps_between is None:
            chat.say([text(first), text(second)]).say(TASK)
        else:
            chat.say(first).say(second)
    assert all(
        BUDGET / 2 < gc.collect([{"role": "user", "content": paste}]).original_tokens < BUDGET
        for paste in (first, second)
    )
    assert max(view.tokens for view in chat.views) <= BUDGET
    for paste in (first, second):
        assert paste in server.accepted[-1].text or read_all(gc, gc.span_id(paste), thread="t") == paste
    assert_collected_within_budget(gc, server)


def test_a_larger_budget_shows_the_newest_result_whole(new_gc, chat):
    small, result = new_gc(BUDGET), log(99, 600)
    assert result not in shown(work(small, chat, [*logs(30), result])[-1].messages)
    assert result in shown(new_gc(100_000).collect(chat.messages, "t").messages)


# Overflow


class RetryingConversation(Conversation):
    def reply(self):
        def attempt(prepared):
            return (yield Wait(partial(self.send, prepared.messages), None))

        adapter = Adapter(self.gc)
        prepared = run(adapter.prepare(ModelCall(self.history, "t", tools=self.tools)))
        return run(adapter.send(prepared, attempt))[0]


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ({"window": 5000}, "prompt is too long"),
        ({"window": 5000 + MAX_TOKENS, "overflow": "context limit"}, "exceed context limit"),
        ({"max_media": 6}, "Too much media"),
        ({"max_bytes": 25_000}, "exceeds the maximum size"),
    ],
    ids=str,
)
def test_each_overflow_of_claudes_is_mended(new_gc, limit, words):
    def screenshot(arguments):
        return [text(page(arguments["n"])), binary("image", "image/png", png(50, 50, arguments["n"]))]

    with AnthropicServer(tool_loop(30), **limit) as server:
        RetryingConversation(new_gc(100_000), server, answer=screenshot).say(TASK)
    assert len(server.accepted) == 31
    assert 1 <= len(server.refusals) <= 3
    assert all(words in str(refusal) for refusal in server.refusals)


@pytest.mark.parametrize("wording", OpenAIChatServer.OVERFLOWS)
def test_each_overflow_in_openais_format_is_mended(new_gc, wording):
    def attempt(prepared):
        return (yield Wait(partial(client.chat.completions.create, model=GPT, messages=prepared.messages), None))

    adapter, chat = Adapter(new_gc(100_000)), Chat()
    with OpenAIChatServer(plan(), window=5000, overflow=wording) as server:
        client = openai.OpenAI(base_url=server.url, api_key=KEY, max_retries=0)
        for number in range(30):
            run(adapter.send(run(adapter.prepare(ModelCall(chat.step(page(number)).messages, "t"))), attempt))
    assert [request.texts("tool")[-1] for request in server.accepted] == [page(n) for n in range(30)]
    assert 1 <= len(server.refusals) <= 3


# The recall tool


@pytest.mark.parametrize(
    ("tool", "is_offered"),
    [
        (READ | {"name": "recall"}, True),
        (READ | {"name": "recall_product"}, False),
        (READ | {"description": 'Tells of a "recall".'}, False),
        (
            READ | {"input_schema": {"properties": {"recall": {"enum": ["recall"], "default": {"name": "recall"}}}}},
            False,
        ),
    ],
)
def test_recall_is_named_only_if_a_tool_has_that_name(gc, tool, is_offered):
    view = work(gc, Chat("anthropic"), [*logs(30), log(99, 600)], tools=[tool])[-1]
    assert REF.search(shown(view.messages))
    assert ("recall" in shown(view.messages)) == is_offered
