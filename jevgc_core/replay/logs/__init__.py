"""Read agents' logs into transcripts. To add a kind of log, write its file and name it in a list here."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from jevgc_core.errors import InputError, MissingExtraError
from jevgc_core.limits import MAX_CONVERSATIONS, check_depth, check_history
from jevgc_core.messages.format import MALFORMED
from jevgc_core.replay.logs.claude_code import ClaudeCodeLog
from jevgc_core.replay.logs.codex import CodexLog
from jevgc_core.replay.logs.files import open_json
from jevgc_core.replay.logs.gateways import RequestLog
from jevgc_core.replay.logs.joining import Joiner
from jevgc_core.replay.logs.kind import LogFile, LoggedRequest, LogKind, StoreKind, UnknownLogError
from jevgc_core.replay.logs.langfuse import LangfuseExport
from jevgc_core.replay.logs.langgraph import LangGraphCheckpoints
from jevgc_core.replay.logs.langsmith import LangSmithExport
from jevgc_core.replay.logs.message_lists import TOO_MANY, MessageLists, without_repeats
from jevgc_core.replay.logs.opentelemetry import OpenTelemetryExport
from jevgc_core.replay.logs.responses import ResponsesRuns
from jevgc_core.replay.logs.strands import StrandsFolder, StrandsSnapshot
from jevgc_core.replay.transcript import Transcript

_MESSAGE_LISTS = MessageLists()
LOG_KINDS: list[LogKind] = [
    ClaudeCodeLog(),
    CodexLog(),
    LangSmithExport(),
    LangfuseExport(),
    OpenTelemetryExport(),
    ResponsesRuns(),
    RequestLog(),
    StrandsSnapshot(),
    _MESSAGE_LISTS,
]
"""The first that claims one of a file's records reads it."""
STORE_KINDS: list[StoreKind] = [LangGraphCheckpoints(), StrandsFolder()]

KNOWN_KINDS = "The known kinds are: " + "; ".join(
    [kind.name for kind in LOG_KINDS] + [kind.name for kind in STORE_KINDS]
)
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".log", ".gz")
_OTHER_FILES = "files of no known kind"


