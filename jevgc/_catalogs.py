"""What the command line, the MCP server and the playground share about searching."""

import os
from typing import Any

from jevgc.demo import CATALOG
from jevgc_core.jev import JevSettings
from jevgc_core.search.catalog import load_catalog, parse_catalog
from jevgc_core.search.engine import JevSearch
from jevgc_core.search.results import SearchResult
from jevgc_core.search.skills import load_skills_from_dir


def open_tools(source: str | None, agent: str | None, jev: JevSettings) -> JevSearch:
    """With no source, the demo catalog."""
    return JevSearch(_items(source) if source else load_catalog(CATALOG), "tool", agent, jev=jev)


def open_skills(source: str, agent: str | None, jev: JevSettings) -> JevSearch:
    items = load_skills_from_dir(source) if os.path.isdir(os.path.expanduser(source)) else _items(source)
    return JevSearch(items, "skill", agent, jev=jev)


def _items(source: str) -> list[dict[str, Any]]:
    """`source` is a path, or the JSON array itself."""
    inline = source.lstrip().startswith("[") and not os.path.exists(source)
    return parse_catalog(source, "the catalog given as text") if inline else load_catalog(source)


def result_data(result: SearchResult) -> dict[str, Any]:
    hits = [
        {"name": hit.name, "description": hit.description, "probability": hit.probability, "bm25_rank": hit.bm25_rank}
        for hit in result.hits
    ]
    return {"hits": hits, "source": result.source, "none": result.none, "cost_usd": result.cost_usd}
