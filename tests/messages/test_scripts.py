"""A script is told as the call inside it only where it certainly makes that one call."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevgc_core.messages.scripts import inner_call


@given(st.dictionaries(st.from_regex(r"[a-z_]{1,8}", fullmatch=True), st.text() | st.integers() | st.booleans()))
def test_the_arguments_are_those_that_the_script_passes(arguments):
    fields = ", ".join(f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
    call = inner_call(f"const reply = await shop.orders.send({{{fields}}});\nshow({{said: reply.text}})")
    assert call.name == "send"
    assert json.loads(call.arguments) == arguments


@pytest.mark.parametrize(
    "script",
    [
        'if (approved) await api.refund({order: "A-17"})',
        '// await api.refund({order: "A-17"})',
        'for (const each of orders) await api.refund({order: "A-17"})',
        'await api.refund({order: "A-17"}); await api.undo({order: "A-17"})',
        'await api.refund({order: "A-17"}, {dryRun: true})',
        'await api.refund({order: "A-" + number})',
        "await api.refund({order: chosen})",
        'const order = "A-17"; await api.refund(order_2)',
        'await api.refund({order: "A-17',
        'git commit -m "await the review (again)"',
    ],
)
def test_any_other_script_is_left_as_it_is(script):
    assert inner_call(script) is None
