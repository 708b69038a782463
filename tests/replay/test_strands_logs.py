"""Folders that Strands' own session managers write, of a scripted model."""

import pytest
from strands import Agent, tool
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.session.file_session_manager import FileSessionManager
from strands.session.snapshot_session_manager import SnapshotSessionManager
from strands.storage.local_file_storage import LocalFileStorage

from jevgc_core.messages import read_messages
from tests.providers.base import Call, Reply, tool_loop
from tests.providers.clients import STRANDS, STRANDS_BEDROCK, STRANDS_OPENAI
from tests.replay.helpers import STEPS, SYSTEM, TASK, assert_is_the_run, read, read_log, total_of

pytestmark = pytest.mark.filterwarnings("ignore:FileSessionManager is deprecated")


def in_files(folder, session="alice"):
    return FileSessionManager(session, str(folder))


def in_snapshots(folder, session="alice"):
    return SnapshotSessionManager(session, storage=LocalFileStorage(str(folder)), snapshot_trigger=lambda **_: True)


def run(client, manager, prompts=(TASK,), script=None, **options):
    with client.serve(script or tool_loop(STEPS)) as server:
        options |= {"system_prompt": SYSTEM, "session_manager": manager, "callback_handler": None}
        agent = Agent(model=client.model(server), tools=[tool(read)], **options)
        for prompt in prompts:
            agent(prompt)
    return server


@pytest.mark.parametrize("manager", [in_files, in_snapshots])
@pytest.mark.parametrize("client", STRANDS, ids=str)
def test_a_folder_of_sessions(client, manager, tmp_path):
    servers = [run(client, manager(tmp_path, session)) for session in ("alice", "bob")]
    transcripts, _ = read_log(tmp_path)
    for transcript, server, session in zip(transcripts, servers, ("alice", "bob"), strict=True):
        assert_is_the_run(transcript, server)
        assert session in transcript.name


def test_one_snapshot_file_has_the_system_prompt(tmp_path):
    server = run(STRANDS_OPENAI, in_snapshots(tmp_path))
    [transcript], _ = read_log(next(tmp_path.rglob("snapshot_latest.json")))
    assert_is_the_run(transcript, server)
    assert read_messages(transcript.calls[0].sent())[0].text == SYSTEM


@pytest.mark.parametrize("manager", [in_files, in_snapshots])
def test_a_saved_image_is_bytes_again(manager, tmp_path):
    run(STRANDS_BEDROCK, manager(tmp_path), [[{"text": TASK}, {"image": {"format": "png", "source": {"bytes": b"x"}}}]])
    [transcript], _ = read_log(tmp_path)
    assert next(one for one in read_messages(transcript.messages) if one.role == "user").parts[1].data == b"x"


@pytest.mark.parametrize("manager", [in_files, in_snapshots])
def test_a_sliding_window_is_compared_with_what_it_really_sent(manager, tmp_path):
    def one_read_a_turn(number, request):
        return Reply("done") if number % 2 else Reply(calls=[Call("read", {"n": number})])

    window = SlidingWindowConversationManager(window_size=8)
    turns = [f"Turn {turn}" for turn in range(12)]
    server = run(STRANDS_OPENAI, manager(tmp_path), turns, one_read_a_turn, conversation_manager=window)
    total = total_of(read_log(tmp_path)[0])
    assert total.calls == len(server.requests)
    assert total.compacted_calls > total.calls / 2
    assert total.original_tokens == pytest.approx(sum(request.tokens for request in server.requests), rel=0.05)
