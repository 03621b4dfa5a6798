"""From a wanted depth map to layers of straight passes, whose speed sets their dose."""

import copy
import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from trocar.core.arrays import Bools, Floats
from trocar.models.ablation.area.beam import Sweep
from trocar.models.ablation.area.crater import SDS95, UNDER_BEAM, Crater
from trocar.models.ablation.area.depths import UNCUT_MM
from trocar.models.ablation.area.relief import Relief, Window

MOST_LAYERS = 60
MEASUREMENT_SD_MM = 0.05
_LAYER_MM, _FASTEST_MM_S = 0.5, 10.0
_SPACING, _STRIDE = 0.8, 0.5
"""Between passes, and between changes of speed along one, in radii. The floor then ripples by under 0.1%."""
_WIDENING = 1.1
"""The beam is planned as this much wider than its waist, for its distance and incidence."""
_EDGE = math.sqrt(-math.log(UNDER_BEAM) / 2)
_ROUNDS, _RETREATS = 20, 10
_ROOM_USED = 0.9
_LEAST_VOLUME = 0.005
"""Of all that is wanted. A layer that would remove less is not worth its passes."""


class Pass(NamedTuple):
    points_mm: Floats
    """On the floor."""
    times_s: Floats
    """When the beam reaches each, from zero."""


class Layer(NamedTuple):
    passes: list[Pass]
    """The beam is off between them."""
    removes_mm: Floats
    dose_s_mm2: Floats

    @property
    def beam_s(self) -> float:
        return float(sum(each.times_s[-1] for each in self.passes))


def allowance(
    relief: Relief, wanted_mm: Floats, beyond_mm: float, aside_mm: float, keep_out: Bools | None = None
) -> Floats:
    """The deepest that each place may be cut: so far beyond and aside from what is wanted."""
    reach = int(aside_mm / relief.cell_mm + 1e-9)
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= aside_mm / relief.cell_mm + 1e-9
    limit_mm = ndimage.maximum_filter(np.where(wanted_mm > 0, wanted_mm + beyond_mm, 0.0), footprint=disc)
    return np.asarray(limit_mm if keep_out is None else limit_mm * ~keep_out)


def plan_layer(
    crater: Crater,
    wanted_mm: Floats,
    limit_mm: Floats,
    keep_out: Bools | None = None,
    layer_mm: float = _LAYER_MM,
    fastest_mm_s: float = _FASTEST_MM_S,
    number: int = 0,
) -> Layer | None:
    """The next layer from the crater as it is, or None if no more can be cut.

    The 95% bound stays within the limit, and the beam clear of the keep-out. Even numbers run along x.
    """
    relief = crater.relief
    rows, columns = np.nonzero(wanted_mm > 0)
    if not len(rows):
        return None
    radius_mm = math.hypot(_WIDENING * crater.beam.radius_mm, 2 * crater.doubt.aim_mm)
    window = relief.window(relief.x_mm[columns].tolist(), relief.y_mm[rows].tolist(), 3 * radius_mm)
    raster = _Raster(relief, window, radius_mm, crater.beam.radius_mm, number)
    depth_mm, high_mm = crater.depth_mm[window], crater.bound_mm(SDS95, window)
    room_mm = _ROOM_USED * (np.maximum(limit_mm[window], UNCUT_MM) - high_mm)
    barred = room_mm <= 0 if keep_out is None else (room_mm <= 0) | keep_out[window]
    clearance_mm = _EDGE * radius_mm + crater.doubt.aim_mm
    free = raster.clear_of(barred, clearance_mm)

    # A floor that is too deep already counts against its neighbours' dose, or each layer would deepen it.
    left_mm = np.minimum(wanted_mm[window] - depth_mm, layer_mm) * (wanted_mm[window] > 0)
    wanted_s_mm2 = np.sign(left_mm) * crater.dose_for(np.abs(left_mm), window)
    if keep_out is not None and keep_out[window].any():
        # Striving for tissue that the beam may not go over would dig a trench beside it.
        wanted_s_mm2 *= ndimage.distance_transform_edt(~keep_out[window]) * relief.cell_mm > clearance_mm
    least_s = raster.stride_mm / fastest_mm_s
    dwell_s = raster.dwell_for(wanted_s_mm2, free)
    dwell_s = np.where(dwell_s >= least_s / 2, np.maximum(dwell_s, least_s), 0.0)
    for retreat in range(_RETREATS + 2):
        dose_s_mm2 = raster.dose(dwell_s)
        after_mm, bound_mm = crater.trial(Sweep(window, dose_s_mm2), 1.0, SDS95)
        over = np.where(barred, 0.0, 1 - room_mm / np.maximum(bound_mm - high_mm, 1e-9)).clip(0.0)
        if not over.any():
            break
        if retreat < _RETREATS:
            dwell_s *= 1 - raster.blame(np.where(over > 0, np.minimum(over + 0.05, 1.0), 0.0))
        else:
            dwell_s *= raster.clear_of(over > 0, 2 * radius_mm)
        dwell_s[dwell_s < least_s * (1 - 1e-9)] = 0.0
    if over.any() or np.sum(after_mm - depth_mm) <= _LEAST_VOLUME * wanted_mm.sum():
        return None
    removes_mm, whole_s_mm2 = np.zeros((2, *wanted_mm.shape))
    removes_mm[window], whole_s_mm2[window] = after_mm - depth_mm, dose_s_mm2
    return Layer(raster.passes(dwell_s, crater.floor_mm), removes_mm, whole_s_mm2)


