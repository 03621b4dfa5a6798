"""The depth of every cell of an area, with its doubt.

A cell is as deep as when it was last measured, plus the rate there times what the calibration expects of its
dose since. Errors of rate add up from layer to layer; those of aim and of measurement are independent.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.models.ablation.area.rate import RateField
from trocar.models.ablation.area.relief import Relief, Window

UNCUT_MM = 0.05
"""A Gaussian beam has no edge, so a place counts as uncut up to this depth."""
DEPTH, TOTAL, SINCE, UNCOVERED, SHARED, OWN = range(6)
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


class Depths:
    """Its methods take the cells of a window, so that they serve for a dose that is only considered."""

    def __init__(self, relief: Relief, doubt: Doubt, rate: float, rate_sd: float) -> None:
        self.doubt, self.cell_mm = doubt, relief.cell_mm
        self.field = RateField(relief, rate, rate_sd, doubt.uneven, doubt.uneven_mm)
        self.cells = np.zeros((6, *relief.height_mm.shape))

    def bound_mm(self, cells: Floats, window: Window, sds: float, noise_mm2: Floats | float = 0.0) -> Floats:
        return self.bounds_mm(cells, window, [sds], noise_mm2)[0]

    def bounds_mm(
        self, cells: Floats, window: Window, sds: Sequence[float], noise_mm2: Floats | float = 0.0
    ) -> list[Floats]:
        own_mm2 = self.own_mm2(cells, window) + noise_mm2
        return [
            cells[DEPTH] + each * np.sqrt(self.shared_mm(cells, window, each) ** 2 + own_mm2) for each in sds
        ]

    def shared_mm(self, cells: Floats, window: Window, sds: float = 0.0) -> Floats:
        """The SD from the rate, which is log-normal: so it is greater above the estimate than below."""
        uncovered = self.doubt.uncovered * cells[UNCOVERED] / np.maximum(cells[SINCE], 1e-9)
        relative = np.sqrt(self.field.log_variance[window] + uncovered**2)
        if sds:
            relative = np.expm1(sds * relative) / sds
        return np.asarray(cells[SHARED] + self.field.rate[window] * cells[SINCE] * relative)

    def own_mm2(self, cells: Floats, window: Window) -> Floats:
        if not self.doubt.aim_mm:
            return np.asarray(cells[OWN])
        # Where the aim is off all along, the crater's walls are not where they are thought to be.
        cut_mm = self.field.rate[window] * cells[SINCE] * (self.doubt.aim_mm / 2 / self.cell_mm)
        own_mm2: Floats = cells[OWN].copy()
        own_mm2[1:-1] += (cut_mm[2:] - cut_mm[:-2]) ** 2
        own_mm2[:, 1:-1] += (cut_mm[:, 2:] - cut_mm[:, :-2]) ** 2
        return own_mm2
