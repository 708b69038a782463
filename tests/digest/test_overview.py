"""What a digest takes first, when a text has several large parts or is full of addresses."""

import json

from jevgc_core.digest import Focus, digest
from jevgc_core.tokens import estimate_tokens


def focus_on(words):
    focus = Focus()
    focus.add(words, 1)
    return focus


def test_rows_that_are_too_large_each_show_their_first_fields():
    def ticket(number):
        body = "\n".join(f"Step {step} calls handler_{number}_{step} in module_{step}.py." for step in range(80))
        return {"id": number, "open": True, "rank": number * 7, "subject": f"Door {number} sticks", "body": body}

    shown = digest(json.dumps([ticket(number) for number in range(5)]), 700, estimate_tokens, lead=True)
    for number in range(5):
        assert (
            f"row {number + 1} of 5:\n id: {number}\n open: true\n rank: {number * 7}\n subject: Door {number}" in shown
        )


def test_a_word_counts_where_it_is_said_and_not_in_every_address():
    lines = [f"link https://shop.example/lamps/page{number} item {number}" for number in range(100)]
    lines += [f"link https://shop.example/rugs/page{number} item {number}" for number in range(300)]
    said = ["we no longer sell lamps here", "we no longer mend lamps here", "we no longer take lamps back"]
    lines[200:350:50] = said
    lines[101:200:2] = [f"link item {'x' * length}" for length in range(4, 54)]
    shown = digest("\n".join(lines), 300, estimate_tokens, focus_on("lamps"))
    assert all(line in shown for line in said)


def test_a_word_that_only_an_address_holds_is_still_found():
    lines = [f"see https://shop.example/rugs/page{number}" for number in range(400)]
    lines[250] = "see https://shop.example/refunds"
    lines[100:200:2] = [f"see https://shop.example/{'x' * length}" for length in range(4, 54)]
    assert lines[250] in digest("\n".join(lines), 80, estimate_tokens, focus_on("refunds"))
