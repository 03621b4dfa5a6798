"""Viscoelastic tissue as a bed of springs under the probe's face, taken straight from the true mesh."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from trocar.core.arrays import Bools, Floats, Ints, kernel
from trocar.geometry.surface.planning import SLICE_MM
from trocar.geometry.surface.samples import Samples
from trocar.phantoms.respiration import SteadyBreathing
from trocar.phantoms.scan.anatomy import waves
from trocar.phantoms.tissue import elastic_load
from trocar.procedures.scan.site import Probe

BONE_N_MM, VARIATION, FRICTION = 40.0, 0.3, 0.1
STRIPS = 8
_VARIATION_LENGTHS_MM = (40.0, 60.0)
_RELAXING_SHARE, _RELAXING_S, _VISCOUS_S, _SHEAR_N_MM = 0.4, 0.4, 0.003, 1.0
_REGATHER_MM, _NEAR_MM = 1.5, 6.0
_BREATH_TILT = (0.12, 0.12, 0.985)
_IMAGING_N = 0.1


class TissueKind(NamedTuple):
    stiffness_n_mm: float
    """Of the whole probe's face, once the tissue has relaxed."""
    breathing_mm: float
    """From the lowest to the highest, 15 times a minute."""


KINDS = {
    "brain": TissueKind(stiffness_n_mm=0.3, breathing_mm=0.0),
    "abdomen": TissueKind(stiffness_n_mm=1.5, breathing_mm=8.0),
    "muscle": TissueKind(stiffness_n_mm=3.0, breathing_mm=0.0),
}


class Tissue:
    """Everything is in the frame of the patch's centre, whose z is the normal there."""

    def __init__(self, samples: Samples, kind: TissueKind, probe: Probe, rng: np.random.Generator) -> None:
        self.samples = samples
        varied = 1 + VARIATION * waves(samples.points_mm, _VARIATION_LENGTHS_MM, 2, rng)
        self.stiffness_n_mm = kind.stiffness_n_mm * varied
        self.imaged = np.zeros(len(varied), bool)
        self.breathing, self.rising = SteadyBreathing(kind.breathing_mm, rng), np.array(_BREATH_TILT)
        self._face_mm = probe.width_mm / 2, probe.thickness_mm / 2
        self._tree = KDTree(samples.points_mm)
        self._near, self._gathered_at = np.zeros(0, np.int64), [math.inf] * 3
        self._memory = np.zeros(9)
        self.force_n, self.normal = np.zeros(3), np.zeros(3)
        """On the probe; and the mean normal under its face."""
        self.strips = np.zeros((3, STRIPS))
        """Along the array: the area under each strip, and its sums of indentation and of bone."""

    @property
    def felt_n_mm(self) -> float:
        """The stiffness that the probe meets now, in a push too quick for the tissue to relax."""
        return (1 + _RELAXING_SHARE) * float(self._memory[8])

    def harden(self, centre_mm: Floats, inner_mm: float, outer_mm: float) -> None:
        """Turn a ring into bone."""
        away_mm = np.linalg.norm(self.samples.points_mm - centre_mm, axis=1)
        self.stiffness_n_mm[(inner_mm <= away_mm) & (away_mm <= outer_mm)] = BONE_N_MM

    def press(self, probe_to_tissue: Floats, step_s: float) -> None:
        """Advance by a step, with the probe there."""
        tip_mm = probe_to_tissue[:3, 3]
        if math.dist(tip_mm.tolist(), self._gathered_at) > _REGATHER_MM:
            self._gather(probe_to_tissue)
        state = self._memory, self.force_n, self.normal, self.strips, self.imaged
        points_mm, normals, areas_mm2 = self.samples
        _press(
            points_mm,
            normals,
            areas_mm2,
            self.stiffness_n_mm,
            self._near,
            probe_to_tissue,
            self._face_mm,
            step_s,
            *state,
        )

    def _gather(self, pose: Floats) -> None:
        self._gathered_at = pose[:3, 3].tolist()
        reach_mm = math.hypot(*self._face_mm) + _NEAR_MM
        gap_mm = self._tree.query(pose[:3, 3])[0]
        self._near = np.array(
            self._tree.query_ball_point(pose[:3, 3], math.hypot(reach_mm, gap_mm)), np.int64
        )


@kernel(fastmath=True)
def _press(
    points: Floats,
    normals: Floats,
    areas: Floats,
    stiffness: Floats,
    near: Ints,
    pose: Floats,
    face_mm: tuple[float, float],
    step_s: float,
    memory: Floats,
    force: Floats,
    normal: Floats,
    strips: Floats,
    imaged: Bools,
) -> None:
    """`memory`: the elastic force and its relaxed part, the friction, the last tip, and the stiffness."""
    total = elastic = touching = 0.0
    pushed, sums = np.zeros(3), np.zeros(3)
    strips[:] = 0.0
    for place in range(len(near)):
        index = int(near[place])
        x = y = depth = facing = 0.0
        for axis in range(3):
            off = points[index, axis] - pose[axis, 3]
            x, y, depth = x + off * pose[axis, 0], y + off * pose[axis, 1], depth + off * pose[axis, 2]
            facing += normals[index, axis] * pose[axis, 2]
        across, along = x / face_mm[0], y / face_mm[1]
        if facing <= 0:
            continue
        # The faint skirt stands in for the tissue where the mesh has a hole, since the patient has none.
        skirt = 1e-3 / (1 + across**2 + along**2) ** 3
        weight = areas[index] * facing * (max(1 - across**4, 0.0) ** 2 * max(1 - along**4, 0.0) ** 2 + skirt)
        spring = elastic_load(weight * stiffness[index], depth, 0.0)
        total, elastic = total + weight, elastic + spring
        touching += weight * stiffness[index] * (depth > 0)
        for axis in range(3):
            pushed[axis] += spring * normals[index, axis]
            sums[axis] += weight * normals[index, axis]
        if abs(across) < 1:
            strip = int((across + 1) / 2 * STRIPS)
            strips[0, strip] += weight
            strips[1, strip] += weight * max(depth, 0.0)
            strips[2, strip] += weight * (stiffness[index] == BONE_N_MM)
            imaged[index] |= abs(y) < SLICE_MM / 2 and memory[0] > _IMAGING_N
    elastic, memory[8] = elastic / max(total, 1e-12), touching / max(total, 1e-12)
    memory[1] += (elastic - memory[1]) * step_s / _RELAXING_S
    pressing = elastic + _RELAXING_SHARE * (elastic - memory[1]) + _VISCOUS_S * (elastic - memory[0]) / step_s
    pressing, memory[0] = max(pressing, 0.0) * (elastic > 0), elastic

    size, length = math.sqrt(np.sum(pushed**2)) + 1e-30, math.sqrt(np.sum(sums**2)) + 1e-30
    along_normal = shear = 0.0
    for axis in range(3):
        pushed[axis], normal[axis] = pushed[axis] / size, sums[axis] / length
        memory[2 + axis] -= _SHEAR_N_MM * (pose[axis, 3] - memory[5 + axis])
        memory[5 + axis] = pose[axis, 3]
        along_normal += memory[2 + axis] * pushed[axis]
    for axis in range(3):
        memory[2 + axis] -= along_normal * pushed[axis]
        shear += memory[2 + axis] ** 2
    slipping = min(1.0, FRICTION * pressing / (math.sqrt(shear) + 1e-30))
    for axis in range(3):
        memory[2 + axis] *= slipping
        force[axis] = pressing * pushed[axis] + memory[2 + axis]
