"""Where a moving Gaussian beam's time is spent on a sloping surface.

Dose is seconds of beam for each mm² of the map. The map's area times its depth is a volume, so a dose removes
the same depth along z whatever the slope: on a slope it is spread thinner, and the surface lies aslant.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.models.ablation.area.relief import Relief, Window

Triple = Sequence[float]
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


def landing(relief: Relief, floor_mm: Floats, tip_mm: Triple, direction: Triple, lowest_mm: float) -> Triple:
    """Where a ray that points down first meets the floor, which is nowhere below `lowest_mm`."""
    (x_mm, y_mm, z_mm), per_x, per_y = tip_mm, direction[0] / direction[2], direction[1] / direction[2]
    level_mm = min(relief.highest_mm, z_mm) + relief.cell_mm
    drop_mm = level_mm - lowest_mm + relief.cell_mm
    steps = min(1 + int(drop_mm * math.hypot(per_x, per_y) / relief.cell_mm), _MOST_STEPS)
    drop_mm, before_mm = drop_mm / steps, 0.0
    for _ in range(steps + 1):
        fall_mm = level_mm - z_mm
        gap_mm = level_mm - relief.at_point(floor_mm, x_mm + per_x * fall_mm, y_mm + per_y * fall_mm)
        if gap_mm <= 0:
            fall_mm -= drop_mm * gap_mm / (before_mm - gap_mm) if before_mm else 0.0
            break
        level_mm, before_mm = level_mm - drop_mm, gap_mm
    return x_mm + per_x * fall_mm, y_mm + per_y * fall_mm, z_mm + fall_mm


def sweep(
    relief: Relief,
    beam: Beam,
    spots_mm: Sequence[Triple],
    direction: Triple,
    distance_mm: float,
    seconds: float,
    blur_mm: float,
) -> Sweep:
    """The beam passes evenly through `spots_mm`, landing with an SD of `blur_mm` about each.

    It is called many times a second on a few points, where plain numbers are far quicker than arrays.
    """
    radius_mm, strides = float(beam.radius_at(distance_mm)), list(pairwise(spots_mm)) or [(spots_mm[0],) * 2]
    lengths_mm = [math.dist(*stride) for stride in strides]
    steps = 1 + int(2 * max(lengths_mm) / radius_mm)
    shares = [(step + 0.5) / steps for step in range(steps)]
    x_mm, y_mm = (
        [a[axis] + share * (b[axis] - a[axis]) for a, b in strides for share in shares] for axis in (0, 1)
    )

    slope_x, slope_y = relief.slope_at(*spots_mm[len(spots_mm) // 2][:2])
    to_x, to_y, to_z = direction
    facing = max(slope_x * to_x + slope_y * to_y - to_z, _GRAZING)
    # The beam's round section, cast along it onto the tangent plane and seen from above, as a covariance.
    cast_x, cast_y, slant2 = to_x / facing, to_y / facing, 1 + slope_x**2 + slope_y**2
    section_mm2 = radius_mm**2 / 4
    xx = section_mm2 * (1 - 2 * cast_x * slope_x + cast_x**2 * slant2) + blur_mm**2
    yy = section_mm2 * (1 - 2 * cast_y * slope_y + cast_y**2 * slant2) + blur_mm**2
    xy = section_mm2 * (cast_x * cast_y * slant2 - cast_x * slope_y - cast_y * slope_x)
    determinant = xx * yy - xy**2

    window = relief.window(x_mm, y_mm, 2 * REACH * math.sqrt(max(xx, yy)))
    across_mm = relief.x_mm[window[1]] - np.array(x_mm)[:, None, None]
    down_mm = relief.y_mm[window[0], None] - np.array(y_mm)[:, None, None]
    scale, peak = -0.5 / determinant, 1 / (len(x_mm) * math.tau * math.sqrt(determinant))
    dose = np.exp((scale * yy * across_mm - 2 * scale * xy * down_mm) * across_mm + scale * xx * down_mm**2)
    incidence_rad = math.acos(min(facing / math.sqrt(slant2), 1.0))
    return Sweep(
        window, peak * dose.sum(axis=0), sum(lengths_mm) / seconds, incidence_rad, distance_mm - beam.focus_mm
    )


def scanned(
    relief: Relief, beam: Beam, places_mm: Floats, distances_mm: Floats, speed_mm_s: float, blur_mm: float
) -> Sweep:
    """A beam from straight above, which a scanner spreads evenly over many places on the map."""
    variances_mm2 = beam.radius_at(distances_mm) ** 2 / 4 + blur_mm**2
    x_mm, y_mm = np.array([places_mm.min(axis=0), places_mm.max(axis=0)]).T.tolist()
    window = relief.window(x_mm, y_mm, 2 * REACH * math.sqrt(variances_mm2.max()))
    down = _bells(relief.y_mm[window[0]], places_mm[:, 1], variances_mm2)
    across = _bells(relief.x_mm[window[1]], places_mm[:, 0], variances_mm2)
    across /= (math.tau * len(places_mm) * variances_mm2).astype(np.float32)
    dose, steepest = (down @ across.T).astype(float), relief.steepness[window].max()
    return Sweep(window, dose, speed_mm_s, math.atan(steepest), float(distances_mm.mean()) - beam.focus_mm)


def _bells(axis_mm: Floats, middles_mm: Floats, variances_mm2: Floats) -> NDArray[np.float32]:
    """A column for each middle. In single precision, whose exponential is several times as quick."""
    cells_mm, places_mm = ((each - axis_mm[0]).astype(np.float32) for each in (axis_mm, middles_mm))
    bells = np.square(cells_mm[:, None] - places_mm)
    bells *= (-0.5 / variances_mm2).astype(np.float32)
    # Far tails are cut off, since arithmetic on the tiniest numbers is slow.
    return np.asarray(np.exp(np.maximum(bells, -30, out=bells), out=bells))
