"""A skill's file is instructions, however it was loaded, so it stays in view."""

import re

from jevgc_core.conversation.history import Item
from jevgc_core.messages import Result
from jevgc_core.messages.calls import files_named, may_print_file
from jevgc_core.planning.situation import Situation

SKILL_FILE = "SKILL.md"
SKILL_FILES_SHARE = 0.4
"""The share of the budget that skills' files may hold, since an agent that reviews skills reads any number."""
_FRONT_MATTER = re.compile(r"^[\s\d→|:]*(?:name|description): ", re.MULTILINE)
_OPENING_CHARS = 500


def is_kept_skill_file(situation: Situation, item: Item) -> bool:
    return bool(_skill_path(situation, item)) and item in kept_skill_files(situation)


def kept_skill_files(situation: Situation) -> set[Item]:
    """Give the newest reading of each skill in view, as far as their share goes."""
    kept, whole, room = set(), set(), situation.budget * SKILL_FILES_SHARE
    in_view = [step for step in situation.layout.live if step.number not in situation.layout.folded]
    for item in (item for step in reversed(in_view) for item in reversed(step.results + step.user)):
        path = _skill_path(situation, item)
        if path and path not in whole and item.tokens <= room:
            kept.add(item)
            room -= item.tokens
            whole.update([path] if _opens_skill(item) else [])
    return kept


def _skill_path(situation: Situation, item: Item) -> str:
    """Give the skill that the item loads, as a tool read it or a framework quoted it, or nothing."""
    if item.role == "user":
        opening = item.text[:_OPENING_CHARS].partition("\n")[0]
        return opening if opening.startswith("<skill") and SKILL_FILE in opening else ""
    if not (item.call and SKILL_FILE in item.call.arguments and isinstance(item.part, Result)):
        return ""
    # A call that writes the file holds more than its answer does.
    if item.part.failed or len(item.text) <= len(item.call.arguments):
        return ""
    arguments = situation.arguments(item)
    path = min((path for path in files_named(arguments) if path.endswith(SKILL_FILE)), default="")
    # A file tool may read it in pages. A shell command that shows a part of it is searching or checking it.
    # Agents that load skills through a shell load them again in each turn that needs them.
    is_this_turn = item.message > situation.history.newest_user_message
    is_loaded = path in arguments.values() or (_opens_skill(item) and is_this_turn)
    return path if may_print_file(arguments) and is_loaded else ""


def _opens_skill(item: Item) -> bool:
    return bool(_FRONT_MATTER.search(item.text, 0, _OPENING_CHARS))
