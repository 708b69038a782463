"""What can be said of a result for free: whether it failed, is out of date, or must keep its bytes."""

import json
import re
from collections import Counter
from functools import lru_cache

from jevgc_core.chat import Call
from jevgc_core.excerpts.lines import ERROR_LINE, TRACEBACK
from jevgc_core.history import History, Item

_FILE_KEY = re.compile(r'"(?:\w*_)?(?:path|file|filename|filepath|filePath|fileName)s?":\s*\[?\s*"(?!/api/|/v\d)')
_READS_FILE = re.compile(
    r"""(?:["\s;&|(]|\\n)(?:cat|head|tail|sed|nl|bat|less|more|grep|rg|type|Get-Content|git (?:show|diff))\s"""
    r"[^|;&><]{0,200}?[\w-]\.[A-Za-z]\w{0,9}\b"
)
_FAILED_EXIT = re.compile(r"(?:exit|return)[ _]?(?:code|status)\W{0,4}[1-9]", re.IGNORECASE)
_WRAPPED_ERROR = re.compile(
    r"""\\*["']errors?\\*["']\s*:\s*(?!null|None|false|False|\[\]|\\*"\\*"|''|0|\s)|\btext=["'](?=Error\b)"""
)
_VALUE_END = re.compile(r"""["'](?:\\+n|\s)*(?:\}|, annotations)""")
_ACTS = re.compile(
    r"(?i:(?<![a-z])(?:write|edit|patch|create|add|update|modify|set|delete|remove|cancel|book|send|post|refund|"
    r"transfer|exchange|submit|deploy|save))(?![a-z])"
)
_COMMAND_ACTS = re.compile(
    r"sed -i| >>? ?[\w./-]+\.\w|\b(?:rm|mv|cp|git (?:commit|apply|checkout|push)) |\.write(?:lines)?\("
)
_FILE = re.compile(r"(?<![\w/.:-])(?:[\w.-]{1,60}/){1,8}[\w-]{1,60}\.[a-z]{1,5}\b")
_ERROR_START = re.compile(
    r"\s*(?:<\w+>\s*)*(?:error\b|exception\b|failed\b|fatal\b|[\w.]{1,80}(?:Error|Exception):)", re.I
)
_LONG_PATH = re.compile(r"(?<![\w./:-])[\w./-]{30,300}(?=(?:/[\w.-]+){2})")
_BRIEF_FAILURE = re.compile(
    r"\A\W{0,3}(?:error|fatal|uncaught|panic|unable to|could not|cannot|can't|timed? ?out)\b"
    r"|\A\W*(?:HTTP\S*|status\W*)\s*[45]\d\d\b|\A[45]\d\d [A-Z]|\A[\w.]+(?:Error|Exception)\b"
    r"|permission denied|access denied|command not found|no such file|connection (?:refused|reset)|timed out"
    r"|rate limit exceeded|segmentation fault|unauthori[sz]ed|npm ERR!|an error occurred"
    r"|\bfailed (?:to|with)\b|\A[\d:.,TZ \[\]-]{8,30}(?:ERROR|FATAL)\b"
    r"""|["'](?:status["']: ?["'](?:error|fail)|(?:success|ok)["']: ?false)""",
    re.IGNORECASE,
)
_STACK_TRACE = re.compile(r"(?:Error|Exception)\b[^\n]*\n\s+at \S")
_BRIEF_CHARS, _EDGE_CHARS = 400, 4000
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
    if len(text) < 2000 and "rror" in text and (wrapped := _WRAPPED_ERROR.search(text, 0, 300)):
        value = _VALUE_END.split(text[wrapped.end() :], maxsplit=1)[0]
        return " ".join(re.sub(r"\\+[nt]?", " ", value).split()).strip("\"'{}[], ")
    says_so = _ERROR_START.match(start) or (len(text) <= _BRIEF_CHARS and _BRIEF_FAILURE.search(text))
    traced = f"\n{TRACEBACK}" in f"\n{edges}" or _STACK_TRACE.search(text, 0, 600)
    if not (flagged or says_so or traced or _FAILED_EXIT.search(f"{start}\n{text[-80:]}")):
        return ""
    lines = [line for line in map(str.strip, edges.splitlines()) if line]
    errors = [line for line in lines if ERROR_LINE.match(line)]
    if causes := [line for line in errors if line.startswith("Caused by")]:
        return causes[-1]
    if errors and (traced or not says_so):
        return max(reversed(errors), key=Counter(errors).__getitem__)  # the commonest, else the last
    words = [line for line in lines if not (line[0] == "<" and line[-1] == ">") and not _FAILED_EXIT.match(line)]
    if not words:  # a bare exit code, as from a search with no hit, is an outcome and not an error to remember
        return "failed" * flagged
    return " ".join(words[:3]) if flagged or says_so or traced else words[-1]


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
    """The call on one line. A long one keeps its start, its end and the files that it names between them."""
    if call is None:
        return "a tool"
    text = spell_arguments(call)
    if len(text) > chars:  # the end of a long path says more than its start
        text = _LONG_PATH.sub("…", text if len(text) < _EDGE_CHARS else f"{text[:2000]} {text[-2000:]}")
    text = " ".join(text.split())
    if len(text) > chars + 10:
        start, end = text[: chars * 2 // 3].rpartition(" ")[0] or text[: chars * 2 // 3], text[-chars // 3 :]
        end = end.partition(" ")[2] or end
        files = [name for name in dict.fromkeys(_FILE.findall(text)) if name not in start and name not in end]
        text = " … ".join([start, *files[:2], end])
    return f"{call.name}({text})"


def changes_something(call: Call | None) -> bool:
    """A guess from its name, or from its command."""
    return call is not None and bool(_ACTS.search(call.name) or _COMMAND_ACTS.search(call.arguments, 0, _EDGE_CHARS))
