"""What the agent did stays known, and is told as it happened."""

import json

import pytest

from tests.core.chats import Chat, Use, log, prose
from tests.core.test_ledger import SOURCE, ledger_after, line_with, shell


def after(gc, *uses, steps=60):
    chat = Chat().step(log(1))
    for use in uses:
        chat.step(use)
    return ledger_after(gc, chat, steps)


@pytest.fixture
def gc(new_gc):
    return new_gc(12_000)


def test_a_line_that_every_short_answer_has_is_not_boilerplate(gc):
    uses = [Use(f"Berth booked\nSlot: {7100 + n}\nTest mode: not binding.", "book", {"ship": n}) for n in range(6)]
    assert line_with(after(gc, *uses), "ship=5").endswith("Slot: 7105\\nTest mode: not binding.")


def test_arguments_that_seldom_change_are_told(gc):
    uses = [Use(f"paid {n}", "pay", {"memo": prose(n, 12), "euros": 1000, "trial": n > 0}) for n in range(8)]
    assert "euros=1000, trial=false" in line_with(after(gc, *uses), "paid 0")


def test_a_working_folder_is_left_out_with_a_mark(gc):
    uses = [Use(f"built {n}", "sh", {"run": f"make part{n}", "in": "/srv/harbour/checkout/main"}) for n in range(8)]
    assert "sh(make part7, …) -> built 7" in after(gc, *uses)


def test_the_id_in_a_long_answer_of_a_rare_tool_stays(gc):
    answers = [json.dumps({"note": prose(n, 80), "id": f"BK-55{n}", "more": prose(n + 9, 80)}) for n in range(3)]
    ledger = after(gc, *(Use(answer, "reserve", {"dock": n}) for n, answer in enumerate(answers)), steps=150)
    assert all(f"BK-55{n}" in ledger for n in range(3))


def test_an_action_made_twice_is_told_twice(gc):
    ledger = after(gc, *(Use(f"wired {id}", "wire", {"euros": 90}) for id in ("W-301", "W-302")), steps=150)
    assert "W-301" in ledger
    assert line_with(ledger, "W-302").endswith("(also called in step 2)")


def test_a_batch_of_actions_stays(gc):
    ledger = after(gc, *(Use(f"queued N-{n}", "notify", {"driver": n}) for n in range(100, 125)), steps=150)
    assert all(f"N-{n}" in ledger for n in range(100, 125))


def test_a_failure_is_not_told_without_the_try_that_worked(gc):
    retry = Use("installed", "shell", {"command": "make install", "as_root": True})
    ledger = after(gc, shell("make install", "Exit code 2\nPermission denied"), retry)
    assert line_with(ledger, "Permission denied").endswith("(tried again in step 3)")
    assert "-> installed" in ledger


def test_a_files_last_line_is_no_exit_code(gc):
    ledger = after(gc, Use("started\nstopped\nexit code 3", "read", {"path": "run.log"}), steps=20)
    assert "-> exit code 3" not in ledger
    assert "reported a failure" not in ledger


@pytest.mark.parametrize(
    "change", [Use("ok", "remove_file", {"path": "app/billing.py"}), shell("git restore app/billing.py", "")]
)
def test_other_ways_to_change_a_file_outdate_its_old_text(gc, change):
    ledger = after(gc, Use(SOURCE, "read", {"path": "app/billing.py"}), change, steps=20)
    assert "def handler_" not in ledger
    assert all("may have changed" in line for line in ledger.splitlines() if "read(" in line)


@pytest.mark.parametrize("where", [{}, {"path": "PLAN.md"}])
def test_a_plan_stays_though_it_names_a_file_or_is_written_to_one(gc, where):
    items = [f"- [ ] {prose(n, 9)} in docs/part{n}.md" for n in range(6)]
    ledger = after(gc, Use("ok", "note", where | {"content": "\n".join(items)}), steps=150)
    assert all(item in ledger for item in items)
