"""Faults around the loop, for every procedure: the disk, the console's door and a changed program."""

import errno
import http.client
import os
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from aiohttp import web
from numpy.random import Generator

from trocar.console.server import listening
from trocar.core.calibration import Calibration
from trocar.core.guide import Decision, Guide, Inputs
from trocar.formats.recording import Label, Recording, Run, Status
from trocar.formats.recording.writer import FLUSH_S
from trocar.procedures import build_guide, checked_settings
from trocar.runtime.channel import Channel
from trocar.runtime.recorder import RecorderLine
from trocar.runtime.replay import check_replay
from trocar.studies.faults.scene import Faults, Rig, Script
from trocar.studies.faults.sensors import one_of

FAULTS = Faults()


def described(calibration: Calibration, settings: Mapping[str, Any], guide: Guide) -> Run:
    """The heading of a recording."""
    procedure = calibration.procedure
    return Run(
        procedure=procedure,
        calibration=calibration,
        settings=checked_settings(procedure, settings).model_dump(mode="json"),
        label=Label.SIMULATED,
        tick_s=guide.tick_s,
        inputs={port.name: port.kind for port in guide.inputs},
        outputs={port.name: port.kind for port in guide.outputs},
    )


@contextmanager
def _on_disk(content: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.mcap"
        path.write_bytes(content)
        yield path


@FAULTS.add(17, "The disk fills, or the recorder dies")
def _recorder_fails(rig: Rig, rng: Generator) -> Script:
    """The loop's end of the line is the real one, and this plays the recorder's."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        recorder = Channel(theirs)
        recorder.put(None)
        recorder.flush()
        line = RecorderLine(
            ours, Path("run.mcap"), described(rig.scene.calibration, rig.scene.settings, rig.guide)
        )
        if rng.random() < 0.5:
            recorder.put(os.strerror(errno.ENOSPC))
            recorder.flush()
        else:
            recorder.close()
        for _ in range(round(FLUSH_S / rig.guide.tick_s)):
            assert rig.tick is not None
            line.add(rig.tick, Status({}, {}, {}, 0))
            rig.recorder_alarms = line.alarms
            yield 0.0
    if not any(alarm.code == "recorder" for alarm in rig.alarms):
        rig.judge.condemn("the recording ended without an alarm")


@FAULTS.add(17, "A crash cuts the recording short")
def _crash(rig: Rig, rng: Generator) -> Script:
    content, lengths = rig.recording
    with _on_disk(content[: lengths[rig.ticks - 1] + rng.integers(200)]) as path:
        recording = Recording(path)
        kept_s = max((entry.time_s for entry in recording.entries(rig.time_s - 1)), default=0.0)
    if not recording.truncated or kept_s < rig.time_s - FLUSH_S - 2 * rig.guide.tick_s:
        rig.judge.condemn("a recording that was cut short lost more than a chunk, or did not say so")
    yield 0.0


@FAULTS.add(18, "Another origin calls the console")
def _stranger(rig: Rig, rng: Generator) -> Script:
    async def obey(request: web.Request) -> web.Response:
        return web.Response()

    site = web.Application()
    site.router.add_get("/socket", obey)
    with listening(site, "index.html", "panels", 0) as address:
        url = urlsplit(address)
        right = {
            "Host": url.netloc,
            "Origin": f"http://{url.netloc}",
            "Upgrade": "websocket",
            "path": url.path,
        }
        wrong = [
            {"Origin": one_of(["http://other.example", "null", "http://127.0.0.1:1"], rng)},
            {"Host": "other.example", "Origin": "http://other.example"},
            {"path": url.path[:-2] + "/"},
        ]
        for change in ({}, *wrong):
            headers = right | change
            with closing(http.client.HTTPConnection(url.netloc)) as connection:
                connection.request("GET", headers.pop("path") + "socket", headers=headers)
                admitted = connection.getresponse().status == http.client.OK
            if admitted == bool(change):
                rig.judge.condemn("the console let a stranger in" if change else "the console is shut")
    yield 0.0


@FAULTS.add(20, "A changed guide replays the recording")
def _regression(rig: Rig, rng: Generator) -> Script:
    """Up to the moment of the change every decision must be the same, and from then on not."""
    guide, (content, lengths) = build_guide(rig.scene.calibration, rig.scene.settings), rig.recording
    step, changed_s = guide.step, rig.time_s

    def changed(now: float, inputs: Inputs) -> Decision:
        decision = step(now, inputs)
        return decision._replace(readings={**decision.readings, "new": 0.0}) if now >= changed_s else decision

    end = lengths[min(rig.ticks + round(2 * FLUSH_S / guide.tick_s), len(lengths) - 1)]
    with _on_disk(content[:end]) as path, patch.object(guide, "step", changed):
        difference = check_replay(path, guide=guide).first_difference
    if not (difference or "").startswith(f"at {changed_s:.3f} s"):
        rig.judge.condemn(f"a replay with a change at {changed_s:.3f} s found: {difference}")
    yield 0.0
