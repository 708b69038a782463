"""A call and its result, read for the ledger: what was asked, how it ended, and what sort of call it was."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from jevgc_core.conversation.history import Item, Step
from jevgc_core.digest import strip_terminal_codes
from jevgc_core.messages.calls import GAP, clip, files_named, may_print_file, spell_call
from jevgc_core.planning import edits
from jevgc_core.planning.habits import Habits, habits_of
from jevgc_core.planning.outcomes import looks_failed, stated_failure
from jevgc_core.planning.situation import Situation

ARGUMENT_CHARS = 160
"""What a call's line shows of each argument."""
SHORT_RESULT_CHARS = 320
"""A result up to this size is told whole, on the call's line."""
_SHORT_CALL_CHARS = 60
_LEAST_ECHO_CHARS = 40
_ANSWER_CHARS = 2000
_LONGEST_BODY_CHARS = 200_000
_WORD = re.compile(r"(?<![\w/.-])[A-Za-z]{2,}(?![\w/.=])")
_LIST = re.compile(r'\A\[[{"]|(?:^ *(?:[-*]|\d+[.)]) .*\n+){2}', re.MULTILINE)
_CHECKLIST = re.compile(r"(?:^ *[-*] \[.\] .*\n+){2}", re.MULTILINE)
_ASKS_USER = re.compile(
    r"(?<![a-z])(?:ask|question|clarif|human|elicit|confirm|approval|user_?input|prompt_?user)", re.IGNORECASE
)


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
    change: edits.ChangedLines | None
    """What it takes out of those files and puts in, if it says."""
    asks_user: bool
    sets_list: bool
    """Whether it hands over a list, such as a plan or the things to do."""
    subject: tuple[str, str]
    """Its tool and its first argument, by which a second try is known."""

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
    return situation.memo.remembered((result.call, result.part, habits), lambda: _read(situation, result, habits))


def _read(situation: Situation, result: Item, habits: Habits) -> Exchange:
    action = situation.action(result)
    tool, arguments = action.inner_tool or result.source, habits.unwrapped(action.arguments)
    commands = {name: edits.without_here_documents(text) for name, text in arguments.items()}
    files = files_named(commands) or files_named(arguments)
    is_by_path = not files.isdisjoint(arguments.values())
    is_list = not is_by_path and commands == arguments and _holds_list(arguments)
    files = set() if is_list else files  # a plan only mentions them
    body = _body(result, habits, {*arguments.values(), *files})
    sent = sum(len(text) for text in arguments.values() if text not in files)
    is_altering = edits.brings_text(arguments) or (bool(files) and edits.may_alter(tool, arguments))
    writes = len(body) <= 2 * max(sent, 100) and is_altering
    is_one_file = len(files) == 1 and "\n" in body.strip()
    reads_file = may_print_file(commands) and not writes and (is_one_file or len(body) > SHORT_RESULT_CHARS)
    failure = stated_failure(result, is_file=reads_file, is_only_file=reads_file and is_by_path)
    may_have_failed = bool(failure) or (not reads_file and looks_failed(body))
    change = edits.change_of(arguments) if writes else None

    unusual = {name: text for name, text in arguments.items() if text in files or not habits.is_routine(name, text)}
    told, written = _parted(unusual or arguments, files if writes else set(), change)
    is_checklist = writes and not change and any(map(_CHECKLIST.search, written.values()))
    main = max(told.values(), key=len, default="")
    words = _WORD.findall(main, 0, 200)[:2] if len(told) <= 2 and " " in main else []
    line = clip(spell_call(tool, told, ARGUMENT_CHARS * (3 if change else 1)), 4 * ARGUMENT_CHARS)
    return Exchange(
        line=action.within(result.source, f"{line[:-1]}, {GAP})" if 0 < len(unusual) < len(arguments) else line),
        kind=(tool, *(sorted(files)[:2] if writes and files else words)),
        body=body,
        failure=failure,
        may_have_failed=may_have_failed,
        files=frozenset(path.rpartition("/")[2] for path in files),
        written=written,
        is_short=len(body) <= SHORT_RESULT_CHARS and not _is_unexplained(result, failure),
        reads_file=reads_file,
        changes_files=writes and bool(files) and not failure,
        change=change,
        asks_user=_asks_user(result, arguments),
        sets_list=bool(written) and (is_list or is_checklist) and not may_have_failed,
        subject=(tool, next(iter(arguments.values()), "")),
    )


