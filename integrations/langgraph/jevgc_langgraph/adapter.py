"""What the node and the middleware share: their tools, and the way from a model call to its view."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from langchain.tools import ToolRuntime
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, StructuredTool

from jevgc import JevGC, adapters
from jevgc_core.collector import Request, View
from jevgc_core.errors import InputError, SettingsError
from jevgc_core.recent import Recent
from jevgc_core.retry import Retries
from jevgc_core.search.find_tools import FIND_TOOLS_SPEC
from jevgc_core.search.skill_library import LOAD_SKILL_SPEC
from jevgc_core.steps import Steps, run
from jevgc_langgraph.messages import FORMAT
from jevgc_langgraph.models import Schemas, traits

T = TypeVar("T")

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


class Adapter:
    def __init__(
        self, gc: JevGC | None, select_tools: adapters.SelectTools, skills: adapters.Skills | None, messages_key: str
    ) -> None:
        self.gc, self.messages_key = adapters.checked(gc) or JevGC(), messages_key
        self.selector, self.skills = adapters.selector_for(self.gc, select_tools), adapters.library_for(skills)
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
        # Subgraphs share their parent's thread, so the first words tell them apart.
        name = thread and (thread, self.gc.collector.name_of(None, history, FORMAT))
        options = {"thread": name, "keep": [self.recall_tool.name, *call.forced], "cache_lost": cache_lost}
        return (yield from adapters.select(self.selector, history, call.tools, **options))

    def request(self, call: ModelCall, thread: str | None, tools: Sequence[Any]) -> Request:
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

    def prepare(self, call: ModelCall, thread: str | None) -> Steps[adapters.Prepared]:
        return adapters.prepare(self.gc, partial(self.select, call, thread), partial(self.request, call, thread))

    def send(self, request: Request, view: View, attempt: Callable[[list[Any]], Steps[T]]) -> Steps[T]:
        """Call the model with the view, and with another while the provider's refusal can be helped."""
        retries = Retries(request)
        while True:
            try:
                return (yield from attempt(view.messages))
            except Exception as error:
                view = yield from adapters.collect_again(self.gc, retries, view, error)

    def _recall(
        self, runtime: ToolRuntime[Any, Any], ref: Any = None, query: Any = None, offset: Any = 0, **_: Any
    ) -> str:
        messages = self.hinted(self.messages_of(runtime.state))
        name = self.gc.collector.name_of(thread_of(runtime.config), messages, FORMAT)
        return self.gc.library.recall(name, ref, query, offset, messages, FORMAT)

    def _find_tools(self, runtime: ToolRuntime[Any, Any], query: Any = "", **_: Any) -> str:
        assert self.selector
        history = FORMAT.unfold(self.messages_of(runtime.state))
        offered = self._offered.get(_conversation(thread_of(runtime.config), history))
        return run(adapters.find(self.selector, offered, query))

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
