"""Anthropic's blocks, and how OpenAI chat, the AI SDK and Strands carry them."""

import pytest

from jevgc_core.messages import PLAIN, ProviderBlock, Reasoning, Text
from jevgc_core.messages.sizes import PAGE_TOKENS
from jevgc_core.tokens import estimate_tokens
from tests.messages.helpers import (
    MARK,
    NOTES,
    assistant,
    base64,
    document,
    image,
    only_part,
    pdf,
    read,
    text,
    user,
    write,
)
from tests.messages.samples import SEARCH_RESULT, THINKING, UNKNOWN

USE = {"type": "tool_use", "id": "c1", "name": "find", "input": {}}
CALLS = [{"id": "c1", "type": "function", "function": {"name": "find", "arguments": "{}"}}]
REFERENCE = {"type": "tool_reference", "tool_name": "weigh"}


def result(*content, **fields):
    return user({"type": "tool_result", "tool_use_id": "c1", "content": list(content), **fields})


def fetched(source):
    page = {"type": "document", "title": "Tariff", "source": source}
    content = {"type": "web_fetch_result", "url": "https://port.example", "content": page}
    return only_part(assistant({"type": "web_fetch_tool_result", "tool_use_id": "s1", "content": content}))


@pytest.mark.parametrize(
    ("call", "answer"), [("server_tool_use", "web_search_tool_result"), ("mcp_tool_use", "mcp_tool_result")]
)
def test_a_providers_call_and_its_result_share_a_tie(call, answer):
    use = only_part(assistant({"type": call, "id": "s1", "name": "find", "input": {"id": 7}}))
    found = only_part(assistant({"type": answer, "tool_use_id": "s1", "content": [text("Berth 4.")]}))
    assert use.tie == found.tie == "s1"
    assert (use.text, found.text) == ("name: find\nid: 7", "Berth 4.")


def test_so_do_they_in_the_ai_sdk():
    names = {"toolCallId": "s1", "toolName": "web_search"}
    call = only_part(assistant({"type": "tool-call", **names, "input": {}, "providerExecuted": True}))
    found = only_part(assistant({"type": "tool-result", **names, "output": {"type": "json", "value": []}}))
    assert call.tie == found.tie == "s1"
    assert only_part(assistant({"type": "tool-call", **names, "input": {}})).tie == ""


def test_a_call_from_the_models_code_names_the_block_that_runs_it():
    code = {"type": "server_tool_use", "id": "s1", "name": "code_execution", "input": {"code": "await find()"}}
    caller = {"type": "code_execution_20260120", "tool_id": "s1"}
    program, call, direct = read(assistant(code, USE | {"caller": caller}, USE | {"caller": {"type": "direct"}})).parts
    assert (program.tie, call.program, direct.program) == ("s1", "s1", "")
    options = {"anthropic": {"caller": {"type": caller["type"], "toolId": "s1"}}}
    block = {"type": "tool-call", "toolCallId": "c1", "toolName": "find", "input": {}, "providerOptions": options}
    assert only_part(assistant(block)).program == "s1"


def test_what_a_server_ran_can_be_read():
    ran = {"type": "bash_code_execution_result", "stdout": NOTES, "stderr": "", "return_code": 2, "content": []}
    part = only_part(assistant({"type": "bash_code_execution_tool_result", "tool_use_id": "s1", "content": ran}))
    assert part.text == f"type: bash_code_execution_result\nstdout: {NOTES}\nreturn_code: 2"
    assert not part.lasting


def test_a_fetched_page_is_text_and_a_fetched_pdf_is_counted_by_its_pages():
    page = fetched(document()["source"])
    assert page.text.endswith(f"title: Tariff\n{NOTES}")
    file = fetched({"type": "base64", "media_type": "application/pdf", "data": base64(pdf(3, padding=10**6))})
    assert 3 * PAGE_TOKENS < file.size(estimate_tokens) < 3 * PAGE_TOKENS + 50
    assert page.citable
    assert file.citable


def test_encrypted_search_results_are_counted_and_not_read():
    page = {"type": "web_search_result", "title": "Port", "encrypted_content": "c2Vh" * 1000}
    part = only_part(assistant({"type": "web_search_tool_result", "tool_use_id": "s1", "content": [page]}))
    assert (part.text, part.tokens, part.citable) == ("type: web_search_result\ntitle: Port", 800, True)


