"""The depth along a scanned path as it stands, and the beam time that is left to a depth."""

import numpy as np
from scipy.ndimage import maximum_filter

from trocar.core.arrays import Bools, Floats
from trocar.models.ablation.area.beam import Sweep
from trocar.models.ablation.area.crater import SDS95, UNDER_BEAM, Crater
from trocar.models.ablation.area.response import GUARDED_SDS
from trocar.models.ablation.depth_map import PROFILE_POINTS

PROBE_S = 0.25
"""Limits are found from the bound's rise over this beam time, and found again after each batch."""
ON_PATH = 0.5
"""Of the greatest dose."""
_PROFILE_SHARES = (np.arange(PROFILE_POINTS) + 0.5) / PROFILE_POINTS


def on_path(swept: Sweep) -> Bools:
    return np.asarray(swept.dose_per_mm2 >= ON_PATH * swept.dose_per_mm2.max())


class Outlook:
    def __init__(
        self, crater: Crater, swept: Sweep, places_mm: Floats, extra_s: float, drift_mm: float
    ) -> None:
        """Some place may have had `extra_s` of beam beyond what the crater holds."""
        # Where the beam drifts over the tissue, it may be anywhere near before it can be stopped.
        reach = round(drift_mm / crater.relief.cell_mm)
        near = (
            swept._replace(dose_per_mm2=maximum_filter(swept.dose_per_mm2, 2 * reach + 1)) if reach else swept
        )
        depth_mm, low_mm = crater.trial(swept, 0.0, -SDS95)
        _, high_mm, guarded_mm = crater.trial(near, extra_s, SDS95, GUARDED_SDS)
        later_mm = crater.trial(near, extra_s + PROBE_S, GUARDED_SDS)[1]
        along, under = on_path(swept), near.dose_per_mm2 >= UNDER_BEAM * near.dose_per_mm2.max()
        self._likely_mm = depth_mm[along], crater.depth_after(swept, PROBE_S)[along]
        self._guarded_mm = guarded_mm[under], later_mm[under]
        self.deepest_mm, self.low_mm, self.high_mm = (
            max(float(part[along].max()), 0.0) for part in (depth_mm, low_mm, high_mm)
        )
        picked = (_PROFILE_SHARES * len(places_mm)).astype(np.int64)
        self.profile_mm = crater.relief.at(crater.live_depth_mm, places_mm[picked])

    def seconds_to_target(self, target_mm: float) -> float:
        return _seconds_to(target_mm, *self._likely_mm)

    def seconds_to_threshold(self, threshold_mm: float) -> float:
        return _seconds_to(threshold_mm, *self._guarded_mm)


def _seconds_to(depth_mm: float, now_mm: Floats, probed_mm: Floats) -> float:
    return float(((depth_mm - now_mm) / np.maximum(probed_mm - now_mm, 1e-12)).min()) * PROBE_S
