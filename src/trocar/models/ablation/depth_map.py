"""The depth everywhere on one site, across passes, paths and settings.

A place that is already cut goes on from the beam time that the present setting needs to reach its depth.
"""

import math

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.models.ablation.curve import Curve
from trocar.models.ablation.cuts import DEEPEST_MM
from trocar.models.ablation.footprint import Footprint, Grid
from trocar.models.ablation.meter import BeamTime

PROFILE_POINTS = 64


class DepthMap:
    """Ticks follow only the path being cut. The grid catches up when the path or setting changes."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._depths_mm = np.zeros((3, grid.across**2))
        """After the least, likely and most beam time. Infinite where the calibration was left."""

    def begin(self, path: Footprint, curve: Curve) -> "Stroke":
        return Stroke(path, self._beam_times_s(path, curve))

    def finish(self, stroke: "Stroke", spent: BeamTime, curve: Curve) -> None:
        if spent.most_s > 0:
            times_s = stroke.starts_s + np.outer(spent, stroke.path.shares)
            depths_mm = np.interp(times_s, curve.beam_on_s, curve.band.depth_mm, right=np.inf)
            depths_mm[0] = np.minimum(depths_mm[0], curve.band.depth_mm[-1])
            self._depths_mm[:, stroke.path.cells] = depths_mm

    def deepen(self, factor: float) -> None:
        """All that has been cut is this many times as deep as was thought."""
        self._depths_mm *= factor

    def find_cut(self, path: Footprint, depth_mm: float) -> None:
        """The path was found this deep where the map had it uncut."""
        self._depths_mm[:, path.cells] = np.maximum(
            self._depths_mm[:, path.cells], depth_mm * np.minimum(path.shares, 1.0)
        )

    def lose_track(self, path: Footprint) -> None:
        """The beam may have been on at a setting that is not calibrated."""
        self._depths_mm[1:, path.cells] = np.inf

    def resampled(self, x_mm: Floats, y_mm: Floats) -> Floats:
        """The likely and the most depth at other places; where unknown, the least and `DEEPEST_MM`."""
        across = self._grid.across
        rows, columns = (
            (np.rint(axis_mm / self._grid.cell_mm).astype(int) + across // 2).clip(0, across - 1)
            for axis_mm in (y_mm, x_mm)
        )
        least_mm, likely_mm, most_mm = self._depths_mm[:, across * rows[:, None] + columns]
        return np.minimum([np.where(np.isinf(likely_mm), least_mm, likely_mm), most_mm], DEEPEST_MM)

    def _beam_times_s(self, path: Footprint, curve: Curve) -> Floats:
        return np.interp(self._depths_mm[:, path.cells], curve.band.depth_mm, curve.beam_on_s, right=np.inf)


class Stroke:
    """Cutting along one path at one setting."""

    def __init__(self, path: Footprint, starts_s: Floats) -> None:
        self.path, self.starts_s = path, starts_s
        self._places = np.ascontiguousarray(np.vstack([starts_s[:, path.along], path.shares[path.along]]))

    def read(self, spent: BeamTime, longest_s: float, band: Floats) -> tuple[float, float, float, Floats]:
        """The deepest place's depth and bounds, and the depth along the path. NaN is past the calibration."""
        profile_mm = np.empty(PROFILE_POINTS)
        return *_read(self._places, *spent, longest_s, band, profile_mm), profile_mm

    def time_until(self, beam_on_s: float, *, at_most: bool) -> float:
        """How much this stroke may spend before some place has had this beam time."""
        if math.isinf(beam_on_s):
            return math.inf
        return float(np.min((beam_on_s - self._places[2 if at_most else 1]) / self._places[3]))

    def beam_time_at(self, share_of_path: float, spent_s: float) -> float:
        _, start_s, _, share = self._places[:, round(share_of_path * (self._places.shape[1] - 1))]
        return float(start_s + share * spent_s)


@kernel()
def _look_up(time_s: float, longest_s: float, values: Floats) -> float:
    if not time_s <= longest_s:
        return np.nan
    last = len(values) - 1
    square = time_s / longest_s * last**2
    index = min(int(np.sqrt(square)), last - 1)
    return float(values[index] + (values[index + 1] - values[index]) * (square - index**2) / (2 * index + 1))


@kernel()
def _read(
    places: Floats,
    least_s: float,
    likely_s: float,
    most_s: float,
    longest_s: float,
    band: Floats,
    profile_mm: Floats,
) -> tuple[float, float, float]:
    count, points = places.shape[1], len(profile_mm)
    low_s = middle_s = high_s = 0.0
    for point in range(points):
        first = point * count // points
        time_s = 0.0
        for place in range(first, max((point + 1) * count // points, first + 1)):
            share = places[3, place]
            low_s = max(low_s, places[0, place] + share * least_s)
            time_s = max(time_s, places[1, place] + share * likely_s)
            high_s = max(high_s, places[2, place] + share * most_s)
        middle_s = max(middle_s, time_s)
        profile_mm[point] = _look_up(time_s, longest_s, band[0])
    low_mm = _look_up(min(low_s, longest_s), longest_s, band[1])
    return _look_up(middle_s, longest_s, band[0]), low_mm, _look_up(high_s, longest_s, band[2])
