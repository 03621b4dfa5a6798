"""The depth of an ablated area with its bounds, from the beam's real path and from measurements."""

import math

import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.models.ablation.area.beam import Beam, Sweep, landing, sweep
from trocar.models.ablation.area.conditions import Conditions
from trocar.models.ablation.area.depths import (
    DEPTH,
    OWN,
    SHARED,
    SINCE,
    TOTAL,
    UNCOVERED,
    UNCUT_MM,
    Depths,
    Doubt,
)
from trocar.models.ablation.area.relief import WHOLE, Relief, Window
from trocar.models.ablation.area.response import GUARDED_SDS, Response
from trocar.models.ablation.area.survey import Survey, anchor, deepening, learn_rate, screened
from trocar.models.ablation.depth_model import DepthModel
from trocar.models.ablation.dose import Setting

SDS95 = 1.96
UNDER_BEAM = 0.02
"""Of the greatest dose."""
_SAME_POWER = 0.1


class Crater:
    def __init__(
        self,
        model: DepthModel,
        setting: Setting,
        beam: Beam,
        relief: Relief,
        doubt: Doubt | None = None,
        rate: float = 1.0,
    ) -> None:
        """`rate` is what is expected of this specimen, over the calibration's."""
        self.beam, self.doubt, self._setting = beam, doubt or Doubt(), setting
        self._model, self._response = model, Response.of(model, setting, beam.radius_mm)
        self._depths = Depths(relief, self.doubt, rate, self._response.doubt)
        self._conditions = Conditions(model.coverage, beam)
        self.reshape(relief)
        # A grid cannot hold a finer beam than this without losing or gaining dose.
        finest_mm2 = max((0.7 * relief.cell_mm) ** 2 - beam.radius_mm**2 / 4, 0.0)
        self.blur_mm = max(self.doubt.aim_mm, math.sqrt(finest_mm2))
        # The variance that passes add by landing aside, over their depth times that of one pass.
        self._roughness = (1 - 1 / math.hypot(1, 2 * self.doubt.aim_mm / beam.radius_mm)) / math.sqrt(2)

    @property
    def depth_mm(self) -> Floats:
        return np.array(self._depths.cells[DEPTH])

    @property
    def live_depth_mm(self) -> Floats:
        """Not a copy, so neither keep it nor change it."""
        return np.asarray(self._depths.cells[DEPTH])

    @property
    def expected_mm(self) -> Floats:
        """By the calibration alone."""
        return np.array(self._depths.cells[TOTAL])

    @property
    def high95_mm(self) -> Floats:
        return self.bound_mm(SDS95)

    @property
    def rate(self) -> Floats:
        """Over the calibration's."""
        return self._depths.field.rate

    @property
    def uncovered(self) -> list[str]:
        """What neither the calibration nor a measurement covers. The bounds allow for it."""
        return self._conditions.reasons()

    def uncovered_with(self, coming: Sweep) -> list[str]:
        return self._conditions.reasons(coming, self._depth_share(coming.window))

    def bound_mm(self, sds: float, window: Window = WHOLE) -> Floats:
        """The depth this many standard deviations up, or down if they are negative."""
        return np.maximum(self._depths.bound_mm(self._depths.cells[:, *window], window, sds), 0.0)

    def change_setting(self, setting: Setting) -> None:
        self._response = Response.of(self._model, setting, self.beam.radius_mm)
        power_w, before_w = setting.power_w or 1.0, self._setting.power_w or 1.0
        alike = setting.model_copy(update={"power_w": self._setting.power_w}) == self._setting
        if not alike or abs(power_w - before_w) > _SAME_POWER * before_w:
            self._setting = setting
            self.start_afresh()

    def start_afresh(self) -> None:
        """What was measured does not cover what follows. Soft tissue stays soft; hard earns no room."""
        depths, cells = self._depths, self._depths.cells
        cells[SHARED], cells[OWN] = depths.shared_mm(cells, WHOLE, GUARDED_SDS), depths.own_mm2(cells, WHOLE)
        cells[SINCE : UNCOVERED + 1] = 0.0
        rate = float(np.average(self.rate, weights=cells[TOTAL] + 1e-30))
        depths.field.rescale(max(1 / rate, 1.0), self._response.doubt)
        self._conditions = Conditions(self._model.coverage, self.beam)

    def reshape(self, relief: Relief) -> None:
        """The uncut surface is this, on the same grid."""
        self.relief, self.floor_mm = relief, relief.height_mm - self._depths.cells[DEPTH]
        self._lowest_mm = float(self.floor_mm.min())

    def add_cut(self, depth_mm: Floats | float, sd_mm: Floats | float, window: Window = WHOLE) -> None:
        """Tissue was, or may have been, removed by some other means than the dose that is given here."""
        cells = self._depths.cells[:, *window]
        cells[DEPTH : TOTAL + 1] += depth_mm
        cells[SHARED] += sd_mm
        self.reshape(self.relief)

    def landing(self, tip_mm: Floats, direction: Floats) -> Floats | None:
        """Where the beam meets the floor, or None if that is off the map."""
        if not direction[2] < 0:
            return None
        spot_mm = landing(self.relief, self.floor_mm, tip_mm.tolist(), direction.tolist(), self._lowest_mm)
        return np.array(spot_mm) if self.relief.holds(*spot_mm[:2]) else None

    def expose(self, tips_mm: Floats, direction: Floats, seconds: float, share_on: float = 1.0) -> None:
        """The tip passed evenly through these points, with the beam on for a share of the time."""
        if seconds * share_on > 0 and (swept := self._sweep(tips_mm, direction, seconds)):
            self.deliver(swept, seconds * share_on)

    def deliver(self, swept: Sweep, seconds: float) -> None:
        depth_share = self._depth_share(swept.window)
        cells = self._after(swept, seconds, self._conditions.covers(swept, depth_share))
        self._conditions.note(swept, depth_share, seconds)
        self._depths.cells[:, *swept.window] = cells
        self.floor_mm[swept.window] = floor_mm = self.relief.height_mm[swept.window] - cells[DEPTH]
        self._lowest_mm = min(self._lowest_mm, float(floor_mm.min()))

    def room_mm(self, tips_mm: Floats, direction: Floats, seconds: float, limit_mm: Floats) -> float:
        """The least that the 95% bound would stay inside the limit, under the beam. Off the map, -inf."""
        swept = self._sweep(tips_mm, direction, seconds, on_map=True)
        if swept is None:
            return -math.inf
        room_mm = np.maximum(limit_mm[swept.window], UNCUT_MM) - self.trial(swept, seconds, SDS95)[1]
        return float(room_mm[swept.dose_per_mm2 >= UNDER_BEAM * swept.dose_per_mm2.max()].min())

    def trial(self, swept: Sweep, seconds: float, *sds: float) -> list[Floats]:
        """The depth in the sweep's window if it were fired, and then its bound at each number of SDs."""
        cells = self._depths.cells[:, *swept.window]
        if seconds:
            cells = self._after(
                swept, seconds, self._conditions.covers(swept, self._depth_share(swept.window))
            )
        return [cells[DEPTH].copy(), *self._depths.bounds_mm(cells, swept.window, sds)]

    def depth_after(self, swept: Sweep, seconds: float) -> Floats:
        """As `trial`, and quicker for the depth alone."""
        cells = self._depths.cells[:, *swept.window]
        more_mm = self._response.deepening_mm(cells[TOTAL], seconds * swept.dose_per_mm2)
        return np.asarray(cells[DEPTH] + self.rate[swept.window] * more_mm)

    def dose_for(self, deepening_mm: Floats, window: Window = WHOLE) -> Floats:
        """In seconds of beam for each mm²."""
        total_mm = self._depths.cells[TOTAL][window]
        return self._response.dose_to_deepen(total_mm, deepening_mm / self.rate[window])

    def imagine(self, dose_s_mm2: Floats, sd_mm: float) -> None:
        """A layer is cut, and measured to be as expected. For looking ahead, on a copy."""
        self._depths.cells = self._after(Sweep(WHOLE, dose_s_mm2), 1.0, covered=False)
        survey = Survey(np.zeros(dose_s_mm2.shape), np.ones(dose_s_mm2.shape, dtype=bool), sd_mm, 0.0)
        self._learn(*screened(self._depths, survey))

    def measure(
        self, points_mm: Floats, sd_mm: float, offset_sd_mm: float = 0.0, blur_mm: float = 0.0
    ) -> bool:
        """Learn from points on the present surface, whose heights share an error of `offset_sd_mm`.

        `blur_mm` is the SD of the sensor's blur across the surface.
        False if they are incredible; then they count only where they are deeper. A crater that has filled
        with fluid reads shallow, and believing that would cut too deep. The same goes for points that show
        no deepening since the last that counted.
        """
        survey = Survey.of(points_mm, self.relief, self.floor_mm, sd_mm, offset_sd_mm)
        survey, surprising, credible = screened(self._depths, survey.sharpened(self._depths, blur_mm))
        deepened, may_be_noise = deepening(self._depths, survey, blur_mm)
        if not deepened:
            survey = survey._replace(seen=surprising)
        self._learn(survey, surprising, credible and deepened)
        return credible and may_be_noise

    def _learn(self, survey: Survey, surprising: Bools, credible: bool) -> None:
        if survey.seen.any():
            survey, known = learn_rate(self._depths, survey)
            if known and credible:
                self._conditions.measured()
            anchor(self._depths, survey, self.beam.radius_mm, surprising)
            self.reshape(self.relief)

    def _sweep(
        self, tips_mm: Floats, direction: Floats, seconds: float, on_map: bool = False
    ) -> Sweep | None:
        tips, along = np.atleast_2d(tips_mm).tolist(), direction.tolist()
        if not along[2] < 0:
            return None
        spots = [landing(self.relief, self.floor_mm, tip, along, self._lowest_mm) for tip in tips]
        if on_map and not all(self.relief.holds(*spot[:2]) for spot in spots):
            return None
        distance_mm = sum(map(math.dist, spots, tips)) / len(tips)
        swept = sweep(self.relief, self.beam, spots, along, distance_mm, seconds, self.blur_mm)
        return swept if min(swept.dose_per_mm2.shape) > 1 else None

    def _depth_share(self, window: Window) -> float:
        return float(self._depths.cells[TOTAL][window].max()) / self._response.deepest_mm

    def _after(self, swept: Sweep, seconds: float, covered: bool) -> Floats:
        cells, rate = self._depths.cells[:, *swept.window].copy(), self.rate[swept.window]
        more_mm = self._response.deepening_mm(cells[TOTAL], seconds * swept.dose_per_mm2)
        if self._roughness:
            # One pass is as deep as its speed makes it, but no deeper than all that is being cut here.
            pass_s_mm2 = math.sqrt(2 / math.pi) / self.beam.radius_mm / max(swept.speed_mm_s, 1e-9)
            pass_mm = pass_s_mm2 * self._response.depth_mm[-1] / self._response.dose_s_mm2[-1]
            cells[OWN] += (
                self._roughness * rate**2 * more_mm * np.minimum(pass_mm, 2 * cells[SINCE] + more_mm)
            )
        cells[DEPTH] += rate * more_mm
        cells[TOTAL : SINCE + 1] += more_mm
        if not covered:
            cells[UNCOVERED] += more_mm
        return cells
