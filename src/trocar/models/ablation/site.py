"""One site on the tissue: its dose, its depth map, and what was measured there."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.estimate import Estimate
from trocar.models.ablation.curve import tabulate
from trocar.models.ablation.depth_map import PROFILE_POINTS, DepthMap, Stroke
from trocar.models.ablation.depth_model import DepthModel
from trocar.models.ablation.dose import Setting
from trocar.models.ablation.footprint import Footprint, Grid
from trocar.models.ablation.margin import guarded_mm
from trocar.models.ablation.meter import BeamTime
from trocar.models.ablation.specimen import MeasuredCut, Specimen
from trocar.models.ablation.tracking import CREDIBLE_SDS, CutTracker

_PATHS_SHOWN = 8
_NOTHING = BeamTime(0.0, 0.0, 0.0)
_PAST_RANGE = "the exposure has left the calibrated range"


class NoEstimateError(ValueError):
    pass


class Limits(NamedTuple):
    """As the meter will read them: the likely beam time for the target, and the most for the others."""

    target_s: float
    threshold_s: float
    range_s: float


class SiteBase:
    """Takes beam times as the meter counts them, from the start of the run."""

    def __init__(
        self, model: DepthModel, specimen: Specimen, path: Footprint, setting: Setting, beam: BeamTime
    ) -> None:
        self.model, self.specimen = model, specimen
        self.rate = 1.0
        """The specimen's, from the cuts that were measured before this path."""
        self._measured: MeasuredCut | None = None
        self.path, self.setting = path, setting
        self.objection = ""
        """Why the calibration does not cover the setting."""
        self.began = self._origin = beam
        self.earlier_mm = np.empty((0, 3), dtype=np.float32)
        """x, y and depth along the last few paths."""
        self._energy_before_j = 0.0

    @property
    def scan_time_ms(self) -> float | None:
        return self.setting.scan_time_ms

    def leave_path(self) -> None:
        """What was last measured along it goes to the specimen."""
        if self._measured:
            self.specimen.add(self._measured)
            self._measured = None

    @property
    def measured_cuts(self) -> int:
        """Of this tissue on this specimen, the present one included."""
        tissue = self.setting.tissue
        return len(self.specimen.cuts_in(tissue)) + bool(self._measured and self._measured.tissue == tissue)

    @property
    def measured_mm(self) -> float | None:
        """The last depth that counted along this path."""
        return self._measured.depth_mm if self._measured else None

    def energy_j(self, beam: BeamTime) -> float:
        return self._energy_before_j + (self.setting.power_w or 0.0) * (beam.likely_s - self._origin.likely_s)


