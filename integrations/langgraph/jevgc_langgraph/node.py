"""The node for a hand-built graph."""

from __future__ import annotations  # or each call would work out those of its inner function

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

from langchain_core.messages import BaseMessage, RemoveMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool
from langgraph.types import Overwrite

from jevgc import JevGC, SettingsError
from jevgc.adapters import Copyable, Flow, ModelCall, Prepared, SelectTools, Skills, Wait, arun, run
from jevgc_langgraph import carried, channels
from jevgc_langgraph.adapter import GraphAdapter, thread_of
from jevgc_langgraph.codec import CODEC, as_messages
from jevgc_langgraph.models import marker_settings, model_call

Update = dict[str, Any]


class _Node(Runnable[Any, Update]):
    def __init__(self, name: str, body: Callable[[Any, RunnableConfig], Flow[Update]]) -> None:
        self.name, self._body = name, body

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Update:
        return run(self._body(input, config or ensure_config()))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Update:
        return await arun(self._body(input, config or ensure_config()))


class JevContextNode(Copyable, _Node):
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
        summarizer: A chat model, or a function from a text to a text, that summarises the oldest steps.
        offers_recall: Whether the model is given `recall_tool`, so that stubs may name it. Taking `recall_tool`,
            `tools` or `model_node` says so too, and so do `select_tools` and `skills`.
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
        summarizer: Any = None,
        offers_recall: bool = False,
    ) -> None:
        super().__init__("jev_context", self._collect)
        self._adapter = GraphAdapter(gc, select_tools, skills, summarizer, messages_key)
        self.gc, self._model = self._adapter.gc, model
        self._system = [SystemMessage(system) if isinstance(system, str) else system] if system else []
        self._output_key = None if output_key == messages_key else output_key
        given = [tool if isinstance(tool, BaseTool | dict) else as_tool(tool) for tool in tools]
        self._tools = list(self._adapter.with_own(given))
        self._offers_recall = bool(offers_recall or select_tools or skills)
        self._calls_model = False
        """Only `model_node` can keep the declared tools fixed, since it sees the request and the reply."""
        if select_tools and not tools:
            raise SettingsError("setting select_tools: pass the tools to choose from as tools=")

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"offers_recall": self._offers_recall}

    @property
    def recall_tool(self) -> BaseTool:
        """For the model and the `ToolNode`."""
        self._offers_recall = True
        return self._adapter.own_tools[0]

    @property
    def tools(self) -> list[BaseTool]:
        """For the `ToolNode`: jev-gc's tools and those given, except a provider's own."""
        self._offers_recall = True
        tools = [tool for tool in self._tools if isinstance(tool, BaseTool)]
        call_tool = self._adapter.call_tool
        return [*tools, call_tool] if call_tool and all(tool.name != call_tool.name for tool in tools) else tools

    @property
    def model_node(self) -> Runnable[Any, Update]:
        """A node that sends the model the view, the system prompt and the active tools, and retries an overflow."""
        if self._model is None:
            raise SettingsError("model_node needs a model: pass JevContextNode(model=...)")
        self._calls_model = self._offers_recall = True
        return _Node("model", self._call_model)

    def active_tools(self, state: Any, config: RunnableConfig | None = None) -> list[Any]:
        """Give the tools to bind for this call, in a model node of your own."""
        return list(run(self._adapter.choose_tools(self._call(state, config or ensure_config(), by_model_node=False))))

    @staticmethod
    def restore(messages: Sequence[Any]) -> list[BaseMessage]:
        """The whole transcript, from the state's messages alone."""
        return [message.model_copy() for message in CODEC.unpack(messages)]

    def _call(self, state: Any, config: RunnableConfig, *, by_model_node: bool) -> ModelCall:
        messages = as_messages(self._adapter.messages_of(state))
        call = model_call(messages, thread_of(config), self._model, {}, self._tools)
        call.offers_recall = self._offers_recall
        if not by_model_node:
            call.tools_message = None
        self._adapter.offer(call, through_call_tool=by_model_node)
        # A chat client may send a rewritten state back without its metadata, and then the store must know it.
        call.keeps_originals = bool(self._output_key)
        return call

    def _collect(self, state: Any, config: RunnableConfig) -> Flow[Update]:
        call = self._call(state, config, by_model_node=self._calls_model)
        key = self._output_key or self._adapter.messages_key
        if known := channels.channels_of(config):
            channels.check_declared(known, key)
            (channels.check_replaces if self._output_key else channels.check_rewrites)(known[key], key)
        call.system = self._system[0].text if self._system else ""
        prepared = yield from self._adapter.collect(call)
        if self._output_key:
            return {key: prepared.messages}
        update = None
        with self._adapter.sparing("to rewrite the state"):
            update = _rewrite(call.messages, prepared) if prepared.view.receipt else None
        return {key: update} if update else {}

    def _call_model(self, state: Any, config: RunnableConfig) -> Flow[Update]:
        adapter = self._adapter
        shown = [*self._system, *as_messages(adapter.messages_of(state, self._output_key))]
        call = self._call(state, config, by_model_node=True)
        call.messages, call.keeps_originals = [*self._system, *call.messages], True

        def attempt(prepared: Prepared) -> Flow[BaseMessage]:
            model, messages = self._model.bind_tools(prepared.tools, **marker_settings(prepared)), prepared.messages
            reply: BaseMessage = yield Wait(
                partial(model.invoke, messages, config), partial(model.ainvoke, messages, config)
            )
            return reply

        prepared = yield from adapter.resume(call, shown)
        reply, prepared = yield from adapter.send(prepared, attempt)
        yield from adapter.record_reply(prepared, reply)
        return {adapter.messages_key: list(adapter.real_calls(prepared, [reply]))}


def _rewrite(state: Sequence[BaseMessage], prepared: Prepared) -> list[BaseMessage] | Overwrite:
    """Give the smallest update that makes the state hold the view."""
    view, call = prepared.view, prepared.call
    history, shown = carried.unfold(state), view.messages
    given = history if call.messages is state else call.messages  # the latter has skill hints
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
