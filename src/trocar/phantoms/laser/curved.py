"""Curved tissue that a beam from any direction ablates. The beam is rays, traced to the true floor.

So a crater's wall casts a shadow, and reflects what grazes it. The tissue takes the light as a flat one does.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates

from trocar.core.arrays import Floats, kernel
from trocar.geometry.rotations import frame_along
from trocar.models.ablation.cuts import Cuts
from trocar.phantoms.laser.source import MICROSCOPE_SD_MM
from trocar.phantoms.laser.tissue import DEPTH, LAYERS, MATERIALS, SOFTNESS, Material, absorb, ripple_over

_RAYS = 192
_GOLDEN_RAD = math.pi * (3 - math.sqrt(5))
_LONGEST_STEP_S = 0.01
_STEEPEST = 3.0
"""Rays stride as if no wall were steeper."""
_MOST_STRIDES = 200


class Optics(NamedTuple):
    waist_mm: float
    focus_mm: float = 0.0
    divergence_rad: float = 0.0


class CurvedTissue:
    def __init__(
        self,
        material: Material,
        height_mm: Floats,
        cell_mm: float,
        random: np.random.Generator,
        optics: Optics,
        softness: float | Floats = 1.0,
        uneven: float = 0.15,
    ) -> None:
        """Rows of `height_mm` run along y, with the origin in the middle. z points out of the tissue."""
        self._material, self._cell_mm, self._optics = material, cell_mm, optics
        self.height_mm = np.ascontiguousarray(height_mm, dtype=float)
        self.y_mm, self.x_mm = (cell_mm * (np.arange(count) - (count - 1) / 2) for count in height_mm.shape)
        self._cells = np.zeros((LAYERS, *height_mm.shape))
        self._cells[SOFTNESS] = softness * np.exp(uneven * ripple_over(self.x_mm, self.y_mm, random))
        self._top_mm, self._turn_rad = float(height_mm.max()), 0.0

    @property
    def depth_mm(self) -> Floats:
        return np.asarray(self._cells[DEPTH])

    @property
    def softness(self) -> Floats:
        """The rate over the material's. It may be changed in place."""
        return np.asarray(self._cells[SOFTNESS])

    @property
    def floor_mm(self) -> Floats:
        return np.asarray(self.height_mm - self.depth_mm)

    def floor_at(self, xy_mm: Floats) -> Floats:
        places = (np.atleast_2d(xy_mm)[:, 1::-1] - (self.y_mm[0], self.x_mm[0])) / self._cell_mm
        return np.asarray(map_coordinates(self.floor_mm, places.T, order=1, mode="nearest"))

    def fire(self, start_s: float, end_s: float, power_w: float, tips_mm: Floats, direction: Floats) -> None:
        """The tip passes evenly through its points."""
        if direction[2] >= 0 or end_s <= start_s:
            return
        tips_mm = np.atleast_2d(tips_mm) - (self.x_mm[0], self.y_mm[0], 0.0)
        travel_mm = float(np.linalg.norm(np.diff(tips_mm, axis=0), axis=1).sum())
        steps = 1 + int(max((end_s - start_s) / _LONGEST_STEP_S, 2 * travel_mm / self._optics.waist_mm))
        axes = np.ascontiguousarray(frame_along(direction)[:3, :3].T)
        scene = self._cells, self.height_mm, self._cell_mm, self._top_mm, self._material[:5]
        optics = tuple(map(float, self._optics))
        _trace(
            *scene, tips_mm, axes, optics, float(power_w), float(start_s), float(end_s), steps, self._turn_rad
        )
        self._turn_rad = (self._turn_rad + steps) % math.tau


