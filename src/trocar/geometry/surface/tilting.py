"""How the probe must tilt from the spline's normal to lie flat on the tissue.

The spline is smoothed until its leaves do not fold, which costs it the slopes beside a fissure or an edge.
The probe's axis need not pay for that.
"""

import math

import numpy as np
from scipy.spatial import KDTree

from trocar.core.arrays import Floats
from trocar.geometry.surface.samples import Samples, sum_by, unit
from trocar.geometry.surface.surface import Surface

MOST_TILT_RAD = 0.3
_REACH_RADII = 1.6
_ROUNDS = 2


def tilts_rad(surface: Surface, samples: Samples, footprint_mm: float) -> Floats:
    """For each control point, the rotation vector from the normal to the mean normal under the face."""
    points_mm, normals = (part.reshape(-1, 3) for part in surface.survey(surface.controls_uv)[:2])
    radius_mm = footprint_mm / math.sqrt(math.pi)
    pairs = KDTree(points_mm).sparse_distance_matrix(
        KDTree(samples.points_mm), _REACH_RADII * radius_mm, output_type="ndarray"
    )
    control, near, axes = pairs["i"], samples.only(pairs["j"]), normals
    offsets_mm = near.points_mm - points_mm[control]
    for _ in range(_ROUNDS):  # What lies under the face depends on the axis.
        along_mm, facing = (np.einsum("pi,pi->p", part, axes[control]) for part in (offsets_mm, near.normals))
        taper = np.maximum(1 - ((pairs["v"] ** 2 - along_mm**2) / radius_mm**2) ** 2, 0) ** 2
        weights = near.areas_mm2 * taper * np.maximum(facing, 0)
        # The spline's own normal counts as a square millimetre, so it stands where the mesh has a hole.
        axes = unit(normals + sum_by(control, near.normals * weights[:, None], len(normals)))
    turns = np.cross(normals, axes)
    turns /= np.maximum(1, np.linalg.norm(turns, axis=1, keepdims=True) / MOST_TILT_RAD)
    return turns.reshape(surface.controls_mm.shape)
