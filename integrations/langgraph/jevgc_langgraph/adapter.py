"""What the node and the middleware share: their tools, and the way from a model call to its view."""

import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from langchain.tools import ToolRuntime
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, StructuredTool

from jevgc import JevGC
from jevgc_core.collector import Request, View
from jevgc_core.errors import InputError, SettingsError
from jevgc_core.retry import Retries
from jevgc_core.search.find_tools import FIND_TOOLS_SPEC, find_tools
from jevgc_core.search.library import LOAD_SKILL_SPEC, SkillLibrary
from jevgc_core.search.memory import Recent
from jevgc_core.search.selection import ToolSelector
from jevgc_core.search.selector_for import selector_for
from jevgc_langgraph.messages import FORMAT
from jevgc_langgraph.models import Schemas, traits
from jevgc_langgraph.steps import Steps

T = TypeVar("T")
Skills = SkillLibrary | str | os.PathLike[str] | Iterable[Mapping[str, Any]]

_OURS = {"jevgc": True}
_REMEMBERED_CONVERSATIONS = 10_000


@dataclass
class ModelCall:
    messages: Sequence[Any]
    tools: Sequence[Any]
    """All that the application offers on this call."""
    system: str
    model: Any
    settings: Mapping[str, Any] = field(default_factory=dict)
    response_format: Any = None
    forced: Sequence[str] = ()
    keeps_originals: bool = True


class Prepared(NamedTuple):
    request: Request
    view: View
    tools: Sequence[Any]


