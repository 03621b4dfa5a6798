"""A guarded web server on a thread of its own."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from aiohttp import web

from trocar.console import access
from trocar.core.errors import InputError

FOLDER = Path(__file__).parent
_SHUTDOWN_S = 0.5

Port = int | socket.socket
"""A number, where 0 takes any that is free, or what `bind` gave for one."""


@contextmanager
def listening(site: web.Application, index: str, scripts: str, port: Port) -> Iterator[str]:
    """Serve `site`, with the page `static/<index>` and the folder `scripts`, and yield its address."""

    async def page(request: web.Request) -> web.FileResponse:
        return web.FileResponse(FOLDER / "static" / index)

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(access.HEADERS)

    site.add_routes(
        [web.get("/", page), *(web.static(f"/{name}", FOLDER / name) for name in ("static", scripts))]
    )
    listener = bind(port) if isinstance(port, int) else port
    port, token = listener.getsockname()[1], access.new_token()
    root = web.Application(middlewares=[access.guard(port, token)], client_max_size=access.MAX_MESSAGE_BYTES)
    root.on_response_prepare.append(add_headers)
    root.add_subapp(f"/{token}/", site)

    # The access log is off because every path holds the token.
    runner = web.AppRunner(root, access_log=None, shutdown_timeout=_SHUTDOWN_S)
    stopping = threading.Event()
    with listener, ThreadPoolExecutor(1, "console") as thread:
        served = thread.submit(asyncio.run, _serve(runner, listener, stopping))
        try:
            yield f"http://{access.LOOPBACK}:{port}/{token}/"
        finally:
            stopping.set()
            served.result()


async def _serve(runner: web.AppRunner, listener: socket.socket, stopping: threading.Event) -> None:
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await asyncio.to_thread(stopping.wait)
    finally:
        await runner.cleanup()


def bind(port: int) -> socket.socket:
    try:
        return socket.create_server((access.LOOPBACK, port))
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "no such port"
        raise InputError(
            f"the console cannot listen on port {port}: {cause}", "Choose another, or 0 for any free port"
        ) from error
