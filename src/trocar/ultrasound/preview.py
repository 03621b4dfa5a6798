"""A coarse volume that grows while a surface is swept."""

import bisect
import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.samples import Sample
from trocar.geometry.surface.surface import Surface
from trocar.ultrasound.reconstruction_settings import ReconstructionSettings
from trocar.ultrasound.reconstructor import Grid, Reconstructor

_VOXELS, _HISTORY_S = 48, 1.0


class Preview:
    """A coarse volume under the centre of the patch, shown as a level section and an upright one."""

    def __init__(self, surface: Surface, image_to_probe: Floats, lag_s: float, deepest_mm: float) -> None:
        self._image_to_probe, self._lag_s = image_to_probe, lag_s
        self._base_to_grid = np.linalg.inv(surface.pose(0, 0, 0, math.pi / 2)).astype(float)
        points = frames.apply(self._base_to_grid, surface.cells.points_mm[surface.surroundings])
        half_mm = np.abs(points[:, :2]).max()
        self._voxel_mm = voxel_mm = float(max(2 * half_mm, deepest_mm) / _VOXELS)
        size = (_VOXELS, _VOXELS, math.ceil(deepest_mm / voxel_mm))
        corner_mm = -voxel_mm * (_VOXELS - 1) / 2
        self._grid = Grid((corner_mm, corner_mm, -voxel_mm * (size[2] - 1)), size)
        self.clear()
        self._stride = max(1, int(0.7 * voxel_mm / np.linalg.norm(image_to_probe[:3, 0])))
        self._times: deque[float] = deque()
        self._poses: deque[Floats] = deque()
        self.depth_mm = 15.0
        """Of the level section, below the centre."""

    def clear(self) -> None:
        self._volume = Reconstructor(ReconstructionSettings(output_spacing=(self._voxel_mm,) * 3), self._grid)

    def note(self, time_s: float, probe_to_tissue: Floats) -> None:
        """Call often while the probe is in good contact."""
        self._times.append(time_s)
        self._poses.append(probe_to_tissue)
        while self._times[0] < time_s - _HISTORY_S:
            self._times.popleft(), self._poses.popleft()

    def add(self, frame: Sample, within_s: float) -> Floats | None:
        """Put in a frame and say where, in the base's frame, unless the probe was off the tissue then."""
        taken_s = frame.time_s - self._lag_s
        index = bisect.bisect_left(self._times, taken_s - within_s / 2)
        if index == len(self._times) or self._times[index] > taken_s + within_s:
            return None
        placed: Floats = self._poses[index] @ self._image_to_probe
        # One type for all frames, or the first of another would stall the loop while its kernel compiles.
        pixels = np.asarray(frame.value)[:: self._stride, :: self._stride].astype(np.float32)
        self._volume.add(pixels, self._base_to_grid @ placed * (self._stride, self._stride, 1, 1))
        return placed

    def sections(self) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        layers = self._volume.grid.size[2]
        layer = min(max(layers - 1 - round(self.depth_mm / self._voxel_mm), 0), layers - 1)
        return _picture(self._volume.section(layer)), _picture(self._volume.section(np.s_[:, _VOXELS // 2]))


def _picture(section: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(section[::-1].clip(0, 255).astype(np.uint8))