@pytest.mark.parametrize(
    "block",
    [
        {"type": "compaction", "content": NOTES},
        {"type": "non_standard", "value": {"type": "compaction", "content": NOTES}},
        {"summary": {"provider": "anthropic", "signature": "c2ln", "text": NOTES}},
        text(NOTES, providerOptions={"anthropic": {"type": "compaction"}}),
    ],
    ids=["Anthropic", "LangChain", "Strands", "AI SDK"],
)
def test_a_compaction_lasts_and_can_be_read(block):
    parts = read(assistant(block)).parts
    assert parts[-1].lasting
    assert parts[0].text.endswith(NOTES)


def test_a_search_that_loads_tools_lasts_but_a_tools_data_cannot_ask_to():
    found = {"type": "tool_search_tool_search_result", "tool_references": [REFERENCE]}
    assert only_part(assistant({"type": "tool_search_tool_result", "tool_use_id": "s1", "content": found})).lasting
    assert only_part(assistant({"type": "server_tool_result", "tool_call_id": "s1", "output": found})).lasting
    assert not only_part(assistant({"type": "mcp_tool_use", "id": "s1", "input": {"type": "summary"}})).lasting


@pytest.mark.parametrize(
    ("block", "words"), [(UNKNOWN, "caption: A crate, turning."), ({"type": "profile"}, "profile"), ({}, "unknown")]
)
def test_an_unknown_block_is_carried_and_counted(block, words):
    part = only_part(user(block))
    assert isinstance(part, ProviderBlock)
    assert part.text == words
    assert write(user(block, text("Look.")), {1: "See."}) == user(block, text("See."))
    with pytest.raises(ValueError, match="only a text, a result or an attachment"):
        write(user(block), {0: "Gone."})


def test_a_refusal_is_counted():
    assert only_part({"role": "assistant", "content": None, "refusal": "I cannot."}).text == "I cannot."


def test_text_is_never_put_beside_bare_tool_references():
    raw = result(REFERENCE, REFERENCE | {"tool_name": "seal"})
    assert only_part(raw).loads_tools == ("weigh", "seal")
    assert write(raw, {0: "Shortened."}) == raw


def test_a_reference_that_came_with_text_outlasts_a_rewrite():
    assert write(result(text("Found."), REFERENCE), {0: "Shortened."}) == result(text("Shortened."), REFERENCE)


def test_a_rewrite_keeps_the_first_attachments_and_the_marker():
    raw = result(text("One"), image(), text("two"), image(56, 56), image(84, 84) | MARK)
    assert write(raw, {0: "Both."}) == result(text("Both.", **MARK))
    kept = write(raw, {0: "Both."}, kept_attachments={0: 2})
    assert kept == result(image(), text("Both.", **MARK), image(56, 56))


@pytest.mark.parametrize(
    ("fields", "failed"),
    [({}, False), ({"is_error": True}, True), ({"status": "failed"}, True), ({"status": "running"}, False)],
)
def test_only_a_flag_says_that_a_call_failed(fields, failed):
    assert only_part(result(text("Error: failed."), **fields)).failed is failed


