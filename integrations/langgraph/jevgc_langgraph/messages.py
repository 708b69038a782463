"""LangChain's message objects, as the core reads and rewrites them."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, message_to_dict, messages_from_dict

from jevgc_core.formats import Fields, Format, register
from jevgc_core.messages import Message

ROLES = {"human": "user", "HumanMessageChunk": "user", "SystemMessageChunk": "system"}


class LangChainFormat(Format):
    def fields(self, raw: BaseMessage) -> Fields:
        if isinstance(raw, ToolMessage):
            return {"role": "tool", "content": raw.content, "tool_call_id": raw.tool_call_id, "status": raw.status}
        if isinstance(raw, AIMessage):
            calls = [*raw.tool_calls, *raw.invalid_tool_calls]
            return {"role": "assistant", "content": raw.content, "tool_calls": calls}
        return {"role": vars(raw).get("role") or ROLES.get(raw.type, raw.type), "content": raw.content}

    def read(self, raw: BaseMessage) -> Message:
        message = super().read(raw)
        # Gemini's thinking blocks look like Anthropic's, but are not tied to what came before.
        if message.bound and str(raw.response_metadata.get("model_provider")).startswith("google"):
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


FORMAT = register("langchain_core", LangChainFormat())
