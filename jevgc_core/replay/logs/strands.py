"""What Strands' session managers save: a folder with a file for each message, or one of snapshots."""

from base64 import b64decode
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jevgc_core.replay.logs.fields import pick, time_in
from jevgc_core.replay.logs.files import open_json
from jevgc_core.replay.logs.kind import UNREADABLE, LogFile, LogKind, StoreKind
from jevgc_core.replay.logs.spellings import system_messages
from jevgc_core.replay.logs.states import SavedState, add_message, add_states
from jevgc_core.replay.transcript import Transcript, TranscriptBuilder


class StrandsSnapshot(LogKind):
    name = "a Strands snapshot"

    def claims(self, record: dict[str, Any]) -> bool:
        return _is_snapshot(record)

    def read(self, log: LogFile) -> Iterator[Transcript]:
        yield _from_snapshots(filter(_is_snapshot, log.records())).finish(log.short_name)


class StrandsFolder(StoreKind):
    name = "Strands' session folders"

    def claims(self, path: Path) -> bool:
        """Take the folder of one agent in one session."""
        return (path / "snapshots" / "snapshot_latest.json").is_file() or any(path.glob("messages/message_*.json"))

    def read(self, path: Path, skipped: Counter[str]) -> Iterator[Transcript]:
        folders = path.resolve().parts
        if (path / "snapshots").is_dir():
            snapshots = _records(sorted(path.glob("snapshots/**/snapshot_*.json")), skipped)
            builder = _from_snapshots(filter(_is_snapshot, snapshots))
            name = "/".join([*folders[-4:-3], *folders[-1:]])
        else:
            builder = _from_messages(path, skipped)
            name = "/".join([*folders[-3:-2], *folders[-1:]])
        if builder.history:
            yield builder.finish(name)


def _is_snapshot(record: dict[str, Any]) -> bool:
    return "scope" in record and isinstance(pick(record, "data.messages"), list)


def _from_snapshots(snapshots: Iterable[dict[str, Any]]) -> TranscriptBuilder:
    builder = TranscriptBuilder()
    ordered = sorted(snapshots, key=lambda snapshot: time_in(snapshot) or 0)
    for snapshot in ordered[-1:]:
        builder.system = system_messages(pick(snapshot, "data.system_prompt", "data.systemPrompt"))
    add_states(builder, (SavedState(_with_bytes(one["data"]["messages"]), time_in(one)) for one in ordered))
    return builder


def _from_messages(folder: Path, skipped: Counter[str]) -> TranscriptBuilder:
    """The folder keeps every message. Of those that the agent stopped sending, it only has the final number."""
    records = sorted(_records(folder.glob("messages/message_*.json"), skipped), key=lambda one: one["message_id"])
    agent = next(_records(folder.glob("agent.json"), skipped), {})
    window = len(records) - (pick(agent, "conversation_manager_state.removed_message_count") or 0)
    builder = TranscriptBuilder()
    for record in records:
        if len(builder.history) > window:
            builder.compact(None)
        add_message(builder, _with_bytes(record.get("redact_message") or record["message"]), time_in(record))
    return builder


def _records(paths: Iterable[Path], skipped: Counter[str]) -> Iterator[dict[str, Any]]:
    for log in map(open_json, paths):
        if log.syntax_errors or not log.values:
            skipped[UNREADABLE] += 1
        else:
            yield from log.records()


def _with_bytes(value: Any) -> Any:
    """Undo the encoding in which Strands saves bytes."""
    match value:
        case {"__bytes_encoded__": True, "data": str(data)}:
            return b64decode(data)
        case dict():
            return {key: _with_bytes(member) for key, member in value.items()}
        case list():
            return list(map(_with_bytes, value))
    return value
