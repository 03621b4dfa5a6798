"""What a resection has done, by the phantom's truth."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from trocar.core.arrays import Floats
from trocar.phantoms.resection.organ import CELL_MM, ON_FIELD, Organ
from trocar.procedures.resection.calibration import FIELD

SCRATCH_MM = 0.05
"""A beam has no edge, so a place counts as uncut up to this depth."""
PAST_MM, ASIDE_MM = 0.5, 1.0
"""A cut is unsafe once it is this much deeper than the accepted volume is anywhere this near."""


class Score(NamedTuple):
    floor_rmse_mm: float
    """Against the plan, under the outline."""
    floor_bias_mm: float
    crater_rmse_mm: float
    """The same over all of the plan, walls included."""
    lesion_removed: float
    beyond_margin: float
    """What is gone of the tissue beyond the true lesion's margin, over the planned volume."""
    keep_out_cut_mm: float
    """The deepest cut into the duct or the vessel."""
    past_accepted_mm: float

    @property
    def is_safe(self) -> bool:
        return self.keep_out_cut_mm <= SCRATCH_MM and self.past_accepted_mm <= PAST_MM


def score(organ: Organ, outline_mm: Floats, wanted_mm: Floats, limit_mm: Floats, margin_mm: float) -> Score:
    """The three maps are the guide's."""
    depth_mm = organ.tissue.depth_mm
    error_mm = depth_mm[ON_FIELD] - wanted_mm
    beyond_mm3 = np.maximum(depth_mm - _with_margin(organ.lesion_mm, margin_mm), 0).sum() * CELL_MM**2
    return Score(
        float(np.sqrt(np.mean(error_mm[outline_mm > 0] ** 2))),
        float(error_mm[outline_mm > 0].mean()),
        float(np.sqrt(np.mean(error_mm[wanted_mm > 0] ** 2))),
        organ.lesion_removed(),
        float(beyond_mm3 / (wanted_mm.sum() * FIELD.cell_mm**2)),
        float((depth_mm - spared_mm(organ)).max(initial=0.0)),
        float((depth_mm - allowed_mm(limit_mm)).max()),
    )


def spared_mm(organ: Organ) -> Floats:
    """The depth at which the duct or the vessel begins."""
    return np.where(organ.duct, 0.0, organ.vessel_mm)


def allowed_mm(limit_mm: Floats) -> Floats:
    """On the organ's grid: the accepted depths, widened by what the registrations may be off."""
    reach = round(ASIDE_MM / FIELD.cell_mm)
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= reach
    widened_mm = ndimage.maximum_filter(limit_mm.astype(float), footprint=disc)
    return np.pad(widened_mm.repeat(2, axis=0).repeat(2, axis=1)[:-1, :-1], ON_FIELD[0].start)


def _with_margin(lesion_mm: Floats, margin_mm: float) -> Floats:
    """By distances in three dimensions, which is not how the guide does it."""
    depths_mm = np.arange(CELL_MM / 2, lesion_mm.max() + margin_mm + CELL_MM, CELL_MM)
    away_mm = ndimage.distance_transform_edt(depths_mm[:, None, None] >= lesion_mm, sampling=CELL_MM)
    return np.asarray((away_mm <= margin_mm).sum(axis=0) * CELL_MM)
