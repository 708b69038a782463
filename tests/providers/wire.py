"""HTTP on the loopback address. A response is its status, headers and bytes."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def listen(handle):
    """Starts a server that answers each POST with `handle(path, headers, body, size)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            size = int(self.headers["Content-Length"])
            sent_headers = {name.lower(): value for name, value in self.headers.items()}
            status, headers, payload = handle(self.path, sent_headers, json.loads(self.rfile.read(size)), size)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(payload)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload)

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


def json_response(payload):
    return 200, {"Content-Type": "application/json"}, json.dumps(payload).encode()


def event_response(events):
    names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
    stream = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
    return 200, {"Content-Type": "text/event-stream"}, stream.encode()
