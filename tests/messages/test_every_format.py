"""What holds of every codec, over seeded edits of a history that has every kind of part."""

import copy
import json
import random
from dataclasses import replace

import pytest

from jevgc import InputError
from jevgc_core.messages import (
    PLAIN,
    Attachment,
    Edit,
    Reasoning,
    Result,
    Text,
    codec_of,
    read_messages,
    snapshot,
)
from jevgc_core.messages.formats import FORMATS as PRODUCT_FORMATS
from jevgc_core.tokens import estimate_tokens
from tests.core import chats
from tests.messages import samples

WORDS = ["short", "two\nlines", '{"a": 1}', "港口 🚢", "data:text/plain,no", "https://port.example", "\x00\r\n"]


@pytest.fixture(params=samples.ALL, ids=lambda sample: sample.__name__)
def history(request):
    return request.param()


def random_edit(rng, message):
    if message.role == "system":
        return Edit()
    editable = [at for at, part in enumerate(message.parts) if isinstance(part, Text | Result | Attachment)]
    texts = {at: rng.choice(WORDS) for at in editable if rng.random() < 0.5}
    return Edit(
        texts,
        kept_attachments={at: rng.randrange(3) for at in texts},
        appended=rng.choice(["", "A note."]) if message.role == "user" else "",
        drop_signed_reasoning=rng.random() < 0.5,
    )


def edited_items(history, seed):
    codec, rng = codec_of(history), random.Random(seed)
    for item in codec.unpack(history):
        edit = random_edit(rng, codec.read(item))
        yield item, edit, codec.write(item, edit)


def assert_edited(before, after, text, kept):
    assert after.text == text
    if isinstance(before, Result):
        assert (after.call_id, after.failed, after.loads_tools) == (before.call_id, before.failed, before.loads_tools)
        assert after.attachments == before.attachments[:kept]
    elif isinstance(before, Attachment) and before.text:
        assert (after.media_type, after.tokens) == (before.media_type, before.tokens)
    else:
        assert isinstance(after, Text)


def test_a_write_changes_what_the_edit_names_and_nothing_else(history):
    codec = codec_of(history)
    for seed in range(20):
        for item, edit, written in edited_items(history, seed):
            before, after = codec.read(item), codec.read(written)
            assert after.role == before.role
            found = list(after.parts)
            if edit.appended:
                assert after.text.endswith(f"\n{edit.appended}")
                rest = found.pop().text.removesuffix(edit.appended)
                found += [Text(rest.removesuffix("\n"))] if rest else []
            for at, part in enumerate(before.parts):
                if at in edit.texts:
                    assert_edited(part, found.pop(0), edit.texts[at], edit.kept_attachments[at])
                elif not (edit.drop_signed_reasoning and isinstance(part, Reasoning) and part.signed):
                    assert found.pop(0) == part
            assert not found


def test_the_callers_objects_are_untouched_and_a_write_can_be_undone(history):
    codec, before = codec_of(history), repr(history)
    for seed in range(20):
        triples = list(edited_items(history, seed))
        codec.pack([written for _, _, written in triples])
        assert codec.pack([codec.rejoin(item, written) for item, _, written in triples]) == history
    assert repr(history) == before


def test_the_same_edit_makes_the_same_message(history):
    assert list(edited_items(history, 1)) == list(edited_items(history, 1))


def test_a_history_that_is_not_edited_comes_back_as_the_same_objects(history):
    codec = codec_of(history)
    items = [codec.write(item, Edit()) for item in codec.unpack(history)]
    assert list(map(id, codec.pack(items))) == list(map(id, history))


def test_packed_edits_read_as_they_were_written(history):
    codec = codec_of(history)
    for seed in range(20):
        items = [written for _, _, written in edited_items(history, seed)]
        assert read_messages(codec.pack(items)) == list(map(codec.read, items))


def test_nothing_reads_as_empty_and_no_payload_reads_as_text(history):
    for message in read_messages(history):
        assert message.parts
        for part in message.parts:
            assert 0 < part.size(estimate_tokens) < 4000
            assert "iVBOR" not in part.text


def test_each_result_answers_a_call_of_its_own(history):
    waiting = []
    for message in read_messages(history):
        for result in message.results:
            waiting.remove(result.call_id)
        assert not {call.id for call in message.calls} & set(waiting)
        waiting += [call.id for call in message.calls]


