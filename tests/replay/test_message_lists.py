import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevgc_core import limits
from jevgc_core.errors import InputError
from jevgc_core.replay import Baseline, replay
from jevgc_core.replay.logs import read_transcripts
from jevgc_core.replay.logs.files import parse_json
from tests.cli.helpers import chat

RUN = chat(["Malmö \u2028 東京"])
LINE = json.dumps({"messages": RUN}, ensure_ascii=False)


def read(tmp_path, content):
    path = tmp_path / "runs.jsonl"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_transcripts(path)


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        (json.dumps(RUN, indent=2), 1),
        (LINE, 1),
        ("\n".join(map(json.dumps, RUN)), 1),
        (f"{LINE}\n{LINE}\n", 2),
        (f"{json.dumps(RUN)}\n{json.dumps(RUN)}", 2),
        (json.dumps([RUN, RUN]), 2),
        (f"[{LINE}, {LINE}]", 2),
    ],
    ids=["list", "object", "message a line", "object a line", "list a line", "list of lists", "list of objects"],
)
def test_every_shape(tmp_path, text, runs):
    assert [transcript.messages for transcript in read(tmp_path, text)] == [RUN] * runs


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("between", ["\r\n", "\r", "\n\n  \n", "\n\ufeff"])
def test_files_as_people_save_them(tmp_path, pack, encoding, between):
    found = read(tmp_path, pack(f"{LINE}{between}{LINE}{between}".encode(encoding)))
    assert [(run.name, run.messages) for run in found] == [("runs.jsonl#1", RUN), ("runs.jsonl#2", RUN)]


def test_a_request_body_keeps_its_system_prompt_and_tools(tmp_path):
    body = {"id": 7, "system": [{"type": "text", "text": "Be brief."}], "tools": [{"name": "lookup"}], "messages": RUN}
    [found] = read(tmp_path, json.dumps(body))
    assert (found.name, found.tools) == ("7", body["tools"])
    assert found.messages == [{"role": "system", "content": body["system"]}, *RUN]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        (f"{LINE}\n\n{{oops", "line 3: it is not JSON"),
        (f"{LINE[:-2]}\n{LINE}", "line 2: it is not JSON .* starts on line 1"),
        (f'{LINE}\n{{"turns": []}}', "line 2: expected a list of messages"),
        (f"{LINE}\n12", "line 2: it is not a JSON object or list"),
        ('{"messages": []}', "line 1: it has no messages"),
        ('{"turns": []}', "not a log of a known kind.*Claude Code.*LangGraph"),
        ('[{"role": "assistant", "tool_calls": [{"id": "c"}]}]', "message 1: .*lacks the key 'name'"),
        (f'{LINE}\n[{{"role": "user"}}, {{"role": "robot"}}]', "line 2: message 2: .*'robot'"),
        ('{"role": "user"}\n{"role": "robot"}', "line 2: .*'robot'"),
        (f'[{LINE}, {{"messages": [3]}}]', "line 1, conversation 2: message 1"),
        (LINE.encode() + b'\n["caf\xe9"]', "line 2: it is not UTF-8"),
        (gzip.compress(LINE.encode(), mtime=0)[:-12], "gzip data is damaged"),
        ("[" + "1" * 5000 + "]", "line 1: a number has too many digits"),
        ("[" * 200_000, "line 1: it is nested more than 100"),
        ('[{"role": "user", "x": ' + "[" * 101 + "]" * 101 + "}]", "message 1: it is nested more than 100"),
        (json.dumps([{"role": "user"}] * 25_001), "limit of 25,000 messages"),
        ('{"role": "user"}\n' * 25_001, "limit of 25,000 messages"),
        ('{"messages": []}' * 25_001, "limit of 25,000 conversations"),
        ("[" + "[]," * 2_500_001, "limit of 5,000,000 commas"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_names_the_file_the_line_and_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"runs.jsonl.*{cause}"):
        read(tmp_path, content)


def test_a_gzip_bomb_is_refused_before_its_end_is_read(tmp_path):
    bomb = gzip.compress(b" " * limits.MIB) * 1000 + b"not gzip, and never reached"
    with pytest.raises(InputError, match="more than the limit of 128 MiB"):
        read(tmp_path, bomb)


def test_an_outsize_result_is_refused():
    with pytest.raises(InputError, match=r"message 3: .*32,000,000 characters"):
        limits.check_history(chat(["x" * (limits.MAX_TEXT_CHARS + 1)]))


WORDS = st.sampled_from(
    [
        "role",
        "content",
        "type",
        "text",
        "messages",
        "system",
        "tools",
        "user",
        "assistant",
        "tool",
        "tool_calls",
        "tool_call_id",
        "function",
        "name",
        "arguments",
        "id",
        "tool_use",
        "tool_result",
        "tool_use_id",
        "input",
        "output",
        "value",
        "thinking",
        "reasoning",
    ]
)
DATA = st.recursive(
    st.none() | st.integers(0, 3) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner),
    max_leaves=8,
)
ROLES = st.sampled_from(["system", "user", "assistant", "tool"])
MESSAGES = st.lists(st.fixed_dictionaries({"role": ROLES, "content": WORDS | DATA}, optional={"tool_calls": DATA}))


@given(DATA | MESSAGES)
def test_any_json_is_refused_clearly_or_replays(data):
    try:
        transcripts = read_transcripts(parse_json(json.dumps(data), "fuzz"))
    except InputError:
        return
    assert [replay(Baseline(transcript)).failures for transcript in transcripts] == [0] * len(transcripts)
