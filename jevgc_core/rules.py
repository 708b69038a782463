"""What can be said of a result for free: whether it failed, is out of date, or must keep its bytes."""

import json
import re
from functools import lru_cache

from jevgc_core.digest.lines import ERROR_LINE
from jevgc_core.history import History, Item
from jevgc_core.messages import Call

_FILE_KEY = re.compile(r'"(?:\w*_)?(?:path|file|filename|filepath|filePath|fileName)s?":\s*\[?\s*"(?!/api/|/v\d)')
_READS_FILE = re.compile(
    r"""(?:["\s;&|(]|\\n)(?:cat|head|tail|sed|nl|bat|less|more|grep|rg|type|Get-Content|git (?:show|diff))\s"""
    r"[^|;&><]{0,200}?[\w-]\.[A-Za-z]\w{0,9}\b"
)
_FAILED_EXIT = re.compile(r"(?:exit|return)[ _]?(?:code|status)\W{0,4}[1-9]", re.IGNORECASE)
_JSON_ERROR = re.compile(r"""\s*\{[^{\[]{0,80}?["']errors?["']\s*:\s*(?!null|None|false|False|\[\]|""|''|0|\s)""")
_ERROR_START = re.compile(
    r"\s*(?:<\w+>\s*)*(?:error\b|exception\b|failed\b|fatal\b|[\w.]{1,80}(?:Error|Exception):)", re.I
)
_LONG_PATH = re.compile(r"(?<![\w./:-])[\w./-]{30,300}(?=(?:/[\w.-]+){2})")
_TRACEBACK = "Traceback (most recent call last)"
_EDGE_CHARS = 4000
ERROR_CHARS = 160


def names_file(call: Call | None) -> bool:
    """The agent may have to quote such a result to edit the file."""
    if call is None:
        return False
    arguments = call.arguments[:2000]
    return bool(_FILE_KEY.search(arguments) or _READS_FILE.search(arguments))


def is_stale(item: Item, history: History) -> bool:
    """It is empty, or the same call has a newer answer."""
    newest = history.answers[item.call.name, item.call.arguments] if item.call else item
    return newest is not item or (item.tokens < 8 and item.text.strip() in ("", "[]", "{}", "null", "None"))


def error_of(item: Item) -> str:
    """The line that says what went wrong, or nothing if nothing did."""
    if item.error is None:
        item.error = _error_line(item.text, item.failed)[:ERROR_CHARS]
    return item.error


def _error_line(text: str, flagged: bool) -> str:
    start = text[:200]
    edges = text if len(text) <= 2 * _EDGE_CHARS else f"{text[:_EDGE_CHARS]}\n{text[-_EDGE_CHARS:]}"
    says_so = _ERROR_START.match(start) or _JSON_ERROR.match(start)
    if not (flagged or says_so or f"\n{_TRACEBACK}" in f"\n{edges}" or _FAILED_EXIT.search(f"{start}\n{text[-80:]}")):
        return ""
    lines = [line for line in map(str.strip, edges.splitlines()) if line]
    errors = [line for line in lines if ERROR_LINE.match(line)]
    if errors and not (says_so and _TRACEBACK not in edges):
        return errors[-1]
    words = [line for line in lines if not (line[0] == "<" and line[-1] == ">") and not _FAILED_EXIT.match(line)]
    # A bare exit code, as from a search with no hit, is an outcome and not an error to remember.
    return (words[0] if flagged or says_so else words[-1]) if words else "failed" * flagged


@lru_cache(maxsize=256)
def _spelt(arguments: str) -> str:
    try:
        values = json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments
    if not isinstance(values, dict):
        return arguments
    texts = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for key, value in values.items()
    }
    if len(texts) == 1 and " " in (only := next(iter(texts.values()))):
        return only
    return ", ".join(f"{key}={text}" for key, text in sorted(texts.items(), key=lambda pair: len(pair[1]) > 200))


def spell_arguments(call: Call) -> str:
    """Arguments as a person would write them, with the long ones last."""
    return _spelt(call.arguments) if len(call.arguments) < 20_000 else _spelt.__wrapped__(call.arguments)


def describe(call: Call | None, chars: int = 120) -> str:
    if call is None:
        return "a tool"
    arguments = spell_arguments(call)
    if len(arguments) > chars:  # the end of a long path says more than its start
        arguments = _LONG_PATH.sub("…", arguments[: 8 * chars])
    return f"{call.name}({' '.join(arguments[:chars].split())}{'…' * (len(arguments) > chars)})"
