"""Read skills: Markdown files that open with YAML frontmatter."""

import json
import logging
import os
import re
from pathlib import Path
from typing import Any, TypedDict

import yaml

from jevgc_core.errors import InputError

logger = logging.getLogger("jevgc")

MAX_SKILL_BYTES = 2**20
_MAX_FRONTMATTER_CHARS = 2**16
_FENCE = re.compile(r"^(?:---+|\.\.\.)[ \t]*$", re.MULTILINE)
_FIELD = re.compile(r"^(name|description)[ \t]*:(.*(?:\n(?![\w-]+[ \t]*:|#).*)*)", re.MULTILINE | re.IGNORECASE)


class Skill(TypedDict):
    name: str
    description: str
    body: str
    path: str


def skill_files(folder: str | os.PathLike[str]) -> list[Path]:
    """The folder's `*.md` and `*/SKILL.md`, in any letter case, without hidden files."""
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder of skills")
    found = [*root.glob("*.[mM][dD]"), *root.glob("*/[sS][kK][iI][lL][lL].[mM][dD]")]
    return sorted(path for path in found if not path.name.startswith("."))


def load_skills_from_dir(folder: str | os.PathLike[str]) -> list[Skill]:
    """Every skill in `folder`. A file that is skipped gets a warning with its path and the reason."""
    skills: dict[str, Skill] = {}
    for path in skill_files(folder):
        try:
            skill = _read_skill(path)
            if twin := skills.get(skill["name"]):
                raise InputError(f"{twin['path']} has the same name, {skill['name']!r}")
            skills[skill["name"]] = skill
        except (OSError, ValueError) as error:
            logger.warning("Skipped the skill %s: %s", path, error)
    return list(skills.values())


def _read_skill(path: Path) -> Skill:
    if not path.is_file() or path.stat().st_size > MAX_SKILL_BYTES:
        raise InputError(f"it is not a file of at most {MAX_SKILL_BYTES // 2**20} MiB")
    content = path.read_bytes()
    text = content.decode(json.detect_encoding(content))  # UTF-8, -16 or -32, with or without a BOM
    parts = _FENCE.split(re.sub(r"\r\n?", "\n", text).lstrip(), maxsplit=2)
    if len(parts) < 3 or parts[0]:
        raise InputError("it does not open with frontmatter between two --- lines")
    if len(parts[1]) > _MAX_FRONTMATTER_CHARS:
        raise InputError(f"its frontmatter is longer than {_MAX_FRONTMATTER_CHARS:,} characters")
    fields = _fields(parts[1])
    if not fields.get("description"):
        raise InputError("its frontmatter has no description")
    name = fields.get("name") or (path.absolute().parent.name if path.stem.upper() == "SKILL" else path.stem)
    return Skill(name=name, description=fields["description"], body=parts[2].strip(), path=str(path))


def _fields(frontmatter: str) -> dict[str, str]:
    """What YAML reads as text. A value that it cannot, such as `Use when: ...` or `[Beta] ...`, is taken as typed."""
    fields = {key: value for key, value in _parse(frontmatter).items() if isinstance(value, str)}
    for match in _FIELD.finditer(frontmatter):
        key, typed = match[1], match[2].strip()
        value = fields.get(key, _parse(match[0]).get(key))
        # In an unquoted description, " #12" is a number far more often than a comment.
        cut_short = key == "description" and " #" in typed and typed[:1].isalnum()
        fields[key.lower()] = value if isinstance(value, str) and not cut_short else typed.lstrip(">|")
    return {key: " ".join(value.split()) for key, value in fields.items()}


def _parse(text: str) -> dict[str, Any]:
    try:
        data = yaml.load(text, yaml.BaseLoader)  # builds only text, lists and dicts, so `name: 1.10` stays as typed
    except (yaml.YAMLError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}
