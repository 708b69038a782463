"""Join calls that were logged one by one, each with its whole prompt, into conversations."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

from jevgc_core.messages import PLAIN, Message, Reasoning, to_json
from jevgc_core.replay.logs.kind import LoggedRequest
from jevgc_core.replay.transcript import TranscriptBuilder


class _Said(NamedTuple):
    """A message, held once however many prompts repeat it."""

    raw: Any
    message: Message
    digest: bytes
    """It is empty for thinking alone, which clients drop from later prompts."""


class _Call(NamedTuple):
    request: LoggedRequest
    source: str
    system: list[Any]
    prompt: list[_Said]
    reply: list[_Said]


@dataclass(eq=False)
class _Chain:
    """A conversation so far."""

    source: str
    builder: TranscriptBuilder = field(default_factory=TranscriptBuilder)
    reply: list[_Said] = field(default_factory=list)
    """That of its last call. It enters the history as the next prompt spells it."""
    keys: Sequence[Hashable] = ()
    """What it is found by."""


class Joiner:
    """A call continues the conversation whose last prompt it extends. System prompts and tools may differ."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._said: dict[Message, _Said] = {}
        self._tools: dict[str, Sequence[Any]] = {}
        self._ends: dict[Hashable, dict[_Chain, None]] = defaultdict(dict)

    def add(self, request: LoggedRequest, source: str) -> None:
        """Take in a call, or raise `InputError` if its messages cannot be read."""
        prompt, reply = (list(map(self._once, PLAIN.unpack(raws))) for raws in (request.prompt, request.reply))
        system = [said.raw for said in takewhile(lambda said: said.message.role == "system", prompt)]
        request.tools = self._tools.setdefault(to_json(request.tools), request.tools)
        request.prompt = request.reply = []
        self._calls.append(_Call(request, source, system, prompt[len(system) :], reply))

    def conversations(self) -> list[tuple[str, TranscriptBuilder]]:
        """Give each conversation, with the source of its first call."""
        if all(call.request.at for call in self._calls):
            self._calls.sort(key=lambda call: (call.request.at, len(call.prompt)))
        chains = dict.fromkeys(map(self._join, self._calls))
        for chain in chains:
            for said in chain.reply:
                chain.builder.append(said.raw)
        return [(chain.source, chain.builder) for chain in chains]

    def _once(self, raw: Any) -> _Said:
        message = PLAIN.read(raw)
        if message not in self._said:
            is_thinking = all(isinstance(part, Reasoning) for part in message.parts)
            self._said[message] = _Said(raw, message, b"" if is_thinking else message.link(b""))
        return self._said[message]

    def _join(self, call: _Call) -> _Chain:
        request, prompt = call.request, call.prompt
        starts = list(accumulate(prompt, lambda key, said: hash((key, said.digest)) if said.digest else key, initial=0))
        chain, new = self._continued(call, starts)
        builder = chain.builder
        if builder.calls and not builder.calls[-1].reply:
            builder.calls[-1].reply = [said.raw for said in _leading_reply(new)]
        for said in new:
            builder.append(said.raw)
        builder.system, builder.tools, builder.model = call.system, request.tools, request.model or builder.model
        logged = builder.begin_call(request.at)
        logged.usage, logged.reply = request.usage, [said.raw for said in call.reply]

        for key in chain.keys:
            del self._ends[key][chain]
        chain.reply, chain.keys = call.reply, [starts[-1], _ending(prompt), ("response", request.response_id)]
        for key in chain.keys:
            self._ends[key][chain] = None
        return chain

    def _continued(self, call: _Call, starts: list[int]) -> tuple[_Chain, list[_Said]]:
        """Find the conversation that a call continues, or else begin one. Give the messages that are new to it."""
        prompt = call.prompt
        if call.request.previous_response_id:
            for chain in self._ends.get(("response", call.request.previous_response_id), ()):
                return chain, [*chain.reply, *prompt]
        replies = list(_reply_starts(prompt))
        for length in replies:
            if found := self._ending_in(starts[length], prompt[length:]):
                return found, prompt[length:]
        if replies and (found := self._ending_in(starts[-1], [])):  # the same request again
            return found, []
        # The agent has dropped or rewritten older messages, and kept the end of its last prompt.
        for length in replies[:1]:
            if any(_reply_starts(prompt[:length])) and (
                found := self._ending_in(_ending(prompt[:length]), prompt[length:], must_match=True)
            ):
                found.builder.compact([said.raw for said in prompt[:length]])
                return found, prompt[length:]
        return _Chain(call.source), prompt

    def _ending_in(self, key: Hashable, rest: list[_Said], *, must_match: bool = False) -> _Chain | None:
        """Choose among the conversations that end alike: best is one whose last reply is how `rest` goes on."""
        chains, gist = self._ends.get(key, {}), _gist(_leading_reply(rest))
        matching = (chain for chain in reversed(chains) if not chain.reply or _gist(chain.reply) == gist)
        return next(matching, None if must_match else next(reversed(chains), None))


def _reply_starts(prompt: Sequence[_Said]) -> Iterator[int]:
    """Give the index at which each reply begins, the newest first."""
    for at in range(len(prompt) - 1, 0, -1):
        if prompt[at].message.role == "assistant" and prompt[at - 1].message.role != "assistant":
            yield at


def _leading_reply(messages: Sequence[_Said]) -> list[_Said]:
    return list(takewhile(lambda said: said.message.role == "assistant", messages))


def _gist(reply: Sequence[_Said]) -> tuple[str, list[str]]:
    """Give what stays the same of a reply when a client sends it back."""
    text = "".join(said.message.text for said in reply).strip()
    return text, [call.id for said in reply for call in said.message.calls]


def _ending(prompt: Sequence[_Said]) -> tuple[bytes, ...]:
    return tuple(said.digest for said in prompt[-2:])
