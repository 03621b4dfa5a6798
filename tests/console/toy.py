"""The smallest procedure that exercises the console. Tests set the guide's `alarms` and `readings`."""

import numpy as np
from console.bench import Bench

from trocar.core.estimate import Estimate
from trocar.core.guide import Decision
from trocar.core.ports import OFF, ON, Input, Output
from trocar.core.samples import Kind, Sample


class ToyGuide:
    tick_s = 0.02
    outputs = (Output(name="permit", kind=Kind.SWITCH, safe=OFF),)

    def __init__(self, stream):
        self.inputs = [
            Input(name=stream, kind=Kind.SIGNAL, max_age_s=0.1),
            Input(name="video", kind=Kind.IMAGE, required=False),
        ]
        self.alarms = []
        self.readings = {"depth_mm": Estimate.between(1.25, 1.0, 1.5)}

    def step(self, now, inputs):
        return Decision(self.readings, {"permit": ON}, self.alarms)


class ToyPhantom:
    def __init__(self, stream):
        self.faults, self.controls = {"unplug": "Unplug the sensor"}, {"pedal": "Pedal"}
        self.stream, self.unplugged, self.video, self.permitted, self.levels = stream, False, None, False, []

    def read(self, now):
        sensor = [] if self.unplugged else [Sample(self.stream, now, np.array([now]))]
        return sensor + ([] if self.video is None else [Sample("video", now, self.video)])

    def write(self, now, commands):
        self.permitted = bool(commands["permit"][0])

    def inject(self, now, fault):
        self.unplugged = True

    @property
    def injected(self):
        return ["unplug"] * self.unplugged

    def take_back(self, now, fault):
        self.unplugged = False

    def operate(self, now, control, value):
        self.levels.append(value)

    def truth(self):
        return {}


def toy_session(stream="sensor", **options):
    return Bench(ToyGuide(stream), ToyPhantom(stream), **options)
