"""The model's thinking in every format's spelling.

Only Claude signs its thinking over all that came before. OpenAI's and Gemini's must stay with their calls.
"""

from typing import Any

from jevgc_core.messages.format import BlockType, BlockTypes, Slot
from jevgc_core.messages.model import Reasoning
from jevgc_core.messages.raw import Fields, Path, blocks_of, dig, fields_of, first
from jevgc_core.messages.sizes import sealed_tokens

GATEWAY_KEYS = ("thinking_blocks", "reasoning_details", "reasoning_content", "reasoning")
"""The fields in which servers that speak OpenAI's chat format give thinking, beside the content."""


def thought(text: Any, seal: str | bytes | None, *, signed: bool) -> Reasoning:
    """Make a part of thinking whose text may be withheld. The signature or the encrypted data then holds it."""
    words = _words(text)
    return Reasoning(words, signed, 0 if words else sealed_tokens(seal))


def _words(text: Any) -> str:
    """Join a text that may come in pieces."""
    return "\n".join(piece if isinstance(piece, str) else dig(piece, "text") or "" for piece in blocks_of(text))


def _read_claude(block: Any) -> Reasoning:
    fields = fields_of(block)
    seal = first(fields, "signature", "data")
    return thought(first(fields, "thinking", "text"), seal, signed=bool(seal))


def _read_bedrock(block: Any) -> Reasoning:
    content = first(block, "reasoningContent", "reasoning_content") or block
    if isinstance(content, str):
        return Reasoning(content)
    said = content.get("reasoningText") or content
    seal = said.get("signature") or first(content, "redactedContent", "redacted_content")
    is_claude = dig(content, "providerData", "provider") in (None, "anthropic")
    return thought(said.get("text"), seal, signed=bool(seal) and is_claude)


def _read_reasoning(block: Any) -> Reasoning:
    """Read the `reasoning` block of the AI SDK, of LangChain or of OpenAI's Responses."""
    fields = fields_of(block)
    options = first(fields, "providerOptions", "providerMetadata") or {}
    claude = first(options, "anthropic", "bedrock") or fields.get("extras") or {}
    text = first(fields, "text", "reasoning")
    if seal := first(claude, "signature", "redactedData"):
        return thought(text, seal, signed=True)
    pieces = [*blocks_of(text), *blocks_of(fields.get("summary")), *blocks_of(fields.get("content"))]
    return Reasoning(_words(pieces), tokens=sealed_tokens(fields.get("encrypted_content")))


REASONING_TYPES: BlockTypes = {
    "thinking": BlockType(Reasoning, _read_claude),
    "redacted_thinking": BlockType(Reasoning, _read_claude),
    "reasoningContent": BlockType(Reasoning, _read_bedrock),
    "reasoning_content": BlockType(Reasoning, _read_bedrock),
    "reasoning": BlockType(Reasoning, _read_reasoning),
}
ALREADY_READ = BlockType(Reasoning, lambda part: part)


def gateway_slots(fields: Fields, path: Path = ()) -> list[Slot]:
    """Find the thinking in `GATEWAY_KEYS`. Those of a message are copies of one thought, so it is counted once."""
    keys = [key for key in GATEWAY_KEYS if fields.get(key)]
    if not keys:
        return []
    part = _read_gateway(keys[0], fields)
    copies = [Slot(ALREADY_READ, (*path, key), Reasoning("", part.signed)) for key in keys[1:]]
    return [Slot(ALREADY_READ, (*path, keys[0]), part), *copies]


def _read_gateway(key: str, fields: Fields) -> Reasoning:
    if isinstance(fields[key], str):
        return Reasoning(fields[key])
    blocks = blocks_of(fields[key])
    if key == "thinking_blocks":  # LiteLLM, which spells Gemini's thinking in the same way
        parts = list(map(_read_claude, blocks))
        signed = any(part.signed for part in parts) and not _is_from_gemini(fields)
    elif key == "reasoning_details":  # OpenRouter
        parts = [thought(dig(block, "text") or dig(block, "summary"), _seal(block), signed=False) for block in blocks]
        signed = any(_seal(block) and str(dig(block, "format")).startswith("anthropic") for block in blocks)
    else:
        parts, signed = list(map(_read_reasoning, blocks)), False
    text = "\n".join(part.text for part in parts if part.text)
    return Reasoning(text, signed, sum(part.tokens for part in parts))


def _seal(block: Any) -> Any:
    return dig(block, "signature") or dig(block, "data")


def _is_from_gemini(fields: Fields) -> bool:
    if dig(fields, "provider_specific_fields", "thought_signatures"):
        return True
    return any("__thought__" in str(dig(call, "id")) for call in fields.get("tool_calls") or ())