class Adapter:
    def __init__(
        self, gc: JevGC | None, select_tools: bool | int | ToolSelector, skills: Skills | None, messages_key: str
    ) -> None:
        if not isinstance(gc, JevGC | None):
            raise SettingsError(f"setting gc: must be a JevGC, such as JevGC(budget_tokens=32_000), not {gc!r}")
        self.gc, self.messages_key = gc or JevGC(), messages_key
        self.selector = selector_for(select_tools, self.gc.judge, self.gc.settings.recall_tool_name)
        self.skills = skills if isinstance(skills, SkillLibrary | None) else SkillLibrary(skills)
        self._schemas = Schemas()
        self._offered: Recent[Sequence[Any]] = Recent(_REMEMBERED_CONVERSATIONS)
        self.recall_tool = _tool(self.gc.recall_tool["function"], self._recall)
        self.tools = [self.recall_tool]
        if self.selector:
            self.tools.append(_tool(FIND_TOOLS_SPEC, self._find_tools))
        if self.skills:
            self.tools.append(_tool(LOAD_SKILL_SPEC, self._load_skill))

    def with_own(self, tools: Sequence[Any]) -> Sequence[Any]:
        """`tools`, and those of ours that are missing. A user's tool under one of our names is refused."""
        by_name = {tool.get("name") if type(tool) is dict else getattr(tool, "name", None): tool for tool in tools}
        for own in self.tools:
            found = by_name.get(own.name, own)
            if found is not own and not _OURS.items() <= (getattr(found, "metadata", None) or {}).items():
                hint = ', or pass JevGC(recall_tool_name="recall_context")' if own is self.recall_tool else ""
                raise SettingsError(f"Your tool {own.name!r} has the name of one of jev-gc's. Rename yours{hint}.")
        missing = [own for own in self.tools if own.name not in by_name]
        return [*missing, *tools] if missing else tools

    def messages_of(self, state: Any, key: str | None = None) -> Sequence[Any]:
        key = key or self.messages_key
        messages = state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)
        if not isinstance(messages, list | tuple):
            raise InputError(f"The state has no list of messages under {key!r}. Name the right key with messages_key=.")
        return messages

    def hinted(self, messages: Sequence[Any]) -> Sequence[Any]:
        """The history with a line after each user message that a skill fits."""
        if not self.skills:
            return messages
        history = list(FORMAT.unfold(messages))
        for at, hint in self.skills.hints(history).items():
            content = history[at].content
            content = f"{content}\n\n{hint}" if isinstance(content, str) else [*content, {"type": "text", "text": hint}]
            history[at] = history[at].model_copy(update={"content": content})
        return history

    def select(self, call: ModelCall, thread: str | None, *, cache_lost: bool = False) -> Steps[Sequence[Any]]:
        if not self.selector:
            return call.tools
        history = FORMAT.unfold(call.messages)
        self._offered.put(_conversation(thread, history), call.tools)
        options: dict[str, Any] = {
            "tools": call.tools,
            # Subgraphs share their parent's thread, so the first words tell them apart.
            "thread": thread and (thread, self.gc.collector.name_of(None, history, FORMAT)),
            "keep": [self.recall_tool.name, *call.forced],
            "cache_lost": cache_lost,
        }
        selection = yield partial(self.selector.select, **options), partial(self.selector.aselect, **options), history
        return list(selection.tools)

    def request(self, call: ModelCall, tools: Sequence[Any], thread: str | None) -> Request:
        window, keep_thinking = traits(call.model, call.settings)
        try:
            messages, schemas = self.hinted(call.messages), self._schemas.of(tools, call.response_format)
        except Exception as error:
            self.gc.collector.tally.failed("to read the tools or skills", error)
            messages, schemas = call.messages, []
        return Request(
            messages,
            thread,
            call.system,
            schemas,
            window=window,
            format=FORMAT,
            keeps_originals=call.keeps_originals,
            keep_thinking=keep_thinking,
        )

    def prepare(self, call: ModelCall, thread: str | None) -> Steps[Prepared]:
        tools = yield from self.select(call, thread)
        request = self.request(call, tools, thread)
        view = yield self.gc.run, self.gc.arun, request
        if self.selector and view.collected:
            fewer = yield from self.select(call, thread, cache_lost=True)
            if list(map(id, fewer)) != list(map(id, tools)):
                tools, request = fewer, replace(self.request(call, fewer, thread), repeats=True)
                view = yield self.gc.run, self.gc.arun, request
        return Prepared(request, view, tools)

    def send(self, request: Request, view: View, attempt: Callable[[list[Any]], Steps[T]]) -> Steps[T]:
        """Call the model with the view, and with another while the provider's refusal can be helped."""
        retries = Retries(request)
        while True:
            try:
                return (yield from attempt(view.messages))
            except Exception as error:
                if (again := retries.after(error)) is None:
                    raise
                refused, view = view, (yield self.gc.run, self.gc.arun, again)
                if not retries.helped(refused, view):
                    raise

    def _recall(
        self, runtime: ToolRuntime[Any, Any], ref: Any = None, query: Any = None, offset: Any = 0, **_: Any
    ) -> str:
        messages = self.hinted(self.messages_of(runtime.state))
        name = self.gc.collector.name_of(thread_of(runtime.config), messages, FORMAT)
        return self.gc.library.recall(name, ref, query, offset, messages, FORMAT)

    def _find_tools(self, runtime: ToolRuntime[Any, Any], query: Any = "", **_: Any) -> str:
        """Searches only what the last model call offered, so that a tool the application removed stays unknown."""
        assert self.selector
        history = FORMAT.unfold(self.messages_of(runtime.state))
        offered = self._offered.get(_conversation(thread_of(runtime.config), history))
        if offered is None:
            return "The search was interrupted. Please search again."
        return find_tools(self.selector.search_among(offered), query, self.selector.top_k)

    def _load_skill(self, name: Any = "", **_: Any) -> str:
        assert self.skills
        return self.skills.load_skill(name)


def thread_of(config: Mapping[str, Any] | None) -> str | None:
    return thread_name(config.get("configurable", {}).get("thread_id") if config else None)


def thread_name(thread: object) -> str | None:
    return None if thread is None else str(thread)


def _conversation(thread: str | None, history: Sequence[BaseMessage]) -> Hashable:
    return thread, next((message.id or message.text for message in history if message.type == "human"), None)


def _tool(spec: Mapping[str, Any], function: Callable[..., str]) -> BaseTool:
    return StructuredTool(
        name=spec["name"],
        description=spec["description"],
        args_schema=spec["parameters"],
        func=function,
        metadata=dict(_OURS),
    )
