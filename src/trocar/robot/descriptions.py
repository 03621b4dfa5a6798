"""Built-in chains, and finding a chain by name or URDF file."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from trocar.core.errors import unknown_name
from trocar.core.files import PathLike
from trocar.robot.chain import Chain, Description, Drive, Joint, X, Y
from trocar.robot.urdf import read_urdf

_HINGES_PER_SEGMENT = 4


def dvrk_psm() -> Description:
    """The dVRK's patient-side arm with a large needle driver, from the remote centre to the jaw's tip.

    The lengths are those of Hwang and others, RA-L 2020. The ranges are those of the dVRK's own PSM.json
    and LARGE_NEEDLE_DRIVER_400006.json, rounded inwards, since it clips a command without a word.
    """
    return Description(
        name="dvrk-psm",
        drives=[
            _turning("yaw", 1.588, 1.0),
            _turning("pitch", 0.925, 1.0),
            Drive(name="insertion", slides=True, lower=0.0, upper=240.0, max_speed=100.0),
            _turning("roll", 4.537, 3.0),
            _turning("wrist_pitch", 1.396, 3.0),
            _turning("wrist_yaw", 1.396, 3.0),
        ],
        joints=[
            Joint(link="yaw", axis=(0, -1, 0), drive="yaw"),
            Joint(link="pitch", axis=(-1, 0, 0), drive="pitch"),
            # From here on, z runs down the shaft.
            Joint(link="insertion", rpy_rad=(0, math.pi, 0), drive="insertion", offset=416.2 - 431.8),
            Joint(link="shaft", drive="roll"),
            Joint(link="wrist", axis=X, drive="wrist_pitch"),
            Joint(link="jaw", xyz_mm=(0, 0, 9.1), axis=(0, -1, 0), drive="wrist_yaw"),
            Joint(link="tip", xyz_mm=(0, 0, 10.2)),
        ],
    )


def micro_iges_like() -> Description:
    """The joints of the Micro-IGES tool (Shang and others, RA-L 2017), from the shaft's end. Sizes are ours.

    An elbow's drive is its whole bend, which the 1:2 gears share equally between its two joints.
    """
    return Description(
        name="micro-iges-like",
        drives=[
            _turning("roll", 1.6, 2.0),
            _turning("elbow1", 1.0, 2.0),
            _turning("elbow2", 1.0, 2.0),
            _turning("wrist_pitch", 1.2, 3.0),
            _turning("jaw_yaw", 1.2, 3.0),
            Drive(name="gripper", lower=0.0, upper=0.8, max_speed=3.0),
        ],
        joints=[
            Joint(link="shaft", drive="roll"),
            Joint(link="elbow1_proximal", axis=X, drive="elbow1", ratio=0.5),
            Joint(link="elbow2_proximal", xyz_mm=(0, 0, 5), axis=Y, drive="elbow2", ratio=0.5),
            Joint(link="elbow1_distal", xyz_mm=(0, 0, 5), axis=X, drive="elbow1", ratio=0.5),
            Joint(link="elbow2_distal", xyz_mm=(0, 0, 5), axis=Y, drive="elbow2", ratio=0.5),
            Joint(link="wrist", xyz_mm=(0, 0, 7), axis=X, drive="wrist_pitch"),
            Joint(link="jaw", xyz_mm=(0, 0, 6), axis=Y, drive="jaw_yaw"),
            Joint(link="tip", xyz_mm=(0, 0, 10)),
        ],
    )


def constant_curvature(lengths_mm: Sequence[float]) -> Description:
    """Arcs along z, each with drives for its bend about x and y and for its change in length.

    An arc is a row of hinges, which ends within 1.2% of its length of the true arc up to a right angle.
    """
    drives, joints = [], []
    share = 1 / _HINGES_PER_SEGMENT
    for number, length_mm in enumerate(lengths_mm, 1):
        about_x, about_y, length = (f"segment{number}_{part}" for part in ("x", "y", "length"))
        drives += [Drive(name=about_x), Drive(name=about_y), Drive(name=length, slides=True)]
        half_link = Joint(link=length, drive=length, ratio=share / 2, offset=length_mm * share / 2)
        half_x = Joint(link=about_x, axis=X, drive=about_x, ratio=share / 2)
        whole_y = Joint(link=about_y, axis=Y, drive=about_y, ratio=share)
        # Splitting the turn about x around the turn about y cancels the twist that x then y would leave.
        joints += [half_link, half_x, whole_y, half_x, half_link] * _HINGES_PER_SEGMENT
    return Description(name="constant-curvature", drives=drives, joints=joints)


def _turning(name: str, reach_rad: float, max_speed: float) -> Drive:
    return Drive(name=name, lower=-reach_rad, upper=reach_rad, max_speed=max_speed)


BUILT_IN: dict[str, Callable[[], Description]] = {"dvrk-psm": dvrk_psm, "micro-iges-like": micro_iges_like}


def load_chain(name_or_urdf: PathLike, tip_link: str | None = None, also_known: Sequence[str] = ()) -> Chain:
    """A built-in chain by name, or the chain of a URDF file from its root to `tip_link`.

    `also_known` are the caller's own names, to be listed if the name is wrong.
    """
    name = str(name_or_urdf).casefold().replace("_", "-")
    if name in BUILT_IN:
        chain = Chain(BUILT_IN[name]())
        return chain.up_to(tip_link) if tip_link else chain
    if not Path(name_or_urdf).suffix and not Path(name_or_urdf).is_file():
        raise unknown_name("tool", str(name_or_urdf), [*BUILT_IN, *also_known, "FILE.urdf"])
    return Chain(read_urdf(name_or_urdf, tip_link))
