"""The probe's height over the skin, which the cameras' estimate of the arm does not set.

One camera tells height only by scale. On noisy pictures that shakes by millimetres, and can run after the
head as it comes down. So height starts from the stereo map and is moved by the probe's force. The cameras
add only a speed, as far as they are sure of it, and never one that presses a probe that is too firm.
"""

import numpy as np

from trocar.core.arrays import Floats

SINKING_MM_S = 20.0
"""The fastest that the probe nears the skin. Stopped on touching, it goes some 2 mm on."""
_TOO_FIRM = 0.5
"""The logarithm of a pressure over its goal, at which the cameras can no longer lower the probe."""


def following_mm_s(seen_mm_s: float, trust: float, shortfall: float) -> float:
    """How much of the skin's seen speed, downwards, the probe takes on.

    `shortfall` is the logarithm of the wanted pressure over the felt. A rise that is also felt is believed.
    """
    excess = min(max(-shortfall / _TOO_FIRM, 0), 1)
    return seen_mm_s * (trust * (1 - excess) if seen_mm_s > 0 else max(trust, excess**2))


class Height:
    """Takes out of the arm's estimated pose every move along the probe's axis, but for what is followed."""

    def __init__(self) -> None:
        self._arm_to_home: Floats | None = None
        self._unfollowed_mm = np.zeros(3)

    def advance(self, arm_to_home: Floats, site_to_arm: Floats, followed_mm: float) -> None:
        if self._arm_to_home is not None:
            moved_mm = sinking_mm(self._arm_to_home, arm_to_home, site_to_arm)
            self._unfollowed_mm += (moved_mm - followed_mm) * (arm_to_home @ site_to_arm)[:3, 2]
        self._arm_to_home = arm_to_home

    def steadied(self, arm_to_home: Floats) -> Floats:
        pose = arm_to_home.copy()
        pose[:3, 3] -= self._unfollowed_mm
        return pose


def sinking_mm(before: Floats, after: Floats, site_to_arm: Floats) -> float:
    """How far the site goes away from the probe between two poses of the arm."""
    return float(((after - before) @ site_to_arm)[:3, 3] @ (after @ site_to_arm)[:3, 2])
