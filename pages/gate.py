"""Who may reach the app: its pages, their websocket and its routes alike."""

import hashlib
import secrets
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from bandwise import Access

POLICY_VIOLATION = 1008


class Gate:
    """Middleware that refuses other host names, other sites, and requests without the token if there is one."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.access = app, Access.from_environment()
        self.token = self.access.token
        # Browsers share cookies between ports, so each token has a cookie of its own.
        self.cookie = f"bandwise-{hashlib.sha256(self.token.encode()).hexdigest()[:6]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (answer := self._answer(HTTPConnection(scope))):
            await self.app(scope, receive, send)
        elif scope["type"] == "http":
            await answer(scope, receive, send)
        else:
            await WebSocketClose(POLICY_VIOLATION)(scope, receive, send)

    def _answer(self, request: HTTPConnection) -> Response | None:
        """Return the refusal or redirection that a request gets, or None to let it through."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        # Listening on loopback alone would still let a web page read the app by pointing its own name at 127.0.0.1.
        if not self.access.answers_to(_name_in(host)):
            return PlainTextResponse("This host name is not the app's. Name it with `bandwise app --name`.", 400)
        if origin and origin.partition("://")[2] != host:
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if not self.token:
            # As when `streamlit run` is started without the project's settings.
            exposed = PlainTextResponse("To reach the app from another machine, use `bandwise app --host`.", 403)
            return None if _is_loopback(request.scope["server"][0]) else exposed
        if self._is_token(request.query_params.get("token")):
            # Taken out of the address, so that a link or a screenshot does not pass it on.
            clean = RedirectResponse(request.url.remove_query_params("token"), 303)
            clean.set_cookie(self.cookie, self.token, httponly=True, samesite="lax")
            return clean
        unknown = PlainTextResponse("Open the address, with its token, that `bandwise app` printed.", 401)
        return None if self._is_token(request.cookies.get(self.cookie)) else unknown

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), self.token.encode())


def _name_in(host: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname
    return None


def _is_loopback(address: str) -> bool:
    return ip_address(address.removeprefix("::ffff:")).is_loopback
