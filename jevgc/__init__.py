"""A garbage collector for an LLM agent's context."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jevgc._gc import JevGC as JevGC
    from jevgc_core.collector import View as View
    from jevgc_core.compaction import compact_history as compact_history
    from jevgc_core.errors import InputError as InputError
    from jevgc_core.errors import JevGCError as JevGCError
    from jevgc_core.errors import SettingsError as SettingsError
    from jevgc_core.errors import StoreError as StoreError
    from jevgc_core.jev import JevClient as JevClient

# A name loads on first use, so that a program pays only for what it uses.
_HOMES = {
    "InputError": "jevgc_core.errors",
    "JevClient": "jevgc_core.jev",
    "JevGC": "jevgc._gc",
    "JevGCError": "jevgc_core.errors",
    "SettingsError": "jevgc_core.errors",
    "StoreError": "jevgc_core.errors",
    "View": "jevgc_core.collector",
    "compact_history": "jevgc_core.compaction",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jevgc' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
