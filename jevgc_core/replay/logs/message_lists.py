"""Conversations as lists of messages, in any format that the codecs read or as LangChain serialises them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from jevgc_core.errors import InputError
from jevgc_core.limits import MAX_CONVERSATIONS, MAX_MESSAGES, check_depth, check_history
from jevgc_core.messages import PLAIN
from jevgc_core.messages.format import MALFORMED
from jevgc_core.replay.logs.bodies import PROMPT_KEYS, system_in, tools_in
from jevgc_core.replay.logs.fields import pick, pick_text, time_in
from jevgc_core.replay.logs.joining import Joiner
from jevgc_core.replay.logs.kind import LogFile, LoggedRequest, LogKind
from jevgc_core.replay.logs.spellings import langchain_fields, plain_messages
from jevgc_core.replay.logs.states import add_message
from jevgc_core.replay.transcript import Transcript, TranscriptBuilder

TOO_MANY = f"it holds more than the limit of {MAX_CONVERSATIONS:,} conversations; split it"
_MOSTLY = 0.9  # a request may also end in the start of a reply
_SHAPES = 'expected a list of messages, or an object with one under "messages"'
_LISTS = (*PROMPT_KEYS, "values.messages", "channel_values.messages", "checkpoint.channel_values.messages")


class MessageLists(LogKind):
    name = "lists of messages (OpenAI, Anthropic, Gemini, AI SDK, Strands or LangChain)"
    skips_broken_lines = False

    def claims(self, record: dict[str, Any]) -> bool:
        return _is_message(record) or _is_run(record)

    def read(self, log: LogFile) -> Iterator[Transcript]:
        """The file holds one conversation, a list of them, one on each line, or one message on each line."""
        if _is_message(log.values[0].data):
            for line, message in log.values[:MAX_MESSAGES]:
                _transcript([message], "", f"{log.name}, line {line}")
            yield _transcript([value.data for value in log.values], log.short_name, log.name)
            return
        runs = list(islice(_runs(log), MAX_CONVERSATIONS + 1))
        if len(runs) > MAX_CONVERSATIONS:
            raise InputError(f"{log.name}: {TOO_MANY}")
        names = (
            f"{log.short_name}#{number}" if len(runs) > 1 else log.short_name for number in range(1, len(runs) + 1)
        )
        transcripts = []
        for name, (where, run) in zip(names, runs, strict=True):
            state = _state_in(run)
            if pick(state, "config.configurable") and not pick(state, *_LISTS):
                log.skipped["states that hold no messages"] += 1
            else:
                transcripts.append(_transcript(state, name, where))
        yield from without_repeats(transcripts, log.skipped)


def without_repeats(transcripts: Sequence[Transcript], skipped: Counter[str]) -> Sequence[Transcript]:
    """Count each call once where some lists only continue others: they are requests, or copies of a growing history."""
    if len(transcripts) < 2:
        return transcripts
    if sum(map(_awaits_reply, transcripts)) >= _MOSTLY * len(transcripts):
        joiner = Joiner()
        for one in transcripts:
            joiner.add(LoggedRequest(one.messages, tools=one.tools, model=one.model, at=one.saved_at), one.name)
        joined = [builder.finish(name) for name, builder in joiner.conversations()]
        if any(len({call.position.history.length for call in one.calls}) > 1 for one in joined):
            return joined
    ends, starts = [], set()
    for transcript in transcripts:
        link = b""
        for raw in transcript.messages:
            starts.add(link)
            link = PLAIN.read(raw).link(link)
        ends.append(link)
    longest = [transcript for transcript, end in zip(transcripts, ends, strict=True) if end not in starts]
    skipped["histories that another one continues"] += len(transcripts) - len(longest)
    return longest


def _awaits_reply(transcript: Transcript) -> bool:
    return PLAIN.read(transcript.messages[-1]).role != "assistant"


def _runs(log: LogFile) -> Iterator[tuple[str, Any]]:
    """Give each conversation, with where it stands."""
    for line, data in log.values:
        where = f"{log.name}, line {line}"
        if isinstance(data, list) and data and _is_run(data[0]) and _state_in(data) is data:
            yield from ((f"{where}, conversation {number}", run) for number, run in enumerate(data, 1))
        else:
            yield where, data


def _state_in(data: Any) -> Any:
    """LangGraph's `StateSnapshot` is a tuple of the state, the next nodes, the config and more."""
    match data:
        case [dict(values), list(), {"configurable": _} as config, *_]:
            return {"values": values, "config": config}
    return data


def _is_message(data: Any) -> bool:
    if not isinstance(data, dict) or "messages" in data:
        return False
    return "role" in data or "call_id" in data or langchain_fields(data) is not None


def _is_run(data: Any) -> bool:
    if isinstance(data, list):
        return not data or not isinstance(data[0], str)
    if not isinstance(data, dict) or _is_message(data):
        return False
    return "messages" in data or isinstance(pick(data, *_LISTS), list)


def _transcript(run: Any, name: str, where: str) -> Transcript:
    fields = run if isinstance(run, dict) else {"messages": run}
    logged = pick(fields, *_LISTS)
    try:
        if not isinstance(logged, list):
            raise InputError("it has no messages" if fields.get("messages") == [] else _SHAPES)
        messages, system = plain_messages(logged), system_in(fields)
        check_history(messages)
        check_history(system)
        builder = TranscriptBuilder(tools=tools_in(fields), model=pick_text(fields, "model"))
        check_depth(builder.tools)
        for message in PLAIN.unpack([*system, *messages]):
            add_message(builder, message)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    except MALFORMED as error:
        raise InputError(f"{where}: one of its messages lacks a field that its format requires") from error
    given = fields.get("id", pick(fields, "thread_id", "config.configurable.thread_id"))
    transcript = builder.finish(str(given) if isinstance(given, str | int) and given != "" else name)
    return replace(transcript, messages=[*system, *messages], saved_at=time_in(fields))