def _holds_list(arguments: dict[str, str]) -> bool:
    texts = [text for text in arguments.values() if len(text) > ARGUMENT_CHARS]
    return any(_LIST.search(text) and not edits.patched_files(text) for text in texts)


def _body(result: Item, habits: Habits, sent: set[str]) -> str:
    """Give a result without its boilerplate, and a short one without the long arguments that it echoes."""
    if len(result.text) > _LONGEST_BODY_CHARS:
        return result.text
    body = habits.body(strip_terminal_codes(result.text))
    if len(body) <= _ANSWER_CHARS and body.strip().count("\n") < 3:
        for text in sorted(sent, key=lambda text: (-len(text), text)):
            body = body.replace(text, GAP) if len(text) >= _LEAST_ECHO_CHARS else body
    return body


def _parted(
    arguments: dict[str, str], written_files: set[str], change: edits.ChangedLines | None
) -> tuple[dict[str, str], dict[str, str]]:
    """Part a call's arguments into those for its line, and the long ones that may be quoted below it."""
    named = [text for text in arguments.values() if text in written_files]
    longest = _SHORT_CALL_CHARS if named else ARGUMENT_CHARS * 1.2
    long = {name: text for name, text in arguments.items() if len(text) > longest and text not in written_files}
    only_removes = change is not None and not any(change.added - written_files)
    if named and long:  # the two ends of a file's text say little
        rest = {name: text for name, text in arguments.items() if text not in named and not _is_flag(text)}
        flags = {name: text for name, text in arguments.items() if _is_flag(text)}
        quoted = {name: text for name, text in rest.items() if edits.names_old_text(name) == only_removes}
        return {"": ", ".join(named), **flags}, quoted
    if written_files and len(arguments) == 1 and long:
        [(name, text)] = long.items()
        if patched := edits.patched_files(text):
            return {"": patched}, {name or "arguments": edits.without_frame(text)}
    told = {name: edits.without_here_documents(text) for name, text in arguments.items()}
    quoted = {name: text for name, text in arguments.items() if name in long or text != told[name]}
    return told, {name or "arguments": text for name, text in quoted.items() if not edits.names_old_text(name)}


def _is_unexplained(result: Item, failure: str) -> bool:
    """A span that recorded no input sent nothing that we know of, so its answer counts as something read."""
    return result.is_archived and not failure and result.call is not None and result.call.arguments.startswith("#")


def _is_flag(text: str) -> bool:
    return text.isalnum() and len(text) < 12


def _asks_user(result: Item, arguments: dict[str, str]) -> bool:
    """Tell whether the result may be the user's own words: a tool that is named for asking, or a question's answer."""
    if _ASKS_USER.search(result.source):
        return True
    # Beside a command or a path, a question is only a note. Beside a list, it offers a choice.
    texts = [text for text in arguments.values() if not _is_flag(text) and not text.startswith("[")]
    is_question = [text.rstrip().endswith(("?", "？", "؟")) and (" " in text or not text.isascii()) for text in texts]
    return len(result.text) <= _ANSWER_CHARS and any(is_question) and all(is_question)


def states_failure(situation: Situation, result: Item) -> bool:
    """Tell quickly whether a result says that its call failed, however old it is."""
    if result.failed is None:
        arguments = situation.arguments(result)
        is_file = may_print_file(arguments)
        is_only_file = is_file and not files_named(arguments).isdisjoint(arguments.values())
        result.failed = bool(stated_failure(result, is_file=is_file, is_only_file=is_only_file))
    return result.failed
