"""B-mode frames of a tumour under the probe. A strip of the array that presses too lightly goes dark."""

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.phantoms.rendering.bmode import Scanner, Slice, b_mode
from trocar.phantoms.scan.tissue import STRIPS

TUMOUR_MM, TUMOUR_RADII_MM = np.array([3.0, -2.0, -16.0]), np.array([9.0, 7.0, 6.0])
_DEPTH_MM, _PIXEL_MM = 30.0, 0.25
_COUPLED_MM, _SQUEEZED_MM = 0.3, 8.0
_AIR_DB, _BONE_DB = 45.0, 35.0


class Sonograph:
    def __init__(self, width_mm: float, rng: np.random.Generator) -> None:
        shape = round(_DEPTH_MM / _PIXEL_MM), round(width_mm / _PIXEL_MM)
        self._scanner = Scanner(
            width_mm, _DEPTH_MM, shape, frequency_mhz=9.0, beam_mm=0.6, dynamic_range_db=45
        )
        self._rng = rng

    @property
    def image_to_probe(self) -> Floats:
        (across_mm, down_mm), width_mm = self._scanner.spacing_mm, self._scanner.width_mm
        return np.array(
            [
                [across_mm, 0, 0, (across_mm - width_mm) / 2],
                [0, 0, across_mm, 0],
                [0, -down_mm, 0, -down_mm / 2],
                [0, 0, 0, 1],
            ]
        )

    def frame(self, probe_to_tissue: Floats, strips: Floats) -> NDArray[np.uint8]:
        across, down = self._scanner.grid_mm
        places = np.linspace(-0.5, STRIPS - 0.5, across.shape[1])
        indented_mm, bone = (
            np.interp(places, np.arange(STRIPS), sums / np.maximum(strips[0], 1e-12)) for sums in strips[1:]
        )
        # The tissue at the probe's face came from higher up; deep tissue has not moved.
        rest_down = down - np.float32(indented_mm.mean()) * np.exp(-down / np.float32(_SQUEEZED_MM))
        pose = probe_to_tissue.astype(np.float32)
        x, y, z = (pose[axis, 3] + pose[axis, 0] * across - pose[axis, 2] * rest_down for axis in range(3))
        parts = zip((x, y, z), TUMOUR_MM.tolist(), TUMOUR_RADII_MM.tolist(), strict=True)
        inside = sum(((part - middle) / radius) ** 2 for part, middle, radius in parts)
        echo = np.where(inside < 1, np.float32(4.0), np.float32(1.0))
        loss, mirror = np.zeros_like(echo), np.zeros_like(echo)
        loss[2] = (_AIR_DB * np.exp(-indented_mm / _COUPLED_MM) + _BONE_DB * bone) / _PIXEL_MM
        mirror[1] = 12 * bone + 3
        cosine, sine = pose[:2, 0] / np.hypot(*pose[:2, 0])
        along_mm = float(cosine * pose[1, 3] - sine * pose[0, 3])
        return b_mode(
            Slice(echo, cosine * x + sine * y, -z, along_mm, loss, mirror), self._scanner, self._rng
        )
