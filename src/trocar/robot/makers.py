"""The arms that labs own, from their makers' published Denavit-Hartenberg parameters and limits.

Each link is a rod of about the right mass, which is enough for a phantom and not for sending torques.
"""

import math
from typing import NamedTuple

from scipy.spatial.transform import Rotation

from trocar.core.errors import unknown_name
from trocar.robot.arm import Arm, Hinge, Link
from trocar.robot.chain import MM_PER_M, Z


class _Row(NamedTuple):
    """In Craig's convention: along and about x, and then along the joint's axis."""

    joint: str
    a_mm: float
    alpha_deg: float
    d_mm: float
    range_deg: tuple[float, float]
    max_torque_nm: float
    mass_kg: float


class _Make(NamedTuple):
    rows: tuple[_Row, ...]
    flange: str
    flange_mm: float
    base_deg: float = 0.0
    """From the root of the maker's URDF to the frame of the parameters."""
    wrench_has_weight: bool = True


_MAKES = {
    "ur5e": _Make(
        (
            _Row("shoulder_pan_joint", 0, 0, 162.5, (-360, 360), 150, 3.8),
            _Row("shoulder_lift_joint", 0, 90, 0, (-360, 360), 150, 8.1),
            _Row("elbow_joint", -425, 0, 0, (-180, 180), 150, 2.8),
            _Row("wrist_1_joint", -392.2, 0, 133.3, (-360, 360), 28, 1.4),
            _Row("wrist_2_joint", 0, 90, 99.7, (-360, 360), 28, 1.3),
            _Row("wrist_3_joint", 0, -90, 99.6, (-360, 360), 28, 0.4),
        ),
        "tool0",
        0.0,
        base_deg=180,
        wrench_has_weight=False,
    ),
    "fr3": _Make(
        (
            _Row("fr3_joint1", 0, 0, 333, (-157.2, 157.2), 87, 2.9),
            _Row("fr3_joint2", 0, -90, 0, (-102.1, 102.1), 87, 2.9),
            _Row("fr3_joint3", 0, 90, 316, (-166.1, 166.1), 87, 2.2),
            _Row("fr3_joint4", 82.5, 90, 0, (-174.2, -8.7), 87, 2.6),
            _Row("fr3_joint5", -82.5, -90, 384, (-160.8, 160.8), 12, 2.3),
            _Row("fr3_joint6", 0, 90, 0, (31.2, 258.7), 12, 1.8),
            _Row("fr3_joint7", 88, 90, 0, (-172.7, 172.7), 12, 0.6),
        ),
        "fr3_link8",
        107.0,
    ),
    "iiwa14": _Make(
        (
            _Row("lbr_A1", 0, 0, 360, (-170, 170), 320, 5.3),
            _Row("lbr_A2", 0, -90, 0, (-120, 120), 320, 5.7),
            _Row("lbr_A3", 0, 90, 420, (-170, 170), 176, 3.5),
            _Row("lbr_A4", 0, 90, 0, (-120, 120), 176, 4.1),
            _Row("lbr_A5", 0, -90, 400, (-170, 170), 110, 1.6),
            _Row("lbr_A6", 0, -90, 0, (-120, 120), 40, 2.5),
            _Row("lbr_A7", 0, 90, 0, (-175, 175), 40, 0.3),
        ),
        "lbr_link_ee",
        126.0,
    ),
}
_GIRTH_M2 = 1.5e-3


def _make(robot: str) -> _Make:
    if robot not in _MAKES:
        raise unknown_name("robot", robot, _MAKES)
    return _MAKES[robot]


def flange_of(robot: str) -> str:
    """The link of the maker's URDF in whose axes its driver gives the wrench."""
    return _make(robot).flange


def wrench_has_weight(robot: str) -> bool:
    return _make(robot).wrench_has_weight


def makers_arm(robot: str) -> Arm:
    """Like a URDF, it has no rotor inertia."""
    make = _make(robot)
    turns = [Rotation.from_euler("x", row.alpha_deg, degrees=True) for row in make.rows]
    turns[0] = Rotation.from_euler("z", make.base_deg, degrees=True)
    steps_mm = [
        turn.apply((row.a_mm, 0, row.d_mm)).tolist() for turn, row in zip(turns, make.rows, strict=True)
    ]
    steps_mm.append([0.0, 0.0, make.flange_mm])
    links = []
    for index, (row, turn) in enumerate(zip(make.rows, turns, strict=True)):
        (low_deg, high_deg), (x, y, z) = row.range_deg, steps_mm[index + 1]
        inertia = row.mass_kg * ((math.hypot(x, y, z) / MM_PER_M) ** 2 / 12 + _GIRTH_M2)
        limits_rad = math.radians(low_deg), math.radians(high_deg)
        links.append(
            Link(
                name=f"link{index + 1}",
                parent=index - 1,
                xyz_mm=steps_mm[index],
                quaternion=turn.as_quat()[[3, 0, 1, 2]].tolist(),
                hinge=Hinge(name=row.joint, axis=Z, range_rad=limits_rad, max_torque_nm=row.max_torque_nm),
                mass_kg=row.mass_kg,
                centre_mm=(x / 2, y / 2, z / 2),
                inertia_kg_m2=(inertia, inertia, inertia),
            )
        )
    flange = Link(name=make.flange, parent=len(links) - 1, xyz_mm=steps_mm[-1])
    return Arm(name=robot, links=[*links, flange], tip=len(links))
