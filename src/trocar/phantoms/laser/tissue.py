"""A height field that a moving Gaussian beam ablates.

Light that passes the plume first boils off fluid that has seeped into the crater, then heats the surface.
Heat above a threshold removes tissue at its heat of ablation; the rest is conducted away.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats, kernel

CELL_MM = 0.0625
BEAM_RADIUS_MM = 0.25
"""The paper's."""
RAYLEIGH_MM = 6.0
_PLUME_S = 0.02
_LONGEST_STEP_S = 0.002
_INHOMOGENEITY = 0.03
_INHOMOGENEITY_WAVES = 6
_SHARED_BY_SITES = 0.75
"""The share of the rate's variance that the sites of one specimen have in common."""
LAYERS = 6
DEPTH, _HEAT, _FLUID, _PLUME, _VISITED, SOFTNESS = range(LAYERS)


class Material(NamedTuple):
    ablation_j_mm3: float
    """Of light delivered, so it includes what is reflected or carried off."""
    threshold_j_mm2: float
    cooling_s: float
    seepage_per_s: float
    """Fluid gathers at this share of the crater's depth each second."""
    plume_per_mm: float
    """How much freshly removed tissue dims the beam."""
    rate_scatter: float
    """Between cuts in different specimens, as the standard deviation of the logarithm."""


MATERIALS = {
    # Set to the paper's 0.28 mm/s, with its 0.10 mm of scatter at 0.85 mm.
    "chicken muscle": Material(
        ablation_j_mm3=6.52,
        threshold_j_mm2=0.02,
        cooling_s=0.08,
        seepage_per_s=0.0,
        plume_per_mm=5.0,
        rate_scatter=0.115,
    ),
    # Set to show the trends of the paper's Tables 1 and 2. It does not match their depths.
    "agar": Material(
        ablation_j_mm3=2.3,
        threshold_j_mm2=0.03,
        cooling_s=0.04,
        seepage_per_s=0.6,
        plume_per_mm=230.0,
        rate_scatter=0.09,
    ),
}


def ripple_over(
    x_mm: NDArray[np.floating], y_mm: NDArray[np.floating], random: np.random.Generator
) -> Floats:
    """A smooth random field, with an SD of 1."""
    waves_per_mm = random.normal(0.0, 0.8, (2, _INHOMOGENEITY_WAVES))
    phases = random.uniform(0, 2 * np.pi, _INHOMOGENEITY_WAVES)
    down, across = np.outer(y_mm, waves_per_mm[1]) + phases, np.outer(waves_per_mm[0], x_mm)
    return np.asarray(
        (np.cos(down) @ np.cos(across) - np.sin(down) @ np.sin(across)) * (2 / len(phases)) ** 0.5
    )


class Specimen:
    """One site of it, which `move_on` replaces with another."""

    def __init__(self, material: Material, size_mm: tuple[float, float], random: np.random.Generator) -> None:
        self._material, self._size_mm, self._random = material, size_mm, random
        self._softening, self._shared_sds = 1.0, math.nan
        ripple = self._uncut()
        self._site_sds = random.normal()
        self._cells[SOFTNESS] = self.softness * ripple

    def move_on(self) -> None:
        """To fresh tissue of the same specimen."""
        shared, random = _SHARED_BY_SITES, self._random
        if math.isnan(self._shared_sds):  # Drawn given the first site's rate.
            self._shared_sds = random.normal(shared * self._site_sds, (shared * (1 - shared)) ** 0.5)
        ripple = self._uncut()
        self._site_sds = random.normal(self._shared_sds, (1 - shared) ** 0.5)
        self._cells[SOFTNESS] = self.softness * ripple

    @property
    def softness(self) -> float:
        """This site's rate, over the material's."""
        return self._softening * math.exp(self._material.rate_scatter * self._site_sds)

    def soften(self, factor: float) -> None:
        """At this site and all later ones."""
        self._softening *= factor
        self._cells[SOFTNESS] *= factor

    def _uncut(self) -> Floats:
        """Clears the height field, and gives the unevenness of fresh tissue."""
        size_mm, random = self._size_mm, self._random
        x_mm, y_mm = (CELL_MM * np.arange(-(half := round(side / 2 / CELL_MM)), half + 1) for side in size_mm)
        self._cells = np.zeros((LAYERS, len(y_mm), len(x_mm)))
        return np.asarray(1 + _INHOMOGENEITY * ripple_over(x_mm, y_mm, random))

    @property
    def depth_mm(self) -> Floats:
        """Rows run down y and columns along x, with the origin in the middle."""
        return np.asarray(self._cells[DEPTH])

    def depth_at(self, point_mm: Floats) -> float:
        """The crater's floor, as a cross-section through this point would show it."""
        column, row = np.rint(point_mm / CELL_MM).astype(int) + np.array(self.depth_mm.shape[::-1]) // 2
        return float(
            self.depth_mm[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].max(initial=0.0)
        )

    def deepest_along(self, path: "Path") -> float:
        arc_mm, *axes_mm = path.table
        steps_mm = np.arange(0.0, arc_mm[-1], CELL_MM)
        columns, rows = (
            np.rint(np.interp(steps_mm, arc_mm, axis_mm) / CELL_MM + count // 2)
            .astype(int)
            .clip(0, count - 1)
            for axis_mm, count in zip(axes_mm, self.depth_mm.shape[::-1], strict=True)
        )
        return float(self.depth_mm[rows, columns].max(initial=0.0))

    def irradiate(self, start_s: float, end_s: float, power_w: float, path: "Path", scan_s: float) -> None:
        """Run the beam to and fro along the path, taking `scan_s` for each round trip."""
        _irradiate(self._cells, start_s, end_s, power_w, path.table, scan_s, self._material[:5])


class Path:
    def __init__(self, vertices_mm: Floats) -> None:
        arc_mm = np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(vertices_mm, axis=0), axis=1))])
        self.table = np.ascontiguousarray(np.vstack([arc_mm, vertices_mm.T]))
        self.middle_mm = np.array([np.interp(arc_mm[-1] / 2, arc_mm, axis) for axis in vertices_mm.T])

    @classmethod
    def line(cls, length_mm: float) -> "Path":
        return cls(np.array([[-length_mm / 2, 0.0], [length_mm / 2, 0.0]]))


