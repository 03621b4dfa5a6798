"""A site where a scanner's path covers an area, or where the tissue is curved or moves.

It answers as a `Site` does, from a `Crater`. The scanner's phase is unknown, so each moment's dose is spread
over the whole path, and the bounds allow for the round trip that a press may leave unfinished.
"""

import math

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.estimate import Estimate
from trocar.models.ablation.area.beam import Beam, Sweep, scanned
from trocar.models.ablation.area.crater import SDS95, UNDER_BEAM, Crater
from trocar.models.ablation.area.depths import UNCUT_MM, Doubt
from trocar.models.ablation.area.outlook import ON_PATH, PROBE_S, Outlook, on_path
from trocar.models.ablation.area.relief import Relief
from trocar.models.ablation.area.response import GUARDED_SDS, Response
from trocar.models.ablation.cuts import DEEPEST_MM
from trocar.models.ablation.dose import Setting
from trocar.models.ablation.footprint import Footprint
from trocar.models.ablation.meter import BeamTime
from trocar.models.ablation.site import Limits, NoEstimateError, Site, SiteBase
from trocar.models.ablation.specimen import MeasuredCut
from trocar.models.ablation.tracking import CREDIBLE_SDS

_BATCH_S = 0.025
_WEAKER = 0.9
_SHOWN_CELLS, _MANY_PLACES = 32, 200
_UNKNOWN = "the beam was on here at a setting that is not calibrated"


