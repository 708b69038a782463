"""Skills for an agent: a hint of the relevant one, and the `load_skill` tool."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from jevgc_core.copies import Copyable
from jevgc_core.jev.sizing import clip
from jevgc_core.messages import Message, Text, codec_of
from jevgc_core.search.engine import JevSearch
from jevgc_core.search.recent import Recent
from jevgc_core.search.request import REQUEST_CHARS, topic_terms
from jevgc_core.search.skills import load_skills_from_dir, skill_files

LOAD_SKILL = "load_skill"
LOAD_SKILL_SPEC: dict[str, Any] = {
    "name": LOAD_SKILL,
    "description": (
        "Load a skill: instructions for one kind of task. Give its name, or a few words about the task to see "
        "which skills there are."
    ),
    "parameters": {
        "type": "object",
        "properties": {"name": {"type": "string", "description": "The skill's name, or words to search for."}},
        "required": ["name"],
    },
}
_REMEMBERED_HINTS = 50_000
_LISTED_NAMES = 100


class SkillLibrary(Copyable):
    """The skills of a folder, which is checked for changes at each use, or of a list like `load_skills_from_dir`'s."""

    def __init__(self, skills: str | os.PathLike[str] | Iterable[Mapping[str, Any]]) -> None:
        self._folder = Path(skills).expanduser().absolute() if isinstance(skills, str | os.PathLike) else None
        self._version = self._folder_version()
        listed = load_skills_from_dir(skills) if isinstance(skills, str | os.PathLike) else skills
        # Words alone, since a hint must come out the same in every process.
        self._search = JevSearch(listed, "skill", ranker="bm25", jev={"enabled": False})
        self._hints: Recent[str] = Recent(_REMEMBERED_HINTS)

    def _arguments(self) -> dict[str, Any]:
        return {"skills": self._folder or [item.original for item in self._search.items]}

    def load_skill(self, name: str) -> str:
        """The tool's answer: the skill's instructions, or the skills that come closest to `name`."""
        search, name = self._current(), str(name or "").strip()
        for item in search.items:
            if item.name == name:
                body, path = item.original.get("body") or item.description, item.original.get("path")
                place = f"Its files are in {Path(path).parent}\n" if path else ""
                return f"Skill: {name}\n{place}\n{body}"
        if hits := search.search(name).hits:
            return "No skill has that name. The closest are:\n" + "\n".join(
                f"- {hit.name}: {clip(hit.description, 200)}" for hit in hits
            )
        names = ", ".join(item.name for item in search.items[:_LISTED_NAMES])
        return f"No skill has that name. There are {len(search.items)}: {names}"

    def hints(self, messages: Sequence[Any]) -> dict[int, str]:
        """The line to append to each user message that has one, by its place in `messages`.

        A message that has been answered keeps its hint when the folder changes, and so the prompt cache holds.
        """
        search, hints, key, codec = self._current(), {}, b"", codec_of(messages)
        for place, raw in enumerate(messages):
            if codec.quick_role(raw) in ("user", None) and (message := codec.read(raw)).role == "user":
                key = Message("user", (Text(message.text),)).link(key)
                known = self._hints.get(key) if place < len(messages) - 1 else None
                hints[place] = self._hints.put(key, _hint(search, message.text)) if known is None else known
        return {place: hint for place, hint in hints.items() if hint}

    def _current(self) -> JevSearch:
        if self._folder and (version := self._folder_version()) != self._version:
            self._search = self._search.with_items(load_skills_from_dir(self._folder) if version else ())
            self._version = version
        return self._search

    def _folder_version(self) -> list[tuple[Path, int, int]]:
        version = []
        for path in skill_files(self._folder) if self._folder and self._folder.is_dir() else ():
            with suppress(OSError):
                status = path.stat()
                version.append((path, status.st_mtime_ns, status.st_size))
        return version


def _hint(search: JevSearch, text: str) -> str:
    asked = topic_terms(clip(text, REQUEST_CHARS))
    for hit in search.search(text, top_k=1).hits:
        shared = len(asked & topic_terms(f"{hit.name} {hit.description}")) + len(asked & topic_terms(hit.name))
        if shared >= max(2, min(4, len(asked) / 2)):
            return f"[The skill {hit.name!r} may help with this. Read it with {LOAD_SKILL}.]"
    return ""
