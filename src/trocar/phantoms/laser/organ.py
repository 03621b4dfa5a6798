"""The laser rig over tissue that is curved, uneven and breathing, with a tracker and a depth camera."""

import math

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Sample
from trocar.phantoms.laser.curved import CurvedTissue, Optics
from trocar.phantoms.laser.rig import FIELD_MM, LaserPhantom
from trocar.phantoms.laser.tissue import BEAM_RADIUS_MM, CELL_MM, RAYLEIGH_MM, Material, Path, Specimen

WORKING_DISTANCE_MM = 300.0
_DOME_RADIUS_MM, _TILT = 20.0, 0.25
_BREATH_S = 4.0
_TRACKER_S, _TRACKER_SD_MM = 0.025, 0.02
_CAMERA_S, _CAMERA_SD_MM, _PIXELS = 0.25, 0.05, (100, 160)
_DOWN = np.array([0.0, 0.0, -1.0])


class Organ(Specimen):
    """It takes paths in the scanner's frame, wherever it has moved to."""

    def __init__(
        self, material: Material, random: np.random.Generator, breath_mm: Floats, uneven: float
    ) -> None:
        self._breath_mm, self._uneven, self.time_s = breath_mm, uneven, 0.0
        super().__init__(material, FIELD_MM, random)
        self._grow()

    def shift_mm(self, time_s: float) -> Floats:
        """x, y, and away from the laser."""
        return self._breath_mm * math.sin(math.pi * time_s / _BREATH_S) ** 2

    def move_on(self) -> None:
        super().move_on()
        self._grow()

    def soften(self, factor: float) -> None:
        super().soften(factor)
        self.tissue.softness[:] *= factor

    @property
    def depth_mm(self) -> Floats:
        return self.tissue.depth_mm

    def depth_at(self, point_mm: Floats) -> float:
        return super().depth_at(point_mm - self.shift_mm(self.time_s)[:2])

    def deepest_along(self, path: Path) -> float:
        return float(self.depth_mm.max())

    def irradiate(self, start_s: float, end_s: float, power_w: float, path: Path, scan_s: float) -> None:
        arc_mm, *axes_mm = path.table
        count = 2 + int(2 * arc_mm[-1] / scan_s * (end_s - start_s) / CELL_MM)
        along_mm = arc_mm[-1] * np.abs(2 * (np.linspace(start_s, end_s, count) / scan_s % 1) - 1)
        across_mm = [np.interp(along_mm, arc_mm, axis) for axis in axes_mm]
        tips_mm = np.column_stack([*across_mm, np.full(count, WORKING_DISTANCE_MM)])
        self.tissue.fire(start_s, end_s, power_w, tips_mm - self.shift_mm(start_s) * (1, 1, -1), _DOWN)

    def _grow(self) -> None:
        y_mm, x_mm = (CELL_MM * (np.arange(count) - count // 2) for count in super().depth_mm.shape)
        height_mm = _TILT * x_mm - np.add.outer(y_mm**2, x_mm**2) / (2 * _DOME_RADIUS_MM)
        optics = Optics(BEAM_RADIUS_MM, WORKING_DISTANCE_MM, BEAM_RADIUS_MM / RAYLEIGH_MM)
        self.tissue = CurvedTissue(
            self._material, height_mm, CELL_MM, self._random, optics, self.softness, self._uneven
        )


class OrganPhantom(LaserPhantom):
    specimen: Organ

    def __init__(
        self, seed: int = 0, breath_mm: tuple[float, float, float] = (1.0, 2.0, 2.0), uneven: float = 0.15
    ) -> None:
        self._breath_mm, self._uneven = np.array(breath_mm), uneven
        self._tracker_s = self._camera_s = 0.0
        super().__init__(seed, video=False)

    def read(self, now: float) -> list[Sample]:
        samples, shift_mm = super().read(now), self.specimen.shift_mm(now)
        self.specimen.time_s = now
        if now >= self._tracker_s:
            self._tracker_s = now + _TRACKER_S - 1e-9
            self._outbox.append(Sample("tissue", now, shift_mm + self._random.normal(0.0, _TRACKER_SD_MM, 3)))
        if now >= self._camera_s:
            self._camera_s = now + _CAMERA_S
            y_mm, x_mm = (
                FIELD_MM[0] / _PIXELS[1] * (np.arange(count) - (count - 1) / 2) for count in _PIXELS
            )
            places_mm = np.stack(np.meshgrid(x_mm, y_mm), axis=-1).reshape(-1, 2) - shift_mm[:2]
            distances_mm = WORKING_DISTANCE_MM + shift_mm[2] - self.specimen.tissue.floor_at(places_mm)
            distances_mm += self._random.normal(0.0, _CAMERA_SD_MM, len(places_mm))
            self._outbox.append(Sample("surface", now, distances_mm.reshape(_PIXELS).astype(np.float32)))
        return samples

    def _fresh_specimen(self) -> Organ:
        return Organ(self._material, self._random, self._breath_mm, self._uneven)
