"""What every provider's server shares: the script, the record of requests, the limits and the bill."""

import functools
import itertools
import json
import threading
from dataclasses import dataclass, field, replace
from typing import ClassVar

from tests.providers.cache import MINUTE, Billed, Clock, PromptCache, Segment, prefixes_of
from tests.providers.content import count_tokens
from tests.providers.wire import json_response, listen

THOUGHT = "Let me work out the next step."


@dataclass(frozen=True)
class Call:
    name: str
    args: dict = field(default_factory=dict)
    id: str = ""  # the server makes one up if a script gives none
    fields: dict = field(default_factory=dict)  # more fields of the provider's block, such as `caller`


@dataclass
class Message:
    """One message in no provider's format. Each tool result is a message of its own."""

    role: str  # system, user, assistant or tool
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    call_id: str = ""
    thinking: list[str] = field(default_factory=list)  # signatures, or the ids of reasoning items


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] | list[Call] = ()
    thinks: bool = True  # false makes a thinking model skip its thinking on this step
    blocks: tuple[dict, ...] | list[dict] = ()  # the provider's own blocks or items, sent before the text and calls
    passes: int = 1  # how often the model read the prompt, which it does again after each of the server's tools


@dataclass
class Request:
    """One request, as it came (`body`) and as read (`tools`, `messages`), with its outcome."""

    path: str
    headers: dict
    body: dict
    tools: dict = field(default_factory=dict)  # name -> definition
    unloaded: set[str] = field(default_factory=set)  # the deferred tools that nothing in the prompt loads
    added: dict = field(default_factory=dict)  # name -> definition, for tools that a message of the prompt defines
    messages: list[Message] = field(default_factory=list)
    size: int = 0  # of the body, in bytes
    started: float = 0  # by the server's clock
    tokens: int = 0
    refusal: "Refusal | None" = None
    billed: Billed = field(default_factory=Billed)
    ideal: Billed = field(default_factory=Billed)  # what a cache of every unchanged prefix would bill
    dropped_thinking: list[str] = field(default_factory=list)  # paths of the blocks that drop_block removed

    def texts(self, role):
        return [message.text for message in self.messages if message.role == role]

    @property
    def text(self):
        return "\n".join(message.text for message in self.messages)

    @property
    def cache_read(self):
        return self.billed.cache_reads

    @property
    def cache_write(self):
        return self.billed.cache_writes


class Refusal(Exception):
    """A 400, or a 413. `rule` names the broken rule in the same word for every provider."""

    def __init__(self, rule, message):
        super().__init__(message)
        self.rule = rule
        self.status = 413 if rule == "too_large" else 400


def require(condition, rule, message):
    if not condition:
        raise Refusal(rule, message)


def call_text(call):
    return call.name + json.dumps(call.args)


def tool_loop(steps, tool="read", parallel=1):
    """A script: `steps` steps that call `tool(n=...)`, with n counting from 0, and then the answer "done"."""

    def script(number, request):
        calls = [Call(tool, {"n": number * parallel + offset}) for offset in range(parallel)]
        return Reply(calls=calls) if number < steps else Reply("done")

    return script


