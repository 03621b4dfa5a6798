"""What a measured crater teaches: whether it can be believed, then the rate, then each cell's depth."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from trocar.core.arrays import Bools, Floats
from trocar.models.ablation.area.depths import DEPTH, OWN, SHARED, SINCE, TOTAL, UNCOVERED, UNCUT_MM, Depths
from trocar.models.ablation.area.relief import WHOLE, Relief
from trocar.models.ablation.tracking import CREDIBLE_SDS, HARDEST

_PATCH_MM = 0.5
"""A measurement's errors are taken to be alike over this distance."""
_SMOOTHING, _UNRESOLVED = 0.25, 0.15
"""A measurement is smoothed over this share of the beam's radius, which hides this share of the roughness."""
_REPEATS = 4
"""Measuring again helps this many times at most, since some of the error repeats."""
_INCREDIBLE_SHARE, _LONE = 0.2, 0.15
_UNDOSED_MM = 1e-4
_TELLING = 0.2
"""A measurement covers its dose's conditions once it gives their rate to this relative SD."""


class Survey(NamedTuple):
    excess_mm: Floats
    """How much deeper each cell was found than was thought."""
    seen: Bools
    sd_mm: Floats | float
    offset_sd_mm: float

    @classmethod
    def of(
        cls, points_mm: Floats, relief: Relief, floor_mm: Floats, sd_mm: float, offset_sd_mm: float
    ) -> "Survey":
        points_mm, shape = points_mm[np.isfinite(points_mm).all(axis=1)], floor_mm.shape
        cells = relief.cells_of(points_mm)
        inside = ((cells >= 0) & (cells < shape)).all(axis=1)
        points_mm, flat = points_mm[inside], np.ravel_multi_index(tuple(cells[inside].T), shape)
        counts = np.bincount(flat, minlength=floor_mm.size).reshape(shape)
        deeper_mm = np.bincount(flat, relief.at(floor_mm, points_mm) - points_mm[:, 2], counts.size)
        return cls(deeper_mm.reshape(shape) / np.maximum(counts, 1), counts > 0, sd_mm, offset_sd_mm)

    def sharpened(self, depths: Depths, blur_mm: float) -> "Survey":
        """A sensor that blurs reads a narrow cut as shallow. What it must miss is put back, and doubted."""
        missed_mm = depths.cells[DEPTH] - ndimage.gaussian_filter(
            depths.cells[DEPTH], blur_mm / depths.cell_mm
        )
        return self._replace(excess_mm=self.excess_mm + missed_mm, sd_mm=np.hypot(self.sd_mm, missed_mm))


def screened(depths: Depths, survey: Survey) -> tuple[Survey, Bools, bool]:
    """The cells that count, those of them that are incredibly deep, and whether the whole is credible."""
    seen, depth_mm = survey.seen, depths.cells[DEPTH]
    found_mm, noise_mm2 = depth_mm + survey.excess_mm, survey.sd_mm**2 + survey.offset_sd_mm**2
    shallow = seen & (found_mm < depths.bound_mm(depths.cells, WHOLE, -CREDIBLE_SDS, noise_mm2))
    deep = seen & (found_mm > depths.bound_mm(depths.cells, WHOLE, CREDIBLE_SDS, noise_mm2))
    # A lone point among credible neighbours is a stray of the sensor.
    stray = deep & (_around(deep, depths.cell_mm) < _LONE * _around(seen, depths.cell_mm))
    deep &= ~stray
    cut = seen & (depth_mm >= depth_mm[seen].max(initial=0.0) / 2)
    flooded = np.sum(shallow & cut) > _INCREDIBLE_SHARE * cut.sum()
    counted = deep if flooded else seen & ~shallow & ~stray
    credible = not flooded and deep.sum() <= _INCREDIBLE_SHARE * cut.sum()
    return survey._replace(seen=counted), deep, bool(credible)


def deepening(depths: Depths, survey: Survey, blur_mm: float) -> tuple[bool, bool]:
    """Whether the crater is seen to have deepened with its dose; and if not, whether noise may explain that.

    A sensor that has stuck, or has the wrong unit, is credible in each cell after each short cut. Believed
    every time, it would hide any depth. So the cells are taken together, and what shows nothing is left out.
    """
    cells, seen, blur = depths.cells, survey.seen, blur_mm / depths.cell_mm
    since_mm = ndimage.gaussian_filter(cells[SINCE], blur)
    thought_mm = ndimage.gaussian_filter(depths.field.rate * cells[SINCE], blur)
    trust = _counts(seen, depths.cell_mm) / _noise_mm2(depths, survey)
    offset_mm2 = survey.offset_sd_mm**2 / (1 + survey.offset_sd_mm**2 * trust.sum())
    weights = trust * (since_mm - offset_mm2 * np.sum(trust * since_mm))
    dosed, missing = float(np.sum(weights * since_mm)), -float(np.sum(weights * survey.excess_mm))
    if (
        since_mm[seen].max(initial=0.0) < _UNDOSED_MM
        or np.sum(weights * thought_mm) - missing >= HARDEST * dosed
    ):
        return True, True
    return False, missing < CREDIBLE_SDS * dosed**0.5


