"""What the ledger tells someone who takes over, and that none of it misleads."""

import json
import re

import pytest

from tests.core.chats import REF, Chat, Use, log, logs, prose, shown, work

SOURCE = "\n".join(f"def handler_{n}(order):\n    return order.total * {n}\n" for n in range(80))


def ledger_after(gc, chat, steps=60):
    return shown(work(gc, chat, logs(steps, lines=30, start=1000))[-1].messages)


def line_with(text, cue):
    return next(line for line in text.splitlines() if cue in line)


def shell(command, result):
    return Use(result, "shell", {"command": command})


def edit(old, new, result="Saved.", path="app/billing.py"):
    return Use(result, "edit", {"path": path, "old": old, "new": new})


def test_what_was_done_once_outlasts_hundreds_of_reads(gc):
    chat = Chat().step(log(1))
    chat.step(Use('{"ticket": "OPS-4417"}', "open_ticket", {"title": "Crane 4 is stuck"}))
    chat.step(Use("403 Forbidden: over the limit", "pay_back", {"order": "A-17", "amount": 900}))
    ledger = ledger_after(gc, chat, steps=300)
    assert "OPS-4417" in line_with(ledger, "Crane 4 is stuck")
    assert "403 Forbidden" in line_with(ledger, "A-17")
    assert re.search(r"Calls not shown: \d{3} of lookup", ledger)


@pytest.mark.parametrize(
    "result",
    [
        '{"errors": [], "booked": true}',
        "12 sent, 0 failed",
        "No error was found.",
        "Wrote error_handler.py",
        "<denied>",
    ],
)
def test_a_result_that_states_no_failure_is_quoted_and_not_judged(gc, result):
    ledger = ledger_after(gc, Chat().step(log(1)).step(Use(result, "book", {"berth": 7})))
    assert line_with(ledger, "book(").endswith(f"-> {result}")


def test_a_flagged_failure_is_called_one(gc):
    chat = Chat("anthropic").step(log(1)).step(Use("The berth is taken.", "book", {"berth": 7}, failed=True))
    assert re.search(r"-> failed; The berth is taken", line_with(ledger_after(gc, chat), "book("))


def test_a_repeat_never_points_past_another_answer(new_gc):
    failing, passing = f"{log(1, 20)}\n1 failed", f"{log(2, 20)}\nall passed"
    chat = Chat().step(shell("pytest", failing)).step(shell("pytest", passing)).step(shell("pytest", failing))
    assert new_gc(32_000).collect(chat.messages, "t").messages[-1]["content"] == failing


def test_an_old_status_is_never_told_without_the_new_one(gc):
    def status(state):
        return Use(f"parcel 77 is {state}", "track", {"parcel": 77})

    chat = Chat().step(log(1)).step(status("in Leeds")).step(log(2)).step(status("lost"))
    ledger = ledger_after(gc, chat)
    assert "parcel 77 is lost" in ledger
    assert "in Leeds" not in ledger or "step 4 got another answer" in line_with(ledger, "in Leeds")


def test_an_old_read_says_that_the_file_has_changed_and_shows_no_replaced_line(gc):
    chat = Chat(task="Make handler_7 charge double.").step(log(1))
    chat.step(Use(SOURCE, "read", {"path": "app/billing.py"}))
    chat.step(edit("def handler_7(order):", "def double_charge(order):"))
    ledger = ledger_after(gc, chat, steps=25)
    assert "may have changed since, in step 3" in line_with(ledger, "read(")
    assert "\ndef handler_7(order):" not in ledger


def test_an_edit_is_told_by_the_lines_that_it_adds(gc):
    around = SOURCE[:900]
    chat = Chat().step(log(1)).step(edit(around, f"{around}\nif order is None: raise MissingOrder"))
    ledger = ledger_after(gc, chat, steps=25)
    assert "if order is None: raise MissingOrder" in ledger


def test_a_command_after_a_here_document_is_told(gc):
    script = f"cat <<'EOF' > tools/check.py\n{SOURCE}\nEOF\nrm -r build/cache"
    ledger = ledger_after(gc, Chat().step(log(1)).step(shell(script, "")), steps=25)
    assert "rm -r build/cache" in line_with(ledger, "tools/check.py")


def test_every_file_of_a_patch_is_named(gc):
    files = [f"services/harbour/module_{n}.py" for n in range(8)]
    patch = "".join(f"*** Update File: {path}\n@@\n-old = 1\n+new = 2\n" for path in files)
    chat = Chat().step(log(1)).step(Use("Done.", "patch", {"input": f"*** Begin Patch\n{patch}*** End Patch"}))
    line = line_with(ledger_after(gc, chat, steps=25), "patch(")
    assert all(path in line for path in files)


def test_a_repeated_refusal_of_edits_never_reads_as_done(gc):
    refusal = "The owner has not allowed changes to this folder today."
    chat = Chat().step(log(1))
    for number in range(3):
        chat.step(edit(f"a = {number}", "a = 9", refusal, f"app/part_{number}.py"))
    ledger = ledger_after(gc, chat, steps=25)
    assert refusal in line_with(ledger, "part_2.py")
    assert line_with(ledger, "part_0.py").endswith("-> answered as in step 4")


