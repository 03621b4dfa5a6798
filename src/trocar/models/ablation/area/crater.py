"""The depth of an ablated area with its bounds, from the beam's real path and from measurements.

Each cell is as deep as when it was last measured, plus the rate there times what the calibration expects of
its dose since. Errors of rate add up from layer to layer; those of aim and of measurement are independent.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from trocar.core.arrays import Bools, Floats
from trocar.models.ablation.area.beam import Beam, Sweep, landings, sweep
from trocar.models.ablation.area.conditions import Conditions
from trocar.models.ablation.area.rate import RateField
from trocar.models.ablation.area.relief import WHOLE, Relief, Window
from trocar.models.ablation.area.response import Response
from trocar.models.ablation.depth_model import DepthModel
from trocar.models.ablation.dose import Setting
from trocar.models.ablation.tracking import CREDIBLE_SDS

SDS95 = 1.96
UNCUT_MM = 0.05
"""A Gaussian beam has no edge, so a place counts as uncut up to this depth."""
UNDER_BEAM = 0.02
"""Of the greatest dose."""
_PATCH_MM = 0.5
"""A measurement's errors are taken to be alike over this distance."""
_SMOOTHING, _UNRESOLVED = 0.25, 0.15
"""A measurement is smoothed over this share of the beam's radius, which hides this share of the roughness."""
_REPEATS = 4
"""Measuring again helps this many times at most, since some of the error repeats."""
_INCREDIBLE_SHARE = 0.2
_TELLING = 0.2
"""A measurement covers its dose's conditions once it gives their rate to this relative SD."""
_DEPTH, _TOTAL, _SINCE, _UNCOVERED, _SHARED, _OWN = range(6)
"""A cell's depth; the calibration's depth for all its dose, for that since it was measured, and for the part
of that which nothing covers; the SD that it shares with later layers; and the variance that it does not."""


class Doubt(NamedTuple):
    """Standard deviations of what a calibration cannot show. All are ours."""

    aim_mm: float = 0.0
    """Of where the beam lands."""
    uneven: float = 0.15
    """Of the log of the rate, from place to place."""
    uneven_mm: float = 2.0
    """The distance over which that changes."""
    uncovered: float = 0.3
    """Of the log of the rate, under conditions that nothing covers."""


