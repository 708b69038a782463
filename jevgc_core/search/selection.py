"""Which tools a model call gets. Every adapter asks here, and decides nothing itself.

Changing the tool list costs the whole prompt cache. So a conversation's list keeps its order, grows only when
needed, and shrinks only when the cache is lost anyway: to a collection, or because the list has to grow.
Hiding saves tokens and is not access control.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

from jevgc_core.copies import Copyable
from jevgc_core.jev import Asking
from jevgc_core.messages import Message, codec_of, read_messages
from jevgc_core.search.call_tool import CALL_TOOL
from jevgc_core.search.catalog import label_of
from jevgc_core.search.engine import JevSearch, check_top_k
from jevgc_core.search.find_tools import FIND_TOOLS, tools_in_use
from jevgc_core.search.prefixes import Prefixes
from jevgc_core.search.recent import Recent
from jevgc_core.search.request import read_request
from jevgc_core.search.results import SearchResult
from jevgc_core.search.skill_library import LOAD_SKILL
from jevgc_core.stats import Warnings

NEVER_HIDDEN = frozenset({"recall", FIND_TOOLS, CALL_TOOL, LOAD_SKILL})
_HAND_OFFS = ("transfer_to_", "transfer_back_to_", "handoff_to_")
_USER_DEFINED = (None, "function", "custom")
_TURNS_IN_USE = 3
_PICKS_WORTH_A_REWRITE = 2
IDLE_WORTH_DROPPING = 10  # fewer save little, and some providers still have the unchanged start of the list cached
REMEMBERED_STATES, _REMEMBERED_CATALOGS = 10_000, 16


@dataclass(frozen=True)
class Selection:
    names: list[str]
    tools: list[Any]
    """The caller's own objects, in the order of `names`, then any of a provider's tools that have no name."""
    changed: bool
    """Whether the list differs from the one before in this conversation, so that the prompt cache is lost."""
    result: SearchResult | None = None
    """The search, on the call that made one."""
    on_offer: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """Every tool that has a name, active or not."""
    required: frozenset[str] = field(default=frozenset(), repr=False, compare=False)
    """The active tools that this call may not hide."""
    keys: Sequence[Hashable] = field(default=(), repr=False, compare=False)
    """What the conversation is known by now, and then what it may have been known by before."""


class _Offer(NamedTuple):
    named: dict[str, Any]
    hideable: dict[str, str]
    """Descriptions by name."""
    nameless: list[Any]


@dataclass(frozen=True)
class _State:
    turn: int | None = None
    picks: tuple[str, ...] = ()
    active: tuple[str, ...] = ()
    used: tuple[frozenset[str], ...] = (frozenset(),)
    """By turn, newest first. It outlasts a compaction of the history."""


class ToolSelector(Copyable):
    """Chooses tools for any number of conversations. `search` gives the settings, and the default tools."""

    def __init__(self, search: JevSearch | None = None, *, top_k: int = 5, always_active: Iterable[str] = ()) -> None:
        check_top_k(top_k)
        self.search, self.top_k = search or JevSearch(), top_k
        self._always = NEVER_HIDDEN | _names(always_active)
        self._states: Recent[_State] = Recent(REMEMBERED_STATES)
        self._searches: Recent[JevSearch] = Recent(_REMEMBERED_CATALOGS)
        self._prefixes, self._warnings = Prefixes(), Warnings()

    def select(
        self,
        messages: Sequence[Any],
        tools: Sequence[Any] | None = None,
        *,
        thread: Hashable | None = None,
        keep: Iterable[str] = (),
        cache_lost: bool = False,
    ) -> Selection:
        """The active ones among `tools`, those on offer in this request. On any failure, all of them.

        `messages` is the original history, not a collected view. `keep` names tools that this call must declare,
        such as a forced one. Without `thread`, a conversation is known by how its history begins.
        """
        return self.search.judge.run(self.selecting(messages, tools, thread, keep, cache_lost))

    async def aselect(
        self,
        messages: Sequence[Any],
        tools: Sequence[Any] | None = None,
        *,
        thread: Hashable | None = None,
        keep: Iterable[str] = (),
        cache_lost: bool = False,
    ) -> Selection:
        return await self.search.judge.arun(self.selecting(messages, tools, thread, keep, cache_lost))

    def search_among(self, tools: Sequence[Any] | None = None) -> JevSearch:
        """The search of those `tools` that can be hidden, which is the one to give `find_tools`."""
        return self._search_of(self._read_offer(self._or_default(tools)))

    def _search_of(self, offer: _Offer) -> JevSearch:
        key = tuple(offer.hideable.items())
        if known := self._searches.get(key):
            return known
        same = key == tuple((item.name, item.description) for item in self.search.items)
        return self._searches.put(
            key, self.search if same else self.search.with_items(map(offer.named.get, offer.hideable))
        )

    def selecting(
        self,
        messages: Sequence[Any],
        tools: Sequence[Any] | None,
        thread: Hashable | None,
        keep: Iterable[str],
        cache_lost: bool,
    ) -> Asking[Selection]:
        """Give `select` as questions for Jev, to be answered as part of a larger flow."""
        tools = self._or_default(tools)
        try:
            return (yield from self._select(messages, tools, thread, _names(keep), cache_lost))
        except Exception as error:
            self._warnings.once("failed", "Tool selection failed, so every tool is sent: %r", error)
            return Selection(list(self._read_offer(tools).named), list(tools), changed=False)

    def _select(
        self, raws: Sequence[Any], tools: Sequence[Any], thread: Hashable | None, keep: frozenset[str], cache_lost: bool
    ) -> Asking[Selection]:
        offer = self._read_offer(tools)
        offered = offer.named
        keys: Sequence[Hashable] = self._prefixes.keys(raws) if thread is None else [("thread", thread)]
        before = next(filter(None, map(self._states.get, keys)), None)
        state, result, wanted = before or _State(), None, []

        turn = hash((read_request(None, raws), frozenset(offer.hideable)))
        if turn != state.turn:
            search = self._search_of(offer)
            if len(search.items) > self.top_k:
                result = yield from search.flow(None, raws, self.top_k)
            picks = tuple(found.name for found in (result.hits if result else search.items))
            state = _State(turn, picks, state.active, (frozenset(), *state.used)[:_TURNS_IN_USE])
            covered = result and (result.none_needed or set(picks[:_PICKS_WORTH_A_REWRITE]) <= set(state.active))
            wanted = [] if before and covered else list(picks)

        turns = _last_turns(raws)
        used = (state.used[0].union(offered.keys() & tools_in_use(turns[-1])), *state.used[1:])
        # With no memory of the conversation, as after a restart, the whole history stands in for it.
        wanted += tools_in_use([*chain(*turns)] if before or cache_lost else read_messages(raws))
        fixed = [name for name in offered if name in keep or name not in offer.hideable]
        staying, needed = list(state.active), {*fixed, *wanted, *state.picks}.union(*used)
        grows = not (offered.keys() & {*fixed, *wanted}).issubset(staying)
        if cache_lost or (grows and len(set(staying) - needed) >= IDLE_WORTH_DROPPING):
            wanted += state.picks
            staying = [name for name in staying if name in needed]
        active = [name for name in dict.fromkeys([*staying, *fixed, *wanted]) if name in offered]
        if not active and any(message.calls for message in read_messages(raws)):
            active = list(offered)[:1]  # Bedrock rejects calls in the history when no tool is declared

        self._states.put(keys[0], replace(state, active=tuple(active), used=used))
        chosen = [offered[name] for name in active] + offer.nameless
        changed = before is not None and tuple(active) != before.active
        return Selection(active, chosen, changed, result, offered, frozenset(fixed), keys)

    def _or_default(self, tools: Sequence[Any] | None) -> Sequence[Any]:
        return [item.original for item in self.search.items] if tools is None else tools

    def _read_offer(self, tools: Sequence[Any]) -> _Offer:
        offer = _Offer({}, {}, [])
        for tool in tools:
            name, description = label_of(tool)
            if not name:
                offer.nameless.append(tool)
                continue
            offer.named[name] = tool
            built_in = not description and isinstance(tool, Mapping) and tool.get("type") not in _USER_DEFINED
            if not (built_in or name in self._always or name.startswith(_HAND_OFFS)):
                offer.hideable[name] = description
        return offer


def _names(names: Iterable[str]) -> frozenset[str]:
    return frozenset([names] if isinstance(names, str) else names)


def _last_turns(raws: Sequence[Any]) -> list[list[Message]]:
    """The turns whose tools count as in use, oldest first. The history is read from its end, and no further."""
    turns: list[list[Message]] = [[]]
    for message in map(codec_of(raws).read, reversed(raws)):
        turns[-1].append(message)
        if message.role == "user" and not message.results:
            if len(turns) == _TURNS_IN_USE:
                break
            turns.append([])
    return [turn[::-1] for turn in reversed(turns)]
