"""Codex's logs, in `~/.codex/sessions`: a record on each line, and a conversation in each file."""

from collections.abc import Iterator
from typing import Any

from jevgc_core.billing import Usage
from jevgc_core.messages import PLAIN
from jevgc_core.replay.logs.fields import pick, pick_text, time_in, usage_in
from jevgc_core.replay.logs.kind import NO_MESSAGE, LogFile, LogKind
from jevgc_core.replay.logs.spellings import system_messages
from jevgc_core.replay.transcript import Position, Transcript, TranscriptBuilder

_NOT_SENT = ("ghost_snapshot", "other")


class CodexLog(LogKind):
    name = "Codex"

    def claims(self, record: dict[str, Any]) -> bool:
        return record.get("type") in ("session_meta", "response_item") and "payload" in record

    def read(self, log: LogFile) -> Iterator[Transcript]:
        rollout = _Rollout(log)
        for record in log.records():
            with log.skipping_unreadable():
                rollout.add(record)
        yield rollout.finish(log.short_name)


class _Rollout:
    def __init__(self, log: LogFile) -> None:
        self._builder, self._skipped = TranscriptBuilder(), log.skipped
        self._turns: list[Position] = []
        """Where the conversation stood before each message of the user's."""
        self._counts: list[tuple[int, Usage]] = []
        """Each usage, with the number of calls that were logged before it."""
        self._total: Any = None

    def add(self, record: dict[str, Any]) -> None:
        builder = self._builder
        match record.get("type"), record.get("payload", {}):
            case "session_meta", meta:
                builder.system = system_messages(pick(meta, "base_instructions.text")) or builder.system
            case "turn_context", context:
                builder.model = pick_text(context, "model") or builder.model
            case "response_item", item if item["type"] not in _NOT_SENT:
                if item.get("role") == "user":
                    self._turns.append(builder.position())
                builder.add(item, time_in(record))
            case "compacted", compaction:
                summary = [{"role": "user", "content": compaction.get("message") or ""}]
                messages = compaction.get("replacement_history") or summary
                builder.compact([message for message in messages if PLAIN.read(message).parts])
            case "event_msg", {"type": "token_count", "info": {"total_token_usage": total, "last_token_usage": last}}:
                usage = usage_in(_as_responses_usage(last))
                if usage and total != self._total:  # otherwise it repeats the last count
                    self._counts.append((len(builder.calls), usage))
                self._total = total
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0 and self._turns:
                builder.go_back(self._turns[-turns:][0])
                del self._turns[-turns:]
            case _:
                self._skipped[NO_MESSAGE] += 1

    def finish(self, name: str) -> Transcript:
        """Give each count to its call. Some versions log it before the reply, and most after."""
        calls = self._builder.calls
        comes_first = bool(self._counts) and self._counts[0][0] == 0
        for calls_before, usage in self._counts:
            index = calls_before if comes_first else calls_before - 1
            if index < len(calls) and calls[index].usage is None:
                calls[index].usage = usage
            else:
                self._builder.other_usage.append(usage)
        return self._builder.finish(name)


def _as_responses_usage(count: dict[str, Any]) -> dict[str, Any]:
    reads, writes = count.get("cached_input_tokens"), count.get("cache_write_input_tokens")
    return {**count, "input_tokens_details": {"cached_tokens": reads, "cache_write_tokens": writes}}