def test_the_reason_for_a_denied_call_is_its_result():
    def denied(reason):
        output = {"type": "execution-denied", "reason": reason}
        return {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c1", "output": output}]}

    assert only_part(denied("Not the Hamburg depot.")).text == "Not the Hamburg depot."
    assert write(denied("Not the Hamburg depot."), {0: "No."}) == denied("No.")


def test_citations_and_what_they_count():
    assert only_part(assistant(text("Late.", citations=[{"type": "char_location", "document_index": 0}]))).cites
    assert only_part(assistant({"citationsContent": {"content": [{"text": "Late."}]}})).cites
    assert not only_part(assistant(text("Late.", citations=None))).cites
    for raw in (user(document()), user(SEARCH_RESULT), result(SEARCH_RESULT), result(document())):
        assert only_part(raw).citable
    assert only_part(result(SEARCH_RESULT)).structured
    assert not only_part(result(text("A photo."), image())).citable


@pytest.mark.parametrize(("clear_at", "expires"), [("next_user_message", True), ("never", False), (None, False)])
@pytest.mark.parametrize("content", ["It is noon.", [text("It is noon.")]])
def test_a_system_message_may_expire(clear_at, expires, content):
    assert read({"role": "system", "content": content, "clear_at": clear_at}).expires is expires


CLAUDE_DETAIL = {"type": "reasoning.text", "text": "Look it up.", "signature": "c2ln", "format": "anthropic-claude-v1"}


@pytest.mark.parametrize(
    "fields",
    [
        {"thinking_blocks": [THINKING]},
        {"thinking_blocks": [THINKING], "reasoning_content": "Look it up."},
        {"reasoning_details": [CLAUDE_DETAIL], "reasoning": "Look it up."},
    ],
)
def test_claudes_thinking_through_a_gateway_is_counted_once_and_stripped(fields):
    bare = {"role": "assistant", "content": None, "tool_calls": CALLS}
    thoughts = [part for part in read(bare | fields).parts if isinstance(part, Reasoning)]
    assert "".join(part.text for part in thoughts) == "Look it up."
    assert all(part.signed for part in thoughts)
    assert write(bare | fields, drop_signed_reasoning=True) == bare


@pytest.mark.parametrize(
    "raw",
    [
        assistant(tool_calls=CALLS, reasoning_content="Look it up."),
        assistant(tool_calls=CALLS, reasoning_details=[CLAUDE_DETAIL | {"format": "google-gemini-v1"}]),
        assistant(tool_calls=CALLS, thinking_blocks=[THINKING], provider_specific_fields={"thought_signatures": ["s"]}),
        assistant(tool_calls=[CALLS[0] | {"id": "c1__thought__c2ln"}], thinking_blocks=[THINKING]),
        assistant(THINKING | {"signature": ""}, USE),
        assistant({"type": "thinking", "thinking": [text("Look it up.")]}, text("Hm.")),
        assistant({"type": "reasoning", "text": "Look it up.", "providerOptions": {"openai": {"itemId": "r"}}}, "Hm."),
        assistant(
            {
                "reasoningContent": {
                    "reasoningText": {"text": "Look it up.", "signature": "s"},
                    "providerData": {"provider": "gemini"},
                }
            },
            {"text": "Hm."},
        ),
        assistant(THINKING),
        assistant(THINKING, text("")),
        {"role": "assistant", "content": None, "thinking_blocks": [THINKING]},
    ],
)
def test_thinking_stays_if_it_is_not_claudes_or_is_all_that_there_is(raw):
    assert read(raw).parts[0] == Reasoning("Look it up.", signed=False)
    assert write(raw, drop_signed_reasoning=True) is raw


def test_thinking_whose_text_is_withheld_is_counted_by_its_signature():
    part, _ = read(assistant(THINKING | {"thinking": "", "signature": "c2ln" * 500}, USE)).parts
    assert (part.signed, part.size(estimate_tokens)) == (True, 400)


def test_appended_text_follows_results_and_leaves_the_rest_as_it_was():
    assert write({"role": "user", "content": "Go."}, appended="Note.") == {"role": "user", "content": "Go.\nNote."}
    assert write(user(text("Go.", **MARK)), appended="Note.") == user(text("Go.", **MARK), text("Note."))
    assert read(write(user(image()), appended="Note.")).parts[-1] == Text("Note.")


@pytest.mark.parametrize(
    ("bare", "marked"),
    [
        (lambda words: user(text(words)), lambda words: user(text(words, **MARK))),
        (lambda words: {"role": "user", "content": words}, lambda words: user(text(words, **MARK))),
        (lambda words: user({"text": words}), lambda words: user({"text": words}, {"cachePoint": {"type": "default"}})),
        (lambda words: result(text(words)), lambda words: result(text(words), **MARK)),
        (
            lambda words: user(text(words)),
            lambda words: user(text(words, providerOptions={"anthropic": {"cacheControl": {"type": "ephemeral"}}})),
        ),
        (
            lambda words: {"type": "function_call_output", "call_id": "c1", "output": words},
            lambda words: {
                "type": "function_call_output",
                "call_id": "c1",
                "output": [{"type": "input_text", "text": words, "prompt_cache_breakpoint": {"mode": "explicit"}}],
            },
        ),
    ],
)
def test_an_original_comes_back_with_the_marker_that_its_replacement_has_now(bare, marked):
    assert read(bare("Long.")) == read(marked("Long."))
    assert PLAIN.rejoin(bare("Long."), marked("Short.")) == marked("Long.")
    unmarked = PLAIN.rejoin(marked("Long."), bare("Short."))
    assert read(unmarked) == read(bare("Long."))
    assert "cache" not in str(unmarked)
