"""What a scan has seen: the cells that were imaged in good contact, and the growing volume."""

import bisect
import math
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.samples import Sample
from trocar.core.supervisor import Tick
from trocar.formats.volumes import Volume
from trocar.procedures.scan.landmarks import Finding
from trocar.procedures.scan.planning import Plan, as_uv, imaged_strip
from trocar.procedures.scan.reconstruction_settings import HoleFilling, ReconstructionSettings
from trocar.procedures.scan.reconstructor import Grid, Reconstructor
from trocar.procedures.scan.surface import Surface

OUTSIDE, KEPT_OUT, WANTED, IMAGED = range(4)
_SHOWN_CELLS, _PREVIEW_VOXELS = 48, 48
PREVIEW_DEPTH_MM = 40.0
_HISTORY_S = 1.0


class Coverage:
    def __init__(self, surface: Surface, plan: Plan, width_mm: float) -> None:
        self._surface = surface
        self._strip = as_uv(imaged_strip(surface, width_mm, plan.heading_rad))
        self._cells = np.select([plan.wanted, surface.region], [WANTED, KEPT_OUT], OUTSIDE).astype(np.int8)
        self._count = plan.asked_cells
        shown = ((np.arange(_SHOWN_CELLS) + 0.5) * len(self._cells) / _SHOWN_CELLS).astype(int)
        self._shown = np.ix_(shown, shown)
        self.share, self.map = 0.0, self._cells[self._shown]

    def mark(self, uv_mm: Floats) -> None:
        cells = self._surface.cell_of(self._strip + uv_mm)
        before = self._cells[cells]
        self._cells[cells] = np.where(before == WANTED, IMAGED, before)

    def clear(self) -> None:
        self._cells[self._cells == IMAGED] = WANTED

    def summarise(self) -> None:
        self.share, self.map = (
            float(np.count_nonzero(self._cells == IMAGED) / self._count),
            self._cells[self._shown],
        )


class Preview:
    """A coarse volume under the centre of the patch, shown as a level section and an upright one."""

    def __init__(self, surface: Surface, image_to_probe: Floats, lag_s: float) -> None:
        self._image_to_probe, self._lag_s = image_to_probe, lag_s
        self._base_to_grid = np.linalg.inv(surface.pose(0, 0, 0, math.pi / 2)).astype(float)
        points = frames.apply(self._base_to_grid, surface.cells.points_mm[surface.surroundings])
        half_mm = np.abs(points[:, :2]).max()
        self.voxel_mm = voxel_mm = float(max(2 * half_mm, PREVIEW_DEPTH_MM) / _PREVIEW_VOXELS)
        size = (_PREVIEW_VOXELS, _PREVIEW_VOXELS, math.ceil(PREVIEW_DEPTH_MM / voxel_mm))
        corner_mm = -voxel_mm * (_PREVIEW_VOXELS - 1) / 2
        self._grid = Grid((corner_mm, corner_mm, -voxel_mm * (size[2] - 1)), size)
        self.clear()
        self._stride = max(1, int(0.7 * voxel_mm / np.linalg.norm(image_to_probe[:3, 0])))
        self._times: deque[float] = deque()
        self._poses: deque[Floats] = deque()
        self.depth_mm = 15.0
        """Of the level section, below the centre."""
        self.summarise()

    def clear(self) -> None:
        self._volume = Reconstructor(ReconstructionSettings(output_spacing=(self.voxel_mm,) * 3), self._grid)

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

    def summarise(self) -> None:
        layers = self._volume.grid.size[2]
        layer = min(max(layers - 1 - round(self.depth_mm / self.voxel_mm), 0), layers - 1)
        self.level = _picture(self._volume.section(layer))
        self.upright = _picture(self._volume.section((slice(None), _PREVIEW_VOXELS // 2)))


def _picture(section: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(section[::-1].clip(0, 255).astype(np.uint8))


class Frames(NamedTuple):
    """Those taken in good contact, between which the tissue did not shift."""

    images: list[NDArray[Any]]
    poses: list[Floats]
    left_out: int
    """How many others there were."""
    unchecked: int
    """How many of the last were followed by no check of the tissue's place."""

    def notes(self) -> list[str]:
        shifted = f"The tissue shifted, or may have, so {self.left_out} frames are left out."
        unchecked = f"The run ended before it had checked the last {self.unchecked} frames for a shift."
        return [shifted] * bool(self.left_out) + [unchecked] * bool(self.unchecked)


def steady_frames(ticks: Iterable[Tick]) -> Frames:
    """A shift parts a scan. The longest part is taken, up to its last check that found the tissue still."""
    parts: list[list[tuple[NDArray[Any], Floats]]] = [[]]
    pending: list[tuple[NDArray[Any], Floats]] = []
    count, finding = 0, None
    for tick in ticks:
        readings = tick.outcome.readings
        if (pose := readings.get("image_to_mesh")) is not None:
            image = [each for each in tick.samples if each.stream == "image"][-1].value
            pending.append((np.asarray(image), np.asarray(pose)))
            count += 1
        if "tissue" not in readings:
            continue
        if (finding := readings["tissue"]) == Finding.STILL:
            parts[-1] += pending
        elif finding != Finding.DOUBTFUL:
            parts.append([])
        if finding != Finding.DOUBTFUL:
            pending = []
    if not count:
        raise InputError("no frame was taken in contact", "Wire the input 'image', and set image_to_probe")
    pending = [] if finding == Finding.DOUBTFUL else pending
    parts[-1] += pending
    if not (kept := max(reversed(parts), key=len)):
        raise InputError("the tissue shifted before any frame had been checked", "Scan it again")
    images, poses = map(list, zip(*kept, strict=True))
    return Frames(images, poses, count - len(kept), len(pending) * (kept is parts[-1]))


def volume_of(ticks: Iterable[Tick], spacing_mm: float = 0.5) -> Volume:
    """The volume, in the mesh's frame, of a scan's `steady_frames`."""
    return compounded(steady_frames(ticks), spacing_mm)


def compounded(taken: Frames, spacing_mm: float = 0.5) -> Volume:
    images, poses = taken.images, taken.poses
    settings = ReconstructionSettings(
        output_spacing=(spacing_mm,) * 3, interpolation="LINEAR", hole_filling=[HoleFilling(type="STICK")]
    )
    volume = Reconstructor(settings, Grid.around(np.array(poses), images[0].shape, settings), exact_mean=True)
    for image, pose in zip(images, poses, strict=True):
        volume.add(image, pose)
    return volume.volume()