@kernel(fastmath=True)
def _irradiate(
    cells: Floats,
    start_s: float,
    end_s: float,
    power_w: float,
    path: Floats,
    scan_s: float,
    material: tuple[float, ...],
) -> None:
    _, rows, columns = cells.shape
    length_mm = path[0, -1]
    speed_mm_s = 2 * length_mm / scan_s if scan_s > 0 else 0.0
    steps = 1 + int((end_s - start_s) * max(1 / _LONGEST_STEP_S, 2 * speed_mm_s / BEAM_RADIUS_MM))
    step_s = (end_s - start_s) / steps
    across = np.empty(columns)
    segment = 0
    for step in range(steps):
        now = start_s + (step + 0.5) * step_s
        arc_mm = length_mm / 2 if speed_mm_s == 0 else length_mm * abs(2 * (now / scan_s % 1.0) - 1)
        while segment > 0 and path[0, segment] > arc_mm:
            segment -= 1
        while segment < path.shape[1] - 2 and path[0, segment + 1] < arc_mm:
            segment += 1
        ahead = min(segment + 1, path.shape[1] - 1)
        part = (arc_mm - path[0, segment]) / max(path[0, ahead] - path[0, segment], 1e-12)
        x = (path[1, segment] + part * (path[1, ahead] - path[1, segment])) / CELL_MM + columns // 2
        y = (path[2, segment] + part * (path[2, ahead] - path[2, segment])) / CELL_MM + rows // 2
        if not (0 <= x <= columns - 1 and 0 <= y <= rows - 1):
            continue

        # The beam is focused on the original surface, and spreads as the floor sinks.
        defocus = 1 + (cells[DEPTH, int(y + 0.5), int(x + 0.5)] / RAYLEIGH_MM) ** 2
        radius2 = defocus * (BEAM_RADIUS_MM / CELL_MM) ** 2
        peak_j_mm2 = 2 * power_w * step_s / (np.pi * defocus * BEAM_RADIUS_MM**2)
        reach = 1.6 * np.sqrt(radius2)
        first, last = max(0, int(x - reach) + 1), min(columns, int(x + reach) + 1)
        for column in range(first, last):
            across[column] = np.exp(-2 * (column - x) ** 2 / radius2)
        for row in range(max(0, int(y - reach) + 1), min(rows, int(y + reach) + 1)):
            row_j_mm2 = peak_j_mm2 * np.exp(-2 * (row - y) ** 2 / radius2)
            for column in range(first, last):
                light_j_mm2 = row_j_mm2 * across[column]
                absorb(cells, row, column, now, light_j_mm2, 1.0, material)


@kernel(fastmath=True, inline="always")
def absorb(
    cells: Floats,
    row: int,
    column: int,
    now: float,
    light_j_mm2: float,
    slant: float,
    material: tuple[float, ...],
) -> None:
    """`slant` is the cell's true area over its area in plan."""
    ablation_j_mm3, threshold_j_mm2, cooling_s, seepage_per_s, plume_per_mm = material
    idle_s = now - cells[_VISITED, row, column]
    depth_mm = cells[DEPTH, row, column]
    plume_mm = cells[_PLUME, row, column] * _decay(idle_s / _PLUME_S)
    fluid_mm = min(cells[_FLUID, row, column] + seepage_per_s * depth_mm * idle_s, depth_mm)
    light_j_mm2 /= 1 + plume_per_mm * plume_mm
    boiled_mm = min(fluid_mm, light_j_mm2 / ablation_j_mm3)
    heat_j_mm2 = cells[_HEAT, row, column] * _decay(idle_s / cooling_s)
    heat_j_mm2 += light_j_mm2 - boiled_mm * ablation_j_mm3
    removed_mm = max(heat_j_mm2 - slant * threshold_j_mm2, 0.0) / ablation_j_mm3
    cells[DEPTH, row, column] = depth_mm + removed_mm * cells[SOFTNESS, row, column]
    cells[_HEAT, row, column] = min(heat_j_mm2, slant * threshold_j_mm2)
    cells[_FLUID, row, column] = fluid_mm - boiled_mm
    cells[_PLUME, row, column] = plume_mm + removed_mm
    cells[_VISITED, row, column] = now


@kernel(fastmath=True, inline="always")
def _decay(lifetimes: float) -> float:
    """Close to exp(-x), at a fraction of its cost."""
    return 1 / (1 + lifetimes * (1 + lifetimes * (0.5 + lifetimes / 6)))
