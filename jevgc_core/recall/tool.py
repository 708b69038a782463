"""The model's one tool. A mistake of the model's gets an answer too, never an exception."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jevgc_core.archive.store import Original
from jevgc_core.messages import TokenCounter
from jevgc_core.recall.reading import read_lines, read_matches, read_page
from jevgc_core.recall.scope import MAX_QUERY_CHARS, SHORTLIST, Scope
from jevgc_core.terms import terms

_PASSAGES_PER_ANSWER = 8


def recall_schema(name: str) -> dict[str, Any]:
    """Give the tool as OpenAI's chat API takes it. It is short, since every call pays for it."""
    properties = {
        "ref": {"type": "string", "description": "Like r123456789012."},
        "query": {"type": "string", "description": "Words to find: every match in ref, or else the best anywhere."},
        "lines": {"type": "string", "description": "Of ref, like 120-180."},
        "offset": {"type": "integer", "description": "As the last answer said."},
    }
    description = "Get back earlier text that was shortened or folded away, word for word."
    function = {"name": name, "description": description, "parameters": {"type": "object", "properties": properties}}
    return {"type": "function", "function": function}


class RecallArguments(NamedTuple):
    ref: str
    query: str
    lines: str
    offset: int

    @classmethod
    def read(cls, given: Mapping[str, object]) -> "RecallArguments":
        """Read what the model wrote, which may be anything."""
        ref, query, lines = (str(given.get(name) or "") for name in ("ref", "query", "lines"))
        digits = str(given.get("offset")).removesuffix(".0")  # Gemini sends whole numbers as floats
        offset = int(digits) if digits.isdecimal() and len(digits) < 15 else 0
        return cls(ref.strip().strip("[]\"'"), query[:MAX_QUERY_CHARS], lines[:40], offset)


class Recalled(NamedTuple):
    text: str
    refs: list[str]
    """The originals that it draws on."""


def answer_recall(scope: Scope, asked: RecallArguments, tokens: int, count: TokenCounter) -> Recalled:
    if not asked.ref:
        return (
            _search(scope, asked, tokens, count)
            if asked.query
            else Recalled("Give a ref, or a query to search for.", [])
        )
    original = scope.fetch([asked.ref]).get(asked.ref)
    if original is None or original.kind == "messages":
        return Recalled(
            f"Not found: this conversation has no ref {asked.ref[:40]}. Asking again will not help; try a query.", []
        )
    return Recalled(_read(original, asked, tokens, count), [asked.ref])


def _read(original: Original, asked: RecallArguments, tokens: int, count: TokenCounter) -> str:
    if original.keywords is not None:
        return f"[The original was released to keep the archive within its cap. Its digest:]\n{original.text}"
    if asked.query:
        return read_matches(original.text, original.ref, asked.query, asked.offset, tokens, count)
    if asked.lines:
        return read_lines(original.text, original.ref, asked.lines, tokens, count)
    return read_page(original.text, original.ref, asked.offset, tokens, count)


def _search(scope: Scope, asked: RecallArguments, tokens: int, count: TokenCounter) -> Recalled:
    """Give the best passages of all originals. The offset counts passages."""
    words = terms(asked.query)
    refs, weights = scope.shortlist(words, 2 * SHORTLIST + asked.offset)
    found, originals = scope.passages(refs, words, weights), scope.fetch(refs)
    found = [passage for passage in found if passage.score >= found[0].score / 2]
    texts: list[str] = []
    for passage in found[asked.offset : asked.offset + _PASSAGES_PER_ANSWER]:
        text = f"[From {originals[passage.ref].label}, ref {passage.ref}]\n{passage.text}"
        tokens -= count(text)
        if texts and tokens < 0:
            break
        texts.append(text)
    if not texts:
        return Recalled("Not found: nothing earlier in this conversation matches.", [])
    end = asked.offset + len(texts)
    more = f" For further passages: offset={end}" if end < len(found) else ""
    texts.append(f"[These are the best passages, not every match: for that, give a ref with the query.{more}]")
    return Recalled("\n\n".join(texts), [passage.ref for passage in found[asked.offset : end]])
