"""What the command line, the MCP server and the playground share about searching."""

from pathlib import Path
from typing import Any

from jevgc.demo import CATALOG
from jevgc_core.jev import JevSettings
from jevgc_core.search.catalog import load_catalog
from jevgc_core.search.engine import JevSearch
from jevgc_core.search.results import SearchResult
from jevgc_core.search.skills import load_skills_from_dir


def open_tools(path: str | None, agent: str | None, jev: JevSettings) -> JevSearch:
    """With no path, the demo catalog."""
    return JevSearch(load_catalog(path or CATALOG), "tool", agent, jev=jev)


def open_skills(path: str, agent: str | None, jev: JevSettings) -> JevSearch:
    items = load_skills_from_dir(path) if Path(path).expanduser().is_dir() else load_catalog(path)
    return JevSearch(items, "skill", agent, jev=jev)


def result_data(result: SearchResult) -> dict[str, Any]:
    hits = [
        {"name": hit.name, "description": hit.description, "probability": hit.probability, "bm25_rank": hit.bm25_rank}
        for hit in result.hits
    ]
    return {"hits": hits, "source": result.source, "none": result.none, "cost_usd": result.cost_usd}
