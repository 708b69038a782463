"""Logs with one request in each record."""

import json
import random
import re

import pytest

from jevgc_core.messages import read_messages
from jevgc_core.replay.logs.langfuse import langfuse_usage
from tests.cli.helpers import chat
from tests.replay.helpers import read_log, results_in, total_of, write_lines

CALLS = 15


def exchanges(name="a"):
    """Give the prompt and the reply of each call of one run."""
    written = json.dumps(chat([f"result {name} {n}" for n in range(CALLS - 1)]))
    messages = json.loads(re.sub(r'"c(\d+)"', rf'"call_{name}\1"', written))
    return [(messages[:at], message) for at, message in enumerate(messages) if message["role"] == "assistant"]


def logged(prompt, reply, at=None, **body):
    response = {"choices": [{"message": reply}], "usage": {"prompt_tokens": 10 * len(prompt)}}
    return {"timestamp": at, "request": {"model": "gpt-5.2", "messages": prompt, **body}, "response": response}


SHAPES = {
    "bodies alone": lambda prompt, reply: {"model": "gpt-5.2", "messages": prompt},
    "lists alone": lambda prompt, reply: prompt,
    "growing history": lambda prompt, reply: {"messages": [*prompt, reply]},
    "request and response": logged,
    "JSON in strings": lambda *call: {f"{key}_body": json.dumps(value) for key, value in logged(*call).items()},
    "batch": lambda prompt, reply: {"custom_id": "x", "method": "POST", "body": {"messages": prompt}},
    "input and output": lambda prompt, reply: {"input": prompt, "output": [reply]},
    "Bedrock": lambda prompt, reply: {
        "input": {"inputBodyJson": {"messages": prompt}},
        "output": {"outputBodyJson": {"output": {"message": reply}}},
    },
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_the_requests_of_interleaved_runs_are_joined(shape, tmp_path):
    records = [shape(*call) for calls in zip(exchanges("a"), exchanges("b"), strict=True) for call in calls]
    transcripts, _ = read_log(write_lines(tmp_path / "log.jsonl", records))
    assert [len(transcript.calls) for transcript in transcripts] == [CALLS, CALLS]
    runs = sorted(results_in(transcript.messages) for transcript in transcripts)
    assert runs == [[f"result {name} {n}" for n in range(CALLS - 1)] for name in "ab"]


@pytest.mark.parametrize("shape", ["bodies alone", "request and response"])
def test_a_folder_with_a_request_in_each_file(shape, tmp_path):
    for number, call in enumerate(exchanges()):
        write_lines(tmp_path / f"request_{number}.json", [SHAPES[shape](*call)])
    (tmp_path / "notes.txt").write_text("Monday's calls")
    (tmp_path / "config.json").write_text('{"port": 4000}')
    [transcript], skipped = read_log(tmp_path)
    assert (len(transcript.calls), skipped) == (CALLS, {"files of no known kind": 2})


def test_times_put_the_calls_in_order(tmp_path):
    records = [logged(*call, at=f"2026-03-01T10:{minute:02}:00Z") for minute, call in enumerate(exchanges())]
    random.Random(1).shuffle(records)
    [transcript], _ = read_log(write_lines(tmp_path / "log.jsonl", records))
    assert [call.at - transcript.calls[0].at for call in transcript.calls] == [60 * n for n in range(CALLS)]


def test_a_retry_is_a_call_and_a_failure_is_skipped(tmp_path):
    records = [logged(*call) for call in exchanges()]
    records[5:5] = [records[5] | {"status_code": 529}, records[5], {"event": "health check"}]
    path = write_lines(tmp_path / "log.jsonl", records)
    path.write_text(f"INFO starting\n{path.read_text()}" + '{"request": {"messa')
    [transcript], skipped = read_log(path)
    assert len(transcript.calls) == CALLS + 1
    assert skipped == {
        "calls that failed": 1,
        "records that are not model calls": 1,
        "lines that are not JSON, such as line 1 of log.jsonl": 2,
    }


def test_a_record_that_cannot_be_read_is_skipped_with_its_cause(tmp_path):
    records = [logged(*call) for call in exchanges()]
    records[-1] = logged([{"role": "robot", "content": "Beep"}], {})
    [transcript], skipped = read_log(write_lines(tmp_path / "log.jsonl", records))
    [(what, count)] = skipped.items()
    assert (len(transcript.calls), count, "'robot'" in what) == (CALLS - 1, 1, True)


def test_a_system_prompt_that_changes_loses_the_cache_but_not_the_conversation(tmp_path):
    def bill(system):
        records = [
            {"request": {"system": system(number), "messages": prompt}}
            for number, (prompt, _) in enumerate(exchanges())
        ]
        [transcript], _ = read_log(write_lines(tmp_path / "log.jsonl", records))
        return total_of([transcript]).original_bill

    rules = "Mind the rules. " * 1000
    assert bill(lambda number: f"It is 10:{number:02}. {rules}") > 4 * bill(lambda number: rules)


def test_an_agent_s_own_window_is_what_it_really_sent(tmp_path):
    records = [logged(prompt[:1] + prompt[1:][-6:], reply) for prompt, reply in exchanges()]
    [transcript], _ = read_log(write_lines(tmp_path / "log.jsonl", records))
    assert [call.sent() for call in transcript.calls] == [record["request"]["messages"] for record in records]
    assert [call.history() for call in transcript.calls] == [prompt for prompt, _ in exchanges()]


def test_a_history_that_the_provider_holds_is_followed_by_its_ids(tmp_path):
    records = [
        {
            "request": {"input": f"question {turn}", "previous_response_id": f"resp_{turn - 1}" if turn else None},
            "response": {"id": f"resp_{turn}", "output": [{"role": "assistant", "content": f"answer {turn}"}]},
        }
        for turn in range(3)
    ]
    [transcript], _ = read_log(write_lines(tmp_path / "log.jsonl", records))
    texts = [message.text for message in read_messages(transcript.calls[-1].history())]
    assert texts == ["question 0", "answer 0", "question 1", "answer 1", "question 2"]


def test_equal_runs_that_end_in_a_result_are_not_requests(tmp_path):
    transcripts, _ = read_log(write_lines(tmp_path / "log.jsonl", [chat(["a", "b"])[:-1]] * 2))
    assert [len(transcript.calls) for transcript in transcripts] == [2, 2]


def test_a_responses_run_with_one_total(tmp_path):
    call = {"type": "function_call", "call_id": "c", "name": "read", "arguments": "{}"}
    output = [
        {"type": "reasoning", "summary": []},
        call,
        {"type": "function_call_output", "call_id": "c", "output": "x"},
    ]
    answer = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]}
    response = {"model": "gpt-5.2", "output": [*output, answer], "usage": {"input_tokens": 900}}
    transcripts, _ = read_log(write_lines(tmp_path / "log.jsonl", [{"input": "Read", "response": response}] * 2))
    total = total_of(transcripts)
    assert (len(transcripts), total.calls, total.recorded_tokens) == (2, 4, 1800)
    assert total.original_tokens == pytest.approx(1800, abs=4)


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        (
            {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]},
            {"content": {"role": "model", "parts": [{"text": "Yes"}]}},
        ),
        ({"contents": "Hi"}, {"candidates": [{"content": {"role": "model", "parts": [{"text": "Yes"}]}}]}),
        (
            [{"role": "user", "parts": [{"type": "text", "content": "Hi"}]}],
            [{"role": "assistant", "parts": [{"type": "text", "content": "Yes"}]}],
        ),
        ([{"role": "user", "content": "Hi"}], {"index": 0, "message": {"role": "assistant", "content": "Yes"}}),
        ({"messages": [{"role": "human", "content": "Hi"}]}, [{"type": "text", "text": "Yes"}]),
        ("Hi", "Yes"),
    ],
)
def test_langfuse_keeps_each_framework_s_shape(prompt, reply, tmp_path):
    observation = {"id": "1", "type": "GENERATION", "input": json.dumps(prompt), "output": json.dumps(reply)}
    [transcript], _ = read_log(write_lines(tmp_path / "page.json", [{"data": [observation], "meta": {}}]))
    assert [(one.role, one.text) for one in read_messages(transcript.messages)] == [
        ("user", "Hi"),
        ("assistant", "Yes"),
    ]


@pytest.mark.parametrize(
    "details",
    [
        {"input": 100, "input_cache_read": 900, "output": 5, "total": 1005},
        {"input": 1000, "input_cache_read": 900, "output": 5, "total": 1005},
        {"input": 100, "cache_read_input_tokens": 900, "output": 5},
        {"input": 100, "input_cached_tokens": 900, "output": 5, "output_reasoning_tokens": 20, "total": 1025},
        {"input": 1000, "prompt_details.cache_read": 900, "output": 5, "total": 1005},
        {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}},
    ],
)
def test_langfuse_s_counts_hold_each_token_once(details):
    usage = langfuse_usage(details)
    assert (usage.input_tokens, usage.cache_reads) == (1000, 900)
