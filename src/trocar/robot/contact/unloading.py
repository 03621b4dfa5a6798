"""A lift without encoders. The arm is taken to be where it was sent, for as long as the force agrees."""

import numpy as np

from trocar.core.arrays import Floats
from trocar.robot.contact.gauge import Gauge
from trocar.robot.contact.task import D, Task

_PROOF_MM, _FALLEN_SHARE = 4.0, 0.8


class BlindLift:
    def __init__(self, task: Task, gauge: Gauge, stop_n: float, d_mm: float) -> None:
        self._task, self._gauge, self._stop_n, self._from_mm = task, gauge, stop_n, d_mm
        self._most_n = 0.0
        gauge.interrupt()

    def is_borne_out(self, wrench: Floats, commanded: Floats, risen_mm: float) -> bool:
        """Call on each tick, with the probe's commanded pose. False if the arm had better hold."""
        gauge = self._gauge
        gauge.update(wrench, commanded, np.zeros(3))
        if not self._task.measure(commanded, risen_mm) or max(gauge.lateral_n, -gauge.axial_n) > self._stop_n:
            return False
        if self._task.coordinates[D] < self._from_mm + _PROOF_MM:
            self._most_n = max(self._most_n, gauge.axial_n)
            return True
        return gauge.axial_n < max(_FALLEN_SHARE * self._most_n, 2 * gauge.contact_n + gauge.drift_n)
