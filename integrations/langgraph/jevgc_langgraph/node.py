"""The node for a hand-built graph."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

from langchain_core.messages import BaseMessage, RemoveMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool
from langgraph.types import Overwrite

from jevgc import JevGC
from jevgc.adapters import SelectTools, Skills
from jevgc_core.collector import Request, View
from jevgc_core.errors import SettingsError
from jevgc_core.steps import Steps, arun, run
from jevgc_langgraph import carried, channels
from jevgc_langgraph.adapter import Adapter, ModelCall, thread_of
from jevgc_langgraph.messages import FORMAT, as_messages
from jevgc_langgraph.models import count_billed

Update = dict[str, Any]


class _Node(Runnable[Any, Update]):
    def __init__(self, name: str, body: Callable[[Any, RunnableConfig], Steps[Update]]) -> None:
        self.name, self._body = name, body

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Update:
        return run(self._body(input, config or ensure_config()))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Update:
        return await arun(self._body(input, config or ensure_config()))


class JevContextNode(_Node):
    """Goes before the model, and rewrites the state's messages into the collected view.

    Args:
        gc: The collector, with its budget and store.
        model: The chat model, for its window and its kind of thinking, and for `model_node`.
        tools: The tools that the model is given, so that their schemas are counted.
        system: A system prompt that is not among the messages, so that it is counted.
        output_key: Write the view to this key of the state, and leave the messages alone.
        messages_key: The key of the state that holds the messages.
        select_tools: Show only the tools that the conversation needs: `True`, how many to pick, or a `ToolSelector`.
        skills: A folder or a list of skills, to hint at and to offer through `load_skill`.
    """

    def __init__(
        self,
        gc: JevGC | None = None,
        *,
        model: Any = None,
        tools: Sequence[Any] = (),
        system: str | SystemMessage | None = None,
        output_key: str | None = None,
        messages_key: str = "messages",
        select_tools: SelectTools = False,
        skills: Skills | None = None,
    ) -> None:
        super().__init__("jev_context", self._collect)
        self._adapter = Adapter(gc, select_tools, skills, messages_key)
        self.gc, self._model = self._adapter.gc, model
        self._system = [SystemMessage(system) if isinstance(system, str) else system] if system else []
        self._output_key = None if output_key == messages_key else output_key
        self._offered = [tool if isinstance(tool, BaseTool | dict) else as_tool(tool) for tool in tools]
        self._with_own = list(self._adapter.with_own(self._offered))
        if select_tools and not tools:
            raise SettingsError("setting select_tools: pass the tools to choose from as tools=")
        if select_tools or skills:
            self._offered = self._with_own

    @property
    def recall_tool(self) -> BaseTool:
        """For the model and the `ToolNode`. Stubs name it only once it has been taken from here."""
        self._offered = self._with_own
        return self._adapter.recall_tool

    @property
    def tools(self) -> list[BaseTool]:
        """For the `ToolNode`: jev-gc's tools and those given, except a provider's own."""
        self._offered = self._with_own
        return [tool for tool in self._offered if isinstance(tool, BaseTool)]

    @property
    def model_node(self) -> Runnable[Any, Update]:
        """A node that sends the model the view, the system prompt and the active tools, and retries an overflow."""
        if self._model is None:
            raise SettingsError("model_node needs a model: pass JevContextNode(model=...)")
        self._offered = self._with_own
        return _Node("model", self._call_model)

    def active_tools(self, state: Any, config: RunnableConfig | None = None) -> list[Any]:
        """The tools to bind for this call, in a model node of your own."""
        return list(run(self._adapter.select(self._call(state), thread_of(config or ensure_config()))))

    @staticmethod
    def restore(messages: Sequence[Any]) -> list[BaseMessage]:
        """The whole transcript, from the state's messages alone."""
        return [message.model_copy() for message in FORMAT.unfold(messages)]

    def _call(self, state: Any) -> ModelCall:
        system = self._system[0].text if self._system else ""
        messages = as_messages(self._adapter.messages_of(state))
        # A chat client may send a rewritten state back without its metadata, and then the store must know it.
        return ModelCall(messages, self._offered, system, self._model, keeps_originals=bool(self._output_key))

    def _collect(self, state: Any, config: RunnableConfig) -> Steps[Update]:
        call, key = self._call(state), self._output_key or self._adapter.messages_key
        if known := channels.channels_of(config):
            channels.check_declared(known, key)
            (channels.check_replaces if self._output_key else channels.check_rewrites)(known[key], key)
        request, view, _ = yield from self._adapter.prepare(call, thread_of(config))
        if self._output_key:
            return {key: view.messages}
        try:
            update = _rewrite(call.messages, request, view) if view.tokens else None
        except Exception as error:
            self.gc.collector.tally.failed("to rewrite the state", error)
            update = None
        return {key: update} if update else {}

    def _call_model(self, state: Any, config: RunnableConfig) -> Steps[Update]:
        adapter, call, thread = self._adapter, self._call(state), thread_of(config)
        tools = yield from adapter.select(call, thread)
        model = self._model.bind_tools(tools)
        shown = list(as_messages(adapter.messages_of(state, self._output_key)))

        def attempt(messages: list[Any]) -> Steps[Any]:
            invoke, ainvoke = partial(model.invoke, config=config), partial(model.ainvoke, config=config)
            return (yield invoke, ainvoke, [*self._system, *messages])

        reply = yield from adapter.send(adapter.request(call, thread, tools), View(shown, 0, 0), attempt)
        count_billed(self.gc.collector.tally, [reply])
        return {adapter.messages_key: [reply]}


def _rewrite(state: Sequence[BaseMessage], request: Request, view: View) -> list[BaseMessage] | Overwrite:
    """The smallest update that makes the state hold the view."""
    history, shown = carried.unfold(state), view.messages
    given = history if request.messages is state else request.messages  # the latter has skill hints
    if list(view.originals) != list(given):  # the store knew a view that lost its metadata
        return Overwrite(carried.fold([], view.originals, shown, view.sources))
    places = {message.id: place for place, message in enumerate(state)}
    if None in places or len(places) < len(state):  # written past the reducer, so they cannot be addressed
        history = [message.model_copy(update={"id": str(uuid4())}) for message in history]
        shown = [m.model_copy(update={"id": history[at].id}) for m, at in zip(shown, view.sources, strict=True)]
        return Overwrite(carried.fold([], history, shown, view.sources))
    wanted = carried.fold(state, history, shown, view.sources)
    order = [places.pop(message.id, -1) for message in wanted]
    if -1 in order or order != sorted(order):  # a step came back, and a new id would land at the end
        return Overwrite(wanted)
    changed = [message for message, place in zip(wanted, order, strict=True) if message is not state[place]]
    return [*changed, *(RemoveMessage(id=str(name)) for name in places)]
