"""A craniotomy: the surface comes from a stereo pair, and the sweep keeps out of a spur of bone."""

from trocar.phantoms import Rehearsal
from trocar.phantoms.scan.anatomy import cortex
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.robot.arm import BUILT_IN

_SPUR_MM = (23.0, 20.0, -6.0, 8.0)
_FORCES_N = {"ur5e": 2.0, "iiwa14": 1.5}
"""Their sensors are too noisy for less."""


def rehearsal(seed: int, robot: str = "fr3") -> Rehearsal:
    """The built-in arm takes torques, and has a quiet sensor."""
    make = None if robot == BUILT_IN else robot
    settings = {"force_n": _FORCES_N.get(robot, 1.0), "max_force_n": 2.5, "keep_out_balls_mm": [_SPUR_MM]}
    bench = set_up(
        Setup(cortex(), (0, 0, 0), 28.0, settings, stereo=True, bones_mm=[_SPUR_MM], images=True, robot=make),
        seed,
    )
    return Rehearsal(
        bench.phantom, bench.calibration, bench.settings.model_dump(mode="json", exclude_defaults=True)
    )
