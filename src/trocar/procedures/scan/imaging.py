"""The volume of a recorded scan, from the frames between which the tissue kept still."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.supervisor import Tick
from trocar.formats.volumes import Volume
from trocar.procedures.scan.landmarks import Finding
from trocar.ultrasound.reconstruction_settings import HoleFilling, ReconstructionSettings
from trocar.ultrasound.reconstructor import Grid, Reconstructor


class Frames(NamedTuple):
    """Those taken in good contact, between which the tissue did not shift."""

    images: list[NDArray[Any]]
    poses: list[Floats]
    left_out: int
    """How many others there were."""
    unchecked: int
    """How many of the last were followed by no check of the tissue's place."""

    def volume(self, spacing_mm: float = 0.5) -> Volume:
        settings = ReconstructionSettings(
            output_spacing=(spacing_mm,) * 3, interpolation="LINEAR", hole_filling=[HoleFilling(type="STICK")]
        )
        grid = Grid.around(np.array(self.poses), self.images[0].shape, settings)
        reconstructor = Reconstructor(settings, grid, exact_mean=True)
        for image, pose in zip(self.images, self.poses, strict=True):
            reconstructor.add(image, pose)
        return reconstructor.volume()

    def notes(self) -> list[str]:
        shifted = (
            f"The tissue may have shifted, or the scan began afresh: {self.left_out} frames are left out."
        )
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
        raise InputError("no frame was taken in contact", "Sweep, with the input 'image' and image_to_probe")
    pending = [] if finding == Finding.DOUBTFUL else pending
    parts[-1] += pending
    if not (kept := max(reversed(parts), key=len)):
        raise InputError("the tissue shifted before any frame had been checked", "Scan it again")
    images, poses = map(list, zip(*kept, strict=True))
    return Frames(images, poses, count - len(kept), len(pending) * (kept is parts[-1]))


def volume_of(ticks: Iterable[Tick], spacing_mm: float = 0.5) -> Volume:
    """The volume, in the mesh's frame, of a scan's `steady_frames`."""
    return steady_frames(ticks).volume(spacing_mm)