class Crater:
    def __init__(
        self, model: DepthModel, setting: Setting, beam: Beam, relief: Relief, doubt: Doubt | None = None
    ) -> None:
        self.beam, self.relief, self.doubt = beam, relief, doubt or Doubt()
        self._model, self.response = model, Response.of(model, setting, beam.radius_mm)
        self._field = RateField(relief, self.response.doubt, self.doubt.uneven, self.doubt.uneven_mm)
        self._conditions = Conditions(model.coverage, beam.radius_mm)
        self._cells = np.zeros((6, *relief.height_mm.shape))
        self.floor_mm = relief.height_mm.copy()
        self._lowest_mm = float(self.floor_mm.min())
        # A grid cannot hold a finer beam than this without losing or gaining dose.
        self._blur_mm = max(
            self.doubt.aim_mm, math.sqrt(max((0.7 * relief.cell_mm) ** 2 - beam.radius_mm**2 / 4, 0))
        )
        # The variance that passes add by landing aside, over their depth times that of one pass.
        self._roughness = (1 - 1 / math.hypot(1, 2 * self.doubt.aim_mm / beam.radius_mm)) / math.sqrt(2)

    @property
    def depth_mm(self) -> Floats:
        return np.array(self._cells[_DEPTH])

    @property
    def high95_mm(self) -> Floats:
        return self.bound_mm(SDS95)

    @property
    def rate(self) -> Floats:
        """Over the calibration's."""
        return self._field.rate

    @property
    def uncovered(self) -> list[str]:
        """What neither the calibration nor a measurement covers. The bounds allow for it."""
        return self._conditions.reasons

    def bound_mm(self, sds: float, window: Window = WHOLE) -> Floats:
        """The depth this many standard deviations up, or down if they are negative."""
        return self._bound(self._cells[:, *window], window, sds)

    def change_setting(self, setting: Setting) -> None:
        self.response = Response.of(self._model, setting, self.beam.radius_mm)
        self._conditions.change_setting()

    def landing(self, tip_mm: Floats, direction: Floats) -> Floats | None:
        """Where the beam meets the floor, or None if that is off the map."""
        spots_mm = self._landings(tip_mm, direction)
        return spots_mm[0] if spots_mm is not None and self.relief.holds(spots_mm) else None

    def expose(self, tips_mm: Floats, direction: Floats, seconds: float, share_on: float = 1.0) -> None:
        """The tip passed evenly through these points, with the beam on for a share of the time."""
        if seconds * share_on > 0 and (swept := self._sweep(tips_mm, direction, seconds)):
            depth_share = self._depth_share(swept.window)
            self._store(
                swept.window, self._after(swept, share_on, self._conditions.covers(swept, depth_share))
            )
            self._conditions.note(swept, depth_share, seconds * share_on)

    def room_mm(
        self, tips_mm: Floats, direction: Floats, seconds: float, limit_mm: Floats, sds: float = SDS95
    ) -> float:
        """The least that the bound would stay above the limit, under the beam. Off the map there is none."""
        swept = self._sweep(tips_mm, direction, seconds, on_map=True)
        if swept is None:
            return -math.inf
        window, covered = swept.window, self._conditions.covers(swept, self._depth_share(swept.window))
        room_mm = np.maximum(limit_mm[window], UNCUT_MM) - self._bound(
            self._after(swept, 1.0, covered), window, sds
        )
        return float(room_mm[swept.dose_s_mm2 >= UNDER_BEAM * swept.dose_s_mm2.max()].min())

    def dose_for(self, deepening_mm: Floats, window: Window = WHOLE) -> Floats:
        return self.response.dose_to_deepen(self._cells[_TOTAL][window], deepening_mm / self.rate[window])

    def trial(self, dose_s_mm2: Floats, window: Window = WHOLE, sds: float = SDS95) -> tuple[Floats, Floats]:
        """The depth and its bound after a layer of passes, under conditions that nothing may cover."""
        cells = self._after(self._layer(dose_s_mm2, window), 1.0, covered=False)
        return cells[_DEPTH], self._bound(cells, window, sds)

    def imagine(self, dose_s_mm2: Floats, sd_mm: float) -> None:
        """A layer is cut, and measured to be as expected. For looking ahead, on a copy."""
        self._store(WHOLE, self._after(self._layer(dose_s_mm2, WHOLE), 1.0, covered=False))
        self._learn(np.zeros(self.floor_mm.shape), np.ones(self.floor_mm.shape, dtype=bool), sd_mm, 0.0)

    def measure(self, points_mm: Floats, sd_mm: float, offset_sd_mm: float = 0.0) -> bool:
        """Learn from points on the present surface, whose heights share an error of `offset_sd_mm`.

        False if they are incredible; then they count only where they are deeper. A crater that has filled with
        fluid reads shallow, and believing that would cut too deep.
        """
        relief, shape = self.relief, self.floor_mm.shape
        points_mm = points_mm[np.isfinite(points_mm).all(axis=1)]
        cells = relief.cells_of(points_mm)
        inside = ((cells >= 0) & (cells < shape)).all(axis=1)
        points_mm, flat = points_mm[inside], np.ravel_multi_index(tuple(cells[inside].T), shape)
        counts = np.bincount(flat, minlength=self.floor_mm.size).reshape(shape)
        deeper_mm = np.bincount(flat, relief.at(self.floor_mm, points_mm) - points_mm[:, 2], counts.size)
        excess_mm, seen = deeper_mm.reshape(shape) / np.maximum(counts, 1), counts > 0

        depth_mm, noise_mm2 = self._cells[_DEPTH], sd_mm**2 + offset_sd_mm**2
        low_mm, high_mm = (
            self._bound(self._cells, WHOLE, sds, noise_mm2, floor=False)
            for sds in (-CREDIBLE_SDS, CREDIBLE_SDS)
        )
        shallow, deep = seen & (depth_mm + excess_mm < low_mm), seen & (depth_mm + excess_mm > high_mm)
        # A lone point among credible neighbours is a stray of the sensor.
        deep_around = self._around(deep) >= self._around(seen) / 2
        cut = seen & (depth_mm >= depth_mm[seen].max(initial=0.0) / 2)
        credible = bool(np.sum((shallow | deep) & cut) <= _INCREDIBLE_SHARE * cut.sum())
        seen &= ~shallow & (deep_around | ~deep) & (credible | (excess_mm > 0))
        if np.sum(shallow & cut) > _INCREDIBLE_SHARE * cut.sum():
            seen &= deep
        self._cells[_OWN] += np.where(seen & deep, excess_mm**2 / CREDIBLE_SDS, 0.0)
        if seen.any():
            self._learn(excess_mm, seen, sd_mm, offset_sd_mm)
        if (found := seen & deep).any():  # Whatever the reason, the tissue is gone.
            cells_mm = self._cells.copy()
            cells_mm[_DEPTH][found] = np.maximum(cells_mm[_DEPTH], high_mm)[found]
            self._store(WHOLE, cells_mm)
        return credible

    def _learn(self, excess_mm: Floats, seen: Bools, sd_mm: float, offset_sd_mm: float) -> None:
        cells, field = self._cells.copy(), self._field
        since_mm, found_mm = cells[_SINCE], cells[_DEPTH] + excess_mm
        anchor_mm, own_mm2 = cells[_DEPTH] - field.rate * since_mm, self._own_mm2(cells, WHOLE)
        telling = seen * since_mm**2 + 1e-30
        share = float(np.average(cells[_UNCOVERED] / np.maximum(since_mm, 1e-9), weights=telling * seen))
        field.loosen(self.doubt.uncovered * share, float(np.average(since_mm, weights=telling * seen)))
        cells[_UNCOVERED] = np.maximum(cells[_UNCOVERED] - share * since_mm, 0.0)
        noise_mm2, counts = sd_mm**2 + own_mm2 + cells[_SHARED] ** 2, seen / np.maximum(self._around(seen), 1)
        offset_mm, offset_mm2 = field.learn(since_mm, found_mm - anchor_mm, noise_mm2, counts, offset_sd_mm)
        cells[_DEPTH] = anchor_mm + field.rate * since_mm
        if (
            since_mm[seen].max() > UNCUT_MM
            and np.average(field.log_variance, weights=telling * seen) < _TELLING**2
        ):
            self._conditions.measured()

        blur = max(_SMOOTHING * self.beam.radius_mm / self.relief.cell_mm, 0.5)
        near = ndimage.maximum_filter(seen, 2 * round(blur) + 1)
        left_mm = ndimage.gaussian_filter(seen * (found_mm - offset_mm - cells[_DEPTH]), blur)
        left_mm /= np.maximum(ndimage.gaussian_filter(seen.astype(float), blur), 1e-12)
        shared_mm, noise = self._shared_mm(cells, WHOLE, 0.0), sd_mm**2 + offset_mm2
        before_mm2 = shared_mm**2 + own_mm2 + 1e-12
        kept = np.maximum(noise / (before_mm2 + noise), np.minimum(noise / _REPEATS / before_mm2, 1.0))
        depth_mm = np.maximum(cells[_DEPTH] + (1 - kept) * left_mm, 0.0)
        own_mm2 = kept * own_mm2 + _UNRESOLVED * (1 - kept) * cells[_OWN]
        nothing = np.zeros(depth_mm.shape)
        anchored = [depth_mm, cells[_TOTAL], nothing, nothing, np.sqrt(kept) * shared_mm, own_mm2]
        self._store(WHOLE, np.where(near, anchored, cells))

    def _around(self, chosen: Bools) -> Floats:
        """How many chosen cells are in the patch about each cell."""
        size = 2 * round(_PATCH_MM / self.relief.cell_mm / 2) + 1
        return np.asarray(
            np.rint(size**2 * ndimage.uniform_filter(chosen.astype(float), size, mode="constant"))
        )

    def _landings(self, tips_mm: Floats, direction: Floats) -> Floats | None:
        if direction[2] >= 0:
            return None
        return landings(self.relief, self.floor_mm, np.atleast_2d(tips_mm), direction, self._lowest_mm)

    def _sweep(
        self, tips_mm: Floats, direction: Floats, seconds: float, on_map: bool = False
    ) -> Sweep | None:
        spots_mm = self._landings(tips_mm, direction)
        if spots_mm is None or (on_map and not self.relief.holds(spots_mm)):
            return None
        radius_mm = self.beam.radius_at(float(np.mean((spots_mm - tips_mm) @ direction)))
        swept = sweep(self.relief, spots_mm, direction, seconds, radius_mm, self._blur_mm)
        return swept if min(swept.dose_s_mm2.shape) > 1 else None

    def _layer(self, dose_s_mm2: Floats, window: Window) -> Sweep:
        return Sweep(window, dose_s_mm2, 0.0, 0.0, self.beam.radius_mm)

    def _depth_share(self, window: Window) -> float:
        return float(self._cells[_TOTAL][window].max()) / self.response.deepest_mm

    def _after(self, swept: Sweep, share_on: float, covered: bool) -> Floats:
        cells, rate = self._cells[:, *swept.window].copy(), self.rate[swept.window]
        more_mm = self.response.deepening_mm(cells[_TOTAL], share_on * swept.dose_s_mm2)
        if self._roughness:
            # One pass is as deep as its speed makes it, but no deeper than all that is being cut here.
            pass_s_mm2 = math.sqrt(2 / math.pi) / swept.radius_mm / max(swept.speed_mm_s, 1e-9)
            pass_mm = np.minimum(
                self.response.deepening_mm(cells[_TOTAL], np.array(pass_s_mm2)), 2 * cells[_SINCE] + more_mm
            )
            cells[_OWN] += self._roughness * rate**2 * more_mm * pass_mm
        cells[_DEPTH] += rate * more_mm
        cells[_TOTAL : _UNCOVERED + (not covered)] += more_mm
        return cells

    def _store(self, window: Window, cells: Floats) -> None:
        self._cells[:, *window] = cells
        self.floor_mm[window] = floor_mm = self.relief.height_mm[window] - cells[_DEPTH]
        self._lowest_mm = min(self._lowest_mm, float(floor_mm.min()))

    def _bound(
        self, cells: Floats, window: Window, sds: float, noise_mm2: float = 0.0, floor: bool = True
    ) -> Floats:
        sd_mm = np.sqrt(self._shared_mm(cells, window, sds) ** 2 + self._own_mm2(cells, window) + noise_mm2)
        return np.asarray(np.maximum(cells[_DEPTH] + sds * sd_mm, 0.0 if floor else -np.inf))

    def _shared_mm(self, cells: Floats, window: Window, sds: float) -> Floats:
        """The SD from the rate, which is log-normal: so it is greater above the estimate than below."""
        uncovered = self.doubt.uncovered * cells[_UNCOVERED] / np.maximum(cells[_SINCE], 1e-9)
        relative = np.sqrt(self._field.log_variance[window] + uncovered**2)
        if sds:
            relative = np.expm1(sds * relative) / sds
        return np.asarray(cells[_SHARED] + self.rate[window] * cells[_SINCE] * relative)

    def _own_mm2(self, cells: Floats, window: Window) -> Floats:
        if not self.doubt.aim_mm:
            return np.asarray(cells[_OWN])
        # Where the aim is off all along, the crater's walls are not where they are thought to be.
        down, across = np.gradient(self.rate[window] * cells[_SINCE], self.relief.cell_mm)
        return np.asarray(cells[_OWN] + self.doubt.aim_mm**2 * (down**2 + across**2))