class Server:
    """Serves `script(number, request) -> Reply` inside a `with` block. Only accepted requests are numbered.

    README.md explains the options. A subclass gives `read`, `segments`, `check`, `answer` and `error_body`,
    and its provider's wording of errors.
    """

    UNANSWERED_CALL: str
    ORPHAN_RESULT: str
    OVERFLOWS: ClassVar[dict[str, str]]  # by name; the first is the default

    def __init__(
        self,
        script,
        *,
        thinking=True,
        hidden_thinking=None,
        count_tokens=count_tokens,
        media_tokens=0,
        window=None,
        overflow=None,
        max_media=None,
        max_bytes=None,
        caches=True,
        min_cache_tokens=1024,
        cache_interval=128,
        clock=None,
    ):
        self.script, self.thinking, self.clock = script, thinking, clock or Clock()
        self.count, self.media_tokens = functools.cache(count_tokens), media_tokens
        self.thought = "" if hidden_thinking else THOUGHT
        self.thought_tokens = hidden_thinking or self.count(THOUGHT)
        self.window, self.max_media, self.max_bytes = window, max_media, max_bytes
        self.overflow = overflow or next(iter(self.OVERFLOWS))
        self._overflow_message = self.OVERFLOWS[self.overflow]
        self.caches, self.min_cache_tokens, self.cache_interval = caches, min_cache_tokens, cache_interval
        self.cache, self._ideal_cache = PromptCache(min_cache_tokens), PromptCache(min_cache_tokens)
        self.requests, self.accepted, self.refusals = [], [], []
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._crashes = []

    def __enter__(self):
        self._http = listen(lambda path, headers, body, size: self.handle(Request(path, headers, body, size=size)))
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()
        if self._crashes:
            raise self._crashes[0]

    def bill(self, tariff):
        """What the input of the accepted requests cost, in tokens at the plain price."""
        return sum(request.billed.cost(tariff) for request in self.accepted)

    def ideal_bill(self, tariff):
        """The same, had the cache read every unchanged prefix that had not expired, and written all the rest."""
        return sum(request.ideal.cost(tariff) for request in self.accepted)

    def new_id(self, prefix):
        return f"{prefix}_{next(self._ids):06}"

    def handle(self, request):
        request.started = self.clock()
        with self._lock:
            self.requests.append(request)
            try:
                return self._serve(request)
            except Refusal as refusal:
                request.refusal = refusal
                self.refusals.append(refusal)
                return self.refuse(request, refusal)
            except Exception as crash:  # a script's failed assertion must fail the test, whoever swallows the 400
                self._crashes.append(crash)
                return self.refuse(request, Refusal("crash", repr(crash)))

    def refuse(self, request, refusal):
        _, headers, payload = json_response(self.error_body(refusal))
        return refusal.status, headers, payload

    def takes_breakpoints(self, request):
        """Whether entries end only at breakpoints. Otherwise they end at intervals, and writing is free."""
        return False

    def usual_life(self, request):
        """How many seconds an entry lives if no breakpoint asks for longer."""
        return 5 * MINUTE

    def reserved_tokens(self, request):
        """The part of the window that the prompt may not use."""
        return 0

    def loaded_by(self, blocks):
        """The names of the deferred tools that these blocks of a reply load."""
        return set()

    def segment(self, content, text, media=0):
        return Segment(content, self.count(text) + media * self.media_tokens, media)

    def _serve(self, request):
        fits = self.max_bytes is None or request.size <= self.max_bytes
        require(fits, "too_large", "Request exceeds the maximum size")
        self.read(request)
        try:
            self._check_pairing(request.messages)
            self.check(request)
        finally:  # a refused request has a size too
            segments = self.segments(request)
            request.tokens = sum(segment.tokens for segment in segments)
        self._check_size(request, segments)
        reply = self.script(len(self.accepted), request)
        for call in reply.calls:
            loaded = call.name not in request.unloaded or call.name in self.loaded_by(reply.blocks)
            require(loaded, "deferred", f"The model cannot call {call.name}: nothing loads this deferred tool.")
        self.accepted.append(request)
        calls = [replace(call, id=call.id or self.new_id("call")) for call in reply.calls]
        reply = replace(reply, calls=calls, thinks=self.thinks(request, reply))
        self._bill(request, segments, reply)
        return self.answer(request, reply)

    def thinks(self, request, reply):
        return bool(self.thinking) and reply.thinks

    def _check_size(self, request, segments):
        if self.max_media is not None:
            media = sum(segment.media for segment in segments)
            too_much = f"Too much media: 0 document pages + {media} images > {self.max_media}"
            require(media <= self.max_media, "media", too_much)
        if self.window is not None:
            reserved = self.reserved_tokens(request)
            overflow = self._overflow_message.format(tokens=request.tokens, reserved=reserved, window=self.window)
            require(request.tokens + reserved <= self.window, "overflow", overflow)

    def _bill(self, request, segments, reply):
        prefixes, now, usual_life = prefixes_of(segments), request.started, self.usual_life(request)
        last_life = next((segment.life for segment in reversed(segments) if segment.life), usual_life)
        ideal = self._ideal_cache.use_every_prefix(prefixes, now, usual_life, last_life)
        if not self.caches:
            cached = ideal = 0, 0, 0
        elif self.takes_breakpoints(request):
            cached = self.cache.use_breakpoints(prefixes, now, usual_life)
        else:
            read, _, _ = self.cache.use_every_prefix(prefixes, now, usual_life, usual_life)
            read -= read % self.cache_interval
            cached = read if read >= self.min_cache_tokens else 0, 0, 0
        thinking = self.thought_tokens if reply.thinks else 0
        output = thinking + self.count(reply.text) + sum(self.count(call_text(call)) for call in reply.calls)
        again = (reply.passes - 1) * request.tokens
        request.billed = Billed(request.tokens + again, cached[0] + again, *cached[1:], output, thinking)
        request.ideal = Billed(request.tokens, *ideal, output, thinking)

    def _check_pairing(self, messages):
        waiting = []
        for message in [*messages, Message("user")]:
            if message.role == "tool":
                require(message.call_id in waiting, "pairing", self.ORPHAN_RESULT.format(message.call_id))
                waiting.remove(message.call_id)
            else:
                require(not waiting, "pairing", self.UNANSWERED_CALL.format(", ".join(waiting)))
                waiting = [call.id for call in message.calls]
