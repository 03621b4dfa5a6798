"""What measured cuts show of one specimen, for the cuts that follow on it."""

from typing import NamedTuple

import numpy as np

from trocar.procedures.laser.depth_model import DepthModel

_SHARED = 0.5
"""The share of the cuts' variance that is taken to be their specimen's. A table of cuts seldom tells."""
_ORDINARY_SDS = 2.0
_LEAST_SIGNAL_TO_NOISE = 5.0


class MeasuredCut(NamedTuple):
    tissue: str | None
    expected_mm: float
    """By the calibration alone."""
    depth_mm: float
    sd_mm: float

    @property
    def tells_rate(self) -> bool:
        return self.expected_mm >= _LEAST_SIGNAL_TO_NOISE * self.sd_mm


class Specimen:
    def __init__(self, model: DepthModel) -> None:
        self._scatter, self._typical_mm = model.form.scatter, model.typical_mm
        self._cuts: list[MeasuredCut] = []

    def add(self, cut: MeasuredCut) -> None:
        self._cuts.append(cut)

    def cuts_in(self, tissue: str | None) -> list[MeasuredCut]:
        return [cut for cut in self._cuts if cut.tissue == tissue]

    def rate(self, tissue: str | None) -> float:
        """How many times as deep as the calibration says it is cut. 1 if it is unmeasured."""
        if not (cuts := self.cuts_in(tissue)):
            return 1.0
        expected_mm, depth_mm, sd_mm = np.array([cut[1:] for cut in cuts]).T
        weights = expected_mm**2 / ((1 - _SHARED) * self._scatter.variance_mm2(expected_mm) + sd_mm**2)
        excess, doubt = np.average(depth_mm / expected_mm - 1, weights=weights), 1 / weights.sum()
        typical_mm = np.array(self._typical_mm)
        spread = _SHARED * self._scatter.variance_mm2(typical_mm) / typical_mm**2
        # An ordinary excess is partly the sites' own chance. Beyond that, it is all the specimen's.
        ordinary = _ORDINARY_SDS * np.sqrt(spread + doubt)
        return float(1 + excess - np.clip(excess, -ordinary, ordinary) * doubt / (spread + doubt))
