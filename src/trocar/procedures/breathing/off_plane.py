"""What a picture leaves open: how far the target is from its plane."""

import math

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Sample
from trocar.models.respiration.margins import AGREEING_MM
from trocar.models.respiration.parameters import Parameters
from trocar.models.respiration.tracker import Tracker

_ACROSS_VARIANCE = 0.05
"""Of a liver's drift on each axis across its breathing, against the drift along it."""
_ACROSS_SHARE = 0.15
"""Of the radius without pictures, which is mostly for drift along the breathing."""
_WANDER_MM, _WANDER_S = 1.3, 40.0
"""Real livers wander sideways by this much however little they breathe."""


class OffPlane:
    """Has a tracker of its own that never sees a picture, so that no guess comes back as evidence."""

    def __init__(self, parameters: Parameters, slab_mm: float) -> None:
        self._tracker, self._slab_mm = Tracker(parameters), slab_mm
        self._axis = np.array(parameters.pattern.axis)
        self._normal: Floats | None = None
        self._radius_mm, self._offset_mm, self._disputed_mm = math.inf, 0.0, 0.0
        self._is_borne_out, self._now_s = True, 0.0
        self.fixed_s = -math.inf
        """The time of the last fix on all three axes that agreed."""

    def fix(self, sample: Sample, estimate_mm: Floats | None) -> None:
        """Pictures go on agreeing with a target that has left their plane, so this miss must stand."""
        self._tracker.fix(sample.time_s, sample.value)
        if self._normal is not None and estimate_mm is not None:
            missed_mm = abs(float((np.asarray(sample.value) - estimate_mm) @ self._normal))
            self._disputed_mm = missed_mm if missed_mm > AGREEING_MM else 0.0

    def update(self, surrogate: Sample) -> Floats | None:
        """Where the target is, going by everything but the pictures."""
        estimate = self._tracker.update(surrogate.time_s, surrogate.value)
        if estimate.radius95 is None:
            return None
        self._now_s, self._radius_mm = surrogate.time_s, estimate.radius95
        for fix in self._tracker.residuals:
            if fix.miss_mm <= AGREEING_MM:
                self.fixed_s = fix.time_s
        return np.asarray(estimate.value)

    def completed(self, seen_mm: Floats, normal: Floats, expected_mm: Floats) -> Floats:
        """The likeliest place on the line through `seen_mm`, square to the picture."""
        lean = float(self._axis @ normal)
        in_plane = self._axis - lean * normal
        drift_mm = (seen_mm - expected_mm) @ in_plane / (in_plane @ in_plane + _ACROSS_VARIANCE)
        offset_mm = float((expected_mm - seen_mm) @ normal + lean * drift_mm)
        # A target in view is near the plane, so the further the model puts it, the less that is believed.
        self._is_borne_out = abs(offset_mm) <= self._slab_mm
        believed_mm = max(0.0, min(abs(offset_mm), 2 * self._slab_mm - abs(offset_mm)))
        self._normal, self._offset_mm = normal, math.copysign(believed_mm, offset_mm)
        return seen_mm + self._offset_mm * normal

    @property
    def widest_mm(self) -> float:
        """The bound from being in view, and nothing else."""
        return math.hypot(self._slab_mm, self._offset_mm, self._disputed_mm)

    @property
    def bound95_mm(self) -> float:
        if self._normal is None or self.fixed_s == -math.inf or not self._is_borne_out:
            return self.widest_mm
        # A plane that lies across the breathing sees none of the drift along it.
        lean_squared = float(self._axis @ self._normal) ** 2
        unseen = lean_squared * _ACROSS_VARIANCE / (1 - lean_squared + _ACROSS_VARIANCE)
        drift_mm = self._radius_mm * math.sqrt(_ACROSS_SHARE**2 + unseen)
        wander_mm = _WANDER_MM * math.sqrt(-math.expm1(min(self.fixed_s - self._now_s, 0) / _WANDER_S))
        return min(math.hypot(drift_mm, wander_mm, self._disputed_mm), self.widest_mm)
