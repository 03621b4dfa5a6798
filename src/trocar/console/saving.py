"""A procedure's product, such as a scan's volume, made from the run's recording for the page to save."""

import asyncio
import json
import multiprocessing
import signal
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from aiohttp import web

from trocar.core.errors import TrocarError, explained
from trocar.core.plugins import load
from trocar.formats.recording import Recording
from trocar.procedures import products_of
from trocar.runtime.session import Session


def products(session: Session) -> dict[str, str]:
    """The writer of each file that can be made from this run."""
    declared = products_of(session.run.procedure) if session.recorded_to else {}
    return {name: product.write for name, product in declared.items()}


async def saved(session: Session | None, name: str) -> web.Response:
    """The file, with what is to be said of it in the header `Trocar-Notes`."""
    if not (session and session.recorded_to and (writer := products(session).get(name))):
        raise web.HTTPNotFound(text="this run has no such file")
    # In this process the work would hold up the heartbeat, and so pause the run.
    spawning, ignoring = multiprocessing.get_context("spawn"), (signal.SIGINT, signal.SIG_IGN)
    worker = ProcessPoolExecutor(1, spawning, signal.signal, ignoring)
    try:
        content, notes = await asyncio.wrap_future(worker.submit(_made, writer, session.recorded_to, name))
    except (TrocarError, OSError, MemoryError) as error:
        raise web.HTTPBadRequest(text=str(explained(error))) from error
    finally:
        worker.shutdown(wait=False)
    return web.Response(body=content, headers={"Trocar-Notes": json.dumps(notes)})


def _made(writer: str, recording: Path, name: str) -> tuple[bytes, list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        notes = load(writer)(Recording(recording).ticks(), path := Path(folder, name))
        return path.read_bytes(), notes
