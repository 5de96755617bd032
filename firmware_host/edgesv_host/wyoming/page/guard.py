"""Who may use the page, which changes who gets in."""

import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Middleware

from edgesv_host.wyoming.choices import write_line

TOKEN_FILE = ".page-token"
MIN_TOKEN_LENGTH = 16
# Another site can send a header of its own only after a preflight request, and none is ever granted.
TOKEN_HEADER = "X-Edgesv-Token"
INGRESS_PEER = "172.30.32.2"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def stored_token(store: Path) -> str:
    """The same from one start to the next, so that a phone stays signed in. Deleting its file makes a new one."""
    file = store / TOKEN_FILE
    token = file.read_text(errors="replace").strip() if file.exists() else ""
    if len(token) < MIN_TOKEN_LENGTH or not token.isascii():
        write_line(file, token := secrets.token_urlsafe(24))
    return token


def guard(token: str | None) -> Middleware:
    """Without a token, it trusts Home Assistant's ingress, which has signed the user in, and no one else."""

    @web.middleware
    async def check(
        request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        if token is None and request.remote != INGRESS_PEER:
            return refusal(403, "open this page through Home Assistant")
        if request.path.startswith("/api/"):
            if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
                return refusal(403, "requests from other sites are refused")
            given = request.headers.get(TOKEN_HEADER)
            if given is None or not (token is None or (given.isascii() and secrets.compare_digest(given, token))):
                return refusal(401, "the page's token is missing or wrong")
        return await handler(request)

    return check


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def refusal(status: int, cause: str, **facts: object) -> web.Response:
    return web.json_response({"error": cause, **facts}, status=status)
