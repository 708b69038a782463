import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

from jevgc.demo import sample_run
from tests.fake_jev import KEY

COMMAND = [sys.executable, "-m", "jevgc"]


def chat(results, answer="Done.", tool="lookup"):
    """A task, a call for each result, and an answer."""
    messages = [{"role": "user", "content": "Find the parcel."}]
    for number, result in enumerate(results):
        call = {"id": f"c{number}", "type": "function", "function": {"name": tool, "arguments": f'{{"n": {number}}}'}}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return [*messages, {"role": "assistant", "content": answer}]


def scans(parcels):
    """A run whose answer quotes more old values than a small budget can hold, however it is spent."""
    results = ["\n".join(f"scan_{parcel}_{n} at depot {n}" for n in range(40)) for parcel in range(parcels)]
    return chat(results, answer=" ".join(f"scan_{parcel}_{n}" for parcel in range(parcels) for n in range(40)))


def run_live(gc, thread, messages=None):
    """Collect before each assistant message, as an agent would. Returns the views."""
    messages = messages or sample_run().messages
    calls = (at for at, message in enumerate(messages) if message["role"] == "assistant")
    views = [gc.collect(messages[:at], thread, tools=[gc.recall_tool]) for at in calls]
    assert gc.stats().failures == 0
    return views


def write_json(path, data):
    path.write_text(json.dumps(data))
    return path


def jev_variables(jev):
    return {"JEV_API_KEY": KEY, "TYPESAFE_BASE_URL": jev.url}


def environment(**variables):
    """For a process that outlives one test, and so cannot count on that test's clean environment."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("JEV", "TYPESAFE_"))}
    return kept | {"JEV_SEARCH_RANKER": "bm25", "JEVGC_STORE": "sqlite://"} | variables


@contextmanager
def serving(*arguments, **variables):
    """The URL that a real server process prints."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "env": environment(**variables)}
    with subprocess.Popen([*COMMAND, *arguments, "--port", "0"], **options) as process:
        try:
            yield next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))
        finally:
            process.terminate()