class Site(SiteBase):
    """Lines like the calibration's, on tissue that is flat and still."""

    def __init__(
        self,
        model: DepthModel,
        grid: Grid,
        specimen: Specimen,
        path: Footprint,
        setting: Setting,
        beam: BeamTime,
    ) -> None:
        super().__init__(model, specimen, path, setting, beam)
        self._map = DepthMap(grid)
        self._earlier: deque[Floats] = deque(maxlen=_PATHS_SHOWN)
        self._stroke: Stroke | None = None
        self._tracker: CutTracker | None = None
        self._band, self._longest_s = np.empty((3, 0)), 0.0
        self._last: tuple[BeamTime, tuple[Estimate, Floats]] | None = None
        self._begin(0.0)

    def change(self, path: Footprint, setting: Setting, beam: BeamTime) -> None:
        """Go on along another path, or at another setting."""
        spent, moved = self._spent(beam), path is not self.path
        profile_mm = self.read(beam)[1]
        if moved and self._measured:
            self.leave_path()
            # Earlier paths were cut in the same specimen, at what is now known to be a faster rate.
            self._map.deepen(max(1.0, self.specimen.rate(self.setting.tissue) / self.rate))
        if self.objection and spent.most_s > 0:
            self._map.lose_track(self.path)
        elif self._stroke and self._tracker:
            # Measurements stay with their path, so what they showed is written into the map on leaving it.
            self._map.finish(self._stroke, spent, self._tracker.curve if moved else self._tracker.prior)
        if moved:
            self._remember(profile_mm)
            self._tracker = self._stroke = None
        self._energy_before_j = self.energy_j(beam)
        self.path, self.setting, self._origin = path, setting, beam
        self._begin(float(np.nan_to_num(profile_mm, nan=np.inf).max()))

    def hand_over(self, beam: BeamTime, x_mm: Floats, y_mm: Floats) -> Floats:
        """Leave the path, and give the depth on another grid after the likely and the most beam time."""
        self.change(self.path._replace(), self.setting, beam)
        return self._map.resampled(x_mm, y_mm)

    def measure(self, share_of_path: float, beam_s: float, depth_mm: float, sd_mm: float) -> bool:
        """Learn from a depth measured when the meter read `beam_s`.

        False if it is incredible, and a NoEstimateError if there is nothing to correct.
        """
        if self.objection or not self._stroke or not self._tracker:
            raise NoEstimateError(self.objection)
        if beam_s < self._origin.likely_s - 1e-9:
            raise NoEstimateError("the setting has changed since")
        time_s = self._stroke.beam_time_at(share_of_path, beam_s - self._origin.likely_s)
        if time_s > self._longest_s:
            raise NoEstimateError(_PAST_RANGE)
        if time_s <= 0:
            if depth_mm <= CREDIBLE_SDS * sd_mm:
                raise NoEstimateError("nothing has been cut here")
            self._map.find_cut(self.path, depth_mm)
            self._begin(0.0)
            return False
        prior, before = self._tracker.prior, self._tracker.counted
        credible = self._tracker.measure(time_s, depth_mm, sd_mm)
        expected_mm = float(np.interp(time_s, prior.beam_on_s, prior.band.depth_mm)) / self.rate
        cut = MeasuredCut(self.setting.tissue, expected_mm, depth_mm, sd_mm)
        if self._tracker.counted > before and cut.tells_rate:
            self._measured = cut
        self._band, self._last = np.array(self._tracker.curve.band), None
        return credible

    def read(self, beam: BeamTime) -> tuple[Estimate, Floats]:
        """The depth of the path's deepest place, and the depth all along it."""
        if self._last and self._last[0] == beam:
            return self._last[1]
        if self._stroke is None:
            return Estimate.withheld(self.objection), np.full(PROFILE_POINTS, np.nan)
        spent = _NOTHING if self.objection else self._spent(beam)
        depth_mm, low_mm, high_mm, profile_mm = self._stroke.read(spent, self._longest_s, self._band)
        if self.objection:
            depth, profile_mm = Estimate.withheld(self.objection, at_least=low_mm), profile_mm * np.nan
        elif math.isnan(high_mm):
            depth = Estimate.withheld(_PAST_RANGE, at_least=low_mm)
        else:
            depth = Estimate(depth_mm, low_mm, high_mm)
        self._last = beam, (depth, profile_mm)
        return depth, profile_mm

    def limits_s(self, target_mm: float, threshold_mm: float) -> Limits:
        if self.objection or not self._stroke or not self._tracker:
            return Limits(math.inf, math.inf, math.inf)
        curve, until = self._tracker.curve, self._stroke.time_until
        # A specimen that was hard at other sites earns no more room at this one.
        bound_mm = guarded_mm(self.model, curve.band, self.measured_mm or 0.0) / min(self.rate, 1.0)
        return Limits(
            self._origin.likely_s + until(curve.time_to(target_mm, curve.band.depth_mm), at_most=False),
            self._origin.most_s + until(curve.time_to(threshold_mm, bound_mm), at_most=True),
            self._origin.most_s + until(curve.longest_s, at_most=True),
        )

    def depth_after(self, most_s: float) -> float:
        """The estimate once the meter's most beam time is this. NaN outside the calibration."""
        if self.objection or not self._stroke:
            return math.nan
        spent_s = min(max(most_s - self._origin.most_s, 0.0), 1e9)
        return self._stroke.read(BeamTime(spent_s, spent_s, spent_s), self._longest_s, self._band)[0]

    def _spent(self, beam: BeamTime) -> BeamTime:
        origin = self._origin
        return BeamTime(
            max(0.0, beam[0] - origin[0]), max(0.0, beam[1] - origin[1]), max(0.0, beam[2] - origin[2])
        )

    def _begin(self, reached_mm: float) -> None:
        curve, self.rate = tabulate(self.model, self.setting), self.specimen.rate(self.setting.tissue)
        self.objection, self._last = curve if isinstance(curve, str) else "", None
        if not isinstance(curve, str):
            curve = curve.scaled(self.rate)
            if self._tracker and reached_mm > 0:
                self._tracker.change_curve(curve, reached_mm)
            else:
                self._tracker = CutTracker(curve, self.model.form.scatter)
        if self._tracker:  # Outside the calibration, the last setting inside it still gives a lower bound.
            self._stroke = self._map.begin(self.path, self._tracker.prior)
            self._band, self._longest_s = np.array(self._tracker.curve.band), self._tracker.curve.longest_s

    def _remember(self, profile_mm: Floats) -> None:
        if np.any(profile_mm > 0):
            places_mm = self.path.places_mm
            picked = ((np.arange(PROFILE_POINTS) + 0.5) / PROFILE_POINTS * len(places_mm)).astype(np.int64)
            self._earlier.append(np.column_stack([places_mm[picked], profile_mm]))
            self.earlier_mm = np.concatenate(self._earlier).astype(np.float32)
