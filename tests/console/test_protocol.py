"""What the server sends and obeys, without a browser."""

import asyncio
import base64
import io
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import aiohttp
import numpy as np
import pytest
from console.bench import wait_until
from PIL import Image

from trocar.console import image, show
from trocar.console.access import MAX_MESSAGE_BYTES
from trocar.core.estimate import Estimate


def run(conversation):
    """On a thread, since Playwright may have an event loop in this one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, asyncio.wait_for(conversation, 30)).result()


@asynccontextmanager
async def connected(address):
    async with (
        aiohttp.ClientSession() as client,
        client.ws_connect(address + "live", origin=address.rsplit("/", 2)[0]) as socket,
    ):
        yield socket


async def update(socket):
    received = await socket.receive_json(loads=lambda text: json.loads(text, parse_constant=pytest.fail))
    await socket.send_json({"verb": "shown"})
    return received


def pixels_of(packed):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(packed["url"].partition(",")[2]))))


def test_readings_arrive_as_strict_json_and_large_arrays_only_when_they_change(serve, toy):
    mask = np.arange(200, dtype=np.uint8).reshape(10, 20)
    toy.supervisor.guide.readings = readings = {
        "tip_mm": Estimate.within(np.array([1.0, np.nan, 3.0]), np.float32(0.5)),
        "gate": np.True_,
        "map_mm": np.full(100, np.inf, np.float32),
        "mask": mask,
    }

    async def talk():
        async with connected(serve(toy)) as socket:
            first, second = await update(socket), await update(socket)
            readings["map_mm"] = np.full(100, 0.1, np.float32)
            while not (later := await update(socket))["arrays"]:
                pass
            return first, second, later

    first, second, later = run(talk())
    shown = first["frames"][-1]["readings"]
    assert (shown["tip_mm"]["value"], shown["tip_mm"]["radius95"]) == ([1.0, None, 3.0], 0.5)
    assert shown["gate"] is True
    assert first["arrays"][shown["map_mm"]["array"]] == [None] * 100
    assert np.array_equal(pixels_of(first["arrays"][shown["mask"]["array"]]), mask)
    assert second["arrays"] == {}
    assert later["arrays"] == {"readings/map_mm": [0.1] * 100}
    times = [frame["time_s"] for frame in first["frames"] + second["frames"]]
    assert np.allclose(np.diff(times), 0.02), "no frame is lost or repeated between updates"


def test_images_keep_their_colours_and_deep_ones_their_contrast():
    red = np.zeros((16, 16, 3), np.uint8) + np.uint8([200, 0, 0])
    assert np.allclose(pixels_of(image(red)), red, atol=3)
    deep = np.array([[1000, 1400, 3000]], np.uint16)[..., None]
    assert pixels_of(image(deep, lossless=True)).tolist() == [[0, 51, 255]]


def test_a_viewer_that_stalls_gets_no_backlog_and_holds_up_nobody(serve, toy):
    async def talk():
        address = serve(toy)
        async with connected(address) as stalled, connected(address) as lively:
            await stalled.receive()
            for _ in range(10):
                status = (await update(lively))["status"]
            with pytest.raises(TimeoutError):
                await stalled.receive(timeout=0.1)
            return status

    status = run(talk())
    assert status["tick"]["holder"] == status["operator"]


def test_a_watcher_may_stop_but_not_enable_inject_or_operate(serve, toy):
    async def talk():
        address = serve(toy)
        async with connected(address) as operator:
            while not (await update(operator))["status"]["tick"]["holder"]:
                pass
            async with connected(address) as watcher:
                for verb, name in [("act", "enable"), ("inject", "unplug"), ("operate", "pedal")]:
                    await watcher.send_json({"verb": verb, "name": name, "value": 1})
                assert {(await update(watcher))["status"]["tick"]["state"] for _ in range(4)} == {"disabled"}
                assert not toy.phantom.unplugged and not toy.phantom.levels

                await operator.send_json({"verb": "operate", "name": "no such control", "value": 0})
                await operator.send_json({"verb": "operate", "name": "pedal", "value": 1})
                await operator.send_json({"verb": "act", "name": "enable"})
                while (await update(watcher))["status"]["tick"]["state"] != "enabled":
                    pass
                await watcher.send_json({"verb": "act", "name": "stop"})
                while (await update(watcher))["status"]["tick"]["state"] != "disabled":
                    pass

    run(talk())
    assert toy.phantom.levels == [1]


@pytest.mark.parametrize(
    "message",
    [
        "enable",
        '{"verb": "reboot"}',
        '{"verb": "act", "name": 3}',
        '{"verb": "act", "name": "entry", "value": [NaN]}',
        '{"verb": "act", "name": "entry", "value": [1e999]}',
        '{"verb": "seek", "value": -1}',
        '{"verb": "act", "name": "entry", "value": ' + "[" * 5000 + "]" * 5000 + "}",
        json.dumps({"verb": "act", "name": "entry", "value": "x" * MAX_MESSAGE_BYTES}),
    ],
    ids=lambda message: message[:50],
)
def test_a_bad_message_ends_that_connection_only(serve, toy, message):
    async def talk():
        address = serve(toy)
        async with connected(address) as socket:
            await socket.send_str(message)
            async for _ in socket:
                pass
        async with connected(address) as socket:
            return await update(socket)

    assert run(talk())["frames"]
    assert {action.name for action in toy.actions} <= {"release"}


def test_show_prints_its_address_and_closes_the_session_when_time_is_up(toy, capsys):
    show(toy, open_browser=False, seconds=0.1)
    assert "http://127.0.0.1:" in capsys.readouterr().err
    assert toy.closed


def test_show_returns_when_the_run_ends(toy):
    toy.closed = True
    show(toy, open_browser=False)


def test_being_terminated_closes_the_session(toy):
    before = signal.getsignal(signal.SIGTERM)

    def terminate():
        wait_until(lambda: signal.getsignal(signal.SIGTERM) is not before)
        os.kill(os.getpid(), signal.SIGTERM)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(terminate)
        show(toy, open_browser=False)
    assert toy.closed
    assert signal.getsignal(signal.SIGTERM) is before
