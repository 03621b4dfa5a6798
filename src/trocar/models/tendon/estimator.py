"""The tip and its 95% radius, for the live guide and the batch commands alike."""

import math
from collections import deque

from trocar.core.arrays import Floats
from trocar.models.tendon.adaptation import Adapter, Verdict
from trocar.models.tendon.doubt import CalibratedRadius

PERSISTENT = 3
"""This many tips in a row are no outliers."""


class Estimator:
    """Give `estimate` each position of the motors in turn, and `measure` each tip afterwards."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self._parameters = adapter.calibrated.parameters
        self._calibrated_radius = CalibratedRadius(adapter.calibrated)
        self.calibrated_radius95_mm = self.expected_radius95_mm = self._parameters.radius95_mm
        """At the last estimate: from the commands alone, and from the tips that were learned too."""
        self._unlearned_mm = deque([0.0], maxlen=PERSISTENT)

    def estimate(self, features: Floats) -> tuple[list[float], float]:
        tip_mm, adapted_mm, _ = self.adapter.observe(features)
        calibrated_mm, radius_mm = self._calibrated_radius.at(features)
        self.calibrated_radius95_mm = radius_mm
        if self.adapter.measurements:
            # The filter's prior is wide, so as to learn fast. The calibration's sphere still holds the tip.
            radius_mm = min(adapted_mm, radius_mm + math.dist(tip_mm, calibrated_mm))
        self.expected_radius95_mm, missed_mm = radius_mm, min(self._unlearned_mm)
        # Where tips that were not learned contradict the model, either may be right.
        return tip_mm, radius_mm + missed_mm if missed_mm > radius_mm else radius_mm

    def measure(self, features: Floats, tip_mm: Floats, learn: bool = True) -> Verdict:
        """`features` are those of the tip's own moment, which may lie before the last estimate."""
        if learn:
            predicted_mm, _, verdict = self.adapter.observe(features, tip_mm, revisiting=True)
        else:
            predicted_mm, verdict = self.adapter.watch(features, tip_mm)
        learned = verdict in (Verdict.OK, Verdict.CHANGED)
        self._unlearned_mm.append(0.0 if learned else math.dist(predicted_mm, tip_mm))
        return verdict