@dataclass
class LogReader:
    """Reads one file or folder, and keeps count of what it leaves out."""

    kinds: Counter[str] = field(default_factory=Counter)
    """How many logs of each kind were read."""
    skipped: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    """Each names a file that could not be read, and the cause."""
    _joiner: Joiner = field(default_factory=Joiner)

    def read(self, source: Path | LogFile) -> Iterator[Transcript]:
        """Give the conversations one by one. Calls that were logged singly are joined over a whole folder."""
        name, found = str(source) if isinstance(source, Path) else source.name, 0
        with self._reporting(name):
            for transcript in self._read_all(source):
                found += 1
                yield transcript
            if not found and not self.errors:
                cause = f"Skipped: {self.what_was_skipped()}" if self.kinds else KNOWN_KINDS
                raise InputError(f"{name}: it holds no conversation. {cause}")

    def what_was_skipped(self) -> str:
        return "; ".join(f"{what} ({count:,})" for what, count in (+self.skipped).most_common()) or "nothing"

    def notes(self, name: str) -> list[str]:
        """Say what was left out of the logs that were read, if anything."""
        return [f"Skipped in {name}: {self.what_was_skipped()}."] if self.kinds and +self.skipped else []

    def _read_all(self, source: Path | LogFile) -> Iterator[Transcript]:
        if isinstance(source, Path) and source.is_dir() and not _store_kind(source):
            yield from self._read_folder(source)
        else:
            yield from self._read_one(source)
        yield from self._joined()

    def _read_folder(self, folder: Path) -> Iterator[Transcript]:
        lists: list[Transcript] = []
        for path in _logs_in(folder, self.skipped):
            with self._reporting(str(path)):
                try:
                    lists_before = self.kinds[_MESSAGE_LISTS.name]
                    transcripts = list(self._read_one(path))
                except UnknownLogError:
                    self.skipped[_OTHER_FILES] += 1
                    continue
                if len(transcripts) == 1 and self.kinds[_MESSAGE_LISTS.name] > lists_before:
                    lists += transcripts  # it may be one request, which the next file continues
                else:
                    yield from transcripts
        yield from without_repeats(lists, self.skipped)

    def _read_one(self, source: Path | LogFile) -> Iterator[Transcript]:
        if isinstance(source, Path) and (store := _store_kind(source)):
            yield from _within_limits(store.read(source, self.skipped), str(source))
            self.kinds[store.name] += 1
            return
        log = open_json(source) if isinstance(source, Path) else source
        kind = _log_kind(log)
        log.skipped = self.skipped
        if log.syntax_errors:
            first_line = log.syntax_errors[0].partition(":")[0]
            log.skip_like("lines that are not JSON", f"{first_line} of {log.short_name}", len(log.syntax_errors))
        transcripts = []
        for found in kind.read(log):
            if isinstance(found, LoggedRequest):
                with log.skipping_unreadable():
                    self._joiner.add(found, log.short_name)
            else:
                transcripts.append(found)
        self.kinds[kind.name] += 1
        yield from transcripts if kind is _MESSAGE_LISTS else _within_limits(transcripts, log.name)

    def _joined(self) -> Iterator[Transcript]:
        conversations = self._joiner.conversations()
        totals, numbers = Counter(source for source, _ in conversations), Counter[str]()
        transcripts = []
        for source, builder in conversations:
            numbers[source] += 1
            transcripts.append(builder.finish(f"{source}#{numbers[source]}" if totals[source] > 1 else source))
        return _within_limits(transcripts, next(iter(totals), ""))

    @contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        try:
            yield
        except (InputError, MissingExtraError) as error:
            self.errors.append(str(error) if str(error).startswith(name) else f"{name}: {error}")
        except OSError as error:
            self.errors.append(f"{error.filename or name}: {error.strerror}")
        except (*MALFORMED, ValueError):
            self.errors.append(f"{name}: it is damaged: a record lacks a field, or has one of the wrong type")


def read_transcripts(source: Path | LogFile) -> list[Transcript]:
    """Give every conversation in a file or a folder. An `InputError` names the file, the line and the cause."""
    reader = LogReader()
    transcripts = list(reader.read(source))
    if reader.errors:
        raise InputError(reader.errors[0])
    return transcripts


def _logs_in(folder: Path, skipped: Counter[str]) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=_in_natural_order):
        if _store_kind(path) or (path.is_file() and path.suffix.lower() in _SUFFIXES):
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _logs_in(path, skipped)
        else:
            skipped[_OTHER_FILES] += 1


def _in_natural_order(path: Path) -> str:
    """Put `request_2` before `request_10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)


def _store_kind(path: Path) -> StoreKind | None:
    return next((kind for kind in STORE_KINDS if kind.claims(path)), None)


def _log_kind(log: LogFile) -> LogKind:
    kind = next((kind for kind in LOG_KINDS if any(map(kind.claims, log.records()))), None)
    if not kind and any(isinstance(data, list) and data and isinstance(data[0], list) for _, data in log.values):
        kind = _MESSAGE_LISTS
    if kind and (kind.skips_broken_lines or not log.syntax_errors):
        return kind
    if log.syntax_errors and (kind or "not JSON" in log.syntax_errors[0]):
        raise InputError(f"{log.name}, {log.syntax_errors[0]}")
    what = "it is not a log of a known kind" if log.values or log.syntax_errors else "it is empty"
    raise UnknownLogError(f"{log.name}: {what}. {KNOWN_KINDS}")


def _within_limits(transcripts: Iterable[Transcript], name: str) -> Iterator[Transcript]:
    for number, transcript in enumerate(transcripts, 1):
        if number > MAX_CONVERSATIONS:
            raise InputError(f"{name}: {TOO_MANY}")
        try:
            check_history(transcript.messages)
            check_depth(transcript.tools)
        except InputError as error:
            raise InputError(f"{name}, conversation {number}: {error}") from error
        if transcript.messages:
            yield transcript
