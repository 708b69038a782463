"""Claude Code's logs, in `~/.claude/projects`: a record on each line, and a conversation in each file."""

from collections.abc import Iterator
from typing import Any

from jevgc_core.messages import PLAIN
from jevgc_core.messages.raw import blocks_of, dig
from jevgc_core.replay.logs.fields import pick, pick_text, time_in, usage_in
from jevgc_core.replay.logs.kind import NO_MESSAGE, LogFile, LogKind
from jevgc_core.replay.transcript import LoggedCall, Position, Transcript, TranscriptBuilder

_MADE_UP = "<synthetic>"  # the model of a reply that Claude Code wrote itself, such as an error


class ClaudeCodeLog(LogKind):
    name = "Claude Code"

    def claims(self, record: dict[str, Any]) -> bool:
        return record.get("type") in ("user", "assistant") and dig(record, "message", "role") == record["type"]

    def read(self, log: LogFile) -> Iterator[Transcript]:
        session = _Session(log)
        is_sub_agent = all(_is_side_chain(record) for record in log.records() if self.claims(record))
        for record in log.records():
            if _is_side_chain(record) and not is_sub_agent:
                log.skipped["records of sub-agents"] += 1
                continue
            with log.skipping_unreadable():
                session.add(record)
        yield session.builder.finish(log.short_name)


def _is_side_chain(record: dict[str, Any]) -> bool:
    is_progress = dig(record, "data", "type") == "agent_progress"
    return is_progress or bool(pick(record, "isSidechain", "parent_tool_use_id"))


class _Session:
    """Records are taken in the file's order. Their tree is unsound, so it only tells where the user went back."""

    def __init__(self, log: LogFile) -> None:
        self.builder, self._skipped = TranscriptBuilder(), log.skipped
        self._calls: dict[str, LoggedCall] = {}
        self._positions: dict[str, Position] = {}
        """Where the conversation stood after each record."""

    def add(self, record: dict[str, Any]) -> None:
        if record.get("uuid") in self._positions:
            self._skipped["records that repeat an earlier one"] += 1
            return
        match record:
            case {"type": "assistant", "message": {"model": model}} if model == _MADE_UP:
                self._skipped["replies that no model wrote"] += 1
            case {"type": "assistant", "message": message}:
                self._add_reply(message)
            case {"type": "user", "isCompactSummary": True, "message": message}:
                self.builder.compact([_readable("user", message["content"])])
            case {"type": "user", "message": message}:
                self._add_user(_readable("user", message["content"]), record)
            case {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt}}:
                self.builder.append(_readable("user", prompt), time_in(record))
            case {"type": "system", "subtype": "compact_boundary"}:
                self.builder.compact([])
            case {"type": "system", "subtype": "microcompact_boundary"}:
                self.builder.compact(None)
            case _:
                self._skipped[NO_MESSAGE] += 1
        if uuid := pick_text(record, "uuid"):
            self._positions[uuid] = self.builder.position()

    def _add_reply(self, logged: dict[str, Any]) -> None:
        """A reply is logged block by block, and results may come between its lines."""
        content = logged["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else list(blocks_of(content))
        message = _readable("assistant", blocks)
        if call := self._calls.get(logged.get("id") or ""):
            call.reply[0]["content"] += blocks
        else:
            self.builder.model = pick_text(logged, "model")
            call = self._calls[logged.get("id") or str(len(self._calls))] = self.builder.begin_call()
            self.builder.add(message)
        call.usage = call.usage or usage_in(logged.get("usage"))

    def _add_user(self, message: dict[str, Any], record: dict[str, Any]) -> None:
        parent = self._positions.get(record.get("parentUuid") or "")
        is_typed = not record.get("isMeta") and PLAIN.read(message).role == "user"
        if is_typed and parent and self._has_replied_since(parent):
            self.builder.go_back(parent)
        self.builder.append(message, time_in(record))

    def _has_replied_since(self, position: Position) -> bool:
        since = position.history.source[position.history.length :]
        return any(message["role"] == "assistant" for message in since)


def _readable(role: str, content: Any) -> dict[str, Any]:
    message = {"role": role, "content": content}
    PLAIN.read(message)
    return message
