"""The tool of the tendon's phantom, with a laser fibre at its tip and a tracked sensor beside that."""

import math
from collections import deque

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.samples import Sample
from trocar.phantoms.resection.organ import Organ
from trocar.phantoms.tendon.phantom import STEP_S, TendonPhantom

LATENCY_S, PERMIT_LIFE_S = 0.02, 0.08
_WITHDRAWN_MM = np.array([0.0, 40.0, -70.0])
_DIRECTION_NOISE_RAD, _SKEW_RAD, _OFFSET_MM = math.radians(0.2), math.radians(0.4), 0.1
_DRIFT, _DRIFT_S = 0.02, 17.0


class LaserTool:
    def __init__(self, phantom: TendonPhantom, tracker_to_rest: Floats, rng: np.random.Generator) -> None:
        """`Rest` is the tissue's frame as it lies with no shift."""
        self.phantom, self._to_rest, self._rng = phantom, tracker_to_rest, rng
        # The beam is not quite where its sensor is calibrated to have it.
        self._skew, self._offset_mm = rng.normal(0, _SKEW_RAD, 3), rng.normal(0, _OFFSET_MM, 3)
        self.away = 1.0
        """From 0, in its holder, to 1."""
        self.pedal_is_down = self.is_firing = False
        self.power_share = 1.0
        self._directions: deque[tuple[float, Floats]] = deque(maxlen=8)
        self._orders: deque[tuple[float, float]] = deque()
        """When the laser takes up each power; 0 is no permission."""
        self._power_w, self._heard_s = 0.0, -math.inf
        self.shape_mm: Floats = np.zeros((2, 3))
        """In the tissue's frame."""

    def step(self, time_s: float, shift_mm: Floats, organ: Organ) -> list[Sample]:
        sensed = self.phantom.read(time_s)
        shape_mm = np.asarray(self.phantom.truth()["shape_mm"]) + self.away * _WITHDRAWN_MM
        direction = _unit(shape_mm[-1] - shape_mm[-2])
        self._directions.append((time_s, direction))
        before_mm, self.shape_mm = self.shape_mm[-1], frames.apply(self._to_rest, shape_mm) - shift_mm
        while self._orders and self._orders[0][0] <= time_s - STEP_S / 2:
            self._power_w = self._orders.popleft()[1]
        is_heard = time_s - self._heard_s <= PERMIT_LIFE_S
        self.is_firing = self.pedal_is_down and self._power_w > 0 and is_heard
        if self.is_firing:
            power_w = self._power_w * self.power_share * (1 + _DRIFT * math.sin(math.tau * time_s / _DRIFT_S))
            tips_mm = np.array([before_mm, self.shape_mm[-1]]) + self._offset_mm
            beam = _unit(self._to_rest[:3, :3] @ direction + self._skew)
            organ.tissue.fire(time_s - STEP_S, time_s, power_w, tips_mm, beam)
        return [
            self._pose(sample) if sample.stream == "tip" else sample._replace(stream="tool.motors")
            for sample in sensed
            if sample.stream in ("tip", "motors")
        ]

    def write(self, now: float, commands: Commands) -> None:
        self.phantom.write(now, {"servo": commands.get("tool.servo")})
        permit, power = commands.get("permit"), commands.get("power")
        power_w = float(power[0]) if permit is not None and permit[0] and power is not None else 0.0
        if power_w != (self._orders[-1][1] if self._orders else self._power_w):
            self._orders.append((now + LATENCY_S, power_w))
        self._heard_s = now

    def _pose(self, tip: Sample) -> Sample:
        direction = min(self._directions, key=lambda each: abs(each[0] - tip.time_s))[1]
        x, y, z = _unit(direction + self._rng.normal(0, _DIRECTION_NOISE_RAD, 3)).tolist()
        at_x, at_y, at_z = (tip.value + self.away * _WITHDRAWN_MM).tolist()
        share = 1 / (1 + z)  # The least turn that takes z onto the beam.
        pose = [
            [1 - share * x * x, -share * x * y, x, at_x],
            [-share * x * y, 1 - share * y * y, y, at_y],
            [-x, -y, z, at_z],
            [0, 0, 0, 1],
        ]
        return Sample("fibre", tip.time_s, np.array(pose))


def _unit(vector: Floats) -> Floats:
    return vector / math.hypot(*vector.tolist())
