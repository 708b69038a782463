"""The `select_tools=` setting of the adapters."""

from jevgc_core.errors import SettingsError
from jevgc_core.jev import Judge
from jevgc_core.search.engine import JevSearch
from jevgc_core.search.selection import ToolSelector


def selector_for(wish: bool | int | ToolSelector, judge: Judge, recall_name: str) -> ToolSelector | None:
    """A new selector shares the collector's `judge`: one connection to Jev, and one count of what it cost."""
    if isinstance(wish, ToolSelector):
        return wish
    if not isinstance(wish, int):
        raise SettingsError(f"setting select_tools: must be True, a number of tools or a ToolSelector, not {wish!r}")
    if wish is False:
        return None
    search = JevSearch(jev={"enabled": False})
    search.judge = judge
    return ToolSelector(search, always_active=[recall_name], **({} if wish is True else {"top_k": wish}))
