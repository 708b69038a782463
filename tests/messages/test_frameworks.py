"""The codecs of LangChain, Vercel's `ai` and Pydantic AI, and how a codec is found."""

import subprocess
import sys

import pytest

from jevgc import InputError
from jevgc_core.messages import PLAIN, Edit, ProviderBlock, Reasoning, Text, codec_of, read_messages, register
from tests.messages import samples
from tests.messages.helpers import only_part, read, text, write
from tests.messages.samples import THINKING

CALL = {"id": "c1", "name": "find", "args": {}}


@pytest.fixture
def langchain():
    return pytest.importorskip("langchain_core.messages")


@pytest.fixture
def pydantic_ai():
    return pytest.importorskip("pydantic_ai.messages")


def test_reading_plain_messages_imports_no_framework_and_no_library_for_files():
    script = """
import sys
from jevgc_core.messages import read_messages
read_messages([{"role": "user", "parts": [{"text": "Hello."}]}])
assert not {"google.genai", "imagesize", "langchain_core", "pydantic_ai", "pypdf"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_codec_is_found_by_the_package_of_a_messages_class(langchain):
    subclass = type("Note", (langchain.HumanMessage,), {"__module__": "someones_app.notes"})
    assert (
        read_messages([{"role": "user", "content": "One."}, subclass("Two."), ("ai", "Three.")])[2].role == "assistant"
    )
    own = type("Own", (), {"__module__": "someones_framework.messages"})
    codec = register("someones_framework", type(PLAIN)())
    assert codec_of([own()]) is codec
    with pytest.raises(InputError, match="must be a list"):
        codec_of("Hello.")


@pytest.mark.parametrize("order", [1, -1])
def test_each_class_of_one_package_has_the_codec_of_its_own_bases(langchain, order):
    module = {"__module__": f"mixed_app{order}.notes"}
    note, plain = type("Note", (langchain.HumanMessage,), module)("One."), type("Plain", (dict,), module)()
    expected = [(note, codec_of([langchain.HumanMessage("One.")])), (plain, PLAIN)]
    for message, codec in expected[::order]:
        assert codec_of([message]) is codec


def test_a_codec_that_is_registered_late_serves_known_classes_and_their_subclasses():
    base = type("Base", (), {"__module__": "late_framework.messages"})
    subclass = type("Note", (base,), {"__module__": "late_app.notes"})
    assert codec_of([subclass()]) is PLAIN
    codec = register("late_framework", type(PLAIN)())
    assert codec_of([subclass()]) is codec


def test_what_langchain_cannot_read_is_named_without_its_content(langchain):
    with pytest.raises(InputError, match="the keys") as caught:
        read_messages([langchain.HumanMessage("Go."), {"words": "SECRET"}])
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize("standard", [False, True], ids=["native blocks", "standard blocks"])
def test_claudes_blocks_read_alike_in_both_of_langchains_forms(langchain, standard):
    caller = {"type": "code_execution_20260120", "tool_id": "s1"}
    citation = {"type": "char_location", "document_index": 0, "cited_text": "late", "document_title": "Notes"}
    content = [
        THINKING,
        {"type": "redacted_thinking", "data": "c2VhbGVk"},
        {"type": "compaction", "content": "So far, nothing."},
        text("It is late.", citations=[citation]),
        {"type": "server_tool_use", "id": "s1", "name": "code_execution", "input": {"code": "await find()"}},
        {"type": "tool_use", "id": "c1", "name": "find", "input": {}, "caller": caller},
    ]
    raw = langchain.AIMessage(content, tool_calls=[CALL], response_metadata={"model_provider": "anthropic"})
    if standard:
        raw = raw.model_copy(update={"content": raw.content_blocks})
    thinking, redacted, compaction, words, program, call = read(raw).parts
    assert [thinking.signed, redacted.signed, compaction.lasting, words.cites] == [True] * 4
    assert program.tie == call.program == "s1"
    assert write(raw, drop_signed_reasoning=True).content == raw.content[2:]


def test_geminis_thinking_stays_in_langchain(langchain):
    raw = langchain.AIMessage([THINKING], tool_calls=[CALL], response_metadata={"model_provider": "google_genai"})
    assert read(raw).parts[0] == Reasoning("Look it up.", signed=False)
    assert write(raw, drop_signed_reasoning=True) is raw


def test_thinking_beside_langchains_content_is_stripped(langchain):
    beside = {"thinking_blocks": [THINKING], "reasoning_content": "Look it up.", "refusal": None}
    raw = langchain.AIMessage("", tool_calls=[CALL], additional_kwargs=beside, id="m1")
    stripped = write(raw, drop_signed_reasoning=True)
    assert stripped == langchain.AIMessage("", tool_calls=[CALL], additional_kwargs={"refusal": None}, id="m1")
    stripped.additional_kwargs["seen"] = True
    assert codec_of([raw]).rejoin(raw, stripped).additional_kwargs == {**beside, "seen": True}


def test_a_langchain_view_that_carries_its_originals_is_unpacked_to_them(langchain):
    from jevgc_langgraph import carried

    history = [langchain.HumanMessage("Go.", id="m1"), langchain.ToolMessage("Long.", tool_call_id="c1", id="m2")]
    state = carried.fold(history, history, [history[0], write(history[1], {0: "Short."})], [0, 1])
    assert state[1].content == "Short."
    assert codec_of(state).unpack(state) == history


def test_a_vercel_result_is_rewritten_for_the_model_and_not_for_code():
    raw = samples.vercel()[-1]
    part = write(raw, {0: "Short."}).parts[0]
    assert (part.get_model_input(), part.result) == ("Short.", {"berth": 4})
    _, call, found, *_ = read(samples.vercel()[2]).parts
    assert call.tie == found.tie == "c3"


def test_a_pydantic_ai_agent_goes_on_from_an_edited_history(pydantic_ai):
    from pydantic_ai import Agent
    from pydantic_ai.models.function import FunctionModel

    seen = []

    def scripted(messages, info):
        seen.append(read_messages(messages))
        part = pydantic_ai.ToolCallPart("find", {}, "c1") if len(seen) == 1 else pydantic_ai.TextPart("Done.")
        return pydantic_ai.ModelResponse([part])

    def find():
        return {"berth": 4}

    agent = Agent(FunctionModel(scripted), system_prompt="Be brief.", tools=[find])
    history = agent.run_sync("Where is it?").all_messages()
    assert [(message.role, message.text) for message in seen[1]] == [
        ("user", "Where is it?"),
        ("assistant", ""),
        ("tool", ""),
    ]
    assert seen[1][2].results[0].text == '{"berth":4}'
    codec = codec_of(history)
    history[0] = codec.write(history[0], Edit(appended="Note."))
    history[2] = codec.write(history[2], Edit({0: "Short."}))
    agent.run_sync("Thanks.", message_history=history)
    assert (seen[2][0].text, seen[2][2].results[0].text) == ("Where is it?\nNote.", "Short.")


def test_pydantic_ais_system_prompts_are_not_the_users_words(pydantic_ai):
    if not hasattr(pydantic_ai.SystemPromptPart, "scope"):
        pytest.skip("this version of Pydantic AI has no prompts for one request")
    system, passing = pydantic_ai.SystemPromptPart("Be brief."), pydantic_ai.SystemPromptPart("Noon.", scope="request")
    lasting, brief, words = read(pydantic_ai.ModelRequest([system, passing, pydantic_ai.UserPromptPart("Go.")])).parts
    assert (lasting.text, lasting.lasting, brief.lasting, words) == ("Be brief.", True, False, Text("Go."))
    alone = read_messages([pydantic_ai.ModelRequest([system]), pydantic_ai.ModelRequest([passing])])
    assert [(message.role, message.expires) for message in alone] == [("system", False), ("system", True)]


def test_what_loads_pydantic_ais_tools_is_kept(pydantic_ai):
    def searched(*names):
        content = {"discovered_tools": [{"name": name} for name in names]}
        return pydantic_ai.ModelRequest([pydantic_ai.ToolSearchReturnPart(content=content, tool_call_id="c1")])

    raw = searched("weigh")
    assert only_part(raw).loads_tools == ("weigh",)
    assert write(raw, {0: "Short."}) == raw
    assert only_part(write(searched(), {0: "Short."})).text == "Short."
    loaded = pydantic_ai.LoadCapabilityReturnPart(content={"instructions": "Weigh twice."}, tool_call_id="c1")
    part = only_part(pydantic_ai.ModelRequest([loaded]))
    assert isinstance(part, ProviderBlock)
    assert part.lasting
    assert "Weigh twice." in part.text


def test_pydantic_ais_native_tools_and_compactions():
    messages = read_messages(samples.pydantic_ai())
    thinking, call, found, *_ = messages[1].parts
    compaction, picture = messages[3].parts
    assert (thinking.signed, call.tie, found.tie) == (True, "s1", "s1")
    assert (compaction.lasting, picture.tokens) == (True, 100)
    assert [result.failed for result in messages[2].results] == [False, False, True]
