"""What the node and the middleware share: jev-gc's tools as LangChain tools, and the way to a `ModelCall`."""

from base64 import b64encode
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, StructuredTool

from jevgc import InputError, JevGC, SettingsError
from jevgc.adapters import (
    CALL_TOOL_SPEC,
    Adapter,
    Flow,
    ModelCall,
    Prepared,
    Recent,
    SelectTools,
    Skills,
    ToolAnswer,
    arun,
    label_of,
    run,
)
from jevgc_langgraph.codec import CODEC
from jevgc_langgraph.models import Schemas, summarizer_of

_OURS = {"jevgc": True}
_REMEMBERED_CONVERSATIONS = 10_000


class GraphAdapter(Adapter):
    def __init__(
        self, gc: JevGC | None, select_tools: SelectTools, skills: Skills | None, summarizer: Any, messages_key: str
    ) -> None:
        self.schemas = Schemas()
        options: dict[str, Any] = {"summarizer": summarizer_of(summarizer), "schemas": self.schemas.of_tools}
        super().__init__(gc, select_tools=select_tools, skills=skills, **options)
        self.messages_key = messages_key
        self.own_tools = [self._as_tool(spec) for spec in self.tools]
        self.call_tool = self._as_tool(CALL_TOOL_SPEC) if self.selector else None
        """It runs only if the model names no tool on offer. Any other call of it becomes that tool's."""
        self._offered: Recent[Sequence[Any]] = Recent(_REMEMBERED_CONVERSATIONS)

    def with_own(self, tools: Sequence[Any]) -> Sequence[Any]:
        """Add those of our tools that are missing. A user's tool under one of our names is refused."""
        by_name = {_name(tool): tool for tool in tools}
        for own in self.own_tools:
            found = by_name.get(own.name, own)
            if found is not own and not _is_ours(found):
                hint = ', or pass JevGC(recall_tool_name="recall_context")' if own.name == self.recall_name else ""
                raise SettingsError(f"Your tool {own.name!r} has the name of one of jev-gc's. Rename yours{hint}.")
        missing = [own for own in self.own_tools if own.name not in by_name]
        return [*missing, *tools] if missing else tools

    def messages_of(self, state: Any, key: str | None = None) -> Sequence[Any]:
        key = key or self.messages_key
        messages = state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)
        if not isinstance(messages, list | tuple):
            raise InputError(f"The state has no list of messages under {key!r}. Name the right key with messages_key=.")
        return messages

    def offer(self, call: ModelCall, *, through_call_tool: bool) -> None:
        """Put `call_tool` among a call's tools if it is needed and can be used, and else take it out."""
        if not self.call_tool:
            return
        name = self.call_tool.name
        tools = [tool for tool in call.tools if not (_name(tool) == name and _is_ours(tool))]
        is_free = bool(tools) and name not in map(_name, tools)
        call.runs_call_tool = through_call_tool and is_free and not call.tools_message
        call.tools = [*tools, self.call_tool] if call.runs_call_tool else tools
        # `find_tools` must not find a tool that middleware has removed.
        self._offered.put(_conversation(call.thread, CODEC.unpack(call.messages)), call.tools)

    def record_reply(self, prepared: Prepared, reply: BaseMessage) -> Flow[None]:
        """The whole reply is taken in, since only its blocks tell that the provider ran a tool."""
        return self.record_usage(prepared, reply if getattr(reply, "usage_metadata", None) else None)

    def _as_tool(self, spec: Mapping[str, Any]) -> BaseTool:
        def answering(runtime: ToolRuntime[Any, Any], arguments: Mapping[str, Any]) -> Flow[Any]:
            messages, thread = self.messages_of(runtime.state), thread_of(runtime.config)
            offered = self._offered.get(_conversation(thread, CODEC.unpack(messages))) or ()
            call = ModelCall(messages, thread, tools=offered, codec=CODEC)
            return _content((yield from self.answer(spec["name"], arguments, call, images=True)))

        def answer(runtime: ToolRuntime[Any, Any], **arguments: Any) -> Any:
            return run(answering(runtime, arguments))

        async def aanswer(runtime: ToolRuntime[Any, Any], **arguments: Any) -> Any:
            return await arun(answering(runtime, arguments))

        return StructuredTool(
            name=spec["name"],
            description=spec["description"],
            args_schema=spec["parameters"],
            func=answer,
            coroutine=aanswer,
            metadata=dict(_OURS),
        )


def thread_of(config: Mapping[str, Any] | None) -> str | None:
    return thread_name(config.get("configurable", {}).get("thread_id") if config else None)


def thread_name(thread: object) -> str | None:
    return None if thread is None else str(thread)


def _name(tool: Any) -> str | None:
    return label_of(tool)[0] if type(tool) is dict else getattr(tool, "name", None)


def _is_ours(tool: Any) -> bool:
    return _OURS.items() <= (getattr(tool, "metadata", None) or {}).items()


def _conversation(thread: str | None, history: Sequence[BaseMessage]) -> Hashable:
    return thread, next((message.id or message.text for message in history if message.type == "human"), None)


def _content(answer: ToolAnswer) -> str | list[dict[str, str]]:
    if not answer.images:
        return answer.text
    images = [
        {"type": "image", "base64": b64encode(data).decode(), "mime_type": media_type}
        for media_type, data in answer.images
    ]
    return [{"type": "text", "text": answer.text}, *images]
