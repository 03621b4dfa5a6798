"""Where a moving Gaussian beam's time is spent on a sloping surface.

Dose is seconds of beam for each mm² of the map. The map's area times its depth is a volume, so a dose removes
the same depth along z whatever the slope: on a slope it is spread thinner, and the surface lies aslant.
"""

import math
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.models.ablation.area.relief import Relief, Window

REACH = 1.8
"""In radii. Under 0.2% of the power lies beyond."""
_GRAZING = 0.1
_MOST_STEPS = 400


class Beam(NamedTuple):
    radius_mm: float
    """At the waist, to 1/e²."""
    focus_mm: float = 0.0
    """From the tip to the waist, where the calibration was cut."""
    spread_rad: float = 0.0
    """The half angle, far from the waist."""

    def radius_at(self, distance_mm: Floats | float) -> Floats:
        return np.asarray(np.hypot(self.radius_mm, self.spread_rad * (distance_mm - self.focus_mm)))


class Sweep(NamedTuple):
    """A stretch of the beam's path, and the conditions along it. By default nothing covers those."""

    window: Window
    dose_per_mm2: Floats
    """For each second that the beam is on."""
    speed_mm_s: float = 0.0
    incidence_rad: float = math.pi / 2
    defocus_mm: float = 0.0
    is_line: bool = False
    """Whether it is one line, as the calibration's cuts were."""


def landings(
    relief: Relief, floor_mm: Floats, tips_mm: Floats, direction: Floats, lowest_mm: float
) -> Floats:
    """Where rays that point down first meet the floor, which is nowhere below `lowest_mm`."""
    top_mm = min(relief.highest_mm, float(tips_mm[:, 2].max())) + relief.cell_mm
    aside_mm = (top_mm - lowest_mm) * math.hypot(*direction[:2]) / -direction[2]
    levels_mm = np.linspace(
        top_mm, lowest_mm - relief.cell_mm, min(2 + int(aside_mm / relief.cell_mm), _MOST_STEPS)
    )
    rays_mm = tips_mm[:, None] + ((levels_mm - tips_mm[:, 2:]) / direction[2])[..., None] * direction
    gaps_mm = levels_mm - relief.at(floor_mm, rays_mm.reshape(-1, 3)).reshape(len(tips_mm), -1)
    each, under = np.arange(len(tips_mm)), np.maximum(np.argmax(gaps_mm <= 0, axis=1), 1)
    before_mm, after_mm = gaps_mm[each, under - 1], gaps_mm[each, under]
    share = (before_mm / np.maximum(before_mm - after_mm, 1e-12)).clip(0.0, 1.0)[:, None]
    return np.asarray((1 - share) * rays_mm[each, under - 1] + share * rays_mm[each, under])


def sweep(
    relief: Relief,
    beam: Beam,
    spots_mm: Floats,
    direction: Floats,
    distance_mm: float,
    seconds: float,
    blur_mm: float,
) -> Sweep:
    """The beam passes evenly through `spots_mm`, landing with an SD of `blur_mm` about each."""
    radius_mm = float(beam.radius_at(distance_mm))
    count = len(spots_mm)
    strides_mm = np.linalg.norm(spots_mm[1:] - spots_mm[:-1], axis=1)
    steps = max(count - 1, 1) * (1 + int(2 * strides_mm.max(initial=0.0) / radius_mm))
    along = (np.arange(steps) + 0.5) * (count - 1) / steps
    x_mm, y_mm = (np.interp(along, np.arange(count), spots_mm[:, axis]) for axis in (0, 1))

    row, column = relief.cells_of(spots_mm[count // 2]).clip(0, np.subtract(relief.height_mm.shape, 1))
    (slope_x, slope_y), (to_x, to_y, to_z) = relief.slopes[row, column].tolist(), direction.tolist()
    facing = max(slope_x * to_x + slope_y * to_y - to_z, _GRAZING)
    # The beam's round section, cast along it onto the tangent plane and seen from above, as a covariance.
    cast = np.eye(2, 3) + np.outer((to_x, to_y), (-slope_x, -slope_y, 1.0)) / facing
    (xx, xy), (_, yy) = (cast @ cast.T * radius_mm**2 / 4 + blur_mm**2 * np.eye(2)).tolist()
    determinant = xx * yy - xy**2

    window = relief.window(spots_mm, 2 * REACH * math.sqrt(max(xx, yy)))
    across_mm = (relief.x_mm[window[1]] - x_mm[:, None])[:, None, :]
    down_mm = (relief.y_mm[window[0]] - y_mm[:, None])[:, :, None]
    squares = (yy * across_mm - 2 * xy * down_mm) * across_mm + xx * down_mm**2
    dose = np.exp(squares / (-2 * determinant)).sum(axis=0) / (steps * math.tau * math.sqrt(determinant))
    incidence_rad = math.acos(min(facing / math.hypot(1.0, slope_x, slope_y), 1.0))
    return Sweep(window, dose, float(strides_mm.sum()) / seconds, incidence_rad, distance_mm - beam.focus_mm)


def scanned(
    relief: Relief, beam: Beam, places_mm: Floats, distances_mm: Floats, speed_mm_s: float, blur_mm: float
) -> Sweep:
    """A beam from straight above, which a scanner spreads evenly over many places on the map."""
    variances_mm2 = (beam.radius_at(distances_mm) ** 2 / 4 + blur_mm**2)[:, None]
    window = relief.window(places_mm, 2 * REACH * math.sqrt(variances_mm2.max()))
    # Far tails are cut off, since arithmetic on the tiniest numbers is slow.
    down, across = (
        np.exp(np.maximum((axis_mm - middles_mm[:, None]) ** 2 / (-2 * variances_mm2), -30.0))
        for axis_mm, middles_mm in (
            (relief.y_mm[window[0]], places_mm[:, 1]),
            (relief.x_mm[window[1]], places_mm[:, 0]),
        )
    )
    dose = down.T @ (across / (math.tau * variances_mm2 * len(places_mm)))
    steepest = math.sqrt(np.sum(relief.slopes[window] ** 2, axis=-1).max())
    return Sweep(window, dose, speed_mm_s, math.atan(steepest), float(distances_mm.mean()) - beam.focus_mm)
