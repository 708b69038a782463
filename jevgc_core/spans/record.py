"""One tool call or retrieval, as it is handed to the collector."""

from dataclasses import dataclass
from typing import Any

from jevgc_core.errors import InputError
from jevgc_core.messages import to_json

MAX_ID_CHARS = 200


@dataclass(frozen=True)
class SpanRecord:
    """`output` and `input` are text or JSON data. They are copied when the record is observed."""

    name: str
    output: Any = ""
    input: Any = None
    error: str | BaseException | None = None
    thread: str | None = None
    span_id: str | None = None
    """The item's ref, in place of the hash of its text."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise InputError("A SpanRecord's name must be the name of a tool")
        ref = self.span_id
        if ref is not None and not (isinstance(ref, str) and 0 < len(ref) <= MAX_ID_CHARS and ref.isprintable()):
            raise InputError(f"A SpanRecord's span_id must be 1 to {MAX_ID_CHARS} printable characters")

    def text(self) -> str:
        """The output, after the error if the output does not tell it already."""
        output, error = as_text(self.output), self.error or ""
        said = f"{type(error).__name__}: {error}" if isinstance(error, BaseException) else str(error)
        if said in output:
            return output
        return f"{said}\n{output}" if output else said


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="backslashreplace")
    try:
        return to_json(value)
    except (TypeError, ValueError):  # keys that JSON cannot have, or a cycle
        return repr(value)
