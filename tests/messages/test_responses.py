"""The items of OpenAI's Responses API."""

import pytest

from jevgc_core.messages import Call, ProviderBlock, read_messages
from tests.messages import samples
from tests.messages.helpers import base64, only_part, png, read, write


def test_the_models_items_are_the_assistants_and_outputs_are_the_tools():
    for sample in (samples.responses, samples.responses_objects):
        assert [message.role for message in read_messages(sample())] == ["user", *["assistant"] * 7, *["tool"] * 4]


def test_each_kind_of_call_has_a_name_and_arguments():
    calls = [call for message in read_messages(samples.responses()) for call in message.calls]
    assert calls == [
        Call("c1", "find", '{"crate":7}'),
        Call("c2", "sql", "select 1"),
        Call("c3", "shell", '{"commands": ["ls", "ls"]}'),
        Call("c4", "computer", '{"type": "screenshot"}'),
    ]


@pytest.mark.parametrize(
    ("item", "role", "lasting"),
    [
        ({"type": "compaction", "encrypted_content": "c2Vh" * 100}, "assistant", True),
        ({"type": "tool_search_output", "tools": [{"type": "function", "name": "weigh"}]}, "tool", True),
        ({"type": "additional_tools", "role": "developer", "tools": [{"name": "weigh"}]}, "system", True),
        ({"type": "configuration_update", "reasoning": {"effort": "low"}}, "tool", True),
        ({"type": "compaction_trigger"}, "tool", False),
        ({"type": "item_reference", "id": "rs_1"}, "assistant", False),
        ({"id": "rs_1"}, "assistant", False),
        ({"type": "teleport_call", "call_id": "c1", "to": "berth 4"}, "assistant", False),
        ({"type": "teleport_call_output", "call_id": "c1", "output": "Arrived."}, "tool", False),
    ],
)
def test_any_other_item_is_the_providers_own_on_the_right_side(item, role, lasting):
    part = only_part(item)
    assert isinstance(part, ProviderBlock)
    assert (read(item).role, part.lasting) == (role, lasting)
    assert part.text


def test_a_program_ties_its_calls_and_its_output():
    program = {"type": "program", "id": "pr_1", "call_id": "p1", "code": "await find()", "fingerprint": "f"}
    caller = {"type": "program", "caller_id": "p1"}
    call = {"type": "function_call", "call_id": "c1", "name": "find", "arguments": "{}", "caller": caller}
    output = {"type": "program_output", "id": "po_1", "call_id": "p1", "result": "4", "status": "completed"}
    assert only_part(program).tie == only_part(call).program == only_part(output).tie == "p1"


def test_an_approval_ties_the_request_the_answer_and_the_call():
    items = [
        {"type": "mcp_approval_request", "id": "a1", "name": "find", "arguments": "{}"},
        {"type": "mcp_approval_response", "approval_request_id": "a1", "approve": True},
        {"type": "mcp_call", "id": "m1", "approval_request_id": "a1", "name": "find", "output": "Berth 4."},
    ]
    assert [only_part(item).tie for item in items] == ["a1"] * 3


def test_generated_images_and_screenshots_are_counted_by_their_size():
    made = only_part({"type": "image_generation_call", "id": "i1", "result": base64(png(560, 280))})
    assert (made.text, made.tokens) == ("image_generation_call", 200)
    assert only_part(samples.responses()[-1]).tokens == 100


def test_reasoning_stays_and_is_counted_though_it_is_encrypted():
    item = samples.responses()[1]
    assert (only_part(item).signed, only_part(item).tokens) == (False, 16)
    assert write(item, drop_signed_reasoning=True) is item


def test_each_commands_output_keeps_its_own_outcome():
    runs = [
        {"stdout": "a.txt", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}},
        {"stdout": "", "stderr": "Waiting.", "outcome": {"type": "timeout"}},
    ]
    item = {"type": "shell_call_output", "call_id": "c1", "output": runs}
    assert only_part(item).text == "[command 1, exit code 0]\na.txt\n[command 2, timed out]\nWaiting."
    assert only_part(item).failed
    assert not only_part(item | {"output": runs[:1]}).failed
    assert write(item, {0: "Short."})["output"] == [
        runs[0] | {"stdout": ""},
        runs[1] | {"stdout": "Short.", "stderr": ""},
    ]


def test_new_text_is_input_text():
    picture = {"type": "input_image", "file_id": "file_1"}
    words = {"type": "input_text", "text": "Note."}
    assert write({"role": "user", "content": [picture]}, appended="Note.")["content"] == [picture, words]
    assert write({"type": "function_call_output", "call_id": "c1", "output": [picture]}, {0: "Note."})["output"] == [
        words
    ]
