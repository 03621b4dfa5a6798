"""Which cells of a surface have been imaged."""

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.geometry.surface.planning import Plan, as_uv, imaged_strip
from trocar.geometry.surface.surface import Surface

OUTSIDE, KEPT_OUT, WANTED, IMAGED = range(4)
_SHOWN_CELLS = 48


class Coverage:
    def __init__(self, surface: Surface, plan: Plan, width_mm: float) -> None:
        self._surface = surface
        self._strip = as_uv(imaged_strip(surface, width_mm, plan.heading_rad))
        self._cells = np.select([plan.wanted, surface.region], [WANTED, KEPT_OUT], OUTSIDE).astype(np.int8)
        self._count = plan.asked_cells
        shown = ((np.arange(_SHOWN_CELLS) + 0.5) * len(self._cells) / _SHOWN_CELLS).astype(int)
        self._shown = np.ix_(shown, shown)

    def mark(self, uv_mm: Floats) -> None:
        cells = self._surface.cell_of(self._strip + uv_mm)
        before = self._cells[cells]
        self._cells[cells] = np.where(before == WANTED, IMAGED, before)

    def clear(self) -> None:
        self._cells[self._cells == IMAGED] = WANTED

    @property
    def share(self) -> float:
        return float(np.count_nonzero(self._cells == IMAGED) / self._count)

    @property
    def map(self) -> NDArray[np.int8]:
        return np.asarray(self._cells[self._shown])
