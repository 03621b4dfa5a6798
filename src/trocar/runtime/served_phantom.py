"""A phantom behind a real link, with the rig file that reaches it, for rehearsing a lab's wiring."""

import math
import socket
import tomllib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import tomli_w

from trocar.core.errors import InputError, unknown_name
from trocar.core.files import PathLike, atomic_path
from trocar.core.guide import Guide
from trocar.core.ports import OFF, ON
from trocar.core.samples import Kind, Sample, Value
from trocar.core.states import State
from trocar.links import Link, Wire, Wiring
from trocar.phantoms import Rehearsal, rehearse
from trocar.procedures import build_guide
from trocar.runtime.clock import RealClock
from trocar.runtime.rig import FORMAT_VERSION, Rig
from trocar.runtime.station import open_links
from trocar.runtime.switches import switch_port
from trocar.runtime.wiring import STATE, by_own_name

LINKS = ("igtl", "serial", "ros2")
COMMAND_LIFE_S = 0.5
"""The phantom falls back on the safe value of a command that is not repeated, as real devices must."""

_DEVICE = "bench"
_PEDAL = Wire(switch_port("enable"), ("pedal",))
_PEDAL_REPORT_S = 0.05
_PEDAL_TRY_S = 1.0
_HEADING = "# 'trocar phantom' writes this file anew each time, so edit a copy.\n"


class ServedPhantom:
    def __init__(self, rehearsal: Rehearsal, guide: Guide, link: Link, rig_file: Path) -> None:
        self.rig_file = rig_file
        self.link = link
        self._rehearsal = rehearsal
        self._guide = guide
        self._heard: dict[str, tuple[float, Sample]] = {}
        self._now = 0.0
        self._pedal_s = -math.inf
        self._was_enabled = False
        stated_s = rehearsal.settings.get("command_timeout_s") or math.inf
        self._stated_life_s = {port.name: stated_s for port in guide.outputs if port.must_lapse}

    def serve(self, until: Callable[[float], bool]) -> None:
        """The phantom's time starts when a rig first connects, so that its script is seen from the start."""
        start_s = None
        for now in RealClock(self._guide.tick_s):
            if until(now):
                return
            self.listen(now)
            if start_s is not None:
                self.step(now, start_s)
            elif self.link.status().connected:
                start_s = now

    def command(self, name: str, safe: Value | None = None) -> Value | None:
        """What the rig last commanded, or `safe` once that has expired."""
        if name not in self._heard:
            return safe
        heard_s, sample = self._heard[name]
        if (age_s := self._now - heard_s) > COMMAND_LIFE_S or age_s > self._stated_life_s.get(name, math.inf):
            return safe
        return sample.value if sample.valid else safe

    def listen(self, now: float) -> None:
        self._now = now
        self._heard |= {sample.stream: (now, sample) for sample in self.link.read(now)}

    def step(self, now: float, start_s: float) -> None:
        phantom, script, own_s = self._rehearsal.phantom, self._rehearsal.script, now - start_s
        samples = [sample._replace(time_s=sample.time_s + start_s) for sample in phantom.read(own_s)]
        self.link.send(now, samples + self._pedal(now))
        if script:
            script(own_s)  # It works the phantom's controls. Its actions have no console to come from.
        phantom.write(own_s, {port.name: self.command(port.name, port.safe) for port in self._guide.outputs})

    def _pedal(self, now: float) -> list[Sample]:
        """A foot that tries the pedal until the run has been enabled, and from then on holds it down."""
        if now - self._pedal_s < _PEDAL_REPORT_S:
            return []
        self._pedal_s = now
        state = self.command(STATE.name)
        self._was_enabled = state == State.ENABLED or (self._was_enabled and state is not None)
        down = self._was_enabled or now % _PEDAL_TRY_S > _PEDAL_TRY_S / 4
        return [Sample(_PEDAL.port.name, now, ON if down else OFF)]


@contextmanager
def served_phantom(
    procedure: str,
    folder: PathLike,
    *,
    link: str = "igtl",
    port: int = 0,
    seed: int = 0,
    pedal: bool = False,
    robot: str | None = None,
) -> Iterator[ServedPhantom]:
    """Open the link, then write `rig.toml` and its calibration into `folder`.

    `port` is OpenIGTLink's, and 0 takes the one that this folder last had, or else any that is free.
    `pedal` adds a simulated operator, for a headless run.
    """
    if link not in LINKS:
        raise unknown_name("link", link, LINKS)
    rig_file = Path(folder) / "rig.toml"
    if rig_file.exists() and not rig_file.read_bytes().startswith(_HEADING.strip().encode()):
        raise InputError("this file is not from 'trocar phantom'", "Name another folder", file=rig_file)
    rehearsal = rehearse(procedure, seed, robot)
    guide = build_guide(rehearsal.calibration, rehearsal.settings)
    sensed = [port for port in guide.inputs if not port.perceived]
    inputs = [port for port in sensed if link != "serial" or port.kind is not Kind.IMAGE]
    outputs = [*guide.outputs, STATE]
    calibration_name = "phantom-calibration.json"
    content: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "procedure": procedure,
        "calibration": calibration_name,
        "simulated": True,
        "settings": dict(rehearsal.settings),
        "devices": {_DEVICE: {"type": link, **_link_settings(link, port, rig_file)}},
        "inputs": {port.name: f"{_DEVICE}:{port.name}" for port in inputs},
        "outputs": {port.name: f"{_DEVICE}:{port.name}" for port in outputs},
    }
    # A link cannot see a delay that every message has, so the rig file states it, as a lab's must.
    if link != "serial" and (latency_s := getattr(rehearsal.phantom, "latency_s", None)):
        content["devices"][_DEVICE]["latency_s"] = dict(latency_s)
    sent = by_own_name(inputs)
    if pedal:
        content["operator"] = {"enable": f"{_DEVICE}:{_PEDAL.remote[0]}"}
        sent.append(_PEDAL)
    rehearsal.calibration.save(rig_file.with_name(calibration_name))
    far_end = Wiring(by_own_name(outputs), sent, as_device=True)
    with closing(open_links(Rig.parse(content, rig_file), {_DEVICE: far_end})[_DEVICE]) as opened:
        with atomic_path(rig_file) as scratch:
            scratch.write_text(_HEADING + tomli_w.dumps(content), encoding="utf-8")
        yield ServedPhantom(rehearsal, guide, opened, rig_file)


def _link_settings(link: str, port: int, rig_file: Path) -> dict[str, Any]:
    if link == "serial":
        return {"port": str(rig_file.parent.resolve() / "phantom-serial")}
    if link == "ros2":
        return {"namespace": "phantom", "prismatic_joints": []}
    return {"host": "127.0.0.1", "port": port or _last_port(rig_file) or _free_port(0)}


def _last_port(rig_file: Path) -> int | None:
    """A rig that is still running looks for its phantom there."""
    with suppress(OSError, ValueError, KeyError, TypeError, OverflowError):
        return _free_port(tomllib.loads(rig_file.read_text("utf-8"))["devices"][_DEVICE]["port"])
    return None


def _free_port(wanted: int) -> int:
    with socket.create_server(("127.0.0.1", wanted)) as probe:
        return int(probe.getsockname()[1])
