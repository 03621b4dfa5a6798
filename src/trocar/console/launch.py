"""Opening the console, or a stand-alone page, in the browser."""

import asyncio
import math
import sys
import threading
import time
import webbrowser
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web

from trocar.console import access, wire
from trocar.console.feed import Feed, Start
from trocar.console.saving import saved
from trocar.console.server import Port, listening
from trocar.console.viewer import Viewer
from trocar.core.errors import TrocarError
from trocar.core.interrupts import until_interrupted
from trocar.core.supervisor import LEASE_S
from trocar.runtime.session import Session

Calls = Mapping[str, Callable[[Any], Any]]
"""What a stand-alone page may call, by name. Each takes a JSON value, and returns one (arrays allowed)."""

_IDLE_POLL_S = 0.1


def show(
    session: Session | None,
    *,
    start: Start | None = None,
    port: Port = 0,
    open_browser: bool = True,
    seconds: float | None = None,
) -> None:
    """Show a session until Ctrl-C, until `seconds` have passed, or until it ends, and then close it.

    With `start` the page has a chooser of procedures and a Restart button, and outlasts each run.
    """
    with until_interrupted(), console_server(session, start=start, port=port) as address:
        _attend(address, open_browser, lambda: start is None and not (session and session.running), seconds)


@contextmanager
def console_server(
    session: Session | None, *, start: Start | None = None, port: Port = 0, stale_after_s: float = LEASE_S / 2
) -> Iterator[str]:
    """Serve the console in the background, and yield its address. Leaving closes the current session."""
    feed = Feed(session, start, stale_after_s)
    viewers: set[Viewer] = set()

    async def attend(request: web.Request) -> web.WebSocketResponse:
        viewers.add(viewer := Viewer(feed))
        try:
            return await viewer.attend(request)
        finally:
            viewers.discard(viewer)

    async def poll_while_unwatched() -> None:
        while True:
            feed.refresh()
            await asyncio.sleep(_IDLE_POLL_S)

    async def lifetime(site: web.Application) -> AsyncIterator[None]:
        polling = asyncio.create_task(poll_while_unwatched())
        yield
        polling.cancel()
        await feed.settle()
        with suppress(asyncio.CancelledError):
            await polling

    async def say_goodbye(site: web.Application) -> None:
        await asyncio.gather(*(viewer.say_goodbye() for viewer in viewers))

    async def panel(script: Path, request: web.Request) -> web.FileResponse:
        return web.FileResponse(script)

    async def save(request: web.Request) -> web.Response:
        return await saved(feed.session, request.match_info["name"])

    site = web.Application()
    site.add_routes([web.get("/live", attend), web.post("/save/{name}", save)])
    site.add_routes(
        web.get(f"/panels/{name}.js", partial(panel, script)) for name, script in feed.panels.items()
    )
    site.cleanup_ctx.append(lifetime)
    site.on_shutdown.append(say_goodbye)
    try:
        with listening(site, "console.html", "panels", port) as address:
            yield address
    finally:
        if feed.session:
            feed.session.close()


def run_page(
    name: str, calls: Calls, *, until: Callable[[], bool], port: int = 0, open_browser: bool = True
) -> None:
    """Show the script `pages/<name>.js` until `until()` is true, or Ctrl-C."""
    with until_interrupted(), page_server(name, calls, port=port) as address:
        _attend(address, open_browser, until)


@contextmanager
def page_server(name: str, calls: Calls, *, port: int = 0) -> Iterator[str]:
    """Serve a stand-alone page in the background, behind the console's guard, and yield its address."""

    async def answer(request: web.Request) -> web.Response:
        call = calls.get(request.match_info["name"])
        if call is None:
            raise web.HTTPNotFound
        try:
            return web.json_response(text=wire.encode(call(await request.json())))
        except (TrocarError, ValueError) as error:
            raise web.HTTPBadRequest(text=str(error)) from error

    async def script(request: web.Request) -> web.Response:
        raise web.HTTPFound(f"pages/{name}.js")

    site = web.Application()
    site.add_routes([web.post("/call/{name}", answer), web.get("/page.js", script)])
    with listening(site, "page.html", "pages", port) as address:
        yield address


def _attend(address: str, open_browser: bool, done: Callable[[], bool], seconds: float | None = None) -> None:
    print(f"Open {address} in a browser on this computer. Ctrl-C ends.", file=sys.stderr, flush=True)
    if open_browser:  # On a thread, because some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[access.single_use(address)], daemon=True).start()
    deadline_s = time.monotonic() + (math.inf if seconds is None else seconds)
    while not done() and time.monotonic() < deadline_s:
        time.sleep(_IDLE_POLL_S)
