"""The items of OpenAI's Responses API. Each is one message, and most have no role of their own."""

from typing import Any, ClassVar

from jevgc_core.messages.content import COMMON_TYPES, content_slots, program_of
from jevgc_core.messages.format import ROLES, BlockType, BlockTypes, Format, Slot
from jevgc_core.messages.model import Call, Edit, Message, Result, Role
from jevgc_core.messages.provider_blocks import PROVIDER_BLOCK
from jevgc_core.messages.raw import Fields, blocks_of, dig, first, given_fields, replaced, to_json
from jevgc_core.messages.reasoning import REASONING_TYPES, thought
from jevgc_core.messages.results import read_result, with_result_text

_OWN_BLOCKS = frozenset({"input_text", "output_text", "input_image", "input_file"})
_NOT_FROM_THE_MODEL = ("_output", "_response", "_update", "_trigger", "_reminder", "_deadline")
_NOT_ITEMS = frozenset({*ROLES, "human", "ai", "constructor", "text"})  # the types of other libraries' messages


def _read_call(item: Fields) -> Call:
    arguments = first(item, "arguments", "input", "operation", "action", "actions")
    text = arguments if isinstance(arguments, str) else to_json(arguments)
    name = item.get("name") or item["type"].removesuffix("_call")
    return Call(str(item["call_id"]), str(name), text, program_of(item))


def _read_output(item: Fields) -> Result:
    return read_result(first(item, "call_id", "id") or "", item.get("output"), item.get("status") == "failed")


def _with_output(item: Any, text: str, kept: int) -> Any:
    return replaced(item, {"output": with_result_text(dig(item, "output"), text, kept, "input_text")})


def _read_shell_output(item: Fields) -> Result:
    """Join what the commands printed. If several did, each gets a heading, so that none is taken for another's."""
    runs = item["output"]
    printed = ["\n".join(filter(None, (dig(run, "stdout"), dig(run, "stderr")))) for run in runs]
    codes = [dig(run, "outcome", "exit_code") for run in runs]  # a command that timed out has none
    several = sum(map(bool, printed)) > 1
    if several:
        endings = ["timed out" if code is None else f"exit code {code}" for code in codes]
        printed = [f"[command {at + 1}, {endings[at]}]\n{text}" for at, text in enumerate(printed)]
    text = "\n".join(filter(None, printed))
    structured = len(runs) > 1 or any(dig(run, "stderr") for run in runs)
    return Result(str(item["call_id"]), text, any(code != 0 for code in codes), structured=structured)


def _with_shell_output(item: Any, text: str, kept: int) -> Any:
    """Keep each command's outcome, and put the text under the last."""
    runs = [replaced(run, {"stdout": "", "stderr": ""}) for run in dig(item, "output")]
    last = runs.pop() if runs else {"stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    return replaced(item, {"output": [*runs, replaced(last, {"stdout": text})]})


_CALL = BlockType(Call, _read_call)
_OUTPUT = BlockType(Result, _read_output, _with_output)
_ITEM_TYPES: BlockTypes = {
    "reasoning": REASONING_TYPES["reasoning"],
    "function_call": _CALL,
    "function_call_output": _OUTPUT,
    "custom_tool_call": _CALL,
    "custom_tool_call_output": _OUTPUT,
    "apply_patch_call": _CALL,
    "apply_patch_call_output": _OUTPUT,
    "local_shell_call": _CALL,
    "local_shell_call_output": _OUTPUT,
    "shell_call": _CALL,
    "shell_call_output": BlockType(Result, _read_shell_output, _with_shell_output),
    "computer_call": _CALL,  # its output must stay a screenshot, and so is read as the provider's own block
}


class OpenAIResponses(Format):
    name = "OpenAI Responses"
    text_type = "input_text"
    other_edited_keys = ("output",)
    marker_kinds: ClassVar = {"prompt_cache_breakpoint": "prompt_cache_breakpoint"}

    def claims(self, fields: Fields) -> bool:
        kind = fields.get("type")
        if _is_message(fields):
            blocks = blocks_of(fields.get("content"))
            return fields.get("role") in ROLES and any(dig(block, "type") in _OWN_BLOCKS for block in blocks)
        if kind is None:
            return fields.keys() - {"type"} == {"id"}  # a reference to a stored item
        return isinstance(kind, str) and kind not in _NOT_ITEMS

    def marked_key(self, raw: Any) -> str:
        return "output" if dig(raw, "type") in ("function_call_output", "custom_tool_call_output") else "content"

    def fields(self, raw: Any) -> Fields:
        return given_fields(raw)

    def role(self, fields: Fields) -> Role:
        if fields.get("role"):
            return super().role(fields)
        return "tool" if str(fields.get("type")).endswith(_NOT_FROM_THE_MODEL) else "assistant"

    def slots(self, fields: Fields) -> list[Slot]:
        if _is_message(fields):
            return content_slots(fields, COMMON_TYPES)
        return [Slot(_ITEM_TYPES.get(fields.get("type", ""), PROVIDER_BLOCK), (), fields)]

    def read(self, raw: Any) -> Message:
        if _is_claudes_thinking(raw):
            return Message("assistant", (thought(dig(raw, "content"), dig(raw, "encrypted_content"), signed=True),))
        return super().read(raw)

    def write(self, raw: Any, edit: Edit) -> Any:
        if edit.drop_signed_reasoning and _is_claudes_thinking(raw):
            return {"type": "reasoning", "id": dig(raw, "id"), "summary": []}
        return super().write(raw, edit)

    def rejoin(self, original: Any, shown: Any) -> Any:
        return original if _is_claudes_thinking(original) else super().rejoin(original, shown)


def _is_claudes_thinking(item: Any) -> bool:
    """OpenAI's Agents SDK keeps it in a reasoning item, and sends nothing for one that is empty."""
    return dig(item, "type") == "reasoning" and "claude" in str(dig(item, "provider_data", "model"))


def _is_message(fields: Fields) -> bool:
    return fields.get("type") == "message" or ("role" in fields and ("content" in fields or "type" not in fields))
