"""A garbage collector for an LLM agent's context."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jevgc._gc import JevGC as JevGC
    from jevgc._library import ColdIndexEntry as ColdIndexEntry
    from jevgc_core.conversation.records import Tier as Tier
    from jevgc_core.digest.compaction import compact_history as compact_history
    from jevgc_core.errors import InputError as InputError
    from jevgc_core.errors import JevGCError as JevGCError
    from jevgc_core.errors import SettingsError as SettingsError
    from jevgc_core.errors import StoreError as StoreError
    from jevgc_core.jev import JevClient as JevClient
    from jevgc_core.model_call import View as View
    from jevgc_core.recall.regret import RegretFinding as RegretFinding
    from jevgc_core.recall.regret import Transition as Transition
    from jevgc_core.search.catalog import load_catalog as load_catalog
    from jevgc_core.search.engine import JevSearch as JevSearch
    from jevgc_core.search.find_tools import FIND_TOOLS_SPEC as FIND_TOOLS_SPEC
    from jevgc_core.search.find_tools import afind_tools as afind_tools
    from jevgc_core.search.find_tools import find_tools as find_tools
    from jevgc_core.search.results import Hit as Hit
    from jevgc_core.search.results import SearchResult as SearchResult
    from jevgc_core.search.results import to_find_tools_result as to_find_tools_result
    from jevgc_core.search.selection import ToolSelector as ToolSelector
    from jevgc_core.search.skill_library import LOAD_SKILL_SPEC as LOAD_SKILL_SPEC
    from jevgc_core.search.skill_library import SkillLibrary as SkillLibrary
    from jevgc_core.search.skills import load_skills_from_dir as load_skills_from_dir
    from jevgc_core.spans.record import SpanRecord as SpanRecord
    from jevgc_core.stats import ArchiveStats as ArchiveStats
    from jevgc_core.stats import Stats as Stats

# A name loads on first use, so that a program pays only for what it uses.
_HOMES = {
    "ArchiveStats": "jevgc_core.stats",
    "ColdIndexEntry": "jevgc._library",
    "FIND_TOOLS_SPEC": "jevgc_core.search.find_tools",
    "Hit": "jevgc_core.search.results",
    "InputError": "jevgc_core.errors",
    "JevClient": "jevgc_core.jev",
    "JevGC": "jevgc._gc",
    "JevGCError": "jevgc_core.errors",
    "JevSearch": "jevgc_core.search.engine",
    "LOAD_SKILL_SPEC": "jevgc_core.search.skill_library",
    "RegretFinding": "jevgc_core.recall.regret",
    "SearchResult": "jevgc_core.search.results",
    "SettingsError": "jevgc_core.errors",
    "SkillLibrary": "jevgc_core.search.skill_library",
    "SpanRecord": "jevgc_core.spans.record",
    "Stats": "jevgc_core.stats",
    "StoreError": "jevgc_core.errors",
    "Tier": "jevgc_core.conversation.records",
    "ToolSelector": "jevgc_core.search.selection",
    "Transition": "jevgc_core.recall.regret",
    "View": "jevgc_core.model_call",
    "afind_tools": "jevgc_core.search.find_tools",
    "compact_history": "jevgc_core.digest.compaction",
    "find_tools": "jevgc_core.search.find_tools",
    "load_catalog": "jevgc_core.search.catalog",
    "load_skills_from_dir": "jevgc_core.search.skills",
    "to_find_tools_result": "jevgc_core.search.results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jevgc' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