class ScannedSite(SiteBase):
    def __init__(self, site: Site, beam: BeamTime, optics: Beam, relief: Relief, doubt: Doubt) -> None:
        """Takes over all that was cut at a site. A setting that is not calibrated is an InputError."""
        super().__init__(site.model, site.specimen, site.path, site.setting, site.began)
        line_doubt = Response.of(self.model, self.setting, optics.radius_mm).doubt
        likely_mm, most_mm = site.hand_over(beam, relief.x_mm, relief.y_mm)
        self.rate = self.specimen.rate(self.setting.tissue)
        # A specimen that was hard at other sites earns no more room at this one.
        self.crater = Crater(self.model, self.setting, optics, relief, doubt, max(self.rate, 1.0))
        self.crater.add_cut(
            likely_mm, (most_mm * math.exp(GUARDED_SDS * line_doubt) - likely_mm) / GUARDED_SDS
        )
        self._energy_before_j, self._origin = site.energy_j(beam), beam
        self._delivered = self._last = beam
        self._unsure_s, self._presses, self._was_on = 0.0, 0, False
        self._offset_mm, self._drift_mm, self._has_moved = np.zeros(3), 0.0, False
        self._measured_at_mm = math.nan
        self._outlook: Outlook | None = None
        self._aim()

    @property
    def scan_time_ms(self) -> float | None:
        """An area is scanned at the speed of the setting's line."""
        scan_ms, line_mm = self.setting.scan_time_ms, self.setting.length_mm
        return scan_ms * self.path.length_mm / line_mm if scan_ms and line_mm else scan_ms

    @property
    def uncovered(self) -> list[str]:
        return self.crater.uncovered_with(self._swept)

    def advance(self, beam: BeamTime) -> bool:
        """Call on every tick. True if the map or its limits have changed."""
        is_on, self._last = beam != self._last, beam
        self._presses += is_on and not self._was_on
        self._was_on = is_on
        is_due = beam != self._delivered and not (is_on and beam.most_s - self._delivered.most_s < _BATCH_S)
        if not (is_due or self._has_moved):
            return False
        self._deliver(beam)
        self._outlook, self._has_moved = None, False
        return True

    def move(self, offset_mm: Floats, speed_mm_s: float) -> None:
        """The path lay this far aside in the tissue's frame, with the tissue this much further away.

        The dose and the bounds follow at the next `advance`, so that no one tick has all the work.
        """
        self._offset_mm, self._drift_mm = offset_mm, speed_mm_s * PROBE_S
        self._swept, self._has_moved = self._sweep(), True

    def reshape(self, relief: Relief) -> None:
        self.crater.reshape(relief)
        self._aim()

    def change(self, path: Footprint, setting: Setting, beam: BeamTime) -> None:
        self._deliver(beam)
        moved = path is not self.path
        if moved or (setting.power_w or 0.0) < _WEAKER * (self.setting.power_w or 0.0):
            self._settle_doubt()
        if moved:
            self.leave_path()
            self.crater.start_afresh()
        self._energy_before_j = self.energy_j(beam)
        self.path, self.setting, self._origin, self.objection = path, setting, beam, ""
        try:
            self.crater.change_setting(setting)
        except InputError as error:
            self.objection = error.cause
        self._aim()

    def measure(self, share_of_path: float, beam_s: float, depth_mm: float, sd_mm: float) -> bool:
        """Learn from a depth at one place on the path, measured when the meter read `beam_s`."""
        if self.objection or beam_s < self._origin.likely_s - 1e-9:
            raise NoEstimateError(self.objection or "the setting has changed since")
        self._deliver(self._last)
        crater, places_mm = self.crater, self.path.places_mm + self._offset_mm[:2]
        place_mm = places_mm[round(share_of_path * (len(places_mm) - 1))]
        now_mm = float(crater.relief.at(crater.depth_mm, place_mm)[0])
        if max(now_mm, depth_mm - CREDIBLE_SDS * sd_mm) <= 0:
            raise NoEstimateError("nothing has been cut here")
        since_mm = np.zeros(crater.floor_mm.shape)
        since_mm[self._swept.window] = crater.depth_after(self._swept, max(self._last.likely_s - beam_s, 0.0))
        depth_mm += max(float(crater.relief.at(since_mm, place_mm)[0]) - now_mm, 0.0)
        if abs(now_mm - self._measured_at_mm) < UNCUT_MM and abs(depth_mm - now_mm) < CREDIBLE_SDS * sd_mm:
            return True  # A probe may report on every tick, and this would add nothing.
        height_mm = float(crater.relief.at(crater.relief.height_mm, place_mm)[0])
        if now_mm <= 0:  # A cut that the map lacks is taken to lie all along the path.
            shares = np.minimum(self._swept.dose_per_mm2 / self._swept.dose_per_mm2.max() / ON_PATH, 1.0)
            crater.add_cut(depth_mm * shares, depth_mm * shares * crater.doubt.uneven, self._swept.window)
        credible = self._learn(np.append(place_mm, height_mm - depth_mm)[None], sd_mm)
        self._measured_at_mm = float(crater.relief.at(crater.depth_mm, place_mm)[0])
        return credible and now_mm > 0

    def measure_surface(self, points_mm: Floats, sd_mm: float, offset_sd_mm: float, blur_mm: float) -> bool:
        """Learn from points all over the present surface, in the tissue's frame."""
        self._deliver(self._last)
        self._settle_doubt()
        return self._learn(points_mm, sd_mm, offset_sd_mm, blur_mm)

    def _learn(
        self, points_mm: Floats, sd_mm: float, offset_sd_mm: float = 0.0, blur_mm: float = 0.0
    ) -> bool:
        crater, before_mm = self.crater, self.crater.depth_mm
        credible = crater.measure(points_mm, sd_mm, offset_sd_mm, blur_mm)
        window, along = self._swept.window, on_path(self._swept)
        if along.any() and not np.array_equal(before_mm, crater.depth_mm):
            expected_mm, depth_mm = (
                part[window][along].mean() for part in (crater.expected_mm, crater.depth_mm)
            )
            cut = MeasuredCut(self.setting.tissue, float(expected_mm), float(depth_mm), sd_mm)
            self._measured = cut if cut.tells_rate else self._measured
        self._outlook = None
        return credible

    def read(self, beam: BeamTime) -> tuple[Estimate, Floats]:
        outlook = self._survey()
        if self.objection or outlook.high_mm >= DEEPEST_MM / 2:
            withheld = Estimate.withheld(self.objection or _UNKNOWN, at_least=outlook.low_mm)
            return withheld, outlook.profile_mm * np.nan
        high_mm = outlook.high_mm if outlook.deepest_mm or self._unsure_s else 0.0
        return Estimate(outlook.deepest_mm, outlook.low_mm, high_mm), outlook.profile_mm

    def limits_s(self, target_mm: float, threshold_mm: float) -> Limits:
        if self.objection:
            return Limits(math.inf, math.inf, math.inf)
        return Limits(
            self._delivered.likely_s + self._survey().seconds_to_target(target_mm),
            self._delivered.most_s + self._survey().seconds_to_threshold(threshold_mm),
            math.inf,
        )

    def depth_after(self, most_s: float) -> float:
        if self.objection:
            return math.nan
        seconds = min(max(most_s - self._delivered.most_s, 0.0), 1e4)
        return float(self.crater.depth_after(self._swept, seconds)[on_path(self._swept)].max())

    def shown_map(self) -> tuple[Floats, Floats]:
        """A coarse map of all that is cut, by each block's deepest cell, and the corners of its box."""
        depth_mm, relief = self.crater.live_depth_mm, self.crater.relief
        cut = depth_mm > UNCUT_MM / 2
        rows, columns = np.flatnonzero(cut.any(axis=1)), np.flatnonzero(cut.any(axis=0))
        if not len(rows):
            return np.empty((0, 0)), np.zeros((2, 2))
        step = math.ceil((max(rows[-1] - rows[0], columns[-1] - columns[0]) + 1) / _SHOWN_CELLS)
        depth_mm = depth_mm[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        for axis in (0, 1):
            depth_mm = np.maximum.reduceat(depth_mm, np.arange(0, depth_mm.shape[axis], step), axis)
        corner_mm = np.array([relief.x_mm[columns[0]], relief.y_mm[rows[0]]]) - relief.cell_mm / 2
        return depth_mm, np.array(
            [corner_mm, corner_mm + relief.cell_mm * step * np.array(depth_mm.shape[::-1])]
        )

    def _aim(self) -> None:
        self._swept, self._outlook = self._sweep(), None

    def _sweep(self) -> Sweep:
        crater, scan_ms = self.crater, self.scan_time_ms
        every = 2 if len(self.path.places_mm) > _MANY_PLACES else 1
        places_mm = self.path.places_mm[::every] + self._offset_mm[:2]
        # Off the map nothing is known. The guide withholds the beam, and the edge stands in meanwhile.
        ends_mm = np.array([crater.relief.x_mm[[0, -1]], crater.relief.y_mm[[0, -1]]]).T
        kept_mm = places_mm.clip(*ends_mm)
        self.on_map, places_mm = np.array_equal(kept_mm, places_mm), kept_mm
        distances_mm = self._offset_mm[2] - crater.relief.at(crater.floor_mm, places_mm)
        speed_mm_s = 2e3 * self.path.length_mm / scan_ms if scan_ms else 0.0
        swept = scanned(crater.relief, crater.beam, places_mm, distances_mm, speed_mm_s, crater.blur_mm)
        return swept._replace(is_line=math.isclose(self.path.length_mm, self.setting.length_mm or 0.0))

    def _deliver(self, beam: BeamTime) -> None:
        if beam == self._delivered:
            return
        likely_s, most_s = beam.likely_s - self._delivered.likely_s, beam.most_s - self._delivered.most_s
        if self.objection and most_s > 0:
            under = self._swept.dose_per_mm2 >= UNDER_BEAM * self._swept.dose_per_mm2.max()
            self.crater.add_cut(0.0, DEEPEST_MM * under, self._swept.window)
        elif not self.objection:
            if likely_s > 0:
                self.crater.deliver(self._swept, likely_s)
            self._unsure_s = max(self._unsure_s + most_s - max(likely_s, 0.0), 0.0)
        self._delivered, self._outlook = beam, None

    def _extra_s(self) -> float:
        """The beam time that some place may have had beyond what the map holds."""
        return self._unsure_s + math.sqrt(max(self._presses, 1)) * (self.scan_time_ms or 0.0) / 1e3

    def _settle_doubt(self) -> None:
        """Beam time that is in doubt stays where the beam was."""
        if self._presses or self._unsure_s:
            before_mm, after_mm = (
                self.crater.depth_after(self._swept, each) for each in (0.0, self._extra_s())
            )
            self.crater.add_cut(0.0, (after_mm - before_mm) / SDS95, self._swept.window)
        self._unsure_s, self._presses = 0.0, 0

    def _survey(self) -> Outlook:
        """Worked out only when asked for, as a tick may change the map twice."""
        if self._outlook is None:
            places_mm = self.path.places_mm + self._offset_mm[:2]
            self._outlook = Outlook(self.crater, self._swept, places_mm, self._extra_s(), self._drift_mm)
        return self._outlook
