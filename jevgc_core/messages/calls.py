"""Reading a tool call: its arguments, the files that it names, and a line that tells it."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from jevgc_core.messages import Call
from jevgc_core.messages.scripts import inner_call

GAP = "…"
_SCANNED_CHARS = 20_000
_FILE_KEY = re.compile(r"(?:path|file|file_?name)s?$", re.IGNORECASE)
_FILE = re.compile(r"(?<![\w./-])[\w./-]{0,200}\w\.[a-z][a-z\d]{0,4}(?![\w(/.-])")
# At the start of a command, since after a pipe these programs read another's output.
_PRINTS_FILE = re.compile(
    r"""(?:^|[\n;&("'`])\s*(?:sudo )?(?:cat|head|tail|sed|awk|nl|bat|less|more|grep|rg|jq|type|Get-Content"""
    r"|git (?:show|diff|grep|blame))\s"
)


class Action(NamedTuple):
    """What a call does."""

    arguments: dict[str, str]
    inner_tool: str = ""
    """If the call is a script that only calls another tool, that tool. The arguments are then its own."""

    def within(self, tool: str, line: str) -> str:
        """Put an inner call's line into that of the `tool` which ran the script."""
        return f"{tool}({GAP}{line}{GAP})" if self.inner_tool else line


def action_of(call: Call) -> Action:
    arguments = _named_texts(call.arguments)
    inner = inner_call(*arguments.values()) if len(arguments) == 1 else None
    return Action(_named_texts(inner.arguments), inner.name) if inner else Action(arguments)


def _named_texts(arguments: str) -> dict[str, str]:
    """Give each argument as text. Arguments that are not a JSON object have the empty name."""
    try:
        values = json.loads(arguments, parse_float=_Number)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        return {"": arguments}
    return {name: _as_text(value) for name, value in values.items()}


class _Number(float):
    """A decimal that remembers how it was written, as `10.50` is."""

    def __init__(self, written: str) -> None:
        self.written = written


def _as_text(value: object) -> str:
    if isinstance(value, _Number):
        return value.written
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def files_named(arguments: Mapping[str, str]) -> set[str]:
    """Give the files that a call is about: its arguments that are called so, or else whatever looks like one."""
    if named := {text for name, text in arguments.items() if _FILE_KEY.search(name) and not text.startswith("[")}:
        return named
    return {path for text in arguments.values() for path in _FILE.findall(text, 0, _SCANNED_CHARS)}


def may_print_file(arguments: Mapping[str, str]) -> bool:
    """Tell whether the result may be a file's text, which the agent has to quote exactly to edit it."""
    if "method" in arguments:  # its path is that of an HTTP request
        return False
    return any(
        _FILE_KEY.search(name) or _PRINTS_FILE.search(text, 0, _SCANNED_CHARS) or _FILE.fullmatch(text)
        for name, text in arguments.items()
    )


def spell_call(name: str, arguments: Mapping[str, str], chars: int) -> str:
    """Write a call on one line, with no argument much longer than `chars`."""
    if len(arguments) == 1 and " " in (only := next(iter(arguments.values()))):
        return f"{name}({clip(only, chars)})"
    pairs = [f"{key}={clip(text, chars)}" if key else clip(text, chars) for key, text in arguments.items()]
    return f"{name}({', '.join(pairs)})"


def describe(call: Call | None, chars: int = 120) -> str:
    """Tell a call in one short line, as the label of its result."""
    if call is None:
        return "a tool"
    action = action_of(call)
    line = spell_call(action.inner_tool or call.name, action.arguments, chars)
    return action.within(call.name, clip(line, 2 * chars))


def clip(text: str, chars: int) -> str:
    """Put a text on one line. A long one keeps its start and its end, cut between words where it has any."""
    text = text.strip()
    if len(text) > chars * 1.2:
        start, end = text[: chars * 2 // 3], text[-(chars // 3) :]
        text = f"{start.rpartition(' ')[0] or start} {GAP} {end.partition(' ')[2] or end}"
    return "\\n".join(line.strip() for line in text.splitlines()) or '""'
