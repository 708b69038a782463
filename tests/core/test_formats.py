"""Only content changes, whatever shape a message has."""

import copy
import json

import anthropic.types
import pytest
from openai.types.chat import ChatCompletionMessage

from jevgc import InputError
from jevgc_core.tokens import estimate_tokens
from tests.core.chats import REF, Chat, Use, assert_valid, log, logs, prose, read_all, rows, shown, texts, work

MARK = {"cache_control": {"type": "ephemeral"}}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA" * 5000}}
HUGE = log(1, 1000)


def with_result(format, **fields):
    chat = Chat(format).step(HUGE)
    result(chat.messages).update(fields)
    return chat


def result(messages):
    last = messages[-1]
    return last if "tool_call_id" in last else last["content"][0].get("toolResult", last["content"][0])


def test_a_short_history_is_sent_as_the_same_objects(gc, chat):
    view = gc.collect(chat.step("fine").messages, "t")
    assert list(map(id, view.messages)) == list(map(id, chat.messages))
    assert view.messages is not chat.messages
    assert view.tokens == view.original_tokens > 0


def test_unknown_fields_and_the_status_carry_over(gc, chat):
    chat.step(Use(HUGE, failed=True))
    result(chat.messages).update(artifact={"rows": [1, 2]}, **MARK)
    chat.messages[-1]["id"] = "m9"
    before = copy.deepcopy(chat.messages)
    sent = gc.collect(chat.messages, "t").messages
    (short,) = texts(sent, "result")
    assert len(short) < len(HUGE) / 4
    assert json.dumps(sent) == json.dumps(before).replace(json.dumps(HUGE), json.dumps(short))
    assert chat.messages == before == gc.restore(sent, "t")


def test_text_blocks_merge_and_keep_their_marker(gc):
    blocks = [{"type": "text", "text": HUGE}, {"type": "text", "text": "the end", **MARK}]
    chat = with_result("anthropic", content=blocks)
    sent = gc.collect(chat.messages, "t").messages
    (block,) = result(sent)["content"]
    assert block["cache_control"] == MARK["cache_control"]
    assert read_all(gc, REF.search(block["text"]).group(), thread="t") == f"{HUGE}\nthe end"
    assert gc.restore(sent, "t") == chat.messages


def test_json_outputs_become_text_and_come_back_as_json(gc):
    value = {"rows": json.loads(rows(1, 30))}
    ai = with_result("aisdk", output={"type": "error-json", "value": value})
    strands = with_result("strands", content=[{"json": value}])
    sent = [gc.collect(chat.messages, chat.format).messages for chat in (ai, strands)]
    assert result(sent[0])["output"]["type"] == "error-text"
    assert result(sent[1])["content"] == [{"text": result(sent[0])["output"]["value"]}]
    assert [gc.restore(sent[0], "aisdk"), gc.restore(sent[1], "strands")] == [ai.messages, strands.messages]


@pytest.mark.parametrize(
    "block",
    [
        lambda text: {
            "type": "search_result",
            "source": "s",
            "title": "t",
            "content": [{"type": "text", "text": text}],
        },
        lambda text: {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}},
        lambda text: {"filename": "a.txt", "line": text},
    ],
    ids=["search results", "documents", "bare data"],
)
def test_data_blocks_are_counted_shortened_and_recalled(gc, block):
    lines = log(1, 200).splitlines()
    reference = {"type": "tool_reference", "tool_name": "weigh"}
    chat = with_result("anthropic", content=[*map(block, lines), reference])
    view = gc.collect(chat.messages, "t")
    assert estimate_tokens(json.dumps(view.messages)) < 4000 < view.original_tokens
    assert reference in result(view.messages)["content"]
    whole = read_all(gc, REF.search(shown(view.messages)).group(), thread="t")
    assert all(line in whole for line in lines)
    assert gc.restore(view.messages, "t") == chat.messages


def test_search_results_that_fit_keep_their_shape(gc):
    content = [{"type": "text", "text": prose(1, 200)}]
    chat = with_result(
        "anthropic", content=[{"type": "search_result", "source": "s", "title": "t", "content": content}]
    )
    assert gc.collect(chat.messages, "t").messages == chat.messages


@pytest.mark.parametrize("format", ["anthropic", "strands"])
def test_images_count_towards_the_budget_and_restore_brings_them_back(new_gc, format):
    gc, chat = new_gc(6000), Chat(format)
    for at in range(12):
        image = IMAGE if format == "anthropic" else {"image": {"format": "png", "source": {"bytes": bytes([at, 255])}}}
        result(chat.step(f"shot {at}").messages)["content"] = [chat._text(f"shot {at}"), image]
        view = gc.collect(chat.messages, "t")
        assert 1 <= str(view.messages).count("'source'") <= 3
        assert image in result(view.messages)["content"]
    assert new_gc(6000).restore(view.messages, "t") == chat.messages


def test_a_text_file_sent_as_bytes_is_counted_by_its_text(new_gc):
    document = {"document": {"format": "txt", "name": "log", "source": {"bytes": HUGE.encode()}}}
    view = new_gc(100_000).collect([{"role": "user", "content": [{"text": "Read it."}, document]}], "t")
    assert view.tokens >= estimate_tokens(HUGE)


