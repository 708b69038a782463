"""The promises, over random histories with forks, edits, restarts and a store that fails."""

import copy
import os
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from jevgc import JevGC
from jevgc_core.digest import dense
from jevgc_core.tokens import estimate_tokens
from tests.core import chats
from tests.core.chats import (
    FORMATS,
    NEW_FORMATS,
    SYSTEM,
    TASK,
    TOOL_WORD,
    Chat,
    Use,
    assert_valid,
    parts,
    prose,
    shown,
    texts,
)

examples = settings(phases=[Phase.generate], max_examples=int(os.environ.get("JEV_GC_TEST_EXAMPLES", "12")))

RESULTS = {make.__name__: make for make in (chats.log, chats.rows, chats.traceback, chats.scripts, chats.one_line)}
RESULTS["empty"] = lambda seed, lines: ""
seeds = st.integers(0, 30)
uses = st.tuples(st.sampled_from(list(RESULTS)), seeds, st.sampled_from([20, 1, 5, 60, 300]), st.booleans())
steps = st.tuples(st.just("step"), st.lists(uses, min_size=1, max_size=3), st.sampled_from([0, 8, 60]), st.booleans())
turns = st.tuples(st.just("turn"), seeds, st.sampled_from([5, 40, 150]))
questions = st.tuples(st.just("ask"), seeds)
growth = st.one_of(steps, steps.map(tuple), steps.map(tuple), turns, questions)


def events(*others):
    rare = st.tuples(st.sampled_from(others), seeds)
    return st.lists(st.one_of(growth.map(tuple), growth.map(tuple), *[rare] * bool(others)), min_size=8, max_size=30)


formats = st.sampled_from(FORMATS + NEW_FORMATS)
budgets = st.sampled_from([3000, 1500, 6000, 12000]) | st.integers(1500, 9000)


class Run:
    """One conversation, and what the model was last sent."""

    def __init__(self, folder, format, budget, thread="t"):
        self.path, self.budget, self.thread = Path(folder) / "store.db", budget, thread
        self.chat, self.gc = Chat(format), JevGC(budget, self.path)
        self.view, self.stops, self.bindings = None, [], {}
        self.broken = self.has_failed = False
        self.call()

    def call(self):
        self.view = self.collect(self.chat.messages)
        self.stops.append(list(self.chat.messages))  # not its length, since a UI message grows by being replaced

    def collect(self, messages):
        view = self.gc.collect(messages, self.thread, tools=[self.gc.recall_tool])
        assert view.tokens
        assert self.has_failed or not self.gc.stats().failures
        return view

    def play(self, events):
        """Yields the previous view after each call, or None where the history did not simply grow."""
        for name, *values in events:
            previous = self.view
            getattr(self, name)(*values)
            self.call()
            yield None if name in ("fork", "edit") else previous

    def step(self, uses, words, thinks):
        signature = f"s{len(self.bindings)}" if thinks else None
        self.bindings[signature] = chats.unthinking(self.view.messages)
        uses = [
            Use(RESULTS[kind](seed, lines), "read", {"path": f"f{seed}.txt"} if file else None, kind == "traceback")
            for kind, seed, lines, file in uses
        ]
        self.chat.step(*uses, text=prose(self.chat.calls, words), signature=signature)

    def turn(self, seed, words):
        self.chat.turn(prose(seed, words), prose(seed + 100, words))

    def ask(self, seed):
        numbers = [word for text in texts(self.chat.messages, "result") for word in text.split() if word.isdigit()]
        self.chat.turn("Done.", f"What was {numbers[seed % len(numbers)] if numbers else 'it'} again?")

    def fork(self, place):
        del self.stops[place % len(self.stops) + 1 :]
        self.chat.messages = list(self.stops[-1])

    def edit(self, place):
        """In place, as careless callers do."""
        asked = [message for message in self.chat.messages if texts([message], "user")]
        message = asked[place % len(asked)]
        edited = Chat(self.chat.format, f"Edited {place}.").messages[-1]
        message.update({key: edited[key] for key in ("content", "parts") if key in edited})

    def pin(self, place):
        if small := [text for text in texts(self.chat.messages, "result") if 0 < len(text) < 400]:
            self.gc.pin(self.gc.span_id(small[place % len(small)]), self.thread)

    def rehydrate(self, place):
        if hidden := self.gc.cold_index(self.thread):
            self.gc.rehydrate(hidden[place % len(hidden)].span_id, self.thread)

    def restart(self, _=None):
        self.gc.close()
        self.gc = JevGC(self.budget, self.path)

    def outage(self, _):
        """Every write fails, until the next outage event."""
        trigger = "CREATE TRIGGER outage BEFORE INSERT ON jevgc_originals BEGIN SELECT * FROM nowhere; END"
        with closing(sqlite3.connect(self.path)) as connection:
            connection.execute("DROP TRIGGER outage" if self.broken else trigger)
        self.broken, self.has_failed = not self.broken, True


