"""What a search returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from jevgc_core.jev.sizing import clip
from jevgc_core.search.catalog import CatalogItem

Kind = Literal["tool", "skill"]
Source = Literal["jev", "hybrid", "bm25"]
UNLIKELY_TO_NEED = 0.8
_BRIEF_CHARS = 100


@dataclass(frozen=True)
class Hit:
    name: str
    description: str
    probability: float | None
    """Jev's chance that this is the one to use. None where Jev did not judge it."""
    bm25_rank: int | None
    """Its place by BM25 alone, from 1. None if it shares no word with the request."""
    item: CatalogItem = field(repr=False, compare=False)


@dataclass(frozen=True)
class SearchResult:
    hits: list[Hit]
    source: Source
    none: float | None = None
    """Jev's chance that no tool or skill is needed."""
    cost_usd: float = 0.0
    kind: Kind = "tool"

    @property
    def none_needed(self) -> bool:
        return self.none is not None and self.none >= UNLIKELY_TO_NEED


def to_find_tools_result(result: SearchResult, *, parameters: bool = True) -> dict[str, Any]:
    """`{tools, note}`, as JSON data for a model.

    Where the tools will be declared anyway, pass `parameters=False`, which also shortens their descriptions.
    """
    tools = []
    for hit in result.hits:
        description = hit.description if parameters else clip(hit.description, _BRIEF_CHARS)
        tool: dict[str, Any] = {"name": hit.name, "description": description}
        if parameters and hit.item.parameters:
            tool["parameters"] = dict(hit.item.parameters)
        if hit.probability is not None:
            tool["probability"] = hit.probability
        tools.append(tool)
    if not tools:
        note = f"No {result.kind} matched. Search with other words, or answer without one."
    elif result.none_needed:
        note = f"This request probably needs no {result.kind}. These are the closest."
    else:
        note = "Best match first. If none fits, search again with other words."
    return {"tools": tools, "note": note}
