"""Gemini's contents."""

import pytest

from jevgc_core.messages import PLAIN, Edit, read_messages
from tests.messages import samples
from tests.messages.helpers import only_part, read, write


def call(name, **arguments):
    return {"functionCall": {"name": name, "args": arguments}}


def answer(name, **response):
    return {"functionResponse": {"name": name, "response": response}}


def content(role, *parts):
    return {"role": role, "parts": list(parts)}


CALLS = [call("find", crate=1), call("weigh", crate=1), call("find", crate=2)]
ANSWERS = [answer("weigh", output="12 kg"), answer("find", output="Berth 1"), answer("find", output="Berth 2")]


@pytest.mark.parametrize("calls_apart", [False, True])
@pytest.mark.parametrize("answers_apart", [False, True])
def test_calls_without_ids_pair_by_name_and_order_within_each_step(calls_apart, answers_apart):
    said = [content("model", part) for part in CALLS] if calls_apart else [content("model", *CALLS)]
    answered = [content("user", part) for part in ANSWERS] if answers_apart else [content("user", *ANSWERS)]
    calls, pairs = {}, []
    for message in read_messages([content("user", {"text": "Go."}), *(said + answered) * 2]):
        calls.update((call.id, f"{call.name} {call.arguments}") for call in message.calls)
        pairs += [(calls.pop(result.call_id), result.text) for result in message.results]
    expected = [('weigh {"crate": 1}', "12 kg"), ('find {"crate": 1}', "Berth 1"), ('find {"crate": 2}', "Berth 2")]
    assert pairs == expected * 2


def test_an_edit_of_a_renumbered_content_is_sent_without_our_numbering():
    items = PLAIN.unpack([content("model", *CALLS), content("user", ANSWERS[1]), content("user", ANSWERS[2])])
    sent = PLAIN.pack([*items[:2], PLAIN.write(items[2], Edit({0: "Short."}))])
    assert sent[2] == content("user", answer("find", output="Short."))


@pytest.mark.parametrize(
    ("response", "text", "failed", "key"),
    [
        ({"output": "Berth 4"}, "Berth 4", False, "output"),
        ({"result": [4]}, "[4]", False, "result"),
        ({"berth": 4}, '{"berth": 4}', False, "output"),
        ({"error": None}, '{"error": null}', False, "output"),
        ({"error": "No crate."}, "No crate.", True, "error"),
        ({"error": "No crate.", "code": 4}, '{"error": "No crate.", "code": 4}', True, "error"),
    ],
)
def test_a_response_stays_an_object(response, text, failed, key):
    raw = content("user", answer("find", **response))
    assert (read(raw).role, only_part(raw).text, only_part(raw).failed) == ("tool", text, failed)
    assert write(raw, {0: "Short."}) == content("user", answer("find", **{key: "Short."}))


def test_thoughts_and_their_signatures_stay():
    raw = samples.gemini()[1]
    assert write(raw, drop_signed_reasoning=True) is raw


def test_every_spelling_reads_alike():
    def said(history):
        return [[(type(part), part.size(len)) for part in message.parts] for message in read_messages(history)]

    assert said(samples.gemini()) == said(samples.gemini_objects()) == said(samples.gemini_snake_case())


def test_the_sdk_reads_a_rewritten_text_file_in_either_spelling():
    types = pytest.importorskip("google.genai.types")
    for sample in (samples.gemini, samples.gemini_snake_case, samples.gemini_objects):
        written = types.Content.model_validate(write(sample()[0], {2: "Page 1 of 港口."}))
        assert written.parts[2].inline_data.data.decode() == "Page 1 of 港口."


def test_the_sdks_objects_stay_its_objects():
    types = pytest.importorskip("google.genai.types")
    picture = types.Part.from_bytes(data=samples.PICTURE, mime_type="image/png")
    written = write(types.UserContent(["Go.", picture]), {1: "[An image.]"}, appended="Note.")
    assert written == types.UserContent(["Go.", "[An image.]", "Note."])
    answered = types.Content(role="user", parts=[types.Part.from_function_response(name="find", response={"a": 1})])
    assert write(answered, {0: "Short."}).parts[0].function_response.response == {"output": "Short."}
    assert read(PLAIN.load(PLAIN.dump(types.ModelContent("Done.")))).role == "assistant"