def line_cuts(
    random: np.random.Generator,
    tissue: str,
    optics: Optics,
    power_w: float,
    length_mm: float,
    scan_time_ms: float,
    exposures_s: Sequence[float],
) -> Cuts:
    """A calibration as a user makes one: lines in fresh, flat specimens, square-on and in focus."""
    material, cell_mm, depths_mm = MATERIALS[tissue], optics.waist_mm / 5, []
    shape = 21, 2 * round(length_mm / 2 / cell_mm) + 21
    for exposure_s in exposures_s:
        softness = math.exp(material.rate_scatter * random.normal())
        specimen = CurvedTissue(material, np.zeros(shape), cell_mm, random, optics, softness, uneven=0.03)
        phases = np.linspace(0.0, 1e3 * exposure_s / scan_time_ms, 2 + int(4e4 * exposure_s / scan_time_ms))
        x_mm = length_mm * (np.abs(2 * (phases % 1) - 1) - 0.5)
        tips_mm = np.column_stack([x_mm, np.zeros(len(x_mm)), np.full(len(x_mm), optics.focus_mm)])
        specimen.fire(0.0, exposure_s, power_w, tips_mm, np.array([0.0, 0.0, -1.0]))
        depths_mm.append(
            max(specimen.depth_mm[10, shape[1] // 2] + random.normal(0.0, MICROSCOPE_SD_MM), 0.0)
        )
    setting = {"power_w": power_w, "length_mm": length_mm, "scan_time_ms": scan_time_ms}
    return Cuts.of(depths_mm, exposures_s, **setting, tissue=tissue)


@kernel(fastmath=True)
def _trace(
    cells: Floats,
    height_mm: Floats,
    cell_mm: float,
    top_mm: float,
    material: tuple[float, ...],
    tips_mm: Floats,
    axes: Floats,
    optics: tuple[float, ...],
    power_w: float,
    start_s: float,
    end_s: float,
    steps: int,
    turn_rad: float,
) -> None:
    """`axes` has two rows across the beam, then one along it. The tips are measured from the first cell."""
    waist_mm, focus_mm, divergence_rad = optics
    rows, columns = height_mm.shape
    step_s = (end_s - start_s) / steps
    ray_j_mm2 = power_w * step_s / _RAYS / cell_mm**2
    at, to = np.empty(3), np.empty(3)
    for step in range(steps):
        now, along = start_s + (step + 0.5) * step_s, (step + 0.5) / steps * (len(tips_mm) - 1)
        before, after = int(along), min(int(along) + 1, len(tips_mm) - 1)
        for ray in range(_RAYS):
            # Each ray carries an equal share of the power. Skew rays make a waist, as a lens does.
            out = math.sqrt(-0.5 * math.log(1 - (ray + 0.5) / _RAYS))
            angle_rad = ray * _GOLDEN_RAD + turn_rad + step
            cosine, sine = out * math.cos(angle_rad), out * math.sin(angle_rad)
            for axis in range(3):
                skew = divergence_rad * (cosine * axes[1, axis] - sine * axes[0, axis])
                tip_mm = tips_mm[before, axis] + (along - before) * (
                    tips_mm[after, axis] - tips_mm[before, axis]
                )
                at[axis] = (
                    tip_mm + waist_mm * (cosine * axes[0, axis] + sine * axes[1, axis]) - focus_mm * skew
                )
                to[axis] = axes[2, axis] + skew
            if to[2] >= 0:
                continue
            closing = _STEEPEST * math.hypot(to[0], to[1]) - to[2]
            run_mm = max((top_mm - at[2]) / to[2], 0.0)
            for _ in range(_MOST_STRIDES):
                x, y = (at[0] + run_mm * to[0]) / cell_mm, (at[1] + run_mm * to[1]) / cell_mm
                column, row = min(max(int(x), 0), columns - 2), min(max(int(y), 0), rows - 2)
                u, v = x - column, y - row
                a = height_mm[row, column] - cells[DEPTH, row, column]
                b = height_mm[row, column + 1] - cells[DEPTH, row, column + 1]
                c = height_mm[row + 1, column] - cells[DEPTH, row + 1, column]
                d = height_mm[row + 1, column + 1] - cells[DEPTH, row + 1, column + 1]
                inside = 0 <= u <= 1 and 0 <= v <= 1
                floor_mm = (a + u * (b - a)) * (1 - v) + (c + u * (d - c)) * v if inside else a
                gap_mm = at[2] + run_mm * to[2] - floor_mm
                if gap_mm < 0.05 * cell_mm:
                    break
                run_mm += gap_mm / closing
            if not inside:
                continue
            rise_x, rise_y = (b - a + d - c) / 2 / cell_mm, (c - a + d - b) / 2 / cell_mm
            slant = math.sqrt(1 + rise_x**2 + rise_y**2)
            facing = min(max((rise_x * to[0] + rise_y * to[1] - to[2]) / slant, 0.0), 1.0)
            light_j_mm2 = ray_j_mm2 * (1 - (1 - facing) ** 5)  # Schlick's form of Fresnel's reflection.
            for corner in range(4):
                right, down = corner % 2, corner // 2
                share = (u if right else 1 - u) * (v if down else 1 - v)
                absorb(cells, row + down, column + right, now, share * light_j_mm2, slant, material)
