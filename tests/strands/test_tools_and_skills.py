from itertools import pairwise

import pytest
from pydantic import BaseModel
from strands import tool
from strands.middleware import InvokeModelStage

from jevgc import ToolSelector
from jevgc_strands import JevHooks
from tests.history_faults import TASK, call, plan, reads, rewrites
from tests.providers.agents import within_reach
from tests.providers.base import Call, Reply
from tests.providers.clients import STRANDS, STRANDS_OPENAI
from tests.search.helpers import DESCRIPTIONS
from tests.strands.helpers import READ, rig

OURS = {"recall", "find_tools", "call_tool"}
WEATHER = "What is the weather forecast for Oslo?"
REFUND = "Please handle the customs refund claim for this parcel."


def load(name):
    return Reply(calls=[Call("load_skill", {"name": name})])


def named(name, description):
    @tool(name=name, description=description)
    def run() -> str:
        return f"{name} ran"

    return run


def selecting(run, select_tools=2, tools=(), **options):
    catalog = [READ, *(named(*entry) for entry in DESCRIPTIONS.items()), *tools]
    return run.agent(tools=catalog, hooks=[JevHooks(run.gc, select_tools=select_tools)], **options)


@pytest.mark.parametrize("client", STRANDS, ids=str)
def test_the_list_is_short_and_stays_as_it_is(client):
    with rig(plan(call("get_forecast"), Reply("Shall I look again?")), client, budget=50_000) as run:
        agent = selecting(run)
        for text in (WEATHER, "ok, do it", "Send an email message to Ann about the outcome."):
            agent(text)
    first, *later = (list(request.tools) for request in run.sent)
    assert {*OURS, "get_forecast"} <= set(first)
    assert len(first) <= 5
    assert later == [first] * 3
    assert ["send_email" in within_reach(request) for request in run.sent] == [False, False, False, True]


def test_a_found_tool_becomes_active_and_survives_collections():
    script = plan(call("find_tools", query="translate text into another language"), *reads(14), call("translate_text"))
    with rig(script) as run:
        selecting(run)(WEATHER)
    assert "translate_text" not in run.sent[0].tools
    assert all({*OURS, "translate_text"} <= within_reach(request) for request in run.sent[1:])
    assert run.gc.stats().collections
    assert run.sent[-1].texts("tool")[-1] == "translate_text ran"


def test_the_list_shrinks_only_with_a_collection():
    with rig(plan(*[Reply("done")] * 4, *reads(14)), thinking=False) as run:
        agent = selecting(run, 1)
        for text in (
            WEATHER,
            "Resize this picture image to scale.",
            "Play some music, any song.",
            "Book an airline flight seat.",
        ):
            agent(text)
        agent("Read the shipping log page by page.")
    shrunk = [pair for pair in pairwise(run.sent) if set(pair[0].tools) - set(pair[1].tools)]
    assert shrunk
    assert run.gc.stats().calls == len(run.sent)
    assert all(set(old.texts("tool")) - set(new.texts("tool")) for old, new in shrunk)
    assert set(run.sent[-1].tools) == {*OURS, "read"}


def test_a_hidden_tool_runs_but_one_that_the_application_removed_is_not_found():
    def forbid(context):
        return context.replace(tool_specs=[spec for spec in context.tool_specs if spec["name"] != "refund_payment"])

    with rig(plan(call("play_song"), call("find_tools", query="refund payment"))) as run:
        agent = selecting(run)
        agent.add_middleware(InvokeModelStage.Input, forbid)
        agent(WEATHER)
    assert run.sent[1].texts("tool")[0].startswith("play_song ran")
    assert "play_song" in within_reach(run.sent[1])
    assert "refund_payment" not in run.sent[-1].tools
    assert "refund_payment" not in run.sent[-1].text


def test_forced_structured_hand_off_and_always_active_tools_are_never_hidden():
    class Verdict(BaseModel):
        gate: int

    with rig(plan(call("Verdict", gate=1)), STRANDS_OPENAI) as run:
        expert = run.agent(name="expert", description="Knows about tax.").as_tool(delegate=True)
        agent = selecting(run, ToolSelector(top_k=1, always_active=["run_query"]), [expert])
        agent.add_middleware(InvokeModelStage.Input, lambda c: c.replace(tool_choice={"tool": {"name": "play_song"}}))
        agent(WEATHER, structured_output_model=Verdict)
    assert set(run.sent[0].tools) == {*OURS, "get_forecast", "Verdict", "expert", "run_query", "play_song"}


def write_skill(folder, name, description):
    (folder / f"{name}.md").write_text(f"---\nname: {name}\ndescription: {description}\n---\n{body_of(name)}")


def body_of(name):
    return "\n".join(f"Rule {n} of {name}: check field {n * 13}." for n in range(30))


@pytest.fixture
def skills(tmp_path):
    folder = tmp_path / "skills"
    folder.mkdir()
    write_skill(folder, "customs-refund", "Handle a customs refund claim for a parcel")
    write_skill(folder, "poems", "Write a rhyming poem or sonnet")
    return folder


@pytest.mark.parametrize("client", STRANDS, ids=str)
def test_a_skill_is_hinted_without_breaking_the_cache_and_stays_once_loaded(client, skills):
    with rig(plan(load("customs-refund"), *reads(14)), client) as run:
        agent = run.agent(hooks=[JevHooks(run.gc, skills=skills)])
        agent(REFUND)
        agent("ok")
    [hinted] = {request.texts("user")[0] for request in run.sent}
    assert hinted.startswith(REFUND)
    assert "'customs-refund'" in hinted
    assert agent.messages[0]["content"] == [{"text": REFUND}]
    assert 1 <= rewrites(run.sent) <= run.gc.stats().collections
    assert all(body_of("customs-refund") in request.text for request in run.sent[1:])


def test_the_next_turn_sees_a_changed_folder_and_another_agent_no_loaded_skill(skills):
    loads = [load(name) for name in ("taxes", "customs-refund")]
    with rig(plan(Reply("done"), *loads)) as run:
        hooks = JevHooks(run.gc, skills=skills)
        agent = run.agent(hooks=[hooks])
        agent(REFUND)
        (skills / "customs-refund.md").unlink()
        write_skill(skills, "taxes", "File a yearly tax return")
        agent("File my yearly tax return.")
        run.agent(hooks=[hooks])(TASK)
    *mine, other = run.sent
    assert rewrites(mine) == 0
    assert "'taxes'" in mine[-1].texts("user")[-1]
    assert body_of("taxes") in mine[-1].text
    assert mine[-1].texts("tool")[-1].startswith("No skill has that name")
    assert "taxes" not in other.text
