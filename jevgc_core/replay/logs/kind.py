"""What a reader of one kind of log is given, and what it gives."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from jevgc_core.billing import Usage
from jevgc_core.errors import InputError
from jevgc_core.messages.format import MALFORMED
from jevgc_core.replay.transcript import Transcript

NO_MESSAGE = "records that hold no message"
UNREADABLE = "records that cannot be read"
_WRAPPERS = ("data", "runs", "spans")  # an API's page of results


class JsonValue(NamedTuple):
    line: int
    data: Any


@dataclass
class LogFile:
    name: str
    """As errors name it."""
    values: list[JsonValue] = field(default_factory=list)
    syntax_errors: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    """How many records were left out, by a phrase that says which."""

    @property
    def short_name(self) -> str:
        return Path(self.name).name or self.name

    def records(self) -> Iterator[dict[str, Any]]:
        """Give its objects, whether they stand alone, in a list or in a page of results."""
        for _, data in self.values:
            if isinstance(data, dict):
                data = next((data[key] for key in _WRAPPERS if isinstance(data.get(key), list)), [data])
            yield from (record for record in data if isinstance(record, dict))

    @contextmanager
    def skipping_unreadable(self) -> Iterator[None]:
        """Count a record that lacks what its kind requires, and go on with the next."""
        try:
            yield
        except (*MALFORMED, ValueError) as error:
            cause = error if isinstance(error, InputError) else "a field is missing or of the wrong type"
            self.skip_like(UNREADABLE, f"one in {self.short_name}: {cause}")

    def skip_like(self, what: str, example: str, count: int = 1) -> None:
        """Count what was left out, and name the first example of it."""
        known = (phrase for phrase in self.skipped if phrase.startswith(what))
        self.skipped[next(known, f"{what}, such as {example}")] += count


@dataclass
class LoggedRequest:
    """One model call with its whole prompt. Those that continue one another are joined into a transcript."""

    prompt: list[Any]
    reply: list[Any] = field(default_factory=list)
    tools: Sequence[Any] = ()
    model: str | None = None
    at: float | None = None
    usage: Usage | None = None
    response_id: str | None = None
    previous_response_id: str | None = None
    """Set where the provider holds the history, and `prompt` is only what is new."""


class UnknownLogError(InputError):
    """A file is of no kind that can be replayed."""


class LogKind(ABC):
    """A kind of log in JSON."""

    name: str
    skips_broken_lines = True
    """A program's log may be cut off or mixed with other output. In a file that a person wrote, that is an error."""

    @abstractmethod
    def claims(self, record: dict[str, Any]) -> bool:
        """Tell whether a file that holds this record is of this kind."""

    @abstractmethod
    def read(self, log: LogFile) -> Iterable[Transcript | LoggedRequest]:
        """Read a file, and count in `log.skipped` what is left out."""


class StoreKind(ABC):
    """A kind of log that is a database, or a folder whose files belong together."""

    name: str

    @abstractmethod
    def claims(self, path: Path) -> bool:
        """Tell whether a file or a folder is of this kind."""

    @abstractmethod
    def read(self, path: Path, skipped: Counter[str]) -> Iterable[Transcript]:
        """Read it without changing it, and count in `skipped` what is left out."""
