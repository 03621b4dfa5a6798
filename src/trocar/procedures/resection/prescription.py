"""What is to be removed, and what may be: the outline with its margin, clear of vessels and keep-outs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from trocar.core.arrays import Bools, Floats
from trocar.models.ablation import allowance
from trocar.procedures.resection.calibration import FIELD
from trocar.procedures.resection.interface import DEEPEST_MM, Disc
from trocar.procedures.resection.settings import Settings

_ASIDE_RADII = 1.4
"""A Gaussian beam's skirt still cuts this far from its axis."""


@dataclass(frozen=True)
class Prescription:
    """Every map is of depths under the uncut surface."""

    lesion_mm: Floats
    vessel_mm: Floats
    margin_mm: float
    keep_outs_mm: tuple[Disc, ...]
    settings: Settings
    beam_radius_mm: float

    @cached_property
    def ceiling_mm(self) -> Floats:
        """The deepest that clears all that is to be spared, and all that the scan has not shown."""
        spared_mm = np.minimum(self.vessel_mm, DEEPEST_MM)
        for x_mm, y_mm, radius_mm in self.keep_outs_mm:
            spared_mm[within(x_mm, y_mm, radius_mm)] = 0.0
        spared_mm[[0, -1]] = spared_mm[:, [0, -1]] = 0.0
        return np.maximum(-grown(-spared_mm, self.settings.clearance_mm), 0.0)

    @cached_property
    def barred(self) -> Bools:
        return self.ceiling_mm <= 0

    @cached_property
    def wanted_mm(self) -> Floats:
        with_margin_mm = grown(np.where(self.lesion_mm > 0, self.lesion_mm, -np.inf), self.margin_mm)
        return np.maximum(np.minimum(with_margin_mm, self.ceiling_mm - self.settings.overcut_mm / 2), 0.0)

    @cached_property
    def limit_mm(self) -> Floats:
        aside_mm = _ASIDE_RADII * self.beam_radius_mm
        return np.minimum(
            allowance(FIELD, self.wanted_mm, self.settings.overcut_mm, aside_mm), self.ceiling_mm
        )

    def left_by(self, depth_mm: Floats) -> float:
        """The share of the outline that lies under these depths."""
        return float(np.maximum(self.lesion_mm - depth_mm, 0).sum() / max(self.lesion_mm.sum(), 1e-9))

    def painted(self, x_mm: float, y_mm: float, radius_mm: float, depth_mm: float) -> Floats:
        stroke_mm = np.maximum(self.lesion_mm, depth_mm) if depth_mm else 0.0
        return np.where(within(x_mm, y_mm, radius_mm), stroke_mm, self.lesion_mm)


def within(x_mm: float, y_mm: float, radius_mm: float) -> Bools:
    return np.asarray(np.hypot(FIELD.x_mm - x_mm, FIELD.y_mm[:, None] - y_mm) <= radius_mm)


def grown(depth_mm: Floats, by_mm: float, cell_mm: float = FIELD.cell_mm) -> Floats:
    """The floor of what lies above these depths, once a ball has been rolled all over it."""
    reach = int(by_mm / cell_mm + 1e-9)
    offsets_mm = cell_mm * np.arange(-reach, reach + 1)
    drops_mm2 = by_mm**2 - offsets_mm**2 - offsets_mm[:, None] ** 2
    ball = {"footprint": drops_mm2 > -1e-9, "structure": np.sqrt(np.maximum(drops_mm2, 0.0))}
    return np.asarray(ndimage.grey_dilation(depth_mm, **ball, mode="nearest"))