def plan_layers(
    crater: Crater,
    wanted_mm: Floats,
    limit_mm: Floats,
    keep_out: Bools | None = None,
    layer_mm: float = _LAYER_MM,
    fastest_mm_s: float = _FASTEST_MM_S,
    number: int = 0,
    measurement_sd_mm: float = MEASUREMENT_SD_MM,
) -> list[Layer]:
    """All the rest, if each layer is measured and found as expected. The crater is left as it is."""
    crater, layers = copy.deepcopy(crater), []
    for each in range(number, number + MOST_LAYERS):
        if not (layer := plan_layer(crater, wanted_mm, limit_mm, keep_out, layer_mm, fastest_mm_s, each)):
            break
        layers.append(layer)
        crater.imagine(layer.dose_s_mm2, measurement_sd_mm)
    return layers


class _Raster:
    """Stops on a grid, each of which stands for a stride of a pass. Its arrays have a row for each y."""

    def __init__(
        self, relief: Relief, window: Window, radius_mm: float, waist_mm: float, number: int
    ) -> None:
        self._relief, self._along_y, self._radius_mm = relief, bool(number % 2), radius_mm
        self.stride_mm, spacing_mm = _STRIDE * waist_mm, _SPACING * waist_mm
        self._cells_mm = relief.y_mm[window[0]], relief.x_mm[window[1]]
        steps_mm = (self.stride_mm, spacing_mm) if self._along_y else (spacing_mm, self.stride_mm)
        self._stops_mm, self._nearest, spreads = [], [], []
        for cells_mm, step_mm in zip(self._cells_mm, steps_mm, strict=True):
            count = int((cells_mm[-1] - cells_mm[0]) / step_mm)
            stops_mm = cells_mm.mean() + step_mm * (np.arange(count) - (count - 1) / 2)
            apart_mm, variance_mm2 = np.subtract.outer(cells_mm, stops_mm), radius_mm**2 / 4
            spreads.append(
                np.exp(np.maximum(apart_mm**2 / (-2 * variance_mm2), -50.0))
                / math.sqrt(math.tau * variance_mm2)
            )
            self._stops_mm.append(stops_mm)
            self._nearest.append(np.abs(apart_mm).argmin(axis=0))
        self._down, self._across = spreads

    def dose(self, dwell_s: Floats) -> Floats:
        return np.asarray(self._down @ dwell_s @ self._across.T)

    def dwell_for(self, dose_s_mm2: Floats, free: Bools) -> Floats:
        """Non-negative least squares, by multiplicative steps. Stopping early keeps the speed smooth."""
        wanted = np.maximum(self._down.T @ dose_s_mm2 @ self._across, 0.0)
        down, across = self._down.T @ self._down, self._across.T @ self._across
        dwell_s = wanted * free
        for _ in range(_ROUNDS):
            dwell_s *= wanted / np.maximum(down @ dwell_s @ across, 1e-30)
        return np.asarray(dwell_s)

    def clear_of(self, cells: Bools, distance_mm: float) -> Bools:
        # The map's edge is barred too, since nothing is known beyond it.
        away = ndimage.distance_transform_edt(np.pad(~cells, 1))[1:-1, 1:-1]
        reach_mm = distance_mm + self.stride_mm / 2 + self._relief.cell_mm / 2
        return np.asarray(away[np.ix_(*self._nearest)] * self._relief.cell_mm > reach_mm)

    def blame(self, excess: Floats) -> Floats:
        """For each stop, the greatest excess near it, which fades with distance."""
        for cells_mm, stops_mm in zip(self._cells_mm, self._stops_mm, strict=True):
            fading = np.exp(-0.5 * (np.subtract.outer(cells_mm, stops_mm) / self._radius_mm) ** 2)
            used = np.flatnonzero(excess.any(axis=1))
            excess = (excess[used, :, None] * fading[used, None, :]).max(axis=0)
        return excess

    def passes(self, dwell_s: Floats, floor_mm: Floats) -> list[Pass]:
        lines_mm, stops_mm = self._stops_mm[::-1] if self._along_y else self._stops_mm
        edges_mm = np.append(stops_mm - self.stride_mm / 2, stops_mm[-1] + self.stride_mm / 2)
        along_mm, across_mm = np.meshgrid(edges_mm, lines_mm)
        xy_mm = np.stack([across_mm, along_mm] if self._along_y else [along_mm, across_mm], axis=-1)
        heights_mm = self._relief.at(floor_mm, xy_mm.reshape(-1, 2)).reshape(along_mm.shape)
        lines_s = dwell_s.T if self._along_y else dwell_s
        turns = np.diff(lines_s > 0, prepend=False, append=False)
        passes, way = [], 1
        for points_mm, line_s, turning in zip(np.dstack([xy_mm, heights_mm]), lines_s, turns, strict=True):
            runs = np.flatnonzero(turning).reshape(-1, 2)
            for first, last in runs[::way].tolist():
                times_s = np.append(0.0, np.cumsum(line_s[first:last][::way]))
                passes.append(Pass(points_mm[first : last + 1][::way].copy(), times_s))
            way *= -1 if len(runs) else 1
        return passes
