"""What every adapter does around a model call. An adapter adds only its framework's hooks and shapes."""

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from jevgc._gc import JevGC
from jevgc._library import ToolAnswer
from jevgc.adapters.refusals import is_about_markers, is_overflow, is_stale_thinking
from jevgc.adapters.tool_choice import Addition, ToolChoice, ToolChooser, with_messages_for
from jevgc_core.conversation.opening import thread_name
from jevgc_core.copies import Copyable
from jevgc_core.errors import SettingsError
from jevgc_core.flows import Flow, arun
from jevgc_core.messages import Edit, codec_of
from jevgc_core.model_call import ModelCall, View
from jevgc_core.rendering.summary import Summarizer
from jevgc_core.search.call_tool import CALL_TOOL, explain_failure, unwrapped
from jevgc_core.search.engine import JevSearch
from jevgc_core.search.find_tools import FIND_TOOLS, FIND_TOOLS_SPEC, finding
from jevgc_core.search.selection import ToolSelector
from jevgc_core.search.skill_library import LOAD_SKILL, LOAD_SKILL_SPEC, SkillLibrary

T = TypeVar("T")

SelectTools = bool | int | ToolSelector
Skills = SkillLibrary | str | os.PathLike[str] | Iterable[Mapping[str, Any]]

MAX_OVERFLOW_RETRIES = 4  # each takes 30% off, so the last try is about a quarter of the first


@dataclass(frozen=True)
class Prepared:
    """What to send in one try of a model call."""

    view: View
    tools: Sequence[Any]
    """The tools to declare, as the framework's own objects."""
    call: ModelCall
    """The call as it was collected."""
    overflows: int = 0
    choice: ToolChoice = field(default=ToolChoice(()))

    @property
    def messages(self) -> list[Any]:
        return self.view.messages


