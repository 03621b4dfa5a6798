"""What lies just under an organ's surface: a lesion that reaches it, vessels, and a cavity.

Depth is measured from the probe's face, so neither the dent nor an error in the arm's height enters it.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.formats.volumes import Volume
from trocar.ultrasound.outline_volumes import outline_volume
from trocar.ultrasound.reconstruction_settings import ReconstructionSettings
from trocar.ultrasound.reconstructor import Grid, Reconstructor

_COUPLED_SHARE = 0.75
"""A scan line that is darker than this, against the frame's brighter ones, did not touch the tissue."""
_SPECKLE_MM, _BRIDGED_MM, _RINGING_MM, _SEED_DEPTH_MM, _SEED_BLUR_MM = 0.25, 0.6, 0.4, 1.2, 1.2
_LEAST_WEIGHT = 0.1


class Findings(NamedTuple):
    """Maps by y and x, of depths under the surface."""

    lesion_mm: Floats
    """Of the lesion's floor; 0 where there is none."""
    fluid_mm: Floats
    """Of the shallowest blood or other fluid; infinite where there is none, and 0 where nothing was seen."""
    cavity_mm: Floats
    """Of the floor of fluid that is open to the surface."""


class Subsurface:
    """A volume by depth, y and x, over a grid that is centred on the surface's own frame."""

    def __init__(self, x_mm: Floats, y_mm: Floats, deepest_mm: float) -> None:
        self._x_mm, self._y_mm, self._cell_mm = x_mm, y_mm, float(x_mm[1] - x_mm[0])
        size = len(x_mm), len(y_mm), round(deepest_mm / self._cell_mm)
        grid = Grid((float(x_mm[0]), float(y_mm[0]), self._cell_mm / 2), size)
        settings = ReconstructionSettings(output_spacing=(self._cell_mm,) * 3, interpolation="LINEAR")
        self._reconstructor = Reconstructor(settings, grid)
        self._reconstructor.add(np.full((2, 2), np.nan, np.float32), np.eye(4))  # Only compiles the kernel.

    def add(self, image: NDArray[Any], image_to_surface: Floats) -> None:
        """The picture's top edge is the probe's face, and z points out of the tissue."""
        pixels = (image if image.ndim == 2 else image[..., :3].mean(axis=2)).astype(np.float32)
        lines = ndimage.uniform_filter1d(np.percentile(pixels, 70, axis=0), 5)
        pixels[:, lines < _COUPLED_SHARE * np.percentile(lines, 75)] = np.nan
        flattened, row_mm = image_to_surface.copy(), np.linalg.norm(image_to_surface[:3, 1])
        flattened[2] = 0, row_mm, 0, row_mm / 2
        self._reconstructor.add(pixels, flattened)

    def levels(self) -> NDArray[np.float32]:
        """With speckle smoothed and narrow gaps bridged. NaN where the probe has not been."""
        weights = np.minimum(self._reconstructor.weights, 1)
        sums = np.nan_to_num(self._reconstructor.volume().voxels.astype(np.float32)) * weights
        levels = np.full(sums.shape, np.nan, np.float32)
        for blur_mm in (_BRIDGED_MM, _SPECKLE_MM):
            sigmas = np.array([_SPECKLE_MM / 2, blur_mm, blur_mm]) / self._cell_mm
            total, weight = (ndimage.gaussian_filter(each, sigmas) for each in (sums, weights))
            np.divide(total, weight, out=levels, where=weight > _LEAST_WEIGHT)
        ringing = round(_RINGING_MM / self._cell_mm)  # The face's own echo hides these.
        levels[:ringing] = levels[ringing]
        return levels

    def findings(self, levels: NDArray[np.float32], fluid_share: float, at_mm: Floats | None) -> Findings:
        """Fluid is darker than `fluid_share` of the tissue. Without `at_mm`, the clearest lesion is taken."""
        seen = np.isfinite(levels).all(axis=0)
        if not seen.any():
            return Findings(*np.zeros((3, *seen.shape)))
        usual = float(np.median(levels[:, seen]))
        is_fluid = levels < fluid_share * usual
        fluid_mm = np.where(is_fluid.any(axis=0), is_fluid.argmax(axis=0) * self._cell_mm, np.inf)
        cavity_mm = np.cumprod(is_fluid, axis=0).sum(axis=0) * self._cell_mm
        # A vessel's blurred wall would pass for a dark lesion.
        solid = np.where(ndimage.binary_dilation(is_fluid, iterations=2) | ~seen, usual, levels)
        lesion_mm = self._lesion(solid, self._clearest(solid - usual) if at_mm is None else at_mm)
        return Findings(lesion_mm, np.where(seen, fluid_mm, 0.0), cavity_mm)

    def _clearest(self, contrast: NDArray[Any]) -> Floats:
        top = contrast[: round(_SEED_DEPTH_MM / self._cell_mm)].mean(axis=0)
        blurred = np.abs(ndimage.gaussian_filter(top, _SEED_BLUR_MM / self._cell_mm, mode="constant"))
        pieces, _ = ndimage.label(blurred >= 0.7 * blurred.max())
        rows, columns = np.nonzero(pieces == pieces.flat[blurred.argmax()])
        return np.array([self._x_mm[columns].mean(), self._y_mm[rows].mean()])

    def _lesion(self, levels: NDArray[np.float32], at_mm: Floats) -> Floats:
        """With its mirror image above the surface, it has tissue all round it, as an outline needs."""
        index_to_mm = np.diag([self._cell_mm] * 3 + [1.0])
        index_to_mm[:3, 3] = self._x_mm[0], self._y_mm[0], (0.5 - len(levels)) * self._cell_mm
        mirrored = Volume(np.concatenate([levels[::-1], levels]), index_to_mm)
        with suppress(InputError):
            inside = outline_volume(mirrored, at=[*at_mm, 0.0]).mask.voxels
            return np.asarray(inside.sum(axis=0) * self._cell_mm / 2, float)
        return np.zeros(levels.shape[1:])
