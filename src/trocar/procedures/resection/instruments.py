"""Where the probe and the tool are. They share one space, so each waits until the other has left it."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from trocar.core.samples import Sample
from trocar.procedures.resection.calibration import Parts
from trocar.robot.dynamics import Dynamics

AT_SITE_MM, CLEAR_MM = 35.0, 50.0
_STILL_MM, _STILL_S = 1.0, 0.4


class _Tip:
    def __init__(self, site_mm: NDArray[np.floating]) -> None:
        self._site_mm = site_mm.tolist()
        self._rest_mm, self._rested_s = [math.inf] * 3, math.inf
        self.is_clear = self.has_arrived = False

    def watch(self, now: float, tip_mm: list[float]) -> None:
        if math.dist(tip_mm, self._rest_mm) > _STILL_MM or now < self._rested_s:
            self._rest_mm, self._rested_s = tip_mm, now
        away_mm = math.dist(tip_mm, self._site_mm)
        self.is_clear = away_mm > CLEAR_MM
        self.has_arrived = away_mm < AT_SITE_MM and now - self._rested_s >= _STILL_S


class Instruments:
    def __init__(self, parts: Parts) -> None:
        site_mm = parts.tissue_to_tracker()[:, 3]
        self._arm = Dynamics(parts.site.loaded_arm())
        self.tool, self.probe = _Tip(site_mm[:3]), _Tip(np.linalg.solve(parts.base_to_tracker, site_mm)[:3])

    def watch(self, now: float, latest: Mapping[str, Sample]) -> None:
        if joints := latest.get("scan.joints"):
            self._arm.place(np.asarray(joints.value))
            self.probe.watch(now, self._arm.tip_to_base[:3, 3].tolist())
        if fibre := latest.get("fibre"):
            self.tool.watch(now, np.asarray(fibre.value)[:3, 3].tolist())
