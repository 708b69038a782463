"""A skill's file and the latest to-do list stay, whichever tool or format brought them."""

import json

import pytest

from tests.core.chats import Chat, Use, logs, prose, shown, texts, work

BUDGET = 8000
PATH = "/skills/weighing/SKILL.md"


def skill(seed=0, words=500):
    return f"---\nname: skill-{seed}\n---\n{prose(seed, words)}"


def reading(text, path=PATH, **arguments):
    return Use(text, "read_file", {"file_path": path, **arguments})


def after_work(gc, chat):
    views = work(gc, chat, logs(40))
    assert max(view.tokens for view in views) <= BUDGET
    return shown(views[-1].messages)


@pytest.fixture
def gc(new_gc):
    return new_gc(BUDGET)


def test_a_skill_stays_in_every_format(gc, chat):
    assert skill() in after_work(gc, chat.step("ok").step(reading(skill())))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Read", {"file_path": "C:\\skills\\weighing\\SKILL.md"}),
        ("editor", {"command": "view", "path": PATH}),
        ("shell", {"command": f"cd /app && sed -n '1,200p' .agents{PATH}"}),
    ],
)
def test_a_skill_stays_whatever_read_it(gc, tool, arguments):
    assert skill() in after_work(gc, Chat().step("ok").step(Use(skill(), tool, arguments)))


def test_every_page_of_a_skill_stays(gc):
    chat = Chat().step(reading(skill())).step(reading(prose(7, 400), offset=100))
    text = after_work(gc, chat)
    assert skill() in text
    assert prose(7, 400) in text


def test_a_skill_that_a_framework_quotes_as_the_users_words_stays(gc):
    quoted = f'<skill name="weighing" path="{PATH}">\n{skill(words=1500)}\n</skill>'
    chat = Chat().turn("Yes?", quoted)
    for number in range(60):
        view = gc.collect(chat.turn("Noted.", prose(number + 1, 200)).messages, "t")
    assert quoted in shown(view.messages, "user")


@pytest.mark.parametrize(
    "use",
    [
        Use("Saved.", "write_file", {"file_path": PATH, "content": skill()}),
        Use(skill(), "glob", {"pattern": "**/SKILL.md"}),
        Use(skill(), "grep", {"pattern": "SKILL.md", "path": "/docs"}),
        Use(skill(), "read_file", {"file_path": PATH}, failed=True),
    ],
    ids=lambda use: use.name,
)
def test_other_calls_that_name_the_file_are_collected(gc, use):
    assert skill()[-2000:] not in after_work(gc, Chat("anthropic").step("ok").step(use))


def test_of_very_many_skills_the_newest_stay_within_the_budget(gc):
    chat = Chat()
    views = work(gc, chat, [reading(skill(n), f"/skills/{n}/SKILL.md") for n in range(50)])
    assert max(view.tokens for view in views) <= BUDGET
    text = after_work(gc, chat)
    assert [n for n in range(50) if skill(n) in text] in ([47, 48, 49], [46, 47, 48, 49])


def test_a_skill_larger_than_the_budget_is_paged(gc):
    text = skill(words=20_000)
    view = gc.collect(Chat().step(reading(text)).messages, "t")
    assert view.tokens <= BUDGET
    assert gc.span_id(text) in shown(view.messages)


def test_a_skill_read_through_a_shell_stays_for_its_turn(gc):
    chat = Chat().step(Use(skill(), "shell", {"command": "sed -n '1,200p' skills/ports/SKILL.md"}))
    assert skill() in shown(work(gc, chat, logs(60))[-1].messages)
    chat.turn("Done.", "Now something else.")
    assert skill() not in shown(work(gc, chat, logs(60, start=60))[-1].messages)


def test_the_latest_todo_list_stays_when_the_ledger_is_full(gc):
    def todos(done):
        return {"todos": [{"content": prose(n, 10), "status": "done" if n < done else "pending"} for n in range(12)]}

    chat = Chat("anthropic").step("ok")
    chat.step(Use("Updated.", "write_todos", todos(0))).step(Use("Updated.", "write_todos", todos(1)))
    chat.step(Use("Not in parallel.", "write_todos", todos(2), failed=True))
    for n in range(150):
        chat.step(Use("Sent.", f"send_{n % 9}", {"to": f"user{n}", "body": prose(n, 80)}), text=f"Lot {n} is late.")
        view = gc.collect(chat.messages, "t")
    assert json.dumps(todos(1)) in texts(view.messages, "call")
    assert json.dumps(todos(0)) not in texts(view.messages, "call")
