"""What a call writes into a file, in the three ways that agents do it: a replacement, a patch or a shell command."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from jevgc_core.messages.calls import GAP

_OLD_TEXT = re.compile(r"old|search|before|original", re.IGNORECASE)
_WRITING = re.compile(r"\n| >>? ?[\w./]+\.\w|\bsed -i")
_ALTERING_TOOL = re.compile("write|edit|replace|patch|delete|remove|move|rename", re.IGNORECASE)
_ALTERING_COMMAND = re.compile(r"(?:^|[;&] *)(?:rm|mv|cp|git (?:checkout|restore|rm|mv)) ")
_PATCHED_FILE = re.compile(r"^(?:\*\*\*|\+\+\+) ([\w ]+: )?(.*\.\w+)$", re.MULTILINE)
_PATCH_FRAME = re.compile(r"^\*\*\* .*\n?", re.MULTILINE)
_HERE_DOCUMENT = re.compile(r"""(<<-? ?['"]?(\w{1,30})\b.{0,300}\n)(?s:.*?)(?:^\s*\2$|\Z)""", re.MULTILINE)


class ChangedLines(NamedTuple):
    """Lines without their indent."""

    removed: frozenset[str]
    added: frozenset[str]


def names_old_text(argument: str) -> bool:
    return bool(_OLD_TEXT.match(argument))


def brings_text(arguments: Mapping[str, str]) -> bool:
    """Tell whether a call brings text of its own: several lines, a replacement, or a shell's way of writing."""
    return any(
        names_old_text(name) or name == "content" or _WRITING.search(text.strip()) for name, text in arguments.items()
    )


def may_alter(tool: str, arguments: Mapping[str, str]) -> bool:
    """Guess whether a call that brings no text changes the files that it names. It only ever adds a warning."""
    return bool(_ALTERING_TOOL.search(tool)) or any(map(_ALTERING_COMMAND.search, arguments.values()))


def change_of(arguments: Mapping[str, str]) -> ChangedLines | None:
    """Give the lines that a replacement or a patch takes out and puts in, or None if the call does not say."""
    old = "\n".join(text for name, text in arguments.items() if names_old_text(name))
    new = "\n".join(text for name, text in arguments.items() if not names_old_text(name))
    if old:
        before, after = (frozenset(map(str.strip, text.splitlines())) for text in (old, new))
        return ChangedLines(before - after, after - before)
    if "\n@@" in new:
        lines = new.splitlines()
        return ChangedLines(*(frozenset(line[1:].strip() for line in lines if line.startswith(sign)) for sign in "-+"))
    return None


def patched_files(text: str) -> str:
    """List the files of a patch, with what it does to them where it says so. For any other text, give nothing."""
    by_label: dict[str, list[str]] = {}
    for label, path in dict.fromkeys(_PATCHED_FILE.findall(text)):
        by_label.setdefault(label, []).append(path)
    return "; ".join(label + ", ".join(paths) for label, paths in by_label.items())


def without_frame(patch: str) -> str:
    """Leave out what a patch of one file says of itself, since the call's line names that file."""
    return _PATCH_FRAME.sub("", patch) if len(_PATCHED_FILE.findall(patch)) == 1 else patch


def without_here_documents(command: str) -> str:
    """Give a shell command with a mark in the place of each text that it feeds in."""
    return _HERE_DOCUMENT.sub(lambda found: f"{found[1].rstrip()} {GAP}", command) if "<<" in command else command
