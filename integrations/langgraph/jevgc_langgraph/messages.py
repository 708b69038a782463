"""LangChain's message objects, as the core reads and rewrites them."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolMessage,
    convert_to_messages,
    message_to_dict,
    messages_from_dict,
)

from jevgc_core.chat import Message
from jevgc_core.errors import InputError
from jevgc_core.formats import Fields, Format, register
from jevgc_langgraph import carried

ROLES = {"human": "user", "HumanMessageChunk": "user", "SystemMessageChunk": "system"}


class LangChainFormat(Format):
    shares_messages = True

    def fields(self, raw: Any) -> Fields:
        if isinstance(raw, ToolMessage):
            return {"role": "tool", "content": raw.content, "tool_call_id": raw.tool_call_id, "status": raw.status}
        if isinstance(raw, AIMessage):
            calls = [*raw.tool_calls, *raw.invalid_tool_calls]
            return {"role": "assistant", "content": raw.content, "tool_calls": calls}
        if isinstance(raw, BaseMessage):
            return {"role": _role(raw), "content": raw.content}
        return self.fields(as_messages([raw])[0])

    def read(self, raw: Any) -> Message:
        message = super().read(raw)
        # Gemini's thinking blocks look like Anthropic's, but are not tied to what came before.
        if message.bound and str(getattr(raw, "response_metadata", {}).get("model_provider")).startswith("google"):
            return message._replace(bound=False)
        return message

    def replace(self, raw: BaseMessage, changes: Fields) -> BaseMessage:
        return raw.model_copy(update=changes)

    def states(self, raws: Sequence[BaseMessage]) -> Sequence[Any]:
        return [(f["content"], f["type"], f.get("tool_calls"), f.get("tool_call_id")) for f in map(vars, raws)]

    def dump(self, raw: BaseMessage) -> Any:
        return message_to_dict(raw)

    def load(self, data: Any) -> BaseMessage:
        return messages_from_dict([data])[0]

    def unfold(self, raws: Sequence[Any]) -> Sequence[BaseMessage]:
        return carried.unfold(as_messages(raws))

    def is_system(self, raw: BaseMessage) -> bool:
        return _role(raw) in ("system", "developer")


def as_messages(raws: Sequence[Any]) -> Sequence[BaseMessage]:
    """LangChain also takes dicts, pairs and strings for messages, in any mix."""
    if all(issubclass(kind, BaseMessage) for kind in set(map(type, raws))):
        return raws
    try:
        return convert_to_messages(raws)
    except (ValueError, KeyError, NotImplementedError) as error:
        raise InputError(f"not a message that LangChain can read: {error}") from error


def _role(message: BaseMessage) -> str:
    return vars(message).get("role") or ROLES.get(message.type, message.type)


FORMAT = register("langchain_core", LangChainFormat())
