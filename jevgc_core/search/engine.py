"""`JevSearch`: find the few tools or skills that a request needs."""

import copy
import logging
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, get_args

from jevgc_core.copies import Copyable
from jevgc_core.errors import InputError, SettingsError, needs_extra
from jevgc_core.jev import Asking, JevClient, JevSettings, Judge, connect
from jevgc_core.search.catalog import CatalogItem, read_items
from jevgc_core.search.choosing import SHORTLIST, Verdict, choose
from jevgc_core.search.ranking import Ranker
from jevgc_core.search.request import read_request
from jevgc_core.search.results import Hit, Kind, SearchResult, Source
from jevgc_core.search.settings import RankerName, load_search_settings
from jevgc_core.settings import load_settings

if TYPE_CHECKING:
    from jevgc_core.search.semantic import SemanticIndex

logger = logging.getLogger("jevgc")

MAX_JEV_ITEMS = 2000
"""Of a larger catalog Jev sees the locally best, which bounds the cost and time of a search."""
_HISTORY_MESSAGES, _HISTORY_TOKENS = 60, 3000


class JevSearch(Copyable):
    """Search a catalog of tools or skills. One instance serves any number of threads and conversations.

    `items` are plain dicts, OpenAI, Anthropic, Bedrock or MCP tool specs, or LangChain or Strands tools.
    `agent_description` tells Jev what the agent is for. `jev` and `client` are as for `JevGC`.
    `ranker` is "bm25", "hybrid", or "auto": hybrid where the [semantic] extra is installed.
    `model` is a folder with an ONNX embedding model, and `cache` the folder for the catalog's embeddings.
    """

    def __init__(
        self,
        items: Iterable[Any] = (),
        kind: Kind = "tool",
        agent_description: str | None = None,
        *,
        jev: JevSettings | Mapping[str, Any] | None = None,
        client: JevClient | None = None,
        ranker: RankerName | None = None,
        model: str | os.PathLike[str] | None = None,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        if kind not in get_args(Kind):
            raise SettingsError(f"setting kind: must be 'tool' or 'skill', not {kind!r}")
        self.kind, self.agent_description = kind, agent_description
        self.settings = load_search_settings(ranker=ranker, model=model, cache=cache)
        if self.settings.ranker == "hybrid" or (self.settings.model and self.settings.ranker == "auto"):
            with needs_extra("semantic"):
                import jevgc_core.search.encoder  # noqa: F401
        jev_settings = load_settings({"jev": jev}).jev
        self.judge = Judge(client or connect(jev_settings), None if client and jev is None else jev_settings)
        self._use(items)

    def _arguments(self) -> dict[str, Any]:
        given = super()._arguments()
        jev = load_settings({"jev": given["jev"]}).jev.without_key() if given.get("jev") else None
        return given | {"items": [item.original for item in self.items], "jev": jev}

    def with_items(self, items: Iterable[Any]) -> "JevSearch":
        """A search of another catalog, which shares this one's settings and its connection to Jev."""
        other = copy.copy(self)
        other._use(items)
        return other

    def search(self, query: str | None = None, messages: Sequence[Any] | None = None, top_k: int = 5) -> SearchResult:
        """The best `top_k` for `query`, or else for the conversation. A failure of Jev falls back to local ranking."""
        return self.judge.run(self.flow(query, messages, top_k))

    async def asearch(
        self, query: str | None = None, messages: Sequence[Any] | None = None, top_k: int = 5
    ) -> SearchResult:
        return await self.judge.arun(self.flow(query, messages, top_k))

    def prepare(self) -> None:
        """Load the model and index the catalog now, and not in the first search."""
        if self.items:
            self._ready_ranker()

    def flow(self, query: str | None, messages: Sequence[Any] | None, top_k: int) -> Asking[SearchResult]:
        """The search itself, for `judge` to run."""
        check_top_k(top_k)
        if query is None and messages is None:
            raise InputError("search needs query= or messages=")
        if not isinstance(query, str | None):
            raise InputError(f"query must be text, not {type(query).__name__}; pass a conversation as messages=")
        query, messages = (query or "").strip(), messages or ()
        request = read_request(query, messages)
        if not self.items or not (request.text or request.context):
            return SearchResult([], "bm25", kind=self.kind)

        ranker = self._ready_ranker()
        for_jev = 0 if not self.judge.available else SHORTLIST if query else MAX_JEV_ITEMS
        ranking = ranker.rank(request, max(top_k, for_jev))
        verdict = Verdict({}, None, 0.0)
        if for_jev:
            shown = [self.items[place] for place in ranking.places[:for_jev]]
            verdict = yield from choose(self.kind, self._state(request.text, messages), shown, self.judge.limits)

        places = {self.items[place].name: place for place in ranking.places}
        local = list(places)[: ranking.matches]
        favoured = [name for at, (name, chance) in enumerate(verdict.chances.items()) if chance or not at]
        hits = [
            _hit(self.items[places[name]], verdict.chances.get(name), ranking.bm25_rank(places[name]))
            for name in list(dict.fromkeys([*favoured, *local, *verdict.chances]))[:top_k]
        ]
        source: Source = "jev" if verdict.chances else "hybrid" if ranker.semantic else "bm25"
        return SearchResult(hits, source, verdict.none, verdict.cost_usd, self.kind)

    def _use(self, items: Iterable[Any]) -> None:
        self.items = read_items(items)
        self._ranker: Ranker | None = None
        self._lock = threading.Lock()

    def _ready_ranker(self) -> Ranker:
        with self._lock:
            self._ranker = self._ranker or Ranker(self.items, self._semantic_index())
            return self._ranker

    def _semantic_index(self) -> "SemanticIndex | None":
        if not self.settings.wants_embeddings:
            return None
        try:
            from jevgc_core.search.encoder import load_encoder
            from jevgc_core.search.semantic import SemanticIndex

            encoder = load_encoder(self.settings.model)
            return SemanticIndex(self.items, encoder, self.settings.cache) if encoder else None
        except Exception as error:
            logger.warning("The catalog could not be embedded, so search uses BM25 alone: %r", error)
            return None

    def _state(self, request: str, messages: Sequence[Any]) -> dict[str, str]:
        state = {"agent": self.agent_description} if self.agent_description else {}
        if messages:
            from jevgc_core.digest.compaction import compact_history

            budget = min(_HISTORY_TOKENS, self.judge.limits.max_tokens // 4)
            state["conversation"] = compact_history(messages[-_HISTORY_MESSAGES:], max_tokens=budget).text
        return {**state, "request": request}


def check_top_k(top_k: int) -> None:
    if not isinstance(top_k, int) or top_k < 1:
        raise InputError(f"top_k must be a whole number from 1 up, not {top_k!r}")


def _hit(item: CatalogItem, probability: float | None, bm25_rank: int | None) -> Hit:
    return Hit(item.name, item.description, probability, bm25_rank, item)
