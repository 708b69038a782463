"""What every adapter does around a model call, once for sync and async. An adapter adds only its translation."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from jevgc._gc import JevGC
from jevgc_core.collector import Request, View
from jevgc_core.errors import SettingsError
from jevgc_core.retry import Retries
from jevgc_core.search.engine import JevSearch
from jevgc_core.search.find_tools import afind_tools, find_tools
from jevgc_core.search.selection import ToolSelector
from jevgc_core.search.skill_library import SkillLibrary
from jevgc_core.steps import Steps, in_thread

SelectTools = bool | int | ToolSelector
Skills = SkillLibrary | str | os.PathLike[str] | Iterable[Mapping[str, Any]]
Tools = Sequence[Any]


class Prepared(NamedTuple):
    request: Request
    view: View
    tools: Tools


def checked(gc: JevGC | None) -> JevGC | None:
    if not isinstance(gc, JevGC | None):
        raise SettingsError(f"setting gc: must be a JevGC, such as JevGC(budget_tokens=32_000), not {gc!r}")
    return gc


def search_for(gc: JevGC) -> JevSearch:
    """It shares the collector's judge: one connection to Jev, and one count of what it cost."""
    search = JevSearch(jev={"enabled": False})
    search.judge = gc.judge
    return search


def selector_for(gc: JevGC, wish: SelectTools) -> ToolSelector | None:
    if isinstance(wish, ToolSelector):
        return wish
    if not isinstance(wish, int):
        raise SettingsError(f"setting select_tools: must be True, a number of tools or a ToolSelector, not {wish!r}")
    if wish is False:
        return None
    top_k = {} if wish is True else {"top_k": wish}
    return ToolSelector(search_for(gc), always_active=[gc.settings.recall_tool_name], **top_k)


def library_for(skills: Skills | None) -> SkillLibrary | None:
    return skills if isinstance(skills, SkillLibrary | None) else SkillLibrary(skills)


def select(selector: ToolSelector, history: Sequence[Any], tools: Tools, **options: Any) -> Steps[Tools]:
    options["tools"] = tools
    selection = yield partial(selector.select, **options), partial(selector.aselect, **options), history
    return list(selection.tools)


def prepare(gc: JevGC, choose: Callable[..., Steps[Tools]], request_for: Callable[[Tools], Request]) -> Steps[Prepared]:
    """Choose the tools, and collect. A collection loses the prompt cache anyway, so idle tools go with it."""
    tools = yield from choose(cache_lost=False)
    request = request_for(tools)
    view = yield gc.run, gc.arun, request
    if view.collected:
        fewer = yield from choose(cache_lost=True)
        if list(map(id, fewer)) != list(map(id, tools)):
            tools, request = fewer, replace(request_for(fewer), repeats=True)
            view = yield gc.run, gc.arun, request
    return Prepared(request, view, tools)


def collect_again(gc: JevGC, retries: Retries, refused: View, error: Exception) -> Steps[View]:
    """The view to send after the provider refused one. It raises `error` if collecting cannot help."""
    if request := retries.after(error):
        view: View = yield gc.run, gc.arun, request
        if retries.helped(refused, view):
            return view
    raise error


def find(selector: ToolSelector, offered: Tools | None, query: Any) -> Steps[str]:
    """The answer of `find_tools`. It searches what the last model call offered, so a removed tool stays unknown."""
    if offered is None:
        return "The search was interrupted. Please search again."
    options = {"query": query, "top_k": selector.top_k}
    search = yield in_thread(selector.search_among, offered)
    answer: str = yield partial(find_tools, **options), partial(afind_tools, **options), search
    return answer
