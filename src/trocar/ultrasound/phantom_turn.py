"""A small turn of the phantom that its registration missed, found from the sweep.

A shift cannot be found so: unless the probe turns far, it looks like a shift of the picture on the probe.
"""

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from trocar.core.arrays import Bools, Floats
from trocar.ultrasound.nwires import NWires
from trocar.ultrasound.probe_fit import OUTLIER_MEDIANS, Equations, offsets_mm

_LEAST_LEVER_MM = 2.0
"""A turn about an axis that the probe strays from by less than this is mostly left as registered."""


def phantom_turn(wires: NWires, echoes_px: Floats, poses: Floats, frames: Bools) -> Floats:
    """The 4x4 turn about the wires' centre that, put before these frames' poses, fits them best."""
    centre_mm, echoes_px, poses = wires.ends_mm.mean(axis=(0, 1, 2)), echoes_px[frames], poses[frames]

    def turn_by(turn_rad: Floats) -> Floats:
        turn = np.eye(4)
        turn[:3, :3] = Rotation.from_rotvec(turn_rad).as_matrix()
        turn[:3, 3] = centre_mm - turn[:3, :3] @ centre_mm
        return turn

    def offsets_at(turn_rad: Floats) -> Floats:
        turned = turn_by(turn_rad) @ poses
        return offsets_mm(wires, echoes_px, turned, Equations(wires, echoes_px, turned).solve(rounds=4)[0])

    sizes_mm = np.linalg.norm(offsets_at(np.zeros(3)), axis=-1)
    if not np.isfinite(sizes_mm).any():
        return np.eye(4)
    kept = sizes_mm <= OUTLIER_MEDIANS * np.nanmedian(sizes_mm)

    def misses_mm(turn_rad: Floats) -> Floats:
        return np.append(offsets_at(turn_rad)[kept] / np.sqrt(kept.sum()), _LEAST_LEVER_MM * turn_rad)

    return turn_by(least_squares(misses_mm, np.zeros(3), max_nfev=5).x)
