"""A scripted Jev on loopback. It speaks the real wire format and knows nothing of the real model.

with FakeJev(noul=lambda state, question: 0.9 if "login" in item_of(question) else 0.1) as jev:
    gc = JevGC(jev=jev.settings)
    ...
    jev.mode = "hang"
"""

import asyncio
import json
import socket
import threading
from contextlib import suppress

KEY = "fake-jev-key-0123456789"
BROKEN_MODES = ("hang", "drip", "refuse", "reset", "rubbish", "empty", "endless", "overloaded")


def item_of(question):
    """The text that a relevance or rerank question is about."""
    return question["instructions"]["item"]


class FakeJev:
    """Scripts take `(state, question)` as they were on the wire.

    `noul` gives a chance, `choice` a weight by option name, `score` a level. `respond(body)` may return
    `(status, body)` or `(status, body, headers)` to take over a request, or None to leave it.
    `mode` is "ok" or one of BROKEN_MODES; all but "refuse" can be switched while running.
    With `hold_until=n`, nothing is answered until n requests are waiting.
    """

    def __init__(self, mode="ok", *, noul=None, choice=None, score=None, respond=None, delay=0.0, hold_until=0):
        self.mode, self.respond, self.delay, self.hold_until = mode, respond, delay, hold_until
        self.noul = noul or (lambda state, question: 0.9)
        self.choice = choice or (lambda state, question: {next(iter(question["criteria"])): 1})
        self.score = score or (lambda state, question: 0)
        self.requests, self.headers, self.paths = [], [], []
        self.connections = 0
        self._socket = socket.socket()
        self._socket.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.settings = {"api_key": KEY, "base_url": self.url}

    def __enter__(self):
        self._ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)
        self._thread.start()
        self._ready.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._socket.close()

    async def _serve(self):
        self._loop, self._stop, self._all_here = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
        # A port that is bound but not listening refuses connections, and nobody else can take it.
        server = self.mode != "refuse" and await asyncio.start_server(self._talk, sock=self._socket, backlog=1024)
        self._ready.set()
        await self._stop.wait()
        if server:
            server.close()

    async def _talk(self, reader, writer):
        self.connections += 1
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                body = json.loads(await reader.readexactly(int(headers["content-length"])))
                self.paths.append(first.split()[1])
                self.headers.append(headers)
                self.requests.append(body)
                if len(self.requests) >= self.hold_until:
                    self._all_here.set()
                await self._all_here.wait()
                await asyncio.sleep(self.delay)
                await self._reply(body, reader, writer)
        writer.close()

    async def _reply(self, body, reader, writer):
        if self.mode == "hang":
            await reader.read()
        if self.mode in ("hang", "reset"):
            raise ConnectionResetError
        if self.mode in ("drip", "endless"):
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 99999999999\r\n\r\n")
            while True:
                writer.write(b" " if self.mode == "drip" else b" " * 2**20)
                await writer.drain()
                await asyncio.sleep(0.02 if self.mode == "drip" else 0)
        status, content, *extra = self._response(body)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        headers = {"content-type": "application/json", "content-length": len(content), **(extra[0] if extra else {})}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        writer.write(f"HTTP/1.1 {status} Scripted\r\n{head}\r\n".encode() + content)
        await writer.drain()

    def _response(self, body):
        broken = {
            "rubbish": (200, b"<html>\xff Welcome</html>"),
            "empty": (200, {"answers": {}}),
            "overloaded": (529, b""),
        }
        if response := broken.get(self.mode) or (self.respond and self.respond(body)):
            return response
        answers = {name: self._answer(body["state"], question) for name, question in body["questions"].items()}
        usage = {"input_tokens": 260 + len(json.dumps(body)) // 4, "output_tokens": 20}
        return 200, {"model": "jev-scripted", "answers": answers, "usage": usage}

    def _answer(self, state, question):
        if question["type"] == "noul":
            return {"type": "noul", "noul": self.noul(state, question)}
        if question["type"] == "score":
            level = self.score(state, question)
            legend = {str(index): text for index, text in enumerate(question["criteria"])}
            chances = {index: float(index == str(round(level))) for index in legend}
            return {"type": "score", "score": level, "confidence": 1.0, "probabilities": chances, "legend": legend}
        weights = self.choice(state, question)
        total = sum(weights.get(name, 0) for name in question["criteria"]) or 1
        chances = {name: round(weights.get(name, 0) / total, 2) for name in question["criteria"]}
        best = max(chances, key=lambda name: weights.get(name, 0))
        return {"type": "choice", "choice": best, "confidence": chances[best], "probabilities": chances}
