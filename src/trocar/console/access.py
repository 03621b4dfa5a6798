"""Who may reach the console: this computer's browser, at the address that was printed, and nobody else."""

import hashlib
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

LOOPBACK = "127.0.0.1"
MAX_MESSAGE_BYTES = 256 * 1024
"""Room for a long drawn path, which is the largest thing that a page sends."""

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def new_token() -> str:
    return secrets.token_urlsafe(24)


def single_use(address: str) -> str:
    """An address that leads to `address` once, for a browser's command line, which other users can read."""
    site, token, _ = address.rsplit("/", 2)
    return f"{site}/{_ticket(token)}"


def guard(port: int, token: str) -> Middleware:
    """The token leads every path. A cookie would not do: browsers send those to a host's other ports too."""
    hosts = {f"{LOOPBACK}:{port}", f"localhost:{port}"}
    unused_ticket = _ticket(token)

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        nonlocal unused_ticket
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        if host not in hosts:
            raise web.HTTPForbidden(text="The console answers only to this computer's own name.")
        # Browsers leave Origin out only when they fetch a file, which changes nothing.
        fetches_file = request.method == "GET" and "Upgrade" not in request.headers
        if origin != f"http://{host}" and not (origin is None and fetches_file):
            raise web.HTTPForbidden(text="The console answers only to its own page.")
        offered = request.rel_url.raw_path.lstrip("/").partition("/")[0]
        if _matches(offered, unused_ticket):
            unused_ticket = ""
            raise web.HTTPFound(f"/{token}/")
        if not _matches(offered, token):
            raise web.HTTPForbidden(text="Open the whole address that trocar printed at this launch.")
        return await handler(request)

    return admit


def _ticket(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _matches(offered: str, secret: str) -> bool:
    return bool(secret) and offered.isascii() and secrets.compare_digest(offered, secret)
