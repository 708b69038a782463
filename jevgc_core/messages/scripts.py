"""Some agents reach every tool through one that runs JavaScript. What happened is then the call inside the script."""

import json
import re
from typing import NamedTuple

_STRING = r'"(?:[^"\\]|\\.)*'
_DECLARED = r"(?:const|let|var) (\w+) ?= ?"
# No branch, loop or other statement comes before the call, so the script does make it, and makes it once.
_OPENING = re.compile(rf'\s*(?:{_DECLARED}({_STRING}");\s*)?(?:{_DECLARED}|[\w.]+\()?await (?:\w+\.)*(\w+)\(\s*')
_STRING_OR_KEY = re.compile(rf'{_STRING}"?|\b(\w{{1,60}})(?= ?:)')
_CLOSING = re.compile(r"\s*\)(?:(?!await).){0,120}", re.DOTALL)


class InnerCall(NamedTuple):
    name: str
    arguments: str
    """A JSON object, or the one text that it is given."""


def inner_call(script: str) -> InnerCall | None:
    """Give the call of a script that only makes one, with a literal argument, and hands on the answer."""
    opening = _OPENING.match(script)
    if not opening:
        return None
    variable, text, _, name = opening.groups()
    rest = script[opening.end() :].rstrip()
    if variable:
        if not rest.startswith(variable):
            return None
        rest = text + rest.removeprefix(variable)
    as_json = _STRING_OR_KEY.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], rest)
    try:
        argument, end = json.JSONDecoder().raw_decode(as_json)
    except (ValueError, RecursionError):
        return None
    if not _CLOSING.fullmatch(as_json, end):
        return None
    return InnerCall(name, argument if isinstance(argument, str) else as_json[:end])