@pytest.mark.parametrize("format", ["anthropic", "strands"])
@pytest.mark.parametrize("keeps_the_view", [False, True])
def test_a_moving_cache_marker_costs_no_rewrite_and_leaves_no_copies(new_gc, format, keeps_the_view):
    gc, chat = new_gc(100_000), Chat(format)
    for at in range(7):
        chat.step(rows(at))
        marked = copy.deepcopy(chat.messages)
        if format == "anthropic":
            result(marked).update(MARK)
        else:
            marked[-1]["content"].append({"cachePoint": {"type": "default"}})
        view = gc.collect(marked, "t")
        assert str(view.messages).count("'cache") == str(view.messages[-1]).count("'cache") == 1
        assert not view.collected
        assert view.tokens < view.original_tokens
        if keeps_the_view:
            chat.messages = copy.deepcopy(view.messages)
            result(chat.messages).pop("cache_control", None)
            del chat.messages[-1]["content"][1:]


def test_a_marker_put_on_a_shortened_message_is_sent(gc):
    sent = copy.deepcopy(gc.collect(with_result("anthropic").messages, "t").messages)
    result(sent).update(MARK)
    assert gc.collect(sent, "t").messages == sent


def test_the_sdks_own_objects_may_stand_in_the_history(new_gc):
    openai_chat, claude_chat = Chat("openai"), Chat("anthropic")
    for chat in (openai_chat, claude_chat):
        for text in logs(12):
            said = chat.step(text).messages[-2]
            if chat is openai_chat:
                chat.messages[-2] = ChatCompletionMessage(**said)
            else:
                said["content"] = [anthropic.types.ToolUseBlock(**block) for block in said["content"]]
            view = new_gc().collect(chat.messages, chat.format)
        assert view.tokens <= 4000 < view.original_tokens
        assert view.messages[-2] is chat.messages[-2]
        plain = json.loads(json.dumps(chat.messages, default=lambda model: model.model_dump(exclude_unset=True)))
        restored = new_gc().restore(view.messages, chat.format)
        assert json.loads(json.dumps(restored, default=lambda model: model.model_dump(exclude_unset=True))) == plain


def test_fields_that_are_null_change_nothing(gc):
    chat = Chat()
    for text in logs(10):
        chat.step(text)
    padded = [{"tool_call_id": None, "tool_calls": None, "function_call": None, **message} for message in chat.messages]
    sent = gc.collect(padded, "padded").messages
    assert [m["content"] for m in sent] == [m["content"] for m in gc.collect(chat.messages, "clean").messages]


@pytest.mark.parametrize("field", [{"reasoning_content": HUGE}, {"function_call": {"name": "f", "arguments": HUGE}}])
def test_what_is_sent_beside_the_content_is_counted(new_gc, field):
    messages = Chat().turn("Yes.", "Go on.").messages
    messages[-2].update(field)
    assert new_gc(100_000).collect(messages, "t").tokens > estimate_tokens(HUGE)


def test_a_system_message_in_the_middle_outlasts_its_step(gc):
    chat = Chat().step(log(99))
    chat.messages.append({"role": "developer", "content": "Answer in Dutch."})
    sent = work(gc, chat, logs(20))[-1].messages
    assert {"role": "developer", "content": "Answer in Dutch."} in sent
    assert gc.restore(sent, "t") == chat.messages


def test_a_users_words_beside_a_result_stay_the_users(gc):
    chat = Chat("anthropic").step(HUGE)
    chat.messages[-1]["content"].append({"type": "text", "text": "Stop, use the Hamburg depot."})
    for view in work(gc, chat, logs(15)):
        assert_valid(view.messages, chat.messages)
        assert texts(view.messages, "user")[-1] == "Stop, use the Hamburg depot."


def test_an_orphan_result_makes_no_more_orphans(gc):
    chat = Chat()
    chat.messages.append({"role": "tool", "tool_call_id": "lost", "content": log(99)})
    sent = work(gc, chat, logs(15))[-1].messages
    assert_valid([message for message in sent if message.get("tool_call_id") != "lost"], chat.messages)


def test_call_ids_may_repeat(gc):
    chat = Chat()
    for text in logs(15):
        chat.calls = 0
        view = gc.collect(chat.step(Use(text, arguments={"about": text[:8]})).messages, "t")
    assert texts(view.messages, "result")[-1] == text
    assert gc.restore(view.messages, "t") == chat.messages


def test_arguments_may_nest_200_deep(gc, chat):
    arguments = json.loads('{"a":' * 200 + "1" + "}" * 200)
    sent = work(gc, chat.step(Use(log(99), arguments=arguments)), logs(10))[-1].messages
    assert gc.restore(sent, "t") == chat.messages


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ("hello", "must be a list"),
        (None, "must be a list"),
        (["hello"], "expected a dict"),
        ([{"content": "hi"}], "role None"),
        ([{"role": "user", "content": "hi"}, {"role": "robot", "content": "hi"}], "message 2.*'robot'"),
        ([{"role": "user", "content": 7}], "found int"),
        ([{"role": "user", "content": [{"type": "text"}]}], "text"),
        ([{"role": "assistant", "tool_calls": [{"id": "c"}]}], "name"),
    ],
)
def test_what_is_not_a_history_is_refused_with_its_cause(gc, messages, cause):
    with pytest.raises(InputError, match=cause):
        gc.collect(messages, "t")


@pytest.mark.parametrize(
    "messages", [[], [{"role": "system", "content": "Be brief."}], [{"role": "user", "content": ""}]]
)
def test_a_history_with_nothing_to_collect_passes(gc, messages):
    assert gc.collect(messages).messages == messages
