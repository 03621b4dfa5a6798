"""Beside the loop: the ultrasound volume with what it shows, and the surface from a stereo pair."""

from collections.abc import Mapping, Sequence

import numpy as np

from trocar.core import frames as transforms
from trocar.core.arrays import Floats
from trocar.core.guide import Reading
from trocar.core.samples import Sample
from trocar.procedures.resection.calibration import FIELD, Parts
from trocar.procedures.resection.interface import DEEPEST_MM
from trocar.procedures.resection.settings import Settings
from trocar.procedures.resection.stages import Stage
from trocar.ultrasound.superficial import Subsurface
from trocar.vision.reconstruction import StereoCamera

_PAIRED_S = 0.02


class Sight:
    def __init__(self, parts: Parts, settings: Settings) -> None:
        self._fluid_share = settings.fluid_share
        self._volume, self._scans = Subsurface(FIELD.x_mm, FIELD.y_mm, DEEPEST_MM), 1.0
        self._eyes: dict[str, Sample] = {}
        self._camera: StereoCamera | None = None
        if parts.stereo and parts.camera_to_tracker and settings.measure == "stereo":
            self._camera = StereoCamera(parts.stereo.calibration(), without_glints=True)
            self._camera_to_tissue = np.linalg.inv(parts.tissue_to_tracker()) @ parts.camera_to_tracker

    def see(self, frames: Mapping[str, Sample], readings: Mapping[str, Reading]) -> Sequence[Sample]:
        stage, image = readings.get("stage"), frames.get("scan.image")
        if stage == Stage.MEASURE.word and self._camera:
            self._eyes |= {name: frames[name] for name in ("left", "right") if name in frames}
            return self._surface(self._camera)
        if image is None:
            return ()
        if isinstance(scans := readings.get("scans"), float) and scans != self._scans:
            self._volume, self._scans = Subsurface(FIELD.x_mm, FIELD.y_mm, DEEPEST_MM), scans
        if readings.get("frame_s") == image.time_s:
            self._volume.add(np.asarray(image.value), np.asarray(readings["image_to_tissue"]))
        at_mm = readings.get("lesion_at_mm")
        if stage == Stage.OUTLINE.word:
            return self._findings(image.time_s, at_mm if isinstance(at_mm, np.ndarray) else None)
        return ()

    def _findings(self, time_s: float, at_mm: Floats | None) -> list[Sample]:
        levels = self._volume.levels()
        found = self._volume.findings(levels, self._fluid_share, at_mm)
        white = max(255.0, float(np.nan_to_num(levels).max()))
        grey = (np.nan_to_num(levels) * (255 / white)).astype(np.uint8)
        return [
            Sample("volume", time_s, grey.reshape(-1, grey.shape[2])),
            Sample("findings", time_s, np.vstack(found).clip(0, DEEPEST_MM).astype(np.float32)),
        ]

    def _surface(self, camera: StereoCamera) -> list[Sample]:
        """Its points are in the tissue's frame as that lies at rest."""
        left, right = self._eyes.get("left"), self._eyes.get("right")
        if left is None or right is None or abs(left.time_s - right.time_s) > _PAIRED_S:
            return []
        self._eyes = {}
        seen_mm = camera.reconstruct(left.value, right.value).points_mm().reshape(-1, 3)
        points_mm = transforms.apply(self._camera_to_tissue, seen_mm[np.isfinite(seen_mm[:, 2])])
        points_mm = points_mm[np.abs(points_mm).max(axis=1) < 2 * FIELD.x_mm[-1]]
        return (
            [Sample("surface", left.time_s, _thinned(points_mm).astype(np.float32))] if len(points_mm) else []
        )


def _thinned(points_mm: Floats) -> Floats:
    """The mean of those over each cell."""
    keys = np.rint(points_mm[:, :2] / FIELD.cell_mm) @ [1, 1e4]
    _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(cells, axis) / counts for axis in points_mm.T])
