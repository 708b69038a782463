"""The logs of Claude Code and Codex, and the public samples of every kind."""

import json

import pytest

from jevgc_core.messages import read_messages
from tests.replay.helpers import read_log, total_of, write_lines


def texts(messages):
    return [part.text for message in read_messages(messages) for part in message.parts]


def user(uuid, parent, content, **fields):
    return {
        "type": "user",
        "uuid": uuid,
        "parentUuid": parent,
        "message": {"role": "user", "content": content},
    } | fields


def assistant(uuid, parent, reply_id, block, model="claude-opus-4-6", **fields):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 7}
    content = [{"type": "text", "text": block} if isinstance(block, str) else block]
    message = {"id": reply_id, "role": "assistant", "model": model, "content": content, "usage": usage}
    return {"type": "assistant", "uuid": uuid, "parentUuid": parent, "message": message} | fields


def use(name):
    return {"type": "tool_use", "id": name, "name": "Read", "input": {}}


def result(name):
    return [{"type": "tool_result", "tool_use_id": name, "content": f"text of {name}"}]


def test_claude_code(tmp_path):
    records = [
        {"type": "file-history-snapshot"},
        user("1", None, "Fix it"),
        assistant("2", "1", "first", use("a")),
        user("3", "2", result("a")),
        assistant("4", "2", "first", use("b")),
        user("5", "4", result("b")),
        user("5", "4", result("b")),
        assistant("6", None, "side", "Searching", isSidechain=True),
        {"type": "attachment", "uuid": "7", "attachment": {"type": "queued_command", "prompt": "And test it"}},
        assistant("8", "7", "error", "API Error", model="<synthetic>"),
        assistant("9", "8", "second", "Fixed"),
        {"type": "system", "subtype": "compact_boundary", "uuid": "10"},
        user("11", "10", "A summary", isCompactSummary=True),
        user("12", "11", "Push"),
        assistant("13", "12", "third", "Pushed"),
    ]
    [transcript], skipped = read_log(write_lines(tmp_path / "session.jsonl", records))
    _, second, third = transcript.calls
    assert texts(second.sent()) == ["Fix it", "{}", "{}", "text of a", "text of b", "And test it"]
    assert texts(third.sent()) == ["A summary", "Push"]
    assert texts(third.history()) == [*texts(second.sent()), "Fixed", "Push"]
    assert total_of([transcript]).recorded_tokens == 300
    assert sum(skipped.values()) == 4


def test_a_message_that_the_user_edited_starts_a_branch(tmp_path):
    records = [
        *(user("1", None, "Hi"), assistant("2", "1", "first", "Hello")),
        *(user("3", "2", "Delete it"), assistant("4", "3", "second", "Deleted")),
        *(user("5", "2", "Rename it"), assistant("6", "5", "third", "Renamed")),
    ]
    [transcript], _ = read_log(write_lines(tmp_path / "session.jsonl", records))
    prompts = [["Hi"], ["Hi", "Hello", "Delete it"], ["Hi", "Hello", "Rename it"]]
    assert [texts(call.history()) for call in transcript.calls] == prompts
    assert total_of([transcript]).compacted_calls == 0


def test_a_sub_agent_s_own_file_is_a_conversation(tmp_path):
    records = [user("1", None, "Search", isSidechain=True), assistant("2", "1", "first", "Found", isSidechain=True)]
    [transcript], _ = read_log(write_lines(tmp_path / "agent-1.jsonl", records))
    assert len(transcript.calls) == 1


def item(role, text):
    content = [{"type": "output_text" if role == "assistant" else "input_text", "text": text}]
    return {"type": "response_item", "payload": {"type": "message", "role": role, "content": content}}


def count(last, total):
    info = {"last_token_usage": {"input_tokens": last, "cached_input_tokens": 5}, "total_token_usage": {"total": total}}
    return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}


@pytest.mark.parametrize("order", [list, reversed], ids=["count after the reply", "count before it"])
def test_codex(tmp_path, order):
    records = [
        {"type": "session_meta", "payload": {"base_instructions": {"text": "You code."}}},
        {"type": "turn_context", "payload": {"model": "gpt-5.2"}},
        *(item("user", "Hi"), *order([item("assistant", "Hello"), count(10, 10)]), count(10, 10)),
        *(item("user", "Delete it"), *order([item("assistant", "Deleted"), count(20, 30)])),
        {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}},
        {"type": "compacted", "payload": {"message": "", "replacement_history": [item("user", "Summary")["payload"]]}},
        *(item("user", "Push"), *order([item("assistant", "Pushed"), count(30, 60)])),
    ]
    [transcript], _ = read_log(write_lines(tmp_path / "rollout.jsonl", records))
    assert [(call.usage.input_tokens, call.usage.cache_reads) for call in transcript.calls] == [
        (10, 5),
        (20, 5),
        (30, 5),
    ]
    last = transcript.calls[-1]
    assert (last.model, texts(last.sent())) == ("gpt-5.2", ["You code.", "Summary", "Push"])
    assert texts(last.history()) == ["You code.", "Hi", "Hello", "Push"]


def test_the_public_logs_have_the_right_counts(data):
    for name, expected in json.loads((data / "logs" / "expected.json").read_text()).items():
        transcripts, _ = read_log(data / "logs" / name)
        calls = [call for transcript in transcripts for call in transcript.calls]
        usages = [call.usage for call in calls if call.usage] + [u for one in transcripts for u in one.other_usage]
        tokens = sum(usage.input_tokens for usage in usages)
        assert {"conversations": len(transcripts), "calls": len(calls), "prompt_tokens": tokens} == expected, name


def test_our_model_of_claude_code_s_bill_is_near_the_recorded_one(data):
    total = total_of(read_log(data / "logs" / "claude-code")[0])
    assert total.original_usd == pytest.approx(total.recorded_usd, rel=0.15)
