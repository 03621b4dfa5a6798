"""A small procedure for testing the runtime: it drives a motor to twice what a sensor reads."""

import json
import math
import time
from pathlib import Path

import numpy as np

from trocar.core.alarms import Alarm, Severity
from trocar.core.estimate import Estimate
from trocar.core.guide import Decision
from trocar.core.ports import OFF, ON, Input, Output
from trocar.core.samples import Kind, Sample
from trocar.core.supervisor import Supervisor
from trocar.formats.recording import Label, Run
from trocar.formats.recording.writer import RecordingWriter
from trocar.links import Wiring
from trocar.runtime.devices import Devices
from trocar.runtime.loop import AttentiveOperator, simulate
from trocar.runtime.station import Station
from trocar.runtime.wiring import by_own_name


class Guide:
    """The actions `raise`, `stall`, `alarm` and `command` make it misbehave."""

    tick_s = 0.01
    inputs = (
        Input(name="sensor", kind=Kind.SIGNAL, size=1, max_age_s=0.1, min_rate_hz=20, frozen_after_s=0.2),
        Input(name="fix", kind=Kind.POINT, required=False, max_age_s=0.5),
        Input(name="camera", kind=Kind.IMAGE, required=False),
    )
    outputs = (
        Output(name="motor", kind=Kind.JOINTS, size=1),
        Output(name="power", kind=Kind.SWITCH, safe=OFF),
    )

    def __init__(self, gain=2.0):
        self.gain = gain
        self.seen = []
        self._map = np.zeros((20, 20), np.float32)

    def step(self, now, inputs):
        self.seen.append(inputs)
        asked = {action.name: action.value for action in inputs.actions}
        if "raise" in asked:
            raise RuntimeError("as asked")
        if "stall" in asked:
            time.sleep(asked["stall"])
        alarms = [
            Alarm(Severity(severity), code, "A cause", "A remedy")
            for severity, code in asked.get("alarm", ())
        ]
        if "sensor" not in inputs.latest:
            return Decision({"level_mm": Estimate.withheld("no sensor")}, alarms=alarms)
        level = float(inputs.latest["sensor"].value[0])
        self._map[0, 0] += level  # In place, as a guide may.
        readings = {"level_mm": Estimate.between(level, level - 1, level + 1), "map": self._map}
        commands = {"motor": np.array([self.gain * level]), "power": ON, **asked.get("command", {})}
        return Decision(readings, commands, alarms)


class Phantom:
    """With `log`, it notes in that file each change of power, and its own closing."""

    def __init__(self, log=None, camera=False):
        self.faults = {"silence": "Silence the sensor", "break": "Break the device"}
        self.controls = {"offset": "Offset"}
        self.written = []
        self._log, self._camera = log, camera
        self._fault, self._offset, self._reads = None, 0.0, 0

    def read(self, now):
        self._reads += 1
        if self._fault == "break":
            self._fault = None
            raise OSError("unplugged")
        samples = [] if self._fault else [Sample("sensor", now, np.array([math.sin(now) + self._offset]))]
        if self._reads % 10 == 0:
            samples.append(Sample("fix", now - 0.032, np.array([now - 0.032, 2.0, 3.0])))
        if self._camera:
            image = np.random.default_rng(self._reads).integers(0, 256, (120, 160), np.uint8)
            samples.append(Sample("camera", now, image))
        return samples

    def write(self, now, commands):
        power = int(commands["power"][0])
        if not self.written or power != self.written[-1]["power"][0]:
            self._note(power)
        self.written.append(commands)

    def close(self):
        self._note("closed")

    def inject(self, now, fault):
        self._fault = fault

    def operate(self, now, control, value):
        self._offset = value

    def truth(self):
        return {"offset": self._offset}

    def _note(self, event):
        if self._log:
            with Path(self._log).open("a") as file:
                file.write(json.dumps(event) + "\n")


def noted(log):
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


RUN = Run(
    procedure="toy",
    calibration=None,
    label=Label.SIMULATED,
    tick_s=Guide.tick_s,
    inputs={port.name: port.kind for port in Guide.inputs},
    outputs={port.name: port.kind for port in Guide.outputs},
)


def station(log=None, scripted=True, real_time=False, camera=False):
    supervisor = Supervisor(Guide())
    wirings = {"phantom": Wiring(by_own_name(Guide.inputs), by_own_name(Guide.outputs))}
    devices = Devices(wirings, {}, Phantom(log, camera), supervisor.safe_commands)
    script = AttentiveOperator(supervisor) if scripted else None
    return Station(RUN, supervisor, devices, real_time, script=script)


def write_recording(path, ticks=None, run=RUN, status=None):
    """Record the given ticks, or two seconds on the phantom."""
    with path.open("wb") as file:
        writer = RecordingWriter(file, run)
        for tick in simulate(Guide(), Phantom(), 2.0) if ticks is None else ticks:
            writer.add(tick, status)
        writer.finish()
    return path


def wait_for(condition, seconds=90):
    """The condition's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result
