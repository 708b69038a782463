"""Anthropic's Messages."""

from typing import Any, ClassVar

from jevgc_core.messages.content import COMMON_TYPES, content_slots, program_of
from jevgc_core.messages.format import ROLES, BlockType, BlockTypes, Format, Slot
from jevgc_core.messages.model import Call, Result
from jevgc_core.messages.raw import Fields, fields_of, to_json
from jevgc_core.messages.results import read_result, with_result_content


def _read_call(block: Any) -> Call:
    use = fields_of(block)
    return Call(str(use.get("id") or ""), str(use["name"]), to_json(use.get("input", {})), program_of(use))


def _read_result(block: Any) -> Result:
    result = fields_of(block)
    failed = bool(result.get("is_error")) or result.get("status") == "failed"
    return read_result(result["tool_use_id"], result.get("content"), failed)


ANTHROPIC_TYPES: BlockTypes = {
    **COMMON_TYPES,
    "tool_use": BlockType(Call, _read_call),
    "tool_result": BlockType(Result, _read_result, with_result_content),
}


class AnthropicMessages(Format):
    name = "Anthropic Messages"
    # It also reads those of OpenAI's chat messages that hold only typed blocks.
    marker_kinds: ClassVar = {
        "cache_control": "cache_control",
        "cachePoint": "cache_control",
        "prompt_cache_breakpoint": "prompt_cache_breakpoint",
    }

    def claims(self, fields: Fields) -> bool:
        """Take any list of typed blocks, since text and attachments read the same in every format."""
        return fields.get("role") in ROLES and ("content" in fields or "output_config" in fields)

    def slots(self, fields: Fields) -> list[Slot]:
        return content_slots(fields, ANTHROPIC_TYPES)
