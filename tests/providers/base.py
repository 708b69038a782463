"""What every provider's server shares: the script, the record of requests, and HTTP."""

import itertools
import json
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

THOUGHT = "Let me work out the next step."


@dataclass(frozen=True)
class Call:
    name: str
    args: dict = field(default_factory=dict)
    id: str = ""  # the server makes one up if a script gives none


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


@dataclass
class Request:
    """One request, as it came (`body`) and as read (`tools`, `messages`), with its outcome."""

    path: str
    headers: dict
    body: dict
    tools: dict = field(default_factory=dict)  # name -> definition
    messages: list[Message] = field(default_factory=list)
    refusal: "Refusal | None" = None
    cache_read: int = 0
    cache_write: int = 0
    dropped_thinking: list[str] = field(default_factory=list)  # paths of the blocks that drop_block removed

    def texts(self, role):
        return [message.text for message in self.messages if message.role == role]

    @property
    def text(self):
        return "\n".join(message.text for message in self.messages)

    @property
    def tokens(self):
        calls = [call.name + json.dumps(call.args) for message in self.messages for call in message.calls]
        thoughts = [THOUGHT for message in self.messages for _ in message.thinking]
        texts = [message.text for message in self.messages]
        return sum(map(count_tokens, [*map(json.dumps, self.tools.values()), *texts, *calls, *thoughts]))


class Refusal(Exception):
    """A 400. `rule` names the broken rule in the same word for every provider."""

    def __init__(self, rule, message):
        super().__init__(message)
        self.rule = rule


def require(condition, rule, message):
    if not condition:
        raise Refusal(rule, message)


def count_tokens(text):
    return -(-len(text) // 4)


def text_of(content):
    """The text of a string, or of a list of blocks."""
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or ())


def json_response(payload):
    return 200, {"Content-Type": "application/json"}, json.dumps(payload).encode()


def event_response(events):
    names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
    stream = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
    return 200, {"Content-Type": "text/event-stream"}, stream.encode()


def tool_loop(steps, tool="read", parallel=1):
    """A script: `steps` steps that call `tool(n=...)`, with n counting from 0, and then the answer "done"."""

    def script(number, request):
        calls = [Call(tool, {"n": number * parallel + offset}) for offset in range(parallel)]
        return Reply(calls=calls) if number < steps else Reply("done")

    return script


class Server:
    """Serves `script(number, request) -> Reply` inside a `with` block. Only accepted requests are numbered.

    A subclass gives `read`, `check`, `answer` and `error_body`, and its provider's wording of three errors.
    """

    UNANSWERED_CALL: str
    ORPHAN_RESULT: str
    OVERFLOW: str

    def __init__(self, script, *, thinking=True, window=None):
        self.script, self.thinking, self.window = script, thinking, window
        self.requests, self.accepted, self.refusals = [], [], []
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._crashes = []

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.provider = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()
        if self._crashes:
            raise self._crashes[0]

    def new_id(self, prefix):
        return f"{prefix}_{next(self._ids):06}"

    def handle(self, request):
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
        return 400, headers, payload

    def _serve(self, request):
        self.read(request)
        self._check_pairing(request.messages)
        self.check(request)
        if self.window is not None:
            overflow = self.OVERFLOW.format(tokens=request.tokens, window=self.window)
            require(request.tokens <= self.window, "overflow", overflow)
        reply = self.script(len(self.accepted), request)
        self.accepted.append(request)
        calls = [replace(call, id=call.id or self.new_id("call")) for call in reply.calls]
        return self.answer(request, Reply(reply.text, calls, bool(self.thinking) and reply.thinks))

    def _check_pairing(self, messages):
        waiting = []
        for message in [*messages, Message("user")]:
            if message.role == "tool":
                require(message.call_id in waiting, "pairing", self.ORPHAN_RESULT.format(message.call_id))
                waiting.remove(message.call_id)
            else:
                require(not waiting, "pairing", self.UNANSWERED_CALL.format(", ".join(waiting)))
                waiting = [call.id for call in message.calls]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        sent_headers = {name.lower(): value for name, value in self.headers.items()}
        status, headers, payload = self.server.provider.handle(Request(self.path, sent_headers, body))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(payload)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *args):
        pass
