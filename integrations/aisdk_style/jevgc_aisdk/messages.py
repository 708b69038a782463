"""The messages of Vercel's Python `ai`, as the core reads and rewrites them."""

import json
from collections.abc import Sequence
from typing import Any

from ai.types.messages import ContentOutput, Message

from jevgc_core.chat import Edit, Role
from jevgc_core.formats import Fields, Format, register, to_json


class VercelFormat(Format):
    def fields(self, raw: Any) -> Fields:
        if self.is_system(raw):
            return {"role": "system", "content": raw.text if raw.role == "system" else ""}
        return {"role": raw.role, "content": [_block(part) for part in raw.parts if part.kind != "hook"]}

    def is_system(self, raw: Any) -> bool:
        """An internal message is the application's own and is never sent, so it stays where it is."""
        return raw.role in ("system", "internal")

    def role(self, raw: Any) -> Role | None:
        return "system" if self.is_system(raw) else raw.role

    def write(self, raw: Any, edit: Edit) -> Any:
        parts = list(raw.parts)
        results, texts = (
            [at for at, part in enumerate(parts) if part.kind == kind] for kind in ("tool_result", "text")
        )
        for slot, text in edit.results.items():
            # `result` is for code, and stays as it is.
            parts[results[slot]] = parts[results[slot]].model_copy(
                update={"model_input": text, "model_input_kind": "json"}
            )
        if edit.text is not None:
            parts[texts[-1]] = parts[texts[-1]].model_copy(update={"text": edit.text})
            parts = [part for at, part in enumerate(parts) if at not in texts[:-1]]
        if edit.drop_reasoning:
            parts = [part for part in parts if part.kind != "reasoning"]
        return raw.model_copy(update={"parts": parts})

    def rejoin(self, original: Any, shown: Any) -> Any:
        return shown.model_copy(update={"parts": list(original.parts)})

    def states(self, raws: Sequence[Any]) -> Sequence[Any]:
        return [(raw.role, list(map(_state, raw.parts))) for raw in raws]

    def dump(self, raw: Any) -> Any:
        return raw.model_dump()

    def load(self, data: Any) -> Any:
        return Message.model_validate(data)


def _state(part: Any) -> Any:
    return (part.tool_call_id, part.is_error, part.get_model_input()) if part.kind == "tool_result" else vars(part)


def _block(part: Any) -> Fields:
    """The part as the AI SDK for TypeScript spells it."""
    match part.kind:
        case "text":
            return {"type": "text", "text": part.text}
        case "reasoning":
            return {"type": "reasoning", "text": part.text, "providerOptions": part.provider_metadata}
        case "tool_call":
            return {
                "type": "tool-call",
                "toolCallId": part.tool_call_id,
                "toolName": part.tool_name,
                "input": _arguments(part.tool_args),
            }
        case "tool_result":
            return {"type": "tool-result", "toolCallId": part.tool_call_id, "output": _output(part)}
    return {"type": part.kind, **part.model_dump(exclude={"id", "kind"})}


def _arguments(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _output(part: Any) -> Fields:
    value = part.get_model_input()
    if isinstance(value, ContentOutput):
        return {"type": "content", "value": list(map(_block, value.value))}
    text = value if isinstance(value, str) else to_json(value)
    return {"type": "error-text" if part.is_error else "text", "value": text}


FORMAT = register("ai", VercelFormat())
