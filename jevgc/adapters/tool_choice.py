"""Which tools a call declares, and how the model learns of others without losing the prompt cache.

Tools come first in a prompt, so a change to the list loses all of the cache. Where an adapter can, the list stays as
it is until the cache is lost anyway. A tool that is needed meanwhile is added at the end of the prompt.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from jevgc_core.conversation.opening import thread_name
from jevgc_core.flows import Flow
from jevgc_core.messages import Codec, Edit, Message, Result, TokenCounter, codec_of
from jevgc_core.model_call import ModelCall, View
from jevgc_core.search.call_tool import CALL_TOOL, describe_tools, wrapped
from jevgc_core.search.catalog import schema_of
from jevgc_core.search.recent import Recent
from jevgc_core.search.selection import IDLE_WORTH_DROPPING, REMEMBERED_STATES, Selection, ToolSelector


class Addition(NamedTuple):
    """Tools that are added after a message of the view. They go when a collection moves or rewrites that message."""

    schemas: Sequence[Mapping[str, Any]]
    text: str
    tokens: int
    place: int = 0
    """The message's index, counted from after the opening system messages."""
    link: bytes = b""
    """The message's hash."""


class _Offered(NamedTuple):
    """What a conversation's last call gave the model."""

    declared: tuple[str, ...]
    additions: tuple[Addition, ...] = ()

    @property
    def added(self) -> set[str]:
        return {schema["name"] for addition in self.additions for schema in addition.schemas}


@dataclass(frozen=True)
class ToolChoice:
    tools: Sequence[Any]
    """The tools to declare, as the framework's own objects."""
    selection: Selection | None = None
    """Set if the list is kept fixed."""
    offered: _Offered = field(default=_Offered(()))
    added_tokens: int = 0
    drops_additions: bool = False
    """Whether tools that earlier calls added have been taken out of their messages."""

    def rewrites(self, earlier: "ToolChoice") -> bool:
        """Tell whether a prompt that was made for the earlier choice has to be made again."""
        if self is earlier:
            return False
        return self.drops_additions or list(map(id, self.tools)) != list(map(id, earlier.tools))


class ToolChooser:
    """`schemas` turns the framework's tools into JSON data."""

    def __init__(
        self,
        selector: ToolSelector,
        recall_name: str,
        schemas: Callable[[Sequence[Any]], Sequence[Any]],
        count: TokenCounter,
    ) -> None:
        self._selector, self._recall_name, self._schemas, self._count = selector, recall_name, schemas, count
        self._offered: Recent[_Offered] = Recent(REMEMBERED_STATES)

    def choose(self, call: ModelCall, *, drop_idle: bool = False, declare_anew: bool = False) -> Flow[ToolChoice]:
        history = (call.codec or codec_of(call.messages)).unpack(call.messages)
        # Subgraphs and subagents share their parent's thread, so the first words tell them apart.
        conversation: Hashable = call.thread and (call.thread, thread_name(None, history, call.codec))
        keep = [self._recall_name, *call.forced_tools]
        selecting = self._selector.selecting(history, call.tools, conversation, keep, drop_idle)
        selection = yield from self._selector.search.judge.answering(selecting)
        can_add = call.tools_message or (call.runs_call_tool and CALL_TOOL in selection.on_offer)
        if not (can_add and selection.keys):
            return ToolChoice(selection.tools)

        before = offered = next(filter(None, map(self._offered.get, selection.keys)), None)
        if offered is None or declare_anew or not _still_holds(offered, selection):
            offered = _Offered(tuple(selection.names))
        self._offered.put(selection.keys[0], offered)
        additions = [*offered.additions, self._missing(selection, offered)]
        return ToolChoice(
            [*(selection.on_offer[name] for name in offered.declared), *selection.tools[len(selection.names) :]],
            selection,
            offered,
            sum(addition.tokens for addition in additions if addition),
            drops_additions=bool(before and before.additions and not offered.additions),
        )

    def choose_again(self, call: ModelCall, first: ToolChoice, view: View) -> Flow[ToolChoice]:
        """Leave out idle tools, if making the view for the `first` choice has shown that the cache is lost."""
        is_lost = bool(first.selection) and (view.cache_lost or view.over_budget)
        if not (view.collected or is_lost):
            return first
        choice = yield from self.choose(call, drop_idle=True, declare_anew=is_lost)
        if choice.selection and not is_lost:
            idle = _kept(choice.offered, view).added.difference(choice.selection.names)
            if len(idle) >= IDLE_WORTH_DROPPING:
                choice = yield from self.choose(call, drop_idle=True, declare_anew=True)
        return choice

    def add(self, choice: ToolChoice, view: View, call: ModelCall) -> tuple[View, Sequence[Addition]]:
        """Give the view with every active tool within reach, and the additions that need a message of their own."""
        if not (choice.selection and view.items):
            return view, ()
        codec, items, offered = view.codec, list(view.items), _kept(choice.offered, view)
        start = codec.opening_length(items)
        if (new := self._missing(choice.selection, offered)) and (at := _carrier(items, codec)) is not None:
            new = new._replace(place=at - start, link=codec.read(items[at]).link(b""))
            offered = offered._replace(additions=(*offered.additions, new))
        self._offered.put(choice.selection.keys[0], offered)
        if call.tools_message:
            return view, offered.additions
        for addition in offered.additions:
            items[start + addition.place] = _with_text(items[start + addition.place], addition.text, codec)
        hidden = choice.selection.on_offer.keys() - offered.declared
        return view.with_items(codec.with_calls(items, partial(wrapped, hidden=hidden))), ()

    def _missing(self, selection: Selection, offered: _Offered) -> Addition | None:
        known = offered.added.union(offered.declared)
        tools = [selection.on_offer[name] for name in selection.names if name not in known]
        if not tools:
            return None
        schemas = list(map(schema_of, self._schemas(tools)))
        text = describe_tools(schemas)
        return Addition(schemas, text, self._count(text))