def learn_rate(depths: Depths, survey: Survey) -> tuple[Survey, bool]:
    """Gives what the new rate and the offset leave unexplained, and whether the rate is now known."""
    cells, field, seen = depths.cells, depths.field, survey.seen
    since_mm, found_mm = cells[SINCE], cells[DEPTH] + survey.excess_mm
    anchor_mm, weights = cells[DEPTH] - field.rate * since_mm, seen * (since_mm**2 + 1e-30)
    share = float(np.average(cells[UNCOVERED] / np.maximum(since_mm, 1e-9), weights=weights))
    field.loosen(depths.doubt.uncovered * share, float(np.average(since_mm, weights=weights)))
    cells[UNCOVERED] = np.maximum(cells[UNCOVERED] - share * since_mm, 0.0)

    noise_mm2, counts = _noise_mm2(depths, survey), _counts(seen, depths.cell_mm)
    offset_mm, offset_mm2 = field.learn(
        since_mm, found_mm - anchor_mm, noise_mm2, counts, survey.offset_sd_mm
    )
    cells[DEPTH] = anchor_mm + field.rate * since_mm
    known = since_mm[seen].max() > UNCUT_MM and np.average(field.log_variance, weights=weights) < _TELLING**2
    return Survey(found_mm - offset_mm - cells[DEPTH], seen, survey.sd_mm, offset_mm2**0.5), bool(known)


def anchor(depths: Depths, survey: Survey, radius_mm: float, surprising: Bools) -> None:
    """Each cell that was seen goes on from the blend of its estimate and its measurement."""
    cells, blur = depths.cells, max(_SMOOTHING * radius_mm / depths.cell_mm, 0.5)
    excess_mm = ndimage.gaussian_filter(survey.seen * survey.excess_mm, blur)
    excess_mm /= np.maximum(ndimage.gaussian_filter(survey.seen.astype(float), blur), 1e-12)
    # Whatever the reason for an incredible depth, the tissue is gone.
    excess_mm = np.where(surprising, np.maximum(excess_mm, survey.excess_mm), excess_mm)
    shared_mm, own_mm2 = (
        depths.shared_mm(cells, WHOLE),
        depths.own_mm2(cells, WHOLE) + surprising * excess_mm**2,
    )
    before_mm2, noise_mm2 = shared_mm**2 + own_mm2 + 1e-12, survey.sd_mm**2 + survey.offset_sd_mm**2
    kept = np.maximum(
        noise_mm2 / (before_mm2 + noise_mm2), np.minimum(noise_mm2 / _REPEATS / before_mm2, 1.0)
    )
    depth_mm, nothing = np.maximum(cells[DEPTH] + (1 - kept) * excess_mm, 0.0), np.zeros(kept.shape)
    own_mm2 = kept * own_mm2 + _UNRESOLVED * (1 - kept) * cells[OWN]
    near = ndimage.maximum_filter(survey.seen, 2 * round(blur) + 1)
    depths.cells = np.where(
        near, [depth_mm, cells[TOTAL], nothing, nothing, np.sqrt(kept) * shared_mm, own_mm2], cells
    )


def _noise_mm2(depths: Depths, survey: Survey) -> Floats:
    """The variance of each cell's excess that neither the rate nor the offset explains."""
    return np.asarray(survey.sd_mm**2 + depths.own_mm2(depths.cells, WHOLE) + depths.cells[SHARED] ** 2)


def _counts(seen: Bools, cell_mm: float) -> Floats:
    """The share of an independent measurement that each cell is."""
    return np.asarray(seen / np.maximum(_around(seen, cell_mm), 1))


def _around(chosen: Bools, cell_mm: float) -> Floats:
    """How many chosen cells are in the patch about each cell."""
    size = 2 * round(_PATCH_MM / cell_mm / 2) + 1
    return np.asarray(np.rint(size**2 * ndimage.uniform_filter(chosen.astype(float), size, mode="constant")))
