import json

from jevgc_core.messages import read_messages
from jevgc_core.replay import Baseline, added_up, replay, totals_of
from jevgc_core.replay.logs import LogReader
from jevgc_core.settings import load_settings

STEPS = 3
TASK = "Read the rows."
SYSTEM = "Be brief."


def read(n: int) -> str:
    """Read some rows."""
    return "\n".join(f"row_{n}_{row} is fine" for row in range(300))


def write_lines(path, records):
    path.write_text("".join(json.dumps(record, default=str) + "\n" for record in records))
    return path


def read_log(path):
    """Give the transcripts, and the counts of what was skipped."""
    reader = LogReader()
    transcripts = list(reader.read(path))
    assert reader.errors == [], reader.errors
    return transcripts, +reader.skipped


def total_of(transcripts, **settings):
    runs = [replay(Baseline(transcript), load_settings(settings)) for transcript in transcripts]
    total = added_up([totals_of(run) for run in runs])
    assert total.failures == 0
    return total


def results_in(messages):
    return [result.text for message in read_messages(messages) for result in message.results]


def assert_is_the_run(transcript, server):
    """The log of `tool_loop(STEPS)` has each call as the server got it, with what the server billed."""
    assert len(transcript.calls) == len(server.requests) == STEPS + 1
    for call, request in zip(transcript.calls, server.requests, strict=True):
        assert results_in(call.sent()) == request.texts("tool")
        assert (call.usage.input_tokens, call.usage.cache_reads) == (request.tokens, request.cache_read)
    replies = [read_messages(call.reply) for call in transcript.calls]
    assert [[one.name for message in reply for one in message.calls] for reply in replies] == [["read"]] * STEPS + [[]]
    assert total_of([transcript]).recorded_tokens == sum(request.tokens for request in server.requests)