def test_a_wrapper_and_a_header_that_every_call_has_are_left_out(gc):
    def wrapped(command, output, number):
        script = f'const reply = await harness.run_in_sandbox({{line: "{command}"}}); print(reply.text);'
        return Use(f"Job: {number:06x}\nTook: 0.{number} s\nPrinted:\n{output}", "script", {"code": script})

    chat = Chat()
    for number in range(12):
        chat.step(wrapped(f"inspect crate {number}", log(number, 20), number))
    chat.step(wrapped("deploy --to staging", "released build 5521", 13))
    for number in range(14, 40):
        gc.collect(chat.step(wrapped(f"inspect crate {number}", log(number, 20), number)).messages, "t")
    line = line_with(shown(gc.collect(chat.messages, "t").messages), "deploy --to staging")
    assert "released build 5521" in line
    assert "harness" not in line
    assert "Took" not in line


def test_a_call_in_a_script_is_told_though_later_scripts_look_otherwise(gc):
    def script(code, result):
        return Use(result, "run_js", {"code": code})

    patch = (
        f"*** Begin Patch\n*** Update File: app/billing.py\n@@\n-rate = 1\n+rate = 2\n+# {prose(1, 60)}\n*** End Patch"
    )
    chat = Chat().step(log(1))
    chat.step(script(f"const change = {json.dumps(patch)};\nshow(await api.patch(change));", "{}"))
    chat.step(script('const r = await api.open_ticket({title: "Crane 4: stuck", kg: 10.50}); show(r)', "OPS-4417"))
    for number in range(40):
        gc.collect(chat.step(script(f"show(await api.poll({{job: {number}}}))", log(number, 20))).messages, "t")
    ledger = shown(gc.collect(chat.messages, "t").messages, "result")
    assert "run_js(…patch(Update File: app/billing.py)…) -> {}" in ledger
    assert "run_js(…open_ticket(title=Crane 4: stuck, kg=10.50)…) -> OPS-4417" in ledger


def test_a_large_call_does_not_stay_to_carry_the_ledger(gc):
    chat = Chat().step(Use("Saved.", "write", {"path": "notes.md", "content": prose(1, 2000)}))
    view = work(gc, chat, logs(30))[-1]
    assert prose(1, 2000) not in json.dumps(view.messages)


def test_a_talkative_agent_keeps_its_calls(gc):
    chat = Chat()
    for number in range(40):
        chat.step(Use(f"moved {number}", f"move_{number % 4}", {"crate": number}), text=prose(number, 400))
        view = gc.collect(chat.messages, "t")
    assert len(re.findall(r"move_\d\(crate=\d+\) -> moved", shown(view.messages))) >= 10


def test_a_folded_image_leaves_a_sign_with_its_ref(gc):
    chat = Chat("anthropic").step(log(1)).step(Use("", "screenshot"))
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGVsbG8="}}
    chat.messages[-1]["content"][0]["content"] = [image]
    line = line_with(ledger_after(gc, chat), "screenshot(")
    assert "1 attached image/png" in line
    assert REF.search(line)


def test_lines_in_use_stay_and_the_rest_of_the_file_goes(new_gc):
    gc, chat = new_gc(12_000), Chat(task="Check the rounding of invoice_total.")
    source = f"{SOURCE}\ndef invoice_total(order):\n    return round_half_even(order.invoice_lines)\n\n{SOURCE}"
    chat.step(log(1)).step(Use(source, "read", {"path": "app/billing.py"}))
    ledger = ledger_after(gc, chat, steps=40)
    assert "return round_half_even(order.invoice_lines)" in ledger
    assert ledger.count("def handler_") < source.count("def handler_") * 0.75


@pytest.mark.parametrize("as_text", [False, True])
def test_the_latest_plan_stays_whole_in_a_full_ledger(new_gc, as_text):
    def plan(done):
        steps = [{"step": f"{prose(n, 8)} {n}", "state": "done" if n < done else "open"} for n in range(10)]
        return {"plan": "\n".join(f"- {step['step']}: {step['state']}" for step in steps) if as_text else steps}

    gc, chat = new_gc(8000), Chat().step("ok")
    chat.step(Use("Noted.", "set_plan", plan(0))).step(Use("Noted.", "set_plan", plan(4)))
    for n in range(200):
        chat.step(Use("Sent.", f"send_{n % 9}", {"to": f"user{n}", "body": prose(n, 80)}), text=f"Lot {n} is late.")
        view = gc.collect(chat.messages, "t")
    for n in range(10):
        assert re.search(rf"{prose(n, 8)} {n}\W+(state\W+)?{'done' if n < 4 else 'open'}", shown(view.messages))


def test_a_new_image_that_takes_over_half_the_budget_is_still_sent(new_gc):
    chat = Chat("anthropic").step(Use("", "screenshot"))
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGVsbG8="}}
    chat.messages[-1]["content"][0]["content"] = [image]
    view = new_gc(100_000).collect(chat.messages, "roomy")
    assert new_gc(int(view.tokens * 1.8)).collect(chat.messages, "t").messages == chat.messages
