"""Listening, and turning strangers away: shared by the playground and the MCP server."""

import ipaddress
import secrets
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from jevgc_core.errors import SettingsError
from jevgc_core.limits import MAX_REQUEST_BYTES, MIB

TOO_LARGE = f"The request is larger than the limit of {MAX_REQUEST_BYTES // MIB} MiB."


class Guard:
    """With `local_only`, the Host and any Origin must be loopback, which keeps out a page that rebinds its name."""

    def __init__(self, app: ASGIApp, *, token: str | None, local_only: bool, token_in_url: bool = False) -> None:
        self._app, self._token, self._local_only, self._token_in_url = app, token, local_only, token_in_url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> PlainTextResponse | None:
        headers = request.headers
        host = f"http://{headers.get('host', '')}"
        if self._local_only and not (_is_local(host) and _is_local(headers.get("origin", host))):
            return PlainTextResponse("This server answers only to localhost.", 403)
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            given = request.query_params.get("token", "") if self._token_in_url else ""
        if self._token and not secrets.compare_digest(given.encode(), self._token.encode()):
            hint = "Open the whole URL that `jev-gc serve` printed." if self._token_in_url else "Send it as a bearer."
            return PlainTextResponse(f"The token is missing or wrong. {hint}", 401, {"WWW-Authenticate": "Bearer"})
        length = headers.get("content-length", "")
        return PlainTextResponse(TOO_LARGE, 413) if length.isdecimal() and int(length) > MAX_REQUEST_BYTES else None


def listen(host: str, port: int, *, loopback_only: bool) -> socket.socket:
    """Bound before the server starts, so that the address can be printed and a mistake is a short message."""
    if loopback_only and not _is_loopback(host):
        raise SettingsError(f"{host!r} is not a loopback address, so it needs a token: set JEV_MCP_TOKEN or --token")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SettingsError(f"Cannot listen on {host}, port {port}: {error.strerror}") from error


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: ASGIApp, listener: socket.socket) -> None:
    # An access log would hold the playground's token.
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=2)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _is_local(url: str) -> bool:
    try:
        return _is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
