"""B-mode pictures of a liver with a lesion in it, under ribs. Everything moves by fractions of a pixel."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats

SIZE_PX, PIXEL_MM = 128, 0.6

_SHEETS, _SHEET_PX, _SLICE_MM = 8, 192, 3.0
_STRAIN_PER_MM = 0.003
_RIB_MM, _RIB_EDGE_MM, _BEHIND_RIB = 16.0, 3.0, 0.04
_NOISE, _NEEDLE_ECHO = 0.1, 12.0
_PIXELS = np.arange(SIZE_PX, dtype=np.float32)


class LiverPictures:
    """Places are across, down and out of the picture, in millimetres from its first pixel."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        vessels = rng.uniform([-55, -45, -10, 1.5, 0.15], [55, 45, 10, 4, 0.15], (26, 5))
        clear = np.hypot(vessels[:, 0], vessels[:, 1]) > 12
        lesion = [0, 0, 0, rng.uniform(5, 7), rng.choice([0.35, 3.0])]
        self._balls = np.vstack([vessels[clear], lesion])
        """From the lesion's centre, with radius and echo."""
        self._strain = rng.normal(0, _STRAIN_PER_MM, (2, 2))
        scatterers = rng.standard_normal((_SHEETS, _SHEET_PX, _SHEET_PX, 2), np.float32)
        sheets = np.array([cv2.GaussianBlur(sheet, (0, 0), 1.3, sigmaY=0.85) for sheet in scatterers])
        self._sheets = sheets / np.float32(sheets.std() * math.sqrt(2))

    def render(
        self, lesion_mm: Floats, inhaled_mm: float, ribs_mm: Sequence[float], needle_mm: Floats
    ) -> NDArray[np.uint8]:
        """The tissue stretches with `inhaled_mm`. `needle_mm` are points along a needle, one to a row."""
        stretch, lesion_px = np.eye(2) + inhaled_mm * self._strain, lesion_mm[:2] / PIXEL_MM
        echo = np.ones((SIZE_PX, SIZE_PX), np.float32)
        for *centre_mm, out_mm, radius_mm, level in self._balls.tolist():
            if (section_mm2 := radius_mm**2 - (out_mm + lesion_mm[2]) ** 2) > 0:
                centre_px = lesion_px + stretch @ centre_mm / PIXEL_MM
                _paint(echo, centre_px, math.sqrt(section_mm2) / PIXEL_MM, level)
        for point_mm in needle_mm[np.abs(needle_mm[:, 2]) < _SLICE_MM / 2]:
            _paint(echo, point_mm[:2] / PIXEL_MM, 1.0, _NEEDLE_ECHO)
        for rib_mm in ribs_mm:
            shade = (_RIB_MM / 2 - np.abs(_PIXELS * PIXEL_MM - rib_mm)) / _RIB_EDGE_MM + 0.5
            echo *= _BEHIND_RIB ** shade.clip(0, 1)

        # Speckle changes wholly as the tissue moves through one slice.
        sheet, between = divmod(float(lesion_mm[2]) / _SLICE_MM, 1)
        near, far = (self._sheets[(int(sheet) + step) % _SHEETS] for step in (0, 1))
        tissue = cv2.addWeighted(near, math.cos(between * np.pi / 2), far, math.sin(between * np.pi / 2), 0)
        placing = np.column_stack([stretch, lesion_px - stretch @ np.full(2, _SHEET_PX / 2)])
        field = cv2.warpAffine(tissue, placing, echo.shape, None, cv2.INTER_CUBIC, cv2.BORDER_WRAP)
        field = field * echo[..., None] + _NOISE * self._rng.standard_normal(field.shape, np.float32)
        level_db = 10 * np.log10(field[..., 0] ** 2 + field[..., 1] ** 2 + 1e-4)
        return np.asarray((120 + 4.5 * level_db).clip(0, 255), np.uint8)


def _paint(echo: NDArray[np.float32], centre_px: Floats, radius_px: float, level: float) -> None:
    """A disc with a soft edge."""
    column, row = centre_px.tolist()
    across, down = (
        slice(max(0, int(at - radius_px - 1)), max(0, int(at + radius_px + 3))) for at in (column, row)
    )
    inside = radius_px - np.hypot(_PIXELS[across] - column, _PIXELS[down, None] - row)
    echo[down, across] += (level - echo[down, across]) * (inside / 2 + 0.5).clip(0, 1)
