"""Who may reach the app: its pages, their websocket and its routes alike; and how its owner is let in."""

import secrets
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from bandwise import Access

POLICY_VIOLATION = 1008
COOKIE_SECONDS = 30 * 24 * 3600
SECONDS_TO_OPEN = 30
ASK_FOR_TOKEN = """<!doctype html><title>Bandwise</title><meta name="color-scheme" content="light dark">
<form style="font: 1rem/1.5 sans-serif; max-width: 32rem; margin: 20vh auto"><h1>Bandwise needs its token</h1>
<p>{reason} Open the address that Bandwise printed when it started, or paste the token at its end here.</p>
{parameters}<label>Token <input name="token" type="password" size="30" required autofocus></label> <button>Open</button>
</form>"""

access = cache(Access.from_environment)


class Gate:
    """Middleware that refuses other host names, other sites, and requests without the token."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.access = app, access()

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
        name, port = _name_and_port(host)
        # Listening on loopback alone would still let a web page read the app by pointing its own name at 127.0.0.1.
        if not self.access.answers_to(name):
            return PlainTextResponse("This host name is not the app's. Name it with `bandwise app --name`.", 400)
        if origin and origin.partition("://")[2] != host:
            return PlainTextResponse("Requests from other sites are refused.", 403)
        # Browsers share cookies between ports, so each port has a cookie of its own.
        cookie = f"bandwise-{port}"
        is_known = self._is_token(request.cookies.get(cookie))
        if "token" not in request.query_params:
            return None if is_known else _ask_for_token(request, "It guards your files from the machine's other users.")
        if not is_known and not self._is_token(request.query_params["token"].rpartition("token=")[2].strip()):
            return _ask_for_token(request, "That is not the token, which changes at each start.")
        # Taken out of the address, so that a link or a screenshot does not pass it on.
        clean = RedirectResponse(request.url.remove_query_params("token"), 303)
        clean.set_cookie(cookie, self.access.token, COOKIE_SECONDS, httponly=True, samesite="lax")
        return clean

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), self.access.token.encode())


@contextmanager
def opened_in_browser(address: str) -> Iterator[None]:
    """Open an address through a private file, since other users can read the command that starts a browser."""
    with ExitStack() as clearing:
        with suppress(OSError):  # The address has been printed too.
            # In the home folder, since a browser that is installed as a snap can read no temporary or hidden one.
            page = Path(clearing.enter_context(TemporaryDirectory(prefix="bandwise-", dir=Path.home())), "open.html")
            page.write_text(f'<meta http-equiv="refresh" content="0;url={escape(address)}">', encoding="utf-8")
            threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        timer = threading.Timer(SECONDS_TO_OPEN, clearing.close)
        timer.daemon = True
        timer.start()
        yield
        timer.cancel()


def _ask_for_token(request: HTTPConnection, reason: str) -> Response:
    """Return a form that asks for the token, and then goes on to the link that was opened."""
    parameters = "".join(
        f'<input type="hidden" name="{escape(key)}" value="{escape(value)}">'
        for key, value in request.query_params.multi_items()
        if key != "token"
    )
    return HTMLResponse(ASK_FOR_TOKEN.format(reason=reason, parameters=parameters), 401)


def _name_and_port(host: str) -> tuple[str | None, int | None]:
    with suppress(ValueError):
        parts = urlsplit(f"//{host}")
        return parts.hostname, parts.port
    return None, None