def with_messages_for(additions: Sequence[Addition], view: View, call: ModelCall) -> View:
    """Put each addition in a message of its own, right before the model's next reply, where providers take it."""
    if not (additions and call.tools_message):
        return view
    codec, items = view.codec, list(view.items)
    start = codec.opening_length(items)
    for addition in reversed(additions):
        later = range(start + addition.place + 1, len(items))
        at = next((at for at in later if codec.quick_role(items[at]) in ("assistant", "system")), len(items))
        items.insert(at, call.tools_message(addition.schemas))
    return view.with_items(items)


def _still_holds(offered: _Offered, selection: Selection) -> bool:
    """A tool that must be declared is, and none that the model knows has been withdrawn."""
    return selection.required <= set(offered.declared) and selection.on_offer.keys() >= {
        *offered.declared,
        *offered.added,
    }


def _kept(offered: _Offered, view: View) -> _Offered:
    codec = view.codec
    messages = view.items[codec.opening_length(view.items) :]
    in_place = (each for each in offered.additions if each.place < len(messages))
    return offered._replace(
        additions=tuple(each for each in in_place if codec.read(messages[each.place]).link(b"") == each.link)
    )


def _carrier(items: Sequence[Any], codec: Codec) -> int | None:
    """Find the newest message since the model's last reply that can take more text."""
    newest: dict[int, Message] = {}
    for_code: set[str] = set()
    for at in reversed(range(len(items))):
        message = codec.read(items[at])
        if message.role == "assistant":
            for_code = {call.id for call in message.calls if call.program}
            break
        newest[at] = message
    for at, message in newest.items():
        if message.role == "user":
            return at
        last = message.parts[-1] if message.parts else None
        if isinstance(last, Result) and not (last.structured or last.loads_tools or last.call_id in for_code):
            return at
    return None


def _with_text(raw: Any, text: str, codec: Codec) -> Any:
    message = codec.read(raw)
    if message.role == "user":
        return codec.write(raw, Edit(appended=f"\n{text}"))
    place, result = len(message.parts) - 1, message.results[-1]
    return codec.write(raw, Edit({place: f"{result.text}\n\n{text}"}, {place: len(result.attachments)}))