class Adapter(Copyable):
    """Prepares a model call, retries it, answers jev-gc's tools and takes in usage.

    A method that may wait gives a `Flow`: pass it to `run`, or await `arun` of it.

    Args:
        gc: The collector, with its budget and store.
        select_tools: Show only the tools that the conversation needs: `True`, how many to pick, or a `ToolSelector`.
        skills: A folder or a list of skills, to hint at and to offer through `load_skill`.
        summarizer: In place of the collector's own.
        schemas: Turns the framework's tools into JSON data, where they are not that already.
    """

    def __init__(
        self,
        gc: JevGC | None = None,
        *,
        select_tools: SelectTools = False,
        skills: Skills | None = None,
        summarizer: Summarizer | None = None,
        schemas: Callable[[Sequence[Any]], Sequence[Any]] = list,
    ) -> None:
        if not isinstance(gc, JevGC | None):
            raise SettingsError(f"setting gc: must be a JevGC, such as JevGC(budget_tokens=32_000), not {gc!r}")
        self.gc = gc or JevGC()
        self.selector = self._selector_for(select_tools)
        self._skills = skills if isinstance(skills, SkillLibrary | None) else SkillLibrary(skills)
        if not (summarizer is None or callable(summarizer)):
            raise SettingsError("setting summarizer: must be a model of the framework, or a function from text to text")
        self._summarizer, self._schemas = summarizer, schemas
        self._refusing_markers: set[str | None] = set()
        """The models whose requests were refused with our markers, as when later middleware adds too many."""
        self.recall_name = self.gc.settings.recall_tool_name
        count = self.gc.collector.count
        self._chooser = ToolChooser(self.selector, self.recall_name, schemas, count) if self.selector else None
        self.tools: list[dict[str, Any]] = [self.gc.recall_tool["function"]]
        """The tools to give the agent, each with `name`, `description` and `parameters`. `answer` runs them."""
        self.tools += [FIND_TOOLS_SPEC] if self.selector else []
        self.tools += [LOAD_SKILL_SPEC] if self._skills else []

    def prepare(self, call: ModelCall) -> Flow[Prepared]:
        """Give what to send: the tools, and the collected messages with their cache markers."""
        return self._ready((yield from self.collect(call)))

    def collect(self, call: ModelCall) -> Flow[Prepared]:
        """Do the part of `prepare` whose messages may be kept, as in a graph's state. `resume` does the rest."""
        hinted = self._hinted(call)
        prepared = yield from self._collect(hinted, (yield from self._choose(call)))
        if self._chooser:
            with self.sparing("to choose tools"):
                fewer = yield from self._chooser.choose_again(call, prepared.choice, prepared.view)
                if fewer.rewrites(prepared.choice):
                    return (yield from self._collect(replace(hinted, instead_of=prepared.view), fewer))
                return replace(prepared, choice=fewer)
        return prepared

    def resume(self, call: ModelCall, messages: list[Any]) -> Flow[Prepared]:
        """Take up a call that was collected elsewhere, as by an earlier node of a graph, with the messages to send."""
        choice = yield from self._choose(call)
        call = self._declaring(self._hinted(call), choice)
        view = self.gc.collector.last_view(call) or View([], 0, 0, codec=call.codec or codec_of(messages))
        return self._ready(Prepared(replace(view, messages=messages, items=messages), choice.tools, call, 0, choice))

    def retry(self, refused: Prepared, error: Exception) -> Flow[Prepared]:
        """Prepare another try after the provider's refusal, or raise `error` if collecting cannot help.

        The remedy is remembered, so later calls do not fail in the same way.
        """
        call = replace(refused.call, instead_of=refused.view, refused_as_too_long=False, cache_lost=False)
        overflows = refused.overflows
        if is_overflow(error) and overflows < MAX_OVERFLOW_RETRIES:
            call.refused_as_too_long, overflows = True, overflows + 1
        elif is_stale_thinking(error) and not call.refused_for_thinking:
            call.refused_for_thinking = True
        elif is_about_markers(error) and refused.view.has_markers:
            self._refusing_markers.add(call.model)
            self.gc.collector.tally.warn_once(f"{call.model} refused jev-gc's cache markers, and gets no more of them.")
        else:
            raise error
        view = yield from self.gc.collector.collect(call, self._summarizer)
        again = self._ready(replace(refused, view=view, call=call, overflows=overflows))
        if not view.receipt or (again.messages, again.view.end_marker) == (refused.messages, refused.view.end_marker):
            raise error
        return again

    def send(self, prepared: Prepared, attempt: Callable[[Prepared], Flow[T]]) -> Flow[tuple[T, Prepared]]:
        """Call the model, and again while its refusal can be helped. Give its reply, and what it answered."""
        while True:
            try:
                return (yield from attempt(prepared)), prepared
            except Exception as error:
                prepared = yield from self.retry(prepared, error)

    async def asend(self, prepared: Prepared, attempt: Callable[[Prepared], Awaitable[T]]) -> tuple[T, Prepared]:
        """Do as `send` does, for an async `attempt`. It is no flow, so a call that succeeds needs no worker thread."""
        while True:
            try:
                return await attempt(prepared), prepared
            except Exception as error:
                prepared = await arun(self.retry(prepared, error))

    def record_usage(self, prepared: Prepared, usage: object) -> Flow[None]:
        """Take in what the provider billed, as a response or its usage, if there is any."""
        if usage:
            with self.sparing("to read the usage"):
                self.gc.record_usage(prepared.view, usage)
        yield from ()  # it may write to the store, which `arun` keeps off the event loop

    def answer(
        self, name: str, arguments: Mapping[str, Any], call: ModelCall, *, images: bool = False
    ) -> Flow[ToolAnswer]:
        """Run one of `tools`. It sees no more than `call` holds. With `images`, recall may give some back."""
        if name == FIND_TOOLS and self.selector:
            if not call.tools:
                return ToolAnswer("The search was interrupted. Please search again.")
            search = self.selector.search_among(call.tools)
            return ToolAnswer(
                (yield from search.judge.answering(finding(search, arguments.get("query"), self.selector.top_k)))
            )
        if name == CALL_TOOL and self.selector:
            return ToolAnswer(explain_failure(arguments))
        if name == LOAD_SKILL and self._skills:
            return ToolAnswer(self._skills.load_skill(arguments.get("name", "")))
        call = self._hinted(call)
        return self.gc.library.recall(
            thread_name(call.thread, call.messages, call.codec), arguments, call, with_images=images
        )

    def answer_resumed(
        self, name: str, arguments: Mapping[str, Any], call: ModelCall, *, images: bool = False
    ) -> Flow[ToolAnswer]:
        """Do as `answer` does, with a saved history in which other middleware may yet redact something.

        Recall then sees only what is known, by its hash, to have come to jev-gc just so.
        """
        if name == self.recall_name:
            known = self.gc.collector.collected_length(self._hinted(call))
            if not known:
                return ToolAnswer("The recall was interrupted. Please call it again.")
            call = replace(call, messages=call.messages[:known])
        return (yield from self.answer(name, arguments, call, images=images))

    def real_calls(self, prepared: Prepared, replies: Sequence[Any]) -> Sequence[Any]:
        """Give the model's replies with each call of `call_tool` turned into the call that it stands for."""
        selection = prepared.choice.selection
        if selection and prepared.call.runs_call_tool:
            codec = prepared.call.codec or codec_of(replies)
            return codec.with_calls(replies, partial(unwrapped, offered=selection.on_offer))
        return replies

    def choose_tools(self, call: ModelCall, *, cache_lost: bool = False) -> Flow[Sequence[Any]]:
        """Give the tools to declare. `prepare` does this by itself."""
        return (yield from self._choose(call, cache_lost)).tools

    def sparing(self, doing: str) -> AbstractContextManager[None]:
        """Count and log whatever fails inside, and let the agent go on."""
        return self.gc.collector.tally.sparing(doing)

    def _choose(self, call: ModelCall, cache_lost: bool = False) -> Flow[ToolChoice]:
        if self._chooser:
            with self.sparing("to choose tools"):
                return (yield from self._chooser.choose(call, drop_idle=cache_lost, declare_anew=cache_lost))
        return ToolChoice(call.tools)

    def _collect(self, call: ModelCall, choice: ToolChoice) -> Flow[Prepared]:
        call = self._declaring(call, choice)
        return Prepared((yield from self.gc.collector.collect(call, self._summarizer)), choice.tools, call, 0, choice)

    def _declaring(self, call: ModelCall, choice: ToolChoice) -> ModelCall:
        """Give the call as the collector counts it, with the schemas of the chosen tools."""
        call = ModelCall(**vars(call))  # a third of the time of `replace`
        call.tools, call.added_tokens, call.cache_lost = (), choice.added_tokens, choice.drops_additions
        with self.sparing("to read the tools"):
            call.tools = [*self._schemas(choice.tools), *call.other_schemas]
        return call

    def _ready(self, prepared: Prepared) -> Prepared:
        """Add what is for this request alone: the tools that are not declared, and the cache markers."""
        view, call = prepared.view, prepared.call
        additions: Sequence[Addition] = ()
        if self._chooser:
            with self.sparing("to add tools"):
                view, additions = self._chooser.add(prepared.choice, view, call)
        if call.model not in self._refusing_markers:
            view = self.gc.collector.mark(view, call)
        view = with_messages_for(additions, view, call)
        return prepared if view is prepared.view else replace(prepared, view=view)

    def _hinted(self, call: ModelCall) -> ModelCall:
        """Add a line after each user message that a skill fits."""
        if self._skills:
            with self.sparing("to hint at skills"):
                codec = call.codec or codec_of(call.messages)
                history = list(codec.unpack(call.messages))
                for at, hint in self._skills.hints(history).items():
                    history[at] = codec.write(history[at], Edit(appended=f"\n{hint}"))
                return replace(call, messages=codec.pack(history))
        return call

    def _selector_for(self, choice: SelectTools) -> ToolSelector | None:
        if isinstance(choice, ToolSelector):
            return choice
        if not isinstance(choice, int):
            raise SettingsError(
                f"setting select_tools: must be True, a number of tools or a ToolSelector, not {choice!r}"
            )
        if choice is False:
            return None
        top_k = {} if choice is True else {"top_k": choice}
        return ToolSelector(
            self.search_sharing_jev(self.gc), always_active=[self.gc.settings.recall_tool_name], **top_k
        )

    @staticmethod
    def search_sharing_jev(gc: JevGC) -> JevSearch:
        """Give a search with the collector's connection to Jev, so that there is one count of what it cost."""
        search = JevSearch(jev={"enabled": False})
        search.judge = gc.judge
        return search
