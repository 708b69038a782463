"""Whether a call failed. Only the tool's own flag, exit code or status field is ever told; a guess only ranks."""

import json
import re

from jevgc_core.conversation.history import Item
from jevgc_core.messages import Result

_EDGE_LINES, _EDGE_CHARS, _PARSED_CHARS = 4, 400, 20_000
_EXIT_CODE = re.compile(
    r"[<\[(]?(?:[a-z]+ ){0,3}(?:exit|exited|return)[ _]?(?:with )?(?:code|status)[>:= ]{1,3}(-?\d+)(?:[.)\]]|</\w+>)?",
    re.IGNORECASE,
)
ERROR_LINE = re.compile(r"(?im)^.{0,40}?(?:error|exception|fail|fatal|panic|caused by)")


def looks_failed(body: str) -> bool:
    """Guess from the first line and the last."""
    edges = body[:_EDGE_CHARS].partition("\n")[0], body[-_EDGE_CHARS:].rstrip().rpartition("\n")[2]
    return any(map(ERROR_LINE.match, edges))


def states_exit_code(line: str, place: int) -> bool:
    """Tell whether `stated_failure` reads this line of a result as the exit code."""
    return place < _EDGE_LINES and bool(_EXIT_CODE.fullmatch(line.strip()))


def stated_failure(result: Item, *, is_file: bool, is_only_file: bool = False) -> str:
    """Give the tool's own sign of failure, or nothing.

    A file's fields say nothing of the call that read it. Nor do its lines, where no shell has added its own.
    """
    text = result.text
    edges = text[:_EDGE_CHARS].splitlines()[:_EDGE_LINES] + text[-_EDGE_CHARS:].splitlines()[-1:]
    stated = next(filter(None, (_EXIT_CODE.fullmatch(line.strip()) for line in edges)), None)
    if stated and not is_only_file:
        if int(stated[1]):
            return f"exit code {stated[1]}"
    elif not is_file and text.startswith("{") and len(text) <= _PARSED_CHARS and (field := _failed_field(text)):
        return field
    return "failed" if isinstance(result.part, Result) and result.part.failed else ""


def _failed_field(text: str) -> str:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return ""
    for name, value in fields.items():
        match name.lower().replace("_", ""), value:
            case ("ok" | "success", False) | ("iserror" | "error", True) | ("status", "error" | "failed" | "failure"):
                return f"{name}: {json.dumps(value)}"
            case "status" | "statuscode", int() if 400 <= value < 600:
                return f"{name}: {value}"
            case "exitcode" | "returncode", int() if value:
                return f"{name}: {value}"
            case "error" | "errors", str() | dict() | list() if value:
                return f"{name}: {json.dumps(value, ensure_ascii=False)}" if len(str(value)) < 200 else f"{name}: …"
    return ""
