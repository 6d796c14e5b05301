"""Decides who may ask what, before any route sees the request."""

import asyncio
import contextlib
import hashlib
import ipaddress
import logging
import math
import socket
import time
from collections import deque
from collections.abc import Collection
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.domain.service_settings import ServerSettings
from service.web.api.tokens import Role, Tokens

log = logging.getLogger(__name__)

LOGIN_PATH = "/api/v1/login"
LOGOUT_PATH = "/api/v1/logout"
TOKEN_SUBPROTOCOL = "bearer."
LARGEST_BODY = 1 << 20
LARGEST_UPLOAD = 64 << 20
UPLOAD_PREFIX = "/api/v1/teach/"
FOOTAGE_PATH = "/api/v1/study/footage"
"""Streams to the disk, whose room is its only limit."""
FAILURES_A_MINUTE = 10
_ADDRESSES_REMEMBERED = 10_000
_RECHECK_S = 5.0

_SAFETY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def own_names() -> list[str]:
    """What this box is called on a site network, found without asking that network."""
    name = socket.gethostname().lower()
    return list(dict.fromkeys(["localhost", name, f"{name.partition('.')[0]}.local"]))


class Access:
    """With no `tokens`, every local program is an admin; other sites' pages are still kept out."""

    def __init__(self, settings: ServerSettings, tokens: Tokens | None, identity: str) -> None:
        """`identity` tells this service from others on its host, with which it shares cookies."""
        self.tokens = tokens
        self.cookie = f"workface_{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
        self._origins = settings.allowed_origins
        self._names: Collection[str] = (
            {*own_names(), *settings.allowed_hosts} if tokens else {"localhost"}
        )
        self._failures: dict[str, deque[float]] = {}

    def admit(self, request: HTTPConnection) -> Role | None:
        """Raises HTTPException, or gives the caller's role: None on a route that needs none."""
        path, method = request.scope["path"], request.scope.get("method", "GET")
        host = request.headers.get("host", "").lower()
        if not self._is_own_host(host):
            raise HTTPException(
                403, "The Host header is not this box's. Add its name to server.allowed_hosts."
            )
        origin = request.headers.get("origin")
        foreign = origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
        if foreign and origin not in self._origins:
            raise HTTPException(
                403, "Pages of that Origin are refused. Add it to server.allowed_origins."
            )
        if path in ("/healthz", LOGIN_PATH, LOGOUT_PATH):
            return None
        role = self._identify(request, foreign=foreign)
        if role != "admin" and method not in ("GET", "HEAD"):
            raise HTTPException(403, "This needs the admin token.")
        return role

    async def until_revoked(self, request: HTTPConnection) -> None:
        """Returns once the token or login that opened a stream is no longer good."""
        with contextlib.suppress(HTTPException):
            while True:
                await asyncio.sleep(_RECHECK_S if self.tokens else math.inf)
                self.admit(request)

    def log_in(self, request: HTTPConnection, token: str) -> Role:
        self._refuse_a_guesser(request)
        return self._role_of_token(request, token)

    def _identify(self, request: HTTPConnection, *, foreign: bool) -> Role:
        if self.tokens is None:
            return "viewer" if foreign else "admin"
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._role_of_token(request, token)
        for offer in request.scope.get("subprotocols", ()):
            if offer.startswith(TOKEN_SUBPROTOCOL):
                return self._role_of_token(request, offer.removeprefix(TOKEN_SUBPROTOCOL))
        login = request.cookies.get(self.cookie, "")
        if not foreign and (role := self.tokens.role_of_login(login)):
            return role
        raise _unauthorized("This needs a token. `workface token` on the box prints it.")

    def _role_of_token(self, request: HTTPConnection, token: str) -> Role:
        if self.tokens is None:
            return "admin"
        if role := self.tokens.role_of_token(token.strip()):
            return role
        self._refuse_a_guesser(request)
        if len(self._failures) >= _ADDRESSES_REMEMBERED:
            del self._failures[next(iter(self._failures))]
        failures = self._failures.setdefault(_peer(request), deque(maxlen=FAILURES_A_MINUTE))
        failures.append(time.monotonic())
        log.warning("A wrong token came from %s.", _peer(request))
        raise _unauthorized("That token is wrong. `workface token` on the box prints it.")

    def _refuse_a_guesser(self, request: HTTPConnection) -> None:
        failures = self._failures.get(_peer(request), deque())
        if len(failures) == FAILURES_A_MINUTE and time.monotonic() - failures[0] < 60:
            raise HTTPException(429, "Too many wrong tokens. Wait a minute.", {"Retry-After": "60"})

    def _is_own_host(self, host: str) -> bool:
        """Check the Host header, against DNS rebinding: another site's name pointed at us."""
        name, _, port = host.rpartition(":")
        name = (name if port.isdigit() else host).strip("[]").removesuffix(".")
        try:
            return ipaddress.ip_address(name).is_loopback or self.tokens is not None
        except ValueError:
            return name in self._names


def _peer(request: HTTPConnection) -> str:
    return request.client.host if request.client else ""


def _unauthorized(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


class AccessMiddleware:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        if scope["type"] == "http":
            send = _with_safety_headers(send)
        try:
            request.state.role = self._access.admit(request)
        except HTTPException as refusal:
            await _explain(refusal, request)(scope, receive, send)
        else:
            limit = LARGEST_UPLOAD if scope["path"].startswith(UPLOAD_PREFIX) else LARGEST_BODY
            limited = RequestBodyLimitMiddleware(self._app, max_body_size=limit)
            await (self._app if scope["path"] == FOOTAGE_PATH else limited)(scope, receive, send)


def _explain(refusal: HTTPException, request: HTTPConnection) -> Response:
    if refusal.status_code == 401 and request.headers.get("accept", "").startswith("text/html"):
        page = Path(__file__).with_name("login.html").read_text("utf-8")
        # The page stands in for any address, and a proxy may have put a path before that.
        to_root = "../" * (request.scope["path"].count("/") - 1)
        return HTMLResponse(page.replace("TO_ROOT/", to_root), 401, refusal.headers)
    return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)


def _with_safety_headers(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in _SAFETY_HEADERS.items():
                # A file that can be revalidated, such as the chart library, may be kept.
                revalidate = name == "Cache-Control" and "etag" in headers
                headers.setdefault(name, "private, no-cache" if revalidate else value)
        await send(message)

    return sending
