"""Our rotations in plain floats, against SciPy's."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from trocar.geometry.rotations import pose_from, pose_matrices, pose_of, vector_of


@pytest.mark.parametrize("angle_rad", [0, 1e-9, 1e-3, 1, 3.14159])
def test_every_form_gives_the_same_pose(angle_rad):
    rng = np.random.default_rng(0)
    turns = Rotation.from_rotvec(angle_rad * Rotation.random(20, rng).apply([1, 0, 0]))
    shifts_mm, quaternions = rng.normal(0, 100, (20, 3)), turns.as_quat(scalar_first=True)
    poses = pose_matrices(shifts_mm, quaternions)
    assert poses[:, :3, :3] == pytest.approx(turns.as_matrix(), abs=1e-14)
    for pose, vector, quaternion in zip(poses, np.c_[shifts_mm, turns.as_rotvec()], quaternions, strict=True):
        assert pose_from(vector[:3], quaternion) == pytest.approx(pose, abs=1e-14)
        assert pose_of(vector) == pytest.approx(pose, abs=1e-14)
        assert vector_of(pose) == pytest.approx(vector, abs=1e-12)
