"""A call and its result, read for the ledger: what was asked, how it ended, and what sort of call it was."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from jevgc_core.conversation.history import Item, Step
from jevgc_core.digest import strip_terminal_codes
from jevgc_core.messages.calls import GAP, clip, files_named, may_print_file, spell_call
from jevgc_core.planning.habits import Habits, habits_of
from jevgc_core.planning.outcomes import looks_failed, stated_failure
from jevgc_core.planning.situation import Situation

ARGUMENT_CHARS = 160
"""What a call's line shows of each argument."""
SHORT_RESULT_CHARS = 320
"""A result up to this size is told whole, on the call's line."""
_SHORT_CALL_CHARS = 80
_LEAST_ECHO_CHARS = 40
_ANSWER_CHARS = 2000
_LONGEST_BODY_CHARS = 200_000
_WORD = re.compile(r"(?<![\w/.-])[A-Za-z]{2,}(?![\w/.=])")
_ASKS_USER = re.compile(r"(?<![a-z])(?:ask|question|clarif|human|elicit|user_?input)", re.IGNORECASE)
_WRITING = re.compile(r"\n| >>? ?[\w./]+\.\w|\bsed -i")
_PATCHED_FILE = re.compile(r"^(?:\*\*\*|\+\+\+) (.*\.\w+)$", re.MULTILINE)
_REPLACED_TEXT = re.compile(r"old|search|before|original", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Exchange:
    line: str
    """The call, on one line."""
    kind: tuple[str, ...]
    """Its tool, and the file that it changes or the first words of its command. Calls of one kind do much the same."""
    body: str
    """The result without its tool's usual header and footer."""
    failure: str
    """The tool's own sign of failure, if it gave one."""
    may_have_failed: bool
    files: frozenset[str]
    """The names of the files that it is about, without their folders."""
    written: dict[str, str]
    """The long arguments that its line leaves out or cuts."""
    is_short: bool
    """Whether the result is told whole, on the call's line."""
    reads_file: bool
    changes_files: bool
    """Whether it sends more than it gets back, and names a file."""
    replaced: frozenset[str] | None
    """The lines that it takes out of those files, or None if it does not say."""
    asks_user: bool

    @property
    def ending(self) -> tuple[bool, bool]:
        """How it ended. A failure or a short answer among a tool's many long ones is a rare call too."""
        return self.may_have_failed, self.is_short


def exchanges_of(situation: Situation, steps: Iterable[Step]) -> dict[Item, Exchange]:
    """Read the steps' calls, by their results."""
    habits: dict[str, Habits] = {}
    exchanges = {}
    for step in steps:
        for result in step.results:
            if result.source not in habits:
                habits[result.source] = habits_of(situation, situation.history.by_tool.get(result.source, ()))
            exchanges[result] = _remembered(situation, result, habits[result.source])
    return exchanges


def _remembered(situation: Situation, result: Item, habits: Habits) -> Exchange:
    return situation.remembered((result.call, result.part, habits), lambda: _read(situation, result, habits))


def _read(situation: Situation, result: Item, habits: Habits) -> Exchange:
    arguments = habits.unwrapped(situation.arguments(result))
    body = habits.body(strip_terminal_codes(result.text)) if len(result.text) <= _LONGEST_BODY_CHARS else result.text
    files = files_named(arguments)
    for text in sorted({*arguments.values(), *files}, key=lambda text: (-len(text), text)):
        if len(text) >= _LEAST_ECHO_CHARS and len(body) <= _ANSWER_CHARS and body.strip().count("\n") < 3:
            body = body.replace(text, GAP)
    sent = sum(len(text) for name, text in arguments.items() if text not in files)
    writes = len(body) <= 2 * max(sent, 100) and _writes(arguments)
    is_one_file = len(files) == 1 and "\n" in body.strip()
    reads_file = may_print_file(arguments) and not writes and (is_one_file or len(body) > SHORT_RESULT_CHARS)
    failure = stated_failure(result, is_file=reads_file)

    told = arguments
    if sent > _SHORT_CALL_CHARS:
        told = {name: text for name, text in arguments.items() if name not in habits.routine_arguments or text in files}
        told = told or arguments
    names_its_file = len(told) > 1 and not files.isdisjoint(told.values())
    longest = _SHORT_CALL_CHARS if writes and names_its_file else ARGUMENT_CHARS * 1.2
    long = {name: text for name, text in told.items() if len(text) > longest and text not in files}
    written = {name or "arguments": text for name, text in long.items() if not _REPLACED_TEXT.match(name)}
    if writes and names_its_file and long:  # the two ends of a file's text say little
        told = {name: text for name, text in told.items() if text in files or _is_flag(text)} | {"": GAP}
    elif writes and len(told) == 1 and long and (patched := _PATCHED_FILE.findall(next(iter(long.values())))):
        told = {"": f"{', '.join(dict.fromkeys(patched))} {GAP}"}
    main = max(told.values(), key=len, default="")
    words = _WORD.findall(main, 0, 200)[:2] if len(told) <= 2 and " " in main else []
    return Exchange(
        line=clip(spell_call(result.source, told, ARGUMENT_CHARS), 4 * ARGUMENT_CHARS),
        kind=(result.source, *(sorted(files)[:2] if writes and files else words)),
        body=body,
        failure=failure,
        may_have_failed=bool(failure) or (not reads_file and looks_failed(body)),
        files=frozenset(path.rpartition("/")[2] for path in files),
        written=written,
        is_short=len(body) <= SHORT_RESULT_CHARS and not _is_unexplained(result, failure),
        reads_file=reads_file,
        changes_files=writes and bool(files) and not failure,
        replaced=_replaced_lines(arguments),
        asks_user=_asks_user(result, arguments),
    )


def _is_unexplained(result: Item, failure: str) -> bool:
    """A span that recorded no input sent nothing that we know of, so its answer counts as something read."""
    return result.is_archived and not failure and result.call is not None and result.call.arguments.startswith("#")


def _is_flag(text: str) -> bool:
    return text.isalnum() and len(text) < 12


def _writes(arguments: dict[str, str]) -> bool:
    """Tell whether a call brings text of its own: several lines, a replacement, or a shell's way of writing."""
    return any(
        _REPLACED_TEXT.match(name) or name == "content" or _WRITING.search(text.strip())
        for name, text in arguments.items()
    )


def _replaced_lines(arguments: dict[str, str]) -> frozenset[str] | None:
    """Give the lines of a replacement's old text that its new text lacks, or those that a patch takes out."""
    old = [text for name, text in arguments.items() if _REPLACED_TEXT.match(name)]
    rest = "\n".join(text for name, text in arguments.items() if not _REPLACED_TEXT.match(name))
    if old:
        staying = set(map(str.strip, rest.splitlines()))
        return frozenset(line.strip() for text in old for line in text.splitlines()) - staying
    if "\n@@" in rest:
        return frozenset(line[1:].strip() for line in rest.splitlines() if line.startswith("-"))
    return None


def _asks_user(result: Item, arguments: dict[str, str]) -> bool:
    """Tell whether the result may be the user's own words: a tool that is named for asking, or a question's answer."""
    if _ASKS_USER.search(result.source):
        return True
    questions = (text for text in arguments.values() if " " in text or not text.isascii())
    return len(result.text) <= _ANSWER_CHARS and any(text.rstrip().endswith(("?", "？", "؟")) for text in questions)


def states_failure(situation: Situation, result: Item) -> bool:
    """Tell quickly whether a result says that its call failed, however old it is."""
    if result.failed is None:
        result.failed = bool(stated_failure(result, is_file=may_print_file(situation.arguments(result))))
    return result.failed