@contextmanager
def running(format, budget):
    with tempfile.TemporaryDirectory() as folder:
        run = Run(folder, format, budget)
        yield run
        run.gc.close()


def assert_nothing_is_lost(run, **where):
    found = chats.reachable(run.gc, run.view.messages, thread=run.thread, **where)
    assert {ref: run.gc.span_id(text) for ref, text in found.items()} == {ref: ref for ref in found}
    at_hand = "\n".join([shown(run.view.messages), *found.values()])
    for text in texts(run.chat.messages, "result", "user", "assistant", "call"):
        assert text in at_hand or dense(text) in at_hand


@examples
@given(formats, budgets, events("fork", "edit", "restart", "outage", "rehydrate"))
@example(  # what the user rehydrates has no room beside the long turn that must stay
    "gemini",
    1500,
    [
        ("turn", 10, 40),
        ("step", [("log", 17, 1, False)], 0, False),
        ("turn", 25, 150),
        ("step", [("scripts", 0, 20, False), ("one_line", 6, 60, False), ("rows", 8, 20, False)], 8, True),
        ("turn", 7, 150),
        ("rehydrate", 6),
    ],
)
def test_every_prompt_is_valid_and_fits_and_keeps_the_task(format, budget, events):
    with running(format, budget) as run:
        for _ in run.play(events):
            sent, history = run.view.messages, run.chat.messages
            assert_valid(sent, history)
            assert sum(map(estimate_tokens, texts(sent))) <= run.view.tokens <= budget
            assert not run.view.over_budget
            asked = texts(history, "user")
            assert texts(sent, "system") == texts(history, "system")
            assert texts(sent, "user")[0].startswith(asked[0])
            assert texts(sent, "user")[-1].startswith(asked[-1])
            assert TOOL_WORD not in shown(sent, "system", "user", "assistant")


@examples
@given(formats, st.integers(100, 1500), events("fork", "restart", "pin", "rehydrate"))
def test_a_tiny_budget_is_held_or_the_view_says_so(format, budget, events):
    with running(format, budget) as run:
        for _ in run.play(events):
            assert_valid(run.view.messages, run.chat.messages)
            assert run.view.over_budget == (run.view.tokens > budget)
            assert sum(map(estimate_tokens, texts(run.view.messages))) <= run.view.tokens
            assert run.collect(run.chat.messages).messages == run.view.messages


@examples
@given(formats, budgets, events("fork", "edit", "restart", "pin", "rehydrate"))
def test_the_prompt_only_grows_between_collections(format, budget, events):
    """A fork that comes to the same point, but for the user's last words, gets the collection that was made there."""
    with running(format, budget) as run:
        sent_at, last_point = {}, None
        for previous in run.play(events):
            sent, point = parts(*run.view.messages), tuple(parts(*run.chat.messages)[:-1])
            has_come_back = point != last_point and sent[:-1] == sent_at.get(point)
            if previous and not run.view.collected and not has_come_back:
                before = parts(*previous.messages)
                assert sent[: len(before)] == before
            sent_at[point], last_point = sent[:-1], point