def test_a_stored_message_reads_as_it_did(history):
    def stored(value):
        if hasattr(value, "model_dump"):
            return stored(value.model_dump(exclude_unset=True))
        if isinstance(value, dict):
            return {key: stored(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(stored, value))
        return value if isinstance(value, bytes) else json.loads(json.dumps(value))

    codec = codec_of(history)
    loaded = [codec.load(stored(codec.dump(item))) for item in codec.unpack(history)]
    assert list(map(codec.read, loaded)) == read_messages(history) == read_messages(codec.pack(loaded))


def test_a_state_differs_exactly_when_the_message_does(history):
    codec = codec_of(history)
    items = codec.unpack(history)
    known = list(map(snapshot, codec.states(items)))
    assert known == list(codec.states(codec.unpack(history)))
    for seed in range(10):
        for state, (item, _, written) in zip(known, edited_items(history, seed), strict=True):
            if codec.read(item) != codec.read(written):
                assert codec.states([written])[0] != state


def test_system_messages_are_told_without_reading(history):
    codec = codec_of(history)
    for item in codec.unpack(history):
        assert codec.is_system(item) == (codec.read(item).role == "system")


@pytest.mark.parametrize("format", chats.FORMATS + chats.NEW_FORMATS)
@pytest.mark.parametrize("seed", range(10))
def test_any_steps_of_a_chat_make_a_valid_prompt(format, seed):
    rng, chat = random.Random(seed), chats.Chat(format)
    for number in range(12):
        if rng.random() < 0.2:
            chat.turn(f"Answer {number}.", f"Question {number}?")
        else:
            uses = [chats.Use(chats.log(number, 2), failed=rng.random() < 0.2) for _ in range(rng.randint(1, 3))]
            chat.step(*uses, text=rng.choice(["", "Looking."]), signature=rng.choice([None, f"s{number}"]))
    steps, previous = [[]], None
    for item in PLAIN.unpack(chat.messages):
        message = PLAIN.read(item)
        if message.role == "assistant" != previous:
            steps.append([])
        previous = message.role
        texts = {at: "Shortened." for at, part in enumerate(message.parts) if isinstance(part, Result)}
        steps[-1].append(PLAIN.write(item, Edit(texts, drop_signed_reasoning=True)) if rng.random() < 0.5 else item)
    kept = [item for step in [steps[0], *(s for s in steps[1:-1] if rng.random() < 0.5), steps[-1]] for item in step]
    sent = PLAIN.pack(kept)
    chats.assert_valid(sent, chat.messages)
    assert read_messages(sent) == list(map(PLAIN.read, kept))
    assert [result.text for message in read_messages(sent) for result in message.results] == chats.texts(sent, "result")


def test_a_bare_message_reads_the_same_everywhere():
    plain = PLAIN.read({"role": "user", "content": "Hello."})
    assert plain.parts == (Text("Hello."),)
    for format in chats.FORMATS + chats.NEW_FORMATS:
        assert read_messages(chats.Chat(format, "Hello.", system=None).messages) == [plain]
    assert PLAIN.read({"type": "message", "role": "user", "content": "Hello."}) == plain
    assert PLAIN.read({"role": "user", "content": [{"type": "text", "text": "Hello."}], "parts": None}) == plain
    assert PLAIN.read({"role": "system", "content": "Hello."}) == replace(plain, role="system")


@pytest.mark.parametrize(
    ("raw", "shape"),
    [
        ("SECRET", "expected a dict, found str"),
        ({"content": "SECRET"}, "role None.*'content'"),
        ({"role": "robot", "content": "SECRET"}, "role 'robot'"),
        ({"role": "user", "message": "SECRET"}, r"\['role', 'message'\]"),
        ({"type": "human", "data": {"content": "SECRET"}}, "type 'human'"),
        ({"kind": "request", "parts": [{"content": "SECRET"}]}, r"\['kind', 'parts'\]"),
        ({"role": ["user"], "content": "SECRET"}, "a dict"),
    ],
)
def test_an_unknown_shape_is_named_with_the_known_formats_and_without_its_content(raw, shape):
    with pytest.raises(InputError, match=shape) as caught:
        read_messages([raw])
    assert all(format.name in str(caught.value) for format in PRODUCT_FORMATS)
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize("format", ["openai", "anthropic", "aisdk", "strands", "responses", "gemini", "ui"])
def test_a_damaged_message_is_read_or_refused_with_our_own_error(format):
    def containers(value):
        if isinstance(value, dict | list) and value:
            yield value
            for item in value.values() if isinstance(value, dict) else value:
                yield from containers(item)

    rng, refused = random.Random(1), 0
    for _ in range(400):
        damaged = copy.deepcopy(getattr(samples, format)())
        holder = rng.choice(list(containers(damaged)))
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = rng.choice([None, 7, "", "x", [], [7], {}, {"x": None}])
        try:
            messages = read_messages(damaged)
        except InputError:
            refused += 1
            continue
        for message in messages:
            assert len(message.link(b"")) == 16
            assert all(part.ref and part.size(estimate_tokens) >= 0 for part in message.parts)
    assert 0 < refused < 400