@examples
@given(formats, budgets, events("fork", "edit", "restart"))
def test_a_restart_sends_the_same_bytes_and_the_callers_objects_stay(format, budget, events):
    with running(format, budget) as run:
        for _ in run.play(events):
            before = copy.deepcopy(run.chat.messages)
            with JevGC(budget, run.path) as other:
                assert other.collect(run.chat.messages, "t", tools=[other.recall_tool]).messages == run.view.messages
            assert run.chat.messages == before


@examples
@given(formats, budgets, events("fork", "edit", "restart", "pin", "rehydrate"))
def test_every_ref_gives_its_original_after_a_restart(format, budget, events):
    with running(format, budget) as run:
        for _ in run.play(events):
            pass
        run.restart()
        assert_nothing_is_lost(run)
        assert_nothing_is_lost(run, messages=run.chat.messages)
        assert_nothing_is_lost(run, messages=run.view.messages)


@examples
@given(formats, budgets, events("outage", "restart", "fork"))
def test_refs_resolve_from_the_history_while_the_store_fails(format, budget, events):
    with running(format, budget) as run:
        for _ in run.play(events):
            pass
        assert_nothing_is_lost(run, messages=run.chat.messages)
        if not run.broken:
            run.restart()
            assert_nothing_is_lost(run)


@examples
@given(formats, budgets, events("fork", "edit", "restart", "pin", "rehydrate"))
@example(
    "aisdk",
    2000,
    [("step", [("log", 7, 60, True)], 0, False), ("step", [("traceback", 7, 20, False)], 8, True), ("rehydrate", 15)],
)
def test_restore_undoes_collect_and_collecting_again_changes_nothing(format, budget, events):
    with running(format, budget) as run:
        for _ in run.play(events):
            assert run.gc.restore(run.view.messages, "t") == run.chat.messages
            assert run.collect(run.view.messages).messages == run.view.messages


@examples
@given(formats.filter("ui".__ne__), budgets, events("restart"))  # a UI message grows in place
def test_a_loop_that_keeps_only_the_view_sends_the_same(format, budget, events):
    with running(format, budget) as run, running(format, budget) as other:
        kept, seen = other.view.messages, len(run.chat.messages)
        for (name, *_), _ in zip(events, run.play(events), strict=True):
            if name == "restart":
                other.restart()
            kept, seen = other.collect([*kept, *run.chat.messages[seen:]]).messages, len(run.chat.messages)
            assert kept == run.view.messages
        assert other.gc.restore(kept, "t") == run.chat.messages


@examples
@given(st.sampled_from(FORMATS[1:]), budgets, events("fork", "restart", "pin", "rehydrate"))
def test_signed_thinking_is_sent_only_after_what_it_was_signed_for(format, budget, events):
    with running(format, budget) as run:
        for _ in run.play(events):
            before = []
            for part in parts(*run.view.messages):
                if part.kind == "thought":
                    assert before == run.bindings[part.id]
                else:
                    before.append(part)


@examples
@given(formats, budgets, events("restart", "fork"), st.booleans())
def test_threads_stay_apart(format, budget, events, same_name):
    with running(format, budget) as run:
        for _ in run.play(events):
            pass
        gc, thread = run.gc, "t" if same_name else "u"
        other = Chat(format, TASK, SYSTEM).turn("Hello.", f"What did {TOOL_WORD}0-0 say of the crate?").messages
        assert gc.collect(other, thread).messages == other
        for ref in chats.reachable(gc, run.view.messages, thread="t"):
            assert gc.recall(ref, thread=thread, messages=other).startswith(("Not found", TASK))
            assert gc.recall(ref, thread="u").startswith("Not found")
        assert "berth" not in gc.recall(query="berth harbour", thread=thread, messages=other)
        assert gc.search_cold("berth harbour", "u") == gc.cold_index("u") == []
